"""When two failures may be the same bug: they share their kind, a trigger and their pass."""

from dataclasses import dataclass

from ttfuzz.oracles.verdict import Judgement, Verdict

# For a bug whose message depends on the program around it.
ANY_SYMPTOM = "*"
# The symptom of a compiler that does not always make the same of one program.
UNSTABLE = "unstable-output"


def kind_of(verdict: Verdict, symptom: str) -> str:
    """What stays the same about a bug from one program to the next."""
    return "miscompile" if verdict.is_miscompile else f"{verdict}: {symptom}"


def same_kind(one: Judgement, other: Judgement) -> bool:
    kinds = {(kind_of(j.verdict, j.symptom), j.cause_unknown) for j in (one, other)}
    return len(kinds) == 1


@dataclass(frozen=True)
class Cause:
    """A known entry or an earlier finding, as far as it can explain a failure."""

    id: str
    verdict: Verdict
    symptom: str
    triggers: tuple[frozenset[str], ...]
    known: bool
    # Those in which it may go wrong. With none, it may be any.
    passes: frozenset[str] = frozenset()
    # The symptom that its reproducer shows, which counts even where any other would do.
    shown: str = ""
    # Whether it was seen only in a program that the baseline gives no code for.
    is_lesser: bool = False
    # The path of its reproducer, if `passes` may be what another ttfuzz, or a gate, made of that.
    reproducer: str = ""

    def could_give(self, judgement: Judgement) -> bool:
        if self.passes and judgement.first_bad_pass not in ("", *self.passes):
            return False
        if judgement.symptom == UNSTABLE and self.known and self.verdict.is_miscompile:
            # A pass that goes wrong need not do so in the same way twice.
            return True
        if self.symptom == ANY_SYMPTOM and not self.verdict.is_miscompile:
            return self.verdict == judgement.verdict
        if not all(self.triggers):
            # An empty trigger is in every program, so only the symptom is left to go by.
            return (self.verdict, self.symptom) == (judgement.verdict, judgement.symptom)
        return kind_of(self.verdict, self.symptom) == kind_of(judgement.verdict, judgement.symptom)

    def triggered_by(self, features: frozenset[str]) -> bool:
        return any(trigger <= features for trigger in self.triggers)

    def explains(self, features: frozenset[str], judgement: Judgement) -> bool:
        return self.triggered_by(features) and self.could_give(judgement)

    def likeness(self, features: frozenset[str]) -> float:
        """The largest share of any one trigger that the features hold."""
        return max(len(t & features) / len(t) if t else 1.0 for t in self.triggers)
