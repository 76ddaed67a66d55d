import re
import subprocess
from pathlib import Path

import yaml

ROOT = Path(__file__).parents[2]
WORKFLOWS = sorted(ROOT.glob(".github/workflows/*"))
# The first version of each that runs on Node 24.
OLDEST = {"checkout": 5, "setup-python": 6, "cache": 5, "upload-artifact": 6}
OLDEST |= {"download-artifact": 7, "upload-pages-artifact": 5, "deploy-pages": 5}


def test_a_cache_key_covers_every_file_with_a_pin():
    installs = re.compile(r"environments import .*\bEnvironment\b|^LAYOUT_VERSION", re.MULTILINE)
    pinning = {path for path in ROOT.glob("src/**/*.py") if installs.search(path.read_text())}
    pinning |= set(ROOT.glob("src/**/*requirements*.txt"))
    assert len(pinning) >= 4
    (key,) = re.findall(r"key: toolchains.*hashFiles\((.*)\)", WORKFLOWS[0].read_text())
    assert pinning <= {path for glob in re.findall("'(.*?)'", key) for path in ROOT.glob(glob)}
    (pins,) = re.findall(r"pins=\((.*)\)", (ROOT / ".ci/action").read_text())
    harness = ROOT / "src/ttfuzz/harness"
    names = subprocess.check_output(["bash", "-c", f"echo {pins}"], cwd=harness, text=True)
    assert pinning <= {harness / name for name in names.split()}


def test_no_action_is_on_a_retired_node():
    text = "".join(path.read_text() for path in (*WORKFLOWS, ROOT / "action.yml"))
    used = re.findall(r"uses: actions/([\w-]+)\S*@v(\d+)", text)
    assert used and [(name, n) for name, n in used if int(n) < OLDEST[name]] == []


def test_our_workflows_give_the_action_only_its_inputs():
    inputs = yaml.safe_load((ROOT / "action.yml").read_text())["inputs"]
    jobs = (job for path in WORKFLOWS for job in yaml.safe_load(path.read_text())["jobs"].values())
    given = [step["with"] for job in jobs for step in job["steps"] if step.get("uses") == "./"]
    assert {each["command"] for each in given} == {"gate", "fuzz", "report"}
    assert {name for each in given for name in each} <= inputs.keys()
