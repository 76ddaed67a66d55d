"""`ttfuzz file`, against a stand-in for GitHub on loopback."""

import json
import re
import shutil
from dataclasses import replace
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from ttfuzz.harness.filing import tracker
from ttfuzz.harness.records.findings import Commit
from ttfuzz.harness.records.output_folder import read_finding, save_finding


@pytest.fixture
def file(ttfuzz, github, monkeypatch):
    monkeypatch.setattr(tracker, "SECONDS_BETWEEN_WRITES", 0)

    def run(more="", status=0):
        output = ttfuzz(f"file --history h --yes {more}", status).output
        written = b"".join(path.read_bytes() for path in Path().rglob("*") if path.is_file())
        assert github.variables["GH_TOKEN"] not in output + written.decode(errors="replace")
        return output

    return run


def comments(github):
    return [each["body"].partition(":")[0] for said in github.comments.values() for each in said]


def test_without_yes_nothing_is_sent_or_written(night, ttfuzz, github):
    (bug,) = night("sub-loop", 1).values()
    before = Path(f"h/bugs/{bug['id']}/bug.json").read_text()
    (step,) = json.loads(ttfuzz("file --history h --json", 0).stdout)["steps"]
    assert (step["action"], step["id"], github.requests) == ("file", bug["id"], [])
    assert Path(f"h/bugs/{bug['id']}/bug.json").read_text() == before


@pytest.mark.parametrize("loses_records", [False, True])
def test_one_issue_and_one_comment_for_each_change(night, file, github, loses_records):
    github.keeps_labels = not loses_records
    github.issues += [
        {"number": n, "html_url": "", "body": None, "labels": []} for n in range(1, 6)
    ]
    for compiler, status in (("sub-loop", 1), ("sub-loop", 0), ("good", 0), ("sub-loop", 1)):
        night(compiler, status)
        for _ in range(2):
            shutil.copytree("h", "before", dirs_exist_ok=True)
            file()
            if loses_records:
                shutil.copytree("before", "h", dirs_exist_ok=True)
    (issue,) = github.issues[5:]
    assert issue["title"] == "[toy] loop with sub: values differ"
    assert "## To Reproduce" in issue["body"]
    assert comments(github) == ["This looks fixed", "This has returned"]


def test_the_cap_is_for_the_night_and_the_rest_waits(night, file, github):
    night("sub-loop,pop-if,abort", 1)
    assert "cap is 2" in file("--cap 2")
    file("--cap 2")
    assert len(github.issues) == 2
    bugs = night("sub-loop,pop-if,abort", 0)
    assert sorted(bool(bug["issue"]) for bug in bugs.values()) == [False, True, True]
    file("--cap 2")
    assert len(github.issues) == 3


def test_a_listed_bug_is_not_filed_but_its_issue_is_told(night, known_list, file, github):
    known = known_list(unlinked="mul fill", linked="sub loop")
    with Path("known.toml").open("a") as text:
        text.write('link = "https://github.com/Owner/Name/issues/9"\n')
    for compiler in ("sub-loop,mul-fill", "mul-fill"):
        night(compiler, 0, known)
        file()
    assert (github.issues, [*github.comments], comments(github)) == ([], [9], ["This looks fixed"])


def test_a_locked_issue_holds_up_no_other(night, file, github):
    night("sub-loop", 1)
    file()
    night("abort", 1)
    github.mishaps.append((403, {}, False))
    assert "Could not comment" in file(status=2) and len(github.issues) == 2
    file()
    assert comments(github) == ["This looks fixed"]


def test_an_unreduced_bug_waits(night, file, github):
    night("sub-loop", 1, "--no-reduce")
    assert "not reduced yet" in file() and not github.issues


@pytest.mark.parametrize(
    ("mishap", "status", "writes"),
    [
        ((502, {}, True), 2, 1),
        ((403, {"Retry-After": "1"}, False), 0, 2),
        ((429, {"Retry-After": "3600"}, False), 2, 1),
        ((403, {"X-RateLimit-Remaining": "0"}, False), 2, 1),
    ],
)
def test_a_write_is_repeated_only_when_github_says_so(night, file, github, mishap, status, writes):
    night("sub-loop", 1)
    github.mishaps.append(mishap)
    file(status=status)
    assert sum(line.startswith("POST") for line in github.requests) == writes
    file()
    assert len(github.issues) == 1


def test_a_huge_report_fits_and_mentions_nobody(night, file, github):
    folder = Path(night("sub-loop", 1)["loop sub"]["reproducer"]).parent
    finding, rude = read_finding(folder), "@someone `@a` ``` @org/team #12 <!-- "
    said = replace(finding.explanation, title=rude + "é" * 400, expected=rude, mend=rude * 2000)
    changes = {"explanation": said, "detail": f"{rude}\n{rude}{github.variables['GH_TOKEN'][:-1]}"}
    commit = Commit(id="f" * 40, subject=rude, date="2027-01-01")
    save_finding(
        folder, finding.model_copy(update=changes | {"brought_by": commit, "fixed_by": commit})
    )
    file()
    night("good", 0)
    file()
    (issue,), (comment,) = github.issues, github.comments[1]
    assert "did not fit" in issue["body"] and "ffffffffffff" in comment["body"]
    blocks = MarkdownIt().parse(f"{issue['body']}\n\n{comment['body']}")
    prose = [
        span.content for block in blocks for span in block.children or () if span.type == "text"
    ]
    assert not re.findall(r"@\w|#\d", " ".join([issue["title"], *prose]))
    assert [block.type for block in blocks].count("html_block") == 2


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("GH_TOKEN", "", "needs a token"),
        ("GH_TOKEN", "wrong", "Bad credentials"),
        ("GITHUB_API_URL", "ftp://127.0.0.1", "https://"),
        ("GITHUB_REPOSITORY", "owner/..", "OWNER/NAME"),
    ],
)
def test_a_bad_set_up_is_named(night, file, github, monkeypatch, name, value, cause):
    night("sub-loop", 1)
    monkeypatch.delenv("GITHUB_TOKEN", raising=False)
    monkeypatch.setenv(name, value)
    assert cause in file(status=2) and not github.issues


def test_a_token_goes_in_the_clear_only_to_this_machine():
    addresses = "https://a.test", "http://localhost:1", "http://a.test", "http://10.0.0.1"
    assert [*map(tracker.keeps_secrets, addresses)] == [True, True, False, False]
