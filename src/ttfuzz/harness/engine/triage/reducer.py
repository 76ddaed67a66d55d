"""Shrinking a failing program for as long as it fails in the same way.

The target says what is smaller. A candidate is taken when it fails with the same kind of verdict
(and the baseline does as well with it), and never when it has gained the trigger of another bug:
the usual way to drift is for a deletion to form the shape of a shallower one.

Candidates may be screened with the compiler's shortcuts. What the reducer hands out has also been
seen to fail without them.
"""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, islice, takewhile
from typing import Any

from ttfuzz.harness.engine.workers.context import Assessment, WorkerContext
from ttfuzz.harness.records.causes import same_kind
from ttfuzz.oracles.verdict import Judgement

# Batches grow while candidates fail to help, since a success wastes the rest of its batch.
_LARGEST_BATCH = 8
_SECONDS_BETWEEN_RESULTS = 2.0


class Reducer:
    def __init__(
        self,
        context: WorkerContext,
        program: Any,
        assessment: Assessment,
        triggers: Iterable[frozenset[str]],
        deadline: float,
        assess: Callable[[Sequence[Any]], list[Assessment]] | None = None,
        screens: bool = False,
    ) -> None:
        self.best, self.assessment = program, assessment
        # Whether no smaller candidate is left to try.
        self.complete = False
        # It ends if the shortcuts are seen to matter.
        self.screens = screens and context.trusts_shortcuts and context.session().has_hash_seed
        self.assessed: dict[Any, Assessment] = {}
        self._context, self._deadline = context, deadline
        self._assess = assess or context.assess
        self._triggers = tuple(triggers)
        self._position, self._seconds_each = 0, 0.0

    @property
    def judgement(self) -> Judgement:
        return self.assessment.judgement

    def steps(self) -> Iterator[None]:
        """Yields now and then, and at the end: when no candidate is left, or time is up."""
        while not self.complete and time.monotonic() < self._deadline:
            sure, due = (self.best, self.assessment), time.monotonic() + _SECONDS_BETWEEN_RESULTS
            while (improved := self._improve()) and time.monotonic() < due:
                pass
            ran_to_end = time.monotonic() < self._deadline
            if self._is_confirmed():
                self.complete = not improved and ran_to_end
                yield
            else:
                self.best, self.assessment = sure
                self.screens, self.assessed, self._position = False, {}, 0

    def keeps_failure(self, assessment: Assessment) -> bool:
        if assessment.on_baseline.is_lesser and not self.assessment.on_baseline.is_lesser:
            return False
        return assessment.is_failure and same_kind(assessment.judgement, self.judgement)

    def takes_unscreened(self, program: Any) -> bool:
        """Judge it afresh, and make it the best if it keeps the failure."""
        (self.assessed[program],) = self._assess([program])
        return self._take(program)

    def _assessed(self, programs: Sequence[Any]) -> list[Assessment]:
        if fresh := [p for p in dict.fromkeys(programs) if p not in self.assessed]:
            began = time.monotonic()
            with self._context.under(shortcuts=self.screens):
                self.assessed.update(zip(fresh, self._assess(fresh), strict=True))
            self._seconds_each = (time.monotonic() - began) / len(fresh)
        return [self.assessed[program] for program in programs]

    def _is_confirmed(self) -> bool:
        """Whether `best` fails both with the shortcuts and without."""
        if not self.screens:
            return True
        if not self.keeps_failure(*self._assessed([self.best])):
            return False
        return self.takes_unscreened(self.best)

    def _take(self, program: Any) -> bool:
        if keeps := self.keeps_failure(self.assessed[program]):
            self.best, self.assessment = program, self.assessed[program]
        return keeps

    def _improve(self) -> bool:
        """The bold candidates before a success have just failed, and mostly would again.

        So it goes on from where it was, and comes back to them when the list runs out.
        """
        start, failed = self._position, 0
        earlier = takewhile(lambda step: step[0] < start, self._candidates(0)) if start else ()
        candidates = chain(self._candidates(start), earlier)
        while batch := list(islice(candidates, self._affordable(failed))):
            self._assessed([candidate for _, candidate in batch])
            for position, candidate in batch:
                if self._take(candidate):
                    self._position = position
                    return True
            failed += len(batch)
        return False

    def _affordable(self, failed: int) -> int:
        width = min(max(failed // 2, 1), _LARGEST_BATCH)
        return width if width * self._seconds_each < self._deadline - time.monotonic() else 1

    def _candidates(self, start: int) -> Iterator[tuple[int, Any]]:
        target, program = self._context.target, self.best
        features = target.features(program)
        absent = [trigger for trigger in self._triggers if not trigger <= features]
        # A fault that the simulator alone can see would leave the reproducer nothing to assert.
        must_show = self.judgement.verdict.is_miscompile and target.shows_its_work(program)
        for position, candidate in target.smaller_from(program, start):
            if time.monotonic() >= self._deadline:
                return
            if candidate in self.assessed and not self.keeps_failure(self.assessed[candidate]):
                continue
            if must_show and not target.shows_its_work(candidate):
                continue
            gained = target.features(candidate) if absent else frozenset()
            if not any(trigger <= gained for trigger in absent):
                yield position, candidate
