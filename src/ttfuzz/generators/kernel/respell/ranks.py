"""Blocks and tensors of three and four dimensions, made from those of a kernel that has two."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from math import prod
from typing import TypeVar

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build.policy import Odds, Policy
from ttfuzz.generators.kernel.rewriting import (
    each_op,
    each_position,
    each_shape,
    each_slice,
    each_statement,
    each_tensor,
    resized,
)
from ttfuzz.generators.kernel.syntax import op
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations, tree

T = TypeVar("T")

_RANKS = {"rank-3-block": 3, "rank-4-block": 4}
_ONLY_IN_TWO_DIMENSIONS = (*operations.REDUCTIONS, *operations.MATMULS, "transpose")


def adjust(policy: Policy, choices: Choices) -> Policy:
    if policy.switches.isdisjoint(_RANKS):
        return policy
    if "unmerged-held-blocks" not in policy:
        policy = policy.without("held-blocks")
    return policy.without(*(f"op:{name}" for name in _ONLY_IN_TWO_DIMENSIONS))


def rewrite(kernel: m.Kernel, choices: Choices, policy: Policy) -> m.Kernel:
    if ranks := [rank for switch, rank in _RANKS.items() if switch in policy]:
        is_free = "tiles-past-second-dimension" in policy
        kernel = _lifted(kernel, choices, choices.pick(ranks), is_free)
    if "rank-4-tensor" in policy:
        for tensor in kernel.tensors:
            if len(tensor.shape) < 4 and choices.chance(Odds.use):
                kernel = _with_batches(kernel, tensor, choices)
    return kernel


def _lifted(kernel: m.Kernel, choices: Choices, rank: int, is_free: bool) -> m.Kernel:
    """The rows and columns of all blocks become two of more dimensions.

    Unless it `is_free`, a block has several tiles only in its first two.
    """
    long = [axis for axis in (0, 1) if any(buffer.shape[axis] > 1 for buffer in kernel.buffers)]
    pairs = combinations(range(rank), 2)
    places = choices.pick([pair for pair in pairs if is_free or all(pair[i] < 2 for i in long)])
    sizes = [1] * rank
    if others := [d for d in range(rank if is_free else 2) if d not in places]:
        sizes[choices.pick(others)] = choices.pick((1, 2, 2, 3))
    starts = [choices.integer(0, 1) for _ in sizes]
    ends = [start + size for start, size in zip(starts, sizes, strict=True)]
    stops = [m.Const(end) if size > 1 else None for size, end in zip(sizes, ends, strict=True)]

    def spread(old: Sequence[T], new: Sequence[T]) -> tuple[T, ...]:
        kept = dict(zip(places, old[-2:], strict=True))
        return (*old[:-2], *(kept.get(place, each) for place, each in enumerate(new)))

    def in_slice(tiles: m.Slice) -> m.Slice:
        firsts = spread(tiles.starts, list(map(m.Const, starts)))
        return m.Slice(tiles.tensor, firsts, spread(tiles.stops, stops))

    def in_dims(call: m.Op) -> m.Op:
        dims = (places[dim] - rank * (dim < 0) for dim in call.dims)
        return replace(call, dims=tuple(dims)) if call.shape else call

    def in_position(position: tuple[m.Expr, ...]) -> tuple[m.Expr, ...]:
        """Only the last two dimensions are counted in elements."""
        pairs = zip(position, places, strict=True)
        counted = [each if place >= rank - 2 else op("//", each, m.TILE) for each, place in pairs]
        return spread(counted, [m.Const(size - 1) for size in sizes])

    kernel = each_position(each_op(each_slice(kernel, in_slice), in_dims), in_position)
    kernel = each_statement(
        kernel, m.Release, lambda s: (replace(s, tiles=s.tiles and s.tiles * prod(sizes)),)
    )
    kernel = each_shape(kernel, lambda shape: spread(shape, sizes))
    return each_tensor(kernel, lambda tensor: resized(tensor, spread(m.tile_shape(tensor), ends)))


def _with_batches(kernel: m.Kernel, tensor: m.Tensor, choices: Choices) -> m.Kernel:
    """Leading dimensions, which each slice drops by a constant or by one of its own indices."""
    sizes = choices.pick(((2, 3), (3, 2), (1, 2), (2, 1)))[len(tensor.shape) - 2 :]

    def index(tiles: m.Slice, size: int) -> m.Expr:
        varying = [start for start in tiles.starts if tree.names_in(start)]
        if varying and choices.chance(Odds.use):
            return op("%", choices.pick(varying), size)
        return m.Const(choices.integer(0, size - 1))

    def in_slice(tiles: m.Slice) -> m.Slice:
        if tiles.tensor != tensor.name:
            return tiles
        starts = (*(index(tiles, size) for size in sizes), *tiles.starts)
        return m.Slice(tiles.tensor, starts, (None,) * len(sizes) + tiles.stops)

    larger = replace(tensor, shape=(*sizes, *tensor.shape))
    kernel = each_tensor(kernel, lambda each: larger if each == tensor else each)
    return each_slice(kernel, in_slice)
