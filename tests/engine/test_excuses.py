"""Known bugs hide no new ones."""

import json
from pathlib import Path

import pytest

from ttfuzz.harness.records.corpus import Entry


def widen_trigger_to_sub():
    Path("known.toml").write_text(Path("known.toml").read_text().replace(', "loop"', ""))


def reproducers(run):
    paths = (Path(f["reproducer"]) for f in run["findings"] if not f["known"])
    return [sorted(path.read_text().split()) for path in paths]


@pytest.mark.parametrize("flaky", ["", "flaky = true\n"])
def test_with_a_baseline_the_inside_of_a_trigger_is_tested(campaign, known_list, flaky):
    known = known_list(bug="sub loop")
    widen_trigger_to_sub()
    Path("known.toml").write_text(Path("known.toml").read_text() + flaky)
    run = campaign(f"gate --compiler sub-loop,deep --baseline sub-loop --count 60 {known}", 1)
    assert reproducers(run) == [["exp", "pipe", "sub"]]


def test_a_failure_that_there_is_no_evidence_on_is_not_excused(campaign, known_list):
    """Every variant without the trigger is unreadable, so only a reduction can tell."""
    known = known_list(bug="sub loop")
    Path("c").mkdir()
    Path("c/a.toy").write_text("sub\nloop\npipe\n")
    line = f"gate --compiler sub-loop,unread-pipe --count 1 --corpus c {known}"
    run = campaign(f"{line} --no-reduce", 2)
    assert "from the known bugs" in run["problems"][0]
    assert not run["findings"]
    assert campaign(line, 0)["known"][0]["hits"]


@pytest.mark.parametrize("command", ["gate", "fuzz"])
def test_a_shipped_program_is_not_excused_by_a_bug_that_it_passed_in_spite_of(
    campaign, known_list, save_shipped, command
):
    known = known_list(bug="sub loop")
    widen_trigger_to_sub()
    save_shipped([Entry("sub\npipe\nexp\n", features=frozenset({"sub"}))], despite=["bug"])
    campaign(f"{command} --compiler sub-loop --count 2 {known}", 0)
    for _ in range(2):
        run = campaign(f"{command} --compiler sub-loop,deep --count 2 {known}", 1)
        assert reproducers(run) == [["exp", "pipe", "sub"]]


@pytest.mark.parametrize(
    ("verdict", "words", "compiler", "state"),
    [
        ("wrong-value", "sub loop", "declines-sub", "refused"),
        ("wrong-accept", "sub loop", "declines-sub", "fixed"),
        ("crash", "mul fill", "no-assertions", "unchecked"),
        ("crash", "mul fill", "good", "fixed"),
        ("wrong-value", "sub loop", "no-assertions", "fixed"),
    ],
)
def test_a_known_bug_is_fixed_only_on_evidence(
    campaign, known_list, verdict, words, compiler, state
):
    run = campaign(f"fuzz --compiler {compiler} --count 4 {known_list(verdict, bug=words)}", 0)
    assert (run["known"][0]["state"], run["fixed"]) == (state, ["bug"] * (state == "fixed"))


@pytest.mark.parametrize("command", ["fuzz", "gate --baseline good"])
def test_a_rare_bug_excuses_only_what_does_not_repeat(campaign, known_list, command):
    known = known_list("crash", race="add")
    words = [["add"], ["sub"], ["mul"], ["loop"], ["if"], ["pop"], ["push"], ["copy"], ["fill"]]
    text = Path("known.toml").read_text().replace("[[bug]]", "[[rare]]")
    Path("known.toml").write_text(text.replace('[["add"]]', json.dumps(words)))
    run = campaign(f"{command} --compiler once-abort --count 60 {known}", 0)
    assert [(each["state"], each["hits"]) for each in run["known"]] == [("rare", 1)]
    campaign(f"{command} --compiler once-abort --count 60 --no-known --out other", 1)
    campaign(f"{command} --compiler abort --count 60 {known}", 1)


def test_one_flaky_bug_of_the_baseline_does_not_excuse_another(campaign):
    campaign("gate --compiler flaky-pipe --baseline flaky-pipe,old --count 120", 0)
    run = campaign("gate --compiler flaky-pipe,flaky-fill --baseline flaky-pipe --count 120", 1)
    assert all("fill" in words for words in reproducers(run))


def test_a_crash_that_becomes_a_miscompile_is_a_regression_unless_that_is_known(
    campaign, known_list
):
    line = "gate --compiler mul-fill --baseline abort --count 60"
    (finding,) = campaign(line, 1)["findings"]
    assert "crashes on it" in Path(finding["reproducer"]).with_name("issue.md").read_text()
    campaign(f"{line} {known_list(bug='mul fill')}", 0)
