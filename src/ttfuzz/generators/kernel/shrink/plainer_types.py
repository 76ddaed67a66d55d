"""Edits that may give a kernel plainer types and fewer declarations, for shrinking.py."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import TypeVar

from ttfuzz.generators.kernel.editing import retyping
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE

T = TypeVar("T")


def oddness(kernel: m.Kernel) -> int:
    """Every edit here lowers it."""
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
    return replace(retyping.resized(tensor, m.tile_shape(tensor)), sharding=tensor.sharding)


def plainer_types(kernel: m.Kernel) -> Iterator[m.Kernel]:
    each_tensor = partial(retyping.each_tensor, kernel)
    yield each_tensor(lambda tensor: replace(tensor, memory="DRAM", sharding=None))
    yield each_tensor(lambda tensor: replace(tensor, sharding=None))
    yield each_tensor(_whole)
    yield each_tensor(lambda tensor: replace(tensor, same_as=None))
    if kernel.tile != m.FULL_TILE:
        yield retyping.retiled(kernel, m.FULL_TILE)
    if dtypes := {tensor.dtype for tensor in kernel.tensors} - {DEFAULT_DTYPE}:
        yield _without_dtypes(kernel, dtypes)
        yield from (_without_dtypes(kernel, {each}) for each in sorted(dtypes) if dtypes - {each})
    ranks = {len(buffer.shape) for buffer in kernel.buffers}
    if any(len(tensor.shape) > max(2, *ranks, 0) for tensor in kernel.tensors):
        yield _without_batches(kernel, max(2, *ranks, 0))
    if min(ranks, default=0) > 2:
        yield from (_without_axis(kernel, axis) for axis in range(-min(ranks), 0))


def _without_dtypes(kernel: m.Kernel, dtypes: set[str]) -> m.Kernel:
    plain = retyping.each_tensor(
        kernel, lambda t: replace(t, dtype=DEFAULT_DTYPE) if t.dtype in dtypes else t
    )
    is_uniform = all(tensor.dtype == DEFAULT_DTYPE for tensor in plain.tensors)
    was_uniform = len({tensor.dtype for tensor in kernel.tensors}) == 1

    def uncast(expr: m.Expr) -> m.Expr:
        if not isinstance(expr, m.Op) or not (expr.dtype in dtypes or (expr.dtype and is_uniform)):
            return expr
        if expr.name != "typecast":
            return replace(expr, dtype="")
        # A cast that changed nothing before is still there, since it may be what fails.
        return replace(expr, dtype=DEFAULT_DTYPE) if was_uniform else expr.args[0]

    return retyping.each_expression(plain, uncast)


def _without_batches(kernel: m.Kernel, rank: int) -> m.Kernel:
    kernel = retyping.each_tensor(
        kernel, lambda t: replace(t, shape=t.shape[-rank:], sharding=None)
    )
    return retyping.each_slice(
        kernel, lambda s: m.Slice(s.tensor, s.starts[-rank:], s.stops[-rank:])
    )


def _without_axis(kernel: m.Kernel, axis: int) -> m.Kernel:
    """Of every block and tensor. `axis` is counted from the end."""

    def rest(items: tuple[T, ...]) -> tuple[T, ...]:
        return items[:axis] + items[len(items) + axis + 1 :]

    def in_expression(expr: m.Expr) -> m.Expr:
        if not (isinstance(expr, m.Op) and expr.shape):
            return expr
        dims = (dim % len(expr.shape) - len(expr.shape) for dim in expr.dims)
        kept = tuple(dim + (dim < axis) for dim in dims if dim != axis)
        is_gone = expr.dims and not kept
        return expr.args[0] if is_gone else replace(expr, shape=rest(expr.shape), dims=kept)

    kernel = retyping.each_position(retyping.each_expression(kernel, in_expression), rest)
    kernel = retyping.each_slice(kernel, lambda s: m.Slice(s.tensor, rest(s.starts), rest(s.stops)))
    kernel = retyping.each_tensor(
        kernel, lambda t: retyping.resized(t, rest(m.tile_shape(t))) if len(t.shape) > 2 else t
    )
    return replace(kernel, buffers=tuple(replace(b, shape=rest(b.shape)) for b in kernel.buffers))
