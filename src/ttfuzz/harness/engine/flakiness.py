"""Whether a compiler does the same every time, and whose fault it is when it does not.

A failure that does not repeat is still the compiler's, unless something shows that it was this
machine's, or that the baseline fails at random in the same way.
"""

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ttfuzz.harness.engine.context import Assessment, WorkerContext
from ttfuzz.harness.records.causes import UNSTABLE, kind_of, same_kind
from ttfuzz.oracles.verdict import Judgement, Listing, Verdict

# Copies of a program that are judged together: on the simulator, and on a device.
_ROUND, _ROUND_ON_DEVICE = 8, 2
# Rounds to see how often a failure comes. Twelve miss one in ten less than once in 20,000 times.
_ROUNDS_TO_COUNT, ROUNDS_TO_RULE_OUT = 4, 12
# A busy machine, or one short of memory, can do these to a sound compiler.
_OUTSIDE_CAUSES = ("compiler-timeout", "SIGKILL")


@dataclass(frozen=True)
class Dismissal:
    """Why a failure is no finding."""

    reason: str
    on_baseline_too: bool = False


def may_be_outside(judgement: Judgement) -> bool:
    said = f"{judgement.symptom} {judgement.detail}"
    return judgement.verdict.is_bug and any(cause in said for cause in _OUTSIDE_CAUSES)


def _unless_unstable(usual: Judgement, other: Judgement) -> Judgement:
    """`other`, unless both passed and the compiler made something else of the program."""
    outputs = _output(usual), _output(other)
    if not all(outputs) or outputs[0] == outputs[1]:
        return other
    lines = difflib.unified_diff(_lines(usual), _lines(other), "one", "other", lineterm="")
    return unstable(outputs, "\n".join(lines), other.listings)


def unstable(outputs: Sequence[str], diff: str, listings: Sequence[Listing] = ()) -> Judgement:
    detail = f"two compilations of this program gave different output ({' and '.join(outputs)})"
    shown = (Listing("difference", "diff", diff), *listings) if diff else ()
    return Judgement(Verdict.CRASH, detail, UNSTABLE, listings=shown)


def _output(judgement: Judgement) -> str:
    if not judgement.is_sound:
        return ""
    return judgement.output or ("a refusal" if judgement.refusal else "")


def _lines(judgement: Judgement) -> list[str]:
    return "\n".join([*(each.text for each in judgement.listings), judgement.refusal]).splitlines()


def _round(context: WorkerContext, program: Any, on_baseline: bool = False) -> list[Judgement]:
    copies = _ROUND_ON_DEVICE if context.on_device else _ROUND
    judgements = context.judge_all([program] * copies, on_baseline)
    counts = Counter(filter(None, map(_output, judgements)))
    usual = max(judgements, key=lambda judgement: counts[_output(judgement)])
    return [_unless_unstable(usual, judgement) for judgement in judgements]


def _tries(context: WorkerContext, program: Any, rounds: int) -> Iterator[list[Assessment]]:
    for _ in range(rounds):
        judgements = _round(context, program)
        yield context.consult_baseline([program] * len(judgements), judgements)


def first_bug(context: WorkerContext, program: Any, on_baseline: bool) -> Judgement:
    """For a program that is known to fail only at times."""
    for _ in range(ROUNDS_TO_RULE_OUT):
        judgements = _round(context, program, on_baseline)
        if bug := next((j for j in judgements if j.verdict.is_bug), None):
            return bug
    return judgements[0]


def seek_failure(
    context: WorkerContext, program: Any, rounds: int, like: Judgement | None = None
) -> Assessment:
    """The first failure in so many rounds, of the given kind if there is one. Else the last try."""
    for assessments in _tries(context, program, rounds):
        for each in assessments:
            if each.is_failure and (like is None or same_kind(each.judgement, like)):
                return each
    return assessments[-1]


def assess_with_retries(
    context: WorkerContext, like: Judgement, rate: float, programs: Sequence[Any]
) -> list[Assessment]:
    """For reducing: each program gets the tries in which the failure would come about twice."""
    rounds = min(_ROUNDS_TO_COUNT, max(1, round(2 / rate / _ROUND)))
    return [seek_failure(context, program, rounds, like) for program in programs]


def count_repeats(
    context: WorkerContext, program: Any, failure: Judgement
) -> tuple[int, int] | Dismissal:
    """How many times a failure came in how many tries, the first sighting included."""
    if may_be_outside(failure):
        tries = _until_it_repeats(context, program)
    else:
        rounds = _tries(context, program, _ROUNDS_TO_COUNT)
        tries = next(rounds)
        if not all(same_kind(each.judgement, failure) for each in tries):
            tries += [each for assessments in rounds for each in assessments]
    bugs = [each for each in tries if each.judgement.verdict.is_bug]
    again = [each for each in bugs if same_kind(each.judgement, failure)]
    if any(not each.is_failure and not _unlucky(each.baseline) for each in again):
        return Dismissal("the baseline does not always pass it either", on_baseline_too=True)
    if reason := _machines_fault(context, failure, [each.judgement for each in tries], bool(again)):
        return Dismissal(reason)
    if failure.symptom != UNSTABLE and len(bugs) == len(tries):
        # It fails every time, if not always in the same words.
        return len(tries) + 1, len(tries) + 1
    has_a_say = context.baseline and not context.baseline_lacks(program)
    if has_a_say and _baseline_is_as_unsteady(context, program, failure):
        return Dismissal("the baseline fails at random in the same way", on_baseline_too=True)
    return len(again) + 1, len(tries) + 1


def _until_it_repeats(context: WorkerContext, program: Any) -> list[Assessment]:
    """One at a time, since each repeat may cost the whole timeout."""
    tries: list[Assessment] = []
    while len(tries) < _ROUND * _ROUNDS_TO_COUNT:
        tries += context.assess([program])
        if tries[-1].judgement.verdict.is_bug:
            break
    return tries


def _unlucky(baseline: Judgement | None) -> bool:
    return baseline is not None and may_be_outside(baseline)


def _machines_fault(
    context: WorkerContext, failure: Judgement, tries: Sequence[Judgement], repeated: bool
) -> str:
    if may_be_outside(failure) and not repeated:
        return "a timeout or a kill that did not repeat"
    # A chip may well get the same code right only at times.
    outputs = {each.output for each in tries if each.is_sound and each.output}
    if failure.output in outputs and not context.on_device:
        return "the same output of the compiler was also judged right"
    return ""


def _baseline_is_as_unsteady(context: WorkerContext, program: Any, failure: Judgement) -> bool:
    """Once is enough for a whole run: asking anew for each failure would miss sooner or later."""
    seen = context.unsteady_on_baseline

    def shared() -> bool:
        # Refusing at random shows on the baseline as output that differs.
        vague = failure.symptom == UNSTABLE or failure.verdict is Verdict.WRONG_REJECT
        return kind_of(failure.verdict, failure.symptom) in seen or (vague and bool(seen))

    for _ in range(ROUNDS_TO_RULE_OUT):
        if shared():
            return True
        judgements = _round(context, program, on_baseline=True)
        seen.update(kind_of(j.verdict, j.symptom) for j in judgements if j.verdict.is_bug)
    return shared()


def recompile(
    context: WorkerContext,
    programs: Sequence[Any],
    judgements: Sequence[Judgement],
    chosen: Sequence[bool],
) -> list[Judgement]:
    """The judgements, but for chosen programs that passed and then fare otherwise."""
    results = list(judgements)
    places = [i for i, wanted in enumerate(chosen) if wanted and _output(judgements[i])]
    for i, second in zip(places, context.judge([programs[i] for i in places]), strict=True):
        if (second := _unless_unstable(judgements[i], second)).verdict.is_bug:
            results[i] = replace(second, emitted=judgements[i].emitted)
    return results
