"""Triggers in indices, loop bounds and the scope of names."""

from ttfuzz.harness.records.triggers.table import trigger
from ttfuzz.reference.kernel.analysis.outline import Outline, Value
from ttfuzz.reference.kernel.analysis.queries import is_negative, is_truth_value
from ttfuzz.reference.kernel.execution.run import Run
from ttfuzz.reference.kernel.features.scopes import THREAD, threads
from ttfuzz.reference.kernel.features.table import RUN
from ttfuzz.reference.kernel.language.operations import COMPARISONS, SCALAR_OPERATORS, crosses_zero


@trigger(
    THREAD, odds=0.8, aim="index-rebound-in-loop value-rebound-in-loop", brought_by="carried-block"
)
def rebound_in_loop_without_reading(outline: Outline) -> bool:
    return any(v not in v.args[-1].graph() for v in outline.applying("loop-merge"))


@trigger(THREAD, aim="for negative-bound")
def negative_literal(outline: Outline) -> bool:
    """One that stands alone or is compared, not one that takes part in arithmetic."""
    if not any(map(is_negative, outline.applying("literal"))):
        return False
    alone = [value for event in outline.events for value in event.values]
    alone += [arg for value in outline.applying(*COMPARISONS) for arg in value.args]
    return any(value.kind == "int" and is_negative(value) for value in alone)


@trigger(RUN, odds=0.6, aim="for")
def loop_crosses_zero(run: Run) -> bool:
    return any(crosses_zero(range(*bounds)) for bounds in run.loops)


@trigger(RUN, aim="for")
def negative_step(run: Run) -> bool:
    return any(step < 0 for _, _, step in run.loops)


@trigger(RUN, aim="index-arithmetic if")
def negative_division(run: Run) -> bool:
    return run.least_division_operand < 0


@trigger(THREAD, aim="index-arithmetic if")
def unary_operator_on_index(outline: Outline) -> bool:
    unary = outline.applying("minus", "~", "not")
    return any(value.op != "not" or not is_truth_value(value.args[0]) for value in unary)


@trigger(THREAD, aim="index-arithmetic if")
def comparison_as_number(outline: Outline) -> bool:
    if not outline.applying(*COMPARISONS):
        return False
    numbers = [value for event in outline.of("for", "load", "save") for value in event.values]
    arithmetic = SCALAR_OPERATORS.keys() - {"and", "or", "not"}
    numbers += [arg for value in outline.applying(*arithmetic) for arg in value.args]
    return any(value.op in COMPARISONS for value in numbers)


@trigger(THREAD, aim="index-rebound-in-if multi-node")
def literal_rebound_to_index(outline: Outline) -> bool:
    """The front end types arithmetic by its left operand, and a literal unlike any other index."""

    def is_literal(value: Value) -> bool:
        while value.args and (value.op in SCALAR_OPERATORS or value.op.endswith("merge")):
            value = value.args[0]
        return value.op == "literal"

    merges = outline.applying("if-merge", "loop-merge")
    return any(v.kind == "int" and len(set(map(is_literal, v.args))) > 1 for v in merges)


@trigger(THREAD, aim="index-rebound-in-loop")
def loop_index_outlives_loop(outline: Outline) -> bool:
    return any(value.op == "index" for value in outline.escaped)


@trigger(threads(lambda outline: outline.applying("raw_element_read")), aim="raw-read")
def element_compared_with_literal(outline: Outline) -> bool:
    """A literal is a float32, so only an element of another dtype has to be converted."""
    for value in outline.applying(*COMPARISONS):
        dtypes = {block.type.dtype for block in value.blocks()} - {"float32"}
        if dtypes and any(arg.kind == "float" and not arg.args for arg in value.args):
            return True
    return False
