"""What each thread knows to have happened. It learns of the others through buffers and pipes."""

from collections import deque
from dataclasses import dataclass, field
from typing import TypeAlias

from ttfuzz.reference.kernel.execution.terms import Term

# For each thread, as its node and its name, the latest of its times that lies in the past.
Clock: TypeAlias = dict[tuple[tuple[int, int], str], int]
# After each release on one side of a buffer, the tiles released so far and the releaser's clock.
History: TypeAlias = deque[tuple[int, Clock]]


class ClocksNeeded(Exception):
    """Two threads share a tile. Few kernels do that, so a first run keeps no clocks."""


@dataclass
class Unpacker:
    """Compute waits and pops on a processor of its own. Only a store tells the other of that."""

    clock: Clock = field(default_factory=dict)
    _by_term: dict[Term, Clock] = field(default_factory=dict)

    def read(self, content: Term) -> None:
        self._by_term[content] = dict(self.clock)

    def known_by(self, stored: Term) -> Clock:
        """What it knew when it read the blocks that a value is made of."""
        known: Clock = {}
        parts, seen = [stored], {stored}
        for part in parts:
            if part in self._by_term:
                learn(known, self._by_term[part])
            else:
                parts += (new := {*part.args} - seen)
                seen |= new
        self._by_term[stored] = known
        return known


def learn(clock: Clock, other: Clock) -> None:
    for thread, time in other.items():
        if time > clock.get(thread, 0):
            clock[thread] = time


def learn_of_release(clock: Clock, history: History, tiles: int) -> None:
    """Of the one that brought the count of released tiles up to this."""
    while history and history[0][0] < tiles:
        history.popleft()
    if history and tiles > 0:
        learn(clock, history[0][1])
