"""Holds the tensors that a backend gave against those that the reference expects."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ttfuzz.oracles.observation import Contents
from ttfuzz.reference.kernel.language.errors import Site
from ttfuzz.reference.kernel.numerics.inputs import numbers

if TYPE_CHECKING:
    from ttfuzz.reference.kernel.numerics.expectation import ExpectedTensor


_NEGLIGIBLE = 2.0**-80


def percentage(width: float) -> str:
    return (
        "over ±100%" if width >= 1 else f"±{max(100 * width, 0.0001):.2g}%".replace("1e+02", "99")
    )


class Found(NamedTuple):
    difference: str
    evidence: str = ""
    # Why there is no evidence, if there is none.
    why_none: str = ""
    # The statement that made the first wrong tile.
    site: Site | None = None
    # See `Comparison.width`.
    bound: float = 0.0


def wrong_elements(got: Contents, value: Contents, bound: Contents | None) -> Contents:
    with np.errstate(invalid="ignore", over="ignore"):
        wrong: Contents = got != value if bound is None else ~(np.abs(got - value) <= bound)
    if wrong.any():
        # What was only moved may be an infinity or a NaN.
        wrong &= (got != value) & ~(np.isnan(got) & np.isnan(value))
        wrong &= bound is None or np.isfinite(bound)
    return wrong


@dataclass
class Comparison:
    """Takes whole tensors, or their parts one after another."""

    exact: int = 0
    bounded: int = 0
    # Over the bounded elements: the sum of their bounds, and of their sizes.
    bounds: float = 0.0
    sizes: float = 0.0
    tiles: int = 0
    wrong_tiles: int = 0
    # The first wrong element, in words, and the index of its tile.
    first: str = ""
    first_tile: tuple[int, ...] = ()

    def add(self, expected: "ExpectedTensor", observed: Contents) -> None:
        value, bound = expected.value, expected.bound
        got = numbers(observed.reshape(expected.before.shape)[expected.written], expected.dtype)
        if bound is None:
            self.exact += value.size
        else:
            is_bounded = (bound > 0) & (bound < np.inf)
            self.exact += int(np.count_nonzero(bound == 0))
            self.bounded += (count := int(np.count_nonzero(is_bounded)))
            parts = (
                (bound, value) if count == bound.size else (bound[is_bounded], value[is_bounded])
            )
            self.bounds += float(parts[0].sum(dtype=np.float64))
            self.sizes += float(np.abs(parts[1]).sum(dtype=np.float64))
        self.tiles += len(got)
        if (wrong := wrong_elements(got, value, bound)).any():
            self.wrong_tiles += int(wrong.any((1, 2)).sum())
            if not self.first:
                self._describe(expected, got, *(int(axis[0]) for axis in np.nonzero(wrong)))

    def _describe(
        self, expected: "ExpectedTensor", got: Contents, tile: int, row: int, column: int
    ) -> None:
        place, index = int(expected.written[tile]), (tile, row, column)
        bound = 0 if expected.bound is None else expected.bound[index]
        before = numbers(expected.before[place], expected.dtype)
        looks_right = f"{got[index]:.6g}" == f"{expected.value[index]:.6g}"
        digits = 10 if got.dtype == np.float64 or looks_right else 6
        untouched = np.array_equal(got[tile], before)
        found = "was never written" if untouched else f"has {got[index]:.{digits}g}"
        self.first_tile = tile_index(place, expected.tile_shape)
        self.first = (
            f"{tile_name(expected.name, self.first_tile)} {found} at [{row}, {column}], "
            f"where {expected.value[index]:.{digits}g}{f' ± {bound:.2g}' * bool(bound)} belongs"
        )

    @property
    def difference(self) -> str:
        """In words, or "" if there is none."""
        return self.first and f"{self.first}; {self.wrong_tiles} of {self.tiles} tiles are wrong"

    @property
    def width(self) -> float:
        """The mean bound as a part of the mean size. A zero's bound is only for tiny numbers."""
        return self.bounds / (self.sizes + self.bounded * _NEGLIGIBLE) if self.bounded else 0.0

    @property
    def evidence(self) -> str:
        """In words, or "" if no element was compared."""
        within = f"lie within their error bounds, of {percentage(self.width)} on average"
        counts = {"equal the reference": self.exact, within: self.bounded}
        return ", and ".join(f"{n:,} elements {what}" for what, n in counts.items() if n)


def compare(expected: Sequence["ExpectedTensor"], observed: Sequence[Contents]) -> Found:
    comparison, difference = Comparison(), ""
    for tensor, after in zip(expected, observed, strict=True):
        comparison.add(tensor, after)
        difference = (
            difference
            or comparison.difference
            or stray_write(tensor.name, tensor.tile_shape, tensor.before, after, tensor.written)
        )
    writes = any(len(tensor.written) for tensor in expected)
    why = "no result is defined on our inputs" if writes else "it writes no tensor"
    return Found(difference, comparison.evidence, why, bound=comparison.width)


def stray_write(
    name: str, tile_shape: tuple[int, ...], before: Contents, after: Contents, written: Contents
) -> str:
    """In words, or "" if all tiles but those `written` have kept every bit."""
    if after is before or len(written) == len(before):
        return ""
    words = np.dtype(f"u{before.itemsize}")
    changed = (after.reshape(before.shape).view(words) != before.view(words)).any((1, 2))
    changed[written] = False
    if not changed.any():
        return ""
    first = tile_name(name, tile_index(int(changed.argmax()), tile_shape))
    return f"{first} was written, and should not be"


def tile_index(place: int, tile_shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(map(int, np.unravel_index(place, tile_shape)))


def tile_name(tensor: str, index: tuple[int, ...]) -> str:
    return f"tile {tensor}{list(index)}"
