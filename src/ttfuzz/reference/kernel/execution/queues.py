"""One dataflow buffer on one node: a queue counted in tiles."""

from dataclasses import dataclass, field
from math import prod
from typing import NamedTuple

from ttfuzz.reference.kernel.execution.ordering import Clock, History
from ttfuzz.reference.kernel.execution.terms import Term, joined
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.errors import Site


@dataclass(eq=False, slots=True)
class Held:
    """One acquired block."""

    queue: "Queue"
    side: m.Side
    # Which entry into which region acquired it.
    region: object
    # None until a reserved block is written.
    content: Term | None = None
    # The statement that made the content, where that is known.
    origin: Site | None = None
    # Tiles that the thread has given up, and how many of them have left the buffer's order.
    released: int = 0
    passed_on: int = 0
    # How it was given up: by the compiler, beside its acquisition, or in a nested region.
    released_by: str = ""
    # A later block's explicit release, which names no block, freed this one's slot.
    overtaken: bool = False
    # What a partial release left went to the next acquisition.
    remainder_taken: bool = False
    copies_in_flight: list["Transfer"] = field(default_factory=list)


@dataclass(eq=False, slots=True)
class Transfer:
    block: Held
    fills_block: bool
    site: Site
    # The node that has yet to send it, for a receive.
    awaited_from: m.Node | None = None
    waited: bool = False
    # The time on its thread's clock at which it was known to be over.
    ended: int | None = None
    # For a receive, the clock of the receiver until it is sent, and then that of the sender.
    clock: Clock | None = None


class Sent(NamedTuple):
    """A block on its way through a pipe."""

    content: Term
    origin: Site | None
    queue: "Queue"
    clock: Clock | None


class Queue:
    def __init__(self, buffer: m.Buffer, dtype: str, merging: bool, is_scratch: bool) -> None:
        """Nothing waits on a scratch buffer, so its blocks are free again once they are pushed."""
        self._merging, self._is_scratch = merging, is_scratch
        self.buffer, self.dtype = buffer, dtype
        self.block_tiles = prod(buffer.shape)
        self.capacity = self.block_tiles * buffer.blocks
        self.held: dict[m.Side, list[Held]] = {"wait": [], "reserve": []}
        self.threads: dict[m.Side, set[str]] = {"wait": set(), "reserve": set()}
        # Counts of tiles since the start. Those acquired include those that have been passed on.
        self.pushed = self.popped = 0
        self.acquired: dict[m.Side, int] = {"wait": 0, "reserve": 0}
        # Runs of tiles that can be waited for: a block's content and origin, a start and a stop.
        self._ready: list[tuple[Term | None, Site | None, int, int]] = []
        self.histories: dict[m.Side, History] = {}

    def can_wait(self) -> bool:
        return self.acquired["wait"] + self.block_tiles <= self.pushed

    def can_reserve(self) -> bool:
        return self.acquired["reserve"] + self.block_tiles <= self.popped + self.capacity

    def acquire(self, side: m.Side, region: object) -> Held:
        if side == "reserve":
            held = Held(self, side, region)
        elif self._ready[0][3] - self._ready[0][2] == self.block_tiles:
            content, origin, _, _ = self._ready.pop(0)
            held = Held(self, side, region, content, origin)
        else:
            held = Held(self, side, region, self._pieced_together())
        self.acquired[side] += self.block_tiles
        self.held[side].append(held)
        return held

    def _pieced_together(self) -> Term | None:
        tiles: list[tuple[Term | None, int]] = []
        while missing := self.block_tiles - len(tiles):
            content, origin, start, stop = self._ready.pop(0)
            if stop - start > missing:
                self._ready.insert(0, (content, origin, start + missing, stop))
            tiles += ((content, index) for index in range(start, stop)[:missing])
        written = [(content, index) for content, index in tiles if content]
        return joined(written, self.buffer.shape) if len(written) == len(tiles) else None

    def return_remainder(self, side: m.Side) -> bool:
        """Give back the rest of a partly released block: the next acquisition starts there."""
        blocks = self.held[side]
        if len(blocks) != 1 or not blocks[0].released:
            return False
        held = blocks.pop()
        held.remainder_taken = True
        self.acquired[side] -= self.block_tiles - held.passed_on
        if side == "wait":
            self._ready.insert(0, (held.content, held.origin, held.passed_on, self.block_tiles))
        return True

    def release(self, held: Held, tiles: int) -> None:
        """Slots leave in order, so a block that is given up early waits for the older ones."""
        held.released += tiles
        blocks = self.held[held.side]
        if self._merging and len(blocks) > 1 and not all(block.released for block in blocks):
            return
        while blocks:
            front = blocks[0]
            start, stop = front.passed_on, front.released
            front.passed_on = stop
            if front.side == "wait":
                self.popped += stop - start
            elif self._is_scratch:
                self.popped = self.pushed = self.pushed + stop - start
            elif stop > start:
                self.pushed += stop - start
                self._ready.append((front.content, front.origin, start, stop))
            if stop < self.block_tiles:
                return
            del blocks[0]
