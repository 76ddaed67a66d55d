"""The hash seeds of a worker's compiler, each of which takes a process of its own.

A compiler in Python can do one thing under some seeds and another under the rest.
"""

import os
import secrets

# A run begins with this many seeds, shared among its workers, and a few programs for each. A fault
# that strikes under half of all seeds then gets past it less than once in 250 times.
_SEEDS_AT_FIRST, _PROGRAMS_AT_FIRST = 8, 4
# A process takes as long to start as some thirty cases. This gives a new one each minute.
_PROGRAMS_A_SEED = 1000
_SEEDS = 2**32
_DRAWN_FROM = range(_SEEDS)


class HashSeeds:
    def __init__(self, workers: int = 1, head_start: int = 0) -> None:
        """The first is the user's PYTHONHASHSEED, so that a report's seed can be tried again.

        It has `head_start` more programs, which then need not wait for the others' processes.
        """
        self._drawn_from = _DRAWN_FROM
        given = os.environ.get("PYTHONHASHSEED", "")
        self.first = int(given) if given.isdecimal() and int(given) < _SEEDS else self.fresh()
        # Programs are judged under the one, and confirmed under the other.
        self.current, self.next = self.first, self.fresh()
        self._brief_turns = (_SEEDS_AT_FIRST - 1) // workers
        self._left = _PROGRAMS_AT_FIRST + head_start

    def fresh(self) -> int:
        return secrets.choice(self._drawn_from)

    def take(self, programs: int) -> int:
        """Move on to the next seed if it is due. Gives how many of the programs may have it."""
        if not self._left:
            self.current, self.next = self.next, self.fresh()
            self._brief_turns -= 1
            self._left = _PROGRAMS_AT_FIRST if self._brief_turns > 0 else _PROGRAMS_A_SEED
        taken = min(programs, self._left)
        self._left -= taken
        return taken
