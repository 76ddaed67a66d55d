"""Restates the model's compute steps as those of native/compute.h.

What a call does depends only on its arguments and on the inits before it. So the model lowers each
such pair once, and the native side remembers it. Arithmetic that it lacks stays with the model.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from enum import IntEnum
from typing import Any, TypeAlias

import numpy as np

from ttfuzz.harness.simulator.compute import dst, fpu
from ttfuzz.harness.simulator.compute.tile_calls import ComputeCalls
from ttfuzz.harness.simulator.execution.records import lower_compute
from ttfuzz.harness.simulator.host.declarations import RECORDS
from ttfuzz.harness.simulator.machine import buffers
from ttfuzz.harness.simulator.numerics import formats
from ttfuzz.harness.simulator.numerics.formats import Array, Rounding
from ttfuzz.harness.simulator.numerics.pages import PageForm
from ttfuzz.oracles.compilation import CompiledKernel

NativeStep: TypeAlias = tuple[int, ...]
# Takes the first tile of math's half of DST and a bit for each written slot, and returns such bits.
Call: TypeAlias = Callable[[int, int], int]


class Code(IntEnum):
    BUFFER_CALL = 0
    ACQUIRE_DST = 1
    COMMIT_DST = 2
    AWAIT_DST = 3
    RELEASE_DST = 4
    RESTART = 5
    UNPACK_OPERAND = 6
    USE_DST = 7
    MOVE_OPERAND = 8
    CALCULATE = 9
    STAGE_PACK = 10
    PACK_PAGE = 11
    CALL_PYTHON = 12


ROUNDINGS: dict[Rounding, str] = {
    None: "EXACT",
    formats.truncate_bf16: "TRUNCATE_BF16",
    formats.truncate_tf32: "TRUNCATE_TF32",
    formats.round_bf16: "ROUND_BF16",
    formats.round_bf16_even: "ROUND_BF16_EVEN",
}
ROUNDING_CODES = {rounding: code for code, rounding in enumerate(ROUNDINGS)}
MULTIPLY_MATRICES = len(fpu.BINARY)
# The tiles that both sides share: the operands, one for a pack, each node's DST, then the pages.
MAX_OPERANDS = 32
PACK_TILE = MAX_OPERANDS
FIRST_DST = PACK_TILE + 1
# States 0 and 1 stand for the data-movement threads.
FIRST_STATE = 2

_NONE = 0xFFFFFFFF
_HANDSHAKE: dict[object, Code] = {
    dst.acquire: Code.ACQUIRE_DST,
    dst.commit: Code.COMMIT_DST,
    dst.wait: Code.AWAIT_DST,
    dst.release: Code.RELEASE_DST,
}
_BUFFER_CALLS = (buffers.reserve, buffers.push, buffers.wait, dst.pop)


class GaveUp(Exception):
    """The launch needs the model."""


class Translator:
    def __init__(self, kernel: CompiledKernel, forms: Mapping[int, PageForm], tiles: Array) -> None:
        self.registers = dst.Registers(
            fp32=kernel.fp32_dest_acc_en, full_sync=kernel.dst_full_sync_en
        )
        self.calls: list[Call] = []
        self._forms = forms
        self._tiles = tiles
        start = ComputeCalls(kernel, forms)
        self._lowerings = {FIRST_STATE: start}
        self._states = {start.state(): FIRST_STATE}

    def translate(self, state: int, call: int, words: list[int]) -> tuple[int, list[NativeStep]]:
        """The next state, and the steps."""
        lowering = self._lowerings[state].fork()
        unpacks, maths, packs = lower_compute(lowering, [(RECORDS[call], 1, words)])
        state = self._states.setdefault(lowering.state(), FIRST_STATE + len(self._states))
        self._lowerings.setdefault(state, lowering)
        operands = [arguments[0] for handler, _, arguments in unpacks if handler is dst.unpack]
        # A call that only some of its streams make leaves the others out of step.
        made = Counter[object](handler for handler, _, _ in (*unpacks, *maths, *packs))
        if made[dst.unpack] != made[dst.fpu] or made[dst.restart_math] != made[dst.restart_pack]:
            raise GaveUp
        steps: list[NativeStep] = []
        for handler, _, arguments in (*unpacks, *maths, *packs):
            if handler is dst.fpu:
                steps += self._fpu(operands.pop(0), *arguments)
            elif handler not in (dst.unpack, dst.restart_math):
                steps += self._others(handler, arguments)
        return state, steps

    def _others(self, handler: Callable[..., object], arguments: Any) -> Iterator[NativeStep]:
        if handler in _BUFFER_CALLS:
            yield Code.BUFFER_CALL, RECORDS.index(handler.__name__), *arguments
        elif handler in _HANDSHAKE:
            yield (_HANDSHAKE[handler],)
        elif handler is dst.restart_pack:
            yield Code.RESTART, arguments[0].code
        elif handler is dst.sfpu:
            yield from self._sfpu(*arguments)
        elif handler is dst.pack:
            yield from self._pack(*arguments)
        else:
            raise GaveUp

    def _in_python(self, call: Call) -> NativeStep:
        self.calls.append(call)
        return Code.CALL_PYTHON, len(self.calls) - 1

    def _changing(self, tile: int, function: Callable[[Array], Array]) -> NativeStep:
        def change(_: int, written: int) -> int:
            self._tiles[tile] = function(self._tiles[tile])
            return written

        return self._in_python(change)

    def _fpu(self, sources: Any, *step: Any) -> Iterator[NativeStep]:
        operation, last, *arguments = step
        if len(sources) > MAX_OPERANDS or not 0 <= last < self.registers.capacity:
            raise GaveUp
        native = _native_arithmetic(operation, len(sources), *arguments)
        for number, (cb, offset, rounding) in enumerate(sources):
            is_copied = native is None or rounding not in ROUNDINGS
            code = ROUNDING_CODES.get(rounding, 0)
            yield Code.UNPACK_OPERAND, cb, min(offset, _NONE), code, is_copied, number
            if rounding not in ROUNDINGS:
                yield self._changing(number, rounding)
        yield Code.USE_DST, last, True
        operands = list(self._tiles[: len(sources)])

        def calculate(half: int, written: int) -> int:
            used = range(arguments[0], last + 1)
            slots = {slot: self._tiles[half + slot] for slot in used if written >> slot & 1}
            operation(self.registers, slots, operands, *arguments)
            if operation is fpu.normalise:
                written = 0
            for slot, tile in slots.items():
                self._tiles[half + slot] = tile
                written |= 1 << slot
            return written

        yield from [self._in_python(calculate)] if native is None else native

    def _sfpu(
        self, function: Callable[..., Array], sources: Sequence[int], target: int, rounds: bool
    ) -> Iterator[NativeStep]:
        if max(target, *sources, 0) >= self.registers.capacity:
            raise GaveUp
        needed, tiles = sum(1 << slot for slot in set(sources)), self._tiles
        narrows = rounds and not self.registers.fp32

        def calculate(half: int, written: int) -> int:
            if needed & ~written:
                raise GaveUp
            result = function(*[tiles[half + slot] for slot in sources])
            tiles[half + target] = formats.round_bf16(result) if narrows else result
            return written | 1 << target

        yield Code.USE_DST, target, False
        yield self._in_python(calculate)

    def _pack(
        self,
        slot: int,
        cb: int,
        offset: int | None,
        accumulate: bool,
        keep: Array | None,
        rounding: Rounding,
    ) -> Iterator[NativeStep]:
        if slot >= self.registers.capacity or offset == _NONE:
            raise GaveUp
        if keep is not None or rounding not in ROUNDINGS:
            yield Code.STAGE_PACK, slot
            slot = PACK_TILE
        if keep is not None:
            yield self._changing(PACK_TILE, lambda tile: np.where(keep, tile, np.float32(0)))
        if rounding and rounding not in ROUNDINGS:
            yield self._changing(PACK_TILE, rounding)
        summing = ROUNDING_CODES[self._forms[cb].format.converted] if accumulate else _NONE
        where = _NONE if offset is None else offset
        yield Code.PACK_PAGE, slot, cb, where, ROUNDING_CODES.get(rounding, 0), summing


def _native_arithmetic(
    operation: object, operands: int, slot: int, *options: Any
) -> list[NativeStep] | None:
    if operation is fpu.move and options[0] is None:
        return [(Code.MOVE_OPERAND, slot)]
    if operation is fpu.binary:
        return [(Code.CALCULATE, slot, 0, 1, options[0], options[1])]
    if operation is fpu.matmul and not options[1]:
        pairs = [(a, b) for a in range(options[0]) for b in range(options[0], operands)]
        return [
            (Code.CALCULATE, slot + at, *pair, MULTIPLY_MATRICES, True)
            for at, pair in enumerate(pairs)
        ]
    return None
