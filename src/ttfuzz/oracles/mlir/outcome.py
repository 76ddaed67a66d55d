"""How one run of a tool ended, and the judgements that follow from that alone."""

import re
from dataclasses import dataclass

from ttfuzz.oracles.verdict import NOTHING_TO_COMPARE, Judgement, Listing, Verdict
from ttfuzz.reference.mlir.ir import Invalid, Unjudgeable

_ABORT = re.compile(
    r"^(Stack dump:|Traceback \(most recent call last\):|LLVM ERROR:)", re.MULTILINE
)
_MAX_LISTING = 20_000


@dataclass(frozen=True)
class Outcome:
    # None after the time limit; negative after a signal.
    status: int | None
    stdout: str
    stderr: str

    @property
    def succeeded(self) -> bool:
        return self.status == 0

    @property
    def errors(self) -> list[str]:
        return re.findall(r"\berror: (.*)", self.stderr)

    @property
    def message(self) -> str:
        lines = self.errors or re.findall(r"Assertion .*|LLVM ERROR.*", self.stderr)
        if not lines and "Stack dump" in self.stderr:
            running = re.findall(r"Running pass [\"'](.*?)[\"'] on", self.stderr)
            return f"it crashed in the pass {running[-1]}" if running else "it crashed"
        lines = lines or self.stderr.strip().splitlines()[-1:]
        return lines[0].strip() if lines else f"exit status {self.status} and no message"

    def judged(self, verdict: Verdict, detail: str, symptom: str) -> Judgement:
        """With the diagnostics if it is a bug, and with the refusal if there was one."""
        listing = Listing("diagnostics", "text", self.stderr[:_MAX_LISTING])
        listings = (listing,) if self.stderr and verdict.is_bug else ()
        refused = "" if self.succeeded or verdict is Verdict.CRASH else self.message
        return Judgement(verdict, detail, symptom, listings=listings, refusal=refused)


def symptom_of(message: str) -> str:
    """A diagnostic without what changes while a program shrinks."""
    return re.sub(r"(tensor|memref)<[^>]*>|\S*/\S+|[%@][\w#]+|\b(0x)?\d\w*", "_", message)[:160]


def abnormal_end(outcome: Outcome, stage: str) -> Judgement | None:
    if outcome.status is None:
        return Judgement(Verdict.CRASH, f"{stage} ran past the time limit", f"{stage} does not end")
    # A shell wrapper reports a signal as 128 and its number.
    if not 0 <= outcome.status < 128 or _ABORT.search(outcome.stderr):
        cause = re.search(r"Assertion .*|LLVM ERROR.*|^\w+Error\b.*", outcome.stderr, re.MULTILINE)
        detail = f"{stage} crashed: {cause[0] if cause else f'exit status {outcome.status}'}"
        symptom = f"{stage} crashed" + (f": {symptom_of(cause[0])}" if cause else "")
        return outcome.judged(Verdict.CRASH, detail, symptom)
    return None


def failure(outcome: Outcome, stage: str) -> Judgement | None:
    """What is wrong, if a stage that had to accept its input did not."""
    if outcome.succeeded:
        return None
    return abnormal_end(outcome, stage) or outcome.judged(
        Verdict.WRONG_REJECT,
        f"{stage} rejected a valid program: {outcome.message}",
        f"{stage} rejected: {symptom_of(outcome.message)}",
    )


def nothing_to_compare(reason: str) -> Judgement:
    return Judgement(
        Verdict.UNSUPPORTED, f"there is nothing to compare: {reason}", NOTHING_TO_COMPARE
    )


def refusal(error: Unjudgeable) -> Judgement:
    verdict = Verdict.INVALID if isinstance(error, Invalid) else Verdict.UNSUPPORTED
    return Judgement(verdict, str(error), symptom_of(str(error)))
