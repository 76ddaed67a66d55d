"""Shrinking a failing program for as long as it fails in the same way.

The target says what is smaller. A candidate is taken when it fails with the same kind of verdict
(and the baseline passes it), and never when it has gained the trigger of another bug: the usual
way to drift is for a deletion to form the shape of a shallower one.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from itertools import islice
from typing import Any

from ttfuzz.harness.engine.workers.context import Assessment, WorkerContext
from ttfuzz.harness.records.causes import same_kind
from ttfuzz.oracles.verdict import Judgement

# Batches grow while candidates fail to help, since a success wastes the rest of its batch.
_FIRST_BATCH, _LARGEST_BATCH = 2, 8


class Reducer:
    def __init__(
        self,
        context: WorkerContext,
        program: Any,
        judgement: Judgement,
        triggers: Iterable[frozenset[str]],
        deadline: float,
        assess: Callable[[Sequence[Any]], list[Assessment]] | None = None,
    ) -> None:
        self.best, self.judgement = program, judgement
        # Whether no smaller candidate is left to try.
        self.complete = False
        self.assessed: dict[Any, Assessment] = {}
        self._context, self._deadline = context, deadline
        self._assess = assess or context.assess
        self._triggers = tuple(triggers)
        self._seconds_each = 0.0

    def steps(self) -> Iterator[None]:
        """Yields after each improvement, until the reduction is complete or time is up."""
        position = 0
        while time.monotonic() < self._deadline:
            # The bold candidates before a success have just failed, and mostly would again: go
            # on from where it was, and come back to them when the list runs out.
            found = self._improve(position)
            if found is not None:
                position = found
                yield
            elif position:
                position = 0
            else:
                self.complete = time.monotonic() < self._deadline
                return

    def keeps_failure(self, assessment: Assessment) -> bool:
        return assessment.is_failure and same_kind(assessment.judgement, self.judgement)

    def assess(self, programs: Sequence[Any]) -> list[Assessment]:
        if fresh := [p for p in dict.fromkeys(programs) if p not in self.assessed]:
            began = time.monotonic()
            # Copies, which lack all that was worked out about the programs.
            self.assessed.update(zip(map(copy, fresh), self._assess(fresh), strict=True))
            self._seconds_each = (time.monotonic() - began) / len(fresh)
        return [self.assessed[program] for program in programs]

    def _improve(self, start: int) -> int | None:
        """Take a candidate from this position on, and return its position."""
        candidates, width = self._candidates(start), _FIRST_BATCH
        while batch := list(islice(candidates, self._affordable(width))):
            assessments = self.assess([candidate for _, candidate in batch])
            successes = [
                (self._context.target.size(candidate), position, candidate, assessment)
                for (position, candidate), assessment in zip(batch, assessments, strict=True)
                if self.keeps_failure(assessment)
            ]
            if successes:
                _, _, self.best, assessment = min(successes, key=lambda success: success[:2])
                self.judgement = assessment.judgement
                return successes[0][1]
            width = min(2 * width, _LARGEST_BATCH)
        return None

    def _affordable(self, width: int) -> int:
        left = self._deadline - time.monotonic()
        return width if width * self._seconds_each < left else 1

    def _candidates(self, start: int) -> Iterator[tuple[int, Any]]:
        target = self._context.target
        features = target.features(self.best)
        absent = [trigger for trigger in self._triggers if not trigger <= features]
        # A fault that the simulator alone can see would leave the reproducer nothing to assert.
        must_show = self.judgement.verdict.is_miscompile and target.shows_its_work(self.best)
        for position, candidate in target.smaller_from(self.best, start):
            if time.monotonic() >= self._deadline:
                return
            if candidate in self.assessed and not self.keeps_failure(self.assessed[candidate]):
                continue
            if must_show and not target.shows_its_work(candidate):
                continue
            gained = target.features(candidate) if absent else frozenset()
            if not any(trigger <= gained for trigger in absent):
                yield position, candidate
