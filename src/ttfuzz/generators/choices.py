"""The source of choices that every generator is written against.

In a campaign they come from one seeded stream. In a strategy Hypothesis draws them by runs, and so
can shrink them. Put the simplest option first, and let False be the simpler way: that is where
Hypothesis shrinks to.
"""

import random
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import TypeVar

T = TypeVar("T")


class Choices(ABC):
    @abstractmethod
    def integer(self, low: int, high: int) -> int:
        """A number from low to high, both included."""

    def chance(self, probability: float) -> bool:
        return self.integer(0, 99) >= 100 - round(100 * probability)

    def pick(self, options: Sequence[T]) -> T:
        return options[self.integer(0, len(options) - 1)]

    def weighted(self, weights: Mapping[T, int]) -> T:
        """A key, as likely as its weight. A weight of 0 is never picked."""
        ticket = self.integer(0, sum(weights.values()) - 1)
        for option, weight in weights.items():
            ticket -= weight
            if ticket < 0:
                return option
        raise ValueError("no option has any weight")

    def shuffled(self, items: Sequence[T]) -> list[T]:
        rest = list(items)
        return [rest.pop(self.integer(0, len(rest) - 1)) for _ in items]


class SeededChoices(Choices):
    """A stream that depends on its key alone, on any machine and in any process."""

    def __init__(self, *key: int | str) -> None:
        self._random = random.Random(repr(key)).random

    def integer(self, low: int, high: int) -> int:
        # Only Random.random is promised to give the same stream in every Python version.
        return low + int(self._random() * (high - low + 1))

    def chance(self, probability: float) -> bool:
        return self._random() >= 1 - probability
