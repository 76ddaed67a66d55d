"""Turns the records of a running thread into steps, and keeps a run within its budget."""

from __future__ import annotations

import re
import signal
from collections.abc import Sequence

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.compute import dst, tile_calls
from ttfuzz.harness.simulator.compute.lowering import MATH, PACK, UNPACK, UnusableBuffer
from ttfuzz.harness.simulator.compute.tile_calls import ComputeCalls
from ttfuzz.harness.simulator.host.build import Entry
from ttfuzz.harness.simulator.host.declarations import CONTROL, RECORDS
from ttfuzz.harness.simulator.host.runner import Reply, Runner, ThreadStart
from ttfuzz.harness.simulator.machine import buffers, printing
from ttfuzz.harness.simulator.machine.layout import Layout
from ttfuzz.harness.simulator.machine.streams import Handler, Step, Stream, unsupported
from ttfuzz.harness.simulator.noc import tensors, transfers
from ttfuzz.harness.simulator.numerics.pages import buffer_form
from ttfuzz.oracles.compilation import CompiledKernel, CompiledThread
from ttfuzz.oracles.observation import Node, Place

# The steps of one chunk of records, for each of the thread's streams.
Chunk = Sequence[Sequence[Step]]

# A thread's loop trips and calls, for a kernel with small tensors: a tenth of a second natively.
BASE_FUEL = 10_000_000
# The calls that the model will execute for such a kernel, on all nodes together.
MAX_CALLS = 6_000_000
# After this many calls, a thread is run dry to learn whether it ends at all.
LONG_THREAD = 5_000
# A thread that loads from L1 cannot be run dry. It may make this many calls, and more per tile.
LOADING_THREAD, CALLS_PER_TILE = 40_000, 4_000

_SHORT_CHUNK_BYTES = 2048
_SIGNALS: dict[int, tuple[str, str]] = {
    signal.SIGFPE: ("division-by-zero", "divides by zero"),
    signal.SIGSEGV: ("wild-pointer", "follows a wild pointer or overflows its stack"),
}
_HELPER_CALL = re.compile(r"^ +(?:experimental::)?(\w+)[<(]")


def _crashed(stream: Stream, number: int) -> None:
    if not number:
        text = "accesses L1 through a pointer that is not marked tt_l1_ptr"
        raise stream.error("unsupported", "plain-l1-pointer", text)
    rule, text = _SIGNALS.get(number, ("trap", f"stops with {signal.Signals(number).name}"))
    raise stream.error("crash", rule, f"{text}, at or after that line")


def _runaway(stream: Stream, _: int = 0) -> None:
    raise stream.error("hang", "runaway-loop", "is in a loop that outlasts the step budget")


def _missing_argument(stream: Stream, index: int) -> None:
    text = f"reads common runtime argument {index}, which the runtime does not pass"
    raise stream.error("protocol", "missing-argument", text)


def _lost_state(stream: Stream, _: int) -> None:
    text = "makes a transfer with a state that was never set, or that another transfer has replaced"
    raise stream.error("protocol", "lost-state", text)


def _wrong_thread(stream: Stream, name: str) -> None:
    if name in ("load_word", "store_word", "peek_word"):
        raise stream.error("unsupported", "raw-access-in-compute", "accesses L1 directly")
    raise stream.error("crash", "wrong-thread", f"uses {name}, which its kind of thread lacks")


def _unusable_buffer(stream: Stream, index: int) -> None:
    form = buffers.find(stream, index).form
    text = f"computes on buffer {index}, whose tiles need {form.used} bytes and get {form.size}"
    raise stream.error("protocol", "page-too-small", text, index)


_ENDINGS: dict[str, Handler] = {
    "crashed": _crashed,
    "runaway": _runaway,
    "missing_argument": _missing_argument,
    "lost_state": _lost_state,
}
_MOVEMENT = {handler.__name__: handler for handler in transfers.HANDLERS} | _ENDINGS
_MOVEMENT_BY_NUMBER = [_MOVEMENT.get(name) for name in RECORDS]
_COMPUTE_BUFFER_CALLS: dict[str, tuple[int, Handler]] = {
    "reserve": (PACK, buffers.reserve),
    "push": (PACK, buffers.push),
    "wait": (UNPACK, buffers.wait),
    "pop": (UNPACK, dst.pop),
} | {name: (UNPACK, handler) for name, handler in _ENDINGS.items()}
_PRINTS = {handler.__name__: handler for handler in printing.HANDLERS}
_CRASHED, _COUNTED = CONTROL.index("crashed"), CONTROL.index("counted")


def _parse(records: bytes) -> list[tuple[int, int, list[int]]]:
    words, at, parsed = memoryview(records).cast("I").tolist(), 0, []
    size = len(words)
    while at < size:
        end = at + 3 + words[at + 2]
        parsed.append((words[at], words[at + 1], words[at + 3 : end]))
        at = end
    return parsed


def lower_compute(lowering: ComputeCalls, records: list[tuple[int, int, list[int]]]) -> Chunk:
    lowering.steps = ([], [], [])
    for number, lowering.line, arguments in records:
        name = lowering.call = RECORDS[number]
        if call := tile_calls.CALLS.get(name):
            try:
                call(lowering, *arguments)
            except UnusableBuffer as unknown:
                lowering.emit(UNPACK, _unusable_buffer, *unknown.args)
        elif name == "only":
            lowering.restrict(arguments[0])
        elif name in _PRINTS:
            for part in (UNPACK, MATH, PACK):
                lowering.emit(part, _PRINTS[name], *arguments)
        elif name in _COMPUTE_BUFFER_CALLS:
            if name in ("reserve", "wait"):
                lowering.note_acquire(name, *arguments)
            elif name in _ENDINGS:
                lowering.streams = 7
            lowering.emit(*_COMPUTE_BUFFER_CALLS[name], *arguments)
        else:
            lowering.streams = 7
            for part in (UNPACK, MATH, PACK):
                lowering.emit(part, _wrong_thread, name)
    return lowering.steps


class Trace:
    """One thread on one node. Compute's three streams share it, since they run the same code."""

    def __init__(self, program: BuiltKernel, thread: CompiledThread, start: ThreadStart) -> None:
        self.program = program
        self.thread = thread
        self.start = start
        self.chunks: list[Chunk] = []
        self.finished = False
        self._calls = 0
        self._limit: int | None = None
        self._lowering: ComputeCalls | None = None

    def advance(self, stream: Stream) -> bool:
        """Give the stream its next steps, if there are any."""
        if stream.chunk == len(self.chunks):
            if self.finished:
                return False
            self._check_budget(stream)
            self.receive(*self.program.runner.resume([(self.start.slot, stream.loaded)]))
        if stream.chunk:
            # Steps that have run are dropped, so a long thread needs no more memory than a short.
            parts = enumerate(self.chunks[stream.chunk - 1])
            self.chunks[stream.chunk - 1] = [() if at == stream.part else s for at, s in parts]
        stream.steps, stream.position = self.chunks[stream.chunk][stream.part], 0
        stream.chunk += 1
        return True

    def receive(self, reply: Reply) -> None:
        self.finished = reply.finished
        # Nodes often do the same, and so does one node under each schedule.
        key = (self.thread.role, reply.records)
        reusable = (reply.finished and not self.chunks) or (
            self.thread.role != "compute" and len(reply.records) < _SHORT_CHUNK_BYTES
        )
        known = self.program.decoded.get(key) if reusable else None
        if known is None:
            records = _parse(reply.records)
            if records and records[-1][0] == _CRASHED:
                self.program.crashed = True
            lower = self._lower_compute if self.thread.role == "compute" else self._lower_movement
            known = (lower(records), len(records))
            if reusable:
                self.program.decoded[key] = known
        self.chunks.append(known[0])
        self._calls += known[1]
        if self._limit != self.program.max_calls:
            self.program.spend(known[1])

    def _check_budget(self, stream: Stream) -> None:
        if self._calls > LONG_THREAD and self._limit is None:
            start = self.start._replace(slot=addresses.MAX_THREADS - 1)
            ending = _parse(self.program.runner.start([start], dry=True)[0].records)
            self._limit = LOADING_THREAD + CALLS_PER_TILE * self.program.tiles
            if ending and ending[0][0] == _COUNTED:
                self._limit = self.program.max_calls
                self.program.spend(ending[0][2][0] - self._calls)
            elif ending and RECORDS[ending[0][0]] == "runaway":
                _runaway(stream)
        if self._limit is not None and self._calls > self._limit:
            text = f"makes more than {self._limit:,} calls that depend on loads from L1"
            raise stream.error("unsupported", "step-limit", text)

    def _lower_movement(self, records: list[tuple[int, int, list[int]]]) -> Chunk:
        steps: list[Step] = []
        for number, line, arguments in records:
            if handler := _MOVEMENT_BY_NUMBER[number]:
                steps.append((handler, line, arguments))
            elif RECORDS[number] != "only":
                steps.append((_wrong_thread, line, (RECORDS[number],)))
        return (steps,)

    def _lower_compute(self, records: list[tuple[int, int, list[int]]]) -> Chunk:
        if self._lowering is None:
            self._lowering = ComputeCalls(self.program.kernel, self.program.forms)
        return lower_compute(self._lowering, records)


class BuiltKernel:
    """A built kernel, which can be started once for each schedule."""

    def __init__(self, runner: Runner, kernel: CompiledKernel, entries: Sequence[Entry]) -> None:
        self.runner = runner
        self.kernel = kernel
        self.layout = Layout(kernel)
        # A buffer of no pages is as good as none.
        self.forms = {b.index: buffer_form(b) for b in kernel.buffers if b.pages > 0}
        self.tiles = sum(tensor.tiles for tensor in kernel.tensors)
        # A matmul's work grows with its tiles to the power 1.5.
        work = int(50 * self.tiles**1.5)
        self.fuel, self.max_calls = BASE_FUEL + work, MAX_CALLS + work
        self.decoded: dict[tuple[str, bytes], tuple[Chunk, int]] = {}
        # Whether a thread trapped, after which the runner's memory is not to be trusted.
        self.crashed = False
        self._entries = entries
        shared = [addresses.SCRATCH_BASE] if kernel.scratch_bytes else []
        self._arguments = [
            [
                *map(tensors.address_of, thread.tensor_indices),
                *map(_base_address, thread.buffer_addresses),
                *shared,
                *global_semaphores(kernel),
            ]
            for thread in kernel.threads
        ]
        self._calls = 0
        self._traces: list[Trace] = []
        shapes = {b.index: (buffer_form(b), b.pages) for b in kernel.buffers if b.pages > 0}
        runner.begin(entries, self.fuel, shapes)

    def close(self) -> None:
        """Its traces name it, and so would have to wait for the collector of cycles."""
        self._traces = []

    def place(self, thread: CompiledThread, line: int) -> Place:
        """A negated line means: inside a helper that is called somewhere after that line."""
        if line >> 31:
            line = (1 << 32) - line
            for number, text in enumerate(thread.cpp.splitlines()[line:], line + 1):
                if (match := _HELPER_CALL.match(text)) and self._is_helper(match[1]):
                    return Place(thread.name, number)
        return Place(thread.name, line)

    def _is_helper(self, name: str) -> bool:
        return name.startswith("semaphore_wait") or any(
            re.search(rf"\bvoid\s+{name}\s*\(", text) for _, text in self.kernel.headers
        )

    def spend(self, calls: int) -> None:
        self._calls += calls
        if self._calls > self.max_calls:
            text = f"the kernel makes more than {self.max_calls:,} tt-metal calls"
            raise unsupported("step-limit", text)

    def starts(self, node: Node, first_slot: int) -> list[ThreadStart]:
        """One for each of the kernel's threads."""
        threads = zip(self.kernel.threads, self._entries, self._arguments, strict=True)
        rings = self.layout.exceptions(node)
        return [
            ThreadStart(slot, entry, node, int(thread.role == "writer"), arguments, rings)
            for slot, (thread, entry, arguments) in enumerate(threads, first_slot)
        ]

    def start(self, nodes: Sequence[Node]) -> list[Trace]:
        """A trace for each thread of each node. One that needed no answers is used again."""
        self._calls = 0
        traces: list[Trace] = []
        for node in nodes:
            for thread, start in zip(
                self.kernel.threads, self.starts(node, len(traces)), strict=True
            ):
                old = self._traces[start.slot] if self._traces else None
                traces.append(old if old and len(old.chunks) == 1 else Trace(self, thread, start))
        fresh = [trace for trace in traces if not trace.chunks]
        for trace, reply in zip(fresh, self.runner.start([t.start for t in fresh]), strict=True):
            trace.receive(reply)
        self._traces = traces
        return traces


def _base_address(buffer: int | None) -> int:
    return 0 if buffer is None else (buffer + 1) * addresses.BUFFER_STRIDE


def global_semaphores(kernel: CompiledKernel) -> range:
    end = addresses.GLOBAL_SEMAPHORE_BASE + addresses.SEMAPHORE_STRIDE * kernel.global_semaphores
    return range(addresses.GLOBAL_SEMAPHORE_BASE, end, addresses.SEMAPHORE_STRIDE)
