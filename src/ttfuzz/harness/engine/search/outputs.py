"""Holding the compiler's output against the baseline's, so as not to run what has not changed."""

from dataclasses import replace
from typing import Any, NamedTuple

from ttfuzz.harness.engine.search.case_source import load
from ttfuzz.harness.engine.workers import flakiness, screening
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.engine.workers.context import Assessment, WorkerContext
from ttfuzz.harness.records.baseline_cache import BaselineCache, Record
from ttfuzz.oracles.output import Output, diff
from ttfuzz.oracles.verdict import Judgement


class _Compiled(NamedTuple):
    source: str
    output: Output
    hash_seeds: tuple[int, ...]
    by_shortcut: bool


class OutputCheck:
    """For one batch."""

    def __init__(self, context: WorkerContext, cache: BaselineCache) -> None:
        self._context, self.cache = context, cache
        # By stored text, what was compiled to see whether it had changed, if it had.
        self._first: dict[str, _Compiled] = {}
        # And the failure, if it had not changed but the unaltered compiler then failed.
        self._failed: dict[str, Judgement] = {}

    def unchanged(self, stored: str, record: Record, origin: str) -> Case | None:
        """The baseline's verdict, if the compiler's output is the very one that earned it."""
        if record.judgement is None:
            return None
        context = self._context
        context.take_turn(1)
        with context.under(shortcuts=True):
            made = self._compile(record.source)
        if made.output.digest != record.output:
            self._first[stored] = made
            return None
        judgement = replace(_seen_as(record.judgement, made), reached=made.output.reached)
        # With one seed and no shortcuts, that compilation was all that there is to confirm.
        if judgement.hash_seeds and context.sample.takes(judgement.reached):
            judgement = screening.confirmed(context, load(context.target, record.source), judgement)
        if judgement.verdict.is_bug:
            self._failed[stored] = judgement
            return None
        case = Case(origin, Assessment(judgement), record.source, record.features, record.size)
        return replace(case, output_diff="", is_reused=True)

    def with_first_compilation(self, stored: str, program: Any, judgement: Judgement) -> Judgement:
        """A sound second compilation must not hide a first that gave something else."""
        if stored in self._failed:
            return self._failed[stored]
        context, first = self._context, self._first.get(stored)
        if not first or first.output.digest in ("", judgement.output) or not judgement.is_sound:
            return judgement
        with context.as_in(first.hash_seeds), context.under(shortcuts=first.by_shortcut):
            (again,) = context.judge([program])
            second = self._compile(first.source)
        if again.output == first.output.digest:
            # It comes every time in that process, so it can be judged in full.
            with context.as_in(first.hash_seeds):
                again = screening.confirmed(context, program, again) if again.by_shortcut else again
            return screening.worse(context, program, judgement, again)
        if second.output.digest in ("", first.output.digest):
            return judgement
        if first.by_shortcut and not context.trusts_shortcuts:
            return judgement
        digests = first.output.digest, second.output.digest
        difference = diff(first.output, second.output, ("one", "other"))
        unstable = _seen_as(flakiness.unstable(digests, difference), first)
        return judgement if flakiness.is_habit_of_baseline(context, program, unstable) else unstable

    def against_baseline(self, case: Case, program: Any, stored: str = "") -> Case:
        """The judged case, with how its output differs. A stored program is recorded.

        The baseline is spared the options that it lacks, so the difference shows what they do.
        """
        judgement, record = case.judgement, self.cache.get(stored) if stored else None
        if not judgement.output:
            return case
        if record and record.output == judgement.output:
            digest, difference = record.output, ""
        else:
            plain = self._context.without_new_options(program)
            source = case.source if plain is program else self._context.target.dumps(plain)
            old = self._context.output(source, on_baseline=True)
            new = self._first[stored].output if stored in self._first else old
            if old.digest and new.digest != judgement.output:
                new = self._context.output(case.source)
            if not (old.digest and new.digest):
                return case
            digest, difference = old.digest, diff(old, new, ("baseline", "compiler"))
            case = replace(case, went_old_way=bool(old.reached))
        if stored and not (record and record.judgement):
            earned = _to_keep(case.assessment) if digest == judgement.output else None
            # Its source, features and size are the case's.
            self.cache.put(stored, Record(**vars(case), output=digest, judgement=earned))
        return replace(case, output_diff=difference)

    def _compile(self, source: str) -> _Compiled:
        return _Compiled(source, self._context.output(source), *self._context.stamp())


def _seen_as(judgement: Judgement, made: _Compiled) -> Judgement:
    return replace(judgement, hash_seeds=made.hash_seeds, by_shortcut=made.by_shortcut)


def _to_keep(assessment: Assessment) -> Judgement | None:
    """A failure may be the machine's, and an acceptance holds only as long as its setting."""
    if not assessment.judgement.is_sound or assessment.is_accepted:
        return None
    return replace(assessment.judgement, reached=frozenset())
