"""A node's scratch memory. Pipes keep addresses there, and in grouped transfers tiles too.

It has no windows and no format. The first access to some bytes makes them a page of the form that
it brings, so that a tile keeps its values, and happens-before alone judges every access.
"""

from bisect import bisect_right
from collections.abc import Iterator

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.machine.memory import Page
from ttfuzz.harness.simulator.numerics.formats import WORDS
from ttfuzz.harness.simulator.numerics.pages import PageForm, page_form
from ttfuzz.oracles.chips import Node


class Scratch:
    def __init__(self, node: Node, size: int) -> None:
        self._node = node
        # The runtime rounds the allocation up to 32 bytes.
        self._size = -(-size // 32) * 32
        self._starts: list[int] = []
        self._pages: list[Page] = []

    def holds(self, address: int, size: int) -> bool:
        return 0 <= address - addresses.SCRATCH_BASE <= self._size - size

    def parts(
        self, address: int, size: int, form: PageForm | None
    ) -> Iterator[tuple[Page, int, int]]:
        """The page, offset and length of each part of a range."""
        starts, pages = self._starts, self._pages
        at = address - addresses.SCRATCH_BASE
        end = at + size
        while at < end:
            place = bisect_right(starts, at) - 1
            if place < 0 or at >= starts[place] + pages[place].form.size:
                place += 1
                room = min([end, *starts[place : place + 1]]) - at
                own = form if form and form.size <= room else _plain_bytes(room)
                starts.insert(place, at)
                pages.insert(place, Page(self._node, None, at, own))
            offset = at - starts[place]
            length = min(end - at, pages[place].form.size - offset)
            yield pages[place], offset, length
            at += length


def _plain_bytes(size: int) -> PageForm:
    return page_form(WORDS, (1, size // 4), False, size)
