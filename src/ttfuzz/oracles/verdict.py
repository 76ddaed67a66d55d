"""What an oracle can conclude about one program."""

from dataclasses import dataclass, field, replace
from enum import StrEnum
from typing import Literal, TypeAlias

from ttfuzz.oracles.compilation import Compilation, CompiledKernel
from ttfuzz.oracles.costs import Costs

# The symptom of a pass that an illegal program earns by being refused.
RIGHTLY_REJECTED = "rightly rejected"
# The symptom of a pass that is a refusal of a program that may be declined.
DECLINED = "declined"
# The symptom of a program that compiled and ran to its end, and left nothing to compare.
NOTHING_TO_COMPARE = "nothing to compare"
# The symptom of a launch that was simulated, and that the reference was spared.
REPEATED = "a repeat of a large call, which was compared before"
NO_EVIDENCE = "no evidence for a pass"

Blame: TypeAlias = Literal["compiler", "kernel", "unknown"]


class Verdict(StrEnum):
    PASS = "pass"
    WRONG_VALUE = "wrong-value"
    HANG = "hang"
    PROTOCOL = "protocol"
    RACE = "race"
    CRASH = "crash"
    WRONG_ACCEPT = "wrong-accept"
    WRONG_REJECT = "wrong-reject"
    COSTLIER = "costlier"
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
class Series:
    """One measure of a program's cost, at rising sizes."""

    measure: str
    points: tuple[tuple[int, float], ...]
    # Whether the compiler was stopped at the last size, whose cost is then only a lower bound.
    is_cut_off: bool = False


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
    # What a pass rests on: the values that were compared, or why a refusal was due.
    evidence: str = ""
    # The error bounds of the elements that need not be exact, as a part of their size.
    bound: float = field(default=0.0, compare=False)
    # The compiler's diagnostic, if it refused the program.
    refusal: str = ""
    # The program's features whose documented diagnostic that is.
    declined_for: tuple[str, ...] = ()
    # A digest of what the compiler made of the program, to tell whether it does so every time.
    output: str = ""
    # What it made of a kernel. Of several calls, the one that the verdict is about.
    compilation: Compilation | None = field(default=None, repr=False, compare=False)
    # What that costs to run, if the session was set up to count. Of several calls, the most.
    costs: Costs = field(default_factory=dict, repr=False, compare=False)
    # With them, a digest of every bit of its tensors after the run.
    result: str = field(default="", repr=False, compare=False)
    # Whether a failure may be the program's own, because the reference cannot read the program.
    cause_unknown: bool = False
    # Whether the program is wrong as it is written, so that what was seen is its own doing.
    own_fault: bool = False
    # Which of a file's programs this is, such as "add, called at add.py:40".
    subject: str = ""
    # The chip that a file was judged for.
    arch: str = ""
    # For a whole file: the judgement of each of its programs, of which this is the worst.
    parts: tuple["Judgement", ...] = field(default=(), repr=False)
    # Where in a script the fault is, as "file:number", if that is known.
    line: str = ""
    # The pass or stage that goes wrong, once triage has looked for it.
    first_bad_pass: str = ""
    # For a program that was judged by how its costs grow: those, and first the one at fault.
    growth: tuple[Series, ...] = field(default=(), repr=False, compare=False)
    # The source of that program at the first size that did not compile, as an ordinary one.
    too_large: str = field(default="", repr=False, compare=False)
    # The PYTHONHASHSEED of the compiler's process, or of the two whose outputs differ.
    hash_seeds: tuple[int, ...] = field(default=(), compare=False)
    # Whether it was seen only on a compiler that was altered to be faster.
    by_shortcut: bool = field(default=False, compare=False)
    # Whether another process of the same compiler did not fail in this way.
    varies: bool = field(default=False, compare=False)
    # The sites of the compiler that compiling it reached, of those that were being watched.
    reached: frozenset[int] = field(default=frozenset(), repr=False, compare=False)

    def without_code(self) -> "Judgement":
        """Small enough to send and to keep by the thousand."""
        return replace(self, listings=(), compilation=None)

    @property
    def launch(self) -> CompiledKernel | None:
        return self.compilation if isinstance(self.compilation, CompiledKernel) else None

    @property
    def cpp(self) -> dict[str, str]:
        """By thread."""
        return {thread.name: thread.cpp for thread in self.launch.threads} if self.launch else {}

    @property
    def is_sound(self) -> bool:
        """Whether the compiler did no wrong, which is less than a pass: see `on_evidence`."""
        return self.verdict is Verdict.PASS or self.symptom == NOTHING_TO_COMPARE

    @property
    def blame(self) -> Blame | None:
        if self.verdict is Verdict.PASS:
            return None
        if self.verdict is Verdict.INVALID or self.own_fault:
            return "kernel"
        return "compiler" if self.verdict.is_bug and not self.cause_unknown else "unknown"


def on_evidence(judgement: Judgement) -> Judgement:
    """The one rule for a pass: it names its evidence. Every judgement goes through here."""
    if judgement.verdict is not Verdict.PASS or judgement.evidence:
        return judgement
    if judgement.compared:
        # A target written by a user need not say more than this.
        return replace(judgement, evidence="its output was compared with the reference")
    if judgement.symptom == RIGHTLY_REJECTED and judgement.detail:
        return replace(judgement, evidence=judgement.detail)
    return replace(
        judgement,
        verdict=Verdict.UNSUPPORTED,
        detail=judgement.detail or "nothing was compared, and no refusal was shown to be due",
        symptom=judgement.symptom or NO_EVIDENCE,
    )
