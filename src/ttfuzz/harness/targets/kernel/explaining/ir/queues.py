"""A buffer on one node, as an endless row of pages with a window for each of its two sides."""

from dataclasses import dataclass, field

from ttfuzz.harness.compilers.dumps import Operation
from ttfuzz.harness.simulator.numerics.formats import Format
from ttfuzz.harness.targets.kernel.explaining.ir import tiles
from ttfuzz.harness.targets.kernel.explaining.ir.rules import BrokenError, Rules, UnsureError
from ttfuzz.harness.targets.kernel.explaining.ir.tiles import Tile


@dataclass(eq=False)
class Side:
    """Counts of pages."""

    acquired: int = 0
    released: int = 0
    # Those that are gone for certain. While several blocks are held, a release frees any one.
    settled: int = 0
    # Where the newest block starts.
    newest: int = 0
    last_acquire: Operation | None = None
    last_release: Operation | None = None
    # The thread and the region of the last acquisition.
    thread: Operation | None = None
    region: object = None
    # Two acquisitions that gave the same tiles, which is the likely cause of what goes wrong later.
    overlap: BrokenError | None = None

    @property
    def has_remainder(self) -> bool:
        """Of a block that was released in part. The next block begins with it."""
        return self.newest < self.released < self.acquired


@dataclass(eq=False)
class Queue:
    index: int
    # 0 for scratch memory, which nothing waits on and which never fills up.
    capacity: int
    format: Format
    rules: Rules
    producer: Side = field(default_factory=Side)
    consumer: Side = field(default_factory=Side)
    contents: dict[int, Tile] = field(default_factory=dict)
    # The pages that the consumer was let at although they are not settled, as the push may be
    # one that the program leaves to the compiler.
    granted: int = 0
    # Those that a pipe has yet to fill.
    incoming: set[int] = field(default_factory=set)

    @property
    def unreleased(self) -> int:
        return self.producer.released - self.consumer.released

    def next_block(self, side: Side, region: object) -> int:
        """Only acquisitions in one region can yet be merged, and so name different blocks."""
        is_front = self.rules.one_window or (self.rules.releases and region is not side.region)
        return side.released if is_front or side.has_remainder else side.acquired

    def can_acquire(self, side: Side, pages: range) -> bool:
        if side is self.producer:
            is_bounded = self.rules.releases and self.capacity
            return not is_bounded or pages.stop <= self.consumer.released + self.capacity
        is_pushed = pages.stop <= max(self.producer.settled, self.granted)
        return is_pushed and self.incoming.isdisjoint(pages)

    def can_grant(self, pages: range) -> bool:
        offered = self.producer.released if self.rules.releases else self.producer.acquired
        return max(self.granted, self.producer.settled) < pages.stop <= offered

    def acquire(self, side: Side, pages: range, op: Operation, region: object) -> None:
        if pages.start < side.acquired and not side.has_remainder:
            text = f"acquires from buffer {self.index} while it holds a block, and gets it again"
            side.overlap = BrokenError(text, op, side.last_acquire)
        side.newest, side.acquired = pages.start, max(side.acquired, pages.stop)
        side.last_acquire, side.region = op, region

    def release(self, side: Side, count: int, op: Operation) -> None:
        if side.released + count > side.acquired:
            text = f"releases more of buffer {self.index} than it has acquired"
            shown = op, side.last_release, side.last_acquire
            raise side.overlap or BrokenError(text, *shown, kind="extra-release")
        if self.passes_the_end(side.released, side.released + count - 1):
            text = f"holds tiles on both sides of the end of buffer {self.index} as one block"
            raise BrokenError(text, side.last_acquire, op)
        side.released, side.last_release = side.released + count, op
        if self.rules.one_window or side.released == side.acquired or side.has_remainder:
            side.settled = side.released

    def passes_the_end(self, first: int, last: int) -> bool:
        """A window is a plain range of memory, which does not wrap around."""
        is_ring = self.rules.one_window and self.capacity > 0
        return is_ring and first // self.capacity != last // self.capacity


@dataclass(frozen=True)
class Page:
    queue: Queue
    side: Side
    position: int
    acquire: Operation | None
    # The number of loops around its acquisition.
    depth: int
    # Where its buffer's front was then. Once that has moved, the block's offsets are off.
    front: int

    def read(self, op: Operation) -> Tile:
        if problem := self._problem("reads", op):
            return tiles.garbage(problem)
        text = f"reads a tile of buffer {self.queue.index} that nothing has written"
        return self.written or tiles.garbage(BrokenError(text, op, self.acquire))

    def write(self, tile: Tile, op: Operation) -> None:
        if problem := self._problem("writes", op):
            raise problem
        if self.side is self.queue.producer and self.position < self.queue.granted:
            raise UnsureError("no place was found for a push that is left out")
        self.queue.contents[self.position] = tile

    @property
    def written(self) -> Tile | None:
        return self.queue.contents.get(self.position)

    def _problem(self, verb: str, op: Operation) -> BrokenError | None:
        name, side = f"buffer {self.queue.index}", self.side
        shown = op, side.last_release, self.acquire
        has_moved = self.queue.rules.one_window and side.released > self.front
        if self.position < side.settled or has_moved:
            text = f"{verb} a block of {name} after its release"
            return side.overlap or BrokenError(text, *shown, kind="early-release")
        if self.position >= side.acquired:
            return BrokenError(f"{verb} a tile of {name} that it has not acquired", *shown)
        if self.queue.passes_the_end(side.released, self.position):
            return BrokenError(f"{verb} past the end of {name}", op, self.acquire)
        return None
