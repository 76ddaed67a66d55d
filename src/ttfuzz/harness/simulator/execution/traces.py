"""Feeds the streams from their running threads, and keeps a run within its budget."""

from collections import Counter, deque
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.compute.tile_calls import ComputeCalls
from ttfuzz.harness.simulator.execution import counting, records
from ttfuzz.harness.simulator.host.runner import Reply, Runner, ThreadStart
from ttfuzz.harness.simulator.machine.layout import Layout
from ttfuzz.harness.simulator.machine.streams import Step, Stream, unsupported
from ttfuzz.harness.simulator.noc import transfers
from ttfuzz.harness.simulator.noc.nodes import Mover
from ttfuzz.harness.simulator.numerics.tiles import NotForStacks
from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.compilation import Address, Arguments, CompiledKernel, CompiledThread
from ttfuzz.oracles.costs import Measure

# A thread's loop trips and calls, for a kernel with small tensors: a tenth of a second natively.
BASE_FUEL = 10_000_000
# The calls that the model will execute for such a kernel, on all nodes together.
MAX_CALLS = 6_000_000
# After this many calls, a thread is run dry to learn whether it ends at all.
LONG_THREAD = 5_000
# A thread that loads from L1 cannot be run dry. It may make this many calls, and more per tile.
LOADING_THREAD, CALLS_PER_TILE = 40_000, 4_000

_SHORT_CHUNK_BYTES = 2048
_DRY_SLOT = addresses.MAX_THREADS - 1
# Where the first of each kind lies, and how far it is to the next.
_REGIONS = {
    "tensor": (addresses.TENSOR_BASE, addresses.TENSOR_STRIDE),
    "buffer": (addresses.BUFFER_STRIDE, addresses.BUFFER_STRIDE),
    "scratch": (addresses.SCRATCH_BASE, 0),
    "global semaphore": (addresses.GLOBAL_SEMAPHORE_BASE, addresses.SEMAPHORE_STRIDE),
}
_ONE_BY_ONE = {handler.__name__ for handler in transfers.ONE_BY_ONE}


class Parted(Exception):
    """Nodes in lockstep have gone on with different calls."""

    def __init__(self, calls: Mapping[Node, tuple[bool, bytes]]) -> None:
        self.calls = calls


class _Decoded(NamedTuple):
    chunk: records.Chunk
    calls: int
    suits_lockstep: bool
    counts: Mapping[Measure, int]


class BuiltKernel:
    """A built kernel, which can be started once for each run."""

    def __init__(
        self, runner: Runner, kernel: CompiledKernel, codes: Sequence[bytes], counts: bool = False
    ) -> None:
        self.runner = runner
        self.kernel = kernel
        self._codes = codes
        self.layout = Layout(kernel)
        self.placement = kernel.placement()
        self.nodes = list(self.placement)
        self.tiles = sum(tensor.tiles for tensor in kernel.tensors)
        # A matmul's work grows with its tiles to the power 1.5.
        work = int(50 * self.tiles**1.5)
        self._fuel, self.max_calls = BASE_FUEL + work, MAX_CALLS + work
        self._calls = 0
        # What the calls of the last run cost, if that is asked for.
        self.is_counted, self.counts = counts, Counter[Measure]()
        self.decoded: dict[tuple[object, bytes], _Decoded] = {}
        # Whether a thread trapped, after which the runner's memory is not to be trusted.
        self.crashed = False
        # The first reply of each thread. They serve for another run, until a thread goes on.
        self.openings: dict[Node, list[Reply]] = {}
        self._common_words = [_words(kernel.arguments_of(t)) for t in kernel.threads]
        self._own_words = {
            (node, code): _words(arguments)
            for code, thread in enumerate(kernel.threads)
            for node, arguments in thread.node_arguments
        }

    def spend(self, calls: int) -> None:
        self._calls += calls
        if self._calls > self.max_calls:
            text = f"the kernel makes more than {self.max_calls:,} tt-metal calls"
            raise unsupported("step-limit", text)

    def threads_on(self, node: Node) -> list[CompiledThread]:
        return [self.kernel.threads[code] for code in self.placement[node]]

    def start_of(self, node: Node, at: int) -> ThreadStart:
        """`at` is the thread's place among those of its node."""
        code, rings = self.placement[node][at], self.layout.exceptions(node)
        slot = (node[1] * self.kernel.grid[0] + node[0]) * addresses.NODE_THREADS + at
        thread, own = self.kernel.threads[code], self._own_words.get((node, code), ())
        noc = int(thread.role == "writer") if thread.noc is None else thread.noc
        return ThreadStart(slot, code, node, noc, own, self._common_words[code], rings)

    def start(self) -> None:
        """Puts every thread at the end of its opening."""
        self._calls = 0
        self.counts.clear()
        if self.openings:
            return
        if self.crashed:
            self.runner.close()
        forms, placed = self.layout.forms, self.placement.items()
        shapes = {b.index: (forms[b.index], b.pages) for b in self.kernel.buffers if b.pages > 0}
        self.runner.begin(self._codes, self._fuel, shapes, self.kernel.chip)
        starts = [self.start_of(node, at) for node, codes in placed for at in range(len(codes))]
        replies = iter(self.runner.start(starts))
        self.openings = {node: [next(replies) for _ in codes] for node, codes in placed}

    def abandon(self) -> None:
        """After a run that read only some records, and so may have missed a trap."""
        self.runner.close()
        self.openings = {}


class Trace:
    """One thread, on one node or on some in lockstep. Compute's three streams share it."""

    def __init__(
        self,
        program: BuiltKernel,
        at: int,
        nodes: Sequence[Node],
        streams: Sequence[Stream],
        *,
        stacked: bool,
    ) -> None:
        self._program, self._at, self._nodes, self._stacked = program, at, nodes, stacked
        self._thread = streams[0].thread
        self._mover = streams[0] if isinstance(streams[0], Mover) else None
        # Steps are dropped as they run, so a long thread needs no more memory than a short one.
        self._pending: dict[Stream, deque[Sequence[Step]]] = {each: deque() for each in streams}
        self._slots: list[int] = []
        self._calls = 0
        self._limit: int | None = None
        self._lowering: ComputeCalls | None = None
        self._receive([program.openings[node][at] for node in nodes])

    def advance(self, stream: Stream) -> bool:
        """Give the stream its next steps, if there are any."""
        pending, program = self._pending[stream], self._program
        if not pending:
            if self._finished:
                return False
            program.openings = {}
            self._check_budget(stream)
            self._slots = self._slots or [program.start_of(n, self._at).slot for n in self._nodes]
            loaded = self._mover.loaded if self._mover else b""
            self._receive(program.runner.resume(dict.fromkeys(self._slots, loaded)))
        stream.steps, stream.position = pending.popleft(), 0
        return True

    def _receive(self, replies: Sequence[Reply]) -> None:
        first = replies[0]
        if self._stacked and any(reply[:2] != first[:2] for reply in replies):
            raise Parted({node: r[:2] for node, r in zip(self._nodes, replies, strict=True)})
        self._finished = first.finished
        chunk, calls, suits_lockstep, counts = self._decoded(first)
        for measure, count in counts.items():
            self._program.counts[measure] += count * len(replies)
        if self._stacked and not suits_lockstep:
            raise NotForStacks
        for pending, steps in zip(self._pending.values(), chunk, strict=True):
            pending.append(steps)
        if self._mover and self._stacked:
            tiles = np.frombuffer(b"".join(reply.tiles for reply in replies), np.uint32)
            self._mover.tiles = iter(tiles.reshape(len(replies), -1).T.astype(np.intp, order="C"))
        elif self._mover:
            self._mover.tiles = iter(memoryview(first.tiles).cast("I"))
        self._calls += calls
        if self._limit != self._program.max_calls:
            self._program.spend(calls * len(replies))

    def _decoded(self, reply: Reply) -> _Decoded:
        """Nodes often do the same, and so does one node on each trip of a loop with a load."""
        program, thread = self._program, self._thread
        key = (thread.settings or thread.role, reply.records)
        is_whole = reply.finished and not self._calls
        reusable = is_whole or (self._mover and len(reply.records) < _SHORT_CHUNK_BYTES)
        if reusable and (known := program.decoded.get(key)):
            return known
        parsed = records.parse(reply.records)
        names = {name for name, _, _ in parsed}
        program.crashed |= "crashed" in names
        if self._mover:
            chunk = records.lower_movement(parsed)
        else:
            kernel = program.kernel.as_set_for(thread)
            self._lowering = self._lowering or ComputeCalls(kernel, program.layout.forms)
            chunk = records.lower_compute(self._lowering, parsed)
        counts = counting.count_calls(parsed) if program.is_counted else {}
        known = _Decoded(chunk, len(parsed), _ONE_BY_ONE.isdisjoint(names), counts)
        if reusable:
            program.decoded[key] = known
        return known

    def _check_budget(self, stream: Stream) -> None:
        program = self._program
        if self._calls > LONG_THREAD and self._limit is None:
            start = program.start_of(self._nodes[0], self._at)
            (reply,) = program.runner.start([start._replace(slot=_DRY_SLOT)], dry=True)
            self._limit = LOADING_THREAD + CALLS_PER_TILE * program.tiles
            for ending, _, arguments in records.parse(reply.records):
                if ending == "counted":
                    self._limit = program.max_calls
                    program.spend((arguments[0] - self._calls) * len(self._nodes))
                elif ending == "runaway":
                    records.runaway(stream)
        if self._limit is not None and self._calls > self._limit:
            text = f"makes more than {self._limit:,} calls that depend on loads from L1"
            raise stream.error("unsupported", "step-limit", text)


def _words(arguments: Arguments) -> list[int]:
    return [each if isinstance(each, int) else _address(each) for each in arguments]


def _address(address: Address) -> int:
    base, stride = _REGIONS[address.of]
    return 0 if address.index is None else base + address.index * stride
