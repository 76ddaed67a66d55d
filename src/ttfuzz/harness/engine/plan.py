"""What a campaign is asked to do, and the clock that holds it to its time."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ttfuzz.harness.records.settings import Settings

_LONGEST_HEAD_START, _CASES_FOR_OTHER_SEEDS = 128, 64


@dataclass(frozen=True)
class Plan:
    command: Literal["fuzz", "gate"]
    settings: Settings
    # Whichever of the two limits comes first ends generation.
    seconds: float | None = None
    count: int | None = None
    seed: int | None = None
    shard: tuple[int, int] = (1, 1)
    baseline: str | None = None
    use_known: bool = True
    # Asked at every tick; True ends the run early and leaves it ready to resume.
    interrupted: Callable[[], bool] = field(default=lambda: False, compare=False)
    # The size up to which the small programs are the cases, in place of random ones.
    exhaust: int | None = None
    reduces: bool = True
    history: Path | None = None
    # The compiler's, where its place on disk does not tell.
    commit: str = ""
    now: Callable[[], float] = field(default=time.monotonic, compare=False)

    @property
    def is_gate(self) -> bool:
        return self.command == "gate"

    @property
    def head_start(self) -> int:
        """The programs that a gate judges under its first hash seeds: most regressions show there.

        They leave enough of the run, so that one which passes has still met all its seeds.
        """
        spare = max((self.count or math.inf) - _CASES_FOR_OTHER_SEEDS, 0)
        limits = _LONGEST_HEAD_START, spare, (self.seconds or math.inf) / 2
        return int(min(limits)) if self.is_gate else 0

    @property
    def least_compared(self) -> int:
        table = self.settings.gate if self.is_gate else self.settings.fuzz
        if "min_compared" in table.model_fields_set:
            return table.min_compared
        if self.settings.backend == "device":
            return 1
        # Whoever asks for a few cases knows that they are few.
        least = table.min_compared
        return min(least, max(1, self.count // 4)) if self.count else least


class Clock:
    # Work that is under way when the time for new work ends gets this long to finish.
    _GRACE = 5.0

    def __init__(self, limit: float | None, now: Callable[[], float]) -> None:
        self._now, self._began = now, now()
        self.limit = limit or math.inf
        self._last_start = self.limit - min(8.0, self.limit / 15)
        # Seconds that are kept back for what follows the search.
        self.reserved = 0.0

    def discount(self, seconds: float) -> None:
        self._began += seconds

    @property
    def elapsed(self) -> float:
        return self._now() - self._began

    @property
    def left(self) -> float:
        """Seconds in which new work may still start."""
        return self._last_start - self.reserved - self.elapsed

    @property
    def overdue(self) -> bool:
        return self.left < -self._GRACE
