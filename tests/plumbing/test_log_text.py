"""A name cannot add a line to a log, move a terminal's cursor, or instruct a CI runner."""

import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path
from xml.etree import ElementTree

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from ttfuzz.harness.cli import main

TOY_FOLDER = Path(__file__).parents[1] / "engine" / "toy"
TOY = ("--target", "toy_target:ToyTarget")
NAME = "a\n::error::forged\r\x1b[2J\x9b\u2028##[error]b"


@pytest.fixture(autouse=True)
def _with_the_toy(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.syspath_prepend(TOY_FOLDER)
    monkeypatch.setenv("PYTHONPATH", str(TOY_FOLDER), prepend=os.pathsep)
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")


def assert_inert(log):
    assert "forged" in log
    assert not re.search(r"(?m)^\s*(::|\\u003a:error)|##\[|[\r\x1b\x9b\u2028]", log), log


def ttfuzz(*arguments, status):
    result = CliRunner().invoke(main, arguments, color=True)
    assert result.exit_code == status, result.output
    assert_inert(result.output_bytes.decode())
    return result


def test_commands_on_a_file():
    Path(NAME).write_text("sub loop")
    ttfuzz("check", *TOY, "--compiler", "sub-loop", NAME, status=1)
    ttfuzz("reduce", *TOY, "--compiler", "sub-loop", "--out", f"{NAME}.out", NAME, status=1)
    assert json.loads(ttfuzz("check", *TOY, "--json", NAME, status=0).stdout)["file"] == NAME
    Path("::forged").write_text("")
    Path(NAME).write_text("")
    ttfuzz("check", *TOY, NAME, "::forged", status=2)


@pytest.mark.parametrize(
    "line", ["check NAME", "doctor NAME", "corpus merge NAME.d", "gate --config NAME", "-NAME"]
)
def test_errors(line):
    Path(NAME).write_text("?")
    ttfuzz(*(word.replace("NAME", NAME) for word in line.replace("-N", "--N").split()), status=2)


def test_a_run_and_its_documents():
    Path("corpus").mkdir()
    Path(f"corpus/{NAME}.toy").write_text("sub loop")
    options = ("--compiler", "sub-loop", "--corpus", "corpus", "--count", "1", "--jobs", "1")
    ttfuzz("gate", *TOY, *options, "--out", NAME, status=1)
    ttfuzz("report", NAME, "--out", f"{NAME}.report", status=0)
    ElementTree.parse(f"{NAME}/junit.xml")
    for path in ("summary.md", f"{NAME}/junit.xml", f"{NAME}.report/index.html"):
        assert not re.search("[\r\x1b\x9b\u2028]", Path(path).read_bytes().decode()), path


def test_the_plugin():
    Path("corpus").mkdir()
    Path(f"corpus/{NAME}.toy").write_text("")
    options = ("--ttfuzz-target", TOY[1], "--ttfuzz-corpus", "corpus", "-v")
    done = subprocess.run([sys.executable, "-m", "pytest", *options], capture_output=True)
    assert done.returncode == 1
    assert_inert(done.stdout.decode())


@settings(deadline=None, max_examples=50)
@given(st.lists(st.sampled_from([*"'\\\n\r\x1b\x85 $`é\udce9:7", "##[", "::"])).map("".join))
def test_escaped_commands_and_data_keep_their_meaning(word):
    from ttfuzz.harness.escaping import log_line, shell_line
    from ttfuzz.harness.support.phrases import toml_line

    line = log_line(shell_line("printf", "%s", word))
    assert subprocess.check_output(["bash", "-c", line]) == os.fsencode(word)
    assert json.loads(log_line(json.dumps(word))) == word
    word = word.replace("\udce9", "")
    assert tomllib.loads(log_line(toml_line("key", [word]))) == {"key": [word]}
