"""The features that decide where a compiler may put a kernel's buffers."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import permutations

from ttfuzz.reference.kernel.analysis.outline import Block, Outline
from ttfuzz.reference.kernel.language import model as m

_FEWEST_RELAY_TRIPS = 4


@dataclass(frozen=True)
class _Use:
    """From one thread's first acquisition on one side of a buffer to its last release."""

    outline: Outline
    first: Block
    last: Block

    def precedes(self, other: "_Use") -> bool:
        around = zip(self.last.path, other.first.path, strict=False)
        return (
            self.outline is other.outline
            and self.last.end < other.first.at
            and not any(one is two and one.kind == "for" for one, two in around)
        )


def of_phases(kernel: m.Kernel, outlines: Sequence[Outline]) -> Iterator[str]:
    uses: dict[m.Buffer, dict[m.Side, _Use]] = defaultdict(dict)
    for outline in outlines:
        for block in outline.blocks:
            earlier = uses[block.buffer].get(block.side)
            uses[block.buffer][block.side] = _Use(
                outline, earlier.first if earlier else block, block
            )
    whole = [(buffer, sides) for buffer, sides in uses.items() if len(sides) == 2]
    for (old, before), (new, after) in permutations(whole, 2):
        if before["wait"].precedes(after["reserve"]):
            yield "phases"
            if kernel.dtype_of(old) != kernel.dtype_of(new):
                yield "phase-of-another-dtype"
        elif before["wait"].precedes(after["wait"]) and _runs_on(
            before["reserve"], after["reserve"]
        ):
            yield "overlapping-phases"


def _runs_on(one: _Use, other: _Use) -> bool:
    waits = (block for block in one.outline.blocks if block.side == "wait")
    return one.precedes(other) and not any(one.last.at < b.at < other.first.at for b in waits)


def is_relay(kernel: m.Kernel, loop: m.For) -> bool:
    """Whether all that it does is to pass single tiles from a tensor through a pipe to a tensor."""
    match loop:
        case m.For(
            _,
            m.Const(start),
            m.Const(stop),
            m.Const(1),
            (m.OnPipes(net, "if_src", _, sending), m.OnPipes(other, "if_dst", _, receiving)),
        ) if net == other and stop - start >= _FEWEST_RELAY_TRIPS:
            pipes = next(each.pipes for each in kernel.nets if each.name == net)
            ends = {node for pipe in pipes for node in (pipe.source, *m.receivers(pipe))}
            return len(ends) == 2 * len(pipes) and all(
                _passes_one_tile(kernel, body) for body in (sending, receiving)
            )
    return False


def _passes_one_tile(kernel: m.Kernel, body: m.Body) -> bool:
    match body:
        case (
            m.With((m.Acquire(_, filled, "reserve"),), (m.Copy(),)),
            m.With((m.Acquire(_, drained, "wait"),), (m.Copy(),)),
        ) if filled == drained:
            return any(b.name == filled and b.shape == (1, 1) for b in kernel.buffers)
    return False
