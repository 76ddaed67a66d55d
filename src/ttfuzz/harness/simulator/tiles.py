"""Tile values: number formats, rounding, the byte layout in L1, and poison.

A tile is a float32 array of 32x32 that nobody modifies, or a `Tainted` one. Poison is no fault
in itself: it spreads with the data, and is reported if it reaches a tensor or a decision.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.simulator.streams import Violation
from ttfuzz.oracles.observation import Fault

Array: TypeAlias = NDArray[np.float32]
Mask: TypeAlias = NDArray[np.bool_]
Halves: TypeAlias = NDArray[np.uint16]
Rounding: TypeAlias = Callable[[Array], Array] | None

# A format is known by the size of its tile in bytes.
BF16 = 2048
FP32 = 4096
FORMATS = {"bfloat16": BF16, "float32": FP32}
FORMAT_NAMES = {size: name for name, size in FORMATS.items()}

ZEROS: Array = np.zeros((32, 32), np.float32)
EVERYWHERE: Mask = np.ones((32, 32), np.bool_)


class Tainted:
    """A tile whose elements under `mask` are undefined; `blame` says where they came from."""

    __slots__ = ("blame", "mask", "values")

    def __init__(
        self, blame: Callable[[], Fault] | None, values: Array = ZEROS, mask: Mask = EVERYWHERE
    ) -> None:
        self.blame = blame
        self.values = values
        self.mask = mask


Tile: TypeAlias = Array | Tainted
# The contents of a page that was never written or has been popped. Its reader takes the blame.
POISON = Tainted(None)


def poison_reached(blame: Callable[[], Fault], where: str) -> Violation:
    fault = blame()
    return Violation(replace(fault, message=f"{fault.message}; that data reaches {where}"))


# Whole tiles, because numpy combines two arrays faster than an array and a scalar.
_HALF_BF16 = np.full((32, 32), 0x8000, np.uint32)
_KEEP_BF16 = np.full((32, 32), 0xFFFF0000, np.uint32)
_KEEP_TF32 = np.full((32, 32), 0xFFFFE000, np.uint32)


def round_bf16(values: Array) -> Array:
    """To nearest, ties away from zero, as the packer rounds."""
    bits = values.view(np.uint32) + _HALF_BF16
    bits &= _KEEP_BF16
    return bits.view(np.float32)


def round_bf16_even(values: Array) -> Array:
    bits = values.view(np.uint32)
    odd = bits >> np.uint32(16) & np.uint32(1)
    rounded: NDArray[np.uint32] = (bits + np.uint32(0x7FFF) + odd) & _KEEP_BF16
    return rounded.view(np.float32)


def truncate_bf16(values: Array) -> Array:
    return (values.view(np.uint32) & _KEEP_BF16).view(np.float32)


def truncate_tf32(values: Array) -> Array:
    return (values.view(np.uint32) & _KEEP_TF32).view(np.float32)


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
    return Tainted(tile.blame, values, mask) if mask.any() else values


def same(first: Tile, second: Tile) -> bool:
    if isinstance(first, Tainted) or isinstance(second, Tainted):
        return all(isinstance(t, Tainted) and t.mask.all() for t in (first, second))
    return first is second or first.tobytes() == second.tobytes()


def _by_faces(elements: NDArray[np.generic]) -> NDArray[np.generic]:
    """L1 holds a tile as four faces of 16x16, one after another."""
    return elements.reshape(2, 16, 2, 16).swapaxes(1, 2).flatten()


def to_l1(tile: Tile, size: int) -> tuple[Halves, Mask]:
    """A new copy of the tile as 16-bit words in L1's order, and which of them are poison."""
    halves = _by_faces(tile.values if isinstance(tile, Tainted) else tile).view(np.uint16)
    if size == BF16:
        halves = halves[1::2].copy()
    if not isinstance(tile, Tainted):
        return halves, np.zeros(size // 2, np.bool_)
    return halves, np.repeat(_by_faces(tile.mask).view(np.bool_), size // BF16)


def from_l1(halves: Halves, poison: Mask, blame: Callable[[], Fault] | None) -> Tile:
    if halves.size == BF16 // 2:
        bits = halves.astype(np.uint32) << np.uint32(16)
    else:
        bits, poison = halves.view(np.uint32), poison[::2] | poison[1::2]
    values = bits.reshape(2, 2, 16, 16).swapaxes(1, 2).reshape(32, 32).view(np.float32)
    if not poison.any():
        return values
    return Tainted(blame, values, poison.reshape(2, 2, 16, 16).swapaxes(1, 2).reshape(32, 32))


def splice(
    target: Tile, target_size: int, at: int, halves: Halves, poison: Mask, source: Tile | None
) -> Tile:
    """`target` with the words from byte `at` on replaced. `source` answers for new poison."""
    words, mask = to_l1(target, target_size)
    span = slice(at // 2, at // 2 + halves.size)
    words[span], mask[span] = halves, poison
    culprit = source if poison.any() else target
    return from_l1(words, mask, culprit.blame if isinstance(culprit, Tainted) else None)
