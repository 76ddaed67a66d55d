"""What the baseline did with a program that fails, and how much that weighs."""

from enum import StrEnum

from ttfuzz.oracles.verdict import DECLINED, RIGHTLY_REJECTED, Judgement, Verdict


class OnBaseline(StrEnum):
    RIGHT = "right"
    RAN = "ran"
    RIGHTLY_REFUSED = "rightly-refused"
    DECLINED = "declined"
    WRONGLY_REFUSED = "wrongly-refused"
    CRASHED = "crashed"
    LACKED = "lacked"
    NOT_ASKED = "not-asked"

    @classmethod
    def of(cls, baseline: Judgement | None, stops: Verdict | None, lacks: bool) -> "OnBaseline":
        """`baseline` is sound, or else the failure would be no regression."""
        if lacks:
            return cls.LACKED
        if stops:
            return cls.CRASHED if stops is Verdict.CRASH else cls.WRONGLY_REFUSED
        if baseline is None:
            return cls.NOT_ASKED
        if baseline.symptom == RIGHTLY_REJECTED:
            return cls.RIGHTLY_REFUSED
        if baseline.refusal or baseline.symptom == DECLINED:
            return cls.DECLINED
        return cls.RIGHT if baseline.compared else cls.RAN

    @property
    def is_lesser(self) -> bool:
        """Whether the program was of no use on the baseline either, so that less is lost."""
        return self not in (OnBaseline.RIGHT, OnBaseline.RAN, OnBaseline.NOT_ASKED)

    @property
    def words(self) -> str:
        """To follow "The baseline"."""
        return {
            OnBaseline.RIGHT: "compiles it, and the result is right",
            OnBaseline.RAN: "compiles it with no fault, but there is no result to compare",
            OnBaseline.RIGHTLY_REFUSED: "refuses it, as it must",
            OnBaseline.DECLINED: "declines it, as it may",
            OnBaseline.WRONGLY_REFUSED: "wrongly refuses it",
            OnBaseline.CRASHED: "crashes on it",
            OnBaseline.LACKED: "lacks",
            OnBaseline.NOT_ASKED: "was not asked about it",
        }[self]
