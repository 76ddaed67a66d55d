name: ttfuzz
description: Gate a change to tt-lang, or fuzz it every night and remember what was found.

inputs:
  command:
    description: >-
      `gate`, or `nightly`. A night on several machines is `fuzz` on each, and then `report`.
    required: true
  compiler:
    description: A build folder or a release. Unless a gate is to keep it, the settings may name it.
  commit:
    description: The compiler's commit, if the build was not made in a checkout on this machine.
  baseline:
    description: For a gate. The default is the build that was kept when the base commit was pushed.
  time:
    description: How long to run. The default is 5m for a gate and 1h for a night.
  shard:
    description: This machine's part of a night, such as 2/4.
    default: 1/1
  options:
    description: More options for `ttfuzz gate` or `ttfuzz fuzz`, separated by spaces. The other commands do not get them.
  history-branch:
    description: The branch that holds the history. It is made on the first night.
    default: ttfuzz-history
  file-issues:
    description: Whether to open an issue for each new bug. If not, the log says what would be filed.
    default: "false"
  cap:
    description: The most issues for one night.
    default: "5"
  token:
    description: It reads and pushes the history, and files the issues.
    default: ${{ github.token }}
  python-version:
    description: The Python of ttfuzz itself, from 3.11 to 3.14.
    default: "3.14"

outputs:
  pages:
    description: The folder that has the night's pages.
    value: ${{ steps.plan.outputs.work }}/pages

runs:
  using: composite
  steps:
    - id: plan
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action" plan'
      env:
        COMMAND: ${{ inputs.command }}
        COMPILER: ${{ inputs.compiler }}
        BASELINE: ${{ inputs.baseline }}
        SHARD: ${{ inputs.shard }}
    - id: python
      uses: actions/setup-python@v6
      with:
        python-version: ${{ inputs.python-version }}
        update-environment: false
    - id: install
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action" install'
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}

    # The releases, and what ttfuzz has learnt of earlier builds.
    - id: toolchains
      uses: actions/cache/restore@v5
      with:
        path: ~/.cache/ttfuzz
        key: ttfuzz-toolchains-${{ steps.plan.outputs.toolchains }}
    - uses: actions/cache/restore@v5
      with:
        path: ${{ steps.plan.outputs.work }}/corpus
        key: ttfuzz-corpus-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ttfuzz-corpus-

    - if: inputs.command == 'gate'
      id: verdicts
      uses: actions/cache/restore@v5
      with:
        path: ~/.cache/ttfuzz/baselines
        key: ttfuzz-verdicts-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: ttfuzz-verdicts-
    - if: inputs.command == 'gate' && inputs.baseline == ''
      uses: actions/cache/restore@v5
      with:
        path: ${{ steps.plan.outputs.work }}/kept
        key: ttfuzz-kept-${{ github.event.pull_request.base.sha || github.event.merge_group.base_sha || github.event.before }}
    - if: inputs.command == 'gate'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action" gate'
      env:
        COMPILER: ${{ inputs.compiler }}
        COMMIT: ${{ inputs.commit }}
        BASELINE: ${{ inputs.baseline }}
        TIME: ${{ inputs.time }}
        OPTIONS: ${{ inputs.options }}
    # What was pushed is the base of later changes, whatever its own gate said.
    - if: ${{ !cancelled() && steps.install.outcome == 'success' && inputs.command == 'gate' && inputs.baseline == '' && github.event_name == 'push' }}
      id: keep
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action" keep'
      env:
        COMPILER: ${{ inputs.compiler }}
    - if: ${{ !cancelled() && steps.keep.outcome == 'success' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.plan.outputs.work }}/kept
        key: ttfuzz-kept-${{ github.sha }}
    - if: ${{ !cancelled() && steps.verdicts.outcome == 'success' }}
      uses: actions/cache/save@v5
      with:
        path: ~/.cache/ttfuzz/baselines
        key: ${{ steps.verdicts.outputs.cache-primary-key }}

    - if: inputs.command != 'gate'
      id: history
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action" fetch-history'
      env:
        BRANCH: ${{ inputs.history-branch }}
        GH_TOKEN: ${{ inputs.token }}
    # The compiler and the kernels run here, so this step has no token.
    - if: inputs.command == 'nightly' || inputs.command == 'fuzz'
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action" fuzz'
      env:
        COMMAND: ${{ inputs.command }}
        COMPILER: ${{ inputs.compiler }}
        COMMIT: ${{ inputs.commit }}
        SHARD: ${{ inputs.shard }}
        TIME: ${{ inputs.time }}
        OPTIONS: ${{ inputs.options }}
    # What a killed shard had found is wanted too.
    - if: ${{ always() && steps.install.outcome == 'success' && inputs.command != 'report' }}
      uses: actions/upload-artifact@v7
      with:
        name: ttfuzz-${{ steps.plan.outputs.name }}
        path: ${{ steps.plan.outputs.work }}/runs/own
        overwrite: true

    - if: inputs.command == 'report'
      uses: actions/download-artifact@v8
      with:
        pattern: ttfuzz-shard-*
        path: ${{ steps.plan.outputs.work }}/runs
    - if: ${{ !cancelled() && steps.history.outcome == 'success' && inputs.command != 'fuzz' }}
      id: report
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action" report'
      env:
        BRANCH: ${{ inputs.history-branch }}
        CAP: ${{ inputs.cap }}
        FILE_ISSUES: ${{ inputs.file-issues }}
        GH_TOKEN: ${{ inputs.token }}
    - if: ${{ !cancelled() && steps.report.outcome != 'skipped' }}
      uses: actions/upload-artifact@v7
      with:
        name: ttfuzz-pages
        path: ${{ steps.plan.outputs.work }}/pages
        overwrite: true
    - if: ${{ !cancelled() && steps.report.outcome != 'skipped' }}
      id: corpus
      shell: bash
      run: '"$GITHUB_ACTION_PATH/.ci/action" merge-corpora'
      env:
        COMPILER: ${{ inputs.compiler }}
    - if: ${{ !cancelled() && steps.corpus.outcome == 'success' }}
      uses: actions/cache/save@v5
      with:
        path: ${{ steps.plan.outputs.work }}/corpus
        key: ttfuzz-corpus-${{ github.run_id }}-${{ github.run_attempt }}

    - if: ${{ !cancelled() && steps.toolchains.outcome == 'success' && steps.toolchains.outputs.cache-hit != 'true' }}
      uses: actions/cache/save@v5
      with:
        path: ~/.cache/ttfuzz
        key: ${{ steps.toolchains.outputs.cache-primary-key }}
