"""Sequences that are counted and numbered without being made, since they hold millions."""

from bisect import bisect_right
from collections.abc import Callable, Sequence
from itertools import accumulate
from typing import Any, Generic, TypeVar

T = TypeVar("T")


class Numbered(Generic[T]):
    """A sequence whose items are made when they are asked for."""

    def __init__(self, length: int, item: Callable[[int], T]) -> None:
        self._length, self._item = length, item

    def __len__(self) -> int:
        return self._length

    def __getitem__(self, number: int) -> T:
        if not 0 <= number < self._length:
            raise IndexError(number)
        return self._item(number)


def chained(parts: Sequence[Numbered[T]]) -> Numbered[T]:
    starts = [0, *accumulate(map(len, parts))]

    def item(number: int) -> T:
        part = bisect_right(starts, number) - 1
        return parts[part][number - starts[part]]

    return Numbered(starts[-1], item)


def listed(*items: T) -> Numbered[T]:
    return Numbered(len(items), items.__getitem__)


def paired(join: Callable[[Any, Any], T], left: Numbered[Any], right: Numbered[Any]) -> Numbered[T]:
    count = len(right)
    return Numbered(len(left) * count, lambda n: join(left[n // count], right[n % count]))
