"""What the user asked of a run."""

from dataclasses import dataclass
from pathlib import Path

from ttfuzz.harness.records.corpus import JOURNAL_NAME
from ttfuzz.oracles.chips import Arch


@dataclass(frozen=True)
class Options:
    compiler: str
    # Where findings go, and with `keeps_all` the journal and the corpus too.
    folder: Path
    keeps_all: bool
    # Whether a fault is raised in the program even if it could go on.
    raises: bool
    arch: Arch = "blackhole"
    # The rows and columns of chips that the program is told there are.
    mesh: tuple[int, int] = (1, 1)

    def journal_path(self, scratch: Path) -> Path:
        return (self.folder if self.keeps_all else scratch) / JOURNAL_NAME
