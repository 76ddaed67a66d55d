"""`bisect --repo`, on a repository in which each commit names the faults of a toy compiler."""

import json
import subprocess
from pathlib import Path

import pytest
from click.testing import CliRunner

from ttfuzz.harness.cli import main
from ttfuzz.harness.toolchains.builds import KEPT
from ttfuzz.harness.toolchains.commits import commit_of

BUILD = "git rev-parse HEAD >> $LOG && ! grep -q broken source && cp source built.faults"


def git(*words):
    command = ["git", "-C", "repo", "-c", "user.name=a", "-c", "user.email=a@b.test", *words]
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout.strip()


@pytest.fixture
def commits(toy, tmp_path, monkeypatch):
    monkeypatch.setenv("TTFUZZ_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("LOG", str(tmp_path / "builds"))
    Path("repo").mkdir()
    Path("bug.toy").write_text("mul fill")
    git("init", "-q")

    def make(faults):
        for number, each in enumerate(faults.split()):
            Path("repo/source").write_text(each)
            git("add", "source")
            git("commit", "-q", "--allow-empty", "-m", f"Step {number} for @someone")
        return git("rev-list", "--reverse", "HEAD").split()

    return make


@pytest.fixture
def bisect(toy):
    def run(good, bad, status, file="bug.toy", build=BUILD):
        line = f"bisect {file} --target {toy} --repo repo --good {good} --bad {bad} --json"
        result = CliRunner().invoke(
            main, [*line.split(), "--compiler=built.faults", "--build", build]
        )
        assert result.exit_code == status, result.output
        return json.loads(result.stdout) if result.stdout else result.output

    return run


@pytest.mark.parametrize(
    ("faults", "change", "culprit"),
    [
        ("good good good mul-fill broken broken broken mul-fill mul-fill", "brought", 3),
        ("good good abort abort abort abort good mul-fill mul-fill", "brought", 7),
        ("mul-fill mul-fill abort abort mul-fill good good", "fixed", 5),
        ("mul-fill mul-fill declines-all declines-all", "refused", 2),
        ("good declines-all declines-all good mul-fill", "brought", 4),
        ("good mul-fill", "brought", 1),
    ],
)
def test_it_follows_one_bug_past_others_and_past_broken_builds(
    commits, bisect, faults, change, culprit
):
    ids = commits(faults)
    Path("repo/source").write_text("not committed")
    good, bad = (ids[0], ids[-1]) if change == "brought" else (ids[-1], ids[0])
    answer = bisect(good, bad, 1)
    assert (answer["change"], answer["commit"]) == (change, ids[culprit])
    assert (
        Path("repo/source").read_text() == "not committed" and git("rev-parse", "HEAD") == ids[-1]
    )
    assert len(git("worktree", "list").splitlines()) == 1 and not git("for-each-ref", "refs/bisect")


def test_commits_that_cannot_be_told_apart_are_all_named(commits, bisect):
    ids = commits("good good broken abort mul-fill mul-fill")
    answer = bisect(ids[0], ids[-1], 2)
    assert answer["commit"] is None
    assert [each["id"] for each in answer["candidates"]] == ids[4:1:-1]


def test_a_bug_that_came_on_a_branch_is_found_there(commits, bisect):
    (base,) = commits("good")
    git("checkout", "-qb", "side")
    culprit = commits("good mul-fill mul-fill")[-2]
    git("checkout", "-q", "-")
    git("commit", "-q", "--allow-empty", "-m", "Beside it")
    assert "merge base" in bisect("HEAD", "side", 2)
    git("merge", "-q", "side", "-m", "Merge")
    assert bisect(base, "HEAD", 1)["commit"] == culprit


def test_a_search_that_was_killed_builds_nothing_twice(commits, bisect):
    ids = commits("good " * 5 + "mul-fill " * 11)
    build = f"if [ $(cat $LOG | wc -l) = 3 ] && mkdir $LOG.once; then kill -9 $$; fi; {BUILD}"
    assert "was killed" in bisect(ids[0], ids[-1], 2, build=build)
    assert bisect(ids[0], ids[-1], 1, build=build)["commit"] == ids[5]
    built = Path("builds").read_text().split()
    assert len(built) == len({*built}) <= 6


def test_the_answer_goes_into_the_report_and_the_history(commits, bisect, night, ttfuzz):
    ids = commits("good mul-fill mul-fill good")
    file = night("mul-fill", 1)["fill mul"]["reproducer"]
    bisect(ids[0], ids[2], 1, file)
    bisect(ids[3], ids[1], 1, file)
    text = Path(file).with_name("issue.md").read_text()
    assert f"came with commit {ids[1][:12]}" in text and f"fixed by commit {ids[3][:12]}" in text
    (bug,) = json.loads(ttfuzz("report --history h --json", 0).stdout)["bugs"]
    assert (bug["brought_by"]["id"], bug["fixed_by"]["id"]) == (ids[1], ids[3])
    assert ids[1][:12] in Path("ttfuzz-report/index.html").read_text()
    night("good", 0)
    bug = night("mul-fill", 1)["fill mul"]
    assert (bug["state"], bug["brought_by"], bug["fixed_by"]) == ("returned", None, None)


def test_ends_that_do_not_enclose_the_bug_are_refused(commits, bisect, night):
    ids = commits("broken good good mul-fill abort")
    assert "does not build" in bisect(ids[0], ids[3], 2)
    assert "One end has to show the bug" in bisect(ids[1], ids[2], 2)
    assert "does not build" in bisect(ids[1], ids[3], 2, build="typo")
    assert len(git("worktree", "list").splitlines()) == 2
    assert "has no commit" in bisect("nothing", ids[2], 2)
    file = night("mul-fill", 1)["fill mul"]["reproducer"]
    assert "One end has to show the bug" in bisect(ids[1], ids[4], 2, file)


def test_a_build_has_the_commit_of_its_source_and_a_copy_has_none(commits, tmp_path):
    (head,) = commits("good")
    for build, text in (("repo/build", ""), ("repo/base", KEPT), ("apart", ""), ("alone", "")):
        Path(build, "env").mkdir(parents=True)
        Path(build, "env/activate").write_text(text)
    Path("apart/CMakeCache.txt").write_text(f"CMAKE_HOME_DIRECTORY:INTERNAL={tmp_path}/repo\n")
    assert {*map(commit_of, ("repo", "repo/build", "apart"))} == {head}
    assert {*map(commit_of, ("repo/base", "alone", "repo/source", "1.1.6", "mlir:21"))} == {""}
