"""The interface that campaign, reducer and reports are written against, once for all targets.

Programs are immutable, hashable and picklable; the engine never looks inside one.
"""

from abc import ABC, abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import islice
from pathlib import Path
from typing import Generic, TypeVar

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.backend import Setup
from ttfuzz.harness.compilers.coverage.sites import Change, Function, Site, SiteMap
from ttfuzz.harness.records.findings import Explanation, WriteUp
from ttfuzz.harness.toolchains.environments import Progress
from ttfuzz.oracles.output import Output
from ttfuzz.oracles.verdict import Judgement
from ttfuzz.reference.kernel.analysis.structure import Structure

__all__ = ["Explanation", "Progress", "Session", "Setup", "Target"]

P = TypeVar("P")


class Session(ABC, Generic[P]):
    """A warm compiler and a backend, for one process. It outlives compiler aborts and hangs."""

    # Whether `use` changes anything.
    has_hash_seed = False

    @property
    @abstractmethod
    def version(self) -> str:
        """For reports only: no verdict may depend on it."""

    @property
    def build(self) -> str:
        """A digest of the compiler's content, to tell one build from the next at the same path."""
        return ""

    @property
    def checks_assertions(self) -> bool:
        """If not, a program that no longer aborts it may still break the same assertion."""
        return True

    def use(self, hash_seed: int, shortcuts: bool) -> None:
        """From now on, run the compiler with this seed, and if asked, altered so as to be faster.

        Until this is called, and whenever `shortcuts` is false, it runs as its users run it.
        """
        return

    def missing_features(self) -> frozenset[str]:
        """The features that this compiler lacks, found by probing it."""
        return frozenset()

    def lacking(self, features: frozenset[str]) -> frozenset[str]:
        """Those of the features that this compiler lacks. Override it to probe only for them."""
        return features & self.missing_features()

    def site_map(self) -> SiteMap:
        """The places in this compiler that coverage counts."""
        return SiteMap(gaps=("This target does not measure its compiler's coverage.",))

    def watch(self, sites: Collection[Site], including: Collection[Function] = ()) -> None:
        """From now on, each judgement's `reached` has all of these that its program reaches.

        `including` adds functions of this build to the map, as those of a `Change` may need.
        """
        return

    def reach(self, programs: Sequence[P]) -> list[frozenset[Site]]:
        """Every site that compiling each program reaches. It changes no later judgement."""
        return [frozenset() for _ in programs]

    def reach_in(self, program: P, passes: Collection[str]) -> frozenset[Site]:
        """The sites that those passes or stages may reach for a program, if that is known."""
        return frozenset()

    def first_bad_pass(self, program: P) -> str:
        """For a failing program, as its explanation would have it. Causes are told apart by it."""
        return ""

    def require_other_than(self, baseline: "Session[P]") -> None:
        """Raise SetupError if the two load the same files, so that a fault would be in both."""
        return

    def change_from(self, baseline: "Session[P]") -> Change | None:
        """How this compiler differs from another. None if the target cannot tell."""
        return None

    def outputs(self, sources: Sequence[str]) -> list[Output] | None:
        """Only compile programs in the stored form, to tell those whose output has not changed.

        None if the same output would not imply the same verdict. It needs `build`, too.
        """
        return None

    @abstractmethod
    def judge(self, programs: Sequence[P]) -> list[Judgement]:
        """One judgement for each program. Batches of about 16 cost least a program."""

    def judge_if_other(self, program: P, output: str) -> Judgement | None:
        """Override it to give None, and spare the run, if the compiler makes that output again."""
        return self.judge([program])[0]

    @abstractmethod
    def check(self, path: Path) -> list[tuple[P | None, Judgement]]:
        """Judge each program in a user's file, as written. None where it could not be read."""

    @abstractmethod
    def explain(self, program: P, judgement: Judgement) -> Explanation:
        """Describe a reduced failure. May take seconds."""

    def write_up(self, program: P, judgement: Judgement, passing: Sequence[P]) -> WriteUp[P]:
        """`explain`, given programs near this one that pass, the best twin first."""
        return WriteUp(self.explain(program, judgement))

    @abstractmethod
    def close(self) -> None: ...


class Target(ABC, Generic[P]):
    name: str
    suffix: str
    # None where the user has to supply the compiler.
    default_compiler: str | None
    # The compilers that `bisect` tries, oldest first.
    releases: tuple[str, ...] = ()
    # Every feature that `features` can report; triggers are made of these.
    all_features: frozenset[str]
    # More that it can report and triggers can name, but that are never generated.
    ungenerated_features: frozenset[str] = frozenset()
    # The operations that a compiler is known to emit, to report those that a run never saw.
    all_emitted: frozenset[str] = frozenset()
    # The features that a sound compiler may lack. A gate with no baseline demands all the others.
    optional_features: frozenset[str] = frozenset()
    # Files that every gate runs as they are written, for what no single program can show.
    gate_scripts: tuple[Path, ...] = ()
    # Features that newer compilers refuse on purpose. See `Judgement.declined_for`.
    deliberate_refusals: frozenset[str] = frozenset()
    # The sizes up to which it can number its small programs, for `fuzz --exhaust`.
    small_sizes: range = range(0)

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

    def respelled(self, program: P, missing: frozenset[str]) -> P:
        """The same program with no missing feature, if it has another spelling."""
        return program

    @abstractmethod
    def generate(self, choices: Choices, steering: Steering) -> P:
        """A random program that the steering allows."""

    def count_small(self, size: int) -> int:
        """How many small programs there are up to one of `small_sizes`."""
        return 0

    def small(self, size: int, number: int) -> P:
        """One of those. It is the same in every process."""
        raise IndexError(number)

    def mutate(self, program: P, choices: Choices, steering: Steering) -> P | None:
        """A valid neighbour of a program that the steering allows, if one was found."""
        return None

    def splice(self, program: P, donor: P, choices: Choices, steering: Steering) -> P | None:
        """As `mutate`, with a part of another program put in."""
        return None

    @abstractmethod
    def dumps(self, program: P) -> str:
        """The stored form: a file that shows the program to its compiler with nothing of ours."""

    def reproducer(self, program: P) -> str:
        """The file that a finding gets. `loads` reads it, and it may also check its own result."""
        return self.dumps(program)

    @abstractmethod
    def loads(self, text: str) -> P:
        """The inverse of `dumps`, which runs nothing. Raises ValueError with the cause."""

    @abstractmethod
    def features(self, program: P) -> frozenset[str]: ...

    def structures(self, program: P) -> Sequence[Structure]:
        """What a pattern is matched against. With none, triggers are made of features alone."""
        return ()

    @abstractmethod
    def trigger(self, program: P) -> frozenset[str]:
        """The features that set a reduced program apart: the likely trigger of its bug."""

    @abstractmethod
    def smaller(self, program: P) -> Iterator[P]:
        """Strictly simpler programs of the same class, boldest first, all of them valid."""

    def smaller_from(self, program: P, start: int) -> Iterator[tuple[int, P]]:
        """`smaller`, numbered in rising order, from a number on. Override it to skip cheaply."""
        return islice(enumerate(self.smaller(program)), start, None)

    def shows_its_work(self, program: P) -> bool:
        """Whether what it computes reaches an output. Reducing a miscompile keeps that so."""
        return True

    def nearby(self, program: P) -> Iterator[P]:
        """Further candidates for a twin, nearest first, in case no `smaller` program passes."""
        return iter(())

    @abstractmethod
    def size(self, program: P) -> int:
        """The number of statements or operations."""

    def tidy(self, program: P) -> P:
        """The same program with plain names."""
        return program

    def option_variants(self, program: P) -> Mapping[str, P]:
        """The same program under each other compiler option, by that option's spelling."""
        return {}
