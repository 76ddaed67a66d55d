"""The number formats. Scripts and the model name one by its `dtype`, which is its key here."""

from typing import NamedTuple


class Format(NamedTuple):
    tile_bytes: int
    # The significant bits that a result is owed.
    precision: int
    # Whether it needs registers of 32 bits, of which there are half as many.
    wide: bool = False


# The format of a `fill` that names none, and of registers that are not wide.
DEFAULT_DTYPE = "bfloat16"
FORMATS = {
    DEFAULT_DTYPE: Format(tile_bytes=2048, precision=8),
    # The matrix unit cuts it to tf32, so no more than that can be relied on.
    "float32": Format(tile_bytes=4096, precision=11, wide=True),
}
# Each is also the name of a feature.
OTHER_DTYPES = tuple(dtype for dtype in FORMATS if dtype != DEFAULT_DTYPE)


def another_dtype(dtype: str) -> str:
    """The one before it in the table, and for the first the last."""
    return [*FORMATS][[*FORMATS].index(dtype) - 1]
