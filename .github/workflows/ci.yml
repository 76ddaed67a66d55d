name: ci

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          # The lowest libraries have no wheels for the newest Python.
          - { python: "3.11", tox: "all,floors" }
          - { python: "3.14", tox: all }
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - uses: actions/cache@v5
        with:
          path: ~/.cache/ttfuzz
          key: toolchains-ci-${{ hashFiles('src/**/*requirements.txt', 'src/**/environments.py', 'src/**/toolchain.py', 'src/**/tools.py') }}
      - run: .ci/run -e ${{ matrix.tox }}
