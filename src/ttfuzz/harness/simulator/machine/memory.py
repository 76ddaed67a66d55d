"""Pages of memory, and the detection of races on them.

Every access is checked against the earlier ones by happens-before, so one run shows a race that
any timing could produce. A NoC transfer counts as under way from its issue to its barrier. Its
data can therefore move at issue: whoever could tell the difference is reported as racing with it.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from ttfuzz.harness.simulator.machine.streams import IN_FLIGHT, LANE_MASK, Stream
from ttfuzz.harness.simulator.numerics.pages import Bytes, Data, PageForm
from ttfuzz.harness.simulator.numerics.tiles import EVERYWHERE, POISON, Tainted
from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.observation import Fault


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
        second.stream.node,
        buffer,
    )


class Page:
    """One page of a buffer or of a tensor, or some bytes of scratch memory.

    A transfer of part of a page gives its `span` of bytes, and conflicts only where spans overlap.
    """

    __slots__ = (
        *("data", "early", "form", "index", "node", "owner"),
        *("readers", "spans", "superseded", "twins", "writer"),
    )

    def __init__(
        self, node: Node | None, owner: int | None, index: int, form: PageForm, data: Data = POISON
    ) -> None:
        # A tensor's page has no node, and scratch memory no owner. Its index counts bytes.
        self.node = node
        self.owner = owner
        self.index = index
        self.form = form
        self.data = data
        self.writer: Access | None = None
        # Unordered writes of the same data as the writer's: any one of them will do for a reader.
        self.twins: tuple[Access, ...] = ()
        self.readers: dict[object, Access] = {}
        # The accesses to parts since the last write of the whole: by span, and None for a write
        # or else the key that `readers` would have.
        self.spans: dict[tuple[range, object], Access] | None = None
        # The `writer`, `readers` and `spans` that the last write of the whole replaced.
        self.superseded: tuple[Any, ...] = (None, {}, None)
        # Whether another node wrote the next contents before the present ones were popped.
        self.early = False

    def __str__(self) -> str:
        if self.node is None:
            return f"tile {self.index} of tensor {self.owner}"
        if self.owner is None:
            what = (
                f"word {self.index // 4}" if self.form.size == 4 else f"byte {self.index} onwards"
            )
            return f"scratch {what} on node {self.node}"
        return f"page {self.index} of buffer {self.owner} on node {self.node}"

    @property
    def buffer(self) -> int | None:
        return None if self.node is None else self.owner

    @property
    def last_write(self) -> Access | None:
        parts = [access for (_, key), access in (self.spans or {}).items() if key is None]
        return parts[-1] if parts else self.writer

    def read(self, access: Access, span: range | None = None) -> Data:
        writer, clock = self.writer, access.stream.clock
        if (
            writer is not None
            and not writer.precedes(clock)
            and writer.channel is not access.channel
            and not any(twin.precedes(clock) for twin in self.twins)
        ):
            self._race("read-races-write", writer, access)
        if self.spans and (earlier := self._unordered_part(access, span, writes=True)):
            self._race("read-races-write", earlier, access)
        self._note_read(access, span, (access.channel, access.barrier))
        data = self.data
        if isinstance(data, np.ndarray) or data.blame:
            return data
        if isinstance(data, Bytes):
            return replace(data, blame=lambda: self._poison_read(access))
        return Tainted(lambda: self._poison_read(access), data.values, data.mask)

    def write(self, access: Access, data: Data, span: range | None = None) -> None:
        writer, clock = self.writer, access.stream.clock
        if writer and not writer.precedes(clock) and writer.channel is not access.channel:
            return self._conflict("write-races-write", writer, access, data, span)
        for reader in self.readers.values():
            if not reader.precedes(clock):
                return self._conflict("write-races-read", reader, access, data, span)
        if self.spans:
            for rule, writes in (("write-races-write", True), ("write-races-read", False)):
                if earlier := self._unordered_part(access, span, writes=writes):
                    return self._conflict(rule, earlier, access, data, span)
        self.data = data
        if span is None:
            self.superseded = self.writer, self.readers, self.spans
            self.writer, self.twins, self.readers, self.spans = access, (), {}, None
        else:
            self.spans = self.spans or {}
            self.spans[span, None] = access
        return None

    def warn_of_rewrite(self, stream: Stream) -> None:
        stream.warn("harmless-race", f"rewrites {self} with the data that it holds")

    def _note_read(self, access: Access, span: range | None, key: object) -> None:
        if span is None:
            self.readers[key] = access
        else:
            self.spans = self.spans or {}
            self.spans[span, key] = access

    def _unordered_part(self, access: Access, span: range | None, *, writes: bool) -> Access | None:
        for (other, key), earlier in (self.spans or {}).items():
            if (
                (key is None) == writes
                and (span is None or (other.start < span.stop and span.start < other.stop))
                and not earlier.precedes(access.stream.clock)
                and not (writes and earlier.channel is access.channel)
            ):
                return earlier
        return None

    def _race(self, rule: str, earlier: Access, access: Access) -> None:
        if not access.stream.run.fault:
            access.stream.report(race(rule, str(self), earlier, access, self.buffer))

    def _conflict(
        self, rule: str, earlier: Access, access: Access, data: Data, span: range | None
    ) -> None:
        if not self.form.same(self.data, data):
            self._race(rule, earlier, access)
            self.writer, self.data = access, data
            return
        self.warn_of_rewrite(access.stream)
        if span is not None or not self._might_be_first(access):
            access.stream.run.order_may_matter = True
        if span is None:
            self.twins = (*(t for t in self.twins if t.stream is not access.stream), access)
        # Like a read, it must be over before the page gets other data.
        self._note_read(access, span, (access.channel, access.what))

    def _might_be_first(self, write: Access) -> bool:
        """Whether a write of the present data would meet no race if it came before its twins."""
        writer, readers, spans = self.superseded
        others = (writer, *readers.values(), *self.readers.values())
        clock = write.stream.clock
        return not (spans or self.spans) and all(
            other is None or other in self.twins or other.precedes(clock) for other in others
        )

    def _poison_read(self, access: Access) -> Fault:
        text = f"reads {self}, which holds data that was never written or has been popped"
        return access.stream.fault("protocol", "poison-read", text, self.buffer, access.line)


class SharedPage(Page):
    """A page of a buffer that shares memory. Each buffer has pages of its own, in its own format.

    A write must be ordered after every access to the same bytes through the other buffers, and it
    destroys what they hold there. As with any poison, that is a fault if the data matters.
    """

    __slots__ = ("overlapped",)

    def __init__(self, node: Node, owner: int, index: int, form: PageForm) -> None:
        super().__init__(node, owner, index, form)
        self.overlapped: list[Page] = []

    def write(self, access: Access, data: Data, span: range | None = None) -> None:
        for other in self.overlapped:
            if other.form is not self.form or not self.form.same(other.data, data):
                self._take_from(other, access)
            else:
                access.stream.run.order_may_matter = True
        super().write(access, data, span)

    def _take_from(self, other: Page, access: Access) -> None:
        stream, held = access.stream, other.data
        name = f"{self}, which shares memory with page {other.index} of buffer {other.owner}"
        earlier: list[tuple[Access | None, object]] = [(other.writer, None)]
        earlier += [(read, key) for key, read in other.readers.items()]
        earlier += [(part, key) for (_, key), part in (other.spans or {}).items()]
        for first, reads in earlier:
            if first and not first.precedes(stream.clock) and not stream.run.fault:
                rule = "write-races-read" if reads else "write-races-write"
                stream.report(race(rule, name, first, access, self.buffer))
        if isinstance(held, Tainted) and held.mask is EVERYWHERE:
            return
        text = f"writes {name} while that holds data"
        fault = stream.fault("protocol", "overlapping-lifetimes", text, self.buffer, access.line)
        other.data = Tainted(lambda: fault)


def share(first: Sequence[Page], second: Sequence[Page]) -> None:
    """Tells the pages of two buffers with one start which of the other's they overlap."""
    size = second[0].form.size
    for page in first:
        start = page.index * page.form.size
        for other in second[start // size : -(-(start + page.form.size) // size)]:
            assert isinstance(page, SharedPage) and isinstance(other, SharedPage)
            page.overlapped.append(other)
            other.overlapped.append(page)
