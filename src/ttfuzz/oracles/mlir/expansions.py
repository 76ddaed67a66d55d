"""Reads a target's expansions back into the atomic accesses that they stand for.

An update may become a compare-exchange loop, a narrow access one on its whole word, an ordering
some fences, and any access a call. The other rules then judge the accesses that this gives. That a
loop is right when another thread gets in its way is for `interference` to test.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import takewhile
from typing import NamedTuple

from ttfuzz.reference.mlir.accesses import Access
from ttfuzz.reference.mlir.ir import Op
from ttfuzz.reference.mlir.machines import Layout
from ttfuzz.reference.mlir.shared_memory import Event, Events

_WORD = 4
# Stands for an access that only served another, so that every event keeps its position.
_SPENT = Event(Op(""), Access("spent"), range(0), None)
# A seq_cst store and a later load need a full fence between them. Each architecture's ABI says
# which access brings it, and code that is compiled apart relies on that.
_FULL_FENCE = {
    "after each access": ("arm", "thumb", "mips", "sparc"),
    "before each access": ("powerpc", "ppc"),
    "before each read": ("riscv",),
}


class Reading(NamedTuple):
    events: Events
    # The positions, in the source and in the output, of accesses that are now made in another way.
    expanded: dict[int, int]
    # Why the events cannot be relied on, if so.
    doubt: str = ""


def read_back(before: Events, after: Events, triple: str, layout: Layout) -> Reading:
    old, new = ([(e.cells, e.access) for e in run if e.access.ordering] for run in (before, after))
    if old == new:
        return Reading(after, {})
    events, expanded, doubt = list(after), {}, ""
    pairs: dict[int, int] = {}
    sources, outputs = _by_word(before), _by_word(after)
    for word, group in sources.items():
        made = outputs[word]
        # Unordered accesses may have been merged or dropped before the others were expanded.
        ordered = [k for k in group if before[k].is_atomic], [k for k in made if after[k].is_atomic]
        lined = _line_up(before, after, group, made) or _line_up(before, after, *ordered)
        if lined:
            pairs |= lined
            for k in made if len(lined) == len(group) else ordered[1]:
                events[k] = after[k] if k in lined.values() else _SPENT
        elif made and not is_split(before, after, *ordered) and _has_expansions(before, after):
            doubt = "accesses that were both rearranged and expanded"

    surplus = Counter(map(_plain, after)) - Counter(map(_plain, before))
    for was, now in pairs.items():
        source, output = before[was], after[now]
        form = output.cells, output.access.kind, output.access.weak
        if form != (source.cells, source.access.kind, source.access.weak):
            expanded[was] = now
            if output.access.kind == "cmpxchg":
                _spend_first_guess(events, now, surplus)
    for was, now in pairs.items():
        source, event = before[was], _as_seen_by(before[was], after[now], layout)
        fenced = _with_fences(source, event, events, now, triple)
        if fenced is None:
            doubt = f"the fences that stand for seq_cst on {triple.partition('-')[0]}"
        events[now] = fenced or event
    return Reading(events, expanded, doubt)


def _by_word(events: Events) -> dict[int, list[int]]:
    groups = defaultdict(list)
    for position, event in enumerate(events):
        if event.cells and event.access.ordering:
            groups[event.cells.start // _WORD].append(position)
    return groups


def _plain(event: Event) -> tuple[range, Access]:
    return event.cells, event.access


def _line_up(before: Events, after: Events, group: list[int], made: list[int]) -> dict[int, int]:
    """Each access with its own, past the reads that begin a loop. Empty if they do not match."""
    pairs, rest = {}, list(made)
    for done, position in enumerate(group):
        source = before[position]
        while len(rest) > len(group) - done and _leads_to(source, after[rest[0]], after[rest[1]]):
            del rest[0]
        if not rest or not _can_stand_for(source, after[rest[0]]):
            return {}
        pairs[position] = rest.pop(0)
    return {} if rest else pairs


def _leads_to(source: Event, first: Event, second: Event) -> bool:
    if source.access.kind == "load" or first.written is not None or second.access.kind != "cmpxchg":
        return False
    return source.written is not None or (first.access.kind == "load" and second.written is None)


def _can_stand_for(source: Event, output: Event) -> bool:
    if output.access.kind == "store":
        return source.written is not None and output.cells == source.cells
    if output.written is None and source.written not in (None, source.found):
        return False
    is_inside = source.cells.start in output.cells and source.cells[-1] in output.cells
    return is_inside and len(output.cells) <= max(_WORD, len(source.cells))


def is_split(before: Events, after: Events, group: list[int], made: list[int]) -> bool:
    """Whether an update at one location has become a read and a write of their own."""
    old, new = (
        sum(run[k].access.reads and run[k].written is not None for k in positions)
        for run, positions in ((before, group), (after, made))
    )
    return len(made) > len(group) and new < old


def _has_expansions(before: Events, after: Events) -> bool:
    old, new = (
        Counter((e.is_routine, e.access.kind) for e in run if e.access.ordering)
        for run in (before, after)
    )
    if any(is_routine or kind in ("fence", "cmpxchg") for is_routine, kind in new - old):
        return True
    locations = {event.cells for event in before}
    return any(e.access.kind == "rmw" and e.cells not in locations for e in after)


def _spend_first_guess(
    events: list[Event], position: int, surplus: Counter[tuple[range, Access]]
) -> None:
    """A loop starts from a plain load, which is volatile only if the source lacks it."""
    guess = events[position - 1] if position else _SPENT
    is_alike = guess.access.kind == "load" and guess.cells == events[position].cells
    if is_alike and not guess.access.ordering:
        if surplus[_plain(guess)] > 0 or not guess.access.volatile:
            events[position - 1] = _SPENT
        surplus[_plain(guess)] -= 1


def _as_seen_by(source: Event, output: Event, layout: Layout) -> Event:
    """On the source's bytes alone, and without the half of an exchange that it has no use for."""
    access, written, cells = output.access, output.written, source.cells
    if written is not None:
        below = cells.start - output.cells.start
        below = below if layout.order == "little" else output.cells.stop - cells.stop
        written = (written >> 8 * below) % (1 << 8 * len(cells))
    if source.access.ordering and access.kind in ("rmw", "cmpxchg"):
        access = access._replace(kind=source.access.kind)
        written = None if source.access.kind == "load" and written == source.found else written
    if output.is_routine:
        access = access._replace(volatile=source.access.volatile)
    return output._replace(access=access, cells=cells, written=written)


def _with_fences(
    source: Event, event: Event, events: Events, position: int, triple: str
) -> Event | None:
    """With the source's ordering, if the fences on each side make up for it. None if unsure."""
    if event.access.ordering == source.access.ordering and event.releases >= source.releases:
        return event

    def fences(side: Iterable[Event]) -> list[Event]:
        near = takewhile(lambda e: e.access.kind in ("fence", "spent"), side)
        return [e for e in near if e.access.single_thread <= source.access.single_thread]

    leading, trailing = fences(reversed(events[:position])), fences(events[position + 1 :])
    full_before, full_after = (
        any(e.access.ordering == "seq_cst" for e in side) for side in (leading, trailing)
    )
    released, acquired = any(e.releases for e in leading), any(e.acquires for e in trailing)
    if source.written is not None and event.written is None:
        # An update that changes nothing may be a load behind a full fence.
        if not full_before:
            return event
        event = event._replace(written=source.written)
    if source.acquires > (event.acquires or acquired) or not event.is_atomic:
        return event
    if source.releases > (event.releases or released):
        return event
    if source.access.ordering == "seq_cst" != event.access.ordering:
        is_fenced = {
            "after each access": full_after,
            "before each access": full_before,
            "before each read": full_before if source.access.reads else released,
        }
        rule = next((rule for rule, names in _FULL_FENCE.items() if triple.startswith(names)), "")
        if not is_fenced.get(rule, full_before and full_after):
            is_lowered = event.access.ordering == "monotonic" or full_before or full_after
            return None if is_lowered and triple and not rule else event
    if source.acquires >= event.acquires and source.releases >= event.releases:
        return event._replace(access=event.access._replace(ordering=source.access.ordering))
    return event
