"""What the engine tells whoever runs it."""

from collections.abc import Callable, Generator
from dataclasses import dataclass
from typing import TypeAlias, TypeVar

from ttfuzz.harness.records.runs import FindingLine, Run

E = TypeVar("E")
T = TypeVar("T")


@dataclass(frozen=True)
class Note:
    text: str


@dataclass(frozen=True)
class Started:
    run: Run
    resumed: bool


@dataclass(frozen=True)
class Advanced:
    run: Run
    # How much of the time or the count is used, from 0 to 1.
    share_done: float
    findings: int
    waiting: int
    reducing: int


@dataclass(frozen=True)
class Status:
    """What is being done. Each takes the place of the last."""

    text: str
    share_done: float | None = None


@dataclass(frozen=True)
class Found:
    finding: FindingLine


Event: TypeAlias = Note | Started | Advanced | Status | Found


def result_of(events: Generator[E, None, T], on_event: Callable[[E], object] = lambda _: None) -> T:
    try:
        while True:
            on_event(next(events))
    except StopIteration as end:
        result: T = end.value
        return result
