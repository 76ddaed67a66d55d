import os
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from ttfuzz.harness.reports.merged import collect

SERVE_ONE_CONNECTION = """
import socket, sys
from execnet.gateway_base import get_execmodel
from execnet.script import socketserver

socketserver.execmodel = get_execmodel("thread")
socketserver.exec_from_one_connection(socket.socket(fileno=int(sys.argv[1])))
"""


@pytest.fixture
def remote_workers(toy, tmp_path, monkeypatch):
    """The --tx options for two machines on loopback, each with a folder of its own."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path), prepend=os.pathsep)
    servers, options = [], []
    for name in ("one", "two"):
        (tmp_path / name).mkdir()
        with socket.create_server(("127.0.0.1", 0)) as listener:
            command = [sys.executable, "-c", SERVE_ONE_CONNECTION, str(listener.fileno())]
            # The second of each takes over when xdist replaces a worker that has died.
            for _ in range(2):
                quiet = {"stdout": subprocess.DEVNULL, "cwd": tmp_path / name}
                servers.append(subprocess.Popen(command, pass_fds=[listener.fileno()], **quiet))
            options.append(f"--tx=socket=127.0.0.1:{listener.getsockname()[1]}")
    yield options
    for server in servers:
        server.kill()
        server.wait()


def run_pytest(toy, *arguments):
    Path("pytest.ini").touch()
    command = [sys.executable, "-m", "pytest", f"--ttfuzz-target={toy}", *arguments]
    return subprocess.run(command, capture_output=True, text=True, timeout=300).stdout


def test_a_failing_property_prints_its_program_and_a_corpus_is_collected(toy):
    Path("test_mine.py").write_text(f"""
from hypothesis import given, seed
from ttfuzz.testing import programs

@seed(1)
@given(programs("{toy}", having=["sub"]))
def test_all(compiler, program):
    compiler.assert_correct(program)

@given(programs("{toy}", without=["loop"]))
def test_without_loops(compiler, program):
    compiler.assert_correct(program)
""")
    Path("corpus").mkdir()
    for name, text in {"good": "add", "bad": "sub loop", "odd": "what"}.items():
        Path(f"corpus/{name}.toy").write_text(text)
    output = run_pytest(toy, "--ttfuzz-compiler=sub-loop", "--ttfuzz-corpus=corpus")
    assert "3 failed, 2 passed" in output, output
    assert "AssertionError: wrong-value" in output
    assert 'program="""' in output
    assert "FAILED ttfuzz::odd.toy" in output


def test_findings_come_back_from_remote_workers_though_one_is_killed(toy, tmp_path, remote_workers):
    # The first worker to send a finding dies just after.
    Path("killer.py").write_text(f"""
import os, pathlib, signal, time, pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_logreport(report):
    yield
    if report.when == "ttfuzz-parcel" and "PYTEST_XDIST_WORKER" in os.environ:
        try:
            pathlib.Path({str(tmp_path / "killed")!r}).mkdir()
        except FileExistsError:
            return
        os.kill(os.getpid(), signal.SIGKILL)
""")
    shards = ["--ttfuzz-shards=2", "--ttfuzz-count=60", "--ttfuzz-seed=1", "--dist=load"]
    output = run_pytest(
        toy, "--ttfuzz-compiler=sub-loop,pop-if", "-p", "killer", *remote_workers, *shards
    )
    assert "crashed while running" in output, output
    merged = collect([Path("ttfuzz-out")])
    assert [run.cases for run in merged.runs] == [60, 60]
    assert sorted(f.trigger for f in merged.findings) == [("if", "pop"), ("loop", "sub")]
