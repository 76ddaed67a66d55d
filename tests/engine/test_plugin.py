import os
import re
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from ttfuzz.harness.reports.merged import Merged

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
    assert re.search(r"wrong_value_\w+: wrong-value", output)
    assert 'program="""' in output
    assert "FAILED ttfuzz::odd.toy" in output


PROPERTY = """
from hypothesis import given, seed
from ttfuzz.testing import programs

@seed(2)
@given(programs("{toy}"))
def test_all(compiler, program):
    {body}
"""


def test_each_cause_is_a_failure_of_its_own_with_a_reduced_finding(toy):
    Path("test_mine.py").write_text(
        PROPERTY.format(toy=toy, body="compiler.assert_correct(program)")
    )
    output = run_pytest(toy, "--ttfuzz-compiler=sub-loop,pop-if", "--hypothesis-show-statistics")
    assert "found 2 distinct failures" in output, output
    generated = re.search(r"(\d+) passing, (\d+) failing", output).groups()
    assert sum(map(int, generated)) > 30
    saved = {*re.findall(r"Saved at size 2, from \d+: (\S+)", output)}
    assert sorted(sorted(Path(path).read_text().split()) for path in saved) == [
        ["if", "pop"],
        ["loop", "sub"],
    ]
    examples = re.findall(r'program="""(.*?)"""', output, re.DOTALL)[-2:]
    kept = [{"sub", "loop"} <= {*re.findall(r"\w+", example)} for example in examples]
    assert sorted(kept) == [False, True]
    for line in ("verdict: (wrong-value|protocol)", "compared: add", "features compared"):
        assert re.search(line, output), output


def test_a_property_of_ones_own_ends_with_its_least_program(toy):
    body = 'assert not (compiler.judge(program).compared and {"if", "sub"} <= program.features)'
    Path("test_mine.py").write_text(PROPERTY.format(toy=toy, body=body))
    output = run_pytest(toy)
    (path,) = {*re.findall(r"Saved at size 2, from \d+: (\S+)", output)}
    assert sorted(Path(path).read_text().split()) == ["if", "sub"]


def test_a_failing_test_stops_judging_when_its_time_is_up(toy):
    late = """
from ttfuzz.harness.plugin import trial
trial.SECONDS_TO_SHRINK = 0
"""
    body = (
        "compiler.judge(program); open('judged', 'a').write(repr(program.source) + chr(10)); 1 / 0"
    )
    Path("test_mine.py").write_text(late + PROPERTY.format(toy=toy, body=body))
    output = run_pytest(toy)
    assert "ZeroDivisionError" in output, output
    assert "Flaky" not in output
    assert len({*Path("judged").read_text().splitlines()}) == 1


def test_findings_come_back_from_remote_workers_though_one_is_killed(toy, tmp_path, remote_workers):
    # The first worker to send a finding dies just after.
    Path("killer.py").write_text(f"""
import os, pathlib, signal, time, pytest

@pytest.hookimpl(wrapper=True)
def pytest_runtest_logreport(report):
    yield
    if report.when == "ttfuzz-results" and "PYTEST_XDIST_WORKER" in os.environ:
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
    merged = Merged([Path("ttfuzz-out")])
    assert [run.cases for run in merged.read()] == [60, 60]
    assert sorted(f.trigger for f in merged.findings) == [("if", "pop"), ("loop", "sub")]


def test_the_deadline_is_lifted_only_for_our_fixture(toy, monkeypatch):
    monkeypatch.delenv("CI", raising=False)
    slow = """
import time, pytest
from hypothesis import given, settings, strategies as st

settings.register_profile("usual", deadline=200)
settings.load_profile("usual")

@given(st.just(0))
def test_is_fast(compiler, _):
    time.sleep(0.3)
"""
    Path("test_ours.py").write_text(slow)
    own_fixture = '@pytest.fixture(scope="session")\ndef compiler(): return "gcc"'
    Path("test_unrelated.py").write_text(slow + own_fixture)
    output = run_pytest(toy)
    assert "1 failed, 1 passed" in output, output
    assert "FAILED test_unrelated.py" in output


def test_nothing_is_green_without_evidence(toy):
    Path("test_mine.py").write_text("""
from pathlib import Path
from hypothesis import given, strategies as st

@given(st.booleans())
def test_all_discarded(compiler, judged):
    if judged:
        compiler.assert_correct(Path("odd.toy"))
""")
    Path("odd.toy").write_text("what")
    output = run_pytest(toy)
    assert "1 failed" in output, output
    assert "No program could be judged" in output


def test_a_corpus_file_that_is_not_python_is_not_executed(toy):
    Path("corpus").mkdir()
    Path("corpus/a.MLIR").write_text(f"open({str(Path('ran').absolute())!r}, 'w')\n")
    Path("ttfuzz.toml").write_text('target = "kernel"')
    command = [sys.executable, "-m", "pytest", "--ttfuzz-corpus=corpus"]
    output = subprocess.run(command, capture_output=True, text=True).stdout
    assert "is not a Python script" in output, output
    assert not Path("ran").exists()


def test_an_empty_corpus_is_a_usage_error_under_xdist(toy):
    command = [sys.executable, "-m", "pytest", "-n1", "--ttfuzz-corpus=absent"]
    result = subprocess.run(command, capture_output=True, text=True)
    assert result.returncode == pytest.ExitCode.USAGE_ERROR
    assert "There is no program in absent" in result.stderr


@pytest.mark.parametrize("mode", ["loadfile", "loadscope", "loadgroup", "worksteal"])
def test_a_killed_shard_is_run_again_in_every_mode(toy, mode):
    Path("conftest.py").write_text("""
import os, pathlib, signal

def pytest_runtest_call():
    if not pathlib.Path("killed").exists():
        pathlib.Path("killed").touch()
        os.kill(os.getpid(), signal.SIGKILL)
""")
    output = run_pytest(toy, "-n1", f"--dist={mode}", "--ttfuzz-shards=2", "--ttfuzz-count=30")
    assert "INTERNALERROR" not in output, output
    assert [run.cases for run in Merged([Path("ttfuzz-out")]).read()] == [30, 30], output
