"""The number formats. Scripts and the model name one by its `dtype`, which is its key here."""

from typing import NamedTuple


class Format(NamedTuple):
    tile_bytes: int
    # The significant bits that every result is owed.
    precision: int
    # Whether it needs registers of 32 bits, of which there are half as many.
    wide: bool = False
    # Where 16 neighbours in a row share an exponent, the bits of magnitude that each has.
    shared_bits: int = 0
    # The least and the greatest value, for a format of integers.
    limits: tuple[int, int] | None = None


# The format of a `fill` that names none, and of registers that are not wide.
DEFAULT_DTYPE = "bfloat16"
FORMATS = {
    DEFAULT_DTYPE: Format(tile_bytes=2048, precision=8),
    # The matrix unit cuts it to tf32. precision.py says where more is owed.
    "float32": Format(tile_bytes=4096, precision=11, wide=True),
    "bfloat8_b": Format(tile_bytes=1088, precision=8, shared_bits=7),
    "bfloat4_b": Format(tile_bytes=576, precision=8, shared_bits=3),
    "int32": Format(tile_bytes=4096, precision=32, wide=True, limits=(-(2**31), 2**31 - 1)),
    "uint32": Format(tile_bytes=4096, precision=32, wide=True, limits=(0, 2**32 - 1)),
    "uint16": Format(tile_bytes=2048, precision=16, limits=(0, 2**16 - 1)),
    "uint8": Format(tile_bytes=1024, precision=8, limits=(0, 2**8 - 1)),
}
BLOCK_FLOATS = tuple(dtype for dtype, form in FORMATS.items() if form.shared_bits)
# The others that every release has, and the rest. The name of each is also that of a feature.
OTHER_DTYPES = ("float32",)
RARE_DTYPES = tuple(dtype for dtype in FORMATS if dtype not in (DEFAULT_DTYPE, *OTHER_DTYPES))


def another_dtype(dtype: str) -> str:
    return OTHER_DTYPES[0] if dtype == DEFAULT_DTYPE else DEFAULT_DTYPE
