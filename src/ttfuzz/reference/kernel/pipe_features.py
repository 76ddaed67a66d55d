"""The features that say how a kernel uses pipes."""

from collections.abc import Iterator, Sequence

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.outline import Outline
from ttfuzz.reference.kernel.vocabulary import Vocabulary, holding


def _of_nets(kernel: m.Kernel, outlines: Sequence[Outline]) -> Iterator[str]:
    for net in kernel.nets:
        arrivals = m.arrivals(net)
        sources = {pipe.source for pipe in net.pipes}
        multicast = any(pipe.multicast for pipe in net.pipes)
        yield from holding(
            {
                "pipe": True,
                "multicast" if multicast else "unicast": True,
                "gather": max(arrivals.values()) > 1,
                "loopback": any(pipe.source in m.receivers(pipe) for pipe in net.pipes),
                "ring": not multicast and len(sources) > 1 and sources == set(arrivals),
            }
        )


VOCABULARY = Vocabulary(
    _of_nets,
    constructs=frozenset({"pipe", "unicast", "gather", "multicast", "loopback", "ring"}),
    ungenerated=frozenset({"pipe-outside-callback", "pipe-coordinates"}),
)
