name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

# Each night starts from the history that the one before has pushed.
concurrency: nightly

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 80
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        with:
          command: fuzz
          shard: ${{ matrix.shard }}/4

  report:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 40
    permissions:
      contents: write
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      # This fails if a shard is missing or gave no answer, and the page then says which.
      - uses: ./
        id: ttfuzz
        with:
          command: report
      - if: ${{ !cancelled() && vars.PUBLISH_PAGES }}
        uses: actions/upload-pages-artifact@v5
        with:
          path: ${{ steps.ttfuzz.outputs.pages }}

  pages:
    needs: report
    if: ${{ !cancelled() && vars.PUBLISH_PAGES }}
    runs-on: ubuntu-24.04
    environment: github-pages
    permissions:
      pages: write
      id-token: write
    steps:
      - uses: actions/deploy-pages@v5
