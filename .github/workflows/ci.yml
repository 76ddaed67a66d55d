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
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/cache@v4
        with:
          path: ~/.cache/ttfuzz
          key: toolchains-ci-${{ hashFiles('src/**/*requirements.txt', 'src/**/environments.py', 'src/**/toolchain.py', 'src/**/tools.py') }}
      - run: .ci/run -e all,floors
