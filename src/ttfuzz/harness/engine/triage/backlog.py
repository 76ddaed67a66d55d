"""Failures that wait for triage, and the order to take them in.

One that no finding explains is also on disk until it is settled, so no way of dying loses it.
"""

from collections import Counter, deque
from dataclasses import dataclass, replace
from math import isqrt
from pathlib import Path
from typing import Literal

from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.records.causes import Cause, kind_of
from ttfuzz.harness.records.corpus import StoredFile
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.support import storage
from ttfuzz.oracles.verdict import Verdict

# So many repeats of a finding are checked for another bug that hides in them, and then ever fewer.
_REPEATS_CHECKED = 8
# A failure larger by this much waits as long as one whose symptom was reduced once more.
_USUAL_SIZE = 30

Group = tuple[str, str]


@dataclass
class TriageStep:
    step: Literal["rerun", "reduce", "check repeat"]
    case: Case
    seconds: float = 0.0
    best: Finding | None = None


def group_of(case: Case) -> Group:
    judgement = case.judgement
    return kind_of(judgement.verdict, judgement.symptom), judgement.symptom


class Backlog:
    def __init__(self, folder: Path, suffix: str, known: list[Cause]) -> None:
        self.causes = list(known)
        self.unexplained: list[Case] = []
        # Those that look like a known bug, each of which needs evidence, and like a finding.
        self.like_known: list[Case] = []
        self.repeats: deque[Case] = deque()
        # By finding: how often it came again, and how many of those were only counted.
        self._repeated, self.unchecked = Counter[str](), Counter[str]()
        self.confirmed: set[Case] = set()
        self._folder, self._suffix = folder, suffix
        self._reductions: Counter[Group] = Counter()

    def __len__(self) -> int:
        return len(self.unexplained) + len(self.like_known) + len(self.repeats)

    def left_by_earlier_runs(self, same_build: bool) -> list[StoredFile]:
        """One pass does not clear the very build that failed them."""
        paths = sorted(self._folder.glob(f"*{self._suffix}"))
        return [
            StoredFile(path, storage.read_text(path), may_be_flaky=same_build) for path in paths
        ]

    def cause_of(self, case: Case) -> Cause | None:
        """A known entry before a finding, and then the one with the most particular trigger."""
        return max(
            filter(case.is_explained_by, self.causes),
            key=lambda c: (c.known, max(len(t) for t in c.triggers if t <= case.features)),
            default=None,
        )

    def known_cause_of(self, case: Case) -> Cause | None:
        cause = self.cause_of(case)
        return cause if cause and cause.known else None

    def add(self, case: Case) -> None:
        cause = self.cause_of(case)
        if cause and not cause.known:
            self.drop_pending(case)
            self._repeated[cause.id] += 1
            times = self._repeated[cause.id]
            if times <= _REPEATS_CHECKED or isqrt(times) ** 2 == times:
                self.repeats.append(case)
            else:
                self.unchecked[cause.id] += 1
        else:
            if not self._path(case).exists():
                storage.write_file(self._path(case), case.source)
            (self.like_known if cause else self.unexplained).append(case)

    def drop_pending(self, case: Case) -> None:
        self.confirmed.discard(case)
        self._path(case).unlink(missing_ok=True)

    def learn(self, cause: Cause) -> None:
        """A cause keeps the triggers of the findings that were merged into it."""
        merged = [c for c in self.causes if c.id == cause.id and not c.known]
        triggers = dict.fromkeys(t for c in (cause, *merged) for t in c.triggers if t)
        cause = replace(cause, triggers=tuple(triggers) if all(cause.triggers) else cause.triggers)
        self.causes = [c for c in self.causes if c not in merged] + [cause]
        waiting, self.unexplained = self.unexplained, []
        for case in waiting:
            if case.is_explained_by(cause):
                self.add(case)
            else:
                self.unexplained.append(case)

    def groups(self) -> dict[Group, list[Case]]:
        """The unexplained failures by symptom: the lesser ones last, and else smallest first."""
        groups: dict[Group, list[Case]] = {}
        for case in sorted(self.unexplained, key=lambda case: (case.is_lesser, case.size)):
            groups.setdefault(group_of(case), []).append(case)
        return groups

    def take_unconfirmed(self, in_hand: set[Group]) -> Case | None:
        """Each symptom needs one failure that was rerun, in case time runs out on all of them."""
        for group, cases in self.groups().items():
            if group not in in_hand and self.confirmed.isdisjoint(cases):
                self.unexplained.remove(cases[0])
                return cases[0]
        return None

    def take_strangest(self) -> Case:
        """The failure that is least like any seen so far, and quick to reduce."""

        def familiarity(case: Case) -> float:
            alike = (c.likeness(case.features) for c in self.causes if c.could_give(case.judgement))
            tried = self._reductions[group_of(case)]
            # One kind of miscompile covers many bugs; a message mostly belongs to one.
            seen = tried if case.judgement.verdict.is_miscompile else 1 + 3 * tried
            # A wrong value makes the best report, since its reproducer fails by itself.
            size = case.size / 2 if case.judgement.verdict is Verdict.WRONG_VALUE else case.size
            return seen + 2 * max(alike, default=0.0) + size / _USUAL_SIZE

        case = min(self.unexplained, key=lambda case: (case.is_lesser, familiarity(case)))
        self.unexplained.remove(case)
        self._reductions[group_of(case)] += 1
        return case

    def _path(self, case: Case) -> Path:
        return self._folder / (storage.short_hash(case.source) + self._suffix)
