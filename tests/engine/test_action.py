"""The action's own steps, run as GitHub would run them, with a bare repository for a remote."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
import yaml

ROOT = Path(__file__).parents[2]
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step["run"].split()[-1]: step for step in ACTION["runs"]["steps"] if "run" in step}


@pytest.fixture
def job(toy, github, tmp_path):
    """Runs steps on a fresh machine, and gives their statuses. ttfuzz is installed already."""
    Path("ttfuzz.toml").write_text(f'target = "{toy}"\njobs = 1\n')
    subprocess.run(["git", "init", "-q", "--bare", "server/owner/name"], check=True)
    work = tmp_path / "runner/ttfuzz"
    work.mkdir(parents=True)
    (work / "env").symlink_to(sys.prefix)
    machine = {name: value for name, value in os.environ.items() if name != "GH_TOKEN"}
    machine |= {"RUNNER_TEMP": str(work.parent), "GITHUB_ACTION_PATH": str(ROOT)}
    machine |= {"GITHUB_SERVER_URL": (tmp_path / "server").as_uri(), "GITHUB_RUN_ID": "1"}
    machine |= {
        "GITHUB_OUTPUT": f"{tmp_path}/outputs",
        "GITHUB_STEP_SUMMARY": f"{tmp_path}/summary",
    }

    def run(steps, **given):
        inputs = {name: each.get("default", "") for name, each in ACTION["inputs"].items()}
        inputs |= {"token": github.variables["GH_TOKEN"], "options": "--count 80", **given}
        statuses = []
        for step in map(STEPS.get, ["plan", *steps.split()]):
            own = {
                name: inputs[re.search(r"inputs\.(\S+)", v)[1]] for name, v in step["env"].items()
            }
            done = subprocess.run(["bash", "-c", step["run"]], env=machine | own)
            statuses.append(done.returncode)
        return statuses[1:]

    return run


def test_nights_remember_through_a_branch(job, github, capfd):
    night = {"command": "nightly", "compiler": "sub-loop", "file-issues": "true"}
    assert job("fetch-history fuzz report merge-corpora", **night) == [0, 1, 0, 0]
    assert job("fetch-history fuzz report", **night | {"command": "fuzz"}) == [0, 0, 0]
    assert len(github.issues) == 1
    (bug,) = json.loads(Path("runner/ttfuzz/pages/report.json").read_text())["bugs"]
    assert bug["state"] == "open" and bug["issue"]
    assert "## ttfuzz: 1 new" in Path("summary").read_text()
    written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
    assert github.variables["GH_TOKEN"] not in str(capfd.readouterr()) + str(written)


def test_a_history_that_cannot_be_fetched_is_not_begun_again(job):
    Path("server").rename("gone")
    assert job("fetch-history", command="nightly") != [0]


def test_a_gate_needs_a_baseline(job):
    assert job("gate", command="gate", compiler="good") == [2]
    assert "No build is kept" in Path("summary").read_text()
    assert job("gate", command="gate", compiler="sub-loop", baseline="good") == [1]
