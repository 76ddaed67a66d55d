"""Triggers in indices, loop bounds and elements."""

from ttfuzz.harness.records.triggers.table import entry, trigger
from ttfuzz.reference.kernel.analysis.outline import Outline, Value
from ttfuzz.reference.kernel.analysis.queries import is_negative, is_truth_value
from ttfuzz.reference.kernel.features.scopes import THREAD, applying, values
from ttfuzz.reference.kernel.features.table import RUN
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.operations import COMPARISONS, SCALAR_OPERATORS, crosses_zero


@trigger(THREAD, aim="for negative-bound")
def negative_literal(outline: Outline) -> bool:
    """One that stands alone or is compared, not one that takes part in arithmetic."""
    if not any(map(is_negative, outline.applying("literal"))):
        return False
    alone = [value for event in outline.events for value in event.values]
    alone += [arg for value in outline.applying(*COMPARISONS) for arg in value.args]
    return any(value.kind == "int" and is_negative(value) for value in alone)


# fmt: off
entry("loop-crosses-zero", RUN, lambda run: any(crosses_zero(range(*each)) for each in run.loops),
      odds=0.6, aim="for")
entry("negative-step", RUN, lambda run: any(step < 0 for _, _, step in run.loops), aim="for")
entry("negative-division", RUN, lambda run: run.least_division_operand < 0,
      aim="index-arithmetic if")
entry("unary-operator-on-index", values("minus", "~", "not"),
      lambda v: v.op != "not" or not is_truth_value(v.args[0]), aim="index-arithmetic if")
# fmt: on


@trigger(THREAD, aim="index-arithmetic if")
def comparison_as_number(outline: Outline) -> bool:
    return bool(outline.applying(*COMPARISONS)) and any(
        value.op in COMPARISONS for value in _numbers(outline)
    )


def _numbers(outline: Outline) -> list[Value]:
    """The values that are counted with, and not only tested."""
    numbers = [value for event in outline.of("for", "load", "save") for value in event.values]
    arithmetic = SCALAR_OPERATORS.keys() - {"and", "or", "not"}
    return numbers + [arg for value in outline.applying(*arithmetic) for arg in value.args]


@trigger(THREAD)
def true_as_number(outline: Outline) -> bool:
    literals = outline.applying("literal")
    true = [v for v in literals if isinstance(v.expr, m.Const) and v.expr.value is True]
    return bool(true) and any(value in true for value in _numbers(outline))


@trigger(applying("and", "or"))
def and_or_as_number(outline: Outline) -> bool:
    return any(value.op in ("and", "or") for value in _numbers(outline))


@trigger(values("fill"))
def negative_integer_fill(fill: Value) -> bool:
    numbers = fill.expr.args if isinstance(fill.expr, m.Op) else ()
    return any(isinstance(n, m.Const) and type(n.value) is int and n.value < 0 for n in numbers)


@trigger(values("if-merge", "loop-merge"), aim="index-rebound-in-if multi-node")
def literal_rebound_to_index(merge: Value) -> bool:
    """The front end types arithmetic by its left operand, and a literal unlike any other index."""

    def is_literal(value: Value) -> bool:
        while value.args and (value.op in SCALAR_OPERATORS or value.op.endswith("merge")):
            value = value.args[0]
        return value.op == "literal"

    return merge.kind == "int" and len(set(map(is_literal, merge.args))) > 1


entry("loop-index-outlives-loop", THREAD, lambda o: any(value.op == "index" for value in o.escaped),
      aim="index-rebound-in-loop")  # fmt: skip


def _dtypes(value: Value) -> set[str]:
    return {block.type.dtype for block in value.blocks()}


def _literal_meets_element(value: Value) -> bool:
    """A literal is a float32, so only an element of another dtype has to be converted."""
    has_literal = any(arg.kind == "float" and not arg.args for arg in value.args)
    return has_literal and bool(_dtypes(value) - {"float32"})


entry("element-compared-with-literal", values(*COMPARISONS), _literal_meets_element, aim="raw-read")
entry("elements-of-two-dtypes-compared", values(*COMPARISONS), lambda test: len(_dtypes(test)) > 1)
entry("literal-rebound-to-element", values("if-merge", "loop-merge"), _literal_meets_element)
