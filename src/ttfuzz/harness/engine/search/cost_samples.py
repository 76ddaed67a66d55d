"""Which cases of a gate's batch get their costs on both builds.

Counts follow from the output, so every case whose output differs gets them. Compile time can change
while the output stays, and takes compilations of its own, so only some cases are timed.
"""

from collections.abc import Sequence
from dataclasses import replace
from heapq import nlargest
from statistics import median
from typing import Any

from ttfuzz.harness.engine.workers import weighing
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.oracles.costs import Comparison

# The steady sample: all of the first cases, and then one in so many. That is odd, so that it meets
# both the shipped programs and the generated ones, which take turns.
_FIRST_TIMED, _ONE_TIMED_IN = 16, 31
# Of a batch, so many are timed too if their first compilation was this slow for their length.
_MOST_SLOW, _SLOW = 2, 2.0


def is_in_timed_sample(case: Case) -> bool:
    return case.index is not None and (case.index < _FIRST_TIMED or not case.index % _ONE_TIMED_IN)


def with_costs(
    context: WorkerContext, cases: Sequence[Case], programs: Sequence[Any]
) -> list[Case]:
    """A case that was only compiled, or that is of a script, has None for its program."""
    pairs = zip(cases, programs, strict=True)
    right = {
        case: program
        for case, program in pairs
        if (program is not None or case.is_reused) and weighing.is_right(case.judgement)
    }
    changed = {case: program for case, program in right.items() if case.output_diff}
    counts = weighing.counted(context, [*changed.values()], [case.judgement for case in changed])
    costs = dict(zip(changed, counts, strict=True))
    costs |= {
        c: Comparison(c.judgement.costs, c.judgement.costs) for c in right if c.output_diff == ""
    }
    slow = _slowest(context, [*right])
    for case in (case for case in right if case in slow or is_in_timed_sample(case)):
        if case.output_diff and not costs[case]:
            continue  # The baseline may be quick for being wrong.
        is_shared = case.is_reused or weighing.is_shared(context, right[case])
        if is_shared and (times := weighing.timed(context, case.source)):
            costs[case] = times.joined(costs.get(case) or times)
    return [replace(case, costs=costs[case]) if case in costs else case for case in cases]


def _slowest(context: WorkerContext, cases: Sequence[Case]) -> list[Case]:
    """So that a compiler which is slow on few programs does not slip through the sample."""
    seconds = context.session().rough_seconds()
    paces = {c: seconds[c.source] / len(c.source) for c in cases if c.source in seconds}
    usual = median(paces.values()) if paces else 0.0
    return nlargest(
        _MOST_SLOW, (c for c in paces if paces[c] > _SLOW * usual), key=paces.__getitem__
    )
