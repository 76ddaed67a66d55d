"""Runs a large launch natively if it needs no signals and is plainly right. See fast_path.cpp."""

from __future__ import annotations

import ctypes
from array import array
from collections.abc import Sequence
from enum import IntEnum

import numpy as np

from ttfuzz.harness.simulator import addresses, fast_steps, formats
from ttfuzz.harness.simulator.build import Builder
from ttfuzz.harness.simulator.fast_steps import ROUNDING_CODES, GaveUp, NativeStep, Translator
from ttfuzz.harness.simulator.pages import FULL_TILE, buffer_form, tensor_form
from ttfuzz.harness.simulator.runner import ThreadStart
from ttfuzz.harness.simulator.streams import Violation
from ttfuzz.harness.simulator.tensors import Changes, accessed_tensor
from ttfuzz.harness.simulator.traces import BuiltKernel
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Contents, Node, Observation

# The model finishes a launch with fewer tiles before g++ has built the native side.
MIN_TILES = 2048
_ROLES = ("reader", "writer", "compute")
_KEY_WORDS, _STEP_WORDS, _MAX_LESSONS = 12, 6, 1 << 16
_NO_FORM = 0xFFFFFFFF


class Status(IntEnum):
    DONE = 0
    BLOCKED = 1
    GAVE_UP = 2
    NEEDS_RECORDS = 3
    NEEDS_TENSOR = 4
    NEEDS_STEPS = 5
    NEEDS_CALL = 6


def suits(kernel: CompiledKernel) -> bool:
    forms = [*map(buffer_form, kernel.buffers), *map(tensor_form, kernel.tensors)]
    return (
        sum(tensor.tiles for tensor in kernel.tensors) >= MIN_TILES
        and not (kernel.semaphores or kernel.global_semaphores)
        and all(buffer.shares_memory_with is None for buffer in kernel.buffers)
        and all(f.is_tiled and f.shape == FULL_TILE and f.size == f.used for f in forms)
        and all(form.format.bits >= 16 or form.format.shares_exponents for form in forms)
    )


def load(builder: Builder) -> ctypes.CDLL:
    constants = {
        **Status.__members__,
        **fast_steps.Code.__members__,
        **{name: ROUNDING_CODES[rounding] for rounding, name in fast_steps.ROUNDINGS.items()},
        **{
            name: getattr(fast_steps, name)
            for name in (
                "MULTIPLY_MATRICES",
                "DST_TILES",
                "MAX_OPERANDS",
                "PACK_TILE",
                "FIRST_PAGE",
            )
        },
        "KEY_WORDS": _KEY_WORDS,
        "MAX_LESSONS": _MAX_LESSONS,
        "MAX_FORMAT_CODE": max(formats.BY_CODE) + 1,
    }
    library = ctypes.CDLL(str(builder.library("fast_path", constants)))
    library.begin_node.restype = library.teach.restype = ctypes.c_bool
    return library


def run(
    library: ctypes.CDLL, program: BuiltKernel, contents: Sequence[Contents]
) -> tuple[Observation, Changes] | None:
    """None if the model must judge the launch. The contents stay as they are."""
    columns, rows = program.kernel.grid
    launch = _Launch(library, program, contents)
    try:
        for node in ((x, y) for y in range(rows) for x in range(columns)):
            launch.run_node(node)
    except (GaveUp, Violation):
        return None
    return Observation(leftovers=launch.leftovers), launch.changes()


def _pointer(to: Contents) -> ctypes.c_void_p:
    return ctypes.c_void_p(to.ctypes.data)


class _Launch:
    def __init__(
        self, library: ctypes.CDLL, program: BuiltKernel, contents: Sequence[Contents]
    ) -> None:
        self.leftovers: dict[tuple[Node, int], int] = {}
        self._library, self._program = library, program
        self._question = (ctypes.c_uint32 * _KEY_WORDS).in_dll(library, "question")
        self._lessons = 0
        # The native side reads the records where they are.
        self._records = [b""] * len(_ROLES)
        self._threads = {_ROLES.index(thread.role): thread for thread in program.kernel.threads}

        buffers, pages = np.zeros((addresses.MAX_BUFFERS, 4), np.uint32), 0
        buffers[:, 0] = _NO_FORM
        for buffer in program.kernel.buffers:
            if form := program.forms.get(buffer.index):
                buffers[buffer.index] = (form.format.code, form.size, buffer.pages, pages)
                pages += buffer.pages
        # Memory is taken only as it is touched, so what no thread writes costs nothing.
        self._changed = [np.empty(given.shape, given.dtype) for given in contents]
        self._uses = [np.zeros((len(given), 5), np.uint32) for given in contents]
        tensors = [
            (
                *(a.ctypes.data for a in arrays),
                tensor_form(t).format.code,
                t.tiles,
                arrays[0].itemsize,
            )
            for t, *arrays in zip(
                program.kernel.tensors, contents, self._changed, self._uses, strict=True
            )
        ]
        table = np.array(tensors, np.uint64)
        tiles = _aligned_tiles(fast_steps.FIRST_PAGE + pages)
        self._translator = Translator(program.kernel, program.forms, tiles)
        dst = self._translator.registers
        rounding = ROUNDING_CODES[None if dst.fp32 else formats.round_bf16]
        library.begin_launch(
            *(_pointer(buffers), _pointer(table), len(table), _pointer(tiles), pages),
            *(dst.sections, dst.capacity, rounding),
        )

    def run_node(self, node: Node) -> None:
        library, question, program = self._library, self._question, self._program
        if not library.begin_node():
            raise MemoryError
        starts: dict[int, ThreadStart] = {}
        for thread, start in zip(program.kernel.threads, program.starts(node, 0), strict=True):
            starts[_ROLES.index(thread.role)] = start
        replies = dict(zip(starts, program.runner.start(list(starts.values())), strict=True))
        for number in range(len(_ROLES)):
            self._give(number, *replies.get(number, (True, b"")))
        calls = self._translator.calls
        while (status := library.run()) != Status.DONE:
            if status == Status.NEEDS_CALL:
                question[2] = calls[question[0]](question[1], question[2])
            elif status == Status.NEEDS_RECORDS:
                number = question[0]
                self._give(number, *program.runner.resume(starts[number].slot, 0, long=True))
            elif status == Status.GAVE_UP:
                raise GaveUp
            else:
                self._answer(Status(status))
        for index in sorted(program.forms):
            if pages := library.leftover(index):
                self.leftovers[node, index] = pages

    def _give(self, number: int, finished: bool, records: bytes) -> None:
        self._records[number] = records
        self._library.give_records(number, records, len(records) // 4, finished)

    def _answer(self, status: Status) -> None:
        state, call, count, *words = self._question
        self._lessons += 1
        if self._lessons > _MAX_LESSONS:
            raise GaveUp
        steps: list[NativeStep] = []
        if status is Status.NEEDS_STEPS:
            answer, steps = self._translator.translate(state, call, words[:count])
        else:
            tensor = accessed_tensor(self._program.kernel, self._threads[state], *words[:count])
            if isinstance(tensor, tuple):
                raise GaveUp
            answer = tensor
        padded = array(
            "I", [word for step in steps for word in (*step, 0, 0, 0, 0, 0)[:_STEP_WORDS]]
        )
        if not self._library.teach(answer, padded.tobytes(), len(steps)):
            raise MemoryError

    def changes(self) -> Changes:
        # Columns 2 and 4 are the lanes of the two threads' writes.
        return [
            {page: changed[page] for page in np.flatnonzero(uses[:, 2] | uses[:, 4]).tolist()}
            for changed, uses in zip(self._changed, self._uses, strict=True)
        ]


def _aligned_tiles(count: int) -> formats.Array:
    """A vector that lies across two cache lines takes twice as long."""
    room = np.zeros(1024 * count + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: 1024 * count].reshape(count, *FULL_TILE)
