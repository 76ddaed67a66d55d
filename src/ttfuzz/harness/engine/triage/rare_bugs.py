"""Known bugs that strike too seldom for a run to find out whether its compilers have them."""

from collections.abc import Sequence

from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.engine.workers.flakiness import SELDOM
from ttfuzz.harness.records.causes import ANY_SYMPTOM, Cause
from ttfuzz.harness.records.known_bugs import KnownBug
from ttfuzz.harness.records.runs import KnownState, Run


class RareBugs:
    def __init__(self, bugs: Sequence[KnownBug], run: Run) -> None:
        self._bugs, self._run = bugs, run

    def excuse(self, case: Case, repeated: tuple[int, int] | None) -> str:
        """The id of one that a failure may be, which the run's record then has."""
        is_seldom = repeated and repeated[0] <= SELDOM and repeated[0] < repeated[1]
        for bug in self._bugs if is_seldom else ():
            entry = bug.entry
            marks = entry.verdict, entry.symptom or ANY_SYMPTOM, entry.triggers
            if Cause(entry.id, *marks, known=True).explains(case.features, case.judgement):
                if all(each.id != entry.id for each in self._run.known):
                    self._run.known.append(KnownState.of(bug, "rare"))
                return entry.id
        return ""
