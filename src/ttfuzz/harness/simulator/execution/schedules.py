"""Runs a kernel's streams in turns: once if no timing can matter, else under several schedules."""

import random
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from typing import NamedTuple

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.compute.dst import ComputeStream, Registers
from ttfuzz.harness.simulator.execution.traces import BuiltKernel, Trace
from ttfuzz.harness.simulator.machine import printing
from ttfuzz.harness.simulator.machine.buffers import Buffers, Processor
from ttfuzz.harness.simulator.machine.streams import Run, Stream, Violation
from ttfuzz.harness.simulator.noc import transfers
from ttfuzz.harness.simulator.noc.nodes import Core, Mover, Network
from ttfuzz.harness.simulator.noc.semaphores import ProvenSemaphore, Semaphore, Unproved
from ttfuzz.harness.simulator.noc.tensors import Changes, StackedTensors, Tensors, with_changes
from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.observation import Contents, Fault, Observation

_HANG_LINES = 12
_COMPUTE = ("unpack", "math", "pack")


class Options(NamedTuple):
    timeline: bool = False
    keep_going: bool = False
    counting: bool = False


class Outcome(NamedTuple):
    # All that was seen but the tensors, and their changes if the run came to its end.
    seen: Observation
    changes: Changes | None = None


@dataclass(frozen=True)
class Schedule:
    """Which stream runs next, and when signals arrive. A stream runs until it blocks."""

    name: str
    # Signals wait until no stream can run, so each waiter learns as little as it can.
    late: bool = False
    # Picks streams and signals at random.
    seed: int | None = None


# Its semaphores raise `Unproved` unless every other schedule would do the same.
ANY_TIMING = Schedule("any timing")
SAMPLE = (
    Schedule("prompt signals"),
    Schedule("late signals", late=True),
    Schedule("seed 1", late=True, seed=1),
)


def under_every_schedule(
    program: BuiltKernel, contents: Sequence[Contents], options: Options
) -> Outcome:
    """The sample's first schedule gives the values, if it comes to that."""
    with suppress(Unproved):
        machine = Machine(program, contents, ANY_TIMING, options)
        seen, changes = machine.run()
        if not machine.network.has_signalled:
            return Outcome(seen, changes)
        # A wait may have ended too early on the way to a fault, so only the sample convicts.
        if not seen.fault and not machine.shared.order_may_matter:
            return Outcome(replace(seen, timing="proved"), changes)
    first: Outcome | None = None
    warnings: dict[str, str] = {}
    for schedule in SAMPLE:
        seen, changes = outcome = Machine(program, contents, schedule, options).run()
        first = first or outcome
        if fault := seen.fault or _difference(program, contents, first.changes, changes):
            if fault.kind != "unsupported":
                fault = replace(fault, message=f"{fault.message} [schedule: {schedule.name}]")
            return Outcome(replace(seen, fault=fault, timing="sampled"), first.changes)
        warnings = {text.partition(":")[0]: text for text in seen.warnings} | warnings
    assert first
    seen = replace(first.seen, warnings=tuple(sorted(warnings.values())), timing="sampled")
    return Outcome(seen, first.changes)


def _difference(
    program: BuiltKernel, contents: Sequence[Contents], first: Changes | None, other: Changes | None
) -> Fault | None:
    if first is None or other is None or first is other:
        return None
    results = (with_changes(program.kernel, contents, each) for each in (first, other))
    for number, (one, two) in enumerate(zip(*results, strict=True)):
        if one is not two and one.tobytes() != two.tobytes():
            message = f"tensor {number} differs from what the schedule '{SAMPLE[0].name}' gave"
            return Fault("race", "schedule-dependent-result", message)
    return None


class Machine:
    """One run. Given `groups` of nodes in lockstep, the first of each stands for them all."""

    def __init__(
        self,
        program: BuiltKernel,
        contents: Sequence[Contents],
        schedule: Schedule,
        options: Options,
        groups: Sequence[Sequence[Node]] = (),
    ) -> None:
        kernel, stacked = program.kernel, bool(groups)
        self._groups = groups or [[node] for node in program.nodes]
        self._random = None if schedule.seed is None else random.Random(schedule.seed)
        lanes = (addresses.NODE_THREADS + 2) * len(self._groups)
        self.shared = Run(kernel, lanes, timeline=options.timeline, keep_going=options.keep_going)
        tensors = (StackedTensors if stacked else Tensors)(kernel, contents)
        self.network = network = Network(kernel.chip, {}, tensors, holds_signals=schedule.late)
        self._traces: dict[Stream, Trace] = {}
        semaphore = ProvenSemaphore if schedule is ANY_TIMING else Semaphore
        program.start()
        for nodes in self._groups:
            buffers = Buffers(self.shared, program.layout, nodes[0])
            core = network.cores[nodes[0]] = Core(kernel, buffers, semaphore)
            for at, thread in enumerate(program.threads_on(nodes[0])):
                streams: Sequence[Processor]
                if thread.role == "compute":
                    own = thread.settings or kernel
                    dst = Registers(fp32=own.fp32_dest_acc_en, full_sync=own.dst_full_sync_en)
                    streams = [ComputeStream(buffers, thread, name, dst) for name in _COMPUTE]
                else:
                    streams = [Mover(network, core, thread)]
                trace = Trace(program, at, nodes, streams, stacked=stacked)
                self._traces |= dict.fromkeys(streams, trace)
        self.shared.ready += list(self._traces)[:: -1 if schedule.late else 1]

    def run(self) -> Outcome:
        shared, cores, changes = self.shared, self.network.cores, None
        try:
            self._run_streams()
            self._check_finished()
            changes = self.network.tensors.changes()
        except Violation as violation:
            shared.fault = shared.fault or violation.fault
        fault, suspect = shared.fault, shared.suspect
        is_another = (
            fault and suspect and (fault.rule, fault.places) != (suspect.rule, suspect.places)
        )
        if fault and is_another and fault.kind != "unsupported":
            fault = suspect
        leftovers = {
            (node, index): buffer.full
            for nodes in self._groups
            for index, buffer in sorted(cores[nodes[0]].buffers.items())
            # Pages that nothing on the node ever waits for cannot change a result.
            if buffer.full and buffer.consumer
            for node in nodes
        }
        warnings, timeline = tuple(shared.warnings.values()), tuple(shared.timeline or ())
        printed = printing.printed(self._traces)
        # Every cycle among pages and accesses runs through these. Whole, they are slow to free.
        for stream in self._traces:
            vars(stream).clear()
        return Outcome(Observation((), fault, leftovers, warnings, timeline, printed), changes)

    def _run_streams(self) -> None:
        ready, signals, chance = self.shared.ready, self.network.under_way, self._random
        while ready or signals:
            if signals and (not ready or (chance and chance.random() < 0.5)):
                self.network.deliver(signals[chance.randrange(len(signals)) if chance else -1])
                continue
            if chance:
                ready.rotate(chance.randrange(len(ready)))
            self._run_until_blocked(ready.popleft())

    def _run_until_blocked(self, stream: Stream) -> None:
        self.shared.running = stream
        while True:
            steps = stream.steps
            for position in range(stream.position, len(steps)):
                handler, stream.line, arguments = steps[position]
                if handler(stream, *arguments):
                    stream.position = position
                    return
            if not self._traces[stream].advance(stream):
                stream.finished = True
                if isinstance(stream, Mover):
                    transfers.check_exit(stream)
                return

    def _check_finished(self) -> None:
        for core in self.network.cores.values():
            for semaphore in core.semaphores.values():
                semaphore.check_end()
        stuck = [(s, *s.waits_for()) for s in self._traces if s.waits_for and not s.finished]
        if not stuck:
            return
        # Streams that wait only for their own thread's other streams say least, so they go last.
        stuck.sort(key=lambda entry: entry[2] is None and entry[0].thread.role == "compute")
        shown = stuck[:_HANG_LINES]
        lines = [f"{stream.describe()} waits {what}" for stream, what, _ in shown]
        if len(stuck) > len(shown):
            lines.append(f"{len(stuck) - len(shown)} more streams wait")
        places = tuple(dict.fromkeys(stream.place() for stream, _, _ in shown))
        first, _, buffer = stuck[0]
        raise Violation(Fault("hang", "deadlock", "; ".join(lines), places, first.node, buffer))
