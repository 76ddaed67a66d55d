"""Instruction streams, the clocks that order them, and the faults that stop them.

A stream executes steps. A step's handler returns None when it is done. To block, it returns
`stream.block(...)`, and it is called again once someone wakes the stream.

A vector clock is one integer with a 32-bit lane for each stream. So it is immutable, a snapshot is
free, and a join is a few operations however many streams there are.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Literal, TypeAlias

from ttfuzz.oracles.observation import Fault, Place

if TYPE_CHECKING:
    from ttfuzz.harness.simulator.execution.schedules import Core
    from ttfuzz.harness.simulator.execution.traces import Trace
    from ttfuzz.harness.simulator.machine.printing import Printer
    from ttfuzz.harness.simulator.noc.transfers import Port

Kind: TypeAlias = Literal["protocol", "race", "hang", "crash", "unsupported"]
Handler: TypeAlias = Callable[..., bool | None]
# A handler, the line of C++ that it stands for, and its arguments after the stream.
Step: TypeAlias = tuple[Handler, int, Sequence[object]]

LANE_BITS = 32
LANE_MASK = (1 << LANE_BITS) - 1
# The time of a transfer that no barrier has ended: later than any clock.
IN_FLIGHT = 1 << LANE_BITS


class Violation(Exception):
    """Ends a run."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault


def unsupported(rule: str, message: str) -> Violation:
    return Violation(Fault("unsupported", rule, message))


def lane_guards(streams: int) -> int:
    """The top bit of every lane, which a join borrows from."""
    return ((1 << LANE_BITS * streams) - 1) // LANE_MASK << LANE_BITS - 1


def join(first: int, second: int, guards: int) -> int:
    """The lane-wise maximum of two clocks."""
    first_wins = ((first | guards) - second) & guards
    return second ^ ((first ^ second) & (first_wins - (first_wins >> 31)))


class Stream:
    """One of a node's five instruction streams."""

    def __init__(self, core: Core, name: str, lane: int, trace: Trace, part: int) -> None:
        self.core = core
        self.name = name
        self.trace = trace
        self.part = part
        self.shift = lane * LANE_BITS
        self.guards: int = core.machine.guards
        self.time = 1
        self.clock = 1 << self.shift
        # The latest of its own times that a reserve has brought back to it through a consumer.
        self.acknowledged = 0
        self.steps: Sequence[Step] = ()
        self.position = 0
        self.chunk = 0
        self.line = 1
        self.finished = False
        self.waits_for: Callable[[], tuple[str, int | None]] | None = None
        self.ports: dict[int, Port] = {}
        self.printer: Printer | None = None
        # The answer to this stream's last load, and what it saw last that was poison.
        self.loaded = 0
        self.loaded_poison: Callable[[], Fault] | None = None

    def __str__(self) -> str:
        return f"{self.name} on node {self.core.node}"

    def publish(self) -> int:
        """A clock that orders all that this stream has done, and nothing that it will do."""
        clock = self.clock
        self.clock = clock + (1 << self.shift)
        self.time += 1
        return clock

    def observe(self, clock: int) -> None:
        self.clock = join(self.clock, clock, self.guards)

    def block(self, queue: list[Stream], reason: Callable[[], tuple[str, int | None]]) -> bool:
        """Sleep in `queue`. `reason` gives what is awaited, and its buffer, should this hang."""
        queue.append(self)
        self.waits_for = reason
        return True

    def wake(self, queue: list[Stream]) -> None:
        self.core.machine.ready.extend(queue)
        queue.clear()

    def place(self, line: int | None = None) -> Place:
        return self.trace.program.place(self.trace.thread, self.line if line is None else line)

    def describe(self, line: int | None = None) -> str:
        place = self.place(line)
        return f"{self} (line {place.line} of the C++ of {place.thread})"

    def fault(
        self, kind: Kind, rule: str, text: str, buffer: int | None = None, line: int | None = None
    ) -> Fault:
        """A fault whose message is this stream's name and place, followed by `text`."""
        message = f"{self.describe(line)} {text}"
        return Fault(kind, rule, message, (self.place(line),), self.core.node, buffer)

    def error(self, kind: Kind, rule: str, text: str, buffer: int | None = None) -> Violation:
        return Violation(self.fault(kind, rule, text, buffer))

    def report(self, fault: Fault) -> None:
        """A fault after which values still exist. It ends the run, unless that is to keep going."""
        machine = self.core.machine
        if not machine.keep_going:
            raise Violation(fault)
        machine.fault = machine.fault or fault

    def breach(self, rule: str, text: str, buffer: int | None = None) -> None:
        self.report(self.fault("protocol", rule, text, buffer))

    def warn(self, rule: str, text: str, line: int | None = None) -> None:
        """Note a broken contract that cannot change a result, once for each rule."""
        warnings = self.core.machine.warnings
        if rule not in warnings:
            warnings[rule] = f"{rule}: {self.describe(line)} {text}"


def fail(stream: Stream, kind: Kind, rule: str, text: str, buffer: int | None = None) -> None:
    """The step for a fault that shows in the trace alone. It counts only if it is reached."""
    if kind != "protocol":
        raise stream.error(kind, rule, text, buffer)
    stream.breach(rule, text, buffer)
