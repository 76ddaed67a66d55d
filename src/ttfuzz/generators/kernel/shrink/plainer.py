"""Edits for the reducer that take away calls, idioms, prints, signposts and unusual types."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations
from typing import TypeVar

from ttfuzz.generators.kernel.editing.places import Place, places
from ttfuzz.generators.kernel.respell.unit_ranges import as_indices
from ttfuzz.generators.kernel.rewriting import (
    each_op,
    each_position,
    each_shape,
    each_slice,
    each_tensor,
    resized,
    retiled,
)
from ttfuzz.reference.kernel.language import call_sequence, tree
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE

T = TypeVar("T")


def ornaments(kernel: m.Kernel) -> int:
    """Counts what `plainer_spelling` and `fewer_calls` take away besides calls and statements."""
    statements = list(tree.all_statements(kernel))
    prints = (s for s in statements if isinstance(s, m.Print))
    return (
        len(kernel.idioms)
        + len(kernel.origins)
        + sum(len(call.tensors) for call in kernel.earlier_calls)
        + sum(len(s.items) + len(s.options) for s in prints)
        + sum(isinstance(s, m.Acquire) and s.name.startswith(m.INLINE) for s in statements)
        + sum(as_indices(tiles) != tiles for s in statements for tiles in tree.slices(s))
    )


def fewer_calls(kernel: m.Kernel) -> Iterator[m.Kernel]:
    """Each call alone, then each pair in order, then all but one."""
    each = call_sequence.each_call(kernel)
    for count in sorted({1, 2, len(each) - 1}.intersection(range(1, len(each)))):
        yield from (call_sequence.in_turn(kept[::-1]) for kept in combinations(each[::-1], count))


def plainer_spelling(kernel: m.Kernel) -> Iterator[m.Kernel]:
    unmarked = tree.map_threads(kernel, tree.without_signposts)
    silent = tree.map_threads(unmarked, tree.without_prints)
    plain = each_slice(tree.map_threads(silent, _with_named_blocks), as_indices)
    yield replace(plain, idioms=frozenset(), origins=())
    yield from (silent, unmarked, tree.map_threads(kernel, tree.without_prints))
    yield from (tree.map_threads(kernel, _with_named_blocks), each_slice(kernel, as_indices))
    yield from (replace(kernel, idioms=kernel.idioms - {each}) for each in sorted(kernel.idioms))
    for origin in kernel.origins:
        yield replace(kernel, origins=tuple(each for each in kernel.origins if each != origin))
    for place in places(kernel, m.Signpost, m.Print):
        yield from _plainer(place)


def _plainer(place: Place) -> Iterator[m.Kernel]:
    match place.statement:
        case m.Signpost(_, body):
            yield place.replaced(*body)
        case m.Print(items, declared, options):
            for position in range(len(items) * (len(items) + bool(declared) > 1)):
                yield place.changed(items=items[:position] + items[position + 1 :])
            for option in options if items or declared else options[1:]:
                yield place.changed(options=tuple(each for each in options if each != option))


def _with_named_blocks(body: m.Body) -> m.Body:
    def named(statement: m.Statement) -> m.Body:
        for name in sorted({*tree.names_read(statement), *tree.names_bound(statement)}):
            if name.startswith(m.INLINE):
                statement = tree.renamed(statement, name, name.replace(m.INLINE, "block_"))
        return (statement,)

    return tree.rewrite(body, named)


def oddness(kernel: m.Kernel) -> int:
    """Every edit of `plainer_types` lowers it."""
    return sum(len(buffer.shape) for buffer in kernel.buffers) + sum(
        len(tensor.shape)
        + (tensor.dtype != DEFAULT_DTYPE)
        + (tensor.memory == "L1")
        + (tensor.tile != m.FULL_TILE)
        + (tensor.same_as is not None)
        + bool(tensor.sharding)
        + (tensor.shape != _whole(tensor).shape)
        + 2 * (len(tensor.shape) == 1)
        for tensor in kernel.tensors
    )


def _whole(tensor: m.Tensor) -> m.Tensor:
    return replace(resized(tensor, m.tile_shape(tensor)), sharding=tensor.sharding)


def plainer_types(kernel: m.Kernel) -> Iterator[m.Kernel]:
    yield each_tensor(kernel, lambda tensor: replace(tensor, memory="DRAM", sharding=None))
    yield each_tensor(kernel, lambda tensor: replace(tensor, sharding=None))
    yield each_tensor(kernel, _whole)
    yield each_tensor(kernel, lambda tensor: replace(tensor, same_as=None))
    if kernel.tile != m.FULL_TILE:
        yield retiled(kernel, m.FULL_TILE)
    if dtypes := {tensor.dtype for tensor in kernel.tensors} - {DEFAULT_DTYPE}:
        yield _without_dtypes(kernel, dtypes)
        yield from (_without_dtypes(kernel, {each}) for each in sorted(dtypes) if dtypes - {each})
    ranks = {len(buffer.shape) for buffer in kernel.buffers}
    if any(len(tensor.shape) > max(2, *ranks, 0) for tensor in kernel.tensors):
        yield _without_batches(kernel, max(2, *ranks, 0))
    if min(ranks, default=0) > 2:
        yield from (_without_axis(kernel, axis) for axis in range(-min(ranks), 0))


def _without_dtypes(kernel: m.Kernel, dtypes: set[str]) -> m.Kernel:
    plain = each_tensor(
        kernel, lambda t: replace(t, dtype=DEFAULT_DTYPE) if t.dtype in dtypes else t
    )
    is_uniform = all(tensor.dtype == DEFAULT_DTYPE for tensor in plain.tensors)
    was_uniform = len({tensor.dtype for tensor in kernel.tensors}) == 1

    def uncast(op: m.Op) -> m.Expr:
        if not (op.dtype in dtypes or (op.dtype and is_uniform)):
            return op
        if op.name != "typecast":
            return replace(op, dtype="")
        # A cast that changed nothing before is still there, since it may be what fails.
        return replace(op, dtype=DEFAULT_DTYPE) if was_uniform else op.args[0]

    return each_op(plain, uncast)


def _without_batches(kernel: m.Kernel, rank: int) -> m.Kernel:
    kernel = each_tensor(kernel, lambda t: replace(t, shape=t.shape[-rank:], sharding=None))
    return each_slice(kernel, lambda s: m.Slice(s.tensor, s.starts[-rank:], s.stops[-rank:]))


def _without_axis(kernel: m.Kernel, axis: int) -> m.Kernel:
    """Of every block and tensor. `axis` is counted from the end."""

    def rest(items: tuple[T, ...]) -> tuple[T, ...]:
        return items[:axis] + items[len(items) + axis + 1 :]

    def in_dims(op: m.Op) -> m.Expr:
        if not (op.shape and op.dims):
            return op
        dims = (dim % len(op.shape) - len(op.shape) for dim in op.dims)
        kept = tuple(dim + (dim < axis) for dim in dims if dim != axis)
        return replace(op, dims=kept) if kept else op.args[0]

    kernel = each_position(each_shape(each_op(kernel, in_dims), rest), rest)
    kernel = each_slice(kernel, lambda s: m.Slice(s.tensor, rest(s.starts), rest(s.stops)))
    return each_tensor(kernel, lambda t: resized(t, rest(m.tile_shape(t))) if t.shape[2:] else t)
