"""Kernels that may be declined because the text alone does not prove their pipes to be right."""

from collections import defaultdict
from collections.abc import Sequence

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.operations import COMPARISONS
from ttfuzz.reference.kernel.outline import Event, Outline, Path, Region

_CONSTANT = {"literal", "captured", "+", "-", "*", "//", "%", "minus"}
_NODE_TEST = {"node", "literal", "captured", "net-test", "and", "or", "not", *COMPARISONS}


def unpaired_pipe_copies(outlines: Sequence[Outline]) -> bool:
    """A net's sends and receives do not pair off place by place, with constant and equal counts."""
    counts: dict[tuple[str, str], list[object]] = defaultdict(list)
    for outline in outlines if outlines[0].kernel.nets else ():
        for copy in outline.of("send", "receive"):
            if not all(map(_is_static, copy.path)):
                return True
            counts[_net(copy), copy.kind].append(_trips(copy.path))
    return any(counts[net, "send"] != counts[net, "receive"] for net, _ in list(counts))


def receive_posted_twice(outline: Outline) -> bool:
    """Before the first is waited for. A sender knows one address for each pipe."""
    receives = outline.of("receive")
    for first in receives:
        if isinstance(first.statement, m.Copy) and first.statement.waited:
            continue
        waits = (e for e in first.target.events if e.kind == "await" and e.at > first.at)
        wait = next((e for e in waits if e.path == first.path), None)
        end = wait.at if wait else len(outline.events)
        if any(first.at < e.at < end and _pipe(e) == _pipe(first) for e in receives):
            return True
        if not wait and any(region.kind == "for" for region in first.path):
            return True
    return False


def multicast_to_unequal_addresses(outlines: Sequence[Outline]) -> bool:
    """One write reaches all receivers, so each must have reserved its buffer as often before."""
    nets = {net.name: net for net in outlines[0].kernel.nets}
    everywhere = m.Net("", tuple(pipe for net in nets.values() for pipe in net.pipes))
    for receive in (e for outline in outlines if nets for e in outline.of("receive")):
        buffer = receive.target.buffer
        multicasts = [p for p in nets.get(_net(receive), everywhere).pipes if p.first != p.last]
        if not multicasts or buffer.blocks == 1:
            continue
        filled = [
            b for o in outlines for b in o.blocks if (b.buffer, b.side) == (buffer, "reserve")
        ]
        regions = [region for block in filled for region in block.path]
        if not all(map(_is_static, regions)):
            return True
        # Every receiver gets to a lone reservation, whatever node tests lie on the way.
        if len(filled) > 1 and any(r.kind in ("then", "else", "if_src") for r in regions):
            return True
        callbacks = (r.statement for r in regions if isinstance(r.statement, m.OnPipes))
        arriving = [pipe for callback in callbacks for pipe in nets[callback.net].pipes]
        for pipe in multicasts:
            reached = {
                tuple(node in m.receivers(p) for p in arriving) for node in m.receivers(pipe)
            }
            if len(reached) > 1:
                return True
    return False


def _net(copy: Event) -> str:
    """Copies that name their pipe, outside a callback, count as one net with no name."""
    callback = copy.value.path[-1].statement if copy.value.path else None
    return callback.net if isinstance(callback, m.OnPipes) else ""


def _pipe(copy: Event) -> object:
    return _net(copy) or copy.value


def _is_static(region: Region) -> bool:
    used = {value.op for bound in region.opening.values for value in bound.graph()}
    return used <= _CONSTANT | set(COMPARISONS) or (region.kind != "for" and used <= _NODE_TEST)


def _trips(path: Path) -> object:
    """How often the loops on a path repeat it, or their bounds if we did not work those out."""
    count, unknown = 1, []
    for bounds in (region.opening.values for region in path if region.kind == "for"):
        numbers = [bound.number for bound in bounds if bound.number is not None]
        if len(numbers) == len(bounds) and numbers[2]:
            count *= len(range(*numbers))
        else:
            unknown.append([bound.expr for bound in bounds])
    return count, unknown
