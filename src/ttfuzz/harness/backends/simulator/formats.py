"""The number formats, and how values are rounded into them. A new format is an entry of FORMATS."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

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


@dataclass(frozen=True, eq=False)
class Format:
    # ttnn's name, and the value of DataFormat in C++.
    name: str
    code: int
    # L1 holds this many of the high bits of an element's 32-bit word.
    bits: int
    # What the packer does to a 32-bit DST; what a typecast or an accumulation in L1 does.
    packed: Rounding = None
    converted: Rounding = None

    @property
    def tile_bytes(self) -> int:
        return 128 * self.bits


# Also stands for raw words, since it keeps every bit of them.
WORDS = Format("float32", 0, 32)
FORMATS = {f.name: f for f in (WORDS, Format("bfloat16", 5, 16, round_bf16, round_bf16_even))}
BY_CODE = {f.code: f for f in FORMATS.values()}


def format_of(dtype: str) -> Format:
    return FORMATS[dtype.lower()]
