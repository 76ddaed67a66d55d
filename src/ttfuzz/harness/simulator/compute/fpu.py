"""The matrix unit's arithmetic. Each operation takes unpacked operands and updates DST slots.

A cleared slot reads as the operation's identity. An operand may be a stack of tiles.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from ttfuzz.harness.simulator.compute.dst import Registers
from ttfuzz.harness.simulator.machine.streams import unsupported
from ttfuzz.harness.simulator.numerics.formats import Array, Rounding
from ttfuzz.harness.simulator.numerics.tiles import ZEROS, Tainted, Tile, apply

Slots = dict[int, Tile]
Operands = Sequence[Tile]


def _without_nan(operation: Callable[[Any, Any], Any]) -> Callable[[Array, Array], Array]:
    """This unit takes an infinity for 2^128, so that inf - inf and 0 * inf are zero."""

    def calculate(left: Array, right: Array) -> Array:
        result: Array = operation(left, right)
        # Cheaper than a search: a maximum is NaN if any element is.
        if math.isnan(result.flat[result.argmax()]):
            finite = (np.clip(tile.astype(np.float64), -_HUGE, _HUGE) for tile in (left, right))
            has_nan = np.isnan(result).any(_TILE, keepdims=True)
            result = np.where(has_nan, operation(*finite).astype(np.float32), result)
        return result

    return calculate


_HUGE = 2.0**128
_TILE = (-2, -1)
_add, _matmul = _without_nan(np.add), _without_nan(np.matmul)
# Indexed by the C++ enumerations.
BINARY = (_add, _without_nan(np.subtract), _without_nan(np.multiply))
ADD, SUB, MUL = range(3)
SUM, AVG, MAX = range(3)
REDUCE_ROW, REDUCE_COL, REDUCE_SCALAR = range(3)
DEST_TO_SRCA = 1
BROADCAST_ROW = 2
_REDUCE_AXES = (-1, -2, _TILE)
_ONES = np.ones((32, 32), np.float32)
_ROWS, _COLUMNS = np.indices((32, 32))
# Where a reduction leaves its result.
REDUCED: tuple[Array, ...] = tuple(
    where.astype(np.float32) for where in (_COLUMNS == 0, _ROWS == 0, _ROWS + _COLUMNS == 0)
)
BROADCASTS: tuple[Callable[[Array], Array] | None, ...] = (
    None,
    lambda tile: tile[..., :1].repeat(32, -1),
    lambda tile: tile[..., :1, :].repeat(32, -2),
    lambda tile: tile[..., :1, :1].repeat(32, -2).repeat(32, -1),
)


def transposed(tile: Array) -> Array:
    return tile.swapaxes(*_TILE).copy()


def _with_faces_swapped(tile: Array) -> Array:
    return tile.reshape(-1, 2, 16, 2, 16).swapaxes(1, 3).reshape(tile.shape)


# By whether the unpacker swaps the two middle faces, and whether it transposes each.
FACE_ORDERS: tuple[tuple[Callable[[Array], Array] | None, ...], ...] = (
    (None, lambda tile: _with_faces_swapped(transposed(tile))),
    (_with_faces_swapped, transposed),
)


def move(
    dst: Registers,
    slots: Slots,
    operands: Operands,
    slot: int,
    shuffle: Callable[[Array], Array] | None,
) -> None:
    """A copy, a transpose or a broadcast. The unpacker has done any rounding."""
    slots[slot] = apply(shuffle, operands[0], spread=shuffle) if shuffle else operands[0]


def binary(
    dst: Registers,
    slots: Slots,
    operands: Operands,
    slot: int,
    kind: int,
    accumulate: bool,
) -> None:
    result = apply(BINARY[kind], *operands)
    if accumulate and slot in slots:
        result = apply(_add, slots[slot], result)
    slots[slot] = dst.rounded(result)


def reuse(
    dst: Registers,
    slots: Slots,
    operands: Operands,
    slot: int,
    kind: int,
    side: int,
    rounding: Rounding,
) -> None:
    """A binary operation with one operand moved back from DST."""
    held = slots.get(slot, ZEROS)
    if rounding:
        held = apply(rounding, held)
    pair = (held, operands[0]) if side == DEST_TO_SRCA else (operands[0], held)
    slots[slot] = dst.rounded(apply(BINARY[kind], *pair))


def normalise(
    dst: Registers, slots: Slots, operands: Operands, slot: int, scale: float, epsilon: float
) -> None:
    """Divides the tiles by the root of their scaled sum of squares. It clears the other slots."""

    def inverse_root(*tiles: Array) -> Array:
        total = sum(np.square(tile, dtype=np.float64).sum(_TILE, keepdims=True) for tile in tiles)
        factor: Array = (_ONES / np.sqrt(scale * total + epsilon)).astype(np.float32)
        return factor

    factor = dst.rounded(apply(inverse_root, *operands, spread=lambda *m: _ONES * np.max(m)))
    slots.clear()
    for at, tile in enumerate(operands, slot):
        slots[at] = dst.rounded(apply(BINARY[MUL], tile, factor))


def _matmul_spread(left: Array, right: Array) -> Array:
    return left @ _ONES + _ONES @ right


def matmul(
    dst: Registers, slots: Slots, operands: Operands, first: int, rows: int, transpose: bool
) -> None:
    """Add the product of a column of `rows` tiles and a row of tiles to consecutive slots."""
    rights = operands[rows:]
    if transpose:
        rights = [apply(transposed, tile, spread=transposed) for tile in rights]
    slot = first
    for left in operands[:rows]:
        for right in rights:
            product = apply(_matmul, left, right, spread=_matmul_spread)
            if slot in slots:
                product = apply(_add, slots[slot], product)
            slots[slot] = dst.rounded(product)
            slot += 1


def reduce(
    dst: Registers,
    slots: Slots,
    operands: Operands,
    slot: int,
    pool: int,
    dim: int,
    rows: int,
    columns: int,
) -> None:
    """`rows` and `columns` are those of the scaler's tile."""
    data, scaler = operands
    axis, where = _REDUCE_AXES[dim], REDUCED[dim]
    # The chip takes its factors from the first row of each face.
    factors = (scaler.values if isinstance(scaler, Tainted) else scaler)[..., :rows:16, :columns]
    factor = factors[..., :1, :1]
    if not isinstance(scaler, Tainted) and (factors != factor).any():
        raise unsupported("reduce-scaler", "a reduction's scaler tile is not uniform")
    if dim == REDUCE_SCALAR:
        factor = factor * factor

    def pooled(values: Array, _: Array) -> Array:
        total = values.max(axis, keepdims=True) if pool == MAX else values.sum(axis, keepdims=True)
        return np.where(where, total * factor, ZEROS)

    def spread(values: Array, factors: Array) -> Array:
        result: Array = where * (values.sum(axis, keepdims=True) + factors[0, 0])
        return result

    def merged(held: Array, new: Array) -> Array:
        return np.where(where, np.maximum(held, new) if pool == MAX else held + new, held)

    result = apply(pooled, data, scaler, spread=spread)
    slots[slot] = dst.rounded(apply(merged, slots[slot], result) if slot in slots else result)
