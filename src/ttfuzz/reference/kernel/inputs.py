"""The numbers that kernels are run on.

Each tile is its own window on one fixed stream of small integers, so a swapped, stale or
transposed tile cannot pass for the right one, and most results are exact in bfloat16. A tile's
pattern depends on its place alone, not on the tensor's shape, so a failure survives reduction.
"""

from collections.abc import Sequence
from functools import cache
from hashlib import shake_128

import numpy as np
from numpy.typing import NDArray

from ttfuzz.reference.kernel.model import TILE

# What an output holds before the run. Exact in bfloat16, and far from any result.
SENTINEL = -(2.0**40)

# No zeros, which would leave the domain of division and hide the other factor of a product.
_VALUES = np.array([1, 1, 1, 1, 2, 2, 3, 3, -1, -1, -1, -1, -2, -2, -3, -3], dtype=np.float32)
# Scales the last element of a float32 tile, which a detour through bfloat16 then changes.
_NOT_IN_BFLOAT16 = 257
_WINDOWS = 262_139
_STRIDES = (1_009, 30_011, 77_773, 123_457, 180_001)


@cache
def _windows() -> NDArray[np.float32]:
    stream = shake_128(b"ttfuzz").digest(_WINDOWS + TILE * TILE)
    values = _VALUES[np.frombuffer(stream, dtype=np.uint8) % len(_VALUES)]
    return np.lib.stride_tricks.sliding_window_view(values, TILE * TILE)


def pattern(tensor: int, tiles: Sequence[tuple[int, ...]], wide: bool) -> NDArray[np.float32]:
    """These tiles of the tensor at this position, as an array of shape (tiles, 32, 32)."""
    strides = np.resize(_STRIDES, len(tiles[0]))[::-1]
    starts = (np.array(tiles) @ strides + tensor * 50_021) % _WINDOWS
    rows: NDArray[np.float32] = _windows()[starts]
    if wide:
        rows[:, -1] *= _NOT_IN_BFLOAT16
    return rows.reshape(-1, TILE, TILE)
