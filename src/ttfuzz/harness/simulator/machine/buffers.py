"""Circular buffers: the reserve, push, wait and pop protocol, counted in pages.

A reserve or a wait opens a window at the back or the front; a second one can only widen it. A push
or a pop takes pages off the window, and what remains stays usable.
"""

from __future__ import annotations

import numpy as np

from ttfuzz.harness.simulator.machine.layout import Layout
from ttfuzz.harness.simulator.machine.memory import Access, Page, SharedPage, share
from ttfuzz.harness.simulator.machine.streams import LANE_MASK, Run, Stream, Violation
from ttfuzz.harness.simulator.numerics.pages import FULL_TILE, Bytes
from ttfuzz.harness.simulator.numerics.tiles import POISON, Tainted, Tile
from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.compilation import CompiledThread
from ttfuzz.oracles.observation import BufferEvent

_FLOAT32 = np.dtype(np.float32)
_WHOLE_TILE = np.ones(FULL_TILE, np.bool_)


class Buffer:
    def __init__(self, index: int, pages: list[Page], offset: int) -> None:
        self.index = index
        # Of its first page, among the addresses that name this buffer.
        self.offset = offset
        self.capacity = len(pages)
        self.form = pages[0].form
        self.pages = pages
        # The clock of each page's last push or pop.
        self.clocks = [0] * len(pages)
        self.front = self.back = 0
        self.full = 0
        # The sizes of the two windows.
        self.reserved = self.held = 0
        # Where the next in-order pack goes. Only a push resets it.
        self.cursor = 0
        self.producer: Stream | None = None
        self.consumer: Stream | None = None
        self.sleepers: list[Stream] = []

    def in_window(self, stream: Stream, page: int) -> bool:
        return (stream is self.producer and 0 <= page - self.back < self.reserved) or (
            stream is self.consumer and 0 <= page - self.front < self.held
        )

    def is_full(self, page: int) -> bool:
        return (page - self.front) % self.capacity < self.full

    def stray_read(self, stream: Stream, page: int) -> Tile:
        """A read outside the window gives poison, so it is a fault only if the data matters."""
        fault = self.stray_access(stream, page, "read").fault
        stream.run.suspect = stream.run.suspect or fault
        stream.run.warnings.setdefault(fault.rule, f"{fault.rule}: {fault.message}")
        left = stale(self.pages[page]) if page < self.capacity else POISON
        return Tainted(lambda: fault, left.values, left.mask)

    def stray_write(self, stream: Stream, page: int) -> None:
        violation = self.stray_access(stream, page, "write")
        if page >= self.capacity:
            raise violation
        stream.report(violation.fault)

    def stray_access(self, stream: Stream, page: int, verb: str) -> Violation:
        text = f"{verb}s page {page} of buffer {self.index}"
        if page >= self.capacity:
            text += f", which has {self.capacity} page(s)"
            return stream.error("protocol", f"{verb}-past-end", text, self.index)
        windows = [
            f"{name} {size} page(s) from page {start}"
            for name, owner, start, size in (
                ("reserved", self.producer, self.back, self.reserved),
                ("waited for", self.consumer, self.front, self.held),
            )
            if owner is stream and size
        ]
        text += f", but has {' and '.join(windows) or 'no page of it acquired'}"
        return stream.error("protocol", f"{verb}-outside-window", text, self.index)

    def claim(self, stream: Stream, owner: Stream | None, role: str) -> Stream:
        if owner is not None:
            text = f"is a second {role} of buffer {self.index}, after {owner.describe()}"
            raise stream.error("protocol", f"two-{role}s", text, self.index)
        return stream

    def bad_release(self, stream: Stream, count: int, verb: str) -> None:
        """The chip moves its counter and pointer regardless, and so does a run that keeps going."""
        acquire, window, start, owner = (
            ("reserve", self.reserved, self.back, self.producer)
            if verb == "push"
            else ("wait", self.held, self.front, self.consumer)
        )
        if owner is not stream:
            self.claim(stream, owner, "producer" if verb == "push" else "consumer")
        text = f"calls {verb} for {count} page(s) of buffer {self.index}"
        if count > window:
            text += f", but its {acquire}s cover {window}; {self.full} of {self.capacity} are full"
            stream.breach(f"{verb}-without-{acquire}", text, self.index)
            if start + count <= self.capacity:
                return
        text += f" from page {start}, across the end of its {self.capacity} pages"
        raise stream.error("protocol", f"{verb}-across-end", text, self.index)

    def awaited(self, count: int, verb: str) -> tuple[str, int]:
        other = self.consumer if verb == "reserve" else self.producer
        text = (
            f"to {verb} {count} page(s) of buffer {self.index}, "
            f"where {self.full} of {self.capacity} are full"
        )
        if count > self.capacity:
            return f"{text} (more than it can hold)", self.index
        if other is None:
            return f"{text} (nobody has {'popp' if verb == 'reserve' else 'push'}ed)", self.index
        return f"{text} ({other.name} {'has ended' if other.finished else 'waits too'})", self.index

    def log(self, stream: Stream, action: str) -> None:
        timeline = stream.run.timeline
        if timeline is not None:
            pages = "".join(self._letter(page) for page in range(self.capacity))
            node, place = stream.node, stream.place()
            timeline.append(BufferEvent(node, self.index, stream.name, action, place, pages))

    def _letter(self, page: int) -> str:
        if self.is_full(page):
            return "h" if (page - self.front) % self.capacity < self.held else "f"
        if (page - self.back) % self.capacity < self.reserved:
            return "r" if self.pages[page].data is POISON else "w"
        return "."


def stale(page: Page) -> Tainted:
    """Poison with the values that the chip would still find there, for a run that keeps going."""
    tile = page.data
    if isinstance(tile, Bytes) or page.form.shape != FULL_TILE or page.form.size != page.form.used:
        return POISON
    return Tainted(None, tile.values if isinstance(tile, Tainted) else tile, _WHOLE_TILE)


class Buffers(dict[int, Buffer]):
    """One node's. Each is made on first use, since most nodes leave some untouched."""

    def __init__(self, run: Run, layout: Layout, node: Node) -> None:
        self.run = run
        self.layout = layout
        self.node = node
        self.rings = layout.rings(node)

    def __missing__(self, index: int) -> Buffer:
        ring, layout = self.rings.get(index), self.layout
        if ring is None:
            text = f"uses buffer {index}, which is not allocated"
            text += f" on node {self.node}" * (index in layout.origins)
            raise self.run.running.error("protocol", "unallocated-buffer", text, index)
        partners = layout.partners.get(index, ())
        kind = SharedPage if partners else Page
        pages = [kind(self.node, index, at, layout.forms[index]) for at in range(ring.pages)]
        for other in partners:
            if other in self and self.rings[other].start == ring.start:
                share(pages, self[other].pages)
        buffer = self[index] = Buffer(index, pages, ring.start - layout.origins[index])
        return buffer


class Processor(Stream):
    """A stream with its node's buffers."""

    def __init__(self, buffers: Buffers, thread: CompiledThread, name: str) -> None:
        super().__init__(buffers.run, buffers.node, thread, name)
        self.buffers = buffers


def reserve(stream: Processor, index: int, count: int) -> bool | None:
    buffer = stream.buffers[index]
    if buffer.producer is not stream:
        buffer.producer = buffer.claim(stream, buffer.producer, "producer")
    if 0 <= buffer.capacity - buffer.full < count:
        return stream.block(buffer.sleepers, lambda: buffer.awaited(count, "reserve"))
    if count > buffer.reserved:
        buffer.reserved = count
        popped = buffer.clocks[(buffer.back + count - 1) % buffer.capacity]
        stream.observe(popped)
        stream.acknowledged = max(stream.acknowledged, popped >> stream.shift & LANE_MASK)
    buffer.log(stream, "reserve")
    return None


def wait(stream: Processor, index: int, count: int) -> bool | None:
    buffer = stream.buffers[index]
    if buffer.consumer is not stream:
        buffer.consumer = buffer.claim(stream, buffer.consumer, "consumer")
    # After a pop too many, the chip's unsigned count is huge.
    if 0 <= buffer.full < count:
        return stream.block(buffer.sleepers, lambda: buffer.awaited(count, "read"))
    if count > buffer.held:
        buffer.held = count
        stream.observe(buffer.clocks[(buffer.front + count - 1) % buffer.capacity])
    buffer.log(stream, "wait")
    return None


def push(stream: Processor, index: int, count: int) -> None:
    buffer = stream.buffers[index]
    end = buffer.back + count
    if count and (
        stream is not buffer.producer or count > buffer.reserved or end > buffer.capacity
    ):
        buffer.bad_release(stream, count, "push")
    buffer.clocks[buffer.back : end] = [stream.publish()] * count
    buffer.back = end % buffer.capacity
    buffer.reserved = max(buffer.reserved - count, 0)
    buffer.full += count
    buffer.cursor = 0
    if buffer.sleepers:
        stream.wake(buffer.sleepers)
    buffer.log(stream, "push")


def pop(stream: Processor, index: int, count: int) -> None:
    buffer = stream.buffers[index]
    end = buffer.front + count
    if count and (stream is not buffer.consumer or count > buffer.held or end > buffer.capacity):
        buffer.bad_release(stream, count, "pop")
    buffer.clocks[buffer.front : end] = [stream.publish()] * count
    for page in buffer.pages[buffer.front : end]:
        if page.early:
            page.early = False
        else:
            page.data = stale(page) if stream.run.keep_going else POISON
    buffer.front = end % buffer.capacity
    buffer.held = max(buffer.held - count, 0)
    buffer.full -= count
    if buffer.sleepers:
        stream.wake(buffer.sleepers)
    buffer.log(stream, "pop")


def read_front(stream: Processor, index: int, offset: int) -> Tile:
    """The unpacker's read of the tile at `offset` in the front window."""
    buffer = stream.buffers[index]
    page = buffer.front + offset
    if stream is not buffer.consumer or offset >= buffer.held or page >= buffer.capacity:
        return buffer.stray_read(stream, page)
    data = buffer.pages[page].read(Access(stream, "the unpack"))
    if type(data) is np.ndarray and data.dtype is _FLOAT32 and buffer.form.shape == FULL_TILE:
        return data
    return buffer.form.unpacked(data)
