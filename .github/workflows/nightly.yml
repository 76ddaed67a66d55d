name: nightly

on:
  schedule:
    - cron: "17 2 * * *"
  workflow_dispatch:

permissions:
  contents: read

env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  fuzz:
    runs-on: ubuntu-24.04
    timeout-minutes: 80
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/cache/restore@v4
        id: toolchains
        with:
          path: ~/.cache/ttfuzz
          key: toolchains-nightly-${{ hashFiles('src/**/*requirements.txt', 'src/**/environments.py', 'src/**/toolchain.py', 'src/**/tools.py') }}
      - uses: actions/cache/restore@v4
        with:
          path: corpus
          key: corpus-${{ github.run_id }}
          restore-keys: corpus-
      - run: pipx run tox -e nightly -- --shard ${{ matrix.shard }}/4 --seed "$GITHUB_RUN_ID" --corpus corpus
      # A night with findings fails the job, and its corpus is wanted all the same.
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: corpus-${{ matrix.shard }}
          path: corpus
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() && matrix.shard == 1 && steps.toolchains.outputs.cache-hit != 'true' }}
        with:
          path: ~/.cache/ttfuzz
          key: ${{ steps.toolchains.outputs.cache-primary-key }}
      - uses: actions/upload-artifact@v4
        if: ${{ always() }}
        with:
          name: shard-${{ matrix.shard }}
          path: ttfuzz-out

  corpus:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          pattern: corpus-*
          path: corpora
      # Each shard's corpus has the earlier nights' programs too.
      - run: pip install . && ttfuzz corpus merge corpus corpora/*
      - uses: actions/cache/save@v4
        with:
          path: corpus
          key: corpus-${{ github.run_id }}

  report:
    needs: fuzz
    if: ${{ !cancelled() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/download-artifact@v4
        with:
          pattern: shard-*
          path: shards
      # This fails if a shard is missing or gave no answer, and the page then says which.
      - run: pip install . && ttfuzz report shards
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: report
          path: ttfuzz-report
