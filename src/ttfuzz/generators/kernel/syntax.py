"""Short ways to write the expressions, slices and statements that kernels are made of."""

from collections.abc import Iterable, Sequence
from functools import partial, reduce

from ttfuzz.reference.kernel.language import model as m

# An expression, or the number or the name that is one.
Part = m.Expr | int | str

ZERO, ONE = m.Const(0), m.Const(1)
NODE = m.Coordinates("x", "y")


def _expression(part: Part) -> m.Expr:
    if isinstance(part, str):
        return m.Name(part)
    return m.Const(part) if isinstance(part, int) else part


def op(name: str, *args: Part) -> m.Op:
    return m.Op(name, tuple(map(_expression, args)))


def chain_of(operator: str, operands: Iterable[m.Expr]) -> m.Expr:
    return reduce(partial(op, operator), operands)


def plus(expr: m.Expr, amount: int) -> m.Expr:
    if isinstance(expr, m.Const):
        return m.Const(expr.value + amount)
    return op("+" if amount > 0 else "-", expr, abs(amount)) if amount else expr


def times(expr: m.Expr, factor: int) -> m.Expr:
    if isinstance(expr, m.Const):
        return m.Const(expr.value * factor)
    return expr if factor == 1 else op("*", expr, factor)


def total(terms: list[m.Expr]) -> m.Expr:
    return chain_of("+", terms or [m.Const(0)])


def node_number(grid: tuple[int, int]) -> m.Expr:
    columns, rows = grid
    return total([times(m.Name("y"), columns)] * (rows > 1) + [m.Name("x")] * (columns > 1))


def on_nodes(nodes: Iterable[m.Node], axes: Sequence[str] = "xy") -> m.Expr:
    return chain_of("or", (op("and", op("==", axes[0], x), op("==", axes[1], y)) for x, y in nodes))


def block_slice(tensor: str, row: Part, column: Part, shape: m.Shape = (1, 1)) -> m.Slice:
    """One tile needs no ranges; more need one in at least one dimension."""
    starts = (*[m.Const(0)] * (len(shape) - 2), _expression(row), _expression(column))
    return slice_from(tensor, starts, shape)


def slice_from(tensor: str, starts: tuple[m.Expr, ...], shape: m.Shape) -> m.Slice:
    shape = (1,) * (len(starts) - len(shape)) + shape[-len(starts) :]
    stops = tuple(plus(s, n) if n > 1 else None for s, n in zip(starts, shape, strict=True))
    return m.Slice(tensor, starts, stops)


def for_in(index: str, trips: range, *body: m.Statement) -> m.For:
    return m.For(index, m.Const(trips.start), m.Const(trips.stop), m.Const(trips.step), body)


def held(block: str, buffer: str, side: m.Side, *body: m.Statement) -> m.With:
    return m.With((m.Acquire(block, buffer, side),), body)


def copied(block: str, buffer: str, side: m.Side, end: str | m.Slice, *then: m.Statement) -> m.With:
    """A reserved block is filled from the other end, and a waited one is copied to it."""
    copy = m.Copy(end, block) if side == "reserve" else m.Copy(block, end)
    return held(block, buffer, side, copy, *then)


def unicast(source: m.Node, destination: m.Node) -> m.Pipe:
    return m.Pipe(source, destination, destination, multicast=False)
