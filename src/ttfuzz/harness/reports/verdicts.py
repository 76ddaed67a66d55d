"""A file's verdict, with that of each program in it, for the terminal and as JSON."""

from collections.abc import Iterator

from ttfuzz.harness.reports.terminal import say
from ttfuzz.oracles.verdict import Judgement, Verdict

_FIELDS = ("verdict", "detail", "symptom", "compared", "warnings", "evidence", "refusal", "blame")


def of_file(judgement: Judgement) -> dict[str, object]:
    calls = [{"subject": part.subject} | _fields(part) for part in _programs(judgement)]
    return _fields(judgement) | {"judged": _judged(judgement), "calls": calls}


def print_file(label: str, judgement: Judgement) -> None:
    verdict, programs = judgement.verdict, _programs(judgement)
    say(f"{label}: {verdict}", _style(verdict))
    if len(judgement.parts) <= 1:
        for line in _lines(judgement):
            say(f"    {line}")
        return
    say(f"    {_judged(judgement)} of {len(programs)} judged:")
    for number, part in enumerate(judgement.parts, 1):
        subject = part.subject or (f"program {number}" if part in programs else "the rest")
        say(f"    {subject}: {part.verdict}", _style(part.verdict))
        for line in _lines(part):
            say(f"        {line}")


def _programs(judgement: Judgement) -> list[Judgement]:
    """Where programs are named, a part without a name is about the file around them."""
    return [part for part in judgement.parts if part.subject] or list(judgement.parts)


def _judged(judgement: Judgement) -> int:
    return sum(part.verdict.is_judged for part in judgement.parts)


def _fields(judgement: Judgement) -> dict[str, object]:
    return {name: getattr(judgement, name) for name in _FIELDS}


def _lines(judgement: Judgement) -> Iterator[str]:
    yield from judgement.detail.splitlines()
    if judgement.evidence:
        yield f"evidence: {judgement.evidence}"
    yield from (f"warning: {warning}" for warning in judgement.warnings)


def _style(verdict: Verdict) -> str:
    return "red" if verdict.is_bug else "green" if verdict is Verdict.PASS else "yellow"
