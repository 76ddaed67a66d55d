"""Instruction streams, the clocks that order them, and the faults that stop them.

A stream executes steps. A step's handler returns None when it is done. To block, it returns
`stream.block(...)`, and it is called again once someone wakes the stream.

A vector clock is one integer with a 32-bit lane for each stream. So it is immutable, a snapshot is
free, and a join is a few operations however many streams there are.
"""

from __future__ import annotations

import re
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import count
from typing import Literal, TypeAlias

from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.compilation import CompiledKernel, CompiledThread
from ttfuzz.oracles.observation import BufferEvent, Fault, Place

Kind: TypeAlias = Literal["protocol", "race", "hang", "crash", "unsupported"]
Handler: TypeAlias = Callable[..., bool | None]
# A handler, the line of C++ that it stands for, and its arguments after the stream.
Step: TypeAlias = tuple[Handler, int, Sequence[object]]

LANE_BITS = 32
LANE_MASK = (1 << LANE_BITS) - 1
# The time of a transfer that no barrier has ended: later than any clock.
IN_FLIGHT = 1 << LANE_BITS
_HELPER_CALL = re.compile(r"^ +(?:experimental::)?(\w+)[<(]")


class Violation(Exception):
    """Ends a run."""

    def __init__(self, fault: Fault) -> None:
        super().__init__(fault.message)
        self.fault = fault


def unsupported(rule: str, message: str) -> Violation:
    return Violation(Fault("unsupported", rule, message))


def join(first: int, second: int, guards: int) -> int:
    """The lane-wise maximum of two clocks."""
    first_wins = ((first | guards) - second) & guards
    return second ^ ((first ^ second) & (first_wins - (first_wins >> 31)))


class Run:
    """What all the streams of one run share."""

    running: Stream

    def __init__(
        self, kernel: CompiledKernel, lanes: int, *, timeline: bool, keep_going: bool
    ) -> None:
        self.kernel = kernel
        self.keep_going = keep_going
        self.lanes = count()
        # The top bit of every lane, which a join borrows from.
        self.guards: int = ((1 << LANE_BITS * lanes) - 1) // LANE_MASK << LANE_BITS - 1
        self.ready: deque[Stream] = deque()
        self.timeline: list[BufferEvent] | None = [] if timeline else None
        self.warnings: dict[str, str] = {}
        self.fault: Fault | None = None
        # The first read outside a window. If the run then fails, that is the likely cause.
        self.suspect: Fault | None = None
        # Whether a race was excused that might do harm with its two accesses in the other order.
        self.order_may_matter = False


@dataclass
class Printout:
    """A print's arguments arrive first, then its format."""

    arguments: list[object] = field(default_factory=list)
    pending: bytearray = field(default_factory=bytearray)
    pieces: list[str] = field(default_factory=list)
    length: int = 0


class Stream:
    """One of a node's five instruction streams."""

    def __init__(self, run: Run, node: Node, thread: CompiledThread, name: str) -> None:
        self.run = run
        self.node = node
        self.thread = thread
        self.name = name
        self.shift = next(run.lanes) * LANE_BITS
        self.guards = run.guards
        self.time = 1
        self.clock = 1 << self.shift
        # The latest of its own times that a reserve has brought back to it through a consumer.
        self.acknowledged = 0
        self.steps: Sequence[Step] = ()
        self.position = 0
        self.line = 1
        self.finished = False
        self.waits_for: Callable[[], tuple[str, int | None]] | None = None
        self.printout: Printout | None = None

    def __str__(self) -> str:
        return f"{self.name} on node {self.node}"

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
        self.run.ready.extend(queue)
        queue.clear()

    def place(self, line: int | None = None) -> Place:
        """A negated line means: inside a helper that is called somewhere after that line."""
        thread, line = self.thread, self.line if line is None else line
        if line >> 31:
            line = (1 << 32) - line
            for number, text in enumerate(thread.cpp.splitlines()[line:], line + 1):
                if (match := _HELPER_CALL.match(text)) and self._is_helper(match[1]):
                    return Place(thread.name, number)
        return Place(thread.name, line)

    def _is_helper(self, name: str) -> bool:
        return name.startswith("semaphore_wait") or any(
            re.search(rf"\bvoid\s+{name}\s*\(", text) for _, text in self.run.kernel.headers
        )

    def describe(self, line: int | None = None) -> str:
        place = self.place(line)
        return f"{self} (line {place.line} of the C++ of {place.thread})"

    def fault(
        self, kind: Kind, rule: str, text: str, buffer: int | None = None, line: int | None = None
    ) -> Fault:
        """A fault whose message is this stream's name and place, followed by `text`."""
        message = f"{self.describe(line)} {text}"
        return Fault(kind, rule, message, (self.place(line),), self.node, buffer)

    def error(self, kind: Kind, rule: str, text: str, buffer: int | None = None) -> Violation:
        return Violation(self.fault(kind, rule, text, buffer))

    def report(self, fault: Fault) -> None:
        """A fault after which values still exist. It ends the run, unless that is to keep going."""
        if not self.run.keep_going:
            raise Violation(fault)
        self.run.fault = self.run.fault or fault

    def breach(self, rule: str, text: str, buffer: int | None = None) -> None:
        self.report(self.fault("protocol", rule, text, buffer))

    def warn(self, rule: str, text: str, line: int | None = None) -> None:
        """Note a broken contract that cannot change a result, once for each rule."""
        warnings = self.run.warnings
        if rule not in warnings:
            warnings[rule] = f"{rule}: {self.describe(line)} {text}"


def fail(stream: Stream, kind: Kind, rule: str, text: str, buffer: int | None = None) -> None:
    """The step for a fault that shows in the trace alone. It counts only if it is reached."""
    if kind != "protocol":
        raise stream.error(kind, rule, text, buffer)
    stream.breach(rule, text, buffer)
