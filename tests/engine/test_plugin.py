import subprocess
import sys
from pathlib import Path

from ttfuzz.harness.reports.merged import collect


def run_pytest(toy, *arguments):
    Path("pytest.ini").touch()
    command = [sys.executable, "-m", "pytest", f"--ttfuzz-target={toy}", *arguments]
    return subprocess.run(command, capture_output=True, text=True).stdout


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


def test_findings_come_back_from_remote_workers_though_one_is_killed(toy, tmp_path):
    # Each worker has a folder of its own. The first to send a finding dies just after.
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
    workers = [f"--tx=popen//chdir={tmp_path / name}" for name in ("one", "two")]
    shards = ["--ttfuzz-shards=2", "--ttfuzz-count=60", "--ttfuzz-seed=1", "--dist=load"]
    output = run_pytest(toy, "--ttfuzz-compiler=sub-loop,pop-if", "-p", "killer", *workers, *shards)
    assert "crashed while running" in output, output
    merged = collect([Path("ttfuzz-out")])
    assert [run.cases for run in merged.runs] == [60, 60]
    assert sorted(f.trigger for f in merged.findings) == [("if", "pop"), ("loop", "sub")]
