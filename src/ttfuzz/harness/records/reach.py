"""The sites of a compiler that a stored program reaches, and the fewest programs that reach all."""

import base64
import heapq
import zlib
from collections.abc import Iterable, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

# Sorted. A program reaches thousands of sites, and a corpus has thousands of programs.
Reach: TypeAlias = NDArray[np.int64]


def reach_of(sites: Iterable[int] = ()) -> Reach:
    return np.array(sorted(sites), dtype=np.int64)


def union(reaches: Iterable[Reach]) -> Reach:
    return np.unique(np.concatenate([reach_of(), *reaches]))


def to_text(reach: Reach) -> str:
    steps = np.diff(reach, prepend=0).astype("<i8")
    return base64.b64encode(zlib.compress(steps.tobytes(), level=1)).decode()


def from_text(text: str) -> Reach:
    """Raises ValueError for any other text than `to_text` gives."""
    try:
        steps = zlib.decompress(base64.b64decode(text)) if text else b""
    except zlib.error as error:
        raise ValueError(str(error)) from error
    return np.frombuffer(steps, dtype="<i8").cumsum()


def cover(reaches: Sequence[Reach], given: Sequence[Reach] = (), times: int = 1) -> list[int]:
    """The positions of some that, with the given ones, reach every site so many times if any can.

    None of them can be spared. The most useful comes first, and of equals the earlier is taken.
    """
    table = union([*reaches, *given])
    places = [np.searchsorted(table, reach) for reach in reaches]
    needed = np.full(len(table), times)
    for reach in given:
        needed[np.searchsorted(table, reach)] -= 1
    # A gain only ever falls, so one that is still the best when worked out anew is the best.
    waiting, chosen = sorted((-len(sites), i) for i, sites in enumerate(places)), []
    while waiting:
        _, i = heapq.heappop(waiting)
        gain = int((needed[places[i]] > 0).sum())
        if gain and waiting and (-gain, i) > waiting[0]:
            heapq.heappush(waiting, (-gain, i))
        elif gain:
            needed[places[i]] -= 1
            chosen.append(i)
    for i in chosen[::-1]:
        if (needed[places[i]] < 0).all():
            needed[places[i]] += 1
            chosen.remove(i)
    return chosen
