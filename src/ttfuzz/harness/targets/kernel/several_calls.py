"""Judges a script that calls its operation several times, call by call.

A script's last call is what gets compiled, run and compared. So each call is judged as the last of
a script that ends there, and the compiler's cache sees all the calls before it.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import islice

from ttfuzz.harness.support import storage
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.calls import each_call, up_to_each_call
from ttfuzz.reference.kernel.meaning import meaning_or_none
from ttfuzz.reference.kernel.model import Kernel

_Judge = Callable[[Sequence[Kernel]], list[Judgement]]


def call_by_call(judge_last_calls: _Judge, kernels: Sequence[Kernel]) -> list[Judgement]:
    scripts = [up_to_each_call(each) if meaning_or_none(each) else [each] for each in kernels]
    judgements = iter(judge_last_calls([script for each in scripts for script in each]))
    return [
        _of_all(kernel, list(islice(judgements, len(each))), judge_last_calls)
        for kernel, each in zip(kernels, scripts, strict=True)
    ]


def _of_all(kernel: Kernel, judgements: list[Judgement], judge: _Judge) -> Judgement:
    if len(judgements) == 1:
        return judgements[0]
    calls = each_call(kernel)
    reached = frozenset().union(*(judgement.reached for judgement in judgements))
    for position, judgement in enumerate(judgements):
        if judgement.is_sound and not judgement.refusal:
            judgement = _if_options_were_ignored(calls, judgements, position, judge) or judgement
        # A refusal ends the script.
        if not judgement.is_sound or judgement.refusal:
            detail = (
                f"call {position + 1} of {len(calls)}: {judgement.detail or judgement.evidence}"
            )
            output = _output_of(judgements[: position + 1])
            return replace(judgement, detail=detail, reached=reached, output=output)
    last = judgements[-1]
    return replace(
        last,
        evidence=last.evidence and f"{last.evidence}, in the last of {len(calls)} calls",
        emitted=frozenset().union(*(judgement.emitted for judgement in judgements)),
        reached=reached,
        output=_output_of(judgements),
    )


def _output_of(judgements: list[Judgement]) -> str:
    """The verdict rests on every call, so the last one's digest alone must not stand for it."""
    outputs = [judgement.output for judgement in judgements]
    return storage.short_hash(outputs) if all(outputs) else ""


def _if_options_were_ignored(
    calls: list[Kernel], judgements: list[Judgement], position: int, judge: _Judge
) -> Judgement | None:
    """Options change no value, so only the code can show that a call got an earlier call's."""
    call, seen = calls[position], judgements[position]
    earlier = zip(calls[:position], judgements, strict=False)
    if any(other.options != call.options and j.output == seen.output for other, j in earlier):
        (alone,) = judge([call])
        if alone.output != seen.output:
            detail = "it got the code of an earlier call with other options, and not its own"
            return replace(
                seen, verdict=Verdict.WRONG_VALUE, detail=detail, symptom="stale-code", evidence=""
            )
    return None
