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

jobs:
  gate:
    runs-on: ${{ inputs.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        with:
          command: gate
          compiler: ${{ inputs.compiler }}
          baseline: ${{ inputs.baseline }}
