"""Runs a large launch natively, if it is plainly right. See native/fast_path.cpp."""

from __future__ import annotations

import ctypes
from array import array
from collections.abc import Sequence
from enum import IntEnum
from itertools import product

import numpy as np

from ttfuzz.harness.simulator import addresses, fast_steps
from ttfuzz.harness.simulator.execution.traces import BuiltKernel
from ttfuzz.harness.simulator.fast_steps import (
    ROUNDING_CODES,
    GaveUp,
    NativeStep,
    Translator,
)
from ttfuzz.harness.simulator.host.build import Builder
from ttfuzz.harness.simulator.machine.streams import Violation
from ttfuzz.harness.simulator.noc.tensors import Changes, accessed_tensor
from ttfuzz.harness.simulator.numerics import formats
from ttfuzz.harness.simulator.numerics.pages import FULL_TILE, buffer_form, tensor_form
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Contents, Node, Observation

# The model finishes a launch with fewer tiles before g++ has built the native side.
MIN_TILES = 2048
_ROLES = ("reader", "writer", "compute")
_KEY_WORDS, _STEP_WORDS, _MAX_LESSONS = 12, 6, 1 << 16
_MAX_SEMAPHORES, _MAX_SCRATCH_BYTES = 64, 1024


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
        and kernel.semaphores + kernel.global_semaphores <= _MAX_SEMAPHORES
        and kernel.scratch_bytes <= _MAX_SCRATCH_BYTES
        and all(buffer.shares_memory_with is None for buffer in kernel.buffers)
        # Each buffer has memory of its own, at one address on all the nodes that have it.
        and sum(len(each.buffers) for each in kernel.allocations) == len(kernel.allocations)
        and len(kernel.allocations) in (0, len(kernel.buffers))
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
                "FIRST_DST",
            )
        },
        "MAX_SEMAPHORES": _MAX_SEMAPHORES,
        "KEY_WORDS": _KEY_WORDS,
        "MAX_LESSONS": _MAX_LESSONS,
        "MAX_FORMAT_CODE": max(formats.BY_CODE) + 1,
    }
    library = ctypes.CDLL(str(builder.library("fast_path", constants)))
    library.begin_nodes.restype = library.teach.restype = ctypes.c_bool
    return library


def run(
    library: ctypes.CDLL, program: BuiltKernel, contents: Sequence[Contents]
) -> tuple[Observation, Changes] | None:
    """None if the model must judge the launch. The contents stay as they are."""
    launch = _Launch(library, program, contents)
    try:
        return launch.run(), launch.changes()
    except (GaveUp, Violation):
        return None
    finally:
        library.end_launch()


class _Launch:
    """Holds every array that the native side points into."""

    def __init__(
        self, library: ctypes.CDLL, program: BuiltKernel, contents: Sequence[Contents]
    ) -> None:
        kernel = program.kernel
        self._library, self._program = library, program
        self._question = (ctypes.c_uint32 * _KEY_WORDS).in_dll(library, "question")
        self._starved = (ctypes.c_uint32 * (2 * addresses.MAX_THREADS)).in_dll(library, "starved")
        self._lessons = 0
        self._records: dict[int, bytes] = {}
        self._threads = {_ROLES.index(thread.role): thread for thread in kernel.threads}
        columns, rows = kernel.grid
        self._nodes = [(x, y) for y in range(rows) for x in range(columns)]
        signals = bool(kernel.semaphores or kernel.global_semaphores)
        self._together = len(self._nodes) if signals else 1

        self._buffers, pages = np.zeros((addresses.MAX_BUFFERS, 4), np.uint32), 0
        for buffer in kernel.buffers:
            if form := program.forms.get(buffer.index):
                self._buffers[buffer.index] = (form.format.code, form.size, buffer.pages, pages)
                pages += buffer.pages
        # Memory is taken only as it is touched, so what no thread writes costs nothing.
        self._changed = [np.empty(given.shape, given.dtype) for given in contents]
        self._uses = [np.zeros((len(given), 5), np.uint32) for given in contents]
        self._tensors = np.zeros((len(contents), 6), np.uint64)
        for at, (tensor, given) in enumerate(zip(kernel.tensors, contents, strict=True)):
            pointers = (array.ctypes.data for array in (given, self._changed[at], self._uses[at]))
            form = tensor_form(tensor)
            self._tensors[at] = (*pointers, form.format.code, tensor.tiles, given.itemsize)
        tiles = _aligned_tiles(
            fast_steps.FIRST_DST + (fast_steps.DST_TILES + pages) * self._together
        )
        self._translator = Translator(kernel, program.forms, tiles)
        dst = self._translator.registers
        rounding = ROUNDING_CODES[None if dst.fp32 else formats.round_bf16]
        fields = (
            *(array.ctypes.data for array in (self._buffers, self._tensors, tiles)),
            *(pages, dst.sections, dst.capacity, rounding, columns * signals, self._together),
            *(kernel.semaphores, kernel.global_semaphores, kernel.scratch_bytes // 4),
        )
        library.begin_launch(array("Q", fields).tobytes())

    def run(self) -> Observation:
        leftovers = {}
        for first in range(0, len(self._nodes), self._together):
            if not self._library.begin_nodes(first):
                raise MemoryError
            nodes = self._nodes[first : first + self._together]
            self._run_nodes(nodes)
            for (number, node), index in product(enumerate(nodes), sorted(self._program.forms)):
                is_absent = index not in self._program.layout.rings(node)
                if is_absent and self._library.is_used(number, index):
                    raise GaveUp
                if pages := self._library.leftover(number, index):
                    leftovers[node, index] = pages
        return Observation(leftovers=leftovers, warnings=self._warnings())

    def _run_nodes(self, nodes: Sequence[Node]) -> None:
        """A thread's number is its slot in the runner too."""
        library, question, runner = self._library, self._question, self._program.runner
        starts = [
            start._replace(slot=len(_ROLES) * at + role)
            for at, node in enumerate(nodes)
            for role, start in zip(self._threads, self._program.starts(node, 0), strict=True)
        ]
        replies = dict(zip((start.slot for start in starts), runner.start(starts), strict=True))
        for number in range(len(_ROLES) * len(nodes)):
            self._give(number, *replies.pop(number, (True, b"")))
        calls = self._translator.calls
        while (status := library.run()) != Status.DONE:
            if status == Status.NEEDS_CALL:
                question[2] = calls[question[0]](question[1], question[2])
            elif status == Status.NEEDS_RECORDS:
                numbers, loaded = (self._starved[at : 2 * question[0] : 2] for at in (0, 1))
                more = runner.resume(list(zip(numbers, loaded, strict=True)), long=len(nodes) == 1)
                for number, reply in zip(numbers, more, strict=True):
                    self._give(number, *reply)
            elif status == Status.GAVE_UP:
                raise GaveUp
            else:
                self._answer(Status(status))

    def _give(self, number: int, finished: bool, records: bytes) -> None:
        self._records[number] = records
        self._library.give_records(number, records, len(records) // 4, finished)

    def _warnings(self) -> tuple[str, ...]:
        node, role, line, word, owner = (ctypes.c_uint32 * 5).in_dll(self._library, "rewrite")
        if not node:
            return ()
        place = self._program.place(self._threads[role], line)
        return (
            f"harmless-race: {_ROLES[role]} on node {self._nodes[node - 1]} ({place.thread} line "
            f"{place.line}) rewrites scratch word {word} on node {self._nodes[owner - 1]} with the "
            "data that it holds",
        )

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
