"""How far a run has come through the small programs, as a part of `run.json`."""

from typing import Literal, TypeAlias

from pydantic import BaseModel

Outcome: TypeAlias = Literal["right", "refused", "known", "failed", "unjudged"]


class Exhaustion(BaseModel):
    size: int
    # The programs up to that size, and those of them that fall to this shard.
    total: int
    # Each program counts once for each of these.
    chips: list[str] = []
    share: int
    right: int = 0
    # Refused where a refusal was due.
    refused: int = 0
    # Failed as an entry of the known list does, or failed otherwise.
    known: int = 0
    failed: int = 0
    # Tried, with no verdict.
    unjudged: int = 0

    def count(self, outcome: Outcome) -> None:
        setattr(self, outcome, getattr(self, outcome) + 1)

    @property
    def judged(self) -> int:
        return self.right + self.refused + self.known + self.failed

    @property
    def untried(self) -> int:
        return self.share - self.judged - self.unjudged
