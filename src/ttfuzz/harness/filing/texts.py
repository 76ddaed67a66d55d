"""What issues and comments say. Each carries a mark by which it is found again."""

import re

from ttfuzz.harness.escaping import visible
from ttfuzz.harness.records import issue
from ttfuzz.harness.records.findings import Commit
from ttfuzz.harness.reports.history.overview import Standing
from ttfuzz.harness.support.markdown import fenced, inline, unlinked

# GitHub takes 256 and 65,536 characters. These are in bytes, and leave room for the ending.
_LONGEST_TITLE, _LONGEST_BODY = 240, 63_000
# Only at the very end: a text that quotes a report has none.
_FILING = re.compile(r"^<!-- ttfuzz bug (\S+) (\w+ \S+) filed (\S+) -->\s*\Z", re.MULTILINE)


def mark(bug: str, event: str) -> str:
    return f"<!-- ttfuzz bug {bug} {event} -->"


def filing_in(body: str | None) -> tuple[str, str, str]:
    """The bug, the night on which it was filed, and its last change of state by then."""
    found = _FILING.search(body or "")
    return (found[1], found[3], found[2]) if found else ("", "", "")


def title(standing: Standing) -> str:
    text = unlinked(visible(" ".join(issue.portable(standing.finding.title).split()))).encode()
    return text[:_LONGEST_TITLE].decode(errors="ignore") + " ..." * (len(text) > _LONGEST_TITLE)


def body(standing: Standing, night: str, event: str) -> str:
    finding = standing.write_up()
    parts = [*issue.paragraphs(finding)][1:]
    if standing.reproducers[0].is_entry:
        known = f"The known bug `{finding.id}` ({finding.verdict}) fails where it passed before."
        parts = [known, *map(inline, issue.commits_of(finding)), fenced(finding.source)]
    # Whole paragraphs go, so that no fence is left open.
    kept, room = [], _LONGEST_BODY
    for part in parts:
        if (size := len(part.encode()) + 2) <= room:
            kept.append(part)
            room -= size
    if len(kept) < len(parts):
        kept.append("Some of this report did not fit. The history's `issue.md` has it all.")
    seen = f"ttfuzz calls it `{standing.bug.id}`, and first saw it on {standing.first_seen}."
    return "\n\n".join([*kept, inline(seen[:400]), mark(standing.bug.id, f"{event} filed {night}")])


def comment(standing: Standing, event: str) -> str:
    night, state = standing.course.changes[-1]
    if state == "fixed":
        said = f"This looks fixed: its reproducer passes since {night}."
        said += f" It last failed on {standing.course.last_seen}.{_by(standing.fixed_by)}"
    else:
        said = f"This has returned: its reproducer had passed, and fails since {night}."
    return f"{inline(said[: _LONGEST_BODY // 8])}\n\n{mark(standing.bug.id, event)}"


def _by(commit: Commit | None) -> str:
    return f' A search found the fix in {commit.id[:12]}, "{commit.subject}".' if commit else ""
