"""One night's record. It holds only what was seen: states are worked out from all the nights."""

from collections.abc import Iterable, Mapping
from datetime import UTC, datetime, timedelta
from enum import StrEnum
from typing import Literal

from pydantic import AwareDatetime, BaseModel

from ttfuzz.harness.records.findings import Name
from ttfuzz.harness.records.runs import KnownState, Run
from ttfuzz.harness.support import storage
from ttfuzz.harness.support.phrases import at_commit

# Shards wait for machines, and one may be run again in the morning.
_LONGEST_NIGHT = timedelta(hours=12)


class Sighting(StrEnum):
    """What a night saw of one reproducer. Where its shards differ, the later of these holds."""

    SKIPPED = "skipped"
    PASSES = "passes"
    # It passes, as a flaky one also may while its bug is there.
    QUIET = "quiet"
    UNCHECKED = "unchecked"
    REFUSED = "refused"
    # It fails in another way, which says nothing of its own bug.
    MASKED = "masked"
    FAILS = "fails"
    # It was a finding of the night.
    FOUND = "found"

    @classmethod
    def of(cls, entry: KnownState) -> "Sighting":
        if entry.state in ("live", "new"):
            return cls.MASKED if entry.masked else cls.FAILS
        if entry.state in ("fixed", "absent"):
            return cls.QUIET if entry.flaky else cls.PASSES
        return cls(entry.state)

    @property
    def is_failure(self) -> bool:
        return self in (Sighting.FAILS, Sighting.FOUND)


def weightiest(sightings: Iterable[Sighting]) -> Sighting:
    return max(sightings, key=[*Sighting].index, default=Sighting.SKIPPED)


def keep_weightier(sightings: dict[str, Sighting], name: str, sighting: Sighting) -> None:
    if sightings.setdefault(name, sighting) is not sighting:
        sightings[name] = weightiest((sightings[name], sighting))


class Shard(BaseModel):
    """One run of a night."""

    # The same when the run is resumed, or its folder is given again.
    key: str
    started: AwareDatetime
    shard: tuple[int, int]
    seed: int
    build: str = ""
    exhausts: bool
    finished: bool
    seconds: float
    cases: int
    compared: int
    problems: list[str]

    @classmethod
    def of(cls, run: Run, written: float) -> "Shard":
        """`written` is the time of its file, for a run that records none."""
        mark = str(run.started or (run.digest, run.seconds))
        key = storage.short_hash(run.compiler_version, run.seed, run.shard, mark)
        started = run.started or datetime.fromtimestamp(int(written - run.seconds), UTC)
        own = {
            name: getattr(run, name) for name in ("shard", "seed", "build", "finished", "seconds")
        }
        own |= {"cases": run.cases, "compared": run.compared, "problems": run.problems}
        return cls(key=key, started=started, exhausts=bool(run.exhaustion), **own)

    @property
    def part(self) -> tuple[int, int]:
        """From 1. Shard 0 of N does the work of shard N."""
        return self.shard[0] or self.shard[1], self.shard[1]

    @property
    def is_sound(self) -> bool:
        return self.finished and not self.problems

    def repeats(self, other: "Shard") -> bool:
        """Whether it does the same part of the work, but on another build or another night."""
        is_other = self.build != other.build or (self.part[1] > 1 and self.seed != other.seed)
        return is_other and (self.part, self.exhausts) == (other.part, other.exhausts)


class Night(BaseModel):
    version: Literal[1] = 1
    id: Name
    started: AwareDatetime
    # Of nights that began at the same moment, the one that was added first has the lower.
    number: int = 0
    compiler_version: str
    commit: str = ""
    shards: list[Shard] = []
    # By the id of a reproducer.
    sightings: dict[str, Sighting] = {}
    # For `native` and `python` code, the sites that were reached, and all of them.
    coverage: dict[str, tuple[int, int]] = {}

    @property
    def compared(self) -> int:
        return sum(shard.compared for shard in self.shards)

    @property
    def missing(self) -> list[tuple[int, int]]:
        parts = {shard.part for shard in self.shards}
        due = ((part, total) for total in {t for _, t in parts} for part in range(1, total + 1))
        return sorted(set(due) - parts)

    @property
    def gaps(self) -> set[tuple[int, int]]:
        """The parts that no shard has an answer for."""
        sound = {shard.part for shard in self.shards if shard.is_sound}
        return {*self.missing, *(shard.part for shard in self.shards)} - sound

    def is_beside(self, other: "Night") -> bool:
        """Whether both tested one compiler at about one time."""
        is_near = abs(self.started - other.started) < _LONGEST_NIGHT
        return is_near and (self.compiler_version, self.commit) == (
            other.compiler_version,
            other.commit,
        )

    def see(self, name: str, sighting: Sighting) -> None:
        keep_weightier(self.sightings, name, sighting)

    def absorb(self, other: "Night") -> None:
        """Takes its shards. Of two records of one run, the later stays."""
        by_progress = sorted([*self.shards, *other.shards], key=lambda s: (s.finished, s.cases))
        shards = {shard.key: shard for shard in by_progress}
        self.shards = sorted(shards.values(), key=lambda s: (s.part, s.started, s.key))

    def cover(self, coverage: Mapping[str, tuple[int, int]]) -> None:
        for kind, counts in coverage.items():
            self.coverage[kind] = max(self.coverage.get(kind, counts), counts)

    def mention(self) -> dict[str, str]:
        """When and where, for JSON."""
        said = self.model_dump(mode="json", include={"started", "compiler_version", "commit"})
        return {"night": self.id, **said}

    def __str__(self) -> str:
        return f"{self.started:%Y-%m-%d}, {at_commit(self.compiler_version, self.commit)}"
