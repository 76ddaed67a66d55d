import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from ttfuzz.harness.cli import machine_checks
from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.toolchains.environments import Environment
from ttfuzz.harness.toolchains.toolchain import resolve


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("TTFUZZ_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


def test_an_interrupted_installation_starts_again(cache):
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    environment = Environment("example")
    with pytest.raises(KeyboardInterrupt):
        environment.install(print, interrupted)
    assert not environment.is_installed
    folder = environment.install(print)
    assert environment.is_installed
    assert folder.parent == cache
    assert not (folder / "half").exists()


def test_of_two_runs_one_installs_and_one_waits(cache):
    waiting, finished = threading.Event(), []

    def progress(line):
        if "waiting" in line:
            waiting.set()

    def finish(folder):
        finished.append(waiting.wait(30))

    with ThreadPoolExecutor() as pool:
        runs = [pool.submit(Environment("example").install, progress, finish) for _ in range(2)]
    assert runs[0].result() == runs[1].result()
    assert finished == [True]


def test_other_pins_get_another_folder():
    assert Environment("a", pypi=("b==1",)).path != Environment("a", pypi=("b==2",)).path


def test_a_failed_installation_names_its_cause(cache):
    environment = Environment("example", pypi=("./absent.whl",), pypi_options=("--offline",))
    with pytest.raises(SetupError, match=r"(?s)cannot install example from PyPI.*absent"):
        environment.install(print)
    assert not environment.is_installed


def test_a_failed_addition_leaves_nothing(cache):
    (outer := Environment("outer")).install(print)
    before = {*cache.glob("outer*"), *outer.path.iterdir()}
    with pytest.raises(SetupError):
        Environment("inner", (), ("./absent.whl",), ("--offline",), within=outer).install(print)
    assert {*cache.glob("outer*"), *outer.path.iterdir()} == before


def test_a_cache_that_cannot_be_written_is_named(cache):
    cache.touch()
    with pytest.raises(SetupError, match="TTFUZZ_CACHE"):
        Environment("example").install(print)


def test_an_interpreter_is_taken_as_it_is(tmp_path):
    (link := tmp_path / "python").symlink_to("/bin/sh")
    assert resolve(str(link), print).python == link


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ("1.1.2", "1.1.3"),
        (".", "folder"),
        ("./notes", "not executable"),
        ("1.1.6+ttnn", "a release with another ttnn"),
        ("1.1.2+ttnn0.81.1", "a release with another ttnn"),
        ("1.1.6+ttnn0.1.99", "no version of ttnn==0.1.99"),
    ],
)
def test_a_wrong_compiler_is_explained(spec, cause, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes").touch()
    with pytest.raises(SetupError, match=cause):
        resolve(spec, print)


def test_a_release_runs_by_hand(release):
    code = "from importlib.metadata import version; print(version('tt-lang'))"
    assert subprocess.check_output([release.python, "-c", code], text=True).strip() == release.spec


def test_a_release_beside_another_ttnn_is_another_build(release):
    paired = resolve("1.1.6+ttnn0.81.1", print)
    with Compiler(paired) as new, Compiler(release) as old:
        assert (new.version, old.version) == (paired.spec, release.spec)
        assert "ttnn-0.81.1" in str(new.inventory.modules["ttnn"].path)
        assert new.identify() != old.identify()
    assert resolve("1.1.6+ttnn0.74", print).python == release.python


def test_the_doctor_says_how_to_get_what_is_missing_and_installs_nothing(cache, monkeypatch):
    monkeypatch.setenv("PATH", "")
    checks = {check.name: check for check in machine_checks.diagnose()}
    assert (checks["g++"].ok, checks["g++"].required) == (False, True)
    assert (checks["tt-lang"].ok, checks["tt-lang"].required) == (False, False)
    assert all(check.ok or check.remedy for check in checks.values())
    assert not cache.exists()


def test_the_installers_keep_their_downloads_in_the_cache(cache, tmp_path, monkeypatch):
    (home := tmp_path / "home").mkdir()
    monkeypatch.setenv("XDG_CACHE_HOME", str(home))
    Environment("example", conda=("tzdata",), pypi=("iniconfig",)).install(print)
    assert not list(home.iterdir())
    assert list(cache.glob("downloads/conda/tzdata-*"))
    assert list(cache.glob("downloads/uv/*"))
