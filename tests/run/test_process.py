"""Under `ttfuzz run`, a program's arguments, streams, signals and status are its own."""

import os
import shlex
import signal
import time
from pathlib import Path

import pytest

from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve

COUNTS_INTERRUPTS = """
import os, signal, sys, time
got = []
signal.signal(signal.SIGINT, lambda *_: got.append(1))
print(os.getpid(), flush=True)
deadline = time.monotonic() + 20
while not got and time.monotonic() < deadline:
    time.sleep(0.01)
time.sleep(0.5)
sys.exit(10 + len(got))
"""


def eventually(condition):
    deadline = time.monotonic() + 30
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def is_running(pid):
    try:
        return ") Z " not in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return False


def test_arguments_input_and_status_are_the_programs(project):
    script = "import sys; print(sys.argv, input(), 'torch' in sys.modules); sys.exit(7)"
    (project.folder / "echo.py").write_text(script)
    done = project.run("echo.py", "--keep", "-h", "--", "a b", stdin="typed\n")
    assert done.stdout == "['echo.py', '--keep', '-h', '--', 'a b'] typed False\n"
    assert (done.returncode, done.stderr, project.leftovers()) == (7, "", [])


def test_a_run_with_no_launch_is_no_success(project):
    done = project.run("-c", "pass")
    assert (done.returncode, project.launches()) == (2, [])
    assert "ran no kernel" in done.stderr


def test_a_misspelt_option_is_not_passed_to_python(project):
    done = project.run("--fault", "warn", "script.py")
    assert done.returncode == 2
    assert "No such option" in done.stderr


@pytest.mark.parametrize("send", [os.kill, os.killpg])
@pytest.mark.parametrize("inherited", [signal.SIG_DFL, signal.SIG_IGN])
def test_an_interrupt_arrives_once(project, send, inherited):
    how = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, inherited)}
    with project.start("-c", COUNTS_INTERRUPTS, **how) as process:
        process.stdout.readline()
        send(process.pid, signal.SIGINT)
        assert process.wait(30) == 11
    assert project.leftovers() == []


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_nothing_outlives_a_kill(project, number):
    with project.start("-c", COUNTS_INTERRUPTS) as process:
        program = int(process.stdout.readline())
        assert project.leftovers()
        process.send_signal(number)
        assert process.wait(30) == -number
    assert eventually(lambda: not project.leftovers() and not is_running(program))


def test_a_wrappers_own_hook_and_variables_reach_subprocesses(project):
    build = project.folder / "build"
    build.mkdir()
    (build / "sitecustomize.py").write_text("print('hooked', flush=True)")
    python = build / "python"
    release = resolve(DEFAULT_RELEASE, print).python
    python.write_text(
        f"#!/bin/sh\nexport PYTHONPATH={shlex.quote(str(build))}\n"
        f'exec {shlex.quote(str(release))} "$@"\n'
    )
    python.chmod(0o755)
    child = "import ttnn; print(ttnn.get_dram_alignment())"
    bare = {"HOME": str(project.folder)}
    code = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {child!r}], env={bare})"
    done = project.run("--compiler", str(python), "-c", code)
    assert done.stdout.split() == ["hooked", "hooked", "64"]
