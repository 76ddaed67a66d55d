"""What a compiled program costs, in the measures by which two builds are set side by side."""

from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple, TypeAlias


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

    @property
    def is_counted(self) -> bool:
        """Whether it follows from the compiler's output, and so is the same every time."""
        return self is not Measure.COMPILE_TIME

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


class Limit(NamedTuple):
    """The ratios to the baseline's cost from which a loss is gross."""

    # In one program, and in many.
    alone: float
    broad: float
    # A smaller rise is never gross, whatever its ratio.
    floor: float


# Above what tt-lang's releases have done to each other: see benchmarks/costs.py. A gate aims at
# the change, so a mend that adds a signal, a barrier or an init can be broad: those get more room.
_LIMITS = {
    Measure.L1: Limit(4, 1.5, 4096),
    Measure.NOC_BYTES: Limit(3, 1.5, 4096),
    Measure.NOC_TRANSFERS: Limit(4, 2, 4),
    Measure.BARRIERS: Limit(4, 2, 4),
    Measure.INITS: Limit(4, 2, 8),
    Measure.DST_SECTIONS: Limit(4, 1.5, 4),
    Measure.TILE_OPERATIONS: Limit(4, 1.5, 8),
    Measure.CODE_SIZE: Limit(4, 1.5, 1024),
    Measure.COMPILE_TIME: Limit(4, 2, 0.03),
}


def limit_of(measure: Measure, accepted: Costs) -> Limit:
    """`accepted` has the ratios below which a loss is to pass."""
    (alone, broad, floor), least = _LIMITS[measure], accepted.get(measure, 0)
    return Limit(max(alone, least), max(broad, least), floor)


class Comparison(NamedTuple):
    """One program's costs on two builds, in the same measures."""

    baseline: Costs
    compiler: Costs

    def ratio(self, measure: Measure) -> float:
        """A count of none is taken as one, so that each ratio is a number."""
        return (self.compiler[measure] or 1) / (self.baseline[measure] or 1)

    def loses(self, measure: Measure, ratio: float) -> bool:
        if measure not in self.compiler:
            return False
        rise = self.compiler[measure] - self.baseline[measure]
        return rise >= _LIMITS[measure].floor and self.ratio(measure) >= ratio

    def joined(self, other: "Comparison") -> "Comparison":
        return Comparison({**self.baseline, **other.baseline}, {**self.compiler, **other.compiler})

    def table(self) -> str:
        rows: list[tuple[str, ...]] = [("", "baseline", "compiler")]
        rows += [
            (m.words, *(m.amount(side[m]) for side in self)) for m in Measure if m in self.compiler
        ]
        return "\n".join(f"{words:20}{old:>18}{new:>18}" for words, old, new in rows)
