"""The interface that campaign, reducer and reports are written against, once for all targets.

Programs are immutable, hashable and picklable; the engine never looks inside one.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import islice
from pathlib import Path
from typing import Generic, Literal, TypeAlias, TypeVar

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.steering import Steering
from ttfuzz.oracles.observation import BufferEvent
from ttfuzz.oracles.verdict import Judgement

P = TypeVar("P")

# Told a line of text whenever a long set-up takes another step.
Progress: TypeAlias = Callable[[str], None]


@dataclass(frozen=True)
class Setup:
    """Which compiler to test, and how to run its output."""

    compiler: str
    backend: Literal["sim", "device"] = "sim"
    # Seconds that one program may spend in the compiler.
    compile_timeout: float = 60.0
    # Emitted calls that may stay unmodelled; cases that use one count as not compared:
    # they are `unsupported`, with a symptom that starts with "waived".
    waived_calls: frozenset[str] = frozenset()
    # The optimiser passes under test, for targets that let the user choose them.
    passes: tuple[str, ...] = ()
    # Which device this session owns, how long one case may run on it, and how to reset it.
    device_id: int = 0
    device_timeout: float = 120.0
    reset_command: tuple[str, ...] = ()


@dataclass(frozen=True)
class Explanation:
    """What a report says beyond the judgement. Each part is empty where a target has none."""

    title: str
    expected: str = ""
    # The command that shows the bug, with {file} for the reproducer's name.
    command: str = ""
    first_bad_pass: str = ""
    # A test for upstream's suite, which was seen to fail on this compiler.
    regression_test: str = ""
    regression_test_suffix: str = ".mlir"
    timeline: tuple[BufferEvent, ...] = field(default=(), repr=False)
    # The lines at fault in each listing, by its name, where it took a search to find them.
    marked: tuple[tuple[str, tuple[int, ...]], ...] = ()


class Session(ABC, Generic[P]):
    """A warm compiler and a backend, for one process. It outlives compiler aborts and hangs."""

    @property
    @abstractmethod
    def version(self) -> str:
        """For reports only: no verdict may depend on it."""

    @property
    def build(self) -> str:
        """A digest of the compiler's content, to tell one build from the next at the same path."""
        return ""

    def missing_features(self) -> frozenset[str]:
        """The features that this compiler lacks, found by probing it."""
        return frozenset()

    @abstractmethod
    def judge(self, programs: Sequence[P]) -> list[Judgement]:
        """One judgement for each program. Batches of about 16 cost least a program."""

    @abstractmethod
    def check(self, path: Path) -> list[tuple[P | None, Judgement]]:
        """Judge each program in a user's file, as written. None where it could not be read."""

    @abstractmethod
    def explain(self, program: P, judgement: Judgement) -> Explanation:
        """Describe a reduced failure. May take seconds."""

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

    @abstractmethod
    def prepare(self, setup: Setup, progress: Progress) -> None:
        """Install the compiler if need be, or raise SetupError. Called before any `open`."""

    @abstractmethod
    def open(self, setup: Setup) -> Session[P]: ...

    @abstractmethod
    def generate(self, choices: Choices, steering: Steering) -> P:
        """A random program that the steering allows."""

    def mutate(self, program: P, choices: Choices, steering: Steering) -> P | None:
        """A valid neighbour of a program that the steering allows, if one was found."""
        return None

    @abstractmethod
    def dumps(self, program: P) -> str:
        """The stored form: a file that shows the program to its compiler with nothing of ours."""

    @abstractmethod
    def loads(self, text: str) -> P:
        """The inverse of `dumps`, which runs nothing. Raises ValueError with the cause."""

    @abstractmethod
    def features(self, program: P) -> frozenset[str]: ...

    @abstractmethod
    def trigger(self, program: P) -> frozenset[str]:
        """The features that set a reduced program apart: the likely trigger of its bug."""

    @abstractmethod
    def smaller(self, program: P) -> Iterator[P]:
        """Strictly simpler programs of the same class, boldest first, all of them valid."""

    def smaller_from(self, program: P, start: int) -> Iterator[tuple[int, P]]:
        """`smaller`, numbered in rising order, from a number on. Override it to skip cheaply."""
        return islice(enumerate(self.smaller(program)), start, None)

    @abstractmethod
    def size(self, program: P) -> int:
        """The number of statements or operations."""

    def tidy(self, program: P) -> P:
        """The same program with plain names."""
        return program

    def option_variants(self, program: P) -> Mapping[str, P]:
        """The same program under each other compiler option, by that option's spelling."""
        return {}
