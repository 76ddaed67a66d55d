"""The kinds of part that several features are about."""

from collections.abc import Callable

from ttfuzz.reference.kernel.analysis.outline import Event, EventKind, Outline, Value
from ttfuzz.reference.kernel.analysis.queries import overlapping, wide_reads, wide_users
from ttfuzz.reference.kernel.features.table import Outlines, Scope
from ttfuzz.reference.kernel.language import model as m


def threads(where: Callable[[Outline], object], varies: bool = False) -> Scope[Outline]:
    return Scope(lambda outlines: [*filter(where, outlines)], varies)


def applying(*ops: str) -> Scope[Outline]:
    return threads(lambda outline: outline.applying(*ops))


def under(option: str) -> Scope[Outline]:
    """The compute thread, if it is compiled with this option."""
    return threads(lambda o: option in o.kernel.options and o.computes, varies=True)


def events(*kinds: EventKind) -> Scope[Event]:
    return Scope(lambda outlines: [event for each in outlines for event in each.of(*kinds)])


def values(*ops: str) -> Scope[Value]:
    return Scope(lambda outlines: [value for each in outlines for value in each.applying(*ops)])


KERNEL: Scope[Outlines] = Scope(lambda outlines: [outlines])
THREAD: Scope[Outline] = Scope(lambda outlines: outlines)
COMPUTE = threads(lambda outline: outline.computes)
HOLDING = threads(overlapping)
SUMMING = threads(lambda outline: outline.of("accumulate"))
PRINTING = threads(lambda outline: outline.prints)
READING_WIDE = threads(lambda outline: outline.computes and wide_reads(outline))
WIDE_BUFFER = READING_WIDE.each(lambda outline: wide_users(outline, only_buffers=True))
PIPED: Scope[Outlines] = Scope(lambda outlines: [outlines] * bool(outlines[0].kernel.nets))
PIPED_THREAD = threads(lambda outline: outline.kernel.nets)
# Only these may look at options, idioms, earlier calls, the chip, or where a tensor lies.
DECLARED: Scope[m.Kernel] = Scope(lambda outlines: [outlines[0].kernel], varies=True)
CONFIGURED: Scope[Outlines] = Scope(lambda outlines: [outlines], varies=True)
CONFIGURED_COMPUTE = threads(lambda outline: outline.computes, varies=True)
