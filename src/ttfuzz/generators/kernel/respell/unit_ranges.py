"""A slice's extent of one tile, written as the range `r:r + 1` or as the index `r`."""

from dataclasses import replace

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.rewriting import each_slice
from ttfuzz.generators.kernel.syntax import plus
from ttfuzz.reference.kernel.language import model as m

_WIDENED = 0.7


def with_unit_ranges(kernel: m.Kernel, choices: Choices) -> m.Kernel:
    """Only in dimensions that every block has: the others must be indices."""
    rank = min((len(buffer.shape) for buffer in kernel.buffers), default=0)

    def widened(tiles: m.Slice) -> m.Slice:
        stops = [*tiles.stops]
        for axis in range(max(len(stops) - rank, 0), len(stops)):
            if stops[axis] is None and choices.chance(_WIDENED):
                stops[axis] = plus(tiles.starts[axis], 1)
        return replace(tiles, stops=tuple(stops))

    return each_slice(kernel, widened)


def as_indices(tiles: m.Slice) -> m.Slice:
    ends = zip(tiles.starts, tiles.stops, strict=True)
    return replace(tiles, stops=tuple(None if b == plus(a, 1) else b for a, b in ends))
