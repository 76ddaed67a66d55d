"""Picks out the few functions of a library that may differ by more than their addresses.

A rebuild moves most of LLVM's 100 MB of code, and so changes some bytes in most functions. That is
too much to disassemble. But each byte that changed only for that reason lies in a four-byte
distance, whose old and new ends are the same thing, and numpy can check those all at once.
"""

from collections.abc import Sequence
from itertools import groupby
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.compilers.coverage.constants import MODE_MASK, RELATIVE_MODE, Constants
from ttfuzz.harness.compilers.library import Library, Symbol

_Numbers: TypeAlias = NDArray[np.int64]


def overwritten(old: Library, new: Library) -> set[Symbol]:
    """The functions whose bytes differ, in libraries where nothing has moved."""
    before, after = old.sections[".text"], new.sections[".text"]
    places = np.flatnonzero(np.asarray(before.data) != np.asarray(after.data)) + after.address
    return set(filter(None, map(new.function_at, places.tolist())))


def doubtful(old: Constants, new: Constants, pairs: Sequence[tuple[Symbol, Symbol]]) -> set[str]:
    """The names of those pairs, of an old function and a new one, that need a closer look."""
    found = {now.name for was, now in pairs if was.size != now.size}
    texts = old.library.sections[".text"], new.library.sections[".text"]
    alike = [(was, now) for was, now in pairs if was.size == now.size]
    inside = [
        pair for pair in alike if 0 <= pair[1].address - texts[1].address < len(texts[1].data)
    ]
    outside = set(alike).difference(inside) if len(inside) < len(alike) else set()
    found.update(now.name for _, now in outside)
    starts = np.array([now.address for _, now in inside], np.int64)
    sizes = np.array([now.size for _, now in inside], np.int64)
    shifts = np.array([was.address for was, _ in inside], np.int64) - starts
    places = _differing_bytes(old.library, new.library, starts, sizes, shifts)
    owners = np.searchsorted(starts, places, "right") - 1
    is_inside = places < starts[owners] + sizes[owners]
    places, owners = places[is_inside], owners[is_inside]
    if places.size:
        owners = owners[~_only_distances(_Code(old), _Code(new), places, shifts[owners])]
    return found | {inside[owner][1].name for owner in np.unique(owners)}


def with_other_constants(
    old: Constants, new: Constants, pairs: Sequence[tuple[Symbol, Symbol]]
) -> set[str]:
    """The names of those of one size in which an operand leads to another text or table."""
    alike = [(was.address, now) for was, now in pairs if was.size == now.size]
    if not alike:
        return set()
    rows = np.array([(was, now.address, now.size) for was, now in alike], np.int64)
    owners = np.searchsorted(rows[:, 1], new.operands, "right") - 1
    offsets = new.operands - rows[owners, 1]
    is_inside = (offsets >= 0) & (offsets < rows[owners, 2])
    owners, offsets = owners[is_inside], offsets[is_inside]
    was, now = (each.ends_of(rows[owners, side] + offsets) for side, each in enumerate((old, new)))
    text = new.library.sections[".text"]
    is_data = (now < text.address) | (now >= text.address + len(text.data))
    owners, was, now = owners[is_data], was[is_data], now[is_data]
    # Most operands lead where many others do.
    _, firsts, places = np.unique(was << 32 ^ now, return_index=True, return_inverse=True)
    differs = [
        (old.plain_text(a) or old.at(a)) != (new.plain_text(b) or new.at(b))
        and old.at(a) != new.at(b)
        for a, b in zip(was[firsts].tolist(), now[firsts].tolist(), strict=True)
    ]
    return {alike[owner][1].name for owner in np.unique(owners[np.array(differs, bool)[places]])}


def _differing_bytes(
    old: Library, new: Library, starts: _Numbers, sizes: _Numbers, shifts: _Numbers
) -> _Numbers:
    """Their new addresses. Neighbours that moved together are compared in one piece."""
    pieces, index = [np.zeros(0, np.int64)], 0
    for shift, run in groupby(shifts.tolist()):
        start = int(starts[index])
        index += len(list(run))
        size = int(starts[index - 1] + sizes[index - 1]) - start
        before, after = old.view(start + shift, size), new.view(start, size)
        pieces.append(np.flatnonzero(np.asarray(before) != np.asarray(after)) + start)
    return np.concatenate(pieces)


class _Code:
    def __init__(self, constants: Constants) -> None:
        self._constants, library = constants, constants.library
        text = library.sections[".text"]
        self._start, self._bytes = text.address, np.asarray(text.data)
        targets = sorted([*library.stubs(), *library.functions])
        self._targets = np.array([each.address for each in targets], np.int64)
        self._ends = self._targets + [each.size for each in targets]
        self._names = np.array([hash(each.name) for each in targets], np.int64)

    def is_operand(self, fields: _Numbers) -> NDArray[np.bool_]:
        modes = self._bytes[fields - self._start - 1] & MODE_MASK
        return np.asarray(modes == RELATIVE_MODE)

    def ends_of(self, fields: _Numbers) -> _Numbers:
        """A number for the function, and the place in it, that each distance leads to; else 0."""
        addresses = self._constants.ends_of(fields)
        index = np.searchsorted(self._targets, addresses, "right") - 1
        is_code = (index >= 0) & (addresses < self._ends[index])
        return np.where(is_code, self._names[index] + addresses - self._targets[index], 0)


def _only_distances(
    old: _Code, new: _Code, places: _Numbers, shifts: _Numbers
) -> NDArray[np.bool_]:
    is_explained = np.zeros(len(places), np.bool_)
    for lead in range(4):
        is_first = np.diff(places, prepend=0) > 1 if lead == 0 else True
        tried = np.flatnonzero(~is_explained & is_first)
        fields = places[tried] - lead
        was, now = old.ends_of(fields + shifts[tried]), new.ends_of(fields)
        fits = (was == now) & ((now != 0) | new.is_operand(fields))
        tried, fields = tried[fits], fields[fits]
        for step in range(4):
            later = np.minimum(tried + step, len(places) - 1)
            is_explained[later[places[later] < fields + 4]] = True
    return is_explained
