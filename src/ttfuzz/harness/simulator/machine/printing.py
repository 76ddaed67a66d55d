"""What DPRINT shows. A print looks at memory without touching it, so it can break no contract."""

from __future__ import annotations

import struct
from collections.abc import Iterable

import numpy as np

from ttfuzz.harness.simulator.machine.buffers import Processor
from ttfuzz.harness.simulator.machine.streams import Printout, Stream
from ttfuzz.harness.simulator.numerics.formats import narrowed
from ttfuzz.harness.simulator.numerics.tiles import Tainted
from ttfuzz.oracles.observation import CUT_SHORT

# What one stream may print. A chip's print server would go on, but our memory should not.
MAX_CHARACTERS = 1 << 20
# tt-metal's names for the streams, in the order in which its server empties them.
_PROCESSORS = {"writer": "BR", "reader": "NC", "unpack": "TR0", "math": "TR1", "pack": "TR2"}


class _Float(float):
    def __format__(self, specification: str) -> str:
        return super().__format__(specification) if specification else str(np.float32(self))


def _printout(stream: Stream) -> Printout:
    stream.printout = stream.printout or Printout()
    return stream.printout


def print_integer(stream: Stream, low: int, high: int) -> None:
    _printout(stream).arguments.append(*struct.unpack("q", struct.pack("2I", low, high)))


def print_float(stream: Stream, bits: int) -> None:
    _printout(stream).arguments.append(_Float(*struct.unpack("f", struct.pack("I", bits))))


def print_text(stream: Stream, *words: int) -> None:
    """A string is an argument too. It comes in pieces, and a zero byte ends it."""
    printout = _printout(stream)
    printout.pending += struct.pack("4I", *words)
    if not printout.pending[-1]:
        printout.arguments.append(printout.pending.rstrip(b"\0").decode(errors="replace"))
        printout.pending.clear()


def print_slice(stream: Processor, index: int, tile: int, *ranges: int) -> None:
    """Part of a tile, at the end of the buffer that this stream works on."""
    text = "(no such tile)"
    if index in stream.buffers.layout.forms:
        buffer = stream.buffers[index]
        # Pointers are private, so that of a stream which uses neither end has never moved.
        ends = {buffer.consumer: buffer.front, buffer.producer: buffer.back}
        page = ends.get(stream, 0) + tile
        if page < buffer.capacity and buffer.form.size >= buffer.form.used:
            held = buffer.form.unpacked(buffer.pages[page].data)
            values = held.marked() if isinstance(held, Tainted) else held
            if buffer.form.format.integer:
                values = narrowed(values, buffer.form.format.integer)
            h0, h1, hs, w0, w1, ws = ranges
            text = "\n".join(" ".join(map(str, row)) for row in values[h0:h1:hs, w0:w1:ws])
    _printout(stream).arguments.append(text)


def print_formatted(stream: Stream) -> None:
    printout = _printout(stream)
    *arguments, pattern = printout.arguments
    printout.arguments.clear()
    if printout.length > MAX_CHARACTERS:
        return
    try:
        text = str(pattern).format(*arguments)
    except (AttributeError, LookupError, TypeError, ValueError):
        text = str(pattern)
    printout.length += len(text)
    printout.pieces.append(text + f"\n{CUT_SHORT}\n" * (printout.length > MAX_CHARACTERS))


def printed(streams: Iterable[Stream]) -> str:
    order = list(_PROCESSORS)
    lines: list[str] = []
    printing = [stream for stream in streams if stream.printout]
    for stream in sorted(printing, key=lambda s: (s.node, order.index(s.name))):
        x, y = stream.node
        text = "".join(_printout(stream).pieces)
        lines += (f"0:{x}-{y}:{_PROCESSORS[stream.name]}: {line}\n" for line in text.splitlines())
    return "".join(lines)


HANDLERS = (print_integer, print_float, print_text, print_slice, print_formatted)
