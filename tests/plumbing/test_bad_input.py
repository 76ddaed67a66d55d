import json
import os
import subprocess
import sys
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from pydantic import BaseModel

from ttfuzz.harness.cli import main
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records import known_bugs, settings
from ttfuzz.harness.reports import ci
from ttfuzz.harness.support import storage
from ttfuzz.harness.targets.detection import target_of

TOY_FOLDER = Path(__file__).parents[1] / "engine" / "toy"


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("jobs = 0", "jobs cannot be 0: write a number above 0"),
        ('jobs = "many"', "jobs cannot be 'many': write a whole number, such as 4"),
        ('backend = "chip"', "backend cannot be 'chip': write 'sim' or 'device'"),
        ("compiler = 1.1", "compiler cannot be 1.1: write text in quotes"),
        ("out = 3", "out cannot be 3: write a path in quotes"),
        ('passes = "cse"', "passes cannot be 'cse': write a list in square brackets"),
        ("gate = 1", "gate cannot be 1: write a table"),
        ('[gate]\ntime = "soon"', "gate.time: 'soon' is not a length of time such as 90s"),
        ("[device]\nids = []", "device.ids cannot be []: list at least 1"),
        ("[device]\nids = [-1]", "device.ids[1] cannot be -1: write 0 or more"),
        ("colour = 1", "unknown key 'colour': remove it"),
        ("passes = " + "[" * 5000, "is nested too deeply"),
    ],
    ids=lambda text: text[:20],
)
def test_a_wrong_setting_is_named_with_its_fix(text, said):
    Path("ttfuzz.toml").write_text(text)
    with pytest.raises(SetupError) as caught:
        settings.load(None)
    (line,) = str(caught.value).splitlines()
    assert said in line


def test_a_wrong_known_list_is_named_with_its_fix():
    entry = 'id = "a b"\nverdict = "pass"\nreproducer = "a.py"\ntriggers = ["if"]'
    Path("known.toml").write_text(f"version = 1\n[[bug]]\n{entry}")
    with pytest.raises(SetupError) as caught:
        known_bugs.load("kernel", Path("known.toml"))
    assert str(caught.value).replace("known.toml: ", "").splitlines() == [
        "bug[1].id cannot be 'a b': start with a letter or digit, and use only those, . _ and -",
        "the key 'bug[1].title' is missing: add it",
        "bug[1].verdict: pass is not the verdict of a bug",
        "bug[1].triggers[1] cannot be 'if': write a list in square brackets",
    ]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("a.MLIR", ""),
        ("a.txt", ""),
        ("a", ""),
        *((n, "--target kernel") for n in ("a.Mlir", "a.ll")),
    ],
)
def test_only_python_is_executed(name, options):
    Path(name).write_text(f"open({str(Path('ran').absolute())!r}, 'w')\n")
    result = CliRunner().invoke(main, ["check", name, *options.split()])
    assert result.exit_code == 2
    assert "Name the --target" in result.output or "not a Python script" in result.output
    assert not Path("ran").exists()


def test_a_suffix_in_any_case_finds_its_target():
    Path("a.MLIR").write_text("func.func @main() {\n  return\n}\n")
    found = [target_of([Path(name)]) for name in ("a.MLIR", "a.ll", "a.LL", "a.PY")]
    assert found == ["tosa", "ordering", "ordering", "kernel"]


@pytest.mark.parametrize(
    "module", ["click", "pydantic", "ttfuzz.harness.engine.commands.check_files"]
)
def test_ctrl_c_during_an_import_is_one_line(module):
    program = f"""
import runpy, signal, sys
signal.signal(signal.SIGINT, signal.default_int_handler)
class Interrupter:
    def find_spec(self, name, *_):
        if name == {module!r}:
            signal.raise_signal(signal.SIGINT)
sys.meta_path.insert(0, Interrupter())
runpy.run_module("ttfuzz", run_name="__main__")
"""
    Path("a.py").touch()
    command = [sys.executable, "-c", program, "check", "a.py"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert (result.returncode, result.stderr) == (2, "Error: Interrupted.\n")


def test_a_lone_surrogate_reaches_every_output():
    Path("odd.py").write_text("""
from dataclasses import replace
from toy_target import ToyTarget

class Odd(ToyTarget):
    def open(self, setup):
        session = super().open(setup)
        judge = session.judge
        odd = lambda j: replace(j, detail=j.detail + "\\ud800", symptom=j.symptom + "\\ud800")
        session.judge = lambda batch: [odd(j) if j.verdict.is_bug else j for j in judge(batch)]
        return session
""")
    name = os.fsdecode(b"caf\xe9")
    Path(name).write_text("sub loop")
    path = os.pathsep.join([".", str(TOY_FOLDER), os.environ.get("PYTHONPATH", "")])
    strict = {"PYTHONPATH": path, "PYTHONIOENCODING": "utf-8", "GITHUB_STEP_SUMMARY": "summary.md"}

    def ttfuzz(line, status):
        command = [sys.executable, "-m", "ttfuzz", *line.split()]
        result = subprocess.run(command, capture_output=True, text=True, env=os.environ | strict)
        assert result.returncode == status, result.stderr
        return result.stdout

    odd = "--target odd:Odd --compiler sub-loop --jobs 1"
    assert "caf\\udce9: wrong-value" in ttfuzz(f"check {odd} {name}", 1)
    run = json.loads(ttfuzz(f"gate {odd} --count 60 --seed 1 --out {name}.out --json", 1))
    assert Path(run["findings"][0]["reproducer"]).exists()
    assert Path("summary.md").read_text()
    ElementTree.parse(f"{name}.out/junit.xml")
    assert "1 finding" in ttfuzz(f"report {name}.out", 0)


def test_a_lone_surrogate_survives_storage():
    class Stored(BaseModel):
        counts: dict[str, int]
        path: Path

    stored = Stored(counts={"\ud800": 1}, path=Path("caf\udce9"))
    storage.write_file(Path("a.json"), storage.to_json(stored))
    assert storage.read_json(Path("a.json"), Stored) == stored
    ElementTree.fromstring(ci.junit_for_error("gate", "\ud800").encode())
