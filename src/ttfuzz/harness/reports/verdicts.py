"""A file's verdict, with that of each program in it, for the terminal and as JSON."""

from collections.abc import Iterator
from pathlib import Path

from ttfuzz.harness.escaping import log_lines
from ttfuzz.harness.reports.terminal import say, say_json
from ttfuzz.oracles.verdict import Judgement, Verdict

_FIELDS = ("verdict", "detail", "symptom", "compared", "warnings", "evidence", "refusal", "blame")


def show(label: str, judgement: Judgement, as_json: bool) -> None:
    verdict, programs = judgement.verdict, _programs(judgement)
    judged = sum(part.verdict.is_judged for part in judgement.parts)
    if as_json:
        calls = [{"subject": part.subject} | _fields(part) for part in programs]
        about = {"judged": judged, "calls": calls, "hash_seeds": judgement.hash_seeds}
        about["arch"] = judgement.arch or None
        say_json({"file": label, **_fields(judgement), **about})
        return
    say(f"{label}: {verdict}", _style(verdict))
    if len(judgement.parts) <= 1:
        for line in _lines(judgement, label):
            say(f"    {line}")
    else:
        _show_parts(label, judgement, judged)
    if judgement.arch not in ("", "blackhole"):
        say(f"    compiled for {judgement.arch.title()}")
    for seed in judgement.hash_seeds if verdict.is_bug else ():
        say(f"    compiled with PYTHONHASHSEED={seed}")


def _show_parts(label: str, judgement: Judgement, judged: int) -> None:
    programs = _programs(judgement)
    say(f"    {judged} of {len(programs)} judged:")
    for number, part in enumerate(judgement.parts, 1):
        subject = part.subject or (f"program {number}" if part in programs else "the rest")
        say(f"    {subject}: {part.verdict}", _style(part.verdict))
        for line in _lines(part, label):
            say(f"        {line}")


def _programs(judgement: Judgement) -> list[Judgement]:
    """Where programs are named, a part without a name is about the file around them."""
    return [part for part in judgement.parts if part.subject] or list(judgement.parts)


def _fields(judgement: Judgement) -> dict[str, object]:
    return {name: getattr(judgement, name) for name in _FIELDS} | {"line": judgement.line or None}


def _lines(judgement: Judgement, label: str) -> Iterator[str]:
    yield from log_lines(judgement.detail, Path(label))
    if judgement.line:
        yield f"at {judgement.line}"
    if judgement.evidence:
        yield f"evidence: {judgement.evidence}"
    yield from (f"warning: {warning}" for warning in judgement.warnings)


def _style(verdict: Verdict) -> str:
    return "red" if verdict.is_bug else "green" if verdict is Verdict.PASS else "yellow"
