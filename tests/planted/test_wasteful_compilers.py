"""The gate on copies of a release that are right, and cost more."""

import json
from pathlib import Path

import pytest
from click.testing import CliRunner

from ttfuzz.harness.cli import main
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.oracles.costs import Measure


@pytest.fixture
def gate(tmp_path, monkeypatch):
    from faults.planting import faulty_compiler

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)

    def run(fault, count, status):
        python = faulty_compiler(resolve(DEFAULT_RELEASE, print).python, fault, tmp_path)
        line = f"gate --compiler {python} --baseline {DEFAULT_RELEASE} --count {count} --seed 1"
        result = CliRunner().invoke(main, f"{line} --jobs 1 --json --no-known --no-reduce".split())
        assert result.exit_code == status, result.output
        return json.loads(result.stdout)

    return run


@pytest.mark.parametrize(
    ("fault", "count", "measure", "moved"),
    [
        ("tiles-read-ten-times", 2, "noc-bytes", {"noc-transfers", "code-size"}),
        ("buffers-doubled", 32, "l1", set()),
        ("ten-times-as-slow", 2, "compile-time", set()),
    ],
)
def test_a_wasteful_compiler_fails_alone_and_for_its_own_measure(
    gate, fault, count, measure, moved
):
    measures = gate(fault, count, 1)["costs"]["measures"]
    findings = OutputFolder(Path("ttfuzz-out")).findings()
    # Doubled, the buffers of a large kernel no longer fit, which is wrong as well.
    (finding,) = (each for each in findings if "bytes of L1 on a node" not in each.detail)
    assert (finding.verdict, finding.loss.measure) == ("costlier", measure)
    assert measures.keys() == {*Measure}
    changed = {name for name, each in measures.items() if each["worse"] or each["better"]}
    assert changed | {"compile-time"} == {measure, *moved, "compile-time"}
