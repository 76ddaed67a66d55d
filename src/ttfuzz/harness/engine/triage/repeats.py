"""Whether a failure that has the trigger and the kind of an earlier bug really is that bug.

The trigger alone is no evidence. It takes one of these, and none of them may speak against it:
the bug's own message, the bug's own pass, or a cure by cutting the trigger out of the program.
"""

import heapq
import time
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from ttfuzz.harness.engine.workers.case import Case, case_of
from ttfuzz.harness.engine.workers.context import Assessment, WorkerContext
from ttfuzz.harness.records.causes import Cause
from ttfuzz.harness.support import storage
from ttfuzz.harness.target import Target
from ttfuzz.oracles.verdict import Judgement, Verdict

# This runs on every repeat, so it has to stay cheap.
_VARIANTS, _FREE_ENOUGH, _CANDIDATES_A_STEP, _SECONDS_A_STEP, _STEPS = 2, 3, 200, 0.4, 4


def find_hidden(context: WorkerContext, case: Case, causes: Sequence[Cause]) -> Case | None:
    """None for a true repeat. Else the case, or a part of it, that has lost its excuse."""
    if case.judgement.verdict is Verdict.WRONG_ACCEPT:
        return None  # Its trigger is the one rule that it breaks, and it was never run.
    if case.judgement.growth:
        return None  # It is nothing but its trigger, repeated.
    original = case
    with context.as_in(case.judgement.hash_seeds):
        resembled = [*filter(case.is_explained_by, causes)]
        if passes := {name for cause in resembled for name in cause.passes}:
            case = with_its_pass(context, case, passes)
            causes = [_as_placed_now(context, c, case) if c in resembled else c for c in causes]
        if not (resembled := [*filter(case.is_explained_by, causes)]):
            return case
        excuses = [t for c in causes if c.could_give(case.judgement) for t in c.triggers if t]
        variants = _without_triggers(context.target, case.program(), excuses)
        assessments = context.assess(variants)
    for variant, assessment in zip(variants, assessments, strict=True):
        if assessment.is_failure:
            hidden = case_of(context.target, variant, case.origin, assessment)
            if not any(map(hidden.is_explained_by, causes)):
                return hidden
    is_cured = any(each.judgement.is_sound and not each.judgement.refusal for each in assessments)
    if is_cured or any(_bears_its_mark(case.judgement, cause) for cause in resembled):
        return None
    # To take it for a finding of this run excuses nothing, and needs no evidence.
    if not any(cause.known for cause in resembled):
        return None
    return replace(original, lacks_evidence=True)


def with_its_pass(context: WorkerContext, case: Case, likely: Collection[str] = ()) -> Case:
    if case.judgement.first_bad_pass or not case.judgement.verdict.is_miscompile:
        return case
    name = context.session().likely_bad_pass(case.program(), likely)
    return case.with_judgement(replace(case.judgement, first_bad_pass=name))


def _as_placed_now(context: WorkerContext, cause: Cause, case: Case) -> Cause:
    """A stored pass speaks against a repeat only if the bug's own reproducer still has it."""
    if not cause.reproducer or case.is_explained_by(cause):
        return cause
    return replace(cause, passes=cause.passes | {_pass_of(context, cause.reproducer)} - {""})


@lru_cache(maxsize=64)
def _pass_of(context: WorkerContext, reproducer: str) -> str:
    program = context.target.loads(storage.read_text(Path(reproducer)))
    return context.session().first_bad_pass(program)


def _bears_its_mark(judgement: Judgement, cause: Cause) -> bool:
    if judgement.verdict.is_miscompile:
        return judgement.first_bad_pass in cause.passes
    return judgement.symptom in (cause.symptom, cause.shown)


def assess_in_pass(context: WorkerContext, name: str, programs: Sequence[Any]) -> list[Assessment]:
    """For reducing a failure that would otherwise shrink into a bug of another pass."""
    elsewhere = Assessment(Judgement(Verdict.UNSUPPORTED, f"it does not go wrong in {name}"))
    locate = context.session().likely_bad_pass
    return [
        elsewhere if each.is_failure and locate(program, [name]) != name else each
        for program, each in zip(programs, context.assess(programs), strict=True)
    ]


def _without_triggers(
    target: Target[Any], program: Any, triggers: Sequence[frozenset[str]]
) -> list[Any]:
    def count(features: frozenset[str]) -> int:
        return sum(trigger <= features for trigger in triggers)

    left = count(target.features(program))
    for _ in range(_STEPS if left else 0):
        counts, deadline = {}, time.monotonic() + _SECONDS_A_STEP
        # The largest ones tend to make the same cut, so the other features must differ too.
        free: dict[frozenset[str], Any] = {}
        for candidate in islice(target.smaller(program), _CANDIDATES_A_STEP):
            features = target.features(candidate)
            counts[candidate] = count(features)
            if not counts[candidate]:
                free[features] = max(free.get(features, candidate), candidate, key=target.size)
            if len(free) == _FREE_ENOUGH or time.monotonic() > deadline:
                break
        if free:
            return heapq.nlargest(_VARIANTS, free.values(), key=target.size)
        if fewer := [candidate for candidate in counts if counts[candidate] < left]:
            program = max(fewer, key=target.size)
        elif counts:
            # The trigger is there more than once: cut about a third away and look again.
            aim = target.size(program) * 2 / 3
            program = min(counts, key=lambda candidate: abs(target.size(candidate) - aim))
        else:
            break
        left = counts[program]
    return []
