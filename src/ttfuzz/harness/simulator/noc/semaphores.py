"""Semaphore words, and the signals on their way to them.

Unlike a buffer, a semaphore can behave differently under another timing. So a signal is an event
of its own, which the schedule delivers, and a load learns only of the signals that have arrived.
"""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass

from ttfuzz.harness.simulator.machine.memory import Access, race
from ttfuzz.harness.simulator.machine.streams import Stream, join
from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.observation import Fault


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

    def load(self, stream: Stream, spinning: bool, again: bool) -> bool | None:
        """A load is `spinning` after a loop's test, and `again` if the last call was the same."""
        if self._lost:
            stream.report(self._lost)
        if spinning and self._seen.get(stream) == self.value:
            return self._block(stream)
        self._seen[stream] = self.value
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

    def check_end(self) -> None:
        """No stream can run any more."""

    def _block(self, stream: Stream) -> bool:
        return stream.block(self.sleepers, lambda: (f"on {self.name}, now {self.value}", None))

    def _change(self, stream: Stream, value: int, clock: int) -> None:
        self.value, self.clock = value, clock
        stream.wake(self.sleepers)


class Unproved(Exception):
    """Another timing might give another run."""


class ProvenSemaphore(Semaphore):
    """A semaphore that behaves the same under every timing, or else raises `Unproved`.

    A wait is a load, and those that repeat it in a loop which remembers only the last. It is shown
    the increments one at a time, so it meets every value that any timing could show it. Each
    increment must be caused by the end of the wait or store before the wait that it is shown to.
    Then no wait can see an increment of a later one, or end without all of its own. So each orders
    the same accesses under every timing, and happens-before has judged them all.
    """

    def __init__(self, name: str) -> None:
        super().__init__(name)
        self._unseen: deque[int] = deque()
        # The last load or store, and the last that came before the present wait.
        self._last: Access | None = None
        self._settled: Access | None = None

    def load(self, stream: Stream, spinning: bool, again: bool) -> bool | None:
        _require_order(self._last, stream.clock)
        if not spinning:
            self._settled = self._last
        elif not again or not self._last or self._last.stream is not stream:
            raise Unproved
        elif self._unseen:
            clock = self._unseen.popleft()
            _require_order(self._settled, clock)
            stream.observe(clock)
            self.value = self.value + 1 & 0xFFFFFFFF
        else:
            return self._block(stream)
        self._last = Access(stream, "the load")
        return None

    def store(self, access: Access, clock: int, value: int) -> None:
        is_remote = access.channel is not access.stream
        if is_remote or self._unseen or self.sleepers:
            raise Unproved
        _require_order(self._last, clock)
        self._last, self.value = access, value

    def add(self, access: Access, clock: int, amount: int) -> None:
        # Other amounts could add up in an order that the wait was not shown.
        if amount != 1:
            raise Unproved
        self._unseen.append(clock)
        access.stream.wake(self.sleepers)

    def check_end(self) -> None:
        for clock in self._unseen:
            _require_order(self._last, clock)


def _require_order(access: Access | None, clock: int) -> None:
    if access and not access.precedes(clock):
        raise Unproved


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
