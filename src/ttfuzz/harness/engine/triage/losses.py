"""The job that confirms a gross loss on the unaltered compilers, reduces it and writes it up."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from ttfuzz.harness.engine.search.case_source import load
from ttfuzz.harness.engine.triage.jobs import UnderTest, unreduced
from ttfuzz.harness.engine.triage.reducer import Reducer
from ttfuzz.harness.engine.workers import weighing
from ttfuzz.harness.engine.workers.case import Case, case_of
from ttfuzz.harness.engine.workers.context import Assessment, WorkerContext
from ttfuzz.harness.engine.workers.weighing import TIME
from ttfuzz.harness.records.costs import Loss
from ttfuzz.harness.records.findings import Explanation, Finding
from ttfuzz.harness.records.output_folder import finding_of
from ttfuzz.harness.support import storage
from ttfuzz.oracles.costs import Comparison, Measure, limit_of
from ttfuzz.oracles.output import diff
from ttfuzz.oracles.verdict import Judgement, Listing, Verdict

_NOT_GROSS = Assessment(Judgement(Verdict.PASS))
_METHODS = {
    True: "The figures come from the launch, and from the calls that its C++ makes on a simulator.",
    False: "The times are of CPU: the compiler's best of five, and the baseline's median.",
}


@dataclass
class Weighing:
    """A case that seems to cost at least `ratio` times what it does on the baseline."""

    case: Case
    measure: Measure
    ratio: float
    # For reducing it.
    seconds: float = 0.0
    best: Finding | None = None
    step = "weigh"


def confirmed(context: WorkerContext, program: Any, with_time: bool) -> Comparison | None:
    """None unless both builds get it right."""
    (costs,) = weighing.counted(context, [program], context.judge([program]))
    if not (costs and with_time):
        return costs
    times = weighing.timed_to_convict(context, context.target.dumps(program))
    return times and costs.joined(times)


def investigate(context: WorkerContext, under_test: UnderTest, task: Weighing) -> Finding | None:
    """None if the loss is not so gross after all. The best finding so far is reported."""
    program = load(context.target, task.case.source)
    # The seed that it was seen under costs a process for each build, and seldom matters.
    for seeds in dict.fromkeys(((), task.case.judgement.hash_seeds)):
        with context.as_in(seeds):
            if costs := _if_gross(context, program, task):
                return _reduced(context, under_test, task, program, costs)
    return None


def _if_gross(context: WorkerContext, program: Any, task: Weighing) -> Comparison | None:
    costs = confirmed(context, program, with_time=task.measure is TIME)
    return costs if costs and costs.loses(task.measure, task.ratio) else None


def _reduced(
    context: WorkerContext, under_test: UnderTest, task: Weighing, program: Any, costs: Comparison
) -> Finding:
    began, finding = time.monotonic(), _finding(context, under_test, task, program, costs)
    gross = Assessment(judgement_of(costs, task.measure))

    def assess(programs: Sequence[Any]) -> list[Assessment]:
        return [gross if keeps else _NOT_GROSS for keeps in _keep_loss(context, programs, task)]

    context.report(finding)
    reducer = Reducer(context, program, gross, (), began + task.seconds, assess)
    for _ in reducer.steps():
        pass
    if reducer.best is program and not reducer.complete:
        return finding
    for best in dict.fromkeys((context.target.tidy(reducer.best), reducer.best)):
        if least := _if_gross(context, best, task):
            effort = {
                "reduction": "complete" if reducer.complete else "partial",
                "reduction_seconds": round(time.monotonic() - began, 1),
                "reduction_judgements": len(reducer.assessed),
            }
            return _finding(context, under_test, task, best, least).model_copy(update=effort)
    return finding


def _keep_loss(context: WorkerContext, programs: Sequence[Any], task: Weighing) -> list[bool]:
    def is_slow(program: Any) -> bool:
        # With a margin, or it would shrink to where only noise keeps it beyond the limit.
        times = weighing.timed(context, context.target.dumps(program))
        return bool(times and times.loses(TIME, task.ratio * weighing.NOISE))

    left = [*filter(is_slow, programs)] if task.measure is TIME else programs
    weighed = zip(left, weighing.counted(context, left, context.judge(left)), strict=True)
    kept = {
        p for p, c in weighed if c and (task.measure is TIME or c.loses(task.measure, task.ratio))
    }
    return [program in kept for program in programs]


def judgement_of(costs: Comparison, measure: Measure) -> Judgement:
    """Its detail is a sentence, and then both builds' figures."""
    sentence = f"Both builds give the right result, but {_rise(costs, measure)}."
    return Judgement(Verdict.COSTLIER, f"{sentence}\n{costs.table()}", measure, compared=True)


def _rise(costs: Comparison, measure: Measure) -> str:
    old, new = (measure.amount(side[measure]) for side in costs)
    times = f" ({costs.ratio(measure):,.1f} times)" if costs.baseline[measure] else ""
    return f"{measure.words} went from {old} to {new}{times}"


def _finding(
    context: WorkerContext, under_test: UnderTest, task: Weighing, program: Any, costs: Comparison
) -> Finding:
    measure, target = task.measure, context.target
    old, new = (context.output(target.dumps(program), side) for side in (True, False))
    difference = diff(old, new, ("baseline", "compiler"))
    listings = (
        (Listing("How the output differs from the baseline's", "diff", difference),)
        if difference
        else ()
    )
    judgement = context.stamped(replace(judgement_of(costs, measure), listings=listings))
    finding = unreduced(
        under_test, case_of(target, program, task.case.origin, Assessment(judgement))
    )
    gross = (m for m in costs.compiler if costs.loses(m, limit_of(m, {}).broad))
    also = ", ".join(other.words for other in gross if other is not measure)
    title = _rise(costs, measure) + f", with a rise in {also}" * bool(also)
    explanation = Explanation(
        title[0].upper() + title[1:],
        expected=f"Less than {task.ratio:g} times the baseline's {measure.words}.",
        method=_METHODS[measure.is_counted]
        + " Both builds give the same output." * (not difference),
    )
    return finding.model_copy(
        update={
            "id": storage.short_hash(*under_test.subject, finding.kind),
            "explanation": explanation,
            "loss": Loss(measure=measure, limit=task.ratio, **costs._asdict()),
            "original_size": task.case.size,
        }
    )


def of_file(
    context: WorkerContext, path: Path, program: Any, judgement: Judgement
) -> tuple[Judgement, Weighing | None]:
    """The judgement of a user's file with its cost, and the loss to reduce if it has one.

    One file cannot show that a loss is broad, so it is held to the lower limit.
    """
    loss = found.loss if (found := finding_of(path)) else None
    if not (weighing.is_right(judgement) and (context.baseline or loss)):
        return judgement, None
    if loss and not context.baseline:
        detail = f"It is right, but its finding is about {loss.measure.words}: give --baseline."
        return Judgement(Verdict.UNSUPPORTED, detail, "no baseline"), None
    # Several calls can be weighed only if they make one program.
    program = (
        program if len(judgement.parts) == 1 else load(context.target, storage.read_text(path))
    )
    if program is None or not (costs := confirmed(context, program, with_time=True)):
        detail = (
            "It is right, but costs are compared only for one program that both builds run rightly."
        )
        return Judgement(Verdict.UNSUPPORTED, detail, "costs not compared"), None
    limits = {m: limit_of(m, context.settings.accepted_costs).broad for m in Measure}
    if not (gross := [m for m, limit in limits.items() if costs.loses(m, limit)]):
        return replace(judgement, detail=costs.table()), None
    measure = loss.measure if loss and loss.measure in gross else gross[0]
    case = case_of(context.target, program, str(path), Assessment(judgement))
    return judgement_of(costs, measure), Weighing(case, measure, limits[measure])
