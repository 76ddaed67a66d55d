"""Refusals that are new since the baseline, and the settings' way to accept one."""

import re
from collections.abc import Iterable
from dataclasses import replace

from ttfuzz.oracles.verdict import DECLINED, RIGHTLY_REJECTED, Judgement, Listing, Verdict

# The symptom of a pass that rests on `accepted_refusals`, or on a shipped acceptance.
ACCEPTED = "accepted refusal"
# What differs from program to program: numbers, quoted names, types and places.
_PARTICULAR = re.compile(r"'[^']*'|`[^`]*`|\"[^\"]*\"|[(<{\[].*[)>}\]]|\S*\d\S*|[\x00-\x1f]")
# A shorter fragment would accept diagnostics that nobody has seen.
_SHORTEST_FRAGMENT = 12


def is_declined(judgement: Judgement) -> bool:
    """Refused, with a right to or perhaps with one. Only a baseline can say more."""
    if judgement.verdict is Verdict.UNSUPPORTED:
        return bool(judgement.refusal)
    return judgement.verdict is Verdict.PASS and judgement.symptom == DECLINED


def ran_right(judgement: Judgement) -> bool:
    refused = judgement.refusal or judgement.symptom in (DECLINED, RIGHTLY_REJECTED)
    return judgement.verdict is Verdict.PASS and not refused


def diagnostic(judgement: Judgement) -> str:
    """What the compiler said of a program that it should not have refused, if it did."""
    is_wrong = judgement.verdict is Verdict.WRONG_REJECT
    return (judgement.refusal or judgement.detail) if is_wrong else ""


def fragment(text: str) -> str:
    """The longest part of a diagnostic's first line that other programs would get too."""
    line = text.strip().partition("\n")[0].strip()
    longest = max((part.strip(" :;,.") for part in _PARTICULAR.split(line)), key=len)
    return longest if len(longest) >= _SHORTEST_FRAGMENT else line


def revised(
    judgement: Judgement,
    baseline: Judgement | None,
    accepted: Iterable[str] = (),
    deliberate: frozenset[str] = frozenset(),
) -> Judgement:
    """A compiler may decline a program only for as long as it has never compiled it rightly."""
    is_new = is_declined(judgement) and baseline is not None and ran_right(baseline)
    feature = next((each for each in judgement.declined_for if each in deliberate), None)
    if feature and (is_new or judgement.verdict is Verdict.UNSUPPORTED):
        why = f"it has {feature}, which newer compilers refuse on purpose, in these words"
        return _accepted(judgement, why, judgement.refusal)
    if is_new:
        said = judgement.refusal or judgement.detail
        judgement = replace(
            judgement,
            verdict=Verdict.WRONG_REJECT,
            detail=f"the baseline compiles this correctly, and it is now refused: {said}",
            symptom=f"newly refused: {re.sub(r'[0-9]+', 'N', fragment(said))}",
            evidence="",
            refusal=said,
            listings=judgement.listings or (Listing("compiler", "text", said),),
        )
    said = diagnostic(judgement)
    if said and (line := next((line for line in accepted if line in said), None)):
        return _accepted(judgement, f"the settings accept refusals that say {line!r}", said)
    return judgement


def _accepted(judgement: Judgement, why: str, said: str) -> Judgement:
    accepted = Judgement(Verdict.PASS, f"{why}: {said}", ACCEPTED, evidence=why, refusal=said)
    return replace(accepted, output=judgement.output, subject=judgement.subject)
