"""A validator must reject a capture or an excess, for that reason. Others must compute right."""

import re
from collections.abc import Iterator, Sequence
from itertools import product

import numpy as np

from ttfuzz.oracles.mlir.outcome import Outcome, abnormal_end, failure
from ttfuzz.oracles.verdict import DECLINED, RIGHTLY_REJECTED, Judgement, Verdict
from ttfuzz.reference.mlir.printer import show
from ttfuzz.reference.mlir.tosa import REGION_NAMES, Capture, Example, Tensor
from ttfuzz.reference.mlir.tosa_levels import Excess

_is_about_isolation = re.compile(r"isolat|defined outside", re.IGNORECASE).search
_NAMES = [*REGION_NAMES, *(name for names in REGION_NAMES.values() for name in names)]


def errors_by_line(diagnostics: str) -> Iterator[tuple[int, str]]:
    """The errors about a split file, whose lines some versions count from the start of the part."""
    pattern = r"(?m)^(?:within split at .*?:(\d+) offset )?.*?:(\d+):\d+: error: (.*)"
    for part, line, message in re.findall(pattern, diagnostics):
        yield int(part or 1) + int(line) - 1, message


def _blamed(messages: Sequence[str], captures: Sequence[Capture]) -> Iterator[tuple[str, Capture]]:
    """The messages about isolation that name no operation or region that is innocent."""
    for message, capture in product(filter(_is_about_isolation, messages), captures):
        named = {name for name in _NAMES if f"'{name}'" in message}
        if named <= {capture.owner.name, capture.region}:
            yield message, capture


def judge_capture(captures: Sequence[Capture], outcome: Outcome, twin: Outcome | None) -> Judgement:
    """`twin` is the validation of the same program without its captures, if there is one."""
    if abnormal := abnormal_end(outcome, "validation"):
        return abnormal
    if outcome.succeeded:
        owner, region, user, value = captures[-1]
        return outcome.judged(
            Verdict.WRONG_ACCEPT,
            f"validation accepted a {owner.name} whose '{region}' region is not isolated: "
            f"`{show(user)}` uses %{value.number}, which is defined outside it",
            "accepted a region that is not isolated",
        )
    blamed = next(_blamed(outcome.errors, captures), None)
    # A complaint that the twin gets too is not caused by the capture.
    if blamed and not (twin and any(map(_is_about_isolation, twin.errors))):
        message, capture = blamed
        return Judgement(
            Verdict.PASS,
            f"{RIGHTLY_REJECTED}: {message}",
            RIGHTLY_REJECTED,
            evidence=f"the '{capture.region}' region of a {capture.owner.name} uses a value from "
            "outside it, and the validator refused it for that",
            refusal=message,
        )
    if twin and twin.succeeded:
        detail = "a captured value is rejected without naming the region that is not isolated"
        symptom = "rejected a capture for another reason"
        return outcome.judged(Verdict.WRONG_REJECT, f"{detail}: {outcome.message}", symptom)
    detail = f"it is rejected, perhaps not for the captured value: {outcome.message}"
    if twin:
        detail = f"it is rejected even without the captured value: {twin.message}"
    return outcome.judged(Verdict.UNSUPPORTED, detail, "another rejection hides the capture")


def _is_about(excess: Excess, message: str) -> bool:
    named = re.findall(r"MAX_[A-Z0-9_]+", message)
    return excess.limit in named if named else bool(re.search(r"\blevel\b", message, re.IGNORECASE))


def judge_limits(
    excesses: Sequence[Excess], outcome: Outcome, is_isolated: bool
) -> Judgement | None:
    """None if the level's limits do not settle it."""
    if not excesses:
        return None
    if abnormal := abnormal_end(outcome, "validation"):
        return abnormal
    certain = [excess for excess in excesses if excess.is_certain]
    for excess, message in product((*certain, *excesses), outcome.errors):
        if not outcome.succeeded and _is_about(excess, message):
            symptom = RIGHTLY_REJECTED if certain else DECLINED
            evidence = f"{excess}, and the validator refused it for that"
            detail = f"{symptom}: {message}"
            return Judgement(Verdict.PASS, detail, symptom, evidence=evidence, refusal=message)
    if not (certain and is_isolated):
        return None
    if outcome.succeeded:
        detail = f"validation accepted a function that level 8K forbids: {certain[0]}"
        symptom = f"accepted a function past {certain[0].limit}"
        return outcome.judged(Verdict.WRONG_ACCEPT, detail, symptom)
    detail = f"it is rejected, perhaps not because {certain[0]}: {outcome.message}"
    return outcome.judged(Verdict.UNSUPPORTED, detail, "another rejection hides the limit")


def judge_isolated(outcome: Outcome, ran: Judgement, excesses: Sequence[Excess] = ()) -> Judgement:
    """The judgement on a function with isolated regions, from its validation and its run.

    A later stage may refuse it for one of the `excesses`, even though the validator need not.
    """
    if ran.verdict is Verdict.WRONG_REJECT and excesses:
        why = "on the edge of a limit"
        ran = Judgement(Verdict.UNSUPPORTED, f"{ran.detail}, perhaps since {excesses[0]}", why)
    rejection = failure(outcome, "validation")
    # A validator that rejects too much must not hide what the later stages get wrong.
    if not rejection or ran.verdict.is_bug:
        return abnormal_end(outcome, "validation") or ran
    # Of a function that we cannot run, we know only that it is isolated.
    is_sure = ran.is_sound or rejection.verdict is not Verdict.WRONG_REJECT
    return rejection if is_sure or _is_about_isolation(outcome.message) else ran


def judge_values(
    examples: Sequence[Example], observed: Sequence[Sequence[Tensor]], executor: str
) -> Judgement:
    for example, results in zip(examples, observed, strict=True):
        for position, (want, got) in enumerate(zip(example.results, results, strict=True)):
            if not np.array_equal(want.ravel(), got.ravel()):
                inputs = ", ".join(str(tensor.tolist()) for tensor in example.inputs)
                given = f"on ({inputs}), " if inputs else ""
                shown = got.astype(bool) if want.dtype == bool and got.max(initial=0) <= 1 else got
                seen, due = shown.ravel().tolist(), want.ravel().tolist()
                detail = f"{given}result {position} is {seen} on {executor}; expected {due}"
                return Judgement(Verdict.WRONG_VALUE, detail, "wrong result", compared=True)
    values = sum(result.size for example in examples for result in example.results)
    evidence = (
        f"the validator accepted it, and its results on {executor} equal the reference's "
        f"(inputs: {len(examples)}, values: {values})"
    )
    return Judgement(Verdict.PASS, compared=True, evidence=evidence)
