"""The features that say how a kernel uses pipes."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from ttfuzz.reference.kernel.analysis.outline import Outline, exclusive
from ttfuzz.reference.kernel.analysis.pipe_sites import SEMAPHORES, semaphores_wanted, sites
from ttfuzz.reference.kernel.features.vocabulary import Vocabulary, holding
from ttfuzz.reference.kernel.language import model as m

_MANY_NETS = 9


def _find(kernel: m.Kernel, outlines: Sequence[Outline]) -> Iterator[str]:
    if kernel.nets:
        yield from (*_of_nets(kernel), *_of_copies(outlines), *_of_guards(outlines))


def _of_nets(kernel: m.Kernel) -> Iterator[str]:
    counts = {len(kernel.nets), semaphores_wanted(kernel)}
    yield from holding(
        {
            "pipe": True,
            "many-nets": len(kernel.nets) >= _MANY_NETS,
            "semaphore-limit": counts & {SEMAPHORES, SEMAPHORES + 1},
        }
    )
    for net in kernel.nets:
        arrivals = m.arrivals(net)
        sources = {pipe.source for pipe in net.pipes}
        multicast = any(pipe.multicast for pipe in net.pipes)
        yield from holding(
            {
                "multicast" if multicast else "unicast": True,
                "gather": max(arrivals.values()) > 1,
                "all-to-all": multicast and max(arrivals.values()) > 1,
                "loopback": any(pipe.source in m.receivers(pipe) for pipe in net.pipes),
                "ring": not multicast and len(sources) > 1 and sources == set(arrivals),
            }
        )


def _of_copies(outlines: Sequence[Outline]) -> Iterator[str]:
    for places in (*sites(outlines, "send").values(), *sites(outlines, "receive").values()):
        for one, other in combinations(places, 2):
            yield "pipe-at-several-sites"
            if exclusive(one.copy.path, other.copy.path):
                yield "pipe-in-both-arms"
    sent, received = (
        {copy.target for outline in outlines for copy in outline.of(kind)}
        for kind in ("send", "receive")
    )
    loaded = {load.target for outline in outlines for load in outline.of("load")}
    computed = {write.target.buffer for outline in outlines for write in outline.writes}
    landings = {block.buffer for block in received}
    passed_on = {block.buffer for block in sent if block.side == "wait"}
    orders = (" ".join(e.kind for e in outline.events) for outline in outlines)
    yield from holding(
        {
            "forwarded-block": passed_on & landings,
            "computed-block-sent": passed_on & computed,
            "block-loaded-or-received": loaded & received,
            "uneven-slots": any(block.buffer in landings for block in loaded - received),
            "receives-posted-together": any("receive receive await" in each for each in orders),
        }
    )


def _of_guards(outlines: Sequence[Outline]) -> Iterator[str]:
    for outline in outlines:
        copies = outline.of("send", "receive")
        for guard in {region.opening for copy in copies for region in copy.path}:
            used = {value.op for value in guard.value.graph()} if guard.kind == "if" else set()
            if "node" in used:
                yield "coordinate-guard"
                yield from ["guard-arithmetic"] * bool(used & {"+", "-", "*"})


VOCABULARY = Vocabulary(
    _find,
    constructs=frozenset(
        {"pipe", "unicast", "gather", "multicast", "loopback", "ring", "all-to-all", "many-nets"}
        | {"semaphore-limit", "pipe-at-several-sites", "pipe-in-both-arms", "forwarded-block"}
        | {"computed-block-sent", "uneven-slots", "guard-arithmetic"}
        | {"receives-posted-together"}
    ),
    # Reduction tends toward these: they are the shortest ways to write a transfer.
    ordinary=frozenset({"coordinate-guard", "block-loaded-or-received"}),
    unreleased=frozenset({"pipe-coordinates"}),
)
