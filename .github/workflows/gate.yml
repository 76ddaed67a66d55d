name: gate

on:
  workflow_dispatch:
    inputs:
      compiler:
        description: The compiler under test, as a release or as a build folder on the runner
        required: true
      baseline:
        description: The compiler that it must be no worse than
        default: "1.1.6"
      runner:
        description: The machine that has those builds
        default: ubuntu-24.04

permissions:
  contents: read

env:
  PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
  COMPILER: ${{ inputs.compiler }}
  BASELINE: ${{ inputs.baseline }}

jobs:
  gate:
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.12"
      - uses: actions/cache/restore@v4
        id: toolchains
        with:
          path: ~/.cache/ttfuzz
          key: toolchains-${{ inputs.compiler }}-${{ inputs.baseline }}-${{ hashFiles('src/**/*requirements.txt', 'src/**/environments.py', 'src/**/toolchain.py', 'src/**/tools.py') }}
      - name: Restore the nightly run's corpus
        uses: actions/cache/restore@v4
        with:
          path: corpus
          key: corpus-${{ github.run_id }}
          restore-keys: corpus-
      - name: Restore what the baseline made of the stored kernels
        uses: actions/cache/restore@v4
        id: verdicts
        with:
          path: ~/.cache/ttfuzz/baselines
          key: verdicts-${{ github.run_id }}
          restore-keys: verdicts-
      # The gate refuses a corpus that is not there, and before the first night there is none.
      - run: mkdir -p corpus
      - run: pipx run tox -e gate -- --compiler "$COMPILER" --baseline "$BASELINE" --corpus corpus
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() && steps.toolchains.outputs.cache-hit != 'true' }}
        with:
          path: ~/.cache/ttfuzz
          key: ${{ steps.toolchains.outputs.cache-primary-key }}
      - uses: actions/cache/save@v4
        if: ${{ !cancelled() }}
        with:
          path: ~/.cache/ttfuzz/baselines
          key: ${{ steps.verdicts.outputs.cache-primary-key }}
      - uses: actions/upload-artifact@v4
        if: ${{ !cancelled() }}
        with:
          name: gate
          path: ttfuzz-out
