"""What a compiled program costs, in the measures by which two builds are set side by side."""

from collections.abc import Mapping
from enum import StrEnum
from typing import TypeAlias


class Measure(StrEnum):
    L1 = "l1"
    NOC_BYTES = "noc-bytes"
    NOC_TRANSFERS = "noc-transfers"
    BARRIERS = "barriers"
    INITS = "inits"
    DST_SECTIONS = "dst-sections"
    TILE_OPERATIONS = "tile-operations"
    CODE_SIZE = "code-size"
    COMPILE_TIME = "compile-time"

    @property
    def words(self) -> str:
        return _WORDS[self]

    def amount(self, value: float) -> str:
        if self is Measure.COMPILE_TIME:
            return f"{value * 1000:,.0f} ms" if value < 1 else f"{value:,.1f} s"
        in_bytes = self in (Measure.L1, Measure.NOC_BYTES, Measure.CODE_SIZE)
        return f"{value:,.0f}{' bytes' * in_bytes}"


_WORDS = {
    Measure.L1: "L1 use",
    Measure.NOC_BYTES: "NoC traffic",
    Measure.NOC_TRANSFERS: "NoC transfers",
    Measure.BARRIERS: "barriers",
    Measure.INITS: "inits",
    Measure.DST_SECTIONS: "DST sections",
    Measure.TILE_OPERATIONS: "tile operations",
    Measure.CODE_SIZE: "estimated code size",
    Measure.COMPILE_TIME: "compile time",
}

# Counts, bytes, and seconds of CPU. A measure that was not taken is absent.
Costs: TypeAlias = Mapping[Measure, float]
