"""The steps of unpack, math and pack, and the DST registers that pass between the last two.

Unpack hands operands to math through a queue. Math fills one half of DST while pack drains the
other, and a counting semaphore keeps them apart.
"""

from __future__ import annotations

from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from ttfuzz.harness.simulator import chip
from ttfuzz.harness.simulator.machine import buffers
from ttfuzz.harness.simulator.machine.buffers import Buffers, Processor
from ttfuzz.harness.simulator.machine.memory import Access
from ttfuzz.harness.simulator.machine.streams import Stream
from ttfuzz.harness.simulator.numerics import formats
from ttfuzz.harness.simulator.numerics.formats import Array, Format, Rounding
from ttfuzz.harness.simulator.numerics.pages import FULL_TILE
from ttfuzz.harness.simulator.numerics.tiles import ZEROS, Tainted, Tile, apply
from ttfuzz.oracles.compilation import CompiledThread
from ttfuzz.oracles.observation import Fault


class Registers:
    def __init__(self, *, fp32: bool, full_sync: bool) -> None:
        self.fp32 = fp32
        self.sections = 1 if full_sync else 2
        self.capacity = (chip.DST_TILES >> fp32) // self.sections
        # A slot that is absent has been cleared.
        self.halves: tuple[dict[int, Tile], ...] = ({}, {})
        self.math_half = self.pack_half = 0
        self.acquired = self.awaited = False
        # The clock of each section that is committed and not yet released.
        self.committed: deque[int] = deque()
        self.operands: deque[tuple[Sequence[Tile], int]] = deque()
        self.operand_clock = 0
        # The line of an init that moved the open section to the other half, if one did.
        self.moved_at: int | None = None
        # The last pack in each format since a full init drained the packer's queue.
        self.packs: dict[Format, Access] = {}
        self.sleepers: list[Stream] = []
        self.operand_sleepers: list[Stream] = []

    def slots(self, stream: Stream, *used: int) -> dict[int, Tile]:
        """Math's half, once it is checked that math may use those slots of it."""
        if not self.acquired:
            raise stream.error("protocol", "dst-without-acquire", "uses DST with no acquire")
        self.check_slot(stream, max(used))
        return self.halves[self.math_half]

    def check_slot(self, stream: Stream, slot: int) -> None:
        if slot >= self.capacity:
            text = f"uses DST slot {slot}, but this configuration has {self.capacity}"
            stream.breach("dst-capacity", text)

    def rounded(self, tile: Tile) -> Tile:
        return tile if self.fp32 else apply(formats.round_bf16, tile)

    def undefined(self, stream: Stream, slot: int) -> Tainted:
        line, moved_at = stream.line, self.moved_at

        def fault() -> Fault:
            text = f"reads DST slot {slot}, which this section has not written"
            if moved_at is None:
                return stream.fault("protocol", "dst-undefined", text, line=line)
            text += f" since the init at line {moved_at} moved it to DST's other half"
            read = stream.fault("protocol", "dst-restarted", text, line=line)
            return replace(read, places=(*read.places, replace(read.places[0], line=moved_at)))

        return Tainted(fault)


class ComputeStream(Processor):
    """Unpack, math or pack."""

    def __init__(self, own: Buffers, thread: CompiledThread, name: str, dst: Registers) -> None:
        super().__init__(own, thread, name)
        self.dst = dst


def unpack(stream: ComputeStream, sources: Sequence[tuple[int, int, Rounding]]) -> None:
    operands = []
    for buffer, offset, rounding in sources:
        tile = buffers.read_front(stream, buffer, offset)
        operands.append(apply(rounding, tile) if rounding else tile)
    dst = stream.dst
    dst.operands.append((operands, stream.clock))
    if dst.operand_sleepers:
        stream.wake(dst.operand_sleepers)


def pop(stream: ComputeStream, buffer: int, count: int) -> bool | None:
    """A pop shows only after the unpacker has finished, and for that it needs free banks."""
    dst = stream.dst
    if len(dst.operands) > chip.SOURCE_BANKS:
        return stream.block(dst.operand_sleepers, lambda: ("for math to take its operands", None))
    buffers.pop(stream, buffer, count)
    return None


def fpu(
    stream: ComputeStream, operation: Callable[..., None], last_slot: int, *arguments: object
) -> bool | None:
    """Take one set of operands, and let `operation` put its result in math's half."""
    dst = stream.dst
    slots = dst.slots(stream, last_slot)
    if not dst.operands:
        return stream.block(dst.operand_sleepers, lambda: ("for operands from unpack", None))
    operands, clock = dst.operands.popleft()
    if clock is not dst.operand_clock:
        dst.operand_clock = clock
        stream.observe(clock)
    if dst.operand_sleepers and len(dst.operands) <= chip.SOURCE_BANKS:
        stream.wake(dst.operand_sleepers)
    operation(dst, slots, operands, *arguments)
    return None


def sfpu(
    stream: ComputeStream,
    function: Callable[..., Array],
    sources: Sequence[int],
    target: int,
    rounds: bool,
) -> None:
    dst = stream.dst
    slots = dst.slots(stream, target, *sources)
    operands = [slots[slot] if slot in slots else dst.undefined(stream, slot) for slot in sources]
    result = apply(function, *operands)
    slots[target] = dst.rounded(result) if rounds else result


def acquire(stream: ComputeStream) -> bool | None:
    dst = stream.dst
    if len(dst.committed) >= dst.sections:
        return stream.block(dst.sleepers, lambda: ("to acquire DST, which pack still has", None))
    dst.acquired = True
    return None


def commit(stream: ComputeStream) -> None:
    dst = stream.dst
    if not dst.acquired:
        raise stream.error("protocol", "dst-without-acquire", "commits DST with no acquire")
    dst.acquired, dst.moved_at = False, None
    dst.committed.append(stream.publish())
    dst.math_half = (dst.math_half + 1) % dst.sections
    stream.wake(dst.sleepers)


def wait(stream: ComputeStream) -> bool | None:
    dst = stream.dst
    if not dst.committed:
        return stream.block(dst.sleepers, lambda: ("for math to commit DST", None))
    dst.awaited = True
    stream.observe(dst.committed[0])
    return None


def release(stream: ComputeStream) -> None:
    dst = stream.dst
    if not dst.awaited:
        raise stream.error("protocol", "dst-without-wait", "releases DST with no tile_regs_wait")
    dst.awaited = False
    dst.committed.popleft()
    dst.halves[dst.pack_half].clear()
    dst.pack_half = (dst.pack_half + 1) % dst.sections
    stream.wake(dst.sleepers)


def restart_math(stream: ComputeStream) -> bool | None:
    """A full init lets pack drain DST, then starts again from the first half.

    Inside a section that is harmless unless the section had already written to the second half.
    """
    dst = stream.dst
    if dst.committed:
        return stream.block(dst.sleepers, lambda: ("in an init, for pack to release DST", None))
    if dst.math_half and dst.halves[1] and dst.acquired:
        dst.moved_at = stream.place().line
    dst.math_half = 0
    return None


def restart_pack(stream: ComputeStream, data_format: Format) -> None:
    """A full init stores the packer's format from the RISC-V core, and only then drains its queue.

    Packs, pushes and the DST handshake are merely queued by that core. So it knows a pack to be
    over only after a full init, or after a reserve that needed a pop which followed the pack.
    """
    dst = stream.dst
    for packed_as, pack in dst.packs.items():
        if packed_as != data_format and pack.time > stream.acknowledged:
            text = (
                f"sets the packer to {data_format.name} in a full init, while its "
                f"{packed_as.name} pack at line {stream.place(pack.line).line} "
                "may still be queued"
            )
            fault = stream.fault("race", "format-changed-while-packing", text)
            stream.report(replace(fault, places=(stream.place(pack.line), stream.place())))
    dst.packs.clear()
    dst.pack_half = 0


def pack(
    stream: ComputeStream,
    slot: int,
    index: int,
    offset: int | None,
    accumulate: bool,
    keep: Array | None,
    rounding: Rounding,
) -> None:
    """Without an `offset` the tile goes to the buffer's cursor. `keep` is the reduce mask."""
    dst, buffer = stream.dst, stream.buffers[index]
    if not dst.awaited:
        raise stream.error("protocol", "dst-without-wait", "packs with no tile_regs_wait", index)
    dst.check_slot(stream, slot)
    if offset is None:
        offset = buffer.cursor
        buffer.cursor += 1
    position = buffer.back + offset
    if position >= buffer.capacity or stream is not buffer.producer or offset >= buffer.reserved:
        buffer.stray_write(stream, position)
    tile = dst.halves[dst.pack_half].get(slot, ZEROS)
    if keep is not None:

        def mask(values: Array) -> Array:
            return np.where(keep, values, ZEROS)

        tile = apply(mask, tile, spread=mask)
    if rounding:
        tile = apply(rounding, tile)
    form, page, access = buffer.form, buffer.pages[position], Access(stream, "the pack")
    if accumulate:
        access.what = "the accumulating pack"
        tile = apply(np.add, form.unpacked(page.read(access)), tile)
        if form.format.converted:
            tile = apply(form.format.converted, tile)
    page.write(access, tile if form.shape == FULL_TILE else form.cropped(tile))
    dst.packs[form.format] = access
    buffer.log(stream, "write")
