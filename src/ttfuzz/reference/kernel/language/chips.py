"""The chips that a kernel can be for, with the limits that decide what it may ask of a compiler.

The simulator has these facts from a table of its own, oracles/chips.py, which cites their sources.
"""

from collections.abc import Container
from typing import Literal, NamedTuple, TypeAlias

Arch: TypeAlias = Literal["blackhole", "wormhole"]


class Limits(NamedTuple):
    # As tt-lang spells the chip.
    name: str
    # What `grid="full"` gives.
    grid: tuple[int, int]
    # What tt-metal leaves of a node's L1.
    l1_bytes: int
    buffers: int


# The first is that of a kernel which names none.
CHIPS: dict[Arch, Limits] = {
    "blackhole": Limits("blackhole", (13, 10), 1_461_504, 64),
    "wormhole": Limits("wormhole_b0", (8, 8), 1_393_600, 32),
}
# A kernel has the feature of its chip, by which a trigger can name that.
CHIP_FEATURES: dict[str, str] = {arch: f"arch:{arch}" for arch in CHIPS}


def arch_in(features: Container[str]) -> str:
    """Empty for a program that is for no chip."""
    return next((arch for arch, feature in CHIP_FEATURES.items() if feature in features), "")
