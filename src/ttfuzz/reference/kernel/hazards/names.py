"""Hazards in scalar expressions, and in the scope of names."""

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.hazards.registry import hazard
from ttfuzz.reference.kernel.operations import COMPARISONS
from ttfuzz.reference.kernel.outline import Outline


@hazard
def name_first_bound_in_both_branches(outline: Outline) -> bool:
    return any(value.op == "first-merge" for value in outline.values)


@hazard
def name_escapes_region(outline: Outline) -> bool:
    return bool(outline.escaped)


@hazard
def rebound_in_loop_without_reading(outline: Outline) -> bool:
    return any(
        value.op == "loop-merge" and value not in value.args[-1].graph() for value in outline.values
    )


@hazard
def index_updated_in_place(outline: Outline) -> bool:
    return any(
        isinstance(event.statement, m.Update) and event.values[0].kind != "tiles"
        for event in outline.of("assign")
    )


@hazard
def float_equality(outline: Outline) -> bool:
    return any(
        v.op in ("==", "!=", "<=", ">=") and v.args[0].kind == "float" for v in outline.values
    )


@hazard
def negative_literal(outline: Outline) -> bool:
    """One that stands alone or is compared, not one that takes part in arithmetic."""
    alone = [value for event in outline.events for value in event.values]
    alone += [arg for value in outline.values if value.op in COMPARISONS for arg in value.args]
    return any(v.kind == "int" and isinstance(v.expr, m.Const) and v.expr.value < 0 for v in alone)


@hazard
def bitwise_index(outline: Outline) -> bool:
    return any(value.op in ("&", "|", "^") for value in outline.values)
