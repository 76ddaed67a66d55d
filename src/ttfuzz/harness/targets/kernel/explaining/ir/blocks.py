"""Operations on whole blocks, as the front end writes them.

A block is an array of tiles, or of the pages that hold them if it is a view of a buffer.
"""

from collections.abc import Callable
from functools import partial, reduce
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.compilers.dumps import Operation
from ttfuzz.harness.targets.kernel.explaining.ir import syntax, tiles
from ttfuzz.harness.targets.kernel.explaining.ir.queues import Page
from ttfuzz.harness.targets.kernel.explaining.ir.rules import UnsureError
from ttfuzz.harness.targets.kernel.explaining.ir.tiles import Tile

Block: TypeAlias = NDArray[Any]
# What MLIR has in place of a number that is given as an operand.
_DYNAMIC = -(2**63)


def made(shape: tuple[int, ...], element: Callable[[tuple[int, ...]], Any]) -> Block:
    block = np.empty(shape, object)
    for index in np.ndindex(shape):
        block[index] = element(index)
    return block


def contents(block: Block, op: Operation) -> Block:
    read = np.vectorize(lambda each: each.read(op) if isinstance(each, Page) else each, [object])
    return np.asarray(read(block))


def sliced(op: Operation, block: Block, given: list[int]) -> Block:
    dynamic = iter(given)
    offsets, sizes, strides = (
        [next(dynamic) if n == _DYNAMIC else n for n in syntax.numbers(op.attributes[name])]
        for name in ("static_offsets", "static_sizes", "static_strides")
    )
    if set(strides) != {1}:
        raise UnsureError("a slice with strides")
    ranges = tuple(slice(at, at + size) for at, size in zip(offsets, sizes, strict=True))
    return block[ranges].reshape(syntax.shape(op.types[0]))


def evaluate(op: Operation, operands: list[Block]) -> Block:
    name, shape = op.name.removeprefix("ttl."), syntax.shape(op.types[0])
    blocks = [contents(block, op) for block in operands]
    match name, blocks:
        case "transpose", [block] if block.ndim == 2:
            return made(shape, lambda at: tiles.transposed(block[at[::-1]], op))
        case "matmul", [left, right] if left.ndim == right.ndim == 2:
            return made(shape, partial(_product, op, left, right))
        case "block.broadcast", [block]:
            axes, spread = _axes(op, block.ndim)[1], np.broadcast_to(block, shape)
            return made(shape, lambda at: tiles.broadcast(spread[at], op, axes)) if axes else spread
        case "reduce", [block, scaler]:
            return made(shape, partial(_reduction, op, block, scaler.flat[0]))
        case _ if name in tiles.TILE_BY_TILE and all(b.shape == shape for b in blocks):
            return made(shape, lambda at: tiles.applied(name, op, *(b[at] for b in blocks)))
    raise UnsureError(op.name)


def _axes(op: Operation, rank: int) -> tuple[set[int], tuple[int, ...]]:
    """Those of the block, and those within a tile, which are the block's last two."""
    dims = {dim % rank for dim in syntax.numbers(op.attributes["dims"])}
    return dims, tuple(axis for axis in (0, 1) if rank - 2 + axis in dims)


def _product(op: Operation, left: Block, right: Block, at: tuple[int, ...]) -> Tile | None:
    column = right[at[1]] if "transpose_rhs" in op.attributes else right[:, at[1]]
    pairs = zip(left[at[0]], column, strict=True)
    return reduce(lambda total, pair: tiles.product(op, total, *pair), pairs, None)


def _reduction(op: Operation, block: Block, scaler: Tile, at: tuple[int, ...]) -> Tile | None:
    dims, axes = _axes(op, block.ndim)
    if len(axes) != len(dims):
        raise UnsureError("a reduction over a leading dimension")
    line = block[tuple(slice(None) if dim in dims else n for dim, n in enumerate(at))]
    return reduce(lambda total, tile: tiles.reduced(op, total, tile, scaler, axes), line.flat, None)
