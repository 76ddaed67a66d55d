"""Failures that look like a repeat, but go wrong in another pass than the bug they resemble."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from weakref import WeakKeyDictionary

from ttfuzz.harness.engine.case import Case
from ttfuzz.harness.engine.context import Assessment, WorkerContext
from ttfuzz.harness.records.causes import Cause
from ttfuzz.oracles.verdict import Judgement, Verdict

# Finding the pass costs as much as several cases. Once so many repeats of a cause with one symptom
# were true ones, only one in so many is looked at.
_TRUE_ENOUGH, _THEN_ONE_IN = 4, 8
_repeats: WeakKeyDictionary[WorkerContext, Counter[object]] = WeakKeyDictionary()


def in_another_pass(context: WorkerContext, case: Case, causes: Sequence[Cause]) -> Case | None:
    """The case with its pass, if that leaves it with no cause."""
    if not case.judgement.verdict.is_miscompile:
        return None  # Its message already tells it from other bugs.
    resembled = [cause for cause in causes if case.is_explained_by(cause)]
    if case.judgement.first_bad_pass or not all(cause.passes for cause in resembled):
        return None
    seen = _repeats.setdefault(context, Counter())
    seen[kind := (*(cause.id for cause in resembled), case.judgement.symptom)] += 1
    if seen[kind] > _TRUE_ENOUGH and seen[kind] % _THEN_ONE_IN:
        return None
    name = context.session().first_bad_pass(case.program())
    judgement = replace(case.judgement, first_bad_pass=name)
    located = replace(case, assessment=replace(case.assessment, judgement=judgement))
    return None if any(map(located.is_explained_by, resembled)) else located


def assess_in_pass(context: WorkerContext, name: str, programs: Sequence[Any]) -> list[Assessment]:
    """For reducing such a failure, which would otherwise shrink into the bug that it resembles."""
    elsewhere = Assessment(Judgement(Verdict.UNSUPPORTED, f"it does not go wrong in {name}"))
    return [
        elsewhere if each.is_failure and context.session().first_bad_pass(program) != name else each
        for program, each in zip(programs, context.assess(programs), strict=True)
    ]
