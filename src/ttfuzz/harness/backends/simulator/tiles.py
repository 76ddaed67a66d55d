"""Tile values: poison, and the byte layout in L1.

A tile is a float32 array of 32x32 that nobody modifies, or a `Tainted` one. Poison is no fault
in itself: it spreads with the data, and is reported if it reaches a tensor or a decision.
"""

from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.backends.simulator.formats import Array, Format
from ttfuzz.harness.backends.simulator.streams import Violation
from ttfuzz.oracles.observation import Fault

Mask: TypeAlias = NDArray[np.bool_]
Halves: TypeAlias = NDArray[np.uint16]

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


def _by_faces(elements: NDArray[Any], *, undo: bool = False) -> NDArray[Any]:
    """L1 holds a tile as four faces of 16x16, one after another."""
    if undo:
        return elements.reshape(2, 2, 16, 16).swapaxes(1, 2).reshape(32, 32)
    return elements.reshape(2, 16, 2, 16).swapaxes(1, 2).flatten()


def to_l1(tile: Tile, held_as: Format) -> tuple[Halves, Mask]:
    """A new copy of the tile as 16-bit words in L1's order, and which of them are poison."""
    values, mask = (tile.values, tile.mask) if isinstance(tile, Tainted) else (tile, ~EVERYWHERE)
    kept = held_as.bits // 16
    halves = _by_faces(values).view(np.uint16).reshape(-1, 2)[:, -kept:]
    return halves.flatten(), np.repeat(_by_faces(mask), kept)


def splice(
    target: Tile, held_as: Format, at: int, halves: Halves, poison: Mask, source: Tile | None
) -> Tile:
    """`target` with the words from byte `at` on replaced. `source` answers for new poison."""
    words, mask = to_l1(target, held_as)
    span = slice(at // 2, at // 2 + halves.size)
    words[span], mask[span] = halves, poison
    bits = words.view(f"u{held_as.bits // 8}").astype(np.uint32) << np.uint32(32 - held_as.bits)
    values = _by_faces(bits, undo=True).view(np.float32)
    if not mask.any():
        return values
    culprit = source if poison.any() else target
    blame = culprit.blame if isinstance(culprit, Tainted) else None
    return Tainted(blame, values, _by_faces(mask.reshape(1024, -1).max(1), undo=True))
