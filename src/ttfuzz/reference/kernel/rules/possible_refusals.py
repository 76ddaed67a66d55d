"""Why a compiler might be right to refuse a kernel that has a meaning, and breaks no known rule.

The generator writes none of these. In a user's kernel they keep a refusal from being called wrong.
"""

from collections.abc import Iterator, Sequence

from ttfuzz.reference.kernel.analysis.outline import Outline
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree

_INDICES = range(-(2**31), 2**31)


def grounds_for_refusal(kernel: m.Kernel, outlines: Sequence[Outline]) -> Iterator[str]:
    if any(tensor.sharding and tensor.memory == "DRAM" for tensor in kernel.tensors):
        yield "a tensor that is sharded in DRAM"
    for net in kernel.nets:
        if len({pipe.multicast for pipe in net.pipes}) != 1:
            yield "a net that is not all unicast or all multicast"
        if len(set(net.pipes)) < len(net.pipes):
            yield "a net that has one pipe twice"
    numbers = [number for _, number in kernel.constants]
    for outline in outlines:
        yield from _about_copies(kernel, outline)
        numbers += [v.expr.value for v in outline.values if isinstance(v.expr, m.Const)]
        if outline.thread.kind == "compute" and outline.of("pipes"):
            yield "a pipe callback in the compute thread"
    if any(isinstance(number, int) and number not in _INDICES for number in numbers):
        yield "an integer beyond 32 bits"


def _about_copies(kernel: m.Kernel, outline: Outline) -> Iterator[str]:
    """A run shows these only where it goes, and a compiler sees them everywhere."""
    dtypes = {tensor.name: tensor.dtype for tensor in kernel.tensors}
    for event in outline.of("load", "save"):
        assert event.block
        (tiles,), block = tree.slices(event.statement), event.block.type
        dropped = len(tiles.stops) - len(block.shape)
        if dtypes[tiles.tensor] != block.dtype:
            yield "a copy between two dtypes"
        if any(tiles.stops[:dropped]):
            yield "a range in a dimension that the block lacks"
