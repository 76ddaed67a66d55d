"""A gate opens with its answer, says what the baseline did, and leads with the gravest failure."""

import json
from html import unescape
from pathlib import Path

import pytest

from ttfuzz.harness.engine.workers.context import Assessment
from ttfuzz.harness.engine.workers.hash_seeds import HashSeeds
from ttfuzz.harness.records import issue
from ttfuzz.harness.records.changes import OutputDiff
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.reports.changes import smallest_diff
from ttfuzz.oracles.output import Output, diff
from ttfuzz.oracles.verdict import (
    DECLINED,
    NOTHING_TO_COMPARE,
    RIGHTLY_REJECTED,
    Judgement,
    Verdict,
)

OUT = OutputFolder(Path("ttfuzz-out"))
# It has the known bug, but declines the stored program, which has that bug's trigger.
LETS_THROUGH = "--baseline sub-loop,declines --corpus c --count 60"


@pytest.fixture
def known(known_list):
    Path("c").mkdir()
    Path("c/a.toy").write_text("sub loop fill exp")
    return known_list(old="sub loop")


def test_every_report_tells_a_known_bug_that_is_let_through(ttfuzz, known, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    said = ttfuzz(
        f"gate TOY --compiler sub-loop {LETS_THROUGH} {known} --seed 1 --jobs 1", 1
    ).stdout
    assert said.startswith("Failed: 1 known bug newly let through.\n")
    ttfuzz("report ttfuzz-out", 0)
    (finding,) = OUT.findings()
    assert (finding.on_baseline, finding.lets_through) == ("declined", "old")
    files = "summary.md", "ttfuzz-out/junit.xml", "ttfuzz-out/run.json", "ttfuzz-report/index.html"
    paths = [*map(Path, files), OUT.folder_of(finding) / "issue.md"]
    for text in (said, *(unescape(path.read_text()) for path in paths)):
        assert "declines it, as it may" in text and "fits the known bug old" in text
        assert "result is right" not in text
    assert OUT.run().cases == 60


@pytest.mark.parametrize("real", ["pop-if", "deep"])
def test_a_known_bug_that_is_let_through_does_not_pre_empt_a_real_fault(campaign, known, real):
    run = campaign(f"gate --compiler sub-loop,{real} {LETS_THROUGH} {known}", 1)
    first, *others = (each for each in run["findings"] if not each["known"])
    assert (first["on_baseline"], first["lets_through"]) == ("right", "")
    assert first["about_baseline"].endswith("compiles it, and the result is right.")
    assert [each["lets_through"] for each in others] == ["old"]


def test_of_two_failures_at_hand_the_one_that_the_baseline_gets_right_leads(campaign):
    Path("c").mkdir()
    Path("c/a.toy").write_text("mul fill exp")
    Path("c/b.toy").write_text("pop if " + "add " * 40)
    run = campaign("gate --compiler mul-fill,pop-if --baseline declines --corpus c --count 4", 1)
    assert (run["findings"][0]["verdict"], run["findings"][0]["on_baseline"]) == (
        "protocol",
        "right",
    )


def test_an_earlier_finding_is_told_of_the_baseline_as_it_is_now(campaign):
    Path("c").mkdir()
    Path("c/a.toy").write_text("sub loop")
    seen = []
    for baseline in ("good", "declines-sub"):
        Path("build").write_text(baseline)
        run = campaign("gate --compiler sub-loop --baseline built --corpus c --count 4", 1)
        seen += [(each["id"], each["on_baseline"]) for each in run["findings"]]
    assert seen == [(seen[0][0], "right"), (seen[0][0], "declined")]


@pytest.mark.parametrize(
    ("baseline", "words"),
    [
        ({"baseline": Judgement(Verdict.PASS, compared=True)}, "the result is right"),
        ({"baseline": Judgement(Verdict.UNSUPPORTED, "", NOTHING_TO_COMPARE)}, "no result"),
        ({"baseline": Judgement(Verdict.PASS, "", RIGHTLY_REJECTED, refusal="no")}, "as it must"),
        ({"baseline": Judgement(Verdict.PASS, "", DECLINED, refusal="no")}, "as it may"),
        ({"baseline_stops": Verdict.CRASH}, "crashes"),
        ({"baseline_stops": Verdict.WRONG_REJECT}, "wrongly refuses"),
        ({"baseline_lacks": ("pipe",)}, "lacks"),
        ({}, "not asked"),
    ],
)
def test_each_thing_that_a_baseline_does_has_its_words(baseline, words):
    assert words in Assessment(Judgement(Verdict.HANG), **baseline).on_baseline.words


def test_a_finding_of_the_first_release_does_not_claim_a_right_result():
    stored = OutputFolder(Path(__file__).parents[1] / "released/version_1/out").findings()[0]
    said = issue.on_baseline(stored.model_copy(update={"baseline": "/builds/base"}))
    assert said == "The baseline does no wrong with it."


@pytest.mark.parametrize(
    ("compiler", "status", "answer"),
    [
        ("good", 0, "Passed: no regressions."),
        ("pop-if", 1, "Failed: 1 regression."),
        ("all-unsupported", 2, "No answer. Only 0 cases were compared and found right"),
    ],
)
def test_a_gate_opens_with_its_answer(ttfuzz, monkeypatch, compiler, status, answer):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    line = f"gate TOY --compiler {compiler} --baseline slow --count 60 --seed 1 --jobs 1"
    assert ttfuzz(line, status).stdout.startswith(answer)
    opening = Path("summary.md").read_text().partition("<details>")[0]
    assert opening.startswith(f"## ttfuzz gate: {answer}")
    assert len([*filter(None, opening.splitlines())]) < 24
    assert json.loads(Path("ttfuzz-out/run.json").read_text())["finished"]


def output_diff(old, new):
    difference = diff(Output("a", old), Output("b", new), ("baseline", "compiler"))
    return OutputDiff(origin="it", source="", diff=difference)


def test_the_smallest_diff_shows_what_the_code_does():
    def cpp(includes, constants, call):
        lines = [f'#include "{includes}/{number}.h"' for number in range(30)]
        lines += ["void kernel_main() {"]
        lines += [f"  int32_t v{name} = {value};" for name, value in enumerate(constants, 1)]
        last = len(constants)
        return "\n".join([*lines, f"  auto v{last + 1} = at(v{last});", f"  {call}", "}"])

    old = cpp("old", [4], "pop(v1);")
    moved, changed = cpp("new", [4], "pop(v1);"), cpp("new", [2, 4], "pop(v1);")
    shown = smallest_diff(real := output_diff(old, changed))
    assert [line for line in shown if line[0] in "-+"] == ["-  pop(4);", "+  pop(2);"]
    assert smallest_diff(output_diff(old, moved)) == [
        "The output differs only in its includes and comments."
    ]
    assert real.size < output_diff(old, f'#include "one.h"\n{old}').size
    assert output_diff("f(v1, v2);", "f(v2, v1);").diff.endswith("-f(v1, v2);\n+f(v2, v1);")


def test_a_long_diff_shows_some_of_each_side():
    old, new = ("\n".join(f"{name}({n});" for n in range(30)) for name in ("old", "new"))
    _, *lines, more = smallest_diff(output_diff(old, new))
    assert "".join(line[0] for line in lines) == "----++++" and "52 more lines" in more


@pytest.mark.all_hash_seeds
def test_a_head_start_puts_off_the_other_hash_seeds_and_loses_none():
    seeds, met = HashSeeds(head_start=50), []
    for _ in range(90):
        seeds.take(1)
        met.append(seeds.current)
    assert (len({*met[:50]}), len({*met})) == (1, 8)
