"""Every chip of a mesh does the same to its own part of each tensor.

A buffer has one content for all chips, until they differ. Work on such a buffer is then done once
for each chip, during which every buffer shows that chip's content.
"""

import contextlib
import functools
import threading
from collections.abc import Callable, Iterator
from typing import Any, ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")


class _Turn(threading.local):
    # None stands for all chips at once.
    chip: int | None = None
    chips = 1


turn = _Turn()


@contextlib.contextmanager
def on_chip(chip: int, chips: int) -> Iterator[None]:
    before = turn.chip, turn.chips
    turn.chip, turn.chips = chip, chips
    try:
        yield
    finally:
        turn.chip, turn.chips = before


def buffers_in(value: Any) -> Iterator[Any]:
    if isinstance(value, (list, tuple)):
        for item in value:
            yield from buffers_in(item)
    elif hasattr(type(value), "pages"):
        yield value.buffer


def on_each_chip(function: Callable[P, T]) -> Callable[P, T]:
    """The first chip's result is returned, and its tensors get the contents of the others'."""

    @functools.wraps(function)
    def spread(*arguments: P.args, **options: P.kwargs) -> T:
        __tracebackhide__ = True
        counts = {each.parts for each in buffers_in([*arguments, *options.values()])} - {0}
        if not counts or turn.chip is not None:
            return function(*arguments, **options)
        if len(counts) > 1:
            raise RuntimeError("the tensors are spread over meshes of different sizes")
        (chips,) = counts
        with on_chip(0, chips):
            first = function(*arguments, **options)
        for chip in range(1, chips):
            with on_chip(chip, chips):
                other = function(*arguments, **options)
                for kept, made in zip(buffers_in(first), buffers_in(other), strict=True):
                    kept.pages = made.pages
        return first

    return spread
