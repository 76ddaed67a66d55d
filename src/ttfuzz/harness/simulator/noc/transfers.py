"""What data movement does: NoC transfers, signals, barriers, and raw loads and stores."""

import numpy as np

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.machine import buffers, printing
from ttfuzz.harness.simulator.machine.buffers import Buffer
from ttfuzz.harness.simulator.machine.memory import Access, Page
from ttfuzz.harness.simulator.machine.streams import IN_FLIGHT, Handler, Violation
from ttfuzz.harness.simulator.noc.nodes import Core, Mover, Port
from ttfuzz.harness.simulator.noc.ranges import bytes_in, gather, overlay, scatter, span_of
from ttfuzz.harness.simulator.noc.semaphores import Semaphore, Signal, Traffic
from ttfuzz.harness.simulator.numerics import tiles
from ttfuzz.harness.simulator.numerics.formats import widened
from ttfuzz.harness.simulator.numerics.pages import WORD, Bytes, PageForm

_DEFINED = np.zeros(4, np.bool_)
_POISON_WORD = addresses.POISON_HALF.to_bytes(2, "little") * 2


def _check_alignment(stream: Mover, first: int, second: int) -> None:
    if (first - second) % (alignment := stream.network.chip.l1_alignment):
        text = f"starts a transfer whose two addresses differ modulo {alignment}"
        stream.breach("misaligned-transfer", text)


def _check_word(stream: Mover, address: int, size: int) -> None:
    if address % size:
        text = f"accesses {size} bytes at {address:#x}, which is no multiple of {size}"
        raise stream.error("protocol", "misaligned-word", text)


def _tensor_page(stream: Mover, local: int, size: int, offset: int, where: tuple[int, ...]) -> Page:
    """`where` is a tensor accessor's three words."""
    _check_alignment(stream, offset, local)
    return stream.network.tensors.page(stream, next(stream.tiles), offset + size, *where)


def _whole_page(
    stream: Mover, address: int, size: int, form: PageForm
) -> tuple[Buffer, Page] | None:
    """A short cut for the usual transfer: one acquired page, of the tensor's own form."""
    buffer = stream.buffers.get(address // addresses.BUFFER_STRIDE - 1)
    if buffer is None or buffer.form is not form or size != form.size:
        return None
    index, offset = divmod(address % addresses.BUFFER_STRIDE - buffer.offset, size)
    is_acquired = not offset and index < buffer.capacity and buffer.in_window(stream, index)
    return (buffer, buffer.pages[index]) if is_acquired else None


def read_tensor(stream: Mover, noc: int, local: int, size: int, offset: int, *where: int) -> None:
    port, page = stream.port(noc), _tensor_page(stream, local, size, offset, where)
    alignment = stream.network.chip.dram_alignment
    if (offset - local) % alignment and stream.network.tensors.in_dram(page):
        text = f"starts a read from DRAM whose two addresses differ modulo {alignment}"
        stream.breach("misaligned-dram-read", text)
    request, access = port.start_read(stream)
    data = page.read(request, span_of(request, page, offset, size))
    if isinstance(data, np.ndarray):
        data = widened(data)
    if whole := _whole_page(stream, local, size, page.form):
        whole[1].write(access, data)
        whole[0].log(stream, "write")
    else:
        scatter(stream, access, local, size, [(data, page.form, offset, size)])


def write_tensor(stream: Mover, noc: int, local: int, size: int, offset: int, *where: int) -> None:
    port, page = stream.port(noc), _tensor_page(stream, local, size, offset, where)
    source = port.start_source(stream)
    if whole := _whole_page(stream, local, size, page.form):
        data = whole[1].read(source)
    elif pieces := gather(stream, source, local, size):
        data = overlay(page, offset, size, pieces, 0)
    else:
        return
    if isinstance(data, np.ndarray):
        data = stream.network.tensors.as_given(page, data)
    access = port.start_arrival(stream, addresses.UNICAST, None)
    page.write(access, data, span_of(access, page, offset, size))


def _receivers(stream: Mover, noc: int, mode: int, corners: int, count: int) -> list[Core]:
    x0, y0, x1, y1 = corners.to_bytes(4, "little")
    if noc := noc & 0xFF:
        x0, y0, x1, y1 = x1, y1, x0, y0
    if x0 > x1 or y0 > y1:
        text = f"gives a multicast's corners in the wrong order for NoC {noc}"
        raise stream.error("protocol", "multicast-corners", text)
    cores, (left, top) = [], stream.network.chip.origin
    for y in range(y0 - top, y1 - top + 1):
        for x in range(x0 - left, x1 - left + 1):
            core = stream.network.cores.get((x, y))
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


def read_node(stream: Mover, noc: int, corners: int, source: int, local: int, size: int) -> None:
    port = stream.port(noc)
    (core,) = _receivers(stream, noc, addresses.UNICAST, corners, 1)
    _check_alignment(stream, source, local)
    request, response = port.start_read(stream)
    scatter(stream, response, local, size, gather(stream, request, source, size, core))


def write_nodes(
    stream: Mover,
    noc: int,
    mode: int,
    corners: int,
    count: int,
    target: int,
    local: int,
    size: int,
) -> None:
    port, cores = stream.port(noc), _receivers(stream, noc, mode, corners, count)
    if size == 4 and (word := stream.core.semaphores.get(local)):
        _signal(stream, port, mode, cores, target, word, adds=False)
        return
    _check_alignment(stream, target, local)
    pieces = gather(stream, port.start_source(stream), local, size)
    for core in cores:
        # A loopback onto its own source changes nothing there.
        if core is not stream.core or target != local:
            scatter(stream, port.start_arrival(stream, mode, core), target, size, pieces, core)


def write_word(stream: Mover, noc: int, corners: int, target: int, value: int, lanes: int) -> None:
    port = stream.port(noc)
    (core,) = _receivers(stream, noc, addresses.UNICAST, corners, 1)
    if lanes != 15:
        raise stream.error("unsupported", "byte-access", "writes part of a word inline")
    if target in core.semaphores:
        _signal(stream, port, addresses.UNICAST, [core], target, value, adds=False)
    else:
        _store(stream, port.start_arrival(stream, addresses.UNICAST, core), target, 4, value, core)


def increment(
    stream: Mover, noc: int, mode: int, corners: int, count: int, target: int, amount: int
) -> None:
    cores = _receivers(stream, noc, mode, corners, count)
    _signal(stream, stream.port(noc), mode, cores, target, amount, adds=True)


def _signal(
    stream: Mover,
    port: Port,
    mode: int,
    cores: list[Core],
    target: int,
    value: int | Semaphore,
    *,
    adds: bool,
) -> None:
    if lacking := [core for core in cores or [stream.core] if target not in core.semaphores]:
        if stream.core.scratch.holds(target, 4):
            raise stream.error("unsupported", "scratch-signal", "signals through scratch memory")
        text = f"signals address {target:#x} of node {lacking[0].node}, where no semaphore lies"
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
    stream.owes_barrier |= traffic is port.increments
    targets = [core.semaphores[target] for core in cores]
    nodes = frozenset(core.node for core in cores)
    stream.network.send(Signal(access, stream.publish(), nodes, targets, value, adds, traffic))


def _end(stream: Mover, accesses: list[Access]) -> None:
    for access in accesses:
        access.time = stream.time
    accesses.clear()


def read_barrier(stream: Mover, noc: int) -> None:
    for port in stream.awaited_ports(noc):
        _end(stream, port.reads)


def writes_flushed(stream: Mover, noc: int) -> bool | None:
    for port in stream.awaited_ports(noc):
        if port.stores.drain(stream):
            return True
        _end(stream, port.sources)
    return None


def write_barrier(stream: Mover, noc: int) -> bool | None:
    if writes_flushed(stream, noc):
        return True
    for port in stream.awaited_ports(noc):
        for access, _ in port.arrivals:
            access.time = stream.time
        port.arrivals.clear()
    return None


def atomic_barrier(stream: Mover, noc: int) -> bool | None:
    stream.owes_barrier = False
    return stream.port(noc).increments.drain(stream)


def check_exit(stream: Mover) -> None:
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
        if (
            port.reads
            or port.sources
            or port.stores.count
            or port.increments.count
            or stream.owes_barrier
        ):
            stream.warn("traffic-at-exit", "ends with NoC traffic under way")


def load_word(stream: Mover, address: int, size: int, spinning: int, again: int) -> bool | None:
    core = stream.core
    if semaphore := core.semaphores.get(address):
        is_blocked = semaphore.load(stream, bool(spinning), bool(again))
        stream.loaded, stream.owes_barrier = semaphore.value.to_bytes(4, "little"), False
        return is_blocked
    _check_word(stream, address, size)
    access = Access(stream, "the load")
    in_scratch = core.scratch.holds(address, size)
    if in_scratch and spinning:
        raise stream.error("unsupported", "scratch-signal", "spins on scratch memory")
    held = bytes_in(gather(stream, access, address, size))
    if in_scratch and held.is_tainted:
        assert held.blame
        raise Violation(held.blame())
    stream.loaded = held.data.tobytes()
    if held.is_tainted:
        if size == 1:
            # One byte has no room for a mark by which to follow it.
            raise stream.error("unsupported", "byte-access", "loads a byte that is undefined")
        stream.loaded_poison = held.blame
        stream.loaded = _POISON_WORD
    return None


def peek(stream: Mover, address: int) -> None:
    """A load whose value is only printed, so it breaks no contract. It gets the rest of a page."""
    region, start = divmod(address, addresses.BUFFER_STRIDE)
    stream.loaded = _POISON_WORD
    if semaphore := stream.core.semaphores.get(address):
        stream.loaded = semaphore.value.to_bytes(4, "little")
    elif buffer := stream.buffers.get(region - 1):
        page, offset = divmod(start - buffer.offset, buffer.form.size)
        if 0 <= page < buffer.capacity:
            held = buffer.form.bytes_of(buffer.pages[page].data)
            stream.loaded = held.data[offset : offset + addresses.MAX_ANSWER].tobytes()


def store_word(stream: Mover, address: int, size: int, value: int) -> None:
    access = Access(stream, "the store")
    if semaphore := stream.core.semaphores.get(address):
        semaphore.store(access, stream.publish(), value)
    else:
        _store(stream, access, address, size, value)


def _store(
    stream: Mover, access: Access, address: int, size: int, value: int, remote: Core | None = None
) -> None:
    _check_word(stream, address, size)
    word = Bytes(np.frombuffer(value.to_bytes(4, "little")[:size], np.uint8), _DEFINED[:size])
    blame = stream.loaded_poison
    if blame and size > 1 and value >> 8 * size - 16 & 0xFFFF == addresses.POISON_HALF:
        word = Bytes(word.data, ~word.mask, blame, is_padding=False)
    scatter(stream, access, address, size, [(word, WORD, 0, size)], remote)


def poison_decides(stream: Mover) -> None:
    if stream.loaded_poison:
        where = f"a comparison by {stream.describe()}"
        stream.report(tiles.poison_reached(stream.loaded_poison, where))


# These need only the node's own buffers and whole tensors, so nodes in lockstep can share them.
IN_LOCKSTEP = (
    *(buffers.reserve, buffers.push, buffers.wait, buffers.pop, read_tensor, write_tensor),
    *(read_barrier, writes_flushed, write_barrier, atomic_barrier),
)
ONE_BY_ONE = (
    *(read_node, write_nodes, write_word, increment),
    *(load_word, store_word, poison_decides, peek, *printing.HANDLERS),
)
HANDLERS: dict[str, Handler] = {each.__name__: each for each in (*IN_LOCKSTEP, *ONE_BY_ONE)}
