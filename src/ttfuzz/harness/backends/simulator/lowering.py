"""What the compute calls share: checks against the inits, and steps for the three streams."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence

from ttfuzz.harness.backends.simulator import dst, fpu, sfpu
from ttfuzz.harness.backends.simulator.formats import (
    Array,
    Format,
    Rounding,
    truncate_bf16,
    truncate_tf32,
)
from ttfuzz.harness.backends.simulator.inits import Configuration, Problem, Program, check_format
from ttfuzz.harness.backends.simulator.streams import Handler, Step, fail
from ttfuzz.oracles.compilation import CompiledKernel

UNPACK, MATH, PACK = range(3)
# The default of a parameter whose absence selects another overload.
ABSENT = 0xFFFFFFFF
BINARY_NAMES = ("add", "sub", "mul")
_MAX_TILES = 64


class UnknownBuffer(Exception):
    pass


class Lowering:
    """The state that one compute thread's calls are lowered in."""

    def __init__(self, kernel: CompiledKernel, formats: Mapping[int, Format]) -> None:
        self.steps: tuple[list[Step], ...] = ([], [], [])
        self.line = 1
        self.call = ""
        # Inside UNPACK(), MATH() or PACK(), the other streams' halves of a call vanish.
        self.streams = 7
        # The buffers that this thread has reserved, and those that it has waited on whole.
        self.reserved: set[int] = set()
        self.held_whole: set[int] = set()
        self._capacities = {buffer.index: buffer.pages for buffer in kernel.buffers}
        self._formats = formats
        self._config = Configuration()
        self._fp32 = kernel.fp32_dest_acc_en
        self._to_dest = {
            cb for cb in kernel.unpack_to_dest if cb in formats and formats[cb].bits > 16
        }

    def emit(self, stream: int, handler: Handler, *arguments: object) -> None:
        if self.streams >> stream & 1:
            self.steps[stream].append((handler, self.line, arguments))

    def note_acquire(self, call: str, cb: int, count: int) -> None:
        if call == "reserve":
            self.reserved.add(cb)
        elif count == self._capacities.get(cb):
            self.held_whole.add(cb)

    def _format(self, cb: int) -> Format:
        if cb not in self._formats:
            raise UnknownBuffer(cb)
        return self._formats[cb]

    def _require(self, stream: int, problem: Problem, cb: int | None = None) -> None:
        if problem:
            self.emit(stream, fail, "protocol", *problem, cb)

    def _configure(self, source_a: int, source_b: int, output: int) -> None:
        self._config.configure(*map(self._format, (source_a, source_b, output)))
        self.emit(MATH, dst.restart_math)
        self.emit(PACK, dst.restart_pack, self._format(output))

    def _source(self, cb: int, side: str, *, direct: bool = False) -> Rounding:
        """Check that a source register is set for the buffer, and say what entering it loses."""
        config, needed = self._config, self._format(cb)
        held = config.source_a if side == "SrcA" else config.source_b
        if held != needed:
            self._require(UNPACK, check_format(self.call, side, held, cb, needed), cb)
        if direct and cb in self._to_dest and not self._fp32:
            text = f"unpacks the {needed.name} of buffer {cb} straight into a 16-bit DST"
            self._require(UNPACK, ("wrong-format", text), cb)
        if not direct and cb in self._to_dest:
            text = f"calls {self.call} on buffer {cb}, which unpacks straight to DST, not to {side}"
            self._require(UNPACK, ("wrong-format", text), cb)
        if needed.bits <= 16 or (direct and cb in self._to_dest):
            return None
        return truncate_tf32 if self._fp32 else truncate_bf16

    def _expect(self, unpack: Program, math: Program | None = None) -> None:
        config = self._config
        if config.unpack_program != unpack or config.math_program != (math or unpack):
            self._require(UNPACK, config.check_program(self.call, unpack, math))

    def _move(
        self, cb: int, tile: int, slot: int, side: str, shuffle: Callable[[Array], Array] | None
    ) -> None:
        self.emit(UNPACK, dst.unpack, ((cb, tile, self._source(cb, side, direct=True)),))
        self.emit(MATH, dst.fpu, fpu.move, slot, slot, shuffle)

    def _binary_init(self, kind: int, adds_to_dst: int, broadcast: int = 0) -> None:
        self._config.program(("binary", broadcast), (BINARY_NAMES[kind], broadcast))
        self._config.adds_to_dst = bool(adds_to_dst)

    def _binary(
        self, kind: int, a: int, b: int, i: int, j: int, slot: int, broadcast: int = 0
    ) -> None:
        self._expect(("binary", broadcast), (BINARY_NAMES[kind], broadcast))
        sources = ((a, i, self._source(a, "SrcA")), (b, j, self._source(b, "SrcB")))
        self.emit(UNPACK, dst.unpack, sources)
        accumulate = kind == fpu.MUL or self._config.adds_to_dst
        self.emit(MATH, dst.fpu, fpu.binary, slot, slot, kind, accumulate, broadcast)

    def _sfpu(self, call: str, function: sfpu.Function, sources: Sequence[int], slot: int) -> None:
        self._require(MATH, self._config.check_sfpu(call))
        self.emit(MATH, dst.sfpu, function, sources, slot)

    def _pack(self, slot: int, cb: int, offset: int | None) -> None:
        config, needed = self._config, self._format(cb)
        if config.packer != needed:
            self._require(
                PACK, check_format(self.call, "the packer", config.packer, cb, needed), cb
            )
        if cb in self.held_whole and cb not in self.reserved:
            # A block replaced in place. Nothing that we model orders its later reads.
            text = f"packs into buffer {cb} while it waits on all of it"
            self.emit(PACK, fail, "unsupported", "pack-in-place", text, cb)
        self.emit(PACK, dst.pack, slot, cb, offset, config.accumulates, config.reduce_mask)

    def _count(self, count: int) -> range:
        """No call can handle more tiles than DST holds, so a huge count fails early."""
        return range(min(count, _MAX_TILES))

    def _reconfigured(self, held: Format | None, old: int, new: int) -> Format | None:
        """The (old, new) forms trust `old`: if the two agree, nothing changes."""
        if new == ABSENT:
            return self._format(old)
        return held if self._format(old) == self._format(new) else self._format(new)
