"""Causes for which a case cannot be judged, by the names under which the settings waive them."""

import re
from dataclasses import replace

from ttfuzz.harness.records.settings import Settings
from ttfuzz.oracles.verdict import Judgement

# Sessions, too, say that a case is waived by opening its symptom with this word.
WAIVED = "waived"
UNMODELLED = "unmodelled call: "
_PATH = re.compile(r"(?<!\w)(?:/[^\s/:,;'\"]+)+")
_NUMBER = re.compile(r"\b\d(?:\w|[,.]\d)*")


def name_of(symptom: str) -> str:
    """The same on every machine and for every program."""
    return " ".join(_NUMBER.sub("N", _PATH.sub("PATH", symptom)).split()) or "no cause given"


def causes_of(judgement: Judgement) -> frozenset[str]:
    """Each call that is not modelled is a cause of its own."""
    if judgement.is_sound or judgement.verdict.is_judged:
        return frozenset()
    if judgement.symptom.startswith(UNMODELLED):
        calls = judgement.symptom.removeprefix(UNMODELLED).split(", ")
        return frozenset(name_of(UNMODELLED + call) for call in calls)
    return frozenset({name_of(judgement.symptom)})


def unwaived(judgement: Judgement, settings: Settings) -> frozenset[str]:
    if judgement.symptom.startswith(WAIVED):
        return frozenset()
    calls = (UNMODELLED + call for call in settings.waived_calls)
    return causes_of(judgement) - set(map(name_of, (*settings.waived_causes, *calls)))


def is_waived(judgement: Judgement, settings: Settings) -> bool:
    is_open = causes_of(judgement) or judgement.symptom.startswith(WAIVED)
    return bool(is_open) and not unwaived(judgement, settings)


def marked(judgement: Judgement, settings: Settings) -> Judgement:
    """So that the reports say of a waived case that it is."""
    if not is_waived(judgement, settings) or judgement.symptom.startswith(WAIVED):
        return judgement
    return replace(judgement, symptom=f"{WAIVED}: {name_of(judgement.symptom)}")
