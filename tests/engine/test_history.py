"""A history gives each bug one id and a true state, and a night is red only for news."""

import itertools
import json
import shutil
import subprocess
from datetime import UTC, datetime, timedelta
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.history.courses import QUIET_NIGHTS, follow
from ttfuzz.harness.records.history.nights import Night, Sighting
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.support import storage


def states(bugs):
    return {words: bug["state"] for words, bug in bugs.items()}


def stored(folder="h"):
    files = (path for path in Path(folder).rglob("*") if path.is_file() and path.name != ".lock")
    return {str(path.relative_to(folder)): path.read_bytes() for path in files}


def report(ttfuzz, line, status=0):
    return json.loads(ttfuzz(f"report {line} --json", status).stdout)


def test_a_bug_is_new_open_fixed_and_back_under_one_id(night):
    first = night("sub-loop", 1)
    assert states(first) == {"loop sub": "new"}
    assert states(night("sub-loop,slow", 0)) == {"loop sub": "open"}
    assert states(night("pop-if", 1)) == {"loop sub": "fixed", "if pop": "new"}
    last = night("sub-loop,pop-if", 1)
    assert states(last) == {"loop sub": "returned", "if pop": "open"}
    assert states(night("sub-loop,pop-if", 0)) == {"loop sub": "open", "if pop": "open"}
    bug = last["loop sub"]
    assert bug["id"] == first["loop sub"]["id"]
    assert [change["state"] for change in bug["changes"]] == ["new", "fixed", "returned"]
    where = [bug[key]["compiler_version"] for key in ("first_seen", "last_seen")]
    assert where == ["toy sub-loop", "toy sub-loop,pop-if"]
    assert "passed before" not in Path("n5/junit.xml").read_text()
    assert "<failure" in Path("n4/junit.xml").read_text()


def test_a_derived_trigger_makes_one_bug_of_its_forms_and_is_steered_around(night):
    (bug,) = night("pipe-and-more", 1).values()
    (form,) = json.loads(Path(f"h/bugs/{bug['id']}/bug.json").read_text())["forms"]
    assert len([*Path("n1/findings").iterdir()]) > 3 and form["triggers"] == [["pipe"]]
    night("pipe-and-more", 0)
    first, second = (json.loads(Path(f"n{n}/run.json").read_text())["verdicts"] for n in (1, 2))
    assert second["wrong-value"] < first["wrong-value"] / 3


def test_a_bug_that_came_with_no_trigger_gets_one_once(night, ttfuzz):
    ttfuzz("fuzz TOY --compiler sub-loop --count 40 --jobs 1 --seed 1", 1)
    report(ttfuzz, "ttfuzz-out --history h")
    for number, derived in ((1, ["loop", "sub"]), (2, [])):
        night("sub-loop", 0)
        (entry,) = json.loads(Path(f"n{number}/run.json").read_text())["known"]
        assert entry["derived"] == derived


@pytest.mark.parametrize(
    ("compiler", "status", "remark"),
    [("declines-sub", 0, "refused"), ("all-unsupported", 2, "could not be judged")],
)
def test_only_a_pass_fixes_a_bug(night, ttfuzz, compiler, status, remark):
    night("sub-loop", 1)
    ttfuzz(f"fuzz TOY --compiler {compiler} --history h --count 60 --jobs 1 --seed 1", status)
    (bug,) = report(ttfuzz, "ttfuzz-out --history h", status)["bugs"]
    assert bug["state"] == "open" and remark in bug["remark"]


def test_another_failure_of_a_fixed_bugs_reproducer_is_another_bug(night, ttfuzz):
    (old,) = night("mul-fill", 1).values()
    night("good", 0)
    ttfuzz("fuzz TOY --compiler abort --history h --count 30 --jobs 1 --seed 1", 1)
    bugs = report(ttfuzz, "ttfuzz-out --history h")["bugs"]
    assert [(b["state"], b["verdict"], b["id"] == old["id"]) for b in bugs] == [
        ("new", "crash", False),
        ("fixed", "wrong-value", True),
    ]


def test_a_listed_bug_is_no_news_until_it_has_passed(night, known_list):
    known = known_list(old="sub loop", later="mul fill")
    Path("known.toml").write_text(Path("known.toml").read_text() + 'link = "https://x.test/7"\n')
    assert states(night("sub-loop", 0, known)) == {"loop sub": "open"}
    bugs = night("mul-fill", 1, known)
    assert states(bugs) == {"loop sub": "fixed", "fill mul": "new"}
    assert (bugs["fill mul"]["known"], bugs["fill mul"]["link"]) == ("later", "https://x.test/7")
    assert states(night("mul-fill", 0)) == {"loop sub": "fixed", "fill mul": "open"}


def test_a_finding_that_is_a_listed_bug_says_so(night, known_list):
    known_list(old="sub loop")
    (bug,) = night("sub-loop", 1, "--no-known").values()
    assert (bug["id"], bug["known"], bug["state"]) == ("old", "old", "new")
    assert "known bug `old`" in Path(bug["reproducer"]).with_name("issue.md").read_text()
    assert states(night("good", 0, "--no-known")) == {"loop sub": "fixed"}


def test_another_form_of_an_open_listed_bug_is_no_news(night, known_list):
    known = known_list(old="sub loop pipe")
    Path("known.toml").write_text(Path("known.toml").read_text().replace(', "pipe"', ""))
    night("sub-loop", 0, known)
    (bug,) = night("no-pipe,sub-loop", 0, known).values()
    assert (bug["id"], bug["state"], bug["remark"]) == ("old", "open", "")


def test_the_patterns_of_a_history_are_no_part_of_a_new_trigger():
    pattern, (bug, *_) = "pattern: write reads computed", known_bugs.load("kernel", None)
    context = WorkerContext(Settings(), patterns=frozenset({pattern}))
    program = context.target.loads(bug.source)
    assert pattern in context.target.features(program) - context.trigger(program)


def test_runs_that_had_no_history_still_find_one_bug(ttfuzz):
    for number, compiler in enumerate(["sub-loop", "sub-loop,slow", "slow,sub-loop"]):
        ttfuzz(f"fuzz TOY --compiler {compiler} --count 60 --jobs 1 --seed 1 --out r/{number}", 1)
    answer = report(ttfuzz, "r --history h")
    assert len({path.name for path in Path("r").glob("*/findings/*")}) == 3
    assert (answer["nights"], [bug["state"] for bug in answer["bugs"]]) == (3, ["open"])


def test_a_bug_that_was_not_reduced_is_finished_on_the_next_night(night):
    (before,) = night("sub-loop", 1, "--no-reduce").values()
    after = night("sub-loop,slow", 0)
    assert states(after) == {"loop sub": "open"}
    assert (before["reduced"], after["loop sub"]["reduced"]) == (False, True)
    assert before["id"] == after["loop sub"]["id"]


@pytest.mark.parametrize("other", ["", "--no-reduce"])
def test_an_unreduced_repeat_gives_up_its_id(night, ttfuzz, other):
    for seed, option in ((1, other), (2, "--no-reduce")):
        ttfuzz(f"fuzz TOY --compiler sub-loop --count 40 --seed {seed} --out {seed} {option}", 1)
        before = report(ttfuzz, f"{seed} --history h")["bugs"]
    assert len(before) == 2
    (bug,) = night("sub-loop", 0).values()
    assert (bug["state"], bug["nights_seen"]) == ("open", 3)
    assert len(report(ttfuzz, "2 --history h")["bugs"]) == 1


@pytest.fixture
def two_shards(ttfuzz):
    for shard in (1, 2):
        line = f"--compiler sub-loop,pop-if --shard {shard}/2 --out s/{shard} --commit abc123"
        ttfuzz(f"fuzz TOY {line} --count 80 --jobs 1 --seed 1", 1)


def test_shards_make_one_night_however_they_arrive(two_shards, ttfuzz):
    whole = report(ttfuzz, "s --history h")
    assert (whole["nights"], whole["night"]["commit"], len(whole["bugs"])) == (1, "abc123", 2)
    before = stored()
    assert report(ttfuzz, "s/2 s/1 --history h")["bugs"] == whole["bugs"]
    report(ttfuzz, "s/2 --history h", 2)
    assert stored() == before
    report(ttfuzz, "s/2 --history late", 2)
    late = report(ttfuzz, "s/1 --history late", 2)
    assert (late["nights"], [bug["state"] for bug in late["bugs"]]) == (1, ["new", "new"])


def test_a_killed_shard_keeps_its_findings_and_fixes_nothing(two_shards, ttfuzz):
    run = json.loads(Path("s/1/run.json").read_text())
    Path("s/1/run.json").write_text(json.dumps(run | {"finished": False, "findings": []}))
    shutil.rmtree("s/2")
    assert len(report(ttfuzz, "s --history h", 2)["bugs"]) == 2
    page = Path("ttfuzz-report/index.html").read_text()
    assert all(word in page for word in ("incomplete results", ">killed<", ">missing<"))


def test_last_nights_record_does_not_stand_in_for_a_run_that_died_early(night, ttfuzz, monkeypatch):
    night("good", 0)

    def dying(*_):
        raise KeyboardInterrupt

    monkeypatch.setattr("ttfuzz.harness.engine.search.survey.survey", dying)
    ttfuzz("fuzz TOY --history h --out n1 --count 9", 2)
    assert "has not ended" in report(ttfuzz, "n1 --history h", 2)["problems"][0]


def test_a_killed_run_that_the_history_has_is_not_resumed(ttfuzz):
    line, path = "fuzz TOY --history h --count 30 --jobs 1", Path("ttfuzz-out/run.json")
    ttfuzz(line, 0)
    path.write_text(json.dumps(json.loads(path.read_text()) | {"finished": False}))
    report(ttfuzz, "ttfuzz-out --history h", 2)
    assert "Resuming" not in ttfuzz(line, 0).output


def test_two_builds_of_one_version_are_two_nights(night, ttfuzz):
    for faults, status in (("sub-loop", 1), ("good", 0)):
        Path("build").write_text(faults)
        night("built", status)
    assert [bug["state"] for bug in report(ttfuzz, "n1 n2 --history at-once")["bugs"]] == ["fixed"]


def test_a_report_that_dies_at_any_write_can_be_repeated(two_shards, ttfuzz, monkeypatch):
    report(ttfuzz, "s --history whole")
    write = storage.write_file
    for last in itertools.count():
        writes = itertools.count()

        def dying(path, text, writes=writes, last=last):
            if "ttfuzz-report" in path.parts or next(writes) == last:
                raise KeyboardInterrupt
            write(path, text)

        with monkeypatch.context() as patch:
            patch.setattr(storage, "write_file", dying)
            ttfuzz(f"report s --history h{last}", 2)
        report(ttfuzz, f"s --history h{last}")
        assert stored(f"h{last}") == stored("whole")
        if next(writes) <= last:
            break
    assert last > 10


def test_a_history_survives_git_with_crlf(night):
    night("sub-loop", 1)
    git = ["git", "-c", "user.name=a", "-c", "user.email=a@b.test", "-c", "core.autocrlf=true"]
    for line in ("-C h init -q", "-C h add .", "-C h commit -qm night", "clone -q h copy"):
        subprocess.run([*git, *line.split()], check=True, capture_output=True)
    shutil.rmtree("h")
    Path("copy").rename("h")
    assert b"\r\n" in Path("h/history.json").read_bytes() and not Path("h/.lock").exists()
    assert states(night("sub-loop", 0)) == {"loop sub": "open"}


def test_what_is_no_history_is_refused_and_left_whole(night, ttfuzz):
    night("sub-loop", 1)
    before = stored()
    for line, cause in (
        ("report n1 --history n1", "holds results"),
        ("report n1 --history h --out h", "folder of their own"),
        ("report n1 --history .", "holds other files"),
        ("report n1 --out h", "holds a history"),
        ("report --history nothing", "no night yet"),
        ("fuzz --target tosa --history h", "a history of toy"),
    ):
        assert cause in ttfuzz(line, 2).output
    assert stored() == before
    Path("h/history.json").write_text('{"version": 2, "target": "toy"}')
    assert "version" in ttfuzz("report n1 --history h", 2).output


def course_of(sightings):
    start = datetime(2027, 1, 1, tzinfo=UTC)
    nights = (
        Night(id=str(n), started=start + timedelta(n), compiler_version="", sightings={"a": seen})
        for n, seen in enumerate(sightings)
    )
    return follow(nights, {}).of["a"]


@given(st.lists(st.sampled_from([each for each in Sighting if each is not Sighting.QUIET])))
def test_a_state_follows_from_the_last_night_that_could_tell(later):
    seen = [Sighting.FOUND, *later]
    telling = [each.is_failure for each in seen if each.is_failure or each is Sighting.PASSES]
    is_back = seen[-1].is_failure and telling[-2:] == [False, True]
    due = "returned" if is_back else "fixed" if not telling[-1] else "open" if later else "new"
    assert course_of(seen).state == due


def test_a_flaky_bug_is_fixed_only_after_several_quiet_nights():
    almost = [Sighting.FOUND, *[Sighting.QUIET] * (QUIET_NIGHTS - 1)]
    assert course_of(almost * 2).state == "open"
    assert course_of([*almost, Sighting.QUIET]).state == "fixed"
