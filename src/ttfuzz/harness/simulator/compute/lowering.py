"""What the compute calls share: checks against the inits, and steps for the three streams."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from copy import copy
from dataclasses import replace
from typing import Self

import numpy as np

from ttfuzz.harness.simulator.compute import defects, dst, fpu, sfpu
from ttfuzz.harness.simulator.compute.inits import Configuration, Problem, Program, check_format
from ttfuzz.harness.simulator.machine.streams import Handler, Step, fail
from ttfuzz.harness.simulator.numerics.formats import (
    WORDS,
    Array,
    Format,
    Rounding,
    normalised,
    truncate_bf16,
    truncate_tf32,
)
from ttfuzz.harness.simulator.numerics.pages import FULL_TILE, PageForm
from ttfuzz.oracles.compilation import CompiledKernel

UNPACK, MATH, PACK = range(3)
# The default of a parameter whose absence selects another overload.
ABSENT = 0xFFFFFFFF
BINARY_NAMES = ("add", "sub", "mul")
FULL_FP32 = "full fp32"
_MAX_TILES = 64
_NO_BROADCAST = 0
_NO_FORMAT = Format("no format", 0xFF, 32)
# The unpacker is configured with a buffer's unpack mode too (llk_unpack_common_api.h).
_WORDS_TO_DST = replace(WORDS, name="float32 straight to DST")


class UnusableBuffer(Exception):
    """Compute names a buffer that is not allocated, or whose pages cannot hold its tiles."""


class Lowering:
    """The state that one compute thread's calls are lowered in."""

    def __init__(self, kernel: CompiledKernel, forms: Mapping[int, PageForm]) -> None:
        self.steps: tuple[list[Step], ...] = ([], [], [])
        self.line = 1
        self.call = ""
        # Inside UNPACK(), MATH() or PACK(), the other streams' halves of a call vanish.
        self.streams = 7
        self._outer_streams: tuple[int, ...] = ()
        # The buffers that this thread has reserved, and those that it has waited on whole.
        self.reserved: frozenset[int] = frozenset()
        self.held_whole: frozenset[int] = frozenset()
        self._capacities = {buffer.index: buffer.pages for buffer in kernel.buffers}
        self._forms = forms
        self._config = Configuration(
            roots_in_asin=kernel.metal.roots_in_asin and kernel.fp32_dest_acc_en
        )
        self._fp32, self._arch, self._metal = kernel.fp32_dest_acc_en, kernel.arch, kernel.metal
        self._packings = {
            cb: form.format.packing(from_32_bits=self._fp32, precise=kernel.bfp8_pack_precise)
            for cb, form in forms.items()
        }
        # There one odd value changes its neighbours. Elsewhere it is not worth the time to mend.
        self._shares_exponents = any(form.format.shares_exponents for form in forms.values())
        # The source registers are too narrow for 32-bit integers.
        self._to_dest = {
            cb
            for cb, form in forms.items()
            if form.format.bits > 16 and (form.format.integer or cb in kernel.unpack_to_dest)
        }

    def state(self) -> Hashable:
        """All that the calls so far have left behind for those to come."""
        inits = (id(v) if isinstance(v, np.ndarray) else v for v in vars(self._config).values())
        return (self.streams, self._outer_streams, self.reserved, self.held_whole, *inits)

    def fork(self) -> Self:
        other = copy(self)
        other._config = copy(self._config)
        return other

    def restrict(self, streams: int) -> None:
        """Enters UNPACK(), MATH() or PACK(), which may nest. All three streams mean its end."""
        outer = self._outer_streams
        if streams == 7:
            self.streams, self._outer_streams = outer[-1] if outer else 7, outer[:-1]
        else:
            self.streams, self._outer_streams = self.streams & streams, (*outer, self.streams)

    def emit(self, stream: int, handler: Handler, *arguments: object) -> None:
        if self.streams >> stream & 1:
            self.steps[stream].append((handler, self.line, arguments))

    def note_acquire(self, call: str, cb: int, count: int) -> None:
        if call == "reserve":
            self.reserved |= {cb}
        elif count == self._capacities.get(cb):
            self.held_whole |= {cb}

    def _format(self, cb: int) -> Format:
        form = self._forms.get(cb)
        if form is None or form.size < form.used:
            raise UnusableBuffer(cb)
        return form.format

    def _format_for_init(self, cb: int) -> Format:
        """An init may be hoisted above code that never runs, whose buffers need no memory."""
        return self._format(cb) if cb in self._forms else _NO_FORMAT

    def _format_for_source(self, cb: int) -> Format:
        held_as = self._format_for_init(cb)
        return _WORDS_TO_DST if held_as is WORDS and cb in self._to_dest else held_as

    def _require(self, stream: int, problem: Problem, cb: int | None = None) -> None:
        if problem:
            self.emit(stream, fail, "protocol", *problem, cb)

    def _configure(self, source_a: int, source_b: int, output: int) -> None:
        sources = self._format_for_source(source_a), self._format_for_source(source_b)
        self._config.configure(*sources, self._format_for_init(output))
        self._config.shapes = (self._shape(source_a), False), (self._shape(source_b), False)
        self.emit(MATH, dst.restart_math)
        self.emit(PACK, dst.restart_pack, self._config.packer)

    def _reconfigure(self, side: str, old: int, new: int, with_shape: int = False) -> None:
        """The form with one buffer changes only the format (reconfig_data_format.h)."""
        config, is_b = self._config, side == "SrcB"
        if is_b:
            config.source_b = self._reconfigured(config.source_b, old, new)
        else:
            config.source_a = self._reconfigured(config.source_a, old, new)
        shape = self._shape(old if new == ABSENT else new), False
        if new == ABSENT and not with_shape:
            shape = config.shapes[is_b][0], True
        config.shapes = (config.shapes[0], shape) if is_b else (shape, config.shapes[1])

    def _shape(self, cb: int) -> tuple[int, int] | None:
        return self._forms[cb].shape if cb in self._forms else None

    def _source(self, cb: int, side: str, *, direct: bool = False) -> Rounding:
        """Check that a source register is set for the buffer, and say what entering it loses."""
        config, needed = self._config, self._format(cb)
        held = config.source_a if side == "SrcA" else config.source_b
        if held is _WORDS_TO_DST and needed is WORDS:
            # The other way round is harmless, since tf32 means float32 on the way to DST.
            if cb not in self._to_dest:
                self._require(UNPACK, defects.words_into_source(self.call, cb, side), cb)
        elif held != needed:
            self._require(UNPACK, check_format(self.call, side, held, cb, needed), cb)
        shape, was_left = config.shapes[side == "SrcB"]
        if was_left and shape not in (None, self._shape(cb)):
            text = f"calls {self.call} on buffer {cb} with {side} set for tiles of another shape"
            self._require(UNPACK, ("wrong-format", text), cb)
        if direct and cb in self._to_dest and not self._fp32 and not needed.integer:
            text = f"unpacks the {needed.name} of buffer {cb} straight into a 16-bit DST"
            self._require(UNPACK, ("wrong-format", text), cb)
        if not direct and cb in self._to_dest:
            text = f"calls {self.call} on buffer {cb}, which unpacks straight to DST, not to {side}"
            self._require(UNPACK, ("wrong-format", text), cb)
        elif needed.integer and not direct:
            text = f"calls {self.call} on the {needed.name} of buffer {cb}"
            self.emit(UNPACK, fail, "unsupported", "integer-arithmetic", text, cb)
        if self._shares_exponents and needed.bits <= 16 and not needed.integer:
            return normalised
        if needed.bits <= 16 or (direct and cb in self._to_dest):
            return None
        return truncate_tf32 if self._fp32 else truncate_bf16

    def _without_margin(self, cb: int, rounding: Rounding) -> Rounding:
        """For a maximum, in which the zeros around a small tile must not take part."""
        rows, columns = shape = self._forms[cb].shape
        if shape == FULL_TILE:
            return rounding
        margin = np.full(FULL_TILE, -np.inf, np.float32)
        margin[:rows, :columns] = 0
        return lambda tile: (rounding(tile) if rounding else tile) + margin

    def _expect(self, unpack: Program, math: Program | None = None) -> None:
        config = self._config
        if config.unpack_program != unpack or config.math_program != (math or unpack):
            self._require(UNPACK, config.check_program(self.call, unpack, math))

    def _move(
        self, cb: int, tile: int, slot: int, side: str, shuffle: Callable[[Array], Array] | None
    ) -> None:
        self.emit(UNPACK, dst.unpack, ((cb, tile, self._source(cb, side, direct=True)),))
        if shuffle and self._format_for_source(cb) is _WORDS_TO_DST:
            self._require(UNPACK, defects.rearranged_in_dst(self.call, cb), cb)
        if shuffle is fpu.BROADCASTS[fpu.BROADCAST_ROW] and self._fp32:
            self._require(MATH, defects.row_broadcast(self._arch, cb, self._format(cb)), cb)
        self.emit(MATH, dst.fpu, fpu.move, slot, slot, shuffle)

    def _tiles_of(self, *buffers: int) -> Program:
        """An init takes the number and height of faces from its buffers (llk_unpack_A_api.h)."""
        shapes = [self._shape(cb) or FULL_TILE for cb in buffers]
        return tuple("{}x{}".format(*shape) for shape in shapes if set(shapes) != {FULL_TILE})

    def _moving(self, name: str, cb: int, *options: int) -> Program:
        """The buffer's format chooses the path (tile_move_copy.h, transpose.h, bcast.h).

        Narrow integers have instructions of their own (llk_math_eltwise_unary_datacopy.h).
        """
        held_as = self._forms[cb].format if cb in self._forms else _NO_FORMAT
        if cb in self._to_dest:
            name += " to DST"
        elif held_as.integer and (held_as.bits == 16) == self._fp32:
            name += f" of {held_as.name}"
        return name, *options, *self._tiles_of(cb)

    def _reducing(self, pool: int, dim: int, fp32: int, cb: int) -> Program:
        """Full-fp32 accumulation is another branch of the LLK (tt-lang's TTKernelInsertInits)."""
        is_full = bool(fp32) and not self._metal.reduce_takes_dst_width
        return "reduce", pool, dim, *(FULL_FP32,) * is_full, *self._tiles_of(cb)

    def _binary_programs(self, kind: int, cb: int) -> tuple[Program, Program]:
        options = _NO_BROADCAST, *self._tiles_of(cb)
        return ("binary", *options), (BINARY_NAMES[kind], *options)

    def _binary_init(self, kind: int, cb: int, adds_to_dst: int) -> None:
        self._config.program(*self._binary_programs(kind, cb))
        self._config.adds_to_dst = bool(adds_to_dst)

    def _binary(self, kind: int, a: int, b: int, i: int, j: int, slot: int, count: int = 1) -> None:
        self._expect(*self._binary_programs(kind, a))
        left, right = self._source(a, "SrcA"), self._source(b, "SrcB")
        accumulate = kind == fpu.MUL or self._config.adds_to_dst
        for n in self._count(count):
            self.emit(UNPACK, dst.unpack, ((a, i + n, left), (b, j + n, right)))
            self.emit(MATH, dst.fpu, fpu.binary, slot + n, slot + n, kind, accumulate)

    def _sfpu(
        self,
        call: str,
        function: sfpu.Function,
        sources: Sequence[int],
        slot: int,
        *,
        rounds: bool = True,
        set_up_for: Sequence[object] = (),
    ) -> None:
        self._require(MATH, self._config.check_sfpu(call, *set_up_for))
        self._config.note_sfpu(call)
        self.emit(MATH, dst.sfpu, function, sources, slot, rounds)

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
        if config.accumulates and (needed.integer or needed.shares_exponents):
            text = (
                f"accumulates {needed.name} in buffer {cb}, and the rounding of that is not known"
            )
            self.emit(PACK, fail, "unsupported", "accumulation-format", text, cb)
        options = (config.accumulates, config.reduce_mask, self._packings[cb])
        self.emit(PACK, dst.pack, slot, cb, offset, *options)

    def _count(self, count: int) -> range:
        """No call can handle more tiles than DST holds, so a huge count fails early."""
        return range(min(count, _MAX_TILES))

    def _reconfigured(
        self, held: Format | None, old: int, new: int, *, packs: bool = False
    ) -> Format | None:
        """The (old, new) forms trust `old`: if the two agree, nothing changes."""
        format_of = self._format_for_init if packs else self._format_for_source
        if new == ABSENT:
            return format_of(old)
        before, after = map(format_of, (old, new))
        return held if before == after else after
