"""A generator as a Hypothesis strategy.

A kernel takes a thousand choices, which Hypothesis would shrink one by one for minutes. So it draws
one number for each run of choices: the seed of their stream, or 0 for the simplest of each.

It also allows an example only so many draws, which a search for rare features can use up. That
search falls back on a stock of programs found beforehand.
"""

from collections.abc import Callable, Iterator
from copy import copy
from itertools import islice
from typing import TypeVar

from hypothesis import reject
from hypothesis import strategies as st

from ttfuzz.generators.choices import Choices, SeededChoices

P = TypeVar("P")

# Longer runs shrink sooner, and less far.
_RUNS_A_PROGRAM, _LONGEST_RUN = 32, 16
_MOST_DRAWS = 750
_SEEDS = st.integers(0, 2**32)
# Effort is counted in choices and not in seconds, so that a seed always gives the same program.
# One attempt at a kernel takes about 500.
_EFFORT_WITH_A_STOCK, _EFFORT_WITH_NONE = 2_000, 12_000
_EFFORT_FOR_THE_STOCK, _EFFORT_FOR_THE_FIRST = 30_000, 400_000
_EFFORT_OF_A_CALL = 50
_STOCK = 40


class _Spent(Exception):
    pass


class _Runs(Choices):
    def __init__(
        self, next_seed: Callable[[], int], effort: int, length: int = _LONGEST_RUN
    ) -> None:
        self._next_seed, self.left, self._length = next_seed, effort, length
        self.made = 0
        self._stream: Choices | None = None

    def integer(self, low: int, high: int) -> int:
        if self.left <= 0:
            raise _Spent
        if not self.made % self._length:
            # With its place, since Hypothesis likes to repeat a number.
            self._stream = SeededChoices(self.made, seed) if (seed := self._next_seed()) else None
        self.made, self.left = self.made + 1, self.left - 1
        return self._stream.integer(low, high) if self._stream else low


def _search(
    generate: Callable[[Choices], P], fits: Callable[[P], bool], choices: _Runs
) -> Iterator[P]:
    while choices.left > 0:
        choices.left -= _EFFORT_OF_A_CALL
        try:
            program = generate(choices)
        except (_Spent, ValueError):  # The latter is how a generator gives up.
            choices.left -= _EFFORT_FOR_THE_STOCK
            continue
        if fits(program):
            yield program


def stock_of(generate: Callable[[Choices], P], fits: Callable[[P], bool]) -> list[P]:
    """Empty if the generator seems unable to make a program that fits."""
    first = [*islice(_search(generate, fits, _Runs(lambda: 1, _EFFORT_FOR_THE_FIRST)), 1)]
    more = _search(generate, fits, _Runs(lambda: 2, _EFFORT_FOR_THE_STOCK))
    # They are kept, and need not keep what was worked out about them.
    return first and [*map(copy, [*first, *islice(more, _STOCK)])]


def drawn(
    generate: Callable[[Choices], P], fits: Callable[[P], bool], stock: list[P]
) -> st.SearchStrategy[P]:
    effort = _EFFORT_WITH_A_STOCK if stock else _EFFORT_WITH_NONE
    next(_search(generate, lambda _: True, probe := _Runs(lambda: 1, effort)), None)
    length = min(max(probe.made // _RUNS_A_PROGRAM, 1), _LONGEST_RUN)

    @st.composite
    def programs(draw: st.DrawFn) -> P:
        choices = _Runs(lambda: draw(_SEEDS), min(effort, length * _MOST_DRAWS), length)
        for program in _search(generate, fits, choices):
            return program
        return stock[draw(st.integers(0, len(stock) - 1))] if stock else reject()

    return programs()
