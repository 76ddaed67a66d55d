"""No cause of `unsupported` is a dead end, and no waiver makes up for testing nothing."""

import tomllib
from pathlib import Path

import pytest

from ttfuzz.harness.engine.workers import waivers
from ttfuzz.harness.records.output_folder import OutputFolder


def paste(run):
    assert all(any(line in each for line in run["settings_lines"]) for each in run["problems"])
    Path("ttfuzz.toml").write_text("\n".join(run["settings_lines"]))
    return tomllib.loads(Path("ttfuzz.toml").read_text())


@pytest.mark.parametrize(
    ("compiler", "baseline"),
    [
        ("unread-pipe", "--baseline good"),
        ("new-call", "--baseline good"),
        ("raises", "--baseline good"),
        ("deep", "--baseline unread-pipe"),
        ("unread-long", ""),
    ],
)
def test_each_message_gives_the_line_that_lets_the_gate_go_on(campaign, compiler, baseline):
    line = f"gate --compiler {compiler} {baseline} --count 100"
    assert paste(campaign(line, 2))["waived_causes"]
    run = campaign(line, 0)
    assert run["compared"] == 100 - run["waived"]
    assert (run["waived"] > 0) == (compiler != "deep")


def test_a_stored_file_that_cannot_be_judged_can_be_waived_beside_other_causes(campaign):
    Path("c").mkdir()
    Path("c/a.toy").write_text("add --- nonsense")
    Path("ttfuzz.toml").write_text('waived_causes = ["something else"]')
    line = "gate --compiler unread-pipe --baseline good --corpus c --count 40"
    causes = ["something else", "unreadable", "unreadable compiler output"]
    assert paste(campaign(line, 2)) == {"waived_causes": causes}
    campaign(line, 0)


def test_waiving_every_case_is_no_answer(campaign):
    Path("ttfuzz.toml").write_text('waived_causes = ["unmodelled call"]')
    run = campaign("gate --compiler all-unsupported --baseline good --count 20", 2)
    assert (run["waived"], run["settings_lines"]) == (20, [])


def test_a_waiver_does_not_cover_a_new_refusal(campaign):
    Path("ttfuzz.toml").write_text('waived_causes = ["not shown due"]')
    campaign("gate --compiler unexplained --baseline good --count 20", 1)


def test_a_name_has_no_path_and_no_number():
    symptom = "float32 tiles of 16x32 in /home/me/k.py, over 262,144 and/or 1.5"
    assert waivers.name_of(symptom) == "float32 tiles of N in PATH, over N and/or N"


def test_a_feature_that_the_baseline_lacks_is_held_against_the_reference(campaign, known_list):
    line = "gate --baseline no-pipe --count 100 --compiler"
    run = campaign(f"{line} good", 0)
    assert (run["beyond_baseline"], run["missing_features"]) == (["pipe"], [])
    assert run["features"]["pipe"]
    campaign(f"{line} deep", 1)
    (finding,) = OutputFolder(Path("ttfuzz-out")).findings()
    assert sorted(finding.source.split()) == ["exp", "pipe", "sub"]
    issue = Path("ttfuzz-out/findings", finding.id, "issue.md").read_text()
    assert "The baseline, no-pipe, lacks pipe." in issue
    run = campaign(f"{line} deep {known_list(bug='sub pipe exp')}", 0)
    assert run["known"][0]["state"] == "live"


def test_a_shared_bug_is_no_regression_beside_a_new_feature(campaign):
    run = campaign("gate --baseline no-pipe,sub-loop --compiler sub-loop --count 60", 0)
    assert run["also_on_baseline"] == run["verdicts"]["wrong-value"] > 0


def test_a_baseline_that_takes_a_program_has_its_say_whatever_the_probes_found(campaign):
    campaign("gate --baseline old-pipe,deep --compiler deep --count 100", 0)


def test_a_new_feature_that_is_never_judged_is_no_answer(campaign):
    run = campaign("gate --baseline no-pipe --compiler unread-pipe --count 60", 2)
    assert paste(run) == {"waived_features": ["pipe"]}
