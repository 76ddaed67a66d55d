"""A bug's state, which follows from what the nights saw of its reproducers."""

from collections import defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from ttfuzz.harness.records.history.nights import Night, Sighting, keep_weightier, weightiest

State: TypeAlias = Literal["new", "open", "fixed", "returned"]
STATES: tuple[State, ...] = ("new", "returned", "open", "fixed")
# A flaky reproducer has to pass on so many nights in a row.
QUIET_NIGHTS = 3


@dataclass
class Course:
    # Each night on which the state changed, but for the step from `new` or `returned` to `open`.
    changes: list[tuple[Night, State]] = field(default_factory=list)
    last_seen: Night | None = None
    nights_seen: int = 0
    # The reproducers that failed and have not passed since, with their quiet nights.
    failing: dict[str, int] = field(default_factory=dict)
    # What the latest night saw of each reproducer.
    latest: Mapping[str, Sighting] = field(default_factory=dict)
    has_passed: bool = False
    is_fresh: bool = False

    @property
    def state(self) -> State:
        return "fixed" if not self.failing else self.changes[-1][1] if self.is_fresh else "open"

    @property
    def would_be_news(self) -> bool:
        """Whether the bug would be `new` or `returned` if a rerun failed now."""
        return not self.failing and (self.has_passed or bool(self.changes))

    @property
    def why_still_open(self) -> Sighting | None:
        """What the latest night saw of an open bug, if that was not the bug."""
        seen = weightiest(self.latest.get(name, Sighting.SKIPPED) for name in self.failing)
        return seen if self.failing and not seen.is_failure else None

    def advance(self, night: Night, seen: Mapping[str, Sighting]) -> None:
        was_failing, is_news = bool(self.failing), self.would_be_news
        self.latest, self.is_fresh, fails = seen, False, False
        for name, sighting in seen.items():
            if sighting.is_failure:
                self.failing[name], fails = 0, True
            elif sighting is Sighting.PASSES:
                self.failing.pop(name, None)
                self.has_passed = True
            elif sighting is Sighting.QUIET and name in self.failing:
                self.failing[name] += 1
                if self.failing[name] == QUIET_NIGHTS:
                    del self.failing[name]
        if fails:
            self.last_seen = night
            self.nights_seen += 1
        if was_failing == bool(self.failing):
            return
        # An entry of a known list that fails when it is first tried is no news to anyone.
        first: State = "new" if is_news or Sighting.FOUND in seen.values() else "open"
        self.changes.append(
            (night, "fixed" if was_failing else "returned" if self.changes else first)
        )
        self.is_fresh = True


@dataclass
class Courses:
    # By the id of a bug. An entry of a list that was never seen to fail has one with no changes.
    of: dict[str, Course]
    # How many bugs were not fixed, after each night.
    open_counts: list[int]


def follow(nights: Iterable[Night], owners: Mapping[str, tuple[str, str]]) -> Courses:
    """`owners` gives the bug of each reproducer, and the reproducer that now stands for it."""
    courses = Courses(defaultdict(Course), [])
    for night in nights:
        seen: dict[str, dict[str, Sighting]] = defaultdict(dict)
        for name, sighting in night.sightings.items():
            bug, heir = owners.get(name, (name, name))
            keep_weightier(seen[bug], heir, sighting)
        for bug in {*courses.of, *seen}:
            courses.of[bug].advance(night, seen[bug])
        courses.open_counts.append(sum(bool(course.failing) for course in courses.of.values()))
    return courses
