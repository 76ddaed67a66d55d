"""The jobs that decide what a failure is: a fluke, a repeat, or a finding."""

import heapq
import textwrap
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import islice
from typing import Any

from ttfuzz.harness.engine import flakiness, refusals
from ttfuzz.harness.engine.case import Case, case_of
from ttfuzz.harness.engine.context import WorkerContext
from ttfuzz.harness.engine.flakiness import Dismissal
from ttfuzz.harness.engine.reducer import Reducer
from ttfuzz.harness.engine.strangers import assess_in_pass, in_another_pass
from ttfuzz.harness.engine.suspects import with_suspects
from ttfuzz.harness.engine.write_up import is_right, passing_neighbours, written_up
from ttfuzz.harness.records.causes import Cause, kind_of, same_kind
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.support import storage
from ttfuzz.harness.targets.interface import Explanation, Target
from ttfuzz.oracles.verdict import Verdict

# The check for a hidden bug runs on every repeat, so it has to stay cheap.
_VARIANTS, _FREE_ENOUGH, _CANDIDATES_A_STEP, _SECONDS_A_STEP, _STEPS = 3, 6, 200, 0.4, 4
# Each step of reducing a failure that comes only at times costs many tries.
_SECONDS_FOR_A_FLAKY_ONE = 30.0


@dataclass(frozen=True)
class UnderTest:
    """What was under test, as each finding records it."""

    target: str
    suffix: str
    compiler: str
    compiler_version: str
    baseline: str | None = None
    build: str = ""


def unreduced(under_test: UnderTest, case: Case) -> Finding:
    judgement = case.judgement
    kind = kind_of(judgement.verdict, judgement.symptom)
    name = storage.short_hash(
        under_test.target, under_test.compiler, under_test.baseline, kind, judgement.symptom
    )
    if case.repeated and case.repeated[0] < case.repeated[1]:
        name += "-flaky"
    first_line = judgement.detail.strip().partition("\n")[0]
    return Finding(
        id=f"unreduced-{name}",
        **asdict(under_test),
        baseline_lacks=case.assessment.baseline_lacks,
        verdict=judgement.verdict,
        symptom=judgement.symptom,
        detail=judgement.detail,
        refusal=refusals.diagnostic(judgement),
        cause_unknown=judgement.cause_unknown,
        repeated=case.repeated,
        explanation=Explanation(textwrap.shorten(first_line or kind, 120, placeholder=" ...")),
        source=case.source,
        listings=judgement.listings,
        features=tuple(sorted(case.features)),
        reduction="none",
        size=case.size,
        original_size=case.size,
        origin=case.origin,
    )


def rerun(context: WorkerContext, case: Case) -> Case | Dismissal:
    """The case with how often it fails, or why it is no finding."""
    outcome = flakiness.count_repeats(context, case.program(), case.judgement)
    return outcome if isinstance(outcome, Dismissal) else replace(case, repeated=outcome)


def dismiss_or_investigate(
    context: WorkerContext, case: Case, **arguments: Any
) -> Finding | Dismissal | None:
    """`investigate` for a campaign, where having failed once is evidence enough."""
    confirmed = case if case.repeated else rerun(context, case)
    if isinstance(confirmed, Dismissal):
        return confirmed
    return investigate(context, case=confirmed, **arguments)


def find_hidden(context: WorkerContext, case: Case, causes: Sequence[Cause]) -> Case | None:
    """A repeat that goes wrong in a pass of its own, or a part of it that has lost its excuse."""
    if case.judgement.verdict is Verdict.WRONG_ACCEPT:
        return None  # It breaks one rule, and was never run.
    if stranger := in_another_pass(context, case, causes):
        return stranger
    excuses = [t for c in causes if c.could_give(case.judgement) for t in c.triggers if t]
    variants = _without_triggers(context.target, case.program(), excuses)
    for variant, assessment in zip(variants, context.assess(variants), strict=True):
        if assessment.is_failure:
            hidden = case_of(context.target, variant, case.origin, assessment)
            if not any(map(hidden.is_explained_by, causes)):
                return hidden
    return None


def _without_triggers(
    target: Target[Any], program: Any, triggers: Sequence[frozenset[str]]
) -> list[Any]:
    def count(features: frozenset[str]) -> int:
        return sum(trigger <= features for trigger in triggers)

    left = count(target.features(program))
    for _ in range(_STEPS if left else 0):
        counts, deadline = {}, time.monotonic() + _SECONDS_A_STEP
        # The largest ones tend to make the same cut, so the other features must differ too.
        free: dict[frozenset[str], Any] = {}
        for candidate in islice(target.smaller(program), _CANDIDATES_A_STEP):
            features = target.features(candidate)
            counts[candidate] = count(features)
            if not counts[candidate]:
                free[features] = max(free.get(features, candidate), candidate, key=target.size)
            if len(free) == _FREE_ENOUGH or time.monotonic() > deadline:
                break
        if free:
            return heapq.nlargest(_VARIANTS, free.values(), key=target.size)
        if fewer := [candidate for candidate in counts if counts[candidate] < left]:
            program = max(fewer, key=target.size)
        elif counts:
            # The trigger is there more than once: cut about a third away and look again.
            aim = target.size(program) * 2 / 3
            program = min(counts, key=lambda candidate: abs(target.size(candidate) - aim))
        else:
            break
        left = counts[program]
    return []


def investigate(
    context: WorkerContext,
    under_test: UnderTest,
    case: Case,
    causes: Sequence[Cause],
    earlier: Sequence[Finding],
    seconds: float,
) -> Finding | Dismissal | None:
    """Rerun, reduce and describe a failure, reporting the best finding so far at each step.

    None means that a case that had not been rerun did not fail again.
    """
    began, target = time.monotonic(), context.target
    if case.repeated is None:
        confirmed = rerun(context, case)
        if isinstance(confirmed, Dismissal) or (confirmed.repeated or (1,))[0] == 1:
            return None
        case = confirmed
    as_found = unreduced(under_test, case)
    assess = None
    if as_found.is_flaky and as_found.repeated:
        if any(other.same_cause(as_found) for other in earlier):
            return as_found
        rate = as_found.repeated[0] / as_found.repeated[1]
        assess = partial(flakiness.assess_with_retries, context, case.judgement, rate)
        seconds = min(seconds, _SECONDS_FOR_A_FLAKY_ONE)
    elif case.judgement.first_bad_pass:
        assess = partial(assess_in_pass, context, case.judgement.first_bad_pass)
    triggers = [trigger for cause in causes for trigger in cause.triggers]
    reducer = Reducer(context, case.program(), case.judgement, triggers, began + seconds, assess)
    context.report(as_found)

    def draft(
        program: Any,
        cures: tuple[str, ...] | None = None,
        bad_pass: str = case.judgement.first_bad_pass,
    ) -> Finding:
        best = case_of(target, program, case.origin, reducer.assessed.get(program, case.assessment))
        finding = unreduced(under_test, replace(best, repeated=case.repeated))
        trigger = _trigger(target, program, case)
        identity: tuple[object, ...]
        identity = (
            under_test.target,
            under_test.compiler,
            under_test.baseline,
            finding.kind,
            trigger,
        )
        identity += ("flaky",) * finding.is_flaky + ("unknown",) * finding.cause_unknown
        identity += (bad_pass,) * bool(bad_pass)
        return finding.model_copy(
            update={
                "id": storage.short_hash(*identity, cures, "" if trigger else finding.symptom),
                "source": target.reproducer(program),
                "explanation": replace(finding.explanation, first_bad_pass=bad_pass),
                "trigger": trigger,
                "cures": cures,
                "reduction": "complete" if reducer.complete else "partial",
                "original_size": case.size,
                "reduction_seconds": round(time.monotonic() - began, 1),
                "reduction_judgements": len(reducer.assessed),
            }
        )

    for _ in reducer.steps():
        context.report(draft(reducer.best))
    if _is_older_than_its_feature(target, reducer, case):
        return Dismissal("it does not need what the baseline lacks", on_baseline_too=True)
    if reducer.best not in reducer.assessed and not reducer.complete:
        return as_found
    if as_found.is_flaky:
        # Options, twins and passes would each be tried once, and one try says nothing here.
        return draft(reducer.best)

    # The last rerun is of the very program that the report will show.
    program = target.tidy(reducer.best)
    (tidied,) = context.assess([program])
    if reducer.keeps_failure(tidied):
        reducer.assessed[program] = tidied
    else:
        program = reducer.best
        if not reducer.keeps_failure(context.assess([program])[0]):
            return as_found

    variants = target.option_variants(program)
    judged = zip(variants, context.judge_all(list(variants.values())), strict=True)
    cures = {option: variants[option] for option, j in judged if is_right(j, case.judgement)}
    finding = draft(program, tuple(sorted(cures)), context.session().first_bad_pass(program))
    if any(other.same_cause(finding) and other.rank() <= finding.rank() for other in earlier):
        return finding
    judgement = reducer.assessed.get(program, case.assessment).judgement
    passing = passing_neighbours(context, reducer, program, cures)
    finding = written_up(context, finding, program, judgement, passing, cures)
    context.report(finding)
    explanation = with_suspects(context, reducer, program, passing, finding.explanation)
    return finding.model_copy(update={"explanation": explanation})


def _is_older_than_its_feature(target: Target[Any], reducer: Reducer, case: Case) -> bool:
    """Whether both compilers fail alike once the feature that the baseline lacks is cut away."""
    if not reducer.assessed.get(reducer.best, case.assessment).baseline_lacks:
        return False
    return any(
        each.baseline is not None
        and same_kind(each.judgement, reducer.judgement)
        and same_kind(each.baseline, reducer.judgement)
        for candidate in islice(target.smaller(reducer.best), _CANDIDATES_A_STEP)
        if (each := reducer.assessed.get(candidate))
    )


def _trigger(target: Target[Any], reduced: Any, case: Case) -> tuple[str, ...]:
    trigger = target.trigger(reduced)
    if not case.judgement.verdict.is_miscompile:
        # The symptom says that it is still the same bug, so it needs nothing that was gained.
        trigger = trigger & case.features or trigger
    return tuple(sorted(trigger))
