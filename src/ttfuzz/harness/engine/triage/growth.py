"""Triage of a cost that outgrows its program. Each judgement takes seconds, so it makes few."""

from dataclasses import replace

from ttfuzz.harness.engine.workers.case import Case, case_of
from ttfuzz.harness.engine.workers.context import Assessment, WorkerContext
from ttfuzz.harness.engine.workers.flakiness import Dismissal
from ttfuzz.harness.records.causes import same_kind
from ttfuzz.harness.records.findings import Explanation, Finding
from ttfuzz.harness.support import storage
from ttfuzz.oracles.costs import Measure

_BISECTIONS = 3
_METHOD = (
    "The program was compiled with fewer of its repeats, and never run. "
    "A time is that of the CPU. Where it rose, it is the lesser of two."
)


def _fails_alike(assessment: Assessment, case: Case) -> bool:
    return assessment.is_failure and same_kind(assessment.judgement, case.judgement)


def rerun(context: WorkerContext, case: Case) -> Case | Dismissal:
    """Unlike a wrong result, a measurement that does not repeat is no evidence."""
    reruns = 2 if case.judgement.growth[0].measure == Measure.COMPILE_TIME else 1
    for _ in range(reruns):
        (again,) = context.assess([case.program()])
        if not _fails_alike(again, case):
            is_shared = again.judgement.verdict.is_bug
            return Dismissal("a rise in cost that did not repeat", on_baseline_too=is_shared)
    return replace(case, assessment=again, repeated=(1 + reruns, 1 + reruns))


def smallest(context: WorkerContext, case: Case) -> Case:
    """With about the fewest repeats that leave no doubt."""
    target, whole, series = context.target, case.program(), case.judgement.growth[0]
    (low, _), (high, _) = series.points[-2:]
    best = target.cut_to(whole, high), case.assessment
    for _ in range(_BISECTIONS * series.is_cut_off):
        program = target.cut_to(whole, size := (low + high + 1) // 2)
        (seen,) = context.assess([program])
        # A time that is only just too long would make a reproducer that fails only at times.
        if _fails_alike(seen, case) and seen.judgement.growth[0].is_cut_off:
            best, high = (program, seen), size
        else:
            low = size
    return replace(case_of(target, best[0], case.origin, best[1]), repeated=case.repeated)


def described(context: WorkerContext, as_found: Finding, least: Case) -> Finding:
    """`as_found` is the plain finding of `least`."""
    trigger = tuple(sorted(context.target.trigger(least.program())))
    heading = least.judgement.detail.partition(":")[0]
    subject = as_found.target, as_found.compiler, as_found.baseline
    explanation = Explanation(
        heading, "A cost in proportion to the size.", "ttfuzz check {file}", method=_METHOD
    )
    update = {
        "id": storage.short_hash(*subject, as_found.kind, trigger),
        "explanation": explanation,
        "trigger": trigger,
        "reduction": "complete",
    }
    return as_found.model_copy(update=update)
