"""Remembering results for immutable parts of a kernel, which would be slow to hash."""

from collections.abc import Callable
from functools import wraps
from typing import TypeVar

S = TypeVar("S")
R = TypeVar("R")


def by_identity(most: int) -> Callable[[Callable[[S], R]], Callable[[S], R]]:
    """A decorator for a function of one argument. It forgets all when it holds `most` results."""

    def decorate(function: Callable[[S], R]) -> Callable[[S], R]:
        # Each subject is kept with its result, so that no other object can take its identity.
        known: dict[int, tuple[S, R]] = {}

        @wraps(function)
        def remembered(subject: S) -> R:
            if entry := known.get(id(subject)):
                return entry[1]
            result = function(subject)
            if len(known) >= most:
                known.clear()
            known[id(subject)] = subject, result
            return result

        return remembered

    return decorate
