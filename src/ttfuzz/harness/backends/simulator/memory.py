"""Pages of memory, and the detection of races on them.

Every access is checked against the earlier ones by happens-before, so one run shows a race that
any timing could produce. A NoC transfer counts as under way from its issue to its barrier. Its
data can therefore move at issue: whoever could tell the difference is reported as racing with it.
"""

from __future__ import annotations

from ttfuzz.harness.backends.simulator.formats import Format
from ttfuzz.harness.backends.simulator.streams import IN_FLIGHT, LANE_MASK, Stream, Violation
from ttfuzz.harness.backends.simulator.tiles import POISON, Tainted, Tile, same
from ttfuzz.oracles.observation import Fault, Node


class Access:
    """A read or write. One that names a `barrier` is a transfer, and lasts until that call."""

    __slots__ = ("barrier", "channel", "line", "stream", "time", "what")

    def __init__(
        self, stream: Stream, what: str, barrier: str | None = None, channel: object = None
    ) -> None:
        self.stream = stream
        self.line = stream.line
        self.what = what
        self.barrier = barrier
        self.time = IN_FLIGHT if barrier else stream.time
        # Accesses with one channel reach a page in the order of their issue.
        self.channel = channel or stream

    def __str__(self) -> str:
        return f"{self.what} by {self.stream.describe(self.line)}"

    def precedes(self, clock: int) -> bool:
        return clock >> self.stream.shift & LANE_MASK >= self.time


def race(rule: str, name: str, first: Access, second: Access, buffer: int | None = None) -> Fault:
    if first.time == IN_FLIGHT:
        edge = f"no {first.barrier} ends the first before the second begins"
    elif first.barrier:
        edge = f"no push, pop or semaphore leads from the first's {first.barrier} to the second"
    else:
        edge = "no push, pop or semaphore leads from the first to the second"
    return Fault(
        "race",
        rule,
        f"{name}: {first} races with {second}; {edge}",
        (first.stream.place(first.line), second.stream.place(second.line)),
        second.stream.core.node,
        buffer,
    )


class Page:
    """One tile of a buffer or of a tensor, or one word of scratch memory."""

    __slots__ = ("data", "early", "format", "index", "node", "owner", "readers", "twins", "writer")

    def __init__(
        self, node: Node | None, owner: int | None, index: int, held_as: Format, data: Tile = POISON
    ) -> None:
        # A tensor's page has no node, and a word of scratch memory no owner.
        self.node = node
        self.owner = owner
        self.index = index
        self.format = held_as
        self.data = data
        self.writer: Access | None = None
        # Unordered writes of the same data as the writer's: any one of them will do for a reader.
        self.twins: tuple[Access, ...] = ()
        self.readers: dict[object, Access] = {}
        # Whether another node wrote the next contents before the present ones were popped.
        self.early = False

    def __str__(self) -> str:
        if self.node is None:
            return f"tile {self.index} of tensor {self.owner}"
        if self.owner is None:
            return f"scratch word {self.index} on node {self.node}"
        return f"page {self.index} of buffer {self.owner} on node {self.node}"

    @property
    def buffer(self) -> int | None:
        return None if self.node is None else self.owner

    def read(self, access: Access) -> Tile:
        writer, clock = self.writer, access.stream.clock
        if (
            writer is not None
            and not writer.precedes(clock)
            and writer.channel is not access.channel
            and not any(twin.precedes(clock) for twin in self.twins)
        ):
            raise Violation(race("read-races-write", str(self), writer, access, self.buffer))
        self.readers[access.channel, access.barrier] = access
        data = self.data
        if type(data) is Tainted and data.blame is None:
            return Tainted(lambda: self._poison_read(access), data.values, data.mask)
        return data

    def write(self, access: Access, data: Tile) -> None:
        writer, clock = self.writer, access.stream.clock
        if writer and not writer.precedes(clock) and writer.channel is not access.channel:
            self._conflict("write-races-write", writer, access, data)
            return
        for reader in self.readers.values():
            if not reader.precedes(clock):
                self._conflict("write-races-read", reader, access, data)
                return
        self.readers.clear()
        self.writer, self.twins, self.data = access, (), data

    def _conflict(self, rule: str, earlier: Access, access: Access, data: Tile) -> None:
        if not same(self.data, data):
            raise Violation(race(rule, str(self), earlier, access, self.buffer))
        access.stream.warn("harmless-race", f"rewrites {self} with the data that it holds")
        self.twins = (*(twin for twin in self.twins if twin.stream is not access.stream), access)
        # Like a read, it must be over before the page gets other data.
        self.readers[access.channel, access.what] = access

    def _poison_read(self, access: Access) -> Fault:
        text = f"reads {self}, which holds data that was never written or has been popped"
        return access.stream.fault("protocol", "poison-read", text, self.buffer, access.line)
