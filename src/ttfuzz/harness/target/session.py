"""The roles of a session: a compiler that one process has started and keeps ready."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from typing import Generic, TypeVar

from ttfuzz.harness.compilers.coverage.sites import Change, Function, Site, SiteMap
from ttfuzz.harness.compilers.options import Offer
from ttfuzz.harness.records.findings import Explanation, WriteUp
from ttfuzz.oracles.output import Output
from ttfuzz.oracles.verdict import Judgement

P = TypeVar("P")


class Judging(ABC, Generic[P]):
    """Gives verdicts. It outlives the compiler's aborts and hangs."""

    # Whether `use` changes anything.
    has_hash_seed = False

    def use(self, hash_seed: int, shortcuts: bool) -> None:
        """From now on, run the compiler with this seed, and if asked, altered so as to be faster.

        Until this is called, and whenever `shortcuts` is false, it runs as its users run it.
        """
        return

    @abstractmethod
    def judge(self, programs: Sequence[P]) -> list[Judgement]:
        """One judgement for each program. Batches of about 16 cost least a program."""

    def judge_if_other(self, program: P, output: str) -> Judgement | None:
        """Override it to give None, and spare the run, if the compiler makes that output again."""
        return self.judge([program])[0]

    def outputs(self, sources: Sequence[str]) -> list[Output] | None:
        """Only compile programs in the stored form, to tell those whose output has not changed.

        None if the same output would not imply the same verdict. It needs `build`, too.
        """
        return None

    def cpu_seconds(self, source: str) -> float | None:
        """What compiling a program in the stored form takes, with the compiler as users run it.

        None if it does not compile, or if that cannot be told.
        """
        return None

    def rough_seconds(self) -> Mapping[str, float]:
        """By source, what the latest compilations took, however they were altered or traced."""
        return {}

    @abstractmethod
    def close(self) -> None: ...


class Identifying(ABC):
    """Says which compiler this is, and what it lacks."""

    @property
    @abstractmethod
    def version(self) -> str:
        """For reports only: no verdict may depend on it."""

    @property
    def build(self) -> str:
        """A digest of the compiler's content, to tell one build from the next at the same path."""
        return ""

    @property
    def toolchain_digest(self) -> str:
        """Of what its output is built with, on which a verdict on that output depends too."""
        return ""

    @property
    def checks_assertions(self) -> bool:
        """If not, a program that no longer aborts it may still break the same assertion."""
        return True

    def missing_features(self) -> frozenset[str]:
        """The features that this compiler lacks, found by probing it."""
        return frozenset()

    def idle_features(self) -> frozenset[str]:
        """Those that it has, but that are not worth generating with the passes that it runs."""
        return frozenset()

    def runs_any(self, passes: Collection[str]) -> bool:
        """If not, a known bug of those passes is skipped: it can be neither live nor fixed."""
        return True

    def lacking(self, features: frozenset[str]) -> frozenset[str]:
        """Those of the features that this compiler lacks. Override it to probe only for them."""
        return features & self.missing_features()

    def options(self) -> Offer:
        """The options that this compiler takes, and which of them the settings have drawn."""
        return Offer()

    def require_other_than(self, baseline: "Identifying") -> None:
        """Raise SetupError if the two load the same files, so that a fault would be in both."""
        return


class Tracing(Generic[P]):
    """Says what of the compiler's own code a program reaches. By default, nothing is known."""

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

    def reach_among(self, programs: Sequence[P], sites: Collection[Site]) -> list[frozenset[Site]]:
        """As `reach`, but it may leave out the other sites, if that is quicker."""
        return self.reach(programs)

    def reach_in(self, program: P, passes: Collection[str]) -> frozenset[Site]:
        """The sites that those passes or stages may reach for a program, if that is known."""
        return frozenset()

    def change_from(self, baseline: "Tracing[P]") -> Change | None:
        """How this compiler differs from another. None if the target cannot tell."""
        return None


class Explaining(ABC, Generic[P]):
    """Says what went wrong, and where."""

    @abstractmethod
    def explain(self, program: P, judgement: Judgement) -> Explanation:
        """Describe a reduced failure. May take seconds."""

    def write_up(self, program: P, judgement: Judgement, passing: Sequence[P]) -> WriteUp[P]:
        """`explain`, given programs near this one that pass, the best twin first."""
        return WriteUp(self.explain(program, judgement))

    def against(self, baseline: "Explaining[P]", program: P, said: Explanation) -> Explanation:
        """Without the claims that a baseline which gets the program right shows to be untrue."""
        return said

    def first_bad_pass(self, program: P) -> str:
        """For a failing program, as its explanation would have it. Causes are told apart by it."""
        return ""

    def likely_bad_pass(self, program: P, likely: Collection[str]) -> str:
        """As `first_bad_pass`, but it may stop at one of these that turns right IR into wrong."""
        return self.first_bad_pass(program)
