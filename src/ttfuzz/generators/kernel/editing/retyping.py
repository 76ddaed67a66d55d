"""Changes that reach through a whole kernel, for generation and reduction alike."""

from collections.abc import Callable
from dataclasses import replace

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.operations import SCALAR_OPERATORS


def each_expression(kernel: m.Kernel, change: Callable[[m.Expr], m.Expr]) -> m.Kernel:
    def in_statement(statement: m.Statement) -> m.Body:
        return (tree.map_expressions(statement, lambda expr: tree.transform(expr, change)),)

    return tree.rewrite_kernel(kernel, in_statement)


def each_slice(kernel: m.Kernel, change: Callable[[m.Slice], m.Slice]) -> m.Kernel:
    return tree.rewrite_kernel(kernel, lambda statement: (tree.map_slices(statement, change),))


def each_tensor(kernel: m.Kernel, change: Callable[[m.Tensor], m.Tensor]) -> m.Kernel:
    return replace(kernel, tensors=tuple(map(change, kernel.tensors)))


def each_position(
    kernel: m.Kernel, change: Callable[[tuple[m.Expr, ...]], tuple[m.Expr, ...]]
) -> m.Kernel:
    """Of an element that is read or written alone."""

    def in_read(expr: m.Expr) -> m.Expr:
        if isinstance(expr, m.Op) and expr.name == "raw_element_read":
            return replace(expr, args=(expr.args[0], *change(expr.args[1:])))
        return expr

    def in_write(statement: m.Statement) -> m.Body:
        if isinstance(statement, m.RawWrite):
            return (replace(statement, position=change(statement.position)),)
        return (statement,)

    return tree.rewrite_kernel(each_expression(kernel, in_read), in_write)


def _fold(expr: m.Expr) -> m.Expr:
    match expr:
        case m.Op(name, (m.Const(int(left)), m.Const(int(right)))) if name in SCALAR_OPERATORS:
            if right > 0 or name not in ("//", "%", "<<", ">>"):
                return m.Const(int(SCALAR_OPERATORS[name](left, right)))
        case m.Op("+" | "-", (same, m.Const(0))) | m.Op("+", (m.Const(0), same)):
            return same
    return expr


def folded(kernel: m.Kernel) -> m.Kernel:
    """Works out constant arithmetic, and takes the branches that it decides."""

    def decide(statement: m.Statement) -> m.Body:
        if isinstance(statement, m.If) and isinstance(statement.condition, m.Const):
            return statement.then if statement.condition.value else statement.otherwise
        return (statement,)

    return tree.rewrite_kernel(each_expression(kernel, _fold), decide)


def resized(tensor: m.Tensor, tiles: m.Shape) -> m.Tensor:
    """To so many whole tiles. Shards that were cut for another shape would not fit."""
    *batch, rows, columns = tiles
    shape = (*batch, rows * tensor.tile[0], columns * tensor.tile[1])
    return replace(tensor, shape=shape, sharding=None)


def retiled(kernel: m.Kernel, tile: tuple[int, int]) -> m.Kernel:
    return each_tensor(kernel, lambda old: resized(replace(old, tile=tile), m.tile_shape(old)))
