"""The interface that campaign, reducer and reports are written against, once for all targets.

Programs are immutable, hashable and picklable; the engine never looks inside one.
"""

from abc import abstractmethod
from pathlib import Path
from typing import TypeVar

from ttfuzz.harness.backend import Setup
from ttfuzz.harness.records.findings import Explanation
from ttfuzz.harness.target.programs import Describing, Generating, Reducing
from ttfuzz.harness.target.session import Explaining, Identifying, Judging, Tracing
from ttfuzz.harness.toolchains.environments import Progress
from ttfuzz.oracles.verdict import Judgement

__all__ = ["Explanation", "Progress", "Session", "Setup", "Target"]

P = TypeVar("P")


class Session(Judging[P], Identifying, Tracing[P], Explaining[P]):
    """A warm compiler and a backend, for one process."""

    @abstractmethod
    def check(self, path: Path) -> list[tuple[P | None, Judgement]]:
        """Judge each program in a user's file, as written. None where it could not be read."""

    def check_on(self, path: Path, chip: str) -> list[tuple[P | None, Judgement]]:
        """As `check`, on one of the target's `chips`, whichever the file names."""
        raise NotImplementedError


class Target(Describing[P], Generating[P], Reducing[P]):
    """A language, and the compilers that take it."""

    name: str
    # None where the user has to supply the compiler.
    default_compiler: str | None
    # The compilers that `bisect` tries, oldest first.
    releases: tuple[str, ...] = ()
    # The operations that a compiler is known to emit, to report those that a run never saw.
    all_emitted: frozenset[str] = frozenset()
    # The features that a sound compiler may lack. A gate with no baseline demands all the others.
    optional_features: frozenset[str] = frozenset()
    # Files that every gate runs as they are written, for what no single program can show.
    gate_scripts: tuple[Path, ...] = ()
    # Features that newer compilers refuse on purpose. See `Judgement.declined_for`.
    deliberate_refusals: frozenset[str] = frozenset()

    @abstractmethod
    def prepare(self, setup: Setup, progress: Progress) -> None:
        """Install the compiler if need be, or raise SetupError. Called before any `open`."""

    @abstractmethod
    def open(self, setup: Setup) -> Session[P]: ...

    def not_to_generate(
        self, missing: frozenset[str], on_baseline: frozenset[str]
    ) -> frozenset[str]:
        """Given what each compiler lacks. What only the new one lacks is a regression to find."""
        return missing & on_baseline
