"""Random edits of a kernel. They need not keep it valid: mutation.py sees to that."""

from collections.abc import Iterator
from dataclasses import replace

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build.draft import op
from ttfuzz.generators.kernel.editing.places import Place
from ttfuzz.generators.kernel.respell.earlier_calls import with_another_call
from ttfuzz.reference.kernel.features.catalogue import OPTIONS, SETTINGS
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.operations import BINARY, BLOCK_OPERATORS, EXACT_UNARY, UNARY


def of_declarations(kernel: m.Kernel, choices: Choices) -> Iterator[m.Kernel]:
    option, setting = choices.pick(OPTIONS), choices.pick(SETTINGS)
    yield replace(kernel, options=tuple(sorted(set(kernel.options) ^ {option})))
    yield replace(kernel, **{setting: choices.pick((None, True, False))})  # type: ignore[arg-type]
    yield from with_another_call(kernel, choices)
    if kernel.buffers:
        chosen = choices.pick(kernel.buffers)
        resized = replace(chosen, blocks=choices.integer(1, 8))
        yield replace(kernel, buffers=tuple(resized if b is chosen else b for b in kernel.buffers))
        yield replace(kernel, buffers=tuple(choices.shuffled(kernel.buffers)))


def of_structure(kernel: m.Kernel, place: Place, choices: Choices) -> Iterator[m.Kernel]:
    statement, following = place.statement, place.siblings[place.position + 1 :]
    bound = {name for each in tree.all_statements(kernel) for name in tree.names_bound(each)}
    index, other, *_ = (name for i in range(len(bound) + 2) if (name := f"m{i}") not in bound)
    # Many a bug lies in what one path lacks, and its right side in the same work on both.
    if isinstance(statement, m.If) and not statement.otherwise:
        yield place.replaced(kernel, replace(statement, otherwise=statement.then))
    elif not tree.names_bound(statement):
        both = m.If(op("==", index, 0), (statement,), (statement,))
        yield place.replaced(kernel, m.Coordinates(index, other), both)
    if isinstance(statement, m.With | m.If | m.For):
        inner: m.Statement = statement
        if choices.chance(0.3):
            inner = m.If(op(choices.pick(("==", "!=", "<")), index, 1), (statement,))
        trips = m.Const(choices.integer(1, 3))
        yield place.replaced(kernel, m.For(index, m.Const(0), trips, m.Const(1), (inner,)))
        yield place.replaced(kernel, statement, statement)
        if len(place.siblings) > 1:
            yield place.replaced(kernel)
    if isinstance(statement, m.With):
        yield place.replaced(kernel, *statement.items, *statement.body)
    if isinstance(statement, m.For) and isinstance(statement.stop, m.Const):
        stop = m.Const(statement.stop.value + choices.pick((1, -1, 2)))
        yield place.replaced(kernel, replace(statement, stop=stop))
    if following:
        yield place.replaced(kernel, following[0], statement, count=2)


def of_value(kernel: m.Kernel, place: Place, choices: Choices) -> Iterator[m.Kernel]:
    statement = place.statement
    if not isinstance(statement, m.Store | m.Update):
        return
    parts = [part for part in tree.subexpressions(statement.value) if not isinstance(part, m.Const)]
    for part in [choices.pick(parts)] if parts else ():
        for new in _other_values(part, choices.pick(parts), choices):
            value = _with_part(statement.value, part, new)
            yield place.replaced(kernel, replace(statement, value=value))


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
