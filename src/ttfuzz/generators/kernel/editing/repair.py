"""Makes a thread whole again after statements were cut out of it."""

from functools import partial

from ttfuzz.generators.kernel.editing.places import acquired_in
from ttfuzz.generators.kernel.syntax import slice_from
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.operations import BINARY, BLOCK_OPERATORS

_EITHER_OPERAND_FITS = {*BINARY, *BLOCK_OPERATORS} - {"@"}


def without_acquisitions(body: m.Body, names: set[str], buffers: set[str]) -> m.Body:
    def kept(item: m.Acquire) -> bool:
        return item.name not in names and item.buffer not in buffers

    def change(statement: m.Statement) -> m.Body:
        if isinstance(statement, m.With):
            items = tuple(filter(kept, statement.items))
            return (m.With(items, statement.body),) if items else statement.body
        return (statement,) if all(map(kept, tree.acquisitions(statement))) else ()

    return tree.rewrite(body, change)


def without_buffers(kernel: m.Kernel, buffers: set[str]) -> m.Kernel:
    return tree.map_threads(kernel, lambda body: without_acquisitions(body, set(), buffers))


def without_dangling_uses(body: m.Body, bound: set[str]) -> m.Body:
    """Drops the operands, or else the statements, that name what is no longer there."""
    kept: list[m.Statement] = []
    for statement in body:
        if not tree.names_read(statement) <= bound:
            statement = tree.map_expressions(statement, lambda e: _narrowed(e, bound))
        if tree.names_read(statement) <= bound:
            bound.update(tree.names_bound(statement))
            inner = (without_dangling_uses(each, bound) for each in tree.bodies(statement))
            kept.append(tree.with_bodies(statement, *inner))
    return tuple(kept)


def _narrowed(expr: m.Expr, bound: set[str]) -> m.Expr:
    def narrow(part: m.Expr) -> m.Expr:
        if isinstance(part, m.Op) and part.name in _EITHER_OPERAND_FITS:
            whole = [arg for arg in part.args if tree.names_in(arg) <= bound]
            return whole[0] if len(whole) == 1 and tree.names_in(whole[0]) else part
        return part

    return tree.transform(expr, narrow)


def without_idle_blocks(body: m.Body, constants: set[str]) -> m.Body:
    """Drops the blocks that are only acquired and released."""
    uses = (tree.names_read(s) for s in tree.statements(body) if not isinstance(s, m.Release))
    if not (idle := {item.name for item in acquired_in(*body)}.difference(*uses)):
        return body
    return without_dangling_uses(without_acquisitions(body, idle, set()), set(constants))


def _fitted(shape: m.Shape, tiles: m.Slice) -> m.Slice:
    return slice_from(tiles.tensor, tiles.starts, shape)


def with_slices_fitted(kernel: m.Kernel) -> m.Kernel:
    """Gives each slice the shape of its block."""
    shapes = {buffer.name: buffer.shape for buffer in kernel.buffers}

    def in_body(body: m.Body, blocks: dict[str, m.Shape]) -> m.Body:
        fitted: list[m.Statement] = []
        for statement in body:
            blocks.update((a.name, shapes[a.buffer]) for a in tree.acquisitions(statement))
            if isinstance(statement, m.Copy) and tree.slices(statement):
                for block in blocks.keys() & {statement.source, statement.destination}:
                    statement = tree.map_slices(statement, partial(_fitted, blocks[block]))
            inner = (in_body(each, blocks) for each in tree.bodies(statement))
            fitted.append(tree.with_bodies(statement, *inner))
        return tuple(fitted)

    return tree.map_threads(kernel, lambda body: in_body(body, {}))
