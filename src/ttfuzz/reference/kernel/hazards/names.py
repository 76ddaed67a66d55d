"""Hazards in scalar expressions, in the scope of names, and in how a call is spelt."""

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel import tree
from ttfuzz.reference.kernel.hazards.registry import hazard
from ttfuzz.reference.kernel.operations import COMPARISONS, REDUCTIONS, TEMPLATE_POSITION
from ttfuzz.reference.kernel.outline import Outline, Value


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


@hazard
def index_as_condition(outline: Outline) -> bool:
    """`if x % 2:`, where the front end asks for a comparison."""
    tested = [event.values[0] for event in outline.of("if")]
    tested += [arg for value in outline.values if value.op in ("and", "or") for arg in value.args]
    return not all(map(_is_truth_value, tested))


def _is_truth_value(value: Value) -> bool:
    tests = (*COMPARISONS, "and", "or", "not", "net-test", "literal")
    return value.op in tests or (
        value.op.endswith("merge") and any(v.op in COMPARISONS for v in value.graph())
    )


@hazard
def grid_size_in_thread(outline: Outline) -> bool:
    statements = tree.statements(outline.body)
    return any(isinstance(each, m.Coordinates) and each.of == "grid_size" for each in statements)


@hazard
def store_changes_dtype(outline: Outline) -> bool:
    stores = outline.of("store", "accumulate")
    return any(event.block and event.values[0].type != event.block.type for event in stores)


@hazard
def older_signature(outline: Outline) -> bool:
    """A reduction's scaler, or the output block of a broadcast or a fill: gone in tt-lang 1.1.3."""
    calls = (v.expr for v in outline.values if v.op in (*REDUCTIONS, *TEMPLATE_POSITION))
    return any(isinstance(call, m.Op) and len(call.args) == 2 for call in calls)


@hazard
def dtype_of_block(outline: Outline) -> bool:
    """`dtype=block.dtype`, which is new in tt-lang 1.1.6."""
    return any(isinstance(value.expr, m.Op) and value.expr.dtype_of for value in outline.values)
