"""Plays another thread that uses memory while the function has handed it over, free of races.

A plain access may move into a critical section, be merged or vanish, so its place proves nothing.
What counts is that a thread which reads after a release, or writes before an acquire, cannot tell.
Memory is the other thread's from a release (or the start) to the next acquire that can have heard
from it (or the end), if the source does not touch it in between.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ttfuzz.reference.mlir.shared_memory import BUFFER, Event, Events


@dataclass
class OtherThread:
    """Reads and then changes some bytes, once that many events have happened."""

    moment: int
    cells: set[int]
    saw: dict[int, int] = field(default_factory=dict)
    # Whether it changes every byte and its sign, and whether a weak compare-exchange then fails.
    contends: bool = False
    jostles: bool = False

    def __call__(self, events: int, memory: bytearray) -> bool:
        if events == self.moment:
            self.saw = {cell: memory[cell] for cell in self.cells}
            for cell in self.cells:
                # Low bytes only, so that numbers used as indices stay small.
                memory[cell] ^= 0x85 if self.contends else 0 if cell % 4 else 5
        return self.jostles and events == self.moment


class Handover(NamedTuple):
    """The same other thread for a run of the source and for one of the output."""

    in_source: OtherThread
    in_output: OtherThread
    symptom: str
    detail: str


def _first(events: Events, positions: range, test: Callable[[Event], bool]) -> int | None:
    return next((k for k in positions if test(events[k])), None)


def _acquire_from(events: Events, read: int) -> int | None:
    """Where the atomic read at this position, or one before the start, takes effect."""
    if read >= 0 and events[read].acquires:
        return read
    return _first(events, range(read + 1, len(events)), lambda e: e.acquires and not e.cells)


def _release_for(events: Events, write: int) -> int | None:
    """What the atomic write at this position, or one after the end, publishes."""
    if write < len(events) and events[write].releases:
        return write
    return _first(events, range(write - 1, -1, -1), lambda e: e.releases and not e.cells)


def touched(events: Events) -> set[int]:
    return set[int]().union(*{event.cells for event in events})


def handovers(
    before: Events, after: Events, place: dict[int, int], private: set[int]
) -> Iterator[Handover]:
    """`place` says where in the output the source's atomic accesses are."""
    if not any(event.acquires or event.releases for event in before):
        return
    shared = {cell for cell in touched([*before, *after]) if cell // BUFFER not in private}
    place = {-1: -1, **place, len(before): len(after)}
    atomics = [k for k, event in enumerate(before) if event.is_atomic and event.cells]
    reads = [k for k in atomics if before[k].access.reads]
    writes = [k for k in atomics if before[k].written is not None]

    for read in (k for k in (-1, *reads) if k in place):
        old, new = _acquire_from(before, read), _acquire_from(after, place[read])
        if old is None or new is None:
            continue
        # Since the latest release that the other thread can have seen before it answered.
        seen = [w for w in writes if w < read and place.get(w, len(after)) < place[read]]
        release = _release_for(before, seen[-1]) if seen else None
        cells = shared - touched(before[release or 0 : old])
        if cells != shared:
            cells |= _only_atomic(before, after, old, new) & shared
        if cells:
            detail = f"another thread's write before the {before[old]} is not seen after it"
            threads = OtherThread(old, cells), OtherThread(new, cells)
            yield Handover(*threads, "moved above an acquire", detail)

    for write in (k for k in (*writes, len(before)) if k in place):
        old, new = _release_for(before, write), _release_for(after, place[write])
        if old is None or new is None:
            continue
        answers = [r for r in reads if r > write and place.get(r, -1) > place[write]]
        acquire = _acquire_from(before, answers[0]) if answers else None
        if cells := shared - touched(before[old:acquire]):
            detail = (
                f"another thread that hears of the {before[old]} finds earlier accesses unfinished"
            )
            threads = OtherThread(old + 1, cells), OtherThread(new + 1, cells)
            yield Handover(*threads, "moved below a release", detail)


def _only_atomic(before: Events, after: Events, old: int, new: int) -> set[int]:
    """Bytes that so far were accessed only atomically, and alike: another thread may write them."""
    surplus, plain = dict[range, int](), set[range]()
    for event in before[:old]:
        if event.is_atomic:
            surplus[event.cells] = surplus.get(event.cells, 0) + 1
        else:
            plain.add(event.cells)
    for event in after[:new]:
        if event.cells in surplus and event.is_atomic:
            surplus[event.cells] -= 1
    unlike = (cells for cells, count in surplus.items() if count)
    return set[int]().union(*surplus).difference(*plain, *unlike)


def contentions(before: Events, after: Events, old: int, new: int) -> Iterator[Handover]:
    """For an expanded access: another thread writes at the last moment before it takes effect."""
    source, own = before[old], set(before[old].cells)

    def handover(cells: set[int], deed: str, jostles: bool) -> Handover:
        detail = f"what stands for the {source} goes wrong if {deed}"
        threads = (OtherThread(k, cells, contends=True, jostles=jostles) for k in (old, new))
        return Handover(next(threads), next(threads), "not atomic under contention", detail)

    # A plain access may have been moved across a load of the same bytes.
    if source.access.may_write or not own & touched([e for e in before if not e.is_atomic]):
        yield handover(own, "another thread writes there first", jostles=False)
    beside = set(after[new].cells) - touched(before)
    if not source.access.weak and (beside or after[new].access.weak):
        deed = "another thread writes beside it" if beside else "an exchange fails for no reason"
        yield handover(beside, deed, jostles=True)
