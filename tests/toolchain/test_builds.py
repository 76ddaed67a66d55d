"""Builds that are laid out as tt-lang's CMake does, around the default release."""

import json
import os
import re
import shlex
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from click.testing import CliRunner

from ttfuzz.harness.cli import main
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records import settings
from ttfuzz.harness.records.runs import FindingLine, Run
from ttfuzz.harness.reports import terminal
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve

ACTIVATE = """\
[[ $1 == -v ]] && export WAS_GIVEN_AN_ARGUMENT=1
[[ -n $TTLANG_ENV_ACTIVATED ]] && export WAS_ACTIVE=1
export PATH="{build}/bin:{build}/venv/bin:$PATH"
export PYTHONPATH="{build}/python_packages:$PYTHONPATH"
export LD_LIBRARY_PATH="{build}/lib:$LD_LIBRARY_PATH"
export TT_METAL_HOME="{build}/metal" TTLANG_ENV_ACTIVATED=1
echo activated
[[ -n $VERBOSE ]] && echo more
"""
SHOW = "import json, os, sys; print(json.dumps([sys.argv[1:], dict(os.environ)]))"


@pytest.fixture
def make_build(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def make(checkout="my tt-lang", python=sys.executable):
        build = tmp_path / checkout / "build"
        for folder in ("env", "venv/bin", "python_packages"):
            (build / folder).mkdir(parents=True)
        (build / "env/activate").write_text(ACTIVATE.format(build=build))
        (build / "venv/bin/python").write_text(f'#!/bin/sh\nexec {shlex.quote(str(python))} "$@"\n')
        (build / "venv/bin/python").chmod(0o755)
        return build

    return make


def seen_by(spec, variables, *arguments):
    toolchain = resolve(str(spec), print)
    command = [toolchain.python, "-c", SHOW, *arguments]
    return json.loads(subprocess.check_output(command, env=toolchain.environment(variables)))


def doctor(spec, status):
    result = CliRunner().invoke(main, ["doctor", "--json", "--compiler", str(spec)])
    assert result.exit_code == status, result.output
    return {check["name"]: check for check in map(json.loads, result.stdout.splitlines())}


@pytest.mark.parametrize("part", ["", "/build", "/build/env", "/build/env/activate"])
def test_a_build_is_sourced_however_it_is_named(make_build, part):
    build = make_build()
    strict = {**os.environ, "SHELLOPTS": "nounset:errexit"}
    arguments, variables = seen_by(f"my tt-lang{part}", strict, "-v", "two words")
    assert arguments == ["-v", "two words"]
    assert variables["PYTHONPATH"].startswith(f"{build}/python_packages:")
    assert "WAS_GIVEN_AN_ARGUMENT" not in variables


def test_the_file_is_not_given_pythons_arguments(make_build):
    python = resolve(str(make_build()), print).python
    said = subprocess.run([python, "-v", "-c", SHOW], capture_output=True, text=True).stdout
    assert "WAS_GIVEN_AN_ARGUMENT" not in json.loads(said)[1]


def test_a_sourced_build_gets_into_no_other_build_or_release(make_build):
    new, old = make_build("new"), make_build("old")
    _, sourced = seen_by(new, {**os.environ, "PYTHONPATH": "/my/modules"})
    for spec in (old, DEFAULT_RELEASE):
        _, variables = seen_by(spec, sourced)
        assert not [value for value in variables.values() if str(new) in value]
        assert "WAS_ACTIVE" not in variables
        assert "/my/modules" in variables["PYTHONPATH"].split(":")
    assert seen_by(sys.executable, sourced)[1]["TT_METAL_HOME"] == f"{new}/metal"


def test_a_build_in_the_settings_is_relative_to_them(make_build):
    build = make_build()
    (config := build.with_name("ttfuzz.toml")).write_text(
        'compiler = "build"\n[gate]\nbaseline = "1.1.6"'
    )
    loaded = settings.load(config)
    assert (loaded.compiler, loaded.gate.baseline) == (str(build), "1.1.6")


def test_the_interpreter_that_a_build_lacks_leads_to_its_file(make_build):
    with pytest.raises(SetupError, match=r"by its file .*/env/activate"):
        resolve(f"{make_build()}/env/bin/python", print)


def test_the_printed_command_runs_the_reproducer_on_the_build(make_build, capsys):
    build = make_build()
    Path("a finding.py").write_text(SHOW)
    line = {"id": "a", "title": "t", "known": False, "hits": 1, "reduction": "complete"}
    finding = FindingLine(**line, verdict="crash", reproducer="a finding.py")
    named = {"command": "gate", "target": "kernel", "compiler": "my tt-lang", "backend": "sim"}
    terminal.print_run(Run(**named, seed=1, shard=(1, 1), findings=[finding]), Path())
    (command,) = re.findall("by hand: (.*)", capsys.readouterr().out)
    assert f"{build}/metal" in subprocess.check_output(["bash", "-c", command], text=True)


def test_the_doctor_judges_a_kernel_and_a_rebuild_is_another_build(make_build):
    build = make_build(python=resolve(DEFAULT_RELEASE, print).python)
    (build / "python_packages/sitecustomize.py").write_text("")
    checks = doctor(build, 0)
    assert checks["kernel"]["ok"]
    assert checks["features"]["ok"]
    assert checks["calls"]["ok"]
    (build / "python_packages/sitecustomize.py").write_text("rebuilt = True")
    with closing(KernelTarget().open(Setup(str(build)))) as session:
        assert re.search(r"build (\w+)", checks["start"]["detail"])[1] != session.build


def test_the_doctor_says_what_is_in_the_way(make_build):
    build = make_build()
    assert "No module named 'tt" in doctor(build, 2)["start"]["detail"]
    (build / "env/activate").unlink()
    assert "no env/activate" in doctor(build, 2)["compiler"]["detail"]
