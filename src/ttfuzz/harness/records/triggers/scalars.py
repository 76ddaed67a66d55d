"""Triggers in indices, loop bounds and the scope of names."""

from ttfuzz.harness.records.triggers.table import trigger
from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.operations import COMPARISONS, crosses_zero
from ttfuzz.reference.kernel.outline import Outline
from ttfuzz.reference.kernel.run import Run


@trigger("thread", "index-rebound-in-loop value-rebound-in-loop")
def rebound_in_loop_without_reading(outline: Outline) -> bool:
    return any(v.op == "loop-merge" and v not in v.args[-1].graph() for v in outline.values)


@trigger("thread", "for negative-bound")
def negative_literal(outline: Outline) -> bool:
    """One that stands alone or is compared, not one that takes part in arithmetic."""
    alone = [value for event in outline.events for value in event.values]
    alone += [arg for value in outline.values if value.op in COMPARISONS for arg in value.args]
    return any(v.kind == "int" and isinstance(v.expr, m.Const) and v.expr.value < 0 for v in alone)


@trigger("run", "for")
def loop_crosses_zero(run: Run) -> bool:
    return any(crosses_zero(range(*bounds)) for bounds in run.loops)


@trigger("run", "for")
def negative_step(run: Run) -> bool:
    return any(step < 0 for _, _, step in run.loops)


@trigger("run", "index-arithmetic if")
def negative_division(run: Run) -> bool:
    return run.least_division_operand < 0
