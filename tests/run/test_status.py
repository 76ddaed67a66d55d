"""Status 0 means that the program would have ended well on a chip."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SCRIPTS = Path(__file__).parents[1] / "kernel/cases/scripts"
OPENING = """
import contextlib, os, subprocess, sys, threading
from kernels import *

def race():
    check(make(stride=0))
"""
SWALLOWED_EVERYWHERE = """
try:
    race()
except:
    pass
thread = threading.Thread(target=race)
thread.start()
thread.join()
if not os.fork():
    race()
os.wait()
try:
    race()
finally:
    os._exit(0)
"""
SUITE = """
import pytest

@pytest.mark.xfail
def test_marked():
    race()

def test_declared():
    try:
        race()
    except RuntimeError:
        pytest.xfail("a known race")

def test_raises():
    with pytest.raises(RuntimeError):
        race()

def test_skips():
    try:
        race()
    except RuntimeError:
        pytest.skip()

@pytest.mark.xfail
def test_passes_after_all():
    with contextlib.suppress(RuntimeError):
        race()

@pytest.fixture
def swallowing():
    with contextlib.suppress(RuntimeError):
        race()

@pytest.mark.xfail
def test_fails_for_another_reason(swallowing):
    assert False
"""
CUT_OFF = """
check(make())
from ttfuzz_worker.program import launching

launching.send_handle = lambda *_: os._exit(0)
race()
"""


def test_a_fault_counts_however_it_is_swallowed(project):
    done = project.run("-c", OPENING + SWALLOWED_EVERYWHERE)
    assert done.returncode == 1
    assert "status 0 after 4 faults" in done.stderr


def test_only_an_expected_failure_excuses_a_fault(project):
    (project.folder / "test_suite.py").write_text(OPENING + SUITE)
    done = project.run("-m", "pytest", "-n", "1")
    assert "1 passed, 1 skipped, 3 xfailed, 1 xpassed" in done.stdout
    assert (done.returncode, len(project.launches())) == (1, 6)
    assert "status 0 after 4 faults" in done.stderr
    assert project.run("-m", "pytest", "-k", "marked or declared").returncode == 0


def test_a_call_with_no_verdict_is_no_answer(project):
    done = project.run("-c", OPENING + CUT_OFF)
    assert done.returncode == 2
    assert [entry["verdict"] for entry in project.launches()] == ["pass", "unsupported"]


@pytest.mark.parametrize(("command", "status"), [("run", 1), ("check", 2)])
def test_unwritten_memory_shows(tmp_path, command, status):
    line = [sys.executable, "-m", "ttfuzz", command, SCRIPTS / "empty_half_written.py"]
    done = subprocess.run(line, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == status
    assert "AssertionError" in done.stdout + done.stderr


def test_the_printed_command_shows_the_bug_from_any_folder(project, tmp_path):
    (project.folder / "it's\n.toml").write_text('target = "tosa"\nout = "reduced"')
    script = str(SCRIPTS / "fill_overwritten.py")
    done = project.run("--compiler", "1.0.1", "--config", "it's\n.toml", script)
    command = done.stderr.partition("To shrink it: ")[2].splitlines()[0]
    path = {"PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}
    shell = ["bash", "-c", f"{command} --time 1s"]
    reduced = subprocess.run(shell, cwd=tmp_path, env=os.environ | path, capture_output=True)
    assert reduced.returncode == 1, reduced.stderr
    assert list(project.folder.glob("reduced/findings/*/issue.md"))
