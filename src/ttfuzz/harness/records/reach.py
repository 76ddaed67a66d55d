"""The sites of a compiler that a stored program reaches, and the fewest programs that reach all."""

import base64
import heapq
import tempfile
import zlib
from collections.abc import Iterable
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

# Sorted. A program reaches thousands of sites, and a corpus has thousands of programs.
Reach: TypeAlias = NDArray[np.int64]


def reach_of(sites: Iterable[int] = ()) -> Reach:
    return np.array(sorted(sites), dtype=np.int64)


class Union:
    """The sites of many programs, each numbered when it is first seen."""

    def __init__(self) -> None:
        # The last is greater than any site, so that each has a place before it.
        self._sites, self._numbers = reach_of([np.iinfo(np.int64).max]), reach_of([0])

    @property
    def sites(self) -> Reach:
        return self._sites[:-1]

    def add(self, reach: Reach) -> NDArray[np.int64]:
        """Gives the numbers of its sites."""
        places = np.searchsorted(self._sites, reach)
        numbers, is_new = self._numbers[places], self._sites[places] != reach
        if is_new.any():
            numbers[is_new] = len(self.sites) + np.arange(is_new.sum())
            self._sites = np.insert(self._sites, places[is_new], reach[is_new])
            self._numbers = np.insert(self._numbers, places[is_new], numbers[is_new])
        return numbers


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


def cover(programs: Iterable[tuple[int | None, Reach]], times: int = 1) -> list[int]:
    """The positions of some that reach every site so many times, if any can. None can be spared.

    Each comes with its size, or with None if it is there anyway. The most useful is taken first,
    and of equals the smaller.
    """
    union, waiting, given = Union(), list[tuple[int, int, int]](), []
    # Their sites wait on disk, a bit for each, so that memory does not grow with their number.
    with tempfile.TemporaryFile() as spool:
        starts = [0]

        def sites(position: int) -> NDArray[np.intp]:
            spool.seek(starts[position])
            bits = np.frombuffer(spool.read(starts[position + 1] - starts[position]), np.uint8)
            return np.flatnonzero(np.unpackbits(bits).view(bool))

        for position, (size, reach) in enumerate(programs):
            starts.append(
                starts[-1] + spool.write(np.packbits(np.bincount(union.add(reach)) > 0).data)
            )
            if size is None:
                given.append(position)
            else:
                heapq.heappush(waiting, (-len(reach), size, position))
        needed, chosen = np.full(len(union.sites), times), []
        for position in given:
            needed[sites(position)] -= 1
        # A gain only ever falls, so one that is still the best when worked out anew is the best.
        while waiting:
            _, size, position = heapq.heappop(waiting)
            gain = int(np.count_nonzero(needed[own := sites(position)] > 0))
            if gain and waiting and (-gain, size, position) > waiting[0]:
                heapq.heappush(waiting, (-gain, size, position))
            elif gain:
                needed[own] -= 1
                chosen.append(position)
        for position in chosen[::-1]:
            if (needed[own := sites(position)] < 0).all():
                needed[own] += 1
                chosen.remove(position)
    return chosen
