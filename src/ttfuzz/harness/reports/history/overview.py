"""Each bug of a history as of its latest night, for the terminal, JSON, the pages and filing."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ttfuzz.harness.records.findings import Commit, Finding
from ttfuzz.harness.records.history.bugs import Bug, Reproducer, is_settled
from ttfuzz.harness.records.history.courses import QUIET_NIGHTS, STATES, Course, State
from ttfuzz.harness.records.history.nights import Night, Sighting
from ttfuzz.harness.records.history.store import History
from ttfuzz.harness.records.output_folder import read_finding
from ttfuzz.harness.support.markdown import cell, inline
from ttfuzz.harness.support.phrases import counted

_MOST_LISTED = 20
_WHY_STILL_OPEN = {
    Sighting.SKIPPED: "Its reproducer was not rerun, or could not be judged.",
    Sighting.REFUSED: "Its reproducer is now refused, which mends nothing.",
    Sighting.MASKED: "Its reproducer now fails in another way.",
    Sighting.UNCHECKED: "Its reproducer no longer aborts, but this build checks no assertions.",
    Sighting.QUIET: f"It is flaky, so it has to pass on {QUIET_NIGHTS} nights in a row.",
}


@dataclass(frozen=True)
class Standing:
    bug: Bug
    course: Course
    # The one that shows it best comes first.
    reproducers: list[Reproducer]
    # Since it was first seen.
    days: int

    @property
    def state(self) -> State:
        return self.course.state

    @property
    def finding(self) -> Finding:
        """In outline."""
        return self.reproducers[0].finding

    def write_up(self) -> Finding:
        return read_finding(self.reproducers[0].folder)

    @property
    def first_seen(self) -> Night:
        return self.course.changes[0][0]

    @property
    def is_reduced(self) -> bool:
        return is_settled(self.finding)

    @property
    def is_news(self) -> bool:
        """Whether its state changed last night, other than by being taken over from a list."""
        return self.course.is_fresh and self.state != "open"

    @property
    def remark(self) -> str:
        why = self.course.why_still_open
        return _WHY_STILL_OPEN.get(why, "") if why else ""

    @property
    def link(self) -> str:
        return self.bug.issue.url if self.bug.issue else self.bug.link

    @property
    def brought_by(self) -> Commit | None:
        return next(filter(None, (each.finding.brought_by for each in self.reproducers)), None)

    @property
    def fixed_by(self) -> Commit | None:
        return next(filter(None, (each.finding.fixed_by for each in self.reproducers)), None)

    def summary(self) -> dict[str, object]:
        course, finding = self.course, self.finding
        return {
            "id": self.bug.id,
            "state": self.state,
            "title": finding.title,
            "verdict": finding.verdict,
            "pass": finding.first_bad_pass,
            "reduced": self.is_reduced,
            "reproducer": str(self.reproducers[0].path.absolute()) if finding.source else None,
            "first_seen": self.first_seen.mention(),
            "last_seen": course.last_seen and course.last_seen.mention(),
            "nights_seen": course.nights_seen,
            "changes": [{"state": state, **night.mention()} for night, state in course.changes],
            "remark": self.remark,
            "known": self.bug.id if self.bug.is_listed else None,
            "link": self.bug.link,
            "issue": self.bug.issue and self.bug.issue.url,
            "brought_by": self.brought_by and self.brought_by.model_dump(),
            "fixed_by": self.fixed_by and self.fixed_by.model_dump(),
        }


class Overview:
    def __init__(self, history: History) -> None:
        self.history, self.nights = history, history.nights
        courses = history.courses()
        self.open_counts = courses.open_counts
        seen = (bug for bug in history.bugs.values() if courses.of[bug.id].changes)
        bugs = (self._standing(bug, courses.of[bug.id]) for bug in seen)
        # By state, and then the oldest first.
        self.bugs = sorted(bugs, key=lambda b: (STATES.index(b.state), b.first_seen.started))
        self.news = [each for each in self.bugs if each.is_news]

    def _standing(self, bug: Bug, course: Course) -> Standing:
        def merit(each: Reproducer) -> tuple[bool, ...]:
            fails = course.latest.get(each.form.id, Sighting.SKIPPED).is_failure
            return fails, each.form.id in course.failing, not each.is_entry

        reproducers = (self.history.reproducers[form.id] for form in bug.forms)
        age = self.nights[-1].started.date() - course.changes[0][0].started.date()
        return Standing(bug, course, sorted(reproducers, key=merit, reverse=True), age.days)

    def summary(self) -> dict[str, object]:
        return {
            "night": self.nights[-1].mention() if self.nights else None,
            "nights": len(self.nights),
            "bugs": [each.summary() for each in self.bugs],
        }

    def headline(self) -> str:
        counts = Counter(each.state for each in self.news)
        said = [f"{counts[state]:,} {state}" for state in STATES if counts[state]]
        return (", ".join(said) or "nothing new").capitalize()

    def outcome(self) -> str:
        if not self.nights:
            return f"{self.history.folder} has no night yet."
        return (
            f"{self.headline()}, and {counted(self.open_counts[-1], 'bug')} not fixed, "
            f"after {counted(len(self.nights), 'night')}. The last: {self.nights[-1]}."
        )

    def lines(self) -> Iterator[str]:
        yield self.outcome()
        for each in self.news[:_MOST_LISTED]:
            known = " (a known bug)" * each.bug.is_listed
            yield f"{each.state:8}  {each.bug.id}  {each.finding.title}{known} {each.link}".rstrip()
        if more := self.news[_MOST_LISTED:]:
            yield f"And {len(more):,} more, which the page has."

    def step_summary(self, problems: list[str]) -> str:
        rows = [
            f"| {each.state} | `{each.bug.id}` | {cell(each.finding.title)} |"
            for each in self.news[: 5 * _MOST_LISTED]
        ]
        table = "\n".join(["| State | Bug | Title |", "|---|---|---|", *rows]) * bool(rows)
        warnings = (f"**{inline(problem)}**" for problem in problems[:_MOST_LISTED])
        blocks = [f"## ttfuzz: {self.headline()}", *warnings, inline(self.outcome()), table]
        return "\n\n".join(filter(None, blocks)) + "\n"
