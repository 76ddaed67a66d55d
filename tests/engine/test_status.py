"""Never green without evidence, and never red without a bug."""

import json
import tomllib
from pathlib import Path

import pytest

from ttfuzz.harness.engine.workers import new_refusals
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.support.phrases import toml_line

OUT = OutputFolder(Path("ttfuzz-out"))


def paste(run):
    Path("ttfuzz.toml").write_text("\n".join(run["settings_lines"]))


def store(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def test_a_pass_without_evidence_is_not_one(campaign):
    assert campaign("fuzz --compiler no-evidence --count 8", 2)["verdicts"]["unsupported"] == 8


def test_a_new_refusal_is_a_regression_until_its_line_is_pasted(campaign, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    line = "gate --compiler declines --baseline good --count 80"
    run = campaign(line, 1)
    (finding,) = OUT.findings()
    assert (finding.verdict, sorted(finding.source.split())) == ("wrong-reject", ["exp", "fill"])
    assert run["settings_lines"][0] in Path("summary.md").read_text()
    paste(run)
    run = campaign(line, 0)
    assert run["compared"] == 80 - run["accepted"] < 80
    assert "place" in run["examples"]["pass: accepted refusal"]


@pytest.mark.parametrize("text", ['a "b" \\ c', "\x1b[0m\x7f\t", "é 😀 ''' \"\"\"", "x\ny"])
def test_the_line_to_paste_is_toml_whatever_the_diagnostic(text):
    (accepted,) = tomllib.loads(toml_line("key", [new_refusals.fragment(text)]))["key"]
    assert accepted in text
    assert tomllib.loads(toml_line("key", [text])) == {"key": [text]}


def test_accepting_refusals_covers_legal_programs_but_not_a_whole_run(campaign):
    Path("ttfuzz.toml").write_text('[gate]\naccepted_refusals = ["unknown word", "place"]')
    assert campaign("gate --compiler no-pipe --baseline good --count 60", 0)["accepted"]
    run = campaign("gate --compiler declines-all --baseline good --count 20", 2)
    assert "settings accept" in run["problems"][1]


def test_a_refusal_that_cannot_be_judged_alone_is_judged_by_the_baseline(campaign):
    campaign("gate --compiler unexplained --baseline good --count 20", 1)
    assert [finding.source for finding in OUT.findings()] == ["exp\n"]


def test_declining_mends_a_bug_and_miscompiling_what_was_declined_is_one(campaign, known_list):
    known = known_list(bug="sub loop")
    campaign(f"gate --compiler declines-sub --baseline sub-loop --count 40 {known}", 0)
    run = campaign(f"gate --compiler declines-sub --baseline good --count 1 {known}", 1)
    assert run["known"][0]["state"] == "new"
    campaign("gate --compiler sub-loop --baseline declines-sub --count 40", 1)


def test_a_known_trigger_does_not_excuse_what_the_baseline_passes(campaign, known_list):
    known = known_list(bug="sub loop")
    Path("known.toml").write_text(Path("known.toml").read_text().replace(', "loop"', ""))
    store("c/a.toy", "sub\npipe\nexp\n")
    line = f"gate --baseline sub-loop --count 1 {known} --compiler sub-loop"
    assert campaign(f"{line} --corpus c", 0)["known"][0]["state"] == "live"
    campaign(f"{line},deep --corpus c", 1)
    # The finding of that run is not retired as known by the next.
    campaign(f"{line},deep", 1)


@pytest.mark.parametrize("command", ["fuzz", "gate --baseline good"])
@pytest.mark.parametrize("fault", ["random-wrong", "random-abort", "random-output"])
def test_what_happens_one_time_in_ten_is_one_finding_with_its_output(campaign, command, fault):
    (line,) = campaign(f"{command} --compiler {fault} --count 120", 1)["findings"]
    (finding,) = OUT.findings()
    assert 0 < line["repeated"][0] < line["repeated"][1]
    assert finding.size < finding.original_size or finding.size <= 1
    assert fault in Path(line["reproducer"]).with_name("issue.md").read_text()


@pytest.mark.parametrize("fault", ["random-wrong", "random-output"])
def test_a_baseline_that_is_as_unsteady_makes_it_no_regression(campaign, fault):
    run = campaign(f"gate --compiler {fault} --baseline {fault},old --count 120", 0)
    assert run["also_on_baseline"] > 0


@pytest.mark.parametrize("fault", ["busy-simulator", "busy-compiler"])
def test_a_fault_of_this_machine_is_counted_and_no_finding(campaign, fault):
    run = campaign(f"fuzz --compiler {fault} --count 60", 0)
    assert run["flaky"] == sum(run["machine_faults"].values()) == 1


def test_a_failure_seen_once_stands_until_the_build_changes(campaign):
    line = "fuzz --compiler once-wrong --count 60"
    Path("build").write_text("one")
    assert campaign(line, 1)["findings"][0]["repeated"][0] == 1
    Path("lucky").touch()
    campaign(line, 1)
    Path("build").write_text("two")
    campaign(line, 0)


def test_a_flaky_finding_can_become_a_known_entry(campaign, ttfuzz):
    (line,) = campaign("fuzz --compiler random-abort --count 30", 1)["findings"]
    Path(line["reproducer"]).with_name("finding.json").write_text(
        OUT.findings()[0].model_copy(update={"features": ("add",)}).model_dump_json()
    )
    ttfuzz(f"known add {line['reproducer']} --known k.toml --trigger add", 0)
    run = campaign("fuzz --compiler random-abort --count 30 --known k.toml --out again", 1)
    assert run["known"][0]["state"] == "live"


def test_failing_on_both_sides_is_no_evidence(campaign):
    run = campaign("gate --compiler all-wrong --baseline all-wrong --count 60", 2)
    assert (run["compared"], run["passed"]) == (60, 0)


def test_a_few_right_cases_do_not_vouch_for_a_run_that_mostly_fails(campaign):
    Path("ttfuzz.toml").write_text("[gate]\nmin_compared = 1")
    run = campaign("gate --compiler mostly-wrong --baseline mostly-wrong --count 60", 2)
    assert run["passed"] > 0


def test_a_failure_that_the_baseline_cannot_be_judged_on_is_no_answer(campaign):
    run = campaign("gate --compiler deep --baseline unread-pipe --count 100", 2)
    assert "cannot be judged on the baseline" in run["problems"][0]


@pytest.mark.parametrize(
    ("fault", "key"),
    [
        ("no-pipe", "waived_features"),
        ("unread-pipe", "waived_features"),
        ("new-call", "waived_calls"),
    ],
)
def test_with_no_baseline_a_lost_class_is_no_answer_until_waived(campaign, fault, key):
    run = campaign(f"gate --compiler {fault} --count 80", 2)
    assert run["settings_lines"][0].startswith(key)
    paste(run)
    campaign(f"gate --compiler {fault} --count 80", 0)


@pytest.mark.parametrize(("build", "resumed"), [("one", True), ("two", False), (None, False)])
def test_a_run_is_resumed_only_on_the_same_build(campaign, ttfuzz, build, resumed):
    Path("build").write_text("one")
    campaign("fuzz --count 20", 0)
    record = json.loads(Path("ttfuzz-out/run.json").read_text()) | {"finished": False}
    if build is None:
        del record["build"], record["passed"]
    Path("ttfuzz-out/run.json").write_text(json.dumps(record))
    assert Run.model_validate(record).status == 2
    Path("build").write_text(build or "one")
    assert ("Resuming" in ttfuzz("fuzz TOY --count 30 --seed 1 --jobs 1", 0).stderr) == resumed


def test_a_missing_corpus_stops_the_gate_and_is_started_by_fuzz(ttfuzz):
    assert "no corpus" in ttfuzz("gate TOY --corpus c", 2).stderr
    assert "new corpus" in ttfuzz("fuzz TOY --corpus c --count 4 --jobs 1", 0).stderr


@pytest.mark.parametrize(
    ("name", "text", "fault", "reproducer"),
    [
        ("c/a.toy", "sub\npipe\nexp\n", "deep", "sub\npipe\nexp\n"),
        ("c/toy/more/a.toy", "add --- sub pipe exp if", "deep", "sub\npipe\nexp\n"),
        ("c/toy/a.toy", "add --- mul", "stale-cache", "add --- mul"),
    ],
)
def test_every_call_of_every_corpus_file_is_judged(campaign, name, text, fault, reproducer):
    store(name, text)
    campaign(f"gate --compiler {fault} --baseline {fault} --corpus c --count 1", 0)
    for corpus in (" --corpus c", ""):
        campaign(f"gate --compiler {fault} --baseline good --count 1{corpus}", 1)
        assert [finding.source for finding in OUT.findings()] == [reproducer]


def test_a_call_is_held_against_the_same_call_where_repeats_were_left_out(campaign):
    store("c/a.toy", "add --- add --- sub loop")
    campaign("gate --compiler stale-cache --baseline sub-loop --corpus c --count 1", 1)
    assert [finding.origin for finding in OUT.findings()] == [f"{Path('c/a.toy')}, call 2"]


def test_an_issue_names_no_folder_of_this_machine(campaign):
    store("my corpus/a.toy", "sub\npipe\nexp\n")
    Path("ttfuzz.toml").write_text('corpus = "my corpus"')
    for baseline, shown in (
        ("1.1.6", "baseline, 1.1.6, c"),
        (Path("old").absolute(), "baseline c"),
    ):
        run = campaign(f"gate --compiler deep --baseline {baseline} --count 1", 1)
        issue = Path(run["findings"][0]["reproducer"]).with_name("issue.md").read_text()
        assert shown in issue
        assert "(a.toy)" in issue
        assert str(Path.cwd()) not in issue


def test_a_gate_that_fails_in_its_replay_counts_no_features(ttfuzz):
    store("c/a.toy", "add --- mul")
    line = "gate TOY --compiler stale-cache --baseline good --corpus c --jobs 1"
    said = ttfuzz(line, 1).stdout
    assert "Replayed 2" in said
    assert "reached" not in said.lower()


@pytest.mark.parametrize("name", ["c/toy/a.toy", "c/toy/a.txt"])
def test_a_corpus_that_cannot_be_judged_is_no_answer(campaign, name):
    store(name, "add --- nonsense")
    assert len(campaign("gate --baseline good --corpus c --count 4", 2)["problems"]) == 1


def test_a_warning_that_the_baseline_lacks_is_in_every_report(campaign, ttfuzz, monkeypatch):
    monkeypatch.setenv("GITHUB_STEP_SUMMARY", "summary.md")
    line = "gate TOY --compiler no-barrier --baseline good --count 60 --seed 1 --jobs 1"
    reports = [ttfuzz(line, 0).stdout, Path("summary.md").read_text()]
    for report in (*reports, Path("ttfuzz-out/junit.xml").read_text()):
        assert "signal-before-data" in report
        assert "in every output" not in report
    (warning,) = OUT.run().summary()["new_warnings"]
    assert {"pipe", "copy"} <= set(Path(warning["example"]).read_text().split())
