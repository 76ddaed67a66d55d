"""tt-metal's compute calls, each turned into steps for the unpack, math and pack streams.

Every public method of `ComputeCalls` is a call, and its signature is the C++ declaration too:
positional-only parameters are template parameters. To model a new call, add a method.
"""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from typing import TypeAlias

import numpy as np

from ttfuzz.harness.simulator import dst, fpu, sfpu, tiles
from ttfuzz.harness.simulator.inits import Configuration, Problem, Program, check_format
from ttfuzz.harness.simulator.streams import Handler, Step, fail, unsupported
from ttfuzz.harness.simulator.tiles import BF16, FP32, Array, Rounding
from ttfuzz.oracles.compilation import CompiledKernel

# Declared as a float, and received as its bits.
FloatBits: TypeAlias = int
UNPACK, MATH, PACK = range(3)
# The default of a parameter whose absence selects another overload.
ABSENT = 0xFFFFFFFF
_DATA_FORMATS = {0: FP32, 5: BF16}
_BINARY_NAMES = ("add", "sub", "mul")
_MAX_TILES = 64


class UnknownBuffer(Exception):
    pass


class Lowering:
    """The state that one compute thread's calls are lowered in."""

    def __init__(self, kernel: CompiledKernel, formats: Mapping[int, int]) -> None:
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
            cb for cb in kernel.unpack_to_dest if self._fp32 and formats.get(cb) == FP32
        }

    def emit(self, stream: int, handler: Handler, *arguments: object) -> None:
        if self.streams >> stream & 1:
            self.steps[stream].append((handler, self.line, arguments))

    def note_acquire(self, call: str, cb: int, count: int) -> None:
        if call == "reserve":
            self.reserved.add(cb)
        elif count == self._capacities.get(cb):
            self.held_whole.add(cb)

    def _format(self, cb: int) -> int:
        if cb not in self._formats:
            raise UnknownBuffer(cb)
        return self._formats[cb]

    def _require(self, stream: int, problem: Problem, cb: int | None = None) -> None:
        if problem:
            self.emit(stream, fail, "protocol", *problem, cb)

    def _configure(self, source_a: int, source_b: int, output: int) -> None:
        self._config.configure(*map(self._format, (source_a, source_b, output)))
        self.emit(MATH, dst.restart_math)
        self.emit(PACK, dst.restart_pack)

    def _source(self, cb: int, side: str, *, direct: bool = False) -> Rounding:
        """Check that a source register is set for the buffer, and say what entering it loses."""
        config, needed = self._config, self._format(cb)
        held = config.source_a if side == "SrcA" else config.source_b
        if held != needed:
            self._require(UNPACK, check_format(self.call, side, held, cb, needed), cb)
        if needed == BF16 or (direct and cb in self._to_dest):
            return None
        return tiles.truncate_tf32 if self._fp32 else tiles.truncate_bf16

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
        self._config.program(("binary", broadcast), (_BINARY_NAMES[kind], broadcast))
        self._config.adds_to_dst = bool(adds_to_dst)

    def _binary(
        self, kind: int, a: int, b: int, i: int, j: int, slot: int, broadcast: int = 0
    ) -> None:
        self._expect(("binary", broadcast), (_BINARY_NAMES[kind], broadcast))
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

    def _reconfigured(self, held: int | None, old: int, new: int) -> int | None:
        """The (old, new) forms trust `old`: if the two agree, nothing changes."""
        if new == ABSENT:
            return self._format(old)
        return held if self._format(old) == self._format(new) else self._format(new)


class ComputeCalls(Lowering):
    # The DST handshake.

    def tile_regs_acquire(self) -> None:
        self.emit(MATH, dst.acquire)

    def tile_regs_commit(self) -> None:
        self.emit(MATH, dst.commit)

    def tile_regs_wait(self) -> None:
        self.emit(PACK, dst.wait)

    def tile_regs_release(self) -> None:
        self.emit(PACK, dst.release)

    # Full inits and formats.

    def compute_kernel_hw_startup(
        self, reverse: int = 0, /, a: int = 0, b: int = 0, output: int = ABSENT
    ) -> None:
        if output == ABSENT:
            b, output = a, b
        self._configure(*((b, a) if reverse else (a, b)), output)

    def init_sfpu(self, cb: int, output: int) -> None:
        self._configure(cb, cb, output)
        self.copy_tile_init(cb)

    unary_op_init_common = init_sfpu

    def binary_op_init_common(self, a: int, b: int, output: int) -> None:
        self._configure(a, b, output)
        self._config.unpack_program = ("binary", 0)

    def reconfig_data_format_srca(self, old: int, new: int = ABSENT) -> None:
        self._config.source_a = self._reconfigured(self._config.source_a, old, new)

    def reconfig_data_format_srcb(self, old: int, new: int = ABSENT) -> None:
        self._config.source_b = self._reconfigured(self._config.source_b, old, new)

    def reconfig_data_format(self, a: int, b: int, c: int = ABSENT, d: int = ABSENT) -> None:
        self.reconfig_data_format_srca(*((a,) if c == ABSENT else (a, b)))
        self.reconfig_data_format_srcb(*((b,) if c == ABSENT else (c, d)))

    def pack_reconfig_data_format(self, old: int, new: int = ABSENT) -> None:
        self._config.packer = self._reconfigured(self._config.packer, old, new)

    # Packing.

    def pack_reconfig_l1_acc(self, enable: int) -> None:
        if self.streams >> PACK & 1:
            self._config.accumulates = bool(enable)

    llk_pack_reconfig_l1_acc = pack_reconfig_l1_acc

    def pack_tile(self, indexed: int = 0, /, slot: int = 0, cb: int = 0, tile: int = 0) -> None:
        self._pack(slot, cb, tile if indexed else None)

    def pack_tile_block(self, slot: int, cb: int, count: int) -> None:
        for offset in self._count(count):
            self._pack(slot + offset, cb, None)

    # Copies, transposes and broadcasts.

    def copy_tile_init(self, cb: int) -> None:
        self._config.program(("copy to DST" if cb in self._to_dest else "copy",))

    copy_tile_to_dst_init_short = copy_tile_init

    def copy_tile_to_dst_init_short_with_dt(self, old: int, new: int) -> None:
        self.reconfig_data_format_srca(old, new)
        self.copy_tile_init(new)

    def copy_tile(self, cb: int, tile: int, slot: int) -> None:
        self._expect(("copy to DST" if cb in self._to_dest else "copy",))
        self._move(cb, tile, slot, "SrcA", None)

    def copy_block_matmul_partials(self, cb: int, tile: int, slot: int, count: int) -> None:
        for offset in self._count(count):
            self.copy_tile(cb, tile + offset, slot + offset)

    def transpose_init(self, cb: int) -> None:
        self._config.program(("transpose",))

    transpose_wh_init_short = transpose_init

    def transpose_wh_init(self, cb: int, output: int) -> None:
        self._configure(cb, cb, output)
        self.transpose_init(cb)

    def transpose_wh_tile(self, cb: int, tile: int, slot: int) -> None:
        self._expect(("transpose",))
        self._move(cb, tile, slot, "SrcA", fpu.transposed)

    transpose_tile = transpose_wh_tile

    def unary_bcast_init(self, kind: int, /, cb: int, output: int = ABSENT) -> None:
        if output != ABSENT:
            self._configure(cb, cb, output)
        self._config.program(("broadcast", kind))

    def unary_bcast(self, kind: int, /, cb: int, tile: int, slot: int) -> None:
        self._expect(("broadcast", kind))
        self._move(cb, tile, slot, "SrcA" if cb in self._to_dest else "SrcB", fpu.BROADCASTS[kind])

    # Binary operations on the matrix unit.

    def add_tiles_init(self, a: int, b: int, adds_to_dst: int = 0) -> None:
        self._binary_init(fpu.ADD, adds_to_dst)

    def sub_tiles_init(self, a: int, b: int, adds_to_dst: int = 0) -> None:
        self._binary_init(fpu.SUB, adds_to_dst)

    def mul_tiles_init(self, a: int, b: int, adds_to_dst: int = 1) -> None:
        self._binary_init(fpu.MUL, adds_to_dst)

    def add_tiles(self, a: int, b: int, i: int, j: int, slot: int) -> None:
        self._binary(fpu.ADD, a, b, i, j, slot)

    def sub_tiles(self, a: int, b: int, i: int, j: int, slot: int) -> None:
        self._binary(fpu.SUB, a, b, i, j, slot)

    def mul_tiles(self, a: int, b: int, i: int, j: int, slot: int) -> None:
        self._binary(fpu.MUL, a, b, i, j, slot)

    def binary_dest_reuse_tiles_init(self, kind: int, side: int, /, cb: int) -> None:
        self._config.program((f"{_BINARY_NAMES[kind]} with DST", side))

    def binary_dest_reuse_tiles(
        self, kind: int, side: int, /, cb: int, tile: int, slot: int
    ) -> None:
        self._expect((f"{_BINARY_NAMES[kind]} with DST", side))
        rounding = self._source(cb, "SrcB" if side == fpu.DEST_TO_SRCA else "SrcA")
        self.emit(UNPACK, dst.unpack, ((cb, tile, rounding),))
        held = tiles.truncate_tf32 if self._fp32 else None
        self.emit(MATH, dst.fpu, fpu.reuse, slot, slot, kind, side, held)

    # Matmul, whose first operand goes to SrcB.

    def matmul_block_init(
        self, a: int, b: int, transpose: int = 0, columns: int = 1, rows: int = 1, depth: int = 1
    ) -> None:
        self._config.program(("matmul", rows, columns))
        self._config.transposes = bool(transpose)

    mm_block_init_short = matmul_block_init

    def matmul_init(self, a: int, b: int, transpose: int = 0) -> None:
        self.matmul_block_init(a, b, transpose)

    mm_init_short = matmul_init

    def mm_block_init(
        self,
        a: int,
        b: int,
        output: int,
        transpose: int = 0,
        columns: int = 1,
        rows: int = 1,
        depth: int = 1,
    ) -> None:
        self._configure(b, a, output)
        self.matmul_block_init(a, b, transpose, columns, rows, depth)

    def mm_init(self, a: int, b: int, output: int, transpose: int = 0) -> None:
        self.mm_block_init(a, b, output, transpose)

    def matmul_block(
        self,
        a: int,
        b: int,
        i: int,
        j: int,
        slot: int,
        transpose: int,
        columns: int,
        rows: int,
        depth: int,
    ) -> None:
        """One step along the inner dimension. `depth` is only the stride between rows of `a`."""
        self._expect(("matmul", rows, columns))
        left, right = self._source(a, "SrcB"), self._source(b, "SrcA")
        sources = [(a, i + row * depth, left) for row in self._count(rows)]
        sources += [(b, j + column, right) for column in self._count(columns)]
        self.emit(UNPACK, dst.unpack, sources)
        last = slot + rows * columns - 1
        self.emit(MATH, dst.fpu, fpu.matmul, last, slot, rows, self._config.transposes)

    def matmul_tiles(self, a: int, b: int, i: int, j: int, slot: int) -> None:
        self.matmul_block(a, b, i, j, slot, 0, 1, 1, 1)

    # Reductions.

    def reduce_init(
        self, pool: int, dim: int, fp32: int = 0, /, cb: int = 0, scaler: int = 0, output: int = 0
    ) -> None:
        self._config.program(("reduce", pool, dim))
        self._config.reduce_mask = fpu.REDUCED[dim]

    def reduce_tile(
        self,
        pool: int,
        dim: int,
        fp32: int = 0,
        /,
        cb: int = 0,
        scaler: int = 0,
        i: int = 0,
        j: int = 0,
        slot: int = 0,
    ) -> None:
        self._expect(("reduce", pool, dim))
        swapped = dim == fpu.REDUCE_ROW and pool != fpu.MAX
        first, second = ("SrcB", "SrcA") if swapped else ("SrcA", "SrcB")
        sources = ((cb, i, self._source(cb, first)), (scaler, j, self._source(scaler, second)))
        self.emit(UNPACK, dst.unpack, sources)
        self.emit(MATH, dst.fpu, fpu.reduce, slot, slot, pool, dim)

    def reduce_uninit(self, fp32: int = 0, /, cb: int = 0) -> None:
        self._config.reduce_mask = None

    # The vector unit. The calls in its tables are added below.

    def fill_tile(self, slot: int, value: FloatBits) -> None:
        tile = np.full((32, 32), tiles.from_bits(value))
        self._sfpu("fill_tile", lambda: tile, (), slot)

    def exp_tile_init(self, approximate: int = 0, scale: int = 0, clamping: int = 0, /) -> None:
        self._config.init_sfpu("exp_tile_init")

    def exp_tile(
        self,
        approximate: int = 0,
        scaled: int = 0,
        clamping: int = 0,
        rows: int = 8,
        /,
        slot: int = 0,
        faces: int = 4,
        scale: int = 0x3F80,
    ) -> None:
        if approximate or (rows, faces) != (8, 4):
            raise unsupported("exp-options", "only an accurate exp of a whole tile is modelled")
        exp, factor = sfpu.UNARY["exp_tile"], tiles.from_bits((scale & 0xFFFF) << 16)
        self._sfpu("exp_tile", (lambda tile: exp(tile * factor)) if scaled else exp, (slot,), slot)

    def copy_dest_values(self, data_format: int = 0, /, source: int = 0, slot: int = 0) -> None:
        self._sfpu("copy_dest_values", np.asarray, (source,), slot)

    def typecast_tile_init(self, source: int, target: int, /) -> None:
        self._config.init_sfpu("typecast_tile_init")

    def typecast_tile(self, source: int, target: int, /, slot: int) -> None:
        if source not in _DATA_FORMATS or target not in _DATA_FORMATS:
            raise unsupported("dtype", "a typecast names a format other than bfloat16 and float32")
        function = tiles.round_bf16_even if _DATA_FORMATS[target] == BF16 else np.asarray
        self._sfpu("typecast_tile", function, (slot,), slot)


def _sfpu_call(name: str) -> Callable[..., None]:
    def unary(self: Lowering, slot: int) -> None:
        self._sfpu(name, sfpu.UNARY[name], (slot,), slot)

    def binary(self: Lowering, left: int, right: int, slot: int) -> None:
        self._sfpu(name, sfpu.BINARY[name], (left, right), slot)

    def with_scalar(self: Lowering, slot: int, bits: int) -> None:
        function, scalar = sfpu.WITH_SCALAR[name], tiles.from_bits(bits)
        self._sfpu(name, lambda tile: function(tile, scalar), (slot,), slot)

    def init(self: Lowering) -> None:
        self._config.init_sfpu(name)

    if name in sfpu.UNARY:
        return unary
    if name in sfpu.BINARY:
        return binary
    return with_scalar if name in sfpu.WITH_SCALAR else init


CALLS: dict[str, Callable[..., None]] = {
    name: _sfpu_call(name) for name in (*sfpu.INIT_OF, *sfpu.INIT_OF.values())
} | {name: method for name, method in vars(ComputeCalls).items() if not name.startswith("_")}
