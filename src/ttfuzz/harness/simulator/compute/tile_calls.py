"""tt-metal's compute calls, each turned into steps for the unpack, math and pack streams.

Every public method of `ComputeCalls` is a call, and its signature is the C++ declaration too:
positional-only parameters are template parameters. To model a new call, add a method. For a new
name of an old one, add a row to spellings.py.
"""

from __future__ import annotations

from collections.abc import Callable
from functools import partial, partialmethod
from typing import TypeAlias

import numpy as np

from ttfuzz.harness.simulator.compute import defects, dst, fpu, sfpu
from ttfuzz.harness.simulator.compute.lowering import (
    ABSENT,
    BINARY_NAMES,
    FULL_FP32,
    MATH,
    PACK,
    UNPACK,
    Lowering,
)
from ttfuzz.harness.simulator.compute.spellings import SPELLINGS
from ttfuzz.harness.simulator.machine.streams import fail, unsupported
from ttfuzz.harness.simulator.numerics import formats, tiles

# Declared as a float, and received as its bits.
FloatBits: TypeAlias = int
# Whether the argument is SrcOrder::Reverse. There ttnn 0.74 has a flag about 8-bit integers.
Reversed: TypeAlias = int
_ONE = 0x3F800000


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
        # It leaves the last init in force, unless that transposes within faces (cunpack_common.h).
        if self._config.turns_faces:
            self._config.unpack_program = None

    def init_sfpu(self, cb: int, output: int) -> None:
        self._configure(cb, cb, output)
        self.copy_tile_init(cb)

    def binary_op_init_common(self, a: int, b: int, output: int) -> None:
        self._configure(a, b, output)
        self._config.unpack_program = self._binary_programs(fpu.ADD, a)[0]

    def reconfig_data_format_srca(
        self, int8: int = 0, shapes: int = 0, /, old: int = 0, new: int = ABSENT
    ) -> None:
        self._reconfigure("SrcA", old, new, shapes)

    def reconfig_data_format_srcb(
        self, int8: int = 0, shapes: int = 0, /, old: int = 0, new: int = ABSENT
    ) -> None:
        self._reconfigure("SrcB", old, new, shapes)

    def reconfig_data_format(
        self,
        reverse: Reversed = 0,
        shapes: int = 0,
        /,
        a: int = 0,
        b: int = 0,
        c: int = ABSENT,
        d: int = ABSENT,
    ) -> None:
        first, second = ((a, ABSENT), (b, ABSENT)) if c == ABSENT else ((a, b), (c, d))
        self._reconfigure("SrcA", *(second if reverse else first), shapes)
        self._reconfigure("SrcB", *(first if reverse else second), shapes)

    def reconfig_full_operand_srca(self, old: int, new: int = ABSENT) -> None:
        self._reconfigure("SrcA", old, new, True)

    def reconfig_full_operand_srcb(self, old: int, new: int = ABSENT) -> None:
        self._reconfigure("SrcB", old, new, True)

    def reconfig_full_operand(
        self, reverse: int = 0, /, a: int = 0, b: int = 0, c: int = ABSENT, d: int = ABSENT
    ) -> None:
        self.reconfig_data_format(reverse, True, a, b, c, d)

    def pack_reconfig_data_format(
        self, shapes: int = 0, /, old: int = 0, new: int = ABSENT
    ) -> None:
        self._config.packer = self._reconfigured(self._config.packer, old, new, packs=True)

    # Packing.

    def pack_reconfig_l1_acc(self, enable: int) -> None:
        if self.streams >> PACK & 1:
            self._config.accumulates = bool(enable)

    def pack_tile(self, indexed: int = 0, /, slot: int = 0, cb: int = 0, tile: int = 0) -> None:
        self._pack(slot, cb, tile if indexed else None)

    def pack_tile_block(self, slot: int, cb: int, count: int) -> None:
        for offset in self._count(count):
            self._pack(slot + offset, cb, None)

    # Copies, transposes and broadcasts.

    def copy_init(self, cb: int, swaps_faces: int = 0, turns_faces: int = 0) -> None:
        """The two options together transpose a tile (llk_unpack_A.h)."""
        program = self._moving("copy", cb)
        if (swaps_faces or turns_faces) and program != ("copy",):
            raise unsupported("copy-options", "a copy that transposes a small tile, or into DST")
        self._config.program(program, turns_faces=bool(turns_faces))
        self._config.swaps_faces = bool(swaps_faces)

    def copy_tile_init(self, cb: int) -> None:
        self.copy_init(cb)

    def copy_tile_to_dst_init_short_with_dt(self, old: int, new: int, swaps: int = 0) -> None:
        self._reconfigure("SrcA", old, new)
        self.copy_init(new, swaps)

    def copy_tile(self, cb: int, tile: int, slot: int) -> None:
        self._expect(self._moving("copy", cb))
        shuffle = fpu.FACE_ORDERS[self._config.swaps_faces][self._config.turns_faces]
        self._move(cb, tile, slot, "SrcA", shuffle)

    def copy_block_matmul_partials(self, cb: int, tile: int, slot: int, count: int) -> None:
        for offset in self._count(count):
            self.copy_tile(cb, tile + offset, slot + offset)

    def transpose_init(self, cb: int) -> None:
        self._config.program(self._moving("transpose", cb), turns_faces=cb not in self._to_dest)

    def transpose_wh_init(self, cb: int, output: int) -> None:
        self._configure(cb, cb, output)
        self.transpose_init(cb)

    def transpose_wh_tile(self, cb: int, tile: int, slot: int) -> None:
        self._expect(self._moving("transpose", cb))
        self._move(cb, tile, slot, "SrcA", fpu.transposed)

    def transpose_block(self, cb: int, tile: int, slot: int, count: int) -> None:
        for offset in self._count(count):
            self.transpose_wh_tile(cb, tile + offset, slot + offset)

    def unary_bcast_init(self, kind: int, /, cb: int, output: int = ABSENT) -> None:
        if output != ABSENT:
            self._configure(cb, cb, output)
        self._config.program(self._moving("broadcast", cb, kind))

    def unary_bcast(self, kind: int, /, cb: int, tile: int, slot: int) -> None:
        self._expect(self._moving("broadcast", cb, kind))
        self._move(cb, tile, slot, "SrcA" if cb in self._to_dest else "SrcB", fpu.BROADCASTS[kind])

    # Binary operations on the matrix unit.

    def add_tiles_init(self, a: int, b: int, adds_to_dst: int = 0) -> None:
        self._binary_init(fpu.ADD, a, adds_to_dst)

    def sub_tiles_init(self, a: int, b: int, adds_to_dst: int = 0) -> None:
        self._binary_init(fpu.SUB, a, adds_to_dst)

    def mul_tiles_init(self, a: int, b: int, adds_to_dst: int = 1) -> None:
        self._binary_init(fpu.MUL, a, adds_to_dst)

    def add_tiles(self, a: int, b: int, i: int, j: int, slot: int) -> None:
        self._binary(fpu.ADD, a, b, i, j, slot)

    def sub_tiles(self, a: int, b: int, i: int, j: int, slot: int) -> None:
        self._binary(fpu.SUB, a, b, i, j, slot)

    def mul_tiles(self, a: int, b: int, i: int, j: int, slot: int) -> None:
        self._binary(fpu.MUL, a, b, i, j, slot)

    def add_block(self, a: int, b: int, i: int, j: int, slot: int, count: int) -> None:
        self._binary(fpu.ADD, a, b, i, j, slot, count)

    def sub_block(self, a: int, b: int, i: int, j: int, slot: int, count: int) -> None:
        self._binary(fpu.SUB, a, b, i, j, slot, count)

    def mul_block(self, a: int, b: int, i: int, j: int, slot: int, count: int) -> None:
        self._binary(fpu.MUL, a, b, i, j, slot, count)

    def binary_dest_reuse_tiles_init(self, kind: int, side: int, /, cb: int) -> None:
        self._config.program((f"{BINARY_NAMES[kind]} with DST", side, *self._tiles_of(cb)))

    def binary_dest_reuse_tiles(
        self, kind: int, side: int, /, cb: int, tile: int, slot: int
    ) -> None:
        self._expect((f"{BINARY_NAMES[kind]} with DST", side, *self._tiles_of(cb)))
        rounding = self._source(cb, "SrcB" if side == fpu.DEST_TO_SRCA else "SrcA")
        self.emit(UNPACK, dst.unpack, ((cb, tile, rounding),))
        held = formats.truncate_tf32 if self._fp32 else None
        self.emit(MATH, dst.fpu, fpu.reuse, slot, slot, kind, side, held)

    # Matmul, whose first operand goes to SrcB.

    def matmul_block_init(
        self, a: int, b: int, transpose: int = 0, columns: int = 1, rows: int = 1, depth: int = 1
    ) -> None:
        program = "matmul", rows, columns, *self._tiles_of(a, b)
        self._config.program(program, turns_faces=bool(transpose))
        self._config.transposes, self._config.matmul_depth = bool(transpose), depth

    def matmul_init(self, a: int, b: int, transpose: int = 0) -> None:
        self.matmul_block_init(a, b, transpose)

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
        self._expect(("matmul", rows, columns, *self._tiles_of(a, b)))
        if bool(transpose) != self._config.transposes:
            # A chip that throttles runs the init again, with the call's option (matmul.h).
            text = f"calls {self.call} with another `transpose` than its init's"
            self._require(MATH, ("wrong-init", text))
        if columns < rows:
            # The unpacker then walks down the rows by itself (llk_unpack_AB_matmul.h).
            depth = self._config.matmul_depth
        left, right = self._source(a, "SrcB"), self._source(b, "SrcA")
        sources = [(a, i + row * depth, left) for row in self._count(rows)]
        sources += [(b, j + column, right) for column in self._count(columns)]
        self.emit(UNPACK, dst.unpack, sources)
        last = slot + rows * columns - 1
        self.emit(MATH, dst.fpu, fpu.matmul, last, slot, rows, self._config.transposes)

    def matmul_tiles(self, a: int, b: int, i: int, j: int, slot: int) -> None:
        self.matmul_block(a, b, i, j, slot, self._config.transposes, 1, 1, 1)

    # Reductions.

    def reduce_init(
        self, pool: int, dim: int, fp32: int = 0, /, cb: int = 0, scaler: int = 0, output: int = 0
    ) -> None:
        program = self._reducing(pool, dim, fp32, cb)
        self._config.program(program, turns_faces=dim == fpu.REDUCE_ROW)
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
        self._expect(program := self._reducing(pool, dim, fp32, cb))
        if FULL_FP32 in program and dim == fpu.REDUCE_ROW:
            self._require(MATH, defects.full_fp32_rows(self._arch, cb, self._format(cb)), cb)
        swapped = dim == fpu.REDUCE_ROW and pool != fpu.MAX
        first, second = ("SrcB", "SrcA") if swapped else ("SrcA", "SrcB")
        rounding = self._source(cb, first)
        if pool == fpu.MAX:
            rounding = self._without_margin(cb, rounding)
        sources = ((cb, i, rounding), (scaler, j, self._source(scaler, second)))
        self.emit(UNPACK, dst.unpack, sources)
        self.emit(MATH, dst.fpu, fpu.reduce, slot, slot, pool, dim, *self._forms[scaler].shape)

    def reduce_block(
        self, pool: int, dim: int, /, cb: int, scaler: int, i: int, j: int, slot: int, count: int
    ) -> None:
        for offset in self._count(count):
            self.reduce_tile(pool, dim, 0, cb, scaler, i + offset, j, slot + offset)

    def reduce_uninit(self, fp32: int = 0, /, cb: int = 0) -> None:
        self._config.reduce_mask = None

    # tt-lang's fused RMS norm, by its stated meaning. See pasted.py.

    def row_normalization_block(
        self,
        count: int,
        has_gamma: int,
        data_format: int,
        /,
        cb: int,
        gamma: int,
        output: int,
        root: int,
        epsilon: int,
    ) -> None:
        if not 1 <= count <= 8 or data_format != formats.FORMATS["bfloat16"].code:
            text = "asks for a row normalisation that is not of 1 to 8 bfloat16 tiles"
            self.emit(UNPACK, fail, "crash", "invalid-cpp", text)
            return
        self._source(cb, "SrcB")
        rounding = self._source(cb, "SrcA")
        self.emit(UNPACK, dst.unpack, [(cb, tile, rounding) for tile in range(count)])
        constants = (float(tiles.from_bits(root)) ** 2, float(tiles.from_bits(epsilon)))
        self.emit(MATH, dst.fpu, fpu.normalise, count - 1, 0, *constants)
        self._config.program(("row normalisation",))
        self._config.init_sfpu("rsqrt_tile_init")
        self._config.reduce_mask = None
        if has_gamma:
            self.binary_dest_reuse_tiles_init(fpu.MUL, fpu.DEST_TO_SRCA, gamma)
            for tile in range(count):
                self.binary_dest_reuse_tiles(fpu.MUL, fpu.DEST_TO_SRCA, gamma, tile, tile)

    # The vector unit. The calls in its tables are added below.

    def fill_tile(self, slot: int, value: FloatBits) -> None:
        tile = np.full((32, 32), tiles.from_bits(value))
        self._sfpu("fill_tile", lambda: tile, (), slot)

    def fill_tile_int(self, data_format: int, /, slot: int, value: int) -> None:
        word = value << 32 - formats.BY_CODE[data_format].bits & 0xFFFFFFFF
        tile = np.full((32, 32), word, np.uint32).view(np.float32)
        self._sfpu("fill_tile", lambda: tile, (), slot, rounds=False)

    def mul_int_tile_init(self, data_format: int = 0, /) -> None:
        self._config.init_sfpu("mul_int_tile_init", *_width_of_product(data_format))

    def exp_tile_init(self, approximate: int = 0, scale: int = _ONE, clamps: int = 1, /) -> None:
        self._config.init_sfpu("exp_tile_init")
        self._config.exp_options = (approximate, scale, clamps)
        # Only the accurate form for a 16-bit DST sets ADDR_MOD_6 (ckernel_sfpu_exp.h).
        self._config.sfpu_steps |= not (approximate or self._fp32)

    def exp_tile(
        self,
        approximate: int = 0,
        scaled: int = 0,
        clamps: int = 1,
        iterations: int = 8,
        /,
        slot: int = 0,
        faces: int = 4,
        scale: int = 0x3F80,
    ) -> None:
        """The approximate form takes its scale from the init, and with a clamp it always does 8."""
        iterations = 8 if approximate and clamps else iterations
        if faces != 4 or iterations > 8 or (approximate and iterations != 8):
            raise unsupported("exp-options", "an exp that passes the end of a face, or skips one")
        was_approximate, init_scale, clamped = self._config.exp_options
        is_other = approximate != was_approximate or (approximate and clamps != clamped)
        if is_other and self._config.sfpu_constants == ("exp_tile_init",):
            self._require(MATH, ("wrong-init", "calls exp_tile with other options than its init's"))
        bits = init_scale if approximate else (scale & 0xFFFF) << 16 if scaled else _ONE
        breaks_down, exp = bool(approximate and not clamps), sfpu.UNARY["exp_tile"]
        if (bits, iterations, breaks_down) != (_ONE, 8, False):
            exp = partial(sfpu.exponential, tiles.from_bits(bits), iterations, breaks_down)
        self._sfpu("exp_tile", exp, (slot,), slot)
        if breaks_down:
            # It leaves ADDR_MOD_7 stepping (ckernel_sfpu_exp.h).
            self._config.sfpu_taken_by = "exp_tile"

    def copy_dest_values(self, data_format: int = 0, /, source: int = 0, slot: int = 0) -> None:
        self._sfpu("copy_dest_values", np.asarray, (source,), slot, rounds=False)

    def typecast_tile_init(self, source: int, target: int, /) -> None:
        """Each pair of formats has its own constants (typecast.h, ckernel_sfpu_typecast.h)."""
        self._config.init_sfpu("typecast_tile_init", *_format_names(source, target))

    def typecast_tile(self, source: int, target: int, /, slot: int) -> None:
        named = [formats.BY_CODE.get(code) for code in (source, target)]
        if any(held_as is None or held_as.integer for held_as in named):
            raise unsupported("dtype", "only a typecast between float formats is modelled")
        convert = formats.BY_CODE[target].converted or np.asarray
        pair = _format_names(source, target)
        self._sfpu("typecast_tile", convert, (slot,), slot, set_up_for=pair)


def _format_names(*codes: int) -> list[object]:
    return [formats.BY_CODE[code].name if code in formats.BY_CODE else code for code in codes]


def _width_of_product(code: int) -> list[object]:
    """uint16 has an init of its own, and the 32-bit integers share one (mul_int_sfpu.h)."""
    return _format_names(code) if code == formats.FORMATS["uint16"].code else []


def _sfpu_call(name: str) -> Callable[..., None]:
    def unary(self: Lowering, slot: int) -> None:
        self._sfpu(name, sfpu.UNARY[name], (slot,), slot)

    def binary(self: Lowering, left: int, right: int, slot: int) -> None:
        self._sfpu(name, sfpu.BINARY[name], (left, right), slot)

    def with_scalar(self: Lowering, slot: int, bits: int) -> None:
        function, scalar = sfpu.WITH_SCALAR[name], tiles.from_bits(bits)
        self._sfpu(name, lambda tile: function(tile, scalar), (slot,), slot)

    def integer(self: Lowering, data_format: int, /, left: int, right: int, slot: int) -> None:
        function = partial(sfpu.INTEGER[name], formats.BY_CODE[data_format].bits)
        width = _width_of_product(data_format) if name == "mul_int_tile" else ()
        self._sfpu(name, function, (left, right), slot, rounds=False, set_up_for=width)

    def init(self: Lowering) -> None:
        self._config.init_sfpu(name)

    if name in sfpu.UNARY:
        return unary
    if name in sfpu.BINARY:
        return binary
    if name in sfpu.INTEGER:
        return integer
    return with_scalar if name in sfpu.WITH_SCALAR else init


CALLS: dict[str, Callable[..., None]] = {
    name: _sfpu_call(name) for name in (*sfpu.INIT_OF, *sfpu.INIT_OF.values())
} | {name: method for name, method in vars(ComputeCalls).items() if not name.startswith("_")}
CALLS |= {
    name: partialmethod(CALLS[meaning], *fixed).__get__(None, Lowering) if fixed else CALLS[meaning]
    for name, (meaning, *fixed) in SPELLINGS.items()
    if name not in CALLS
}
