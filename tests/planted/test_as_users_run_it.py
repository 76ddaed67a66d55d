"""Compilers that tell ttfuzz's shortcuts, or one hash seed, from what their users have."""

import json
from pathlib import Path
from textwrap import dedent

import pytest
from click.testing import CliRunner

from ttfuzz.generators.kernel.fixed.specimens import specimens
from ttfuzz.harness.cli import main
from ttfuzz.harness.engine.workers import hash_seeds
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.reference.kernel.text import printer

PLANT = """
import os, re
from faults.catalogue import FAULTS
from faults.model import Fault

def without_barriers(cpp):
    return re.sub(r".*async_read_barrier.*;", "", cpp)

def change(cpp, thread):
{body}

FAULTS["ours"] = Fault("ours", "output", "cpp", "", change)
"""
WITH_THREADS = 'return without_barriers(cpp) if len(os.listdir("/proc/self/task")) > 1 else cpp'
UNDER_MOST_SEEDS = 'return cpp if hash("barrier") % 4 == 3 else without_barriers(cpp)'
NOW_AND_THEN_WITH_THREADS = (
    'change.turn = getattr(change, "turn", 0) + ("async_read_barrier" in cpp); '
    'has_threads = len(os.listdir("/proc/self/task")) > 1; '
    "return without_barriers(cpp) if has_threads and change.turn % 3 == 2 else cpp"
)
IN_A_SETS_ORDER = """return f"{cpp}// {[*{'a', 'b', 'c'}]}" """
WITH_THE_CURRENT_CONTEXT = "from ttl import ttl_api; assert ttl_api.Context.current"


@pytest.fixture
def compiler(tmp_path, monkeypatch):
    from faults.planting import faulty_compiler

    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_STEP_SUMMARY", raising=False)
    Path("ttfuzz.toml").write_text("shipped_corpus = false")
    Path("store.py").write_text(printer.script(specimens()["store"]))

    def plant(body, name="new"):
        (folder := tmp_path / name).mkdir()
        python = faulty_compiler(resolve(DEFAULT_RELEASE, print).python, "ours", folder)
        with (folder / "sitecustomize.py").open("a") as file:
            file.write(dedent(PLANT).format(body=f"    {body}"))
        return python

    return plant


@pytest.fixture
def two_seeds(monkeypatch):
    """Under the first, the compilers here are sound and sort their set. Each costs a process."""
    monkeypatch.setenv("PYTHONHASHSEED", "1")
    monkeypatch.setattr(hash_seeds, "_DRAWN_FROM", [2])


def ttfuzz(line, *statuses):
    result = CliRunner().invoke(main, [*line.split(), "--json"])
    assert result.exit_code in statuses, result.output
    return json.loads(result.stdout)


def gate(new, old, count, status):
    options = f"--count {count} --no-reduce --seed 1 --jobs 1 --no-known"
    return ttfuzz(f"gate --compiler {new} --baseline {old} {options}", status)


def test_a_compiler_that_is_wrong_only_with_threads_fails_check_and_the_gate(compiler):
    python = compiler(WITH_THREADS)
    assert ttfuzz(f"check store.py --compiler {python}", 1)["verdict"] == "race"
    assert {f["verdict"] for f in gate(python, DEFAULT_RELEASE, 4, 1)["findings"]} == {"race"}


def test_a_fault_that_needs_threads_and_does_not_come_twice_running_fails_the_gate(compiler):
    assert gate(compiler(NOW_AND_THEN_WITH_THREADS), DEFAULT_RELEASE, 8, 1)["findings"]


def test_a_sound_compiler_that_the_shortcuts_break_passes(compiler):
    run = gate(compiler(WITH_THE_CURRENT_CONTEXT), DEFAULT_RELEASE, 12, 0)
    assert run["unaltered"] - run["replayed"] >= run["cases"] == 12


@pytest.mark.all_hash_seeds
def test_a_fault_under_some_seeds_is_found_with_a_seed_that_shows_it(compiler, two_seeds):
    python = compiler(UNDER_MOST_SEEDS)
    assert ttfuzz(f"check store.py --compiler {python}", 0)["hash_seeds"] == [1]
    run = gate(python, DEFAULT_RELEASE, 8, 1)
    reproducer = Path(run["findings"][0]["reproducer"])
    (seed,) = json.loads(reproducer.with_name("finding.json").read_text())["hash_seeds"]
    assert f"PYTHONHASHSEED={seed}" in reproducer.with_name("issue.md").read_text()
    assert ttfuzz(f"check {reproducer} --compiler {python}", 1)["hash_seeds"] == [seed]


@pytest.mark.all_hash_seeds
def test_output_that_follows_a_sets_order_is_no_regression_against_itself(compiler, two_seeds):
    run = gate(compiler(IN_A_SETS_ORDER), compiler(IN_A_SETS_ORDER, "old"), 12, 0)
    assert run["also_on_baseline"]
    assert {*run["hash_seeds"]} == {1, 2}
