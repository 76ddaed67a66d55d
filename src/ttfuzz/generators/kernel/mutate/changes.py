"""Random edits of a kernel. They need not keep it valid: mutation.py sees to that."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.editing.places import Place, local_names
from ttfuzz.generators.kernel.respell.earlier_calls import with_another_call
from ttfuzz.generators.kernel.rewriting import with_blocks
from ttfuzz.generators.kernel.syntax import for_in, op, plus
from ttfuzz.generators.options import OptionPool
from ttfuzz.reference.kernel.features.catalogue import SETTINGS
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.operations import BINARY, BLOCK_OPERATORS, EXACT_UNARY, UNARY
from ttfuzz.reference.kernel.meaning import with_options


def of_declarations(kernel: m.Kernel, choices: Choices, pool: OptionPool) -> Iterator[m.Kernel]:
    """The kind is drawn first, since another call costs a run. Other options need none."""
    match choices.pick(("option", "setting", "call", "blocks", "order")):
        case "option" if pool.changing:
            options = pool.toggled(choices.pick(pool.changing), kernel.options)
            yield with_options(kernel, options=options)
        case "setting":
            state: Any = {choices.pick(SETTINGS): choices.pick((None, True, False))}
            yield with_options(kernel, **state)
        case "call":
            yield from with_another_call(kernel, choices, pool)
        case "blocks" if kernel.buffers:
            yield with_blocks(kernel, choices.pick(kernel.buffers).name, choices.integer(1, 8))
        case "order":
            yield replace(kernel, buffers=tuple(choices.shuffled(kernel.buffers)))


def of_structure(place: Place, choices: Choices) -> Iterator[m.Kernel]:
    statement, bound = place.statement, local_names(place.kernel)
    index, other, *_ = (name for i in range(len(bound) + 2) if (name := f"m{i}") not in bound)
    # Many a bug lies in what one path lacks, and its right side in the same work on both.
    if isinstance(statement, m.If) and not statement.otherwise:
        yield place.changed(otherwise=statement.then)
    elif not tree.names_bound(statement):
        both = m.If(op("==", index, 0), (statement,), (statement,))
        yield place.replaced(m.Coordinates(index, other), both)
    if isinstance(statement, m.With | m.If | m.For):
        inner: m.Statement = statement
        if choices.chance(0.3):
            inner = m.If(op(choices.pick(("==", "!=", "<")), index, 1), (statement,))
        yield place.replaced(for_in(index, range(choices.integer(1, 3)), inner))
        yield place.replaced(statement, statement)
        if len(place.siblings) > 1:
            yield place.replaced()
    if isinstance(statement, m.With):
        yield place.replaced(*statement.items, *statement.body)
    if isinstance(statement, m.For) and isinstance(statement.stop, m.Const):
        yield place.changed(stop=plus(statement.stop, choices.pick((1, -1, 2))))
    if place.following:
        yield place.replaced(place.following[0], statement, count=2)


def of_value(place: Place, choices: Choices) -> Iterator[m.Kernel]:
    (value,) = tree.expressions(place.statement)
    if parts := [part for part in tree.subexpressions(value) if not isinstance(part, m.Const)]:
        part = choices.pick(parts)
        for new in _other_values(part, choices.pick(parts), choices):
            yield place.changed(value=_with_part(value, part, new))


def _other_values(part: m.Expr, other: m.Expr, choices: Choices) -> Iterator[m.Expr]:
    yield op(choices.pick(EXACT_UNARY), part)
    yield op(choices.pick(("+", "-", "*")), *choices.shuffled((part, other)))
    if isinstance(part, m.Op):
        family = UNARY if part.name in UNARY else BINARY
        if part.name in (*family, *BLOCK_OPERATORS):
            yield m.Op(choices.pick(family), part.args)
        if len(part.args) == 2:
            yield replace(part, args=part.args[::-1])


def _with_part(whole: m.Expr, part: m.Expr, new: m.Expr) -> m.Expr:
    if whole is part:
        return new
    if not isinstance(whole, m.Op):
        return whole
    return replace(whole, args=tuple(_with_part(arg, part, new) for arg in whole.args))
