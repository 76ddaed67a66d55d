"""Ranges of a node's L1: which pages an address and a size name, and how they are read and set."""

from collections.abc import Iterator
from typing import TypeAlias

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.machine.buffers import Buffer
from ttfuzz.harness.simulator.machine.memory import Access, Page
from ttfuzz.harness.simulator.noc.nodes import Core, Mover
from ttfuzz.harness.simulator.numerics.pages import WORD, Bytes, Data, PageForm, joined

# Some bytes of one page: its data, its form, and the offset and length of the part.
Piece: TypeAlias = tuple[Data, PageForm, int, int]


def _buffer_at(stream: Mover, core: Core, address: int) -> tuple[Buffer, int]:
    """The buffer that an address falls in on a node, and the offset into it."""
    region, start = divmod(address, addresses.BUFFER_STRIDE)
    index, origins = region - 1, core.buffers.layout.origins
    if not 0 <= index < addresses.MAX_BUFFERS:
        text = f"uses address {address:#x} on node {core.node}, where nothing is allocated"
        raise stream.error("protocol", "wild-address", text)
    own = stream.buffers.rings.get(index)
    # The pointer of a buffer that the stream's own node lacks is a fault there, wherever it leads.
    named = (stream if start >= addresses.ABSENT and not own else core).buffers[index]
    ring = core.buffers.rings[index]
    if 0 <= start - named.offset < ring.size or (own in (None, ring) and start >= named.offset):
        return named, start - named.offset
    # The buffer lies elsewhere on this node, and the chip uses whatever is at the address.
    at = origins[index] + start
    for other, ring in core.buffers.rings.items():
        if 0 <= at - ring.start < ring.size:
            return core.buffers[other], at - ring.start
    text = f"uses an address of buffer {index} on node {core.node}, where nothing lies at it"
    raise stream.error("protocol", "wild-address", text, index)


def _pages(
    stream: Mover, core: Core, address: int, size: int
) -> Iterator[tuple[Buffer, int, int, int]]:
    """The buffer, page, offset and length of each part of a range of L1."""
    buffer, start = _buffer_at(stream, core, address)
    while size:
        page, offset = divmod(start, buffer.form.size)
        length = min(size, buffer.form.size - offset)
        yield buffer, page, offset, length
        start, size = start + length, size - length


def span_of(access: Access, page: Page, offset: int, length: int) -> range | None:
    """Loads and stores come by the thousand, so each counts as an access to its whole page."""
    is_part = length < page.form.size and access.barrier
    return range(offset, offset + length) if is_part else None


def bytes_in(pieces: list[Piece]) -> Bytes:
    return joined([form.bytes_of(data)[at : at + length] for data, form, at, length in pieces])


def gather(
    stream: Mover, access: Access, address: int, size: int, remote: Core | None = None
) -> list[Piece]:
    """From the stream's own node, unless a `remote` one is given."""
    core, pieces = remote or stream.core, list[Piece]()
    if core.scratch.holds(address, size):
        for page, offset, length in core.scratch.parts(address, size, None):
            read = page.read(access, span_of(access, page, offset, length))
            pieces.append((read, page.form, offset, length))
        is_uneven = len({form.size for _, form, _, _ in pieces}) > 1
        return [(bytes_in(pieces), WORD, 0, size)] if is_uneven else pieces
    for buffer, index, offset, length in _pages(stream, core, address, size):
        data: Data
        if index >= buffer.capacity + 64:
            raise buffer.stray_access(stream, index, "read")
        if index >= buffer.capacity or (not remote and not buffer.in_window(stream, index)):
            data = buffer.stray_read(stream, index)
        else:
            page = buffer.pages[index]
            data = page.read(access, span_of(access, page, offset, length))
        pieces.append((data, buffer.form, offset, length))
    return pieces


def overlay(page: Page, at: int, size: int, pieces: list[Piece], skip: int) -> Data:
    """The page with `size` bytes at `at` replaced by the pieces' bytes from `skip` on."""
    whole = page.form.size
    data, form, _, length = pieces[min(skip // whole, len(pieces) - 1)]
    if form is page.form and size == length == whole == pieces[0][3] and not skip % size:
        return data
    return page.form.spliced(page.data, at, bytes_in(pieces)[skip : skip + size])


def scatter(
    stream: Mover,
    access: Access,
    address: int,
    size: int,
    pieces: list[Piece],
    remote: Core | None = None,
) -> None:
    """A remote write has no window to keep to: happens-before alone judges it."""
    core, done = remote or stream.core, 0
    if core.scratch.holds(address, size):
        for page, offset, length in core.scratch.parts(
            address, size, pieces[0][1] if size else None
        ):
            data = overlay(page, offset, length, pieces, done)
            page.write(access, data, span_of(access, page, offset, length))
            done += length
        return
    for buffer, index, offset, length in _pages(stream, core, address, size):
        if index >= buffer.capacity or (not remote and not buffer.in_window(stream, index)):
            buffer.stray_write(stream, index)
        page = buffer.pages[index]
        data = overlay(page, offset, length, pieces, done)
        page.write(access, data, span_of(access, page, offset, length))
        done += length
        if not remote:
            buffer.log(stream, "write")
        elif buffer.is_full(index):
            page.early = True
