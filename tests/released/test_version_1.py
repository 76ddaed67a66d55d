"""What users have from a release goes on working.

version_1/ holds an output folder, its corpus, a known list and the feature names, all as commit
eaf0d55 wrote them. Never regenerate them.
"""

import json
import pkgutil
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.targets import registry

STORED = Path(__file__).with_name("version_1")
FINDINGS = {path.name for path in (STORED / "out/findings").iterdir()}


@pytest.fixture
def ttfuzz(tmp_path):
    shutil.copytree(STORED, tmp_path, dirs_exist_ok=True)

    def run(*arguments):
        command = [sys.executable, "-m", "ttfuzz", *arguments]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    return run


def keeps(stored, loaded):
    if isinstance(stored, dict):
        return all(keeps(value, loaded[key]) for key, value in stored.items())
    if isinstance(stored, list):
        if all(isinstance(item, str) for item in stored):
            return sorted(stored) == sorted(loaded)
        return len(stored) == len(loaded) and all(map(keeps, stored, loaded))
    return stored == loaded


def test_the_run_and_its_findings_open_whole():
    folder = OutputFolder(STORED / "out")
    opened = {folder.folder_of(each) / "finding.json": each for each in folder.findings()}
    assert len(opened) == len(FINDINGS)
    for path, record in {**opened, STORED / "out/run.json": folder.run()}.items():
        stored = json.loads(path.read_text())
        if partners := stored.pop("partners", None):
            assert 0 < record.pairs == sum(len(each) - 1 for each in partners.values()) // 2
        assert keeps(stored, record.model_dump(mode="json")), path


def test_a_report_shows_every_finding(ttfuzz, tmp_path):
    assert ttfuzz("report", "out").returncode == 0
    assert {path.name for path in (tmp_path / "ttfuzz-report/findings").iterdir()} == FINDINGS


def test_a_new_run_keeps_the_findings_and_uses_the_known_list(ttfuzz):
    answer = json.loads(ttfuzz("fuzz", "--count", "1", "--seed", "1", "--json").stdout)
    assert answer["status"] == 1
    assert {finding["id"] for finding in answer["findings"]} >= FINDINGS
    assert [(bug["id"], bug["state"]) for bug in answer["known"]] == [("my-accumulation", "live")]


def test_a_gate_replays_the_whole_corpus(ttfuzz):
    answer = json.loads(ttfuzz("gate", "--count", "4", "--seed", "2", "--json").stdout)
    assert answer["problems"] == []
    assert answer["replayed"] == len(list(STORED.glob("out/corpus/kernel/*.py")))


def test_a_stored_finding_can_join_the_stored_list(ttfuzz, tmp_path):
    assert ttfuzz("known", "add", f"out/findings/{min(FINDINGS)}", "--count=100").returncode == 0
    assert (tmp_path / "known.toml").read_text().startswith((STORED / "known.toml").read_text())


def test_every_feature_keeps_its_name():
    for target, names in json.loads((STORED / "features.json").read_text()).items():
        assert set(names) <= registry.load(target).all_features


@pytest.mark.parametrize(
    "name",
    [
        "ttfuzz.harness.simulator.simulator:Simulator",
        "ttfuzz.harness.errors:SetupError",
        "ttfuzz.harness.cli:main",
        *(f"ttfuzz.harness.target:{n}" for n in ("Explanation", "Session", "Setup", "Target")),
        *(f"ttfuzz.testing:{n}" for n in ("Compiler", "Judgement", "Program", "Verdict")),
        *(f"ttfuzz.testing:{n}" for n in ("kernels", "programs", "tosa_programs")),
        *(f"ttfuzz.testing:{n}" for n in ("ordering_programs", "loom_graphs")),
    ],
)
def test_a_released_name_can_be_imported(name):
    assert callable(pkgutil.resolve_name(name))
