"""The verdict on a script that calls its operation several times, from those on its calls.

Each call is judged as the last of a script that ends there. One run of the whole script compiles
them all, so the compiler's cache has seen the calls before each.
"""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ttfuzz.harness.targets.kernel.outputs import digest_of_calls
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.language.call_sequence import each_call
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.meaning import meaning_or_none

_Judge = Callable[[Sequence[Kernel]], list[Judgement]]


def of_all_calls(kernel: Kernel, judgements: list[Judgement], judge: _Judge) -> Judgement:
    """`judgements` end with the first call that did not compile."""
    if not kernel.earlier_calls or not meaning_or_none(kernel):
        return judgements[0]
    calls, output = each_call(kernel), digest_of_calls([each.output for each in judgements])
    for position, judgement in enumerate(judgements):
        if judgement.is_sound and not judgement.refusal:
            judgement = _if_options_were_ignored(calls, judgements, position, judge) or judgement
        if not judgement.is_sound or judgement.refusal:
            detail = (
                f"call {position + 1} of {len(calls)}: {judgement.detail or judgement.evidence}"
            )
            return replace(judgement, detail=detail, output=output)
    last = judgements[-1]
    return replace(
        last,
        evidence=last.evidence and f"{last.evidence}, in the last of {len(calls)} calls",
        emitted=frozenset().union(*(judgement.emitted for judgement in judgements)),
        output=output,
        costs={m: max(each.costs.get(m, 0) for each in judgements) for m in last.costs},
    )


def _if_options_were_ignored(
    calls: list[Kernel], judgements: list[Judgement], position: int, judge: _Judge
) -> Judgement | None:
    """Options change no value, so only the code can show that a call got an earlier call's."""
    call, seen = calls[position], judgements[position]
    earlier = zip(calls[:position], judgements, strict=False)
    if any(other.options != call.options and j.output == seen.output for other, j in earlier):
        (alone,) = judge([call])
        if alone.output != seen.output:
            return with_stale_code(seen)
    return None


def with_stale_code(seen: Judgement) -> Judgement:
    detail = "it got the code of an earlier call with other options, and not its own"
    return replace(
        seen, verdict=Verdict.WRONG_VALUE, detail=detail, symptom="stale-code", evidence=""
    )
