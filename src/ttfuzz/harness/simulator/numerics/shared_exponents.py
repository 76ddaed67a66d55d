"""The formats in which 16 neighbours in a row share one exponent: bfloat8_b and bfloat4_b.

An element is a sign and a magnitude, `bits` wide together. The group's largest exponent scales it.
"""

import numpy as np
from numpy.typing import NDArray

GROUP = 16
_INFINITY = 0x7F80


def _split(
    values: NDArray[np.float32], bits: int, *, rounds_first: bool
) -> tuple[NDArray[np.int32], NDArray[np.int32]]:
    """Each group's exponent, and its elements. The packer's steps leave exact values alone."""
    halves = (values.view(np.uint32) >> 16).astype(np.int32).reshape(-1, GROUP)
    sizes = np.minimum(halves & 0x7FFF, _INFINITY)
    if rounds_first:
        sizes = (sizes + 1) & ~1
    exponents = sizes >> 7
    shared = exponents.max(1, keepdims=True)
    shift = np.minimum(shared - exponents, 8)
    rounded = np.minimum(((sizes & 127 | 128) + (1 << shift)) >> shift + 1, 127)
    magnitudes = np.where(exponents, rounded, 0) >> 8 - bits
    return shared, np.where(magnitudes, magnitudes | halves >> 15 << bits - 1, 0)


def _join(shared: NDArray[np.int32], elements: NDArray[np.int32], bits: int) -> NDArray[np.float32]:
    magnitudes = (elements & (1 << bits - 1) - 1).astype(np.float32)
    signed = np.where(elements >> bits - 1, -magnitudes, magnitudes)
    values: NDArray[np.float32] = np.ldexp(signed, shared - 127 - (bits - 2))
    return values


def packed(values: NDArray[np.float32], bits: int, *, precise: bool) -> NDArray[np.float32]:
    """Rounded to 7 significant bits unless `precise`, and again under the shared exponent.

    Both roundings take ties away from zero. A narrower format then drops its last bits.
    """
    return _join(*_split(values, bits, rounds_first=not precise), bits).reshape(values.shape)


def exponent_bytes(elements: int) -> int:
    return -(-elements // (16 * GROUP)) * 16


def encode(values: NDArray[np.float32], bits: int) -> NDArray[np.uint8]:
    """All the exponents come first. Of two elements in a byte, the first is the low one."""
    shared, elements = (part.ravel() for part in _split(values, bits, rounds_first=False))
    if bits == 4:
        elements = elements[::2] | elements[1::2] << 4
    padding = np.zeros(exponent_bytes(values.size) - shared.size, np.int32)
    return np.concatenate([shared, padding, elements]).astype(np.uint8)


def decode(data: NDArray[np.uint8], count: int, bits: int) -> NDArray[np.float32]:
    shared = data[: count // GROUP, None].astype(np.int32)
    elements = data[exponent_bytes(count) :].astype(np.int32)
    if bits == 4:
        elements = np.stack([elements & 15, elements >> 4], 1)
    return _join(shared, elements.reshape(-1, GROUP), bits).ravel()
