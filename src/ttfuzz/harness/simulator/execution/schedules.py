"""A grid of nodes that runs a program once, under one schedule."""

from __future__ import annotations

import random
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.compute.dst import Registers
from ttfuzz.harness.simulator.execution.traces import BuiltKernel, global_semaphores
from ttfuzz.harness.simulator.machine import printing
from ttfuzz.harness.simulator.machine.buffers import Buffer
from ttfuzz.harness.simulator.machine.memory import Page, SharedPage, share
from ttfuzz.harness.simulator.machine.streams import Stream, Violation, lane_guards
from ttfuzz.harness.simulator.noc import transfers
from ttfuzz.harness.simulator.noc.scratch import Scratch
from ttfuzz.harness.simulator.noc.semaphores import Semaphore, Signal
from ttfuzz.harness.simulator.noc.tensors import Changes, Tensors
from ttfuzz.oracles.observation import BufferEvent, Contents, Fault, Node, Observation

_HANG_LINES = 12


@dataclass(frozen=True)
class Schedule:
    """Which stream runs next, and when signals arrive. A stream runs until it blocks."""

    name: str
    # Signals wait until no stream can run, so each waiter learns as little as it can.
    late: bool = False
    # Picks streams and signals at random.
    seed: int | None = None


SCHEDULES = (
    Schedule("prompt signals"),
    Schedule("late signals", late=True),
    Schedule("seed 1", late=True, seed=1),
)


class Core:
    """One node's memory and registers."""

    def __init__(self, machine: Machine, node: Node) -> None:
        kernel = machine.kernel
        self.machine = machine
        self.node = node
        self.buffers: dict[int, Buffer] = {}
        self.dst = Registers(fp32=kernel.fp32_dest_acc_en, full_sync=kernel.dst_full_sync_en)
        self.semaphores = {
            addresses.SEMAPHORE_BASE + addresses.SEMAPHORE_STRIDE * number: Semaphore(
                f"semaphore {number} of node {node}"
            )
            for number in range(kernel.semaphores)
        } | {
            address: Semaphore(f"global semaphore {number} of node {node}")
            for number, address in enumerate(global_semaphores(kernel))
        }
        self.rings = machine.layout.rings(node)
        self.scratch = Scratch(node, kernel.scratch_bytes)

    def create_buffer(self, stream: Stream, index: int) -> Buffer:
        ring, layout = self.rings.get(index), self.machine.layout
        if ring is None:
            text = f"uses buffer {index}, which is not allocated"
            text += f" on node {self.node}" * (index in layout.origins)
            raise stream.error("protocol", "unallocated-buffer", text, index)
        form = self.machine.forms[index]
        partners = layout.partners.get(index, ())
        kind = SharedPage if partners else Page
        pages = [kind(self.node, index, at, form) for at in range(ring.pages)]
        for other in partners:
            if other in self.buffers and self.rings[other].start == ring.start:
                share(pages, self.buffers[other].pages)
        buffer = self.buffers[index] = Buffer(index, pages, ring.start - layout.origins[index])
        return buffer


class Machine:
    def __init__(
        self,
        program: BuiltKernel,
        contents: Sequence[Contents],
        schedule: Schedule,
        *,
        timeline: bool,
        keep_going: bool,
    ) -> None:
        self.kernel = kernel = program.kernel
        self.forms = program.forms
        self.layout = program.layout
        self.tensors = Tensors(kernel, contents)
        self.timeline: list[BufferEvent] | None = [] if timeline else None
        self.warnings: dict[str, str] = {}
        # The first read outside a window. If the run then fails, that is the likely cause.
        self.suspect: Fault | None = None
        self.keep_going = keep_going
        self.fault: Fault | None = None
        self.signalled = False
        self._schedule = schedule
        self._random = None if schedule.seed is None else random.Random(schedule.seed)
        self._signals: deque[Signal] = deque()

        nodes = [(x, y) for y in range(kernel.grid[1]) for x in range(kernel.grid[0])]
        self.guards: int = lane_guards(3 * len(kernel.threads) * len(nodes))
        self.cores = {node: Core(self, node) for node in nodes}
        self._streams: list[Stream] = []
        for trace in program.start(nodes):
            role = trace.thread.role
            for part, name in enumerate(
                ("unpack", "math", "pack") if role == "compute" else (role,)
            ):
                core = self.cores[trace.start.node]
                self._streams.append(Stream(core, name, len(self._streams), trace, part))
        self.ready: deque[Stream] = deque(self._streams[:: -1 if schedule.late else 1])

    def send(self, signal: Signal) -> None:
        self.signalled = True
        if self._schedule.late:
            self._signals.append(signal)
        else:
            signal.deliver()

    def run(self) -> tuple[Observation, Changes | None]:
        """All that was seen but the tensors, and their changes if the run came to its end."""
        changes = None
        try:
            self._run_streams()
            self._check_finished()
            changes = self.tensors.changes()
        except Violation as violation:
            self.fault = self.fault or violation.fault
        fault = self.fault
        if (
            fault
            and self.suspect
            and fault.kind != "unsupported"
            and fault.rule != self.suspect.rule
        ):
            fault = self.suspect
        leftovers = {
            (core.node, index): buffer.full
            for core in self.cores.values()
            for index, buffer in sorted(core.buffers.items())
            # Pages that nothing on the node ever waits for cannot change a result.
            if buffer.full and buffer.consumer
        }
        warnings, timeline = tuple(self.warnings.values()), tuple(self.timeline or ())
        printed = printing.printed(self._streams)
        # Every cycle among pages and accesses runs through these. Whole, they are slow to free.
        for part in (*self._streams, *self.cores.values()):
            vars(part).clear()
        return Observation((), fault, leftovers, warnings, timeline, printed), changes

    def _run_streams(self) -> None:
        ready, signals, chance = self.ready, self._signals, self._random
        while ready or signals:
            if signals and (not ready or (chance and chance.random() < 0.5)):
                self._deliver(signals[chance.randrange(len(signals)) if chance else -1])
                continue
            if chance:
                ready.rotate(chance.randrange(len(ready)))
            _run_until_blocked(ready.popleft())

    def _deliver(self, chosen: Signal) -> None:
        """Signals on one channel to one node keep their order, so an older one may go first."""
        for signal in self._signals:
            if signal is chosen or (
                signal.access.channel is chosen.access.channel
                and not signal.nodes.isdisjoint(chosen.nodes)
            ):
                self._signals.remove(signal)
                signal.deliver()
                return

    def _check_finished(self) -> None:
        stuck = [(s, *s.waits_for()) for s in self._streams if s.waits_for and not s.finished]
        if not stuck:
            return
        # Streams that wait only for their own thread's other streams say least, so they go last.
        stuck.sort(key=lambda entry: entry[2] is None and entry[0].trace.thread.role == "compute")
        shown = stuck[:_HANG_LINES]
        lines = [f"{stream.describe()} waits {what}" for stream, what, _ in shown]
        if len(stuck) > len(shown):
            lines.append(f"{len(stuck) - len(shown)} more streams wait")
        places = tuple(dict.fromkeys(stream.place() for stream, _, _ in shown))
        first, _, buffer = stuck[0]
        raise Violation(
            Fault("hang", "deadlock", "; ".join(lines), places, first.core.node, buffer)
        )


def _run_until_blocked(stream: Stream) -> None:
    while True:
        steps = stream.steps
        for position in range(stream.position, len(steps)):
            handler, stream.line, arguments = steps[position]
            if handler(stream, *arguments):
                stream.position = position
                return
        if not stream.trace.advance(stream):
            stream.finished = True
            transfers.check_exit(stream)
            return
