"""What an oracle can conclude about one program."""

from dataclasses import dataclass, field
from enum import StrEnum

# The symptom of a pass that an illegal program earns by being refused.
RIGHTLY_REJECTED = "rightly rejected"


class Verdict(StrEnum):
    PASS = "pass"
    WRONG_VALUE = "wrong-value"
    HANG = "hang"
    PROTOCOL = "protocol"
    RACE = "race"
    CRASH = "crash"
    WRONG_ACCEPT = "wrong-accept"
    WRONG_REJECT = "wrong-reject"
    UNSUPPORTED = "unsupported"
    INVALID = "invalid"

    @property
    def is_judged(self) -> bool:
        return self not in (Verdict.UNSUPPORTED, Verdict.INVALID)

    @property
    def is_bug(self) -> bool:
        return self.is_judged and self is not Verdict.PASS

    @property
    def is_miscompile(self) -> bool:
        """One wrong translation can show as any of these, depending on the program around it."""
        return self in (Verdict.WRONG_VALUE, Verdict.HANG, Verdict.PROTOCOL, Verdict.RACE)


@dataclass(frozen=True)
class Listing:
    """One piece of compiler output, with the 1-based lines at fault."""

    name: str
    language: str
    text: str
    marked: tuple[int, ...] = ()


@dataclass(frozen=True)
class Judgement:
    verdict: Verdict
    # For people: what went wrong, or why the program was not judged.
    detail: str = ""
    # The kind of failure or of non-comparison, free of names, numbers and paths, so that it
    # stays the same while a program shrinks and can be counted across programs.
    symptom: str = ""
    # Whether compiled output was held against the reference; a rightful rejection was not.
    compared: bool = False
    # Names of the operations and call sequences seen in the compiler's output.
    emitted: frozenset[str] = frozenset()
    listings: tuple[Listing, ...] = field(default=(), repr=False)
    warnings: tuple[str, ...] = ()
