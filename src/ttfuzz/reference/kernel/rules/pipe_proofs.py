"""Kernels that may be declined because the text alone does not prove their pipes to be right."""

from collections import defaultdict
from collections.abc import Sequence

from ttfuzz.reference.kernel.analysis.outline import Outline, Path, Region
from ttfuzz.reference.kernel.analysis.pipe_sites import (
    most_overlapping,
    pipe_at,
    pipes_of,
    sites,
)
from ttfuzz.reference.kernel.analysis.proofs import may_reach
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.operations import COMPARISONS

_CONSTANT = {"literal", "captured", "+", "-", "*", "//", "%", "minus"}
_NODE_TEST = {"node", "literal", "captured", "net-test", "and", "or", "not", *COMPARISONS}


def unpaired_pipe_copies(outlines: Sequence[Outline]) -> bool:
    """A net's sends and receives do not pair off place by place, with constant and equal counts."""
    sent, received = sites(outlines, "send"), sites(outlines, "receive")
    for pipe in sent | received:
        paths = [[site.copy.path for site in ends[pipe]] for ends in (sent, received)]
        if not all(_is_static(region) for end in paths for path in end for region in path):
            return True
        if list(map(_trips, paths[0])) != list(map(_trips, paths[1])):
            return True
    return False


def gather_exceeds_buffer(outlines: Sequence[Outline]) -> bool:
    """The compiler wants a slot for each pipe into a buffer, though they may take turns."""
    arriving = defaultdict(set)
    for pipe, places in sites(outlines, "receive").items():
        for place in places:
            arriving[place.copy.target.buffer].add(pipe)
    kernel = outlines[0].kernel
    return any(
        most_overlapping([pipe_at(kernel, pipe) for pipe in pipes]) > buffer.blocks
        for buffer, pipes in arriving.items()
    )


def callback_inside_with(outlines: Sequence[Outline]) -> bool:
    """The verifier wants each node that enters a `with` to have a part in a callback inside."""
    nets = {net.name: net for net in outlines[0].kernel.nets}
    for outline in outlines if nets else ():
        for block in (block for block in outline.blocks if block.in_with):
            inside = (e.statement for e in outline.of("pipes") if block.at < e.at < block.end)
            roles = [(nets[s.net], s.role) for s in inside if isinstance(s, m.OnPipes)]
            nodes = may_reach(outline.kernel, block.path) if roles else ()
            if not all(any(m.pipes_at(*role, node) for role in roles) for node in nodes):
                return True
    return False


def pipe_into_two_buffers(outlines: Sequence[Outline]) -> bool:
    received = sites(outlines, "receive").values()
    return any(len({site.copy.target.buffer for site in places}) > 1 for places in received)


def receive_posted_twice(outline: Outline) -> bool:
    """Before the first is waited for. A sender knows one address for each pipe."""
    receives = outline.of("receive")
    pipes = {receive: pipes_of(outline.kernel, receive) for receive in receives}
    for first in receives:
        if isinstance(first.statement, m.Copy) and first.statement.waited:
            continue
        waits = (e for e in first.target.events if e.kind == "await" and e.at > first.at)
        wait = next((e for e in waits if e.path == first.path), None)
        end = wait.at if wait else len(outline.events)
        if any(first.at < e.at < end and {*pipes[e]} & {*pipes[first]} for e in receives):
            return True
        if not wait and any(region.kind == "for" for region in first.path):
            return True
    return False


def multicast_to_unequal_addresses(outlines: Sequence[Outline]) -> bool:
    """One write reaches all receivers, so each must have reserved its buffer as often before."""
    kernel, received = outlines[0].kernel, sites(outlines, "receive")
    for buffer in {site.copy.target.buffer for places in received.values() for site in places}:
        into = (p for p in received if any(s.copy.target.buffer == buffer for s in received[p]))
        arriving = [pipe_at(kernel, pipe) for pipe in into]
        multicasts = [pipe for pipe in arriving if pipe.first != pipe.last]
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
        for pipe in multicasts:
            reached = {
                tuple(node in m.receivers(p) for p in arriving) for node in m.receivers(pipe)
            }
            if len(reached) > 1:
                return True
    return False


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


PREDICATES = (
    unpaired_pipe_copies,
    multicast_to_unequal_addresses,
    gather_exceeds_buffer,
    callback_inside_with,
    pipe_into_two_buffers,
)
