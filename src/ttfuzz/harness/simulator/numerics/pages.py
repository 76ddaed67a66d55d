"""The forms of pages, and how a page of values lies in memory as bytes.

The chip moves bytes, whatever they mean. A whole page that keeps its form is passed on as values.
Anything else goes through `Bytes`, and is read as values again only by whoever needs them.
"""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from functools import cache, cached_property
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.numerics import shared_exponents
from ttfuzz.harness.simulator.numerics.formats import WORDS, Array, Format, format_of, widened
from ttfuzz.harness.simulator.numerics.tiles import EVERYWHERE, Mask, NotForStacks, Tainted, Tile
from ttfuzz.oracles.chips import Chip
from ttfuzz.oracles.compilation import CompiledBuffer, CompiledTensor
from ttfuzz.oracles.observation import Fault

FULL_TILE = (32, 32)
_FACE = 16
_POISON_BYTES = np.array([addresses.POISON_HALF], np.uint16).view(np.uint8)


@dataclass(frozen=True, slots=True, eq=False)
class Bytes:
    """Bytes in memory's order. The other fields are those of `Tainted`."""

    data: NDArray[np.uint8]
    mask: Mask
    blame: Callable[[], Fault] | None = None
    is_padding: bool = True

    def __getitem__(self, part: slice) -> Bytes:
        return Bytes(self.data[part], self.mask[part], self.blame, self.is_padding)

    @property
    def is_tainted(self) -> bool:
        return bool(self.mask.any())


# What a page holds. A tensor's page keeps the array type in which the tensor was given.
Data: TypeAlias = Tile | Bytes


@dataclass(frozen=True, eq=False)
class PageForm:
    """There is one object for each form, so forms are compared by identity."""

    format: Format
    shape: tuple[int, int]
    is_tiled: bool
    # The distance from one page to the next. A launch may state one that does not fit the shape.
    size: int

    @cached_property
    def used(self) -> int:
        return self.format.bytes_of(self.shape[0] * self.shape[1])

    def _in_memory_order(self, elements: NDArray[Any]) -> NDArray[Any]:
        """A tile lies as faces of up to 16x16, one after another."""
        rows, columns = self.shape
        if self.is_tiled:
            elements = elements.reshape(-1, min(rows, _FACE), columns // _FACE, _FACE)
        return elements.swapaxes(1, 2).flatten() if self.is_tiled else elements.flatten()

    def _in_rows(self, elements: NDArray[Any]) -> NDArray[Any]:
        rows, columns = self.shape
        if self.is_tiled:
            faces = elements.reshape(-1, columns // _FACE, min(rows, _FACE), _FACE)
            elements = faces.swapaxes(1, 2)
        return elements.reshape(self.shape)

    def bytes_of(self, data: Data) -> Bytes:
        if isinstance(data, Bytes):
            return data
        if isinstance(data, Tainted) and data.mask is EVERYWHERE:
            mask = np.ones(self.size, np.bool_)
            poison = np.tile(_POISON_BYTES, self.size)[: self.size]
            return Bytes(poison, mask, data.blame, data.is_padding)
        encoded, mask = np.zeros(self.size, np.uint8), np.zeros(self.size, np.bool_)
        values = data.values if isinstance(data, Tainted) else widened(data)
        if values.ndim > len(self.shape):
            raise NotForStacks
        encoded[: self.used] = self.format.encode(self._in_memory_order(values))
        if not isinstance(data, Tainted):
            return Bytes(encoded, mask)
        elements, bits = self._in_memory_order(data.mask), self.format.bits
        spread = np.repeat(elements, bits).reshape(-1, 8).max(1)
        mask[self.used - spread.size : self.used] = spread
        return Bytes(encoded, mask, data.blame, data.is_padding)

    def values_of(self, data: Data) -> Tile:
        if not isinstance(data, Bytes):
            return data if isinstance(data, Tainted) else widened(data)
        count, bits = self.shape[0] * self.shape[1], self.format.bits
        values = self._in_rows(self.format.decode(data.data[: self.used], count))
        first = self.used - count * bits // 8
        mask = np.repeat(data.mask[first : self.used], 8).reshape(count, bits).max(1)
        if first:
            mask |= np.repeat(data.mask[: count // shared_exponents.GROUP], shared_exponents.GROUP)
        if not mask.any():
            return values
        return Tainted(data.blame, values, self._in_rows(mask), data.is_padding)

    def unpacked(self, data: Data) -> Tile:
        """As a tile of 32x32. A smaller one fills the top left corner of a tile of zeros."""
        tile = self.values_of(data)
        if self.shape == FULL_TILE or (isinstance(tile, Tainted) and tile.mask is EVERYWHERE):
            return tile
        margins = [(0, whole - own) for whole, own in zip(FULL_TILE, self.shape, strict=True)]
        return _each_array(tile, lambda array: np.pad(array, margins))

    def cropped(self, tile: Tile) -> Tile:
        if isinstance(tile, Tainted) and tile.mask is EVERYWHERE:
            return tile
        return _each_array(tile, lambda array: array[: self.shape[0], : self.shape[1]].copy())

    def spliced(self, target: Data, at: int, new: Bytes) -> Bytes:
        """`target` with the bytes from `at` on replaced. What was never written is then padding."""
        old, part = self.bytes_of(target), slice(at, at + new.data.size)
        data, mask = old.data.copy(), old.mask.copy()
        data[part], mask[part] = new.data, False
        kept = Bytes(data, mask, old.blame, old.is_padding or old.blame is None or not mask.any())
        culprit = new if kept.is_padding and new.is_tainted else kept
        mask[part] = new.mask
        return Bytes(data, mask, culprit.blame, culprit.is_padding)

    def same(self, first: Data, second: Data) -> bool:
        """Whether nobody could tell which of the two a page holds."""
        if first is second:
            return True
        if isinstance(first, np.ndarray) and isinstance(second, np.ndarray):
            return first.tobytes() == second.tobytes()
        one, two = self.bytes_of(first), self.bytes_of(second)
        defined = ~one.mask
        return np.array_equal(one.mask, two.mask) and bool((one.data == two.data)[defined].all())


def _each_array(tile: Tile, change: Callable[[Any], Any]) -> Tile:
    values: Array = change(tile.values if isinstance(tile, Tainted) else tile)
    if isinstance(tile, Tainted) and (mask := change(tile.mask)).any():
        return Tainted(tile.blame, values, mask, tile.is_padding)
    return values


def joined(parts: list[Bytes]) -> Bytes:
    if len(parts) == 1:
        return parts[0]
    culprit = min(parts, key=lambda part: (not part.is_tainted, part.is_padding))
    data, mask = (np.concatenate([getattr(p, name) for p in parts]) for name in ("data", "mask"))
    return Bytes(data, mask, culprit.blame, culprit.is_padding)


page_form = cache(PageForm)
WORD = page_form(WORDS, (1, 1), False, 4)


def buffer_form(buffer: CompiledBuffer) -> PageForm:
    held_as, (rows, columns) = format_of(buffer.dtype), buffer.tile
    size = held_as.bytes_of(rows * columns) if buffer.page_bytes is None else buffer.page_bytes
    return page_form(held_as, (rows, columns), True, size)


def tensor_form(tensor: CompiledTensor, chip: Chip) -> PageForm:
    held_as, (rows, columns) = format_of(tensor.dtype), tensor.page_shape
    size = chip.aligned(held_as.bytes_of(rows * columns), tensor.memory)
    return page_form(held_as, (rows, columns), tensor.layout == "tile", size)
