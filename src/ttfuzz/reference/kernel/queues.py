"""One dataflow buffer on one node: a queue counted in tiles."""

from collections import deque
from dataclasses import dataclass, field
from math import prod

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.terms import Term, joined


@dataclass(eq=False, slots=True)
class Held:
    """One acquired block."""

    queue: "Queue"
    side: m.Side
    # Which entry into which region acquired it.
    region: object
    # None until a reserved block is written.
    content: Term | None = None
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
    # The node that has yet to send it, for a receive.
    awaited_from: m.Node | None = None
    waited: bool = False


class Queue:
    def __init__(self, buffer: m.Buffer, merging: bool) -> None:
        """When `merging`, blocks that are held together leave together, at the last release."""
        self._merging = merging
        self.buffer = buffer
        self.block_tiles = prod(buffer.shape)
        self.capacity = self.block_tiles * buffer.blocks
        self.held: dict[m.Side, deque[Held]] = {"wait": deque(), "reserve": deque()}
        self.threads: dict[m.Side, set[str]] = {"wait": set(), "reserve": set()}
        # Every block pushed, in order; None for one that nothing wrote.
        self.carried: list[Term | None] = []
        self.pushed = self.popped = 0
        self._ready: deque[tuple[Term, int]] = deque()
        self._unwritten = Term("unwritten", (), buffer.shape)

    def _claimed(self, side: m.Side) -> int:
        return sum(self.block_tiles - held.passed_on for held in self.held[side])

    def can_acquire(self, side: m.Side) -> bool:
        if side == "wait":
            return len(self._ready) >= self.block_tiles
        return self.pushed - self.popped + self._claimed(side) + self.block_tiles <= self.capacity

    def next_start(self, side: m.Side) -> int:
        """The page at which the next block on this side begins."""
        passed = self.popped if side == "wait" else self.pushed
        return (passed + self._claimed(side)) % self.capacity

    def acquire(self, side: m.Side, region: object) -> Held:
        held = Held(self, side, region)
        if side == "wait":
            tiles = [self._ready.popleft() for _ in range(self.block_tiles)]
            if all(term is not self._unwritten for term, _ in tiles):
                held.content = joined(tiles, self.buffer.shape)
        self.held[side].append(held)
        return held

    def return_remainder(self, side: m.Side) -> bool:
        """Give back the rest of a partly released block: the next acquisition starts there."""
        blocks = self.held[side]
        if len(blocks) != 1 or not blocks[0].released:
            return False
        held = blocks.pop()
        held.remainder_taken = True
        if side == "wait":
            rest = range(held.passed_on, self.block_tiles)
            self._ready.extendleft((held.content or self._unwritten, i) for i in reversed(rest))
        return True

    def release(self, held: Held, tiles: int) -> None:
        """Slots leave in order, so a block that is given up early waits for the older ones."""
        held.released += tiles
        blocks = self.held[held.side]
        if self._merging and len(blocks) > 1 and not all(block.released for block in blocks):
            return
        while blocks:
            front = blocks[0]
            leaving = range(front.passed_on, front.released)
            front.passed_on = front.released
            if front.side == "wait":
                self.popped += len(leaving)
            else:
                self.pushed += len(leaving)
                self._ready.extend((front.content or self._unwritten, i) for i in leaving)
            if front.released < self.block_tiles:
                return
            blocks.popleft()
            if front.side == "reserve":
                self.carried.append(front.content)
