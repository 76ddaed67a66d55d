"""Changes that reach through a whole kernel, for generation and reduction alike."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.operations import SCALAR_OPERATORS

S = TypeVar("S", bound=m.Statement)


def each_statement(kernel: m.Kernel, kind: type[S], change: Callable[[S], m.Body]) -> m.Kernel:
    return tree.rewrite_kernel(kernel, lambda s: change(s) if isinstance(s, kind) else (s,))


def without_statements(kernel: m.Kernel, goes: Callable[[m.Statement], object]) -> m.Kernel:
    return tree.rewrite_kernel(kernel, lambda s: () if goes(s) else (s,))


def each_expression(kernel: m.Kernel, change: Callable[[m.Expr], m.Expr]) -> m.Kernel:
    in_whole = partial(tree.transform, change=change)
    return tree.rewrite_kernel(kernel, lambda s: (tree.map_expressions(s, in_whole),))


def each_op(kernel: m.Kernel, change: Callable[[m.Op], m.Expr]) -> m.Kernel:
    return each_expression(kernel, lambda e: change(e) if isinstance(e, m.Op) else e)


def each_slice(kernel: m.Kernel, change: Callable[[m.Slice], m.Slice]) -> m.Kernel:
    return tree.rewrite_kernel(kernel, lambda statement: (tree.map_slices(statement, change),))


def redirected(kernel: m.Kernel, old: str, new: str, go: Callable[[m.Slice], bool]) -> m.Kernel:
    """Those slices of one tensor that are to `go` become slices of another."""
    return each_slice(kernel, lambda s: replace(s, tensor=new) if s.tensor == old and go(s) else s)


def each_tensor(kernel: m.Kernel, change: Callable[[m.Tensor], m.Tensor]) -> m.Kernel:
    return replace(kernel, tensors=tuple(map(change, kernel.tensors)))


def each_buffer(kernel: m.Kernel, change: Callable[[m.Buffer], m.Buffer]) -> m.Kernel:
    return replace(kernel, buffers=tuple(map(change, kernel.buffers)))


def each_shape(kernel: m.Kernel, change: Callable[[m.Shape], m.Shape]) -> m.Kernel:
    """Of a block, wherever a buffer or a function states one."""
    kernel = each_op(kernel, lambda op: replace(op, shape=change(op.shape)) if op.shape else op)
    return each_buffer(kernel, lambda buffer: replace(buffer, shape=change(buffer.shape)))


def each_position(
    kernel: m.Kernel, change: Callable[[tuple[m.Expr, ...]], tuple[m.Expr, ...]]
) -> m.Kernel:
    """Of an element that is read or written alone."""

    def in_read(op: m.Op) -> m.Op:
        is_read = op.name == "raw_element_read"
        return replace(op, args=(op.args[0], *change(op.args[1:]))) if is_read else op

    kernel = each_op(kernel, in_read)
    return each_statement(kernel, m.RawWrite, lambda s: (replace(s, position=change(s.position)),))


def with_blocks(kernel: m.Kernel, buffer: str, blocks: int) -> m.Kernel:
    return each_buffer(kernel, lambda b: replace(b, blocks=blocks) if b.name == buffer else b)


def declaring(kernel: m.Kernel, *new: m.Tensor | m.Buffer) -> m.Kernel:
    tensors = (*kernel.tensors, *(each for each in new if not isinstance(each, m.Buffer)))
    buffers = (*kernel.buffers, *(each for each in new if isinstance(each, m.Buffer)))
    return replace(kernel, tensors=tensors, buffers=buffers)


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

    def decide(branch: m.If) -> m.Body:
        if isinstance(branch.condition, m.Const):
            return branch.then if branch.condition.value else branch.otherwise
        return (branch,)

    return each_statement(each_expression(kernel, _fold), m.If, decide)


def resized(tensor: m.Tensor, tiles: m.Shape) -> m.Tensor:
    """To so many whole tiles. Shards that were cut for another shape would not fit."""
    *batch, rows, columns = tiles
    shape = (*batch, rows * tensor.tile[0], columns * tensor.tile[1])
    return replace(tensor, shape=shape, sharding=None)


def retiled(kernel: m.Kernel, tile: tuple[int, int]) -> m.Kernel:
    return each_tensor(kernel, lambda old: resized(replace(old, tile=tile), m.tile_shape(old)))
