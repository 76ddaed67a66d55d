"""Drives native/nodes.cpp: feeds it the threads' records, and answers its questions."""

from __future__ import annotations

import ctypes
from array import array
from collections.abc import Mapping, Sequence
from enum import IntEnum
from functools import cached_property
from importlib.resources import files
from itertools import product

import numpy as np

from ttfuzz.harness.simulator import addresses, chip
from ttfuzz.harness.simulator.execution.schedules import Outcome
from ttfuzz.harness.simulator.execution.traces import BuiltKernel
from ttfuzz.harness.simulator.fast import steps
from ttfuzz.harness.simulator.fast.steps import ROUNDING_CODES, GaveUp, NativeStep, Translator
from ttfuzz.harness.simulator.host.build import Builder
from ttfuzz.harness.simulator.host.runner import Reply
from ttfuzz.harness.simulator.machine.memory import Page
from ttfuzz.harness.simulator.machine.streams import Run, Stream, Violation
from ttfuzz.harness.simulator.noc.tensors import Changes, accessed_tensor
from ttfuzz.harness.simulator.numerics import formats
from ttfuzz.harness.simulator.numerics.pages import FULL_TILE, WORD, buffer_form, tensor_form
from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Contents, Observation

# The model is quick enough for a launch with fewer tiles, as generated kernels are.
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


def _suits(kernel: CompiledKernel) -> bool:
    if sum(tensor.tiles for tensor in kernel.tensors) < MIN_TILES:
        return False
    forms = [
        *map(buffer_form, kernel.buffers),
        *(tensor_form(t, kernel.chip) for t in kernel.tensors),
    ]
    return (
        kernel.semaphores + kernel.global_semaphores <= _MAX_SEMAPHORES
        and not kernel.absent_semaphores
        and not any(thread.settings for thread in kernel.threads)
        and kernel.scratch_bytes <= _MAX_SCRATCH_BYTES
        and all(buffer.shares_memory_with is None for buffer in kernel.buffers)
        # Each buffer has memory of its own, at one address on all the nodes that have it.
        and sum(len(each.buffers) for each in kernel.allocations) == len(kernel.allocations)
        and len(kernel.allocations) in (0, len(kernel.buffers))
        and all(f.is_tiled and f.shape == FULL_TILE and f.size == f.used for f in forms)
        and all(form.format.bits >= 16 or form.format.shares_exponents for form in forms)
    )


def _sources() -> dict[str, str]:
    """The C++, after the constants that it shares with Python."""
    constants = {
        **Status.__members__,
        **steps.Code.__members__,
        **{name: ROUNDING_CODES[rounding] for rounding, name in steps.ROUNDINGS.items()},
        **{
            name: getattr(steps, name)
            for name in ("MULTIPLY_MATRICES", "MAX_OPERANDS", "PACK_TILE", "FIRST_DST")
        },
        "MAX_SIGNAL_WORDS": _MAX_SEMAPHORES,
        "KEY_WORDS": _KEY_WORDS,
        "MAX_LESSONS": _MAX_LESSONS,
        "MAX_FORMAT_CODE": max(formats.BY_CODE) + 1,
    }
    values = ", ".join(f"{name} = {value:d}" for name, value in constants.items())
    sources = {file.name: file.read_text() for file in (files(__package__) / "native").iterdir()}
    return sources | {"fast.cpp": f'enum : unsigned {{ {values} }};\n#include "nodes.cpp"\n'}


class FastPath:
    """Its library is built for the first launch that suits it."""

    def __init__(self, builder: Builder) -> None:
        self._builder = builder

    def run(self, program: BuiltKernel, contents: Sequence[Contents]) -> Outcome | None:
        """None if the model must judge the launch. The contents stay as they are."""
        if not _suits(program.kernel):
            return None
        launch = _Launch(self._library, program, contents)
        try:
            return Outcome(launch.run(), launch.changes())
        except (GaveUp, Violation):
            program.abandon()
            return None
        finally:
            self._library.end_launch()

    @cached_property
    def _library(self) -> ctypes.CDLL:
        library = ctypes.CDLL(str(self._builder.optimised("fast.cpp", _sources())))
        library.begin_nodes.restype = library.teach.restype = ctypes.c_bool
        return library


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
        self._replies: dict[int, Reply] = {}
        columns, self._nodes = kernel.grid[0], program.nodes
        signals = bool(kernel.semaphores or kernel.global_semaphores)
        self._together = len(self._nodes) if signals else 1

        self._buffers, pages = np.zeros((addresses.MAX_BUFFERS, 4), np.uint32), 0
        for buffer in kernel.buffers:
            if form := program.layout.forms.get(buffer.index):
                self._buffers[buffer.index] = (form.format.code, form.size, buffer.pages, pages)
                pages += buffer.pages
        # Memory is taken only as it is touched, so what no thread writes costs nothing.
        self._changed = [np.empty(given.shape, given.dtype) for given in contents]
        self._uses = [np.zeros((len(given), 5), np.uint32) for given in contents]
        self._tensors = np.zeros((len(contents), 6), np.uint64)
        for at, (tensor, given) in enumerate(zip(kernel.tensors, contents, strict=True)):
            pointers = (array.ctypes.data for array in (given, self._changed[at], self._uses[at]))
            form = tensor_form(tensor, kernel.chip)
            self._tensors[at] = (*pointers, form.format.code, tensor.tiles, given.itemsize)
        tiles = _aligned_tiles(steps.FIRST_DST + (chip.DST_TILES + pages) * self._together)
        self._translator = Translator(kernel, program.layout.forms, tiles)
        dst = self._translator.registers
        rounding = ROUNDING_CODES[None if dst.fp32 else formats.round_bf16]
        fields = (
            *(array.ctypes.data for array in (self._buffers, self._tensors, tiles)),
            *(pages, dst.sections, dst.capacity, rounding, columns * signals, self._together),
            *(kernel.semaphores, kernel.global_semaphores, kernel.scratch_bytes // 4),
            *kernel.chip.origin,
        )
        library.begin_launch(array("Q", fields).tobytes())

    def run(self) -> Observation:
        self._program.start()
        openings, self._program.openings = self._program.openings, {}
        layout, leftovers = self._program.layout, {}
        for first in range(0, len(self._nodes), self._together):
            if not self._library.begin_nodes(first):
                raise MemoryError
            nodes = self._nodes[first : first + self._together]
            self._run_nodes({node: openings.pop(node) for node in nodes})
            for (number, node), index in product(enumerate(nodes), sorted(layout.forms)):
                is_absent = index not in layout.rings(node)
                if is_absent and self._library.is_used(number, index):
                    raise GaveUp
                if pages := self._library.leftover(number, index):
                    leftovers[node, index] = pages
        has_signalled = ctypes.c_bool.in_dll(self._library, "has_signalled")
        return Observation(
            leftovers=leftovers,
            warnings=self._warnings(),
            timing="proved" if has_signalled else None,
        )

    def _run_nodes(self, openings: Mapping[Node, Sequence[Reply]]) -> None:
        """The native side numbers three threads for each of these nodes, whatever it has."""
        library, question, program = self._library, self._question, self._program
        for number in range(len(_ROLES) * len(openings)):
            self._give(number, Reply(True, b"", b""))
        slots = {}
        for place, node in enumerate(openings):
            for at, thread in enumerate(program.threads_on(node)):
                number = len(_ROLES) * place + _ROLES.index(thread.role)
                slots[number] = program.start_of(node, at).slot
                self._give(number, openings[node][at])
        calls = self._translator.calls
        while (status := library.run()) != Status.DONE:
            if status == Status.NEEDS_CALL:
                question[2] = calls[question[0]](question[1], question[2])
            elif status == Status.NEEDS_RECORDS:
                numbers, words = (self._starved[at : 2 * question[0] : 2] for at in (0, 1))
                loaded = {
                    slots[number]: word.to_bytes(4, "little")
                    for number, word in zip(numbers, words, strict=True)
                }
                for number, reply in zip(numbers, program.runner.resume(loaded), strict=True):
                    self._give(number, reply)
            elif status == Status.GAVE_UP:
                raise GaveUp
            else:
                self._answer(Status(status))

    def _give(self, number: int, reply: Reply) -> None:
        finished, records, tiles = self._replies[number] = reply
        self._library.give_records(number, finished, records, len(records) // 4, tiles)

    def _warnings(self) -> tuple[str, ...]:
        node, role, line, word, owner = (ctypes.c_uint32 * 5).in_dll(self._library, "rewrite")
        if not node:
            return ()
        run = Run(self._program.kernel, 1, timeline=False, keep_going=False)
        name, where = _ROLES[role], self._nodes[node - 1]
        (thread,) = (each for each in self._program.threads_on(where) if each.role == name)
        stream = Stream(run, where, thread, name)
        stream.line = line
        Page(self._nodes[owner - 1], None, 4 * word, WORD).warn_of_rewrite(stream)
        return tuple(run.warnings.values())

    def _answer(self, status: Status) -> None:
        state, call, count, *words = self._question
        self._lessons += 1
        if self._lessons > _MAX_LESSONS:
            raise GaveUp
        lesson: list[NativeStep] = []
        if status is Status.NEEDS_STEPS:
            answer, lesson = self._translator.translate(state, call, words[:count])
        else:
            # The native side keeps one answer for all the threads of a role.
            kernel = self._program.kernel
            threads = {t.compile_args: t for t in kernel.threads if t.role == _ROLES[state]}
            tensor, *others = {accessed_tensor(kernel, t, *words[:count]) for t in threads.values()}
            if others or isinstance(tensor, tuple):
                raise GaveUp
            answer = tensor
        padded = array(
            "I", [word for step in lesson for word in (*step, 0, 0, 0, 0, 0)[:_STEP_WORDS]]
        )
        if not self._library.teach(answer, padded.tobytes(), len(lesson)):
            raise MemoryError

    def changes(self) -> Changes:
        # Columns 2 and 4 are the lanes of the two threads' writes.
        return [
            [(page, changed[page]) for page in np.flatnonzero(uses[:, 2] | uses[:, 4]).tolist()]
            for changed, uses in zip(self._changed, self._uses, strict=True)
        ]


def _aligned_tiles(count: int) -> formats.Array:
    """A vector that lies across two cache lines takes twice as long."""
    room = np.zeros(1024 * count + 16, np.float32)
    return room[-room.ctypes.data % 64 // 4 :][: 1024 * count].reshape(count, *FULL_TILE)
