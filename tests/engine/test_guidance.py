"""The corpus, the steering and the baseline's cache, on a toy compiler that has coverage."""

import json
import signal
import subprocess
import sys
import time
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ttfuzz.harness.compilers.coverage.sites import key_of
from ttfuzz.harness.records import coverage, reach
from ttfuzz.harness.records.corpus import Corpus, Entry
from ttfuzz.harness.support import storage

# The key of the toy's function whose sites are reached at random.
HASHING = 21


@pytest.fixture
def toy(toy, monkeypatch):
    monkeypatch.setenv("TTFUZZ_CACHE", "cache")
    return "traced_target:TracedTarget"


def store(**programs):
    for name, words in programs.items():
        storage.write_file(Path(f"c/{name}.toy"), words.replace(" ", "\n") + "\n")


@pytest.fixture
def ship(save_shipped):
    from traced_target import sites_of

    def ship(*programs):
        entries = [
            Entry("\n".join(p), features=frozenset(p), reach=reach.reach_of(sites_of(p)))
            for p in map(str.split, programs)
        ]
        save_shipped(entries, ())

    return ship


def entries(folder):
    return [*Corpus(Path(folder), "toy", ".toy").entries]


def marks(some):
    return {mark for entry in some for mark in entry.marks.tolist()}


def neighbours(sources):
    return {pair for source in sources for pair in pairwise(source.split())}


@given(st.lists(st.frozensets(st.integers(-3, 2**53))), st.integers(1, 2))
@settings(max_examples=40, derandomize=True, deadline=None)
def test_a_cover_loses_nothing_and_can_spare_nothing(sets, times):
    def counts(some):
        return {site: min(times, sum(site in each for each in some)) for s in sets for site in s}

    stored = [reach.from_text(reach.to_text(reach.reach_of(each))) for each in sets]
    kept = [sets[position] for position in reach.cover(((0, each) for each in stored), times)]
    assert counts(kept) == counts(sets)
    assert all(counts(kept[:i] + kept[i + 1 :]) != counts(sets) for i in range(len(kept)))


def test_feedback_goes_where_generation_cannot_with_the_same_programs_for_any_jobs(campaign):
    run = campaign("fuzz --count 900 --coverage", 0)
    assert campaign("fuzz --count 900 --jobs 3 --out other", 0)["digest"] == run["digest"]
    kept = entries("ttfuzz-out")
    assert max(len(entry.source.split()) for entry in kept) > 24
    assert run["corpus"]["size"] == len(kept)
    assert all(marks([entry]) - marks({*kept} - {entry}) for entry in kept)
    reached = coverage.load(Path("ttfuzz-out")).reached()
    assert {key_of(site) for site in reached ^ marks(kept) if site > 0} <= {HASHING}

    line = "fuzz --compiler slow --count 900 --out killed"
    command = [sys.executable, "-m", "ttfuzz", *line.split(), "--seed=1", "--jobs=1"]
    record = Path("killed/run.json")
    with subprocess.Popen([*command, "--target=traced_target:TracedTarget"]) as process:
        while not (record.exists() and json.loads(record.read_text())["cases"] > 200):
            time.sleep(0.05)
        process.send_signal(signal.SIGKILL)
    resumed = campaign(line, 0)
    assert (resumed["digest"], resumed["pairs"]) == (run["digest"], run["pairs"])
    assert resumed["corpus"]["added"] == resumed["corpus"]["size"]


def test_a_seed_that_is_run_again_gains_only_what_the_corpus_lacked(campaign):
    first, again = (campaign("fuzz --count 20", 0)["corpus"] for _ in range(2))
    assert first["added"] == first["size"] > 0
    assert again["added"] - again["removed"] == again["size"] - first["size"]
    # Some of the toy's sites are reached at random.
    assert again["new_sites"] < first["new_sites"] / 2


def test_merging_keeps_the_coverage_and_all_that_is_the_users(campaign, ttfuzz):
    campaign("fuzz --count 60 --corpus c", 0)
    campaign("fuzz --count 60 --shard 2/2 --out shard", 0)
    store(mine="add", unreadable="no such words")
    storage.write_file(Path("shard/corpus/mine.toy"), "sub\n")
    storage.write_file(Path("shard/corpus/data.toy"), "mul\n")
    Path("c/data.json").write_text("[1]")
    edited = next(entry.path for entry in entries("c") if entry.is_generated)
    edited.write_text("add\nadd\n")
    before = entries("c") + entries("shard/corpus")
    line = "corpus merge c shard/corpus TOY --jobs 1 --json --compiler sub-loop"
    merged = json.loads(ttfuzz(line, 0).stdout)

    after = {entry.source for entry in entries("c")}
    assert merged["kept"] == len(entries("c")) < len(before)
    assert {"add\n", "sub\n", "add\nadd\n", "no\nsuch\nwords\n"} <= after
    assert {e.source for e in before if {"sub", "loop"} <= {*e.source.split()}} <= after
    assert "mul\n" in after and Path("c/data.json").read_text() == "[1]"
    assert neighbours(after) == neighbours(entry.source for entry in before)
    assert len(entries("shard/corpus")) == sum(e.path.parts[0] == "shard" for e in before)


def test_a_link_does_not_make_a_program_a_needless_copy_of_itself(tmp_path):
    entry = Entry("add\n", reach=reach.reach_of([1]), is_measured=True, seed=1)
    Corpus(tmp_path, "toy", ".toy").add(entry)
    (tmp_path / "latest").symlink_to("toy")
    assert Corpus(tmp_path, "toy", ".toy").prune(lambda _: True) == 0
    assert [each.source for each in entries(tmp_path)] == ["add\n"]


def test_a_program_that_another_shard_prunes_meanwhile_is_only_missed(tmp_path):
    for source, sites in (("add\n", [1]), ("sub\n", [1, 2])):
        entry = Entry(source, reach=reach.reach_of(sites), is_measured=True, seed=1)
        Corpus(tmp_path, "toy", ".toy").add(entry)
    corpus = Corpus(tmp_path, "toy", ".toy")
    stock = corpus.stock(lambda _: True)
    assert Corpus(tmp_path, "toy", ".toy").prune(lambda _: True) == 1
    assert sorted(entry.source for entry in stock.entries) == ["", "sub\n"]
    assert corpus.prune(lambda _: True) == 0


def test_an_unchanged_program_is_only_compiled_until_the_baseline_changes(campaign, ttfuzz):
    store(a="add sub", b="mul pop", c="pop if pop")
    line = "gate --baseline good --corpus c --count 1"

    def judged(options, status=0):
        Path("judged").write_text("")
        return campaign(f"{line} {options}", status)["outputs"], Path("judged").read_text()

    assert "add sub" in judged("")[1]
    outputs, log = judged("--compiler renames")
    assert (outputs["reused"], "add sub" in log, "mul pop" in log) == (1, False, True)
    assert outputs["smallest"]["origin"].endswith("b.toy")
    assert outputs["smallest"]["diff"].endswith("\n mul\n-pop\n+POP")

    Path("build").write_text("rebuilt at the same path")
    outputs, log = judged("")
    assert (outputs["checked"], outputs["changed"], outputs["reused"]) == (3, 0, 0)
    for record in Path("cache").rglob("*.json"):
        record.write_text("{")
    assert judged("")[0]["reused"] == 0


def test_a_warm_cache_hides_neither_a_regression_nor_output_that_varies(campaign):
    store(a="fill exp if")
    line = "gate --baseline good --corpus c --count 1"
    campaign(line, 0)
    assert campaign(f"{line} --compiler exp-then-if", 1)["first_failure"] == 1
    (finding,) = campaign(f"{line} --compiler once-other --out other", 1)["findings"]
    assert "different output" in finding["title"]


def test_shipped_programs_that_reach_the_change_go_first_and_others_take_turns(campaign, ship):
    ship(*[f"add {'sub ' * n}" for n in range(30)], "if exp", "exp if", "pipe")
    line = "gate --compiler exp-then-if --baseline good --count 4"
    run = campaign(line, 1)
    assert (run["first_failure"], run["change"]["functions"][0]["name"]) == (1, "exp")
    unsteered = campaign(f"{line} --no-steering --out other", 2)
    assert (unsteered["cases"], unsteered["shipped"]) == (4, 2)
    ship("pipe", "add")
    old = campaign("gate --compiler no-pipe --baseline no-pipe --count 4 --out old", 0)
    assert (old["shipped"], old["compared"]) == (1, 4)


def test_steering_climbs_to_a_branch_that_no_generated_program_reaches(campaign):
    line = "gate --compiler too-long --baseline good --count 900"
    run = campaign(line, 1)
    assert run["change"]["functions"][0]["compared"] > 0
    unsteered = campaign(f"{line} --no-steering --out other --count {run['first_failure']}", 2)
    missed = unsteered["change"]["functions"]
    assert [(f["judged"], f["unreached"]) for f in missed] == [(0, ["toy.py:2028"])]


def test_a_steered_gate_has_the_same_programs_for_any_jobs(campaign):
    store(a="pop add", b="sub pop")
    line = "gate --compiler renames --baseline good --corpus c --count 300"
    run = campaign(line, 0)
    assert run["mutated"] > 50
    assert campaign(f"{line} --jobs 3", 0)["digest"] == run["digest"]


def test_a_known_bug_that_is_back_leads_what_reaches_the_change(campaign, ship, known_list):
    ship("pop mul fill exp")
    line = "gate --compiler renames,mul-fill,sub-loop --baseline declines --count 8"
    first = campaign(f"{line} {known_list(old='sub loop')}", 1)["findings"][0]
    assert first["on_baseline"] == "right"


def test_the_reports_say_what_changed_and_an_unreached_change_can_be_no_answer(ttfuzz, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    store(a="pop")
    line = "gate TOY --baseline good --corpus c --count 4 --seed 1 --jobs 1 --compiler"
    said = ttfuzz(f"{line} renames,dead-code", 0).stdout
    for text in (said, Path("summary.md").read_text()):
        assert "`pop` was reached by" in text
        assert "Changed and never reached: `dead`." in text
        assert "\n-pop\n+POP\n" in text
    assert "change in dead," in ttfuzz(f"{line} renames,dead-code --require-reach", 2).stderr
    Path("ttfuzz.toml").write_text("[gate]\nrequire_reach = true")
    ttfuzz(f"{line} renames", 0)
    assert "tested broadly" in ttfuzz(f"{line} renames,sweeping", 2).stdout


def test_a_gate_that_reached_none_of_the_change_has_no_answer_until_it_is_waived(campaign):
    line = "gate --baseline good --count 8 --compiler"
    run = campaign(f"{line} dead-code", 2)
    assert run["settings_lines"] == ['waived_functions = ["toy.py:dead"]']
    campaign(f"{line} dead-code,sweeping", 0)
    for waiver, status in ((run["settings_lines"][0], 0), ('waived_functions = ["other"]', 2)):
        Path("ttfuzz.toml").write_text(waiver)
        campaign(f"{line} dead-code", status)
    Path("ttfuzz.toml").write_text('waived_functions = ["de*"]')
    campaign(f"{line} dead-code --require-reach", 0)
