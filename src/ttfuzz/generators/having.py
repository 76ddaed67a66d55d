"""A strategy of programs that have given features, which a generator meets only now and then.

Hypothesis allows an example few draws and little time, so it cannot make every choice of a
search. It draws a seed for a short search instead, with a stock of programs found beforehand to
fall back on. It also draws which of the target's reductions to apply, and shrinks towards
applying them all.
"""

from collections.abc import Callable, Hashable, Iterator, Sequence
from copy import copy
from functools import lru_cache
from itertools import islice
from typing import Generic, TypeVar

from hypothesis import strategies as st

from ttfuzz.generators.choices import Choices, SeededChoices

P = TypeVar("P", bound=Hashable)

# Effort is counted in choices and not in seconds, so that a seed always gives the same program.
# One attempt at a kernel takes about 500.
_EFFORT_FOR_AN_EXAMPLE, _EFFORT_FOR_THE_STOCK, _EFFORT_FOR_THE_FIRST = 800, 30_000, 400_000
_EFFORT_OF_A_CALL = 50
_STOCK = 40
_REDUCTIONS, _CANDIDATES_TRIED = 48, 3
# It takes two zeros to apply a reduction, so that a random example seldom has to pay for one.
_SKIPS = st.lists(st.integers(0, 63), min_size=2 * _REDUCTIONS, max_size=2 * _REDUCTIONS).map(
    lambda numbers: list(map(max, numbers[::2], numbers[1::2]))
)


class _Spent(Exception):
    pass


class _Rationed(SeededChoices):
    def __init__(self, seed: int, effort: int) -> None:
        super().__init__("having", seed)
        self.left = effort

    def integer(self, low: int, high: int) -> int:
        if self.left <= 0:
            raise _Spent
        self.left -= 1
        return super().integer(low, high)

    chance = Choices.chance


class Having(Generic[P]):
    def __init__(
        self,
        generate: Callable[[Choices], P],
        fits: Callable[[P], bool],
        smaller_from: Callable[[P, int], Iterator[tuple[int, P]]],
    ) -> None:
        self._generate, self._fits, self._smaller_from = generate, fits, smaller_from
        # Shrinking asks for the same seed and the same steps again and again.
        self._fresh = lru_cache(64)(self._search_briefly)
        self._step = lru_cache(1024)(self._reduce_once)

    def strategy(self) -> st.SearchStrategy[P] | None:
        """None if the generator seems unable to make a program that fits."""
        if not (stock := list(islice(self._search(0, _EFFORT_FOR_THE_FIRST), 1))):
            return None
        stock += islice(self._search(1, _EFFORT_FOR_THE_STOCK), _STOCK)
        simplest = self._reduced(stock[0], [0] * _REDUCTIONS)

        def program(skips: Sequence[int], seed: int) -> P:
            # Hypothesis ends its first examples in zeros, and times them.
            if seed == 0:
                return simplest
            fresh = self._fresh(seed + 1) if seed % 2 else None
            return self._reduced(stock[seed // 2 % len(stock)] if fresh is None else fresh, skips)

        return st.builds(program, _SKIPS, st.integers(0, 2**16))

    def _search(self, seed: int, effort: int) -> Iterator[P]:
        choices = _Rationed(seed, effort)
        while choices.left > 0:
            choices.left -= _EFFORT_OF_A_CALL
            try:
                program = self._generate(choices)
            except (_Spent, ValueError):  # The latter is how a generator gives up.
                choices.left -= _EFFORT_FOR_THE_STOCK
                continue
            if self._fits(program):
                yield copy(program)  # It is kept, and need not keep what was worked out about it.

    def _search_briefly(self, seed: int) -> P | None:
        return next(self._search(seed, _EFFORT_FOR_AN_EXAMPLE), None)

    def _reduced(self, program: P, skips: Sequence[int]) -> P:
        position = 0
        for skip in skips[: max((n + 1 for n, skip in enumerate(skips) if not skip), default=0)]:
            if (step := self._step(program, position)) is None:
                break
            program, position = (program, step[1] + 1) if skip else step
        return program

    def _reduce_once(self, program: P, position: int) -> tuple[P, int] | None:
        """After a deletion, the same position holds the next thing to delete. None at the end."""
        last = None
        for last, candidate in islice(self._smaller_from(program, position), _CANDIDATES_TRIED):
            if self._fits(candidate):
                return copy(candidate), last
        return None if last is None else (program, last + 1)
