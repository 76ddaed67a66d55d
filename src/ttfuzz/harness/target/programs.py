"""The roles of a target that need no compiler."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from itertools import islice
from typing import Generic, Self, TypeVar

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.options import Spellings
from ttfuzz.generators.steering import Steering
from ttfuzz.reference.kernel.analysis.structure import Structure

P = TypeVar("P")


class Describing(ABC, Generic[P]):
    """Writes and reads programs, and says what they contain."""

    suffix: str
    # Every feature that `features` can report; triggers are made of these.
    all_features: frozenset[str]
    # More that it can report and triggers can name, but that are never generated.
    ungenerated_features: frozenset[str] = frozenset()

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

    def knowing(self, features: frozenset[str]) -> Self:
        """One that also reports those of a known list's features that are patterns."""
        return self

    def has_trigger(self, text: str, trigger: Collection[str]) -> bool:
        """Whether a stored program has all of these features and patterns."""
        try:
            return self.knowing(frozenset(trigger)).features(self.loads(text)) >= {*trigger}
        except ValueError:
            return False

    def structures(self, program: P) -> Sequence[Structure]:
        """What a pattern is matched against. With none, triggers are made of features alone."""
        return ()

    @abstractmethod
    def size(self, program: P) -> int:
        """The number of statements or operations."""


class Generating(ABC, Generic[P]):
    """Makes programs: at random, in order, or from others."""

    # The sizes up to which it can number its small programs, for `fuzz --exhaust`.
    small_sizes: range = range(0)
    # Whether it has a `bundle`.
    has_bundles = False
    # How many cases `fuzz` makes of one generated program, itself included. See `variants`.
    variants_a_program = 1
    # Those that its programs can be for, each with a feature `arch:NAME`. Reports prefer the first.
    chips: tuple[str, ...] = ()

    @abstractmethod
    def generate(self, choices: Choices, steering: Steering) -> P:
        """A random program that the steering allows."""

    def variants(self, program: P, choices: Choices, steering: Steering) -> Iterator[P]:
        """Distinct ways to compile a program that must give its results, and so cost little."""
        return iter(())

    def motif(self, turn: int, choices: Choices, chips: Sequence[str]) -> P | None:
        """A program of many repeats, which a session judges by their `growth`. Kinds take turns."""
        return None

    def cut_to(self, program: P, size: int) -> P:
        """Such a program, with only so many repeats."""
        raise NotImplementedError

    def count_small(self, size: int) -> int:
        """How many small programs there are up to one of `small_sizes`."""
        return 0

    def small(self, size: int, number: int) -> P:
        """One of those. It is the same in every process."""
        raise IndexError(number)

    def bundle(self, choices: Choices) -> P:
        """Several small programs as one, which a gate aims at a change that they reach."""
        raise NotImplementedError

    def mutate(self, program: P, choices: Choices, steering: Steering) -> P | None:
        """A valid neighbour of a program that the steering allows, if one was found."""
        return None

    def splice(self, program: P, donor: P, choices: Choices, steering: Steering) -> P | None:
        """As `mutate`, with a part of another program put in."""
        return None

    def respelled(self, program: P, missing: frozenset[str]) -> P:
        """The same program with no missing feature, if it has another spelling."""
        return program

    def on_chip(self, program: P, chip: str) -> P | None:
        """The same source for one of `chips`. None if it does not fit there."""
        return None

    def option_variants(self, program: P) -> Mapping[str, P]:
        """The same program under other compiler options, by the spelling of what differs.

        Those that `Session.options` draws are added by way of `with_options`.
        """
        return {}

    def with_options(self, program: P, change: Callable[[Spellings], Spellings]) -> P:
        """The same program, with what `change` makes of the options that it is compiled under."""
        return program


class Reducing(ABC, Generic[P]):
    """Gives the neighbours of a failing program."""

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

    def tidy(self, program: P) -> P:
        """The same program with plain names."""
        return program

    @abstractmethod
    def trigger(self, program: P) -> frozenset[str]:
        """The features that set a reduced program apart: the likely trigger of its bug."""
