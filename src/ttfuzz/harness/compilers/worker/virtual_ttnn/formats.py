"""Number formats: their sizes, and how ttnn rounds a value on its way into one."""

from collections.abc import Sequence
from typing import Any

import torch
import ttnn

from .patching import NotModelled

TILE = 32
# The formats in which 16 neighbours share an exponent, and the bits of each one's magnitude.
BLOCK_FLOATS = {"bfloat8_b": 7, "bfloat4_b": 3}
SHARING = 16
_L1_ALIGNMENT = 16
# Every value of a block float is also one of bfloat16.
_HELD_AS = {
    **dict.fromkeys(("bfloat16", *BLOCK_FLOATS), torch.bfloat16),
    **{name: getattr(torch, name) for name in ("float32", "int32", "uint32", "uint16", "uint8")},
}
_NEAREST = {
    **{held: name for name, held in _HELD_AS.items() if name not in BLOCK_FLOATS},
    torch.float16: "bfloat16",
    torch.float64: "float32",
    torch.int64: "uint32",
    torch.int16: "uint16",
}


def dtype_name(dtype: Any) -> str:
    """The name under which ttnn exports a dtype, such as bfloat16."""
    return str(dtype).rpartition(".")[2].lower()


def held_as(dtype: Any) -> torch.dtype:
    if (name := dtype_name(dtype)) not in _HELD_AS:
        raise NotModelled(f"the dtype {name}")
    held: torch.dtype = _HELD_AS[name]
    return held


def is_block_float(dtype: Any) -> bool:
    return dtype_name(dtype) in BLOCK_FLOATS


def nearest_dtype(dtype: torch.dtype) -> Any:
    if dtype not in _NEAREST:
        raise NotModelled(f"a tensor of {dtype} with no ttnn dtype given")
    return getattr(ttnn, _NEAREST[dtype])


def tile_bytes(dtype: Any, tile: Sequence[int] = (TILE, TILE)) -> int:
    elements = tile[0] * tile[1]
    if bits := BLOCK_FLOATS.get(dtype_name(dtype)):
        exponents = elements // SHARING
        return elements * (bits + 1) // 8 + exponents + -exponents % _L1_ALIGNMENT
    return elements * held_as(dtype).itemsize


def rounded(values: torch.Tensor, dtype: Any) -> torch.Tensor:
    """For a block float, the last dimension must be whole tiles."""
    held = held_as(dtype)
    if bits := BLOCK_FLOATS.get(dtype_name(dtype)):
        # In slices, since the work takes several words an element.
        blocks = torch.split(values.reshape(-1, SHARING), 1 << 16)
        parts = [_sharing_exponents(part.float(), bits).to(held) for part in blocks]
        return torch.cat(parts).reshape(values.shape)
    if held.is_floating_point or values.dtype == held:
        return values.to(held)
    if held == torch.uint16 and values.is_floating_point():
        values = values.float().clamp(0, 0xFFFF)
    return values.to(torch.int64).to(held)


def _sharing_exponents(blocks: torch.Tensor, bits: int) -> torch.Tensor:
    """Bits below the largest value's 24 are cut off, and the rest is rounded to even."""
    words = blocks.contiguous().view(torch.int32)
    exponents = words >> 23 & 0xFF
    shared = exponents.amax(-1, keepdim=True)
    aligned = (words & 0x7F_FFFF | 0x80_0000) >> (shared - exponents).clamp(max=31)
    steps = (aligned / 2.0 ** (24 - bits)).round().clamp(max=2**bits - 1) * (exponents > 0)
    magnitudes = steps / 2.0 ** (bits - 1) * (shared << 23).view(torch.float32)
    signed = torch.where(words < 0, -magnitudes, magnitudes)
    return torch.where(steps == 0, 0.0, signed)
