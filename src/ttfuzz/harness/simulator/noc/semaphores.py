"""Semaphore words, and the signals on their way to them.

Unlike a buffer, a semaphore can behave differently under another timing. So a signal is an event
of its own, which the schedule delivers, and a load learns only of the signals that have arrived.
"""

from __future__ import annotations

from dataclasses import dataclass

from ttfuzz.harness.simulator.machine.memory import Access, race
from ttfuzz.harness.simulator.machine.streams import Stream, join
from ttfuzz.oracles.observation import Fault, Node


class Semaphore:
    def __init__(self, name: str) -> None:
        self.name = name
        self.value = 0
        self.clock = 0
        self.sleepers: list[Stream] = []
        # The value that each stream loaded last. A stream that spins sleeps until it changes.
        self._seen: dict[Stream, int] = {}
        self._store: Access | None = None
        # Each stream's latest increment since that store.
        self._increments: dict[Stream, Access] = {}
        # A store that can erase an increment matters only to someone who looks afterwards.
        self._lost: Fault | None = None

    def load(self, stream: Stream, spinning: bool) -> bool | None:
        if self._lost:
            stream.report(self._lost)
        if spinning and self._seen.get(stream) == self.value:
            return stream.block(self.sleepers, lambda: (f"on {self.name}, now {self.value}", None))
        stream.loaded = self._seen[stream] = self.value
        stream.observe(self.clock)
        return None

    def store(self, access: Access, clock: int, value: int) -> None:
        self._lost = None
        for increment in self._increments.values():
            if not increment.precedes(clock):
                self._lost = race("lost-increment", self.name, increment, access)
        self._increments.clear()
        self._store = access
        self._change(access.stream, value, clock)

    def add(self, access: Access, clock: int, amount: int) -> None:
        if self._store and not self._store.precedes(clock):
            self._lost = race("lost-increment", self.name, self._store, access)
        self._increments[access.stream] = access
        clock = join(self.clock, clock, access.stream.guards)
        self._change(access.stream, self.value + amount & 0xFFFFFFFF, clock)

    def _change(self, stream: Stream, value: int, clock: int) -> None:
        self.value, self.clock = value, clock
        stream.wake(self.sleepers)


@dataclass(slots=True, eq=False)
class Traffic:
    """One stream's signals of one kind that have not arrived, and the barrier that awaits them."""

    sleepers: list[Stream]
    count: int = 0

    def drain(self, stream: Stream) -> bool | None:
        if self.count:
            return stream.block(self.sleepers, lambda: ("at a barrier", None))
        return None


@dataclass(slots=True, eq=False)
class Signal:
    """An increment or a remote store, for every receiver at once."""

    access: Access
    clock: int
    nodes: frozenset[Node]
    targets: list[Semaphore]
    # A remote store may take its value from a local word, which it reads only as it leaves.
    value: int | Semaphore
    adds: bool
    traffic: Traffic

    def deliver(self) -> None:
        value = self.value.value if isinstance(self.value, Semaphore) else self.value
        for target in self.targets:
            (target.add if self.adds else target.store)(self.access, self.clock, value)
        self.traffic.count -= 1
        if not self.traffic.count:
            self.access.stream.wake(self.traffic.sleepers)
