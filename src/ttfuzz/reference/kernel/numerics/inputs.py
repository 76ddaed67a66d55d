"""The numbers that kernels are run on.

Each tile is its own window on one fixed stream of small integers, so a swapped, stale or
transposed tile cannot pass for the right one, and most results are exact in bfloat16. A tile's
pattern depends on its place alone, not on the tensor's shape, so a failure survives reduction.
"""

from collections.abc import Collection
from functools import cache
from hashlib import shake_128
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.model import TILE

# What an output holds before the run. Exact in bfloat16, and far from any result.
SENTINEL = -(2.0**40)
_INTEGER_SENTINEL = 111

# No zeros, which would leave the domain of division and hide the other factor of a product.
VALUES = np.array([1, 1, 1, 1, 2, 2, 3, 3, -1, -1, -1, -1, -2, -2, -3, -3], dtype=np.float32)
# Scales the last element of a float32 tile, which a detour through bfloat16 then changes.
_NOT_IN_BFLOAT16 = 257
# The two before it lie just under a step of tf32, so that a cut to that loses as much as it can.
_TF32_STEP, _LAST_PLACE = 2.0**-10, 2.0**-23
_WINDOWS = 262_139
_STRIDES = (1_009, 30_011, 77_773, 123_457, 180_001)


@cache
def _windows() -> NDArray[np.float32]:
    stream = shake_128(b"ttfuzz").digest(_WINDOWS + TILE * TILE)
    values = VALUES[np.frombuffer(stream, dtype=np.uint8) % len(VALUES)]
    return np.lib.stride_tricks.sliding_window_view(values, TILE * TILE)


def pattern(
    position: int,
    shape: m.Shape,
    dtype: str,
    tile: tuple[int, int] = m.FULL_TILE,
    wide: bool = False,
    ones: Collection[tuple[int, tuple[int, ...]]] = (),
) -> NDArray[Any]:
    """The tensor at this position, of this shape in tiles, as an array (tiles, rows, columns)."""
    places = np.indices(shape).reshape(len(shape), -1).T
    starts = (places @ np.resize(_STRIDES, len(shape))[::-1] + position * 50_021) % _WINDOWS
    rows: NDArray[Any] = _windows()[starts]
    if tile != m.FULL_TILE:
        rows = rows[:, np.arange(tile[0] * tile[1]) % TILE**2]
    if limits := FORMATS[dtype].limits:
        rows = (rows if limits[0] else np.abs(rows)).astype(dtype)
    elif wide:
        rows[:, -1] *= _NOT_IN_BFLOAT16
        if rows.shape[1] > 2:
            fine = 1 + _TF32_STEP - (2 * (starts % 1021) + 1) * _LAST_PLACE
            rows[:, -3], rows[:, -2] = fine, -fine
    rows[[np.ravel_multi_index(index, shape) for at, index in ones if at == position]] = 1
    return np.ascontiguousarray(rows).reshape(-1, *tile)


def blank(tiles: int, dtype: str, tile: tuple[int, int]) -> NDArray[Any]:
    if FORMATS[dtype].limits:
        return np.full((tiles, *tile), _INTEGER_SENTINEL, dtype)
    return np.full((tiles, *tile), SENTINEL, np.float32)


def numbers(tiles: NDArray[Any], dtype: str) -> NDArray[Any]:
    """Tiles of a tensor as float64 for integers, and as float32 for all else.

    The 16-bit floats may come as the high halves of their words.
    """
    if FORMATS[dtype].limits:
        return tiles.astype(np.float64)
    if tiles.dtype == np.uint16:
        words: NDArray[np.uint32] = np.left_shift(tiles, 16, dtype=np.uint32)
        return words.view(np.float32)
    return tiles
