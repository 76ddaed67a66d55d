"""The jobs that decide what a failure is: a fluke, a repeat, or a finding."""

import difflib
import heapq
import textwrap
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any

from ttfuzz.harness import storage
from ttfuzz.harness.causes import Cause, kind_of, same_kind
from ttfuzz.harness.engine.bench import Bench
from ttfuzz.harness.engine.cases import Case, describe
from ttfuzz.harness.engine.reducer import Reducer
from ttfuzz.harness.findings import Finding, Twin
from ttfuzz.harness.target import Explanation, Target
from ttfuzz.oracles.verdict import Judgement, Verdict

# The check for a hidden bug runs on every repeat, so it has to stay cheap.
_VARIANTS, _FREE_ENOUGH, _CANDIDATES_A_STEP, _SECONDS_A_STEP, _STEPS = 3, 6, 200, 0.4, 4


@dataclass(frozen=True)
class Subject:
    """What was under test, as each finding records it."""

    target: str
    suffix: str
    compiler: str
    version: str
    baseline: str | None = None


def unreduced(subject: Subject, case: Case) -> Finding:
    judgement = case.judgement
    kind = kind_of(judgement.verdict, judgement.symptom)
    name = storage.short_hash(
        subject.target, subject.compiler, subject.baseline, kind, judgement.symptom
    )
    first_line = judgement.detail.strip().partition("\n")[0]
    return Finding(
        id=f"unreduced-{name}",
        target=subject.target,
        compiler=subject.compiler,
        compiler_version=subject.version,
        baseline=subject.baseline,
        verdict=judgement.verdict,
        symptom=judgement.symptom,
        detail=judgement.detail,
        explanation=Explanation(textwrap.shorten(first_line or kind, 120, placeholder=" ...")),
        source=case.source,
        suffix=subject.suffix,
        listings=judgement.listings,
        features=tuple(sorted(case.features)),
        reduction="none",
        size=case.size,
        original_size=case.size,
        origin=case.origin,
    )


def fails_again(bench: Bench, case: Case) -> bool:
    (again,) = bench.assess([case.program()])
    return again.is_failure and same_kind(again.judgement, case.judgement)


def find_hidden(bench: Bench, case: Case, causes: Sequence[Cause]) -> Case | None:
    """A large part of a failing program that has lost its excuse and still fails."""
    if case.judgement.verdict is Verdict.WRONG_ACCEPT:
        return None  # It breaks one rule, and was never run.
    excuses = [t for c in causes if c.could_give(case.judgement) for t in c.triggers if t]
    variants = _without_triggers(bench.target, case.program(), excuses)
    for variant, assessment in zip(variants, bench.assess(variants), strict=True):
        if assessment.is_failure:
            hidden = describe(bench.target, variant, case.origin, assessment)
            if not any(cause.explains(hidden.features, hidden.judgement) for cause in causes):
                return hidden
    return None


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


def investigate(
    bench: Bench,
    subject: Subject,
    case: Case,
    causes: Sequence[Cause],
    earlier: Sequence[Finding],
    seconds: float,
) -> Finding | None:
    """Rerun, reduce and describe a failure, reporting the best finding so far at each step.

    None means that it did not fail again.
    """
    began, target = time.monotonic(), bench.target
    if not fails_again(bench, case):
        return None
    triggers = [trigger for cause in causes for trigger in cause.triggers]
    reducer = Reducer(bench, case.program(), case.judgement, triggers, began + seconds)
    bench.report(unreduced(subject, case))

    def draft(program: Any, cures: tuple[str, ...] | None = None) -> Finding:
        best = describe(
            target, program, case.origin, reducer.assessed.get(program, case.assessment)
        )
        finding, trigger = unreduced(subject, best), _trigger(target, program, case)
        identity = (subject.target, subject.compiler, subject.baseline, finding.kind, trigger)
        return finding.model_copy(
            update={
                "id": storage.short_hash(*identity, cures, "" if trigger else finding.symptom),
                "trigger": trigger,
                "cures": cures,
                "reduction": "complete" if reducer.complete else "partial",
                "original_size": case.size,
                "reduction_seconds": round(time.monotonic() - began, 1),
                "reduction_judgements": len(reducer.assessed),
            }
        )

    for _ in reducer.steps():
        bench.report(draft(reducer.best))
    if reducer.best not in reducer.assessed and not reducer.complete:
        return unreduced(subject, case)

    # The last rerun is of the very program that the report will show.
    program = target.tidy(reducer.best)
    (tidied,) = bench.assess([program])
    if reducer.keeps_failure(tidied):
        reducer.assessed[program] = tidied
    else:
        program = reducer.best
        if not reducer.keeps_failure(bench.assess([program])[0]):
            return unreduced(subject, case)

    variants = target.option_variants(program)
    judged = zip(variants, bench.judge(list(variants.values())), strict=True)
    cures = {option: variants[option] for option, j in judged if _is_right(j, case.judgement)}
    finding = draft(program, tuple(sorted(cures)))
    if any(other.same_cause(finding) and other.rank() <= finding.rank() for other in earlier):
        return finding
    finding = finding.model_copy(update={"twin": _twin(target, reducer, finding.source, cures)})
    bench.report(finding)
    judgement = reducer.assessed.get(program, case.assessment).judgement
    return finding.model_copy(update={"explanation": bench.session().explain(program, judgement)})


def _is_right(neighbour: Judgement, failure: Judgement) -> bool:
    """Declining a program mends nothing, unless the bug is that it was accepted."""
    did_its_job = neighbour.compared or failure.verdict is Verdict.WRONG_ACCEPT
    return neighbour.verdict is Verdict.PASS and did_its_job


def _trigger(target: Target[Any], reduced: Any, case: Case) -> tuple[str, ...]:
    trigger = target.trigger(reduced)
    if not case.judgement.verdict.is_miscompile:
        # The symptom says that it is still the same bug, so it needs nothing that was gained.
        trigger = trigger & case.features or trigger
    return tuple(sorted(trigger))


def _twin(
    target: Target[Any], reducer: Reducer, source: str, cures: Mapping[str, Any]
) -> Twin | None:
    """Of the neighbours that were seen to pass, the one that reads most like the reproducer.

    One with a statement less comes last: it mostly passes because it no longer does the work.
    """
    passing = {
        target.dumps(target.tidy(candidate)): target.size(candidate) == target.size(reducer.best)
        for candidate in islice(target.smaller(reducer.best), _CANDIDATES_A_STEP)
        if (assessment := reducer.assessed.get(candidate))
        and _is_right(assessment.judgement, reducer.judgement)
    }

    def likeness(neighbour: str) -> tuple[bool, float]:
        lines = difflib.SequenceMatcher(None, source.splitlines(), neighbour.splitlines())
        return passing[neighbour], lines.ratio()

    if cures and not any(passing.values()):
        return next(Twin(source=target.dumps(p), option=option) for option, p in cures.items())
    return Twin(source=max(passing, key=likeness)) if passing else None
