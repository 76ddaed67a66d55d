"""What g++ builds is kept between runs, and a cache in any state costs only time."""

import os
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from ttfuzz.harness.simulator.fast import launch
from ttfuzz.harness.simulator.host import cache
from ttfuzz.harness.simulator.simulator import Simulator

# Notes each build, and can pass for another version.
GXX = """#!/bin/sh
if [ "$1" = -v ]; then echo "$OTHER_VERSION" >&2; else echo >> {log}; fi
exec {real} "$@"
"""


@pytest.fixture(scope="module")
def machine(tmp_path_factory, by_hand, contents):
    """A cache with the runner in it, and a new simulator's run that gives its count of builds."""
    folder = tmp_path_factory.mktemp("machine")
    (log := folder / "log").touch()
    (folder / "g++").write_text(GXX.format(log=log, real=shutil.which("g++")))
    (folder / "g++").chmod(0o755)

    def builds(pages):
        before, pushes = log.stat().st_size, f"cb_reserve_back(0, 4); cb_push_back(0, {pages});"
        kernel = by_hand(reader=pushes, writer="cb_wait_front(0, 1);")
        with closing(Simulator()) as simulator:
            assert simulator.run([(kernel, contents(kernel))])[0].leftovers == {((0, 0), 0): pages}
        return log.stat().st_size - before

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATH", str(folder), prepend=os.pathsep)
        patch.setenv("TTFUZZ_CACHE", str(folder / "cache"))
        assert builds(1) == 2
        yield folder / "cache", builds


@pytest.fixture
def builds(machine):
    return machine[1]


@pytest.fixture(autouse=True)
def kept(machine, tmp_path, monkeypatch):
    monkeypatch.setenv("TTFUZZ_CACHE", str(shutil.copytree(machine[0], tmp_path / "cache")))
    return tmp_path / "cache" / "simulator"


def test_only_what_is_new_is_built(builds):
    assert [builds(pages) for pages in (1, 2, 2, 1)] == [0, 1, 0, 0]


def test_the_fast_path_is_built_once(builds, monkeypatch):
    monkeypatch.setattr(launch, "MIN_TILES", 0)
    assert [builds(1), builds(1)] == [1, 0]


def test_another_version_of_gxx_builds_anew(builds, monkeypatch):
    monkeypatch.setenv("OTHER_VERSION", "99")
    assert builds(1) == 2


@pytest.mark.parametrize(
    "damage",
    [lambda data: data[:-1000], lambda data: data[:-1] + b"?", lambda data: b"\xff" + data[1:]],
    ids=["cut short", "one byte", "a key"],
)
def test_a_damaged_file_is_replaced(builds, kept, damage):
    library = min(kept.iterdir(), key=lambda path: path.stat().st_size)
    library.write_bytes(damage(library.read_bytes()))
    (kept / "0").mkdir()
    assert [builds(1), builds(1)] == [1, 0]


def test_a_cache_that_cannot_be_written_is_done_without(builds, kept):
    shutil.rmtree(kept)
    kept.touch()
    assert builds(1) == 2


def test_what_was_used_longest_ago_goes(builds, kept, monkeypatch):
    monkeypatch.setattr(cache, "MAX_FILES", 3)
    (kept / "unfinished-by-a-killed-run").touch()
    assert [builds(pages) for pages in (2, 3, 4, 4, 2)] == [1, 1, 1, 0, 1]
    assert [len(path.name) for path in kept.iterdir()] == [32] * 3


def test_several_at_once(builds):
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(builds, (2, 2, 3, 3)))
    assert builds(2) == builds(3) == 0
