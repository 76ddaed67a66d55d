"""The number formats, and how values are rounded into them. A new format is an entry of FORMATS."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.simulator.numerics import shared_exponents

Array: TypeAlias = NDArray[np.float32]
# None where nothing is lost.
Rounding: TypeAlias = Callable[[Array], Array] | None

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


def keep_high_byte(values: Array) -> Array:
    return (values.view(np.uint32) & np.uint32(0xFF000000)).view(np.float32)


def normalised(values: Array) -> Array:
    """With no NaN and no denormal, as the source registers give values back."""
    sizes = np.fmin(np.abs(values), np.float32(np.inf))
    return np.where(sizes < np.finfo(np.float32).tiny, np.float32(0), np.copysign(sizes, values))


def widened(elements: NDArray[Any]) -> Array:
    """Each element as the high bits of a 32-bit word, which is how a tile holds every format."""
    if elements.dtype == np.float32:
        return elements
    if elements.itemsize == 4:
        return elements.view(np.float32)
    words = elements.astype(np.uint32)
    words <<= np.uint32(32 - 8 * elements.itemsize)
    return words.view(np.float32)


def narrowed(values: Array, dtype: np.dtype[Any]) -> NDArray[Any]:
    """The opposite of `widened`, and always a copy."""
    if dtype.itemsize == 4:
        return values.view(dtype).copy()
    return (values.view(np.uint32) >> np.uint32(32 - 8 * dtype.itemsize)).astype(dtype)


@dataclass(frozen=True, eq=False)
class Format:
    # ttnn's name, and the value of DataFormat in C++.
    name: str
    code: int
    # An element's size in L1. Unless exponents are shared, these are the high bits of its word.
    bits: int
    # What the packer does to a 32-bit DST; what a typecast or an accumulation in L1 does.
    packed: Rounding = None
    converted: Rounding = None
    shares_exponents: bool = False
    integer: np.dtype[Any] | None = None

    def packing(self, *, from_32_bits: bool, precise: bool) -> Rounding:
        if self.shares_exponents:
            return partial(shared_exponents.packed, bits=self.bits, precise=precise)
        return self.packed if from_32_bits or self.bits < 16 else None

    def bytes_of(self, elements: int) -> int:
        exponents = shared_exponents.exponent_bytes(elements) if self.shares_exponents else 0
        return exponents + elements * self.bits // 8

    def encode(self, values: Array) -> NDArray[np.uint8]:
        if self.shares_exponents:
            return shared_exponents.encode(values, self.bits)
        return narrowed(values, np.dtype(f"u{self.bits // 8}")).view(np.uint8)

    def decode(self, data: NDArray[np.uint8], elements: int) -> Array:
        if self.shares_exponents:
            return shared_exponents.decode(data, elements, self.bits)
        return widened(data.view(f"u{self.bits // 8}"))


# Also stands for raw words, since it keeps every bit of them.
WORDS = Format("float32", 0, 32)
FORMATS = {
    entry.name: entry
    for entry in (
        WORDS,
        Format("bfloat16", 5, 16, round_bf16, round_bf16_even),
        Format("bfloat8_b", 6, 8, shares_exponents=True),
        Format("bfloat4_b", 7, 4, shares_exponents=True),
        Format("int32", 8, 32, integer=np.dtype(np.int32)),
        Format("uint32", 24, 32, integer=np.dtype(np.uint32)),
        Format("uint16", 9, 16, truncate_bf16, integer=np.dtype(np.uint16)),
        Format("uint8", 30, 8, keep_high_byte, integer=np.dtype(np.uint8)),
    )
}
BY_CODE = {f.code: f for f in FORMATS.values()}


def format_of(dtype: str) -> Format:
    return FORMATS[dtype.lower()]
