"""The features of pipes. The share of each is of the kernels that have pipes.

Most that may be declined are those of which the text alone does not prove the pipes to be right.
"""

from collections import defaultdict
from collections.abc import ItemsView
from itertools import combinations
from math import prod

from ttfuzz.reference.kernel.analysis.outline import (
    Block,
    Event,
    EventKind,
    Outline,
    Path,
    Region,
    exclusive,
)
from ttfuzz.reference.kernel.analysis.pipe_sites import (
    SEMAPHORES,
    called_nets,
    most_overlapping,
    net_tests,
    pipes_of,
    semaphores_wanted,
    sites,
)
from ttfuzz.reference.kernel.analysis.proofs import is_opaque_guard, may_reach
from ttfuzz.reference.kernel.analysis.queries import in_loop
from ttfuzz.reference.kernel.execution.run import Run
from ttfuzz.reference.kernel.features.scopes import DECLARED, PIPED, PIPED_THREAD, events
from ttfuzz.reference.kernel.features.table import RUN, Outlines, Scope, define, feature
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.operations import COMPARISONS

_MANY_NETS, _FEWEST_RELAY_TRIPS = 9, 4
_CONSTANT = {"literal", "captured", "+", "-", "*", "//", "%", "minus", *COMPARISONS}
_NODE_TEST = {"node", "literal", "captured", "net-test", "and", "or", "not", *COMPARISONS}


def _pairs_of_sites(outlines: Outlines) -> list[tuple[Event, Event]]:
    places = (*sites(outlines, "send").values(), *sites(outlines, "receive").values())
    return [pair for each in places for pair in combinations(each, 2)]


def _guards(outlines: Outlines) -> list[frozenset[str]]:
    """What each condition around a copy is made of, if it depends on the node."""
    around = {region.opening for copy in COPY.parts(outlines) for region in copy.path}
    return [each.value.ops for each in around if each.kind == "if" and "node" in each.value.ops]


def _blocks(outlines: Outlines, *kinds: EventKind) -> set[Block]:
    return {event.target for outline in outlines for event in outline.of(*kinds)}


def _buffers(outlines: Outlines, *kinds: EventKind) -> set[str]:
    return {block.buffer.name for block in _blocks(outlines, *kinds)}


def _passed_on(outlines: Outlines) -> set[str]:
    return {block.buffer.name for block in _blocks(outlines, "send") if block.side == "wait"}


def _is_multicast(net: m.Net) -> bool:
    return any(pipe.multicast for pipe in net.pipes)


def _posts_twice(outline: Outline) -> bool:
    """A receive, before the first is waited for. A sender knows one address for each pipe."""
    receives = outline.of("receive")
    pipes = {receive: pipes_of(outline.kernel, receive) for receive in receives}
    for first in (each for each in receives if not each.copy.waited):
        waits = (e for e in first.target.events if e.kind == "await" and e.at > first.at)
        wait = next((e for e in waits if e.path == first.path), None)
        later = (e for e in receives if first.at < e.at and not (wait and wait.at <= e.at))
        if any({*pipes[e]} & {*pipes[first]} for e in later) or (not wait and in_loop(first)):
            return True
    return False


def _is_uneven(outlines: Outlines) -> object:
    loaded = _blocks(outlines, "load") - _blocks(outlines, "receive")
    return {block.buffer.name for block in loaded} & _buffers(outlines, "receive")


def _received_into(outlines: Outlines) -> list[set[m.Buffer]]:
    return [{copy.target.buffer for copy in each} for each in sites(outlines, "receive").values()]


NET: Scope[m.Net] = Scope(lambda outlines: outlines[0].kernel.nets)
COPY, _TWO_SITES, _GUARD = events("send", "receive"), Scope(_pairs_of_sites), Scope(_guards)
_TESTS = PIPED.each(lambda outlines: {test.test.replace("_", "-") for test in net_tests(outlines)})

# fmt: off
feature("pipe-into-two-buffers", PIPED.each(_received_into), lambda buffers: len(buffers) > 1,
        declinable=True, share=30, needs="pipe pipe-in-both-arms",
        words=("pipes", "one pipe is received into two buffers"))
feature("receive-posted-twice", PIPED_THREAD, _posts_twice,
        declinable=True, words=("pipes", "two receives from one pipe are under way at once"))
feature("gather", NET, lambda net: max(m.arrivals(net).values()) > 1,
        share=100, needs="pipe", words=("transfer", "several pipes end at one node"))
feature("loopback", NET, lambda net: any(pipe.source in m.receivers(pipe) for pipe in net.pipes),
        share=100, needs="pipe", words=("transfer", "a node sends to itself"))
feature("multicast", NET, _is_multicast,
        share=100, needs="pipe", words=("transfer", "a pipe multicasts"))
feature("pipe", NET, bool, share=22, words=("transfer", "data goes through a pipe"))
feature("unicast", NET, lambda net: not _is_multicast(net), share=100, needs="pipe")
feature("all-to-all", NET, lambda net: _is_multicast(net) and max(m.arrivals(net).values()) > 1,
        share=100, needs="pipe")
feature("pipe-outside-callback", DECLARED, lambda kernel: kernel.named_pipes,
        declinable=True, share=16, needs="pipe", only_in_threads=True,
        words=("pipes", "a pipe is used outside its callback"))
feature("pipe-in-both-arms", _TWO_SITES, lambda pair: exclusive(pair[0].path, pair[1].path),
        share=16, needs="pipe", words=("pipes", "one pipe is used in both arms of an `if`"))
feature("pipe-at-several-sites", _TWO_SITES, bool,
        share=10, needs="pipe", words=("pipes", "one pipe is used in several places"))
feature("uneven-slots", PIPED, _is_uneven,
        share=15, needs="pipe", words=("pipes", "a pipe's receivers are at different slots"))
feature("forwarded-block", PIPED, lambda each: _passed_on(each) & _buffers(each, "receive"),
        share=26, needs="pipe", words=("pipes", "a received block is sent on"))
feature("computed-block-sent", PIPED,
        lambda each: _passed_on(each) & _buffers(each, "store", "accumulate"), share=30,
        needs="pipe")
feature("receives-posted-together", PIPED_THREAD,
        lambda outline: "receive receive await" in " ".join(e.kind for e in outline.events),
        share=18, needs="pipe", only_in_threads=True)
# Reduction tends toward these two: they are the shortest ways to write a transfer.
feature("block-loaded-or-received", PIPED,
        lambda each: _blocks(each, "load") & _blocks(each, "receive"), ordinary=True, share=34,
        needs="pipe", only_in_threads=True)
feature("coordinate-guard", _GUARD, bool, ordinary=True)
feature("guard-arithmetic", _GUARD, lambda ops: ops & {"+", "-", "*"}, share=30, needs="pipe")
# The verifier follows only net tests, and comparisons of sums and products of coordinates.
feature("opaque-pipe-guard", PIPED_THREAD,
        lambda outline: any(is_opaque_guard(event.value) for event in outline.of("if")),
        declinable=True, share=4, needs="pipe")
feature("many-nets", DECLARED, lambda kernel: len(kernel.nets) >= _MANY_NETS,
        share=8, needs="pipe", words=("pipes", "there are many pipe nets"))
feature("net-test", _TESTS, bool,
        share=70, needs="pipe", words=("pipes", "a thread tests its part in a pipe net"))
feature("is-src", _TESTS, needs="pipe net-test")
feature("is-dst", _TESTS, needs="pipe net-test")
feature("is-active", _TESTS, needs="pipe net-test")
feature("pipe-in-loop", COPY, in_loop,
        share=60, odds=0.6, needs="pipe", words=("pipes", "a pipe is used in a loop"))
feature("pipe-in-if", COPY, lambda copy: any(r.kind in ("then", "else") for r in copy.path),
        share=50, needs="pipe", words=("pipes", "a pipe is used under an `if`"))
feature("pipe-on-data", COPY,
        lambda copy: any("raw_element_read" in v.ops for r in copy.path for v in r.opening.values),
        needs="pipe", only_in_threads=True,
        words=("pipes", "a pipe is used under a condition on data"))
feature("several-nets", DECLARED, lambda kernel: len(kernel.nets) > 1,
        share=40, odds=0.6, needs="pipe", words=("pipes", "there are several pipe nets"))
# The compiler learns of a net from its callbacks, so it cannot test one that has none.
feature("net-without-callback", PIPED,
        lambda each: {net.name for net in each[0].kernel.nets} - called_nets(each), declinable=True)
# fmt: on


@define(NET, share=100, needs="pipe")
def ring(net: m.Net) -> bool:
    sources = {pipe.source for pipe in net.pipes}
    return not _is_multicast(net) and len(sources) > 1 and sources == set(m.arrivals(net))


@define(PIPED, share=6, needs="pipe")
def semaphore_limit(outlines: Outlines) -> object:
    kernel = outlines[0].kernel
    return {len(kernel.nets), semaphores_wanted(kernel)} & {SEMAPHORES, SEMAPHORES + 1}


@define(PIPED, needs="pipe accumulate")
def pipe_feeds_accumulation(outlines: Outlines) -> object:
    summed = (b for each in outlines for e in each.of("accumulate") for b in e.value.blocks())
    return {block.buffer.name for block in summed} & _buffers(outlines, "receive")


@define(PIPED_THREAD, share=10, needs="pipe", only_in_threads=True)
def relay_loop(outline: Outline) -> bool:
    return any(_is_relay(outline.kernel, e.statement) for e in outline.of("for") if not in_loop(e))


def _is_relay(kernel: m.Kernel, loop: m.Statement) -> bool:
    """Whether all that it does is to pass single tiles from a tensor through a pipe to a tensor."""
    match loop:
        case m.For(
            _, m.Const(start), m.Const(stop), m.Const(1), (m.OnPipes() as out, m.OnPipes() as back)
        ) if (out.role, back.role, out.net) == ("if_src", "if_dst", back.net):
            pipes = kernel.nets_by_name()[out.net].pipes
            ends = {node for pipe in pipes for node in (pipe.source, *m.receivers(pipe))}
            is_plain = _passes_one_tile(kernel, out.body) and _passes_one_tile(kernel, back.body)
            return is_plain and len(ends) == 2 * len(pipes) and stop - start >= _FEWEST_RELAY_TRIPS
    return False


def _passes_one_tile(kernel: m.Kernel, body: m.Body) -> bool:
    match body:
        case (
            m.With((m.Acquire(_, filled, "reserve"),), (m.Copy(),)),
            m.With((m.Acquire(_, drained, "wait"),), (m.Copy(),)),
        ) if filled == drained:
            return any(b.name == filled and b.shape == (1, 1) for b in kernel.buffers)
    return False


@define(RUN, declinable=True, helpful="pipe if for zero-trips")
def dead_code_beside_pipes(run: Run) -> bool:
    """The verifier of pipe kernels may take a wait for live and its push for dead."""
    if not run.kernel.nets:
        return False
    pushed = {buffer for (_, buffer), queue in run.queues.items() if queue.pushed}
    return run.skips_a_loop or any(buffer.name not in pushed for buffer in run.kernel.buffers)


@define(PIPED, declinable=True, helpful="pipe pipe-in-loop pipe-in-if for if outer-index-bound")
def unpaired_pipe_copies(outlines: Outlines) -> bool:
    """A net's sends and receives do not pair off place by place, with constant and equal counts."""
    sent, received = sites(outlines, "send"), sites(outlines, "receive")
    for pipe in sent | received:
        paths = [[copy.path for copy in ends.get(pipe, ())] for ends in (sent, received)]
        is_static = all(_is_static(region) for end in paths for path in end for region in path)
        if not is_static or list(map(_trips, paths[0])) != list(map(_trips, paths[1])):
            return True
    return False


@define(PIPED, declinable=True)
def gather_exceeds_buffer(outlines: Outlines) -> bool:
    """The compiler wants a slot for each pipe into a buffer, though they may take turns."""
    return any(most_overlapping(pipes) > buffer.blocks for buffer, pipes in _arriving(outlines))


def _arriving(outlines: Outlines) -> ItemsView[m.Buffer, list[m.Pipe]]:
    """The pipes that are received into each buffer."""
    found = defaultdict(list)
    for pipe, places in sites(outlines, "receive").items():
        for buffer in {place.target.buffer for place in places}:
            found[buffer].append(outlines[0].kernel.pipe_at(pipe))
    return found.items()


@define(PIPED, declinable=True)
def callback_inside_with(outlines: Outlines) -> bool:
    """The verifier wants each node that enters a `with` to have a part in a callback inside."""
    nets = outlines[0].kernel.nets_by_name()
    for outline in outlines:
        for block in (block for block in outline.blocks if block.in_with):
            inside = (e.statement for e in outline.of("pipes") if block.at < e.at < block.end)
            roles = [(nets[s.net], s.role) for s in inside if isinstance(s, m.OnPipes)]
            nodes = may_reach(outline.kernel, block.path) if roles else ()
            if not all(any(m.pipes_at(*role, node) for role in roles) for node in nodes):
                return True
    return False


@define(PIPED, declinable=True)
def multicast_to_unequal_addresses(outlines: Outlines) -> bool:
    """One write reaches all receivers, so each must have reserved its buffer as often before."""
    blocks = [block for outline in outlines for block in outline.blocks]
    for buffer, arriving in _arriving(outlines):
        multicasts = [pipe for pipe in arriving if pipe.first != pipe.last]
        if not multicasts or buffer.blocks == 1:
            continue
        filled = [b for b in blocks if (b.buffer, b.side) == (buffer, "reserve")]
        regions = [region for block in filled for region in block.path]
        if not all(map(_is_static, regions)):
            return True
        # Every receiver gets to a lone reservation, whatever node tests lie on the way.
        if len(filled) > 1 and any(r.kind in ("then", "else", "if_src") for r in regions):
            return True
        reached = [{*m.receivers(pipe)} for pipe in arriving]
        spans = ({*m.receivers(pipe)} for pipe in multicasts)
        if any(span & other and span - other for span in spans for other in reached):
            return True
    return False


def _is_static(region: Region) -> bool:
    used = frozenset[str]().union(*(bound.ops for bound in region.opening.values))
    return used <= _CONSTANT or (region.kind != "for" and used <= _NODE_TEST)


def _trips(path: Path) -> object:
    """How often the loops on a path repeat it, or their bounds if we did not work those out."""
    loops = [region for region in path if region.kind == "for"]
    unknown = [[bound.expr for bound in r.opening.values] for r in loops if r.trips is None]
    return prod(region.trips for region in loops if region.trips is not None), unknown
