"""What data movement does: NoC transfers, signals, barriers, and raw loads and stores."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.machine import buffers, printing
from ttfuzz.harness.simulator.machine.buffers import Buffer
from ttfuzz.harness.simulator.machine.memory import Access, Page
from ttfuzz.harness.simulator.machine.streams import IN_FLIGHT, Stream, Violation
from ttfuzz.harness.simulator.noc.ranges import bytes_in, gather, overlay, scatter, span_of
from ttfuzz.harness.simulator.noc.semaphores import Semaphore, Signal, Traffic
from ttfuzz.harness.simulator.numerics import tiles
from ttfuzz.harness.simulator.numerics.formats import widened
from ttfuzz.harness.simulator.numerics.pages import WORD, Bytes, PageForm

if TYPE_CHECKING:
    from ttfuzz.harness.simulator.execution.schedules import Core

_DEFINED = np.zeros(4, np.bool_)


class Port:
    """One stream's use of one NoC: all that its barriers have yet to wait for.

    Posted traffic, and that of each transaction id, is counted in a port of its own.
    """

    def __init__(self, plain: Port | None = None, *, is_posted: bool = False) -> None:
        self.is_posted = is_posted
        # The others that a barrier with no id waits for.
        self.covered: list[Port] = []
        if plain and not is_posted:
            plain.covered.append(self)
        self.reads: list[Access] = []
        # A write has two ends. A flush frees its source; only the barrier proves its arrival.
        self.sources: list[Access] = []
        self.arrivals: list[tuple[Access, Core | None]] = []
        self.stores = Traffic([])
        self.increments = Traffic([])
        # Unicasts and multicasts travel on different virtual channels, and may pass each other.
        self.channels: tuple[object, object] = plain.channels if plain else (object(), object())
        self.end = "flush of posted writes" if is_posted else "write barrier"

    def start_read(self, stream: Stream) -> Access:
        # Responses have no order, so each read has a channel to itself.
        access = Access(stream, "the NoC read", "read barrier", object())
        self.reads.append(access)
        return access

    def start_request(self, stream: Stream) -> Access:
        access = Access(stream, "the NoC read", "read barrier", self.channels[0])
        self.reads.append(access)
        return access

    def start_source(self, stream: Stream) -> Access:
        access = Access(stream, "the NoC write's read of its source", self.end, self)
        self.sources.append(access)
        return access

    def start_arrival(self, stream: Stream, mode: int, target: Core | None) -> Access:
        channel = self.channels[mode != addresses.UNICAST]
        end = "signal behind it" if self.is_posted else "write barrier"
        access = Access(stream, "the NoC write", end, channel)
        self.arrivals.append((access, target))
        return access


def _port(stream: Stream, noc: int) -> Port:
    port = stream.ports.get(noc)
    if port is None:
        number = noc & 0xFF
        if number > 1:
            raise stream.error("protocol", "bad-noc", f"uses NoC {number}")
        plain = None if noc == number else _port(stream, number)
        port = stream.ports[noc] = Port(plain, is_posted=bool(noc & addresses.POSTED))
    return port


def _awaited(stream: Stream, noc: int) -> list[Port]:
    """The ports that a barrier or a flush waits for."""
    if noc & addresses.ONE_TRANSACTION:
        return [_port(stream, noc ^ addresses.ONE_TRANSACTION)]
    port = _port(stream, noc)
    return [port, *port.covered]


def _check_alignment(stream: Stream, first: int, second: int) -> None:
    if (first - second) % 16:
        text = "starts a transfer whose two addresses differ modulo 16"
        stream.breach("misaligned-transfer", text)


def _check_word(stream: Stream, address: int, size: int) -> None:
    if address % size:
        text = f"accesses {size} bytes at {address:#x}, which is no multiple of {size}"
        raise stream.error("protocol", "misaligned-word", text)


def _tensor_page(
    stream: Stream, local: int, size: int, offset: int, where: tuple[int, ...]
) -> Page:
    """`where` is a tensor accessor's three words, then a tile's number."""
    _check_alignment(stream, offset, local)
    return stream.core.machine.tensors.page(stream, offset + size, *where)


def _whole_page(
    stream: Stream, address: int, size: int, form: PageForm
) -> tuple[Buffer, Page] | None:
    """A short cut for the usual transfer: one acquired page, of the tensor's own form."""
    buffer = stream.core.buffers.get(address // addresses.BUFFER_STRIDE - 1)
    if buffer is None or buffer.form is not form or size != form.size:
        return None
    index, offset = divmod(address % addresses.BUFFER_STRIDE - buffer.offset, size)
    is_acquired = not offset and index < buffer.capacity and buffer.in_window(stream, index)
    return (buffer, buffer.pages[index]) if is_acquired else None


def read_tensor(stream: Stream, noc: int, local: int, size: int, offset: int, *where: int) -> None:
    port, page = _port(stream, noc), _tensor_page(stream, local, size, offset, where)
    if (offset - local) % 64 and stream.core.machine.tensors.in_dram(page):
        text = "starts a read from DRAM whose two addresses differ modulo 64"
        stream.breach("misaligned-dram-read", text)
    request = port.start_request(stream)
    data = page.read(request, span_of(request, page, offset, size))
    if isinstance(data, np.ndarray):
        data = widened(data)
    access = port.start_read(stream)
    if whole := _whole_page(stream, local, size, page.form):
        whole[1].write(access, data)
        whole[0].log(stream, "write")
    else:
        scatter(access, stream.core, local, size, [(data, page.form, offset, size)], local=True)


def write_tensor(stream: Stream, noc: int, local: int, size: int, offset: int, *where: int) -> None:
    port, page = _port(stream, noc), _tensor_page(stream, local, size, offset, where)
    source = port.start_source(stream)
    if whole := _whole_page(stream, local, size, page.form):
        data = whole[1].read(source)
    elif pieces := gather(source, stream.core, local, size, local=True):
        data = overlay(page, offset, size, pieces, 0)
    else:
        return
    if isinstance(data, np.ndarray):
        data = stream.core.machine.tensors.as_given(page, data)
    access = port.start_arrival(stream, addresses.UNICAST, None)
    page.write(access, data, span_of(access, page, offset, size))


def _receivers(stream: Stream, noc: int, mode: int, corners: int, count: int) -> list[Core]:
    x0, y0, x1, y1 = corners.to_bytes(4, "little")
    if noc := noc & 0xFF:
        x0, y0, x1, y1 = x1, y1, x0, y0
    if x0 > x1 or y0 > y1:
        text = f"gives a multicast's corners in the wrong order for NoC {noc}"
        raise stream.error("protocol", "multicast-corners", text)
    cores = []
    for y in range(y0 - addresses.FIRST_ROW, y1 - addresses.FIRST_ROW + 1):
        for x in range(x0 - addresses.FIRST_COLUMN, x1 - addresses.FIRST_COLUMN + 1):
            core = stream.core.machine.cores.get((x, y))
            if core is None:
                text = f"addresses node {(x, y)}, which is outside the grid"
                raise stream.error("protocol", "node-outside-grid", text)
            if mode != addresses.MULTICAST or core is not stream.core:
                cores.append(core)
    if count != len(cores):
        text = (
            f"multicasts to {len(cores)} node(s) but counts {count}, "
            "so its barrier hangs or returns early"
        )
        stream.breach("multicast-count", text)
    if not cores:
        stream.warn("empty-multicast", "multicasts to no node")
    return cores


def read_node(stream: Stream, noc: int, corners: int, source: int, local: int, size: int) -> None:
    port = _port(stream, noc)
    (core,) = _receivers(stream, noc, addresses.UNICAST, corners, 1)
    _check_alignment(stream, source, local)
    pieces = gather(port.start_request(stream), core, source, size, local=False)
    scatter(port.start_read(stream), stream.core, local, size, pieces, local=True)


def write_nodes(
    stream: Stream,
    noc: int,
    mode: int,
    corners: int,
    count: int,
    target: int,
    local: int,
    size: int,
) -> None:
    port, cores = _port(stream, noc), _receivers(stream, noc, mode, corners, count)
    if size == 4 and (word := stream.core.semaphores.get(local)):
        _signal(stream, port, mode, cores, target, word, adds=False)
        return
    _check_alignment(stream, target, local)
    pieces = gather(port.start_source(stream), stream.core, local, size, local=True)
    for core in cores:
        # A loopback onto its own source changes nothing there.
        if core is not stream.core or target != local:
            scatter(port.start_arrival(stream, mode, core), core, target, size, pieces, local=False)


def write_word(stream: Stream, noc: int, corners: int, target: int, value: int, lanes: int) -> None:
    port = _port(stream, noc)
    (core,) = _receivers(stream, noc, addresses.UNICAST, corners, 1)
    if lanes != 15:
        raise stream.error("unsupported", "byte-access", "writes part of a word inline")
    if target in core.semaphores:
        _signal(stream, port, addresses.UNICAST, [core], target, value, adds=False)
    else:
        _store(
            port.start_arrival(stream, addresses.UNICAST, core), core, target, 4, value, local=False
        )


def increment(
    stream: Stream, noc: int, mode: int, corners: int, count: int, target: int, amount: int
) -> None:
    cores = _receivers(stream, noc, mode, corners, count)
    _signal(stream, _port(stream, noc), mode, cores, target, amount, adds=True)


def _signal(
    stream: Stream,
    port: Port,
    mode: int,
    cores: list[Core],
    target: int,
    value: int | Semaphore,
    *,
    adds: bool,
) -> None:
    if target not in stream.core.semaphores:
        if stream.core.scratch.holds(target, 4):
            raise stream.error("unsupported", "scratch-signal", "signals through scratch memory")
        text = f"signals address {target:#x}, where no semaphore is allocated"
        raise stream.error("protocol", "unallocated-semaphore", text)
    channel = port.channels[mode != addresses.UNICAST]
    for sent in stream.ports.values():
        for arrival, core in sent.arrivals:
            if arrival.channel is channel and core in cores:
                # The signal follows the data down one channel. That holds in practice, unpromised,
                # and it is the only way to show that a posted write has arrived.
                arrival.time = stream.time
                if not sent.is_posted:
                    text = "signals with no write barrier after its data"
                    stream.warn("signal-before-barrier", text)
        sent.arrivals = [entry for entry in sent.arrivals if entry[0].time == IN_FLIGHT]
    access = Access(stream, "the increment" if adds else "the remote store", None, channel)
    traffic = port.increments if adds else port.stores
    if port.is_posted and not isinstance(value, Semaphore):
        # Nothing acknowledges it, so no call waits for its arrival.
        traffic = Traffic([])
    traffic.count += 1
    targets = [core.semaphores[target] for core in cores]
    nodes = frozenset(core.node for core in cores)
    stream.core.machine.send(Signal(access, stream.publish(), nodes, targets, value, adds, traffic))


def _end(stream: Stream, accesses: list[Access]) -> None:
    for access in accesses:
        access.time = stream.time
    accesses.clear()


def read_barrier(stream: Stream, noc: int) -> None:
    for port in _awaited(stream, noc):
        _end(stream, port.reads)


def writes_flushed(stream: Stream, noc: int) -> bool | None:
    for port in _awaited(stream, noc):
        if port.stores.drain(stream):
            return True
        _end(stream, port.sources)
    return None


def write_barrier(stream: Stream, noc: int) -> bool | None:
    if writes_flushed(stream, noc):
        return True
    for port in _awaited(stream, noc):
        for access, _ in port.arrivals:
            access.time = stream.time
        port.arrivals.clear()
    return None


def atomic_barrier(stream: Stream, noc: int) -> bool | None:
    return _port(stream, noc).increments.drain(stream)


def check_exit(stream: Stream) -> None:
    """Only an unsent write to a tensor can still change the result: the host reads it next."""
    for port in stream.ports.values():
        unsent = {access.line for access in port.sources}
        for access, core in port.arrivals:
            if core is None and access.line in unsent:
                text = (
                    "starts a NoC write that races with the host's read of the tensor; "
                    "no write barrier follows it before the kernel ends"
                )
                stream.report(stream.fault("race", "write-at-exit", text, line=access.line))
        if port.reads or port.sources or port.stores.count or port.increments.count:
            stream.warn("traffic-at-exit", "ends with NoC traffic under way")


def load_word(stream: Stream, address: int, size: int, spinning: int) -> bool | None:
    core = stream.core
    if semaphore := core.semaphores.get(address):
        return semaphore.load(stream, bool(spinning))
    _check_word(stream, address, size)
    access = Access(stream, "the load")
    in_scratch = core.scratch.holds(address, size)
    if in_scratch and spinning:
        raise stream.error("unsupported", "scratch-signal", "spins on scratch memory")
    held = bytes_in(gather(access, core, address, size, local=True))
    if in_scratch and held.is_tainted:
        assert held.blame
        raise Violation(held.blame())
    stream.loaded = int.from_bytes(held.data.tobytes(), "little")
    if held.is_tainted:
        if size == 1:
            # One byte has no room for a mark by which to follow it.
            raise stream.error("unsupported", "byte-access", "loads a byte that is undefined")
        stream.loaded_poison = held.blame
        stream.loaded = addresses.POISON_HALF * 0x10001 >> 32 - 8 * size
    return None


def store_word(stream: Stream, address: int, size: int, value: int) -> None:
    access = Access(stream, "the store")
    if semaphore := stream.core.semaphores.get(address):
        semaphore.store(access, stream.publish(), value)
    else:
        _store(access, stream.core, address, size, value, local=True)


def _store(access: Access, core: Core, address: int, size: int, value: int, *, local: bool) -> None:
    _check_word(access.stream, address, size)
    word = Bytes(np.frombuffer(value.to_bytes(4, "little")[:size], np.uint8), _DEFINED[:size])
    blame = access.stream.loaded_poison
    if blame and size > 1 and value >> 8 * size - 16 & 0xFFFF == addresses.POISON_HALF:
        word = Bytes(word.data, ~word.mask, blame, is_padding=False)
    scatter(access, core, address, size, [(word, WORD, 0, size)], local=local)


def poison_decides(stream: Stream) -> None:
    if stream.loaded_poison:
        where = f"a comparison by {stream.describe()}"
        stream.report(tiles.poison_reached(stream.loaded_poison, where))


HANDLERS = (
    buffers.reserve,
    buffers.push,
    buffers.wait,
    buffers.pop,
    read_tensor,
    write_tensor,
    read_node,
    write_nodes,
    write_word,
    increment,
    read_barrier,
    writes_flushed,
    write_barrier,
    atomic_barrier,
    load_word,
    store_word,
    poison_decides,
    printing.peek_word,
    *printing.HANDLERS,
)
