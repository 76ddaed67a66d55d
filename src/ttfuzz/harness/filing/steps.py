"""What is owed to the tracker, and doing it once.

The history records each step, and GitHub is read before any is taken. So nothing is said twice,
even if a step was made and its record was lost.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from typing import TYPE_CHECKING, Literal

from ttfuzz.harness.filing import texts
from ttfuzz.harness.records.history.bugs import Issue
from ttfuzz.harness.reports.history.overview import Overview, Standing

if TYPE_CHECKING:
    from ttfuzz.harness.filing.tracker import Posted, Tracker

# With the most issues of a night, these stay well under GitHub's 500 writes an hour.
_MOST_COMMENTS = 100
# A bug that so many nights have not reduced is filed as it is.
_NIGHTS_TO_REDUCE = 3


@dataclass(frozen=True)
class Step:
    action: Literal["file", "comment", "wait", "fail"]
    standing: Standing
    why: str
    issue: Issue | None = None

    def summary(self) -> dict[str, object]:
        told = {"action": self.action, "id": self.standing.bug.id, "why": self.why}
        return told | {"title": texts.title(self.standing), "url": self.issue and self.issue.url}


def due(overview: Overview, repository: str, cap: int) -> list[Step]:
    """The cap is for the night, however often this is called."""
    tonight = overview.nights[-1].id
    issues = {
        b.issue.url for b in overview.history.bugs.values() if b.issue and b.issue.night == tonight
    }
    room, comments, steps = cap - len(issues), 0, []
    # Miscompiles first, and then those that have waited longest.
    for each in sorted(
        overview.bugs, key=lambda b: (not b.finding.verdict.is_miscompile, b.first_seen.started)
    ):
        if issue := _issue_of(each, repository):
            state = each.course.changes[-1][1]
            is_untold = issue.repository == repository and issue.told != _event(each)
            # One that went and came back between two calls is as its issue has it.
            is_otherwise = (state == "fixed") != issue.told.startswith("fixed")
            if (
                is_untold
                and (is_otherwise or (each.is_news and state != "new"))
                and comments < _MOST_COMMENTS
            ):
                comments += 1
                steps.append(Step("comment", each, state, issue))
        elif each.state == "fixed" or each.bug.link or not _was_news(each):
            continue
        elif not each.is_reduced and each.course.nights_seen < _NIGHTS_TO_REDUCE:
            steps.append(Step("wait", each, "it is not reduced yet"))
        elif (room := room - 1) < 0:
            steps.append(Step("wait", each, f"the night's cap is {cap}"))
        else:
            steps.append(Step("file", each, each.state))
    return steps


def take(overview: Overview, repository: str, cap: int, tracker: "Tracker") -> Iterator[Step]:
    history, tonight = overview.history, overview.nights[-1].id
    unfiled = [each for each in overview.bugs if not each.bug.issue and _was_news(each)]
    # A bug that was filed, lost its record and is fixed by now is owed a comment too.
    if any(step.action == "file" for step in due(overview, repository, cap)) or any(
        each.is_news for each in unfiled
    ):
        since = min(datetime.now(UTC), *(each.first_seen.started for each in unfiled))
        _recover(overview, repository, tracker.issues(since - timedelta(days=1)))
    for step in due(overview, repository, cap):
        standing, event = step.standing, _event(step.standing)
        if step.action == "file":
            made = tracker.open(texts.title(standing), texts.body(standing, tonight, event))
            step = replace(step, issue=made.as_issue(repository, tonight))
        elif issue := step.issue:
            text, mark = texts.comment(standing, event), texts.mark(standing.bug.id, event)
            match tracker.comment_once(issue.number, text, mark):
                case "needless":
                    step = replace(step, action="wait", why="it was said, or the issue is gone")
                case "refused":
                    step = replace(step, action="fail", why="GitHub refuses, as for a locked issue")
        if step.issue and step.action != "fail":
            standing.bug.issue = step.issue.model_copy(update={"told": event})
            history.save_bug(standing.bug)
        yield step


def _recover(overview: Overview, repository: str, posted: "list[Posted]") -> None:
    """Issues that were filed, and whose record was lost with the job that filed them."""
    for each in sorted(posted):
        name, night, event = texts.filing_in(each.body)
        if (stored := overview.history.heir_of(name)) and not stored.bug.issue:
            stored.bug.issue = each.as_issue(repository, night).model_copy(update={"told": event})
            overview.history.save_bug(stored.bug)


def _event(standing: Standing) -> str:
    night, state = standing.course.changes[-1]
    return f"{state} {night.id}"


def _was_news(standing: Standing) -> bool:
    """An entry of a list that has failed from the start was never that."""
    return any(state in ("new", "returned") for _, state in standing.course.changes)


def _issue_of(standing: Standing, repository: str) -> Issue | None:
    """The one that ttfuzz filed, or that a known list links to in this repository."""
    bug = standing.bug
    linked = re.fullmatch(rf"https://[^/]+/{re.escape(repository)}/issues/(\d+)", bug.link, re.I)
    if bug.issue or not linked:
        return bug.issue
    return Issue(repository=repository, number=int(linked[1]), url=bug.link)
