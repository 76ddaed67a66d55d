"""Tile values: what is computed on them, and poison.

A tile is an array of 32x32 words that nobody modifies, or a `Tainted` one. Its type is float32
whatever its format. Poison is no fault in itself: it spreads with the data, and is reported if it
reaches a tensor or a decision.

For nodes in lockstep, values are stacks with a tile for each node. A mask is the same for them all.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.numerics.formats import Array
from ttfuzz.oracles.observation import Fault

Mask: TypeAlias = NDArray[np.bool_]

ZEROS: Array = np.zeros((32, 32), np.float32)
EVERYWHERE: Mask = np.ones((32, 32), np.bool_)


class NotForStacks(Exception):
    """The nodes must run one by one."""


class Tainted:
    """A tile whose elements under `mask` are undefined; `blame` says where they came from.

    Padding is what a kernel left unset of a page that it wrote in part. Programs do that on
    purpose, so it may reach a tensor.
    """

    __slots__ = ("blame", "is_padding", "mask", "values")

    def __init__(
        self,
        blame: Callable[[], Fault] | None,
        values: Array = ZEROS,
        mask: Mask = EVERYWHERE,
        is_padding: bool = False,
    ) -> None:
        self.blame = blame
        self.values = values
        self.mask = mask
        self.is_padding = is_padding

    def marked(self) -> Array:
        """The values, with a NaN wherever they are undefined."""
        return np.where(self.mask, from_bits(addresses.POISON_HALF << 16), self.values)


Tile: TypeAlias = Array | Tainted
# The contents of a page that was never written or has been popped. Its reader takes the blame.
POISON = Tainted(None)


def poison_reached(blame: Callable[[], Fault], where: str) -> Fault:
    fault = blame()
    return replace(fault, message=f"{fault.message}; that data reaches {where}")


def from_bits(bits: int) -> np.float32:
    return np.uint32(bits).view(np.float32)


def apply(
    function: Callable[..., Array], *tiles: Tile, spread: Callable[..., Array] | None = None
) -> Tile:
    """`function` of the tiles, with their poison carried along.

    `spread` maps the operands' masks, as ones and zeros, to something that is nonzero wherever
    the result is undefined. Without it the function is taken to be elementwise.
    """
    for tile in tiles:
        if type(tile) is Tainted:
            break
    else:
        return function(*tiles)
    values = function(*(t.values if isinstance(t, Tainted) else t for t in tiles))
    masks = [t.mask.astype(np.float32) if isinstance(t, Tainted) else ZEROS for t in tiles]
    mask = (spread(*masks) if spread else np.sum(masks, axis=0)) != 0
    culprit = min((t for t in tiles if isinstance(t, Tainted)), key=lambda t: t.is_padding)
    return Tainted(culprit.blame, values, mask, culprit.is_padding) if mask.any() else values
