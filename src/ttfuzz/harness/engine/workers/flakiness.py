"""Whether a compiler does the same every time, and whose fault it is when it does not.

A failure that does not repeat is still the compiler's, unless something shows that it was this
machine's, or that the baseline fails at random in the same way.
"""

import difflib
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ttfuzz.harness.engine.workers.context import Assessment, WorkerContext
from ttfuzz.harness.records.causes import UNSTABLE, kind_of, same_kind
from ttfuzz.oracles.verdict import Judgement, Listing, Verdict

# Copies of a program that are judged together: on the simulator, and on a device.
_ROUND, _ROUND_ON_DEVICE = 8, 2
# Rounds to see how often a failure comes. Twelve miss one in ten less than once in 20,000 times.
_ROUNDS_TO_COUNT, ROUNDS_TO_RULE_OUT = 4, 12
# A failure that comes no more often in those could as well be missed in these.
SELDOM = 2
# A busy machine, or one short of memory, can do these to a sound compiler.
_OUTSIDE_CAUSES = ("compiler-timeout", "SIGKILL")


@dataclass(frozen=True)
class Dismissal:
    """Why a failure is no finding."""

    reason: str
    on_baseline_too: bool = False
    # Whether nothing clears the compiler either, so that the run has no answer.
    is_open: bool = False
    # The id of the known bug that it was shown to be.
    known_as: str = ""


def may_be_outside(judgement: Judgement) -> bool:
    said = f"{judgement.symptom} {judgement.detail}"
    return judgement.verdict.is_bug and any(cause in said for cause in _OUTSIDE_CAUSES)


def unless_unstable(usual: Judgement, other: Judgement) -> Judgement:
    """`other`, unless both passed and the compiler made something else of the program."""
    outputs = _output(usual), _output(other)
    if not all(outputs) or outputs[0] == outputs[1]:
        return other
    lines = difflib.unified_diff(_lines(usual), _lines(other), "one", "other", lineterm="")
    seeds = tuple(dict.fromkeys((*usual.hash_seeds, *other.hash_seeds)))
    return replace(unstable(outputs, "\n".join(lines), other.listings), hash_seeds=seeds)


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


def _copies(
    context: WorkerContext, program: Any, seeds: Sequence[int], on_baseline: bool = False
) -> list[Judgement]:
    """One round, shared among the seeds if there are any."""
    copies = (_ROUND_ON_DEVICE if context.on_device else _ROUND) // max(len(seeds), 1)
    judgements = []
    for seed in seeds or (None,):
        with context.under(seed):
            judgements += context.judge_all([program] * copies, on_baseline)
    return judgements


def _against_the_usual(judgements: Sequence[Judgement]) -> list[Judgement]:
    counts = Counter(filter(None, map(_output, judgements)))
    usual = max(judgements, key=lambda judgement: counts[_output(judgement)])
    return [unless_unstable(usual, judgement) for judgement in judgements]


def _tries(
    context: WorkerContext, program: Any, rounds: int, seeds: Sequence[int]
) -> Iterator[list[Assessment]]:
    for _ in range(rounds):
        judgements = _against_the_usual(_copies(context, program, seeds))
        with context.as_in(seeds):
            assessments = context.consult_baseline([program] * len(judgements), judgements)
        yield assessments


def _bugs_in_many_processes(
    context: WorkerContext, program: Any, seeds: Sequence[int], on_baseline: bool
) -> Iterator[list[Judgement]]:
    """Those seen so far, after a round under the given seeds and after each under a fresh one."""
    judgements: list[Judgement] = []
    for _ in range(ROUNDS_TO_RULE_OUT):
        judgements += _copies(context, program, seeds, on_baseline)
        yield [each for each in _against_the_usual(judgements) if each.verdict.is_bug]
        seeds = [context.seeds.fresh()]


def first_bug(
    context: WorkerContext, program: Any, seeds: Sequence[int] = (), on_baseline: bool = False
) -> Judgement | None:
    """For a program that has been seen to fail, so that one pass does not clear it."""
    rounds = _bugs_in_many_processes(context, program, seeds, on_baseline)
    return next((replace(bugs[0], varies=True) for bugs in rounds if bugs), None)


def _seek_failure(context: WorkerContext, program: Any, rounds: int, like: Judgement) -> Assessment:
    """The first failure of that kind in so many rounds. Else the last try."""
    for assessments in _tries(context, program, rounds, like.hash_seeds):
        for each in assessments:
            if each.is_failure and same_kind(each.judgement, like):
                return each
    return assessments[-1]


def assess_with_retries(
    context: WorkerContext, like: Judgement, rate: float, programs: Sequence[Any]
) -> list[Assessment]:
    """For reducing: each program gets the tries in which the failure would come about twice."""
    rounds = min(_ROUNDS_TO_COUNT, max(1, round(2 / rate / _ROUND)))
    return [_seek_failure(context, program, rounds, like) for program in programs]


def count_repeats(
    context: WorkerContext, program: Any, failure: Judgement
) -> tuple[int, int] | Dismissal:
    """How many times a failure came in how many tries, the first sighting included."""
    if may_be_outside(failure):
        with context.as_in(failure.hash_seeds):
            tries = _until_it_repeats(context, program)
    else:
        rounds = _tries(context, program, _ROUNDS_TO_COUNT, failure.hash_seeds)
        tries = next(rounds)
        if not all(same_kind(each.judgement, failure) for each in tries):
            tries += [each for assessments in rounds for each in assessments]
    bugs = [each for each in tries if each.judgement.verdict.is_bug]
    again = [each for each in bugs if same_kind(each.judgement, failure)]
    if any(not each.is_failure and not _unlucky(each.baseline) for each in again):
        return Dismissal("the baseline does not always pass it either", on_baseline_too=True)
    if reason := _machines_fault(context, failure, [each.judgement for each in tries], bool(again)):
        return Dismissal(reason)
    if failure.by_shortcut and not again:
        reason = "it came only with ttfuzz's shortcuts in the compiler, and did not come again"
        return Dismissal(reason, is_open=True)
    # It may fail every time under its seed, if not always in the same words.
    is_steady = failure.symptom != UNSTABLE and len(bugs) == len(tries)
    is_seldom = len(again) + 1 <= SELDOM
    if (failure.varies or not is_steady) and _baseline_is_as_unsteady(
        context, program, failure, is_seldom
    ):
        return Dismissal("the baseline fails at random in the same way", on_baseline_too=True)
    return len(tries if is_steady else again) + 1, len(tries) + 1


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


def _baseline_is_as_unsteady(
    context: WorkerContext, program: Any, failure: Judgement, is_seldom: bool = False
) -> bool:
    """On this program. What it did on others counts only where so many tries can show nothing."""
    if not context.baseline or context.baseline_lacks(program):
        return False
    seen, kind = context.unsteady_on_baseline, kind_of(failure.verdict, failure.symptom)
    if failure.symptom == UNSTABLE and kind in seen:
        return True
    for bugs in _bugs_in_many_processes(context, program, failure.hash_seeds, on_baseline=True):
        kinds = {kind_of(bug.verdict, bug.symptom) for bug in bugs}
        seen.update(kinds)
        # Refusing at random shows on the baseline as output that differs.
        is_vague = failure.symptom == UNSTABLE or failure.verdict is Verdict.WRONG_REJECT
        if kind in kinds or (is_vague and kinds):
            return True
    return is_seldom and kind in seen


def is_habit_of_baseline(context: WorkerContext, program: Any, seen: Judgement) -> bool:
    """Whether output varies as the baseline's does, which would otherwise fail most samples."""
    if seen.symptom != UNSTABLE or not context.baseline:
        return False
    is_habit = kind_of(seen.verdict, UNSTABLE) in context.unsteady_on_baseline
    # The first goes on to triage, so that the run counts it. The next must not wait for that.
    if not (context.baseline_was_searched or context.baseline_lacks(program)):
        context.baseline_was_searched = True
        if context.judge([program], on_baseline=True)[0].is_sound:
            _baseline_is_as_unsteady(context, program, seen)
    return is_habit
