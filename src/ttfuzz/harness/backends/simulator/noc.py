"""What data movement does: NoC transfers, signals, barriers, and raw loads and stores."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, TypeAlias

import numpy as np

from ttfuzz.harness.backends.simulator import addresses, buffers, tiles
from ttfuzz.harness.backends.simulator.buffers import Buffer
from ttfuzz.harness.backends.simulator.formats import WORDS, Format
from ttfuzz.harness.backends.simulator.memory import Access, Page
from ttfuzz.harness.backends.simulator.semaphores import Semaphore, Signal, Traffic
from ttfuzz.harness.backends.simulator.streams import IN_FLIGHT, Stream, Violation
from ttfuzz.harness.backends.simulator.tiles import Tainted, Tile

if TYPE_CHECKING:
    from ttfuzz.harness.backends.simulator.machine import Core

# Some bytes of one page: its data, its format, and the offset and length of the part.
Piece: TypeAlias = tuple[Tile, Format, int, int]


class Port:
    """One stream's use of one NoC: all that its barriers have yet to wait for."""

    def __init__(self) -> None:
        self.reads: list[Access] = []
        # A write has two ends. A flush frees its source; only the barrier proves its arrival.
        self.sources: list[Access] = []
        self.arrivals: list[tuple[Access, Core | None]] = []
        self.stores = Traffic([])
        self.increments = Traffic([])
        # Unicasts and multicasts travel on different virtual channels, and may pass each other.
        self.channels = (object(), object())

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
        access = Access(stream, "the NoC write's read of its source", "write barrier", self)
        self.sources.append(access)
        return access

    def start_arrival(self, stream: Stream, mode: int, target: Core | None) -> Access:
        channel = self.channels[mode != addresses.UNICAST]
        access = Access(stream, "the NoC write", "write barrier", channel)
        self.arrivals.append((access, target))
        return access


def _port(stream: Stream, noc: int) -> Port:
    port = stream.ports.get(noc)
    if port is None:
        if noc > 1:
            raise stream.error("protocol", "bad-noc", f"uses NoC {noc}")
        port = stream.ports[noc] = Port()
    return port


def _pages(
    stream: Stream, core: Core, address: int, size: int
) -> Iterator[tuple[Buffer, int, int, int]]:
    """The buffer, page, offset and length of each part of a range of L1."""
    region, start = divmod(address, addresses.BUFFER_STRIDE)
    if region - 1 not in core.machine.formats:
        text = f"uses address {address:#x} on node {core.node}, where nothing is allocated"
        raise stream.error("protocol", "wild-address", text)
    if (start | size) & 1:
        raise stream.error("unsupported", "byte-access", "accesses single bytes of a tile")
    buffer = core.buffers.get(region - 1) or core.create_buffer(stream, region - 1)
    while size:
        page, offset = divmod(start, buffer.format.tile_bytes)
        length = min(size, buffer.format.tile_bytes - offset)
        yield buffer, page, offset, length
        start, size = start + length, size - length


def _gather(access: Access, core: Core, address: int, size: int, *, local: bool) -> list[Piece]:
    stream, pieces = access.stream, []
    for buffer, page, offset, length in _pages(stream, core, address, size):
        if page >= buffer.capacity + 64:
            raise buffer.stray_access(stream, page, "read")
        if page >= buffer.capacity or (local and not buffer.in_window(stream, page)):
            data = buffer.stray_read(stream, page)
        else:
            data = buffer.pages[page].read(access)
        pieces.append((data, buffer.format, offset, length))
    return pieces


def _overlay(page: Page, at: int, size: int, pieces: list[Piece], skip: int) -> Tile:
    """The page with `size` bytes at `at` replaced by the pieces' bytes from `skip` on."""
    whole = page.format.tile_bytes
    data, held_as, _, length = pieces[min(skip // whole, len(pieces) - 1)]
    if held_as is page.format and size == length == whole == pieces[0][3] and not skip % size:
        return data
    # Part of a page, or another format: the chip moves bytes, whatever they meant.
    parts = [(tiles.to_l1(t, held), slice(a // 2, (a + n) // 2)) for t, held, a, n in pieces]
    span = slice(skip // 2, (skip + size) // 2)
    halves = np.concatenate([words[part] for (words, _), part in parts])[span]
    poison = np.concatenate([mask[part] for (_, mask), part in parts])[span]
    culprit = next((piece[0] for piece in pieces if isinstance(piece[0], Tainted)), None)
    return tiles.splice(page.data, page.format, at, halves, poison, culprit)


def _scatter(
    access: Access, core: Core, address: int, size: int, pieces: list[Piece], *, local: bool
) -> None:
    """A remote write has no window to keep to: happens-before alone judges it."""
    stream, done = access.stream, 0
    for buffer, index, offset, length in _pages(stream, core, address, size):
        if index >= buffer.capacity or (local and not buffer.in_window(stream, index)):
            raise buffer.stray_access(stream, index, "write")
        page = buffer.pages[index]
        page.write(access, _overlay(page, offset, length, pieces, done))
        done += length
        if local:
            buffer.log(stream, "write")
        elif buffer.is_full(index):
            page.early = True


def _check_alignment(stream: Stream, first: int, second: int) -> None:
    if (first - second) % 16:
        text = "starts a transfer whose two addresses differ modulo 16"
        raise stream.error("protocol", "misaligned-transfer", text)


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


def read_tensor(stream: Stream, noc: int, local: int, size: int, offset: int, *where: int) -> None:
    port, page = _port(stream, noc), _tensor_page(stream, local, size, offset, where)
    if (offset - local) % 64 and stream.core.machine.tensors.in_dram(page):
        text = "starts a read from DRAM whose two addresses differ modulo 64"
        raise stream.error("protocol", "misaligned-dram-read", text)
    piece = (page.read(port.start_request(stream)), page.format, offset, size)
    _scatter(port.start_read(stream), stream.core, local, size, [piece], local=True)


def write_tensor(stream: Stream, noc: int, local: int, size: int, offset: int, *where: int) -> None:
    port, page = _port(stream, noc), _tensor_page(stream, local, size, offset, where)
    if pieces := _gather(port.start_source(stream), stream.core, local, size, local=True):
        access = port.start_arrival(stream, addresses.UNICAST, None)
        page.write(access, _overlay(page, offset, size, pieces, 0))


def _receivers(stream: Stream, noc: int, mode: int, corners: int, count: int) -> list[Core]:
    x0, y0, x1, y1 = corners.to_bytes(4, "little")
    if noc:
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
        raise stream.error("protocol", "multicast-count", text)
    if not cores:
        stream.warn("empty-multicast", "multicasts to no node")
    return cores


def read_node(stream: Stream, noc: int, corners: int, source: int, local: int, size: int) -> None:
    port = _port(stream, noc)
    (core,) = _receivers(stream, noc, addresses.UNICAST, corners, 1)
    _check_alignment(stream, source, local)
    pieces = _gather(port.start_request(stream), core, source, size, local=False)
    _scatter(port.start_read(stream), stream.core, local, size, pieces, local=True)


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
    pieces = _gather(port.start_source(stream), stream.core, local, size, local=True)
    for core in cores:
        # A loopback onto its own source changes nothing there.
        if core is not stream.core or target != local:
            _scatter(
                port.start_arrival(stream, mode, core), core, target, size, pieces, local=False
            )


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
        if stream.core.scratch_word(target):
            raise stream.error("unsupported", "scratch-signal", "signals through scratch memory")
        text = f"signals address {target:#x}, where no semaphore is allocated"
        raise stream.error("protocol", "unallocated-semaphore", text)
    channel = port.channels[mode != addresses.UNICAST]
    for arrival, core in port.arrivals:
        if arrival.channel is channel and core in cores:
            # The signal follows the data down one channel. That holds in practice, unpromised.
            arrival.time = stream.time
            stream.warn("signal-before-barrier", "signals with no write barrier after its data")
    port.arrivals = [entry for entry in port.arrivals if entry[0].time == IN_FLIGHT]
    access = Access(stream, "the increment" if adds else "the remote store", None, channel)
    traffic = port.increments if adds else port.stores
    traffic.count += 1
    targets = [core.semaphores[target] for core in cores]
    nodes = frozenset(core.node for core in cores)
    stream.core.machine.send(Signal(access, stream.publish(), nodes, targets, value, adds, traffic))


def read_barrier(stream: Stream, noc: int) -> None:
    reads = _port(stream, noc).reads
    for access in reads:
        access.time = stream.time
    reads.clear()


def writes_flushed(stream: Stream, noc: int) -> bool | None:
    port = _port(stream, noc)
    if port.stores.drain(stream):
        return True
    for access in port.sources:
        access.time = stream.time
    port.sources.clear()
    return None


def write_barrier(stream: Stream, noc: int) -> bool | None:
    if writes_flushed(stream, noc):
        return True
    arrivals = stream.ports[noc].arrivals
    for access, _ in arrivals:
        access.time = stream.time
    arrivals.clear()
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
                raise Violation(stream.fault("race", "write-at-exit", text, line=access.line))
        if port.reads or port.sources or port.stores.count or port.increments.count:
            stream.warn("traffic-at-exit", "ends with NoC traffic under way")


def load_word(stream: Stream, address: int, size: int, spinning: int) -> bool | None:
    core = stream.core
    if semaphore := core.semaphores.get(address):
        return semaphore.load(stream, bool(spinning))
    _check_word(stream, address, size)
    access = Access(stream, "the load")
    if size == 4 and (word := core.scratch_word(address)):
        if spinning:
            raise stream.error("unsupported", "scratch-signal", "spins on scratch memory")
        data = word.read(access)
        if isinstance(data, Tainted):
            assert data.blame
            raise Violation(data.blame())
        stream.loaded = int(data.view(np.uint32)[0])
        return None
    data, held_as, offset, _ = _gather(access, core, address, size, local=True)[0]
    halves, poison = (part[offset // 2 :][: size // 2] for part in tiles.to_l1(data, held_as))
    if poison.any() and isinstance(data, Tainted):
        stream.loaded_poison = data.blame
        halves = np.full(halves.size, addresses.POISON_HALF, np.uint16)
    stream.loaded = int.from_bytes(halves.tobytes(), "little")
    return None


def store_word(stream: Stream, address: int, size: int, value: int) -> None:
    access = Access(stream, "the store")
    if semaphore := stream.core.semaphores.get(address):
        semaphore.store(access, stream.publish(), value)
    else:
        _store(access, stream.core, address, size, value, local=True)


def _store(access: Access, core: Core, address: int, size: int, value: int, *, local: bool) -> None:
    _check_word(access.stream, address, size)
    word = np.array([value], np.uint32)
    if size == 4 and (page := core.scratch_word(address)):
        page.write(access, word.view(np.float32))
        return
    blame = access.stream.loaded_poison
    source: Tile
    if blame and size > 1 and value >> 8 * size - 16 & 0xFFFF == addresses.POISON_HALF:
        source = Tainted(blame)
    else:
        source = np.full((32, 32), value, np.uint32).view(np.float32)
    _scatter(access, core, address, size, [(source, WORDS, 0, size)], local=local)


def poison_decides(stream: Stream) -> None:
    if stream.loaded_poison:
        raise tiles.poison_reached(stream.loaded_poison, f"a comparison by {stream.describe()}")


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
)
