"""The jobs that decide what a failure is: a fluke, a repeat, or a finding."""

import textwrap
import time
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from datetime import UTC, datetime
from functools import partial
from itertools import islice
from typing import Any

from ttfuzz.harness.compilers.coverage.sites import Change
from ttfuzz.harness.engine.triage import growth
from ttfuzz.harness.engine.triage.other_chips import (
    Trial,
    needs_its_chip,
    tried_elsewhere,
    verdicts,
)
from ttfuzz.harness.engine.triage.reducer import Reducer
from ttfuzz.harness.engine.triage.repeats import assess_in_pass, with_its_pass
from ttfuzz.harness.engine.triage.suspects import with_suspects
from ttfuzz.harness.engine.triage.write_up import (
    cures_of,
    held_to_baseline,
    passing_neighbours,
    written_up,
)
from ttfuzz.harness.engine.workers import flakiness, new_refusals
from ttfuzz.harness.engine.workers.case import Case, case_of
from ttfuzz.harness.engine.workers.context import Assessment, WorkerContext
from ttfuzz.harness.engine.workers.flakiness import Dismissal
from ttfuzz.harness.records.causes import Cause, kind_of, same_kind
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.support import storage
from ttfuzz.harness.target import Explanation, Target
from ttfuzz.oracles.header_notes import unbuilt_cause
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.language.chips import CHIP_FEATURES, arch_in
from ttfuzz.reference.kernel.text.top_level import naming_arch

_NEIGHBOURS = 200
_SEEDS_IF_VARIED = 8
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
    commit: str = ""

    @property
    def subject(self) -> tuple[object, ...]:
        """The part of it that goes into a finding's id."""
        return self.target, self.compiler, self.baseline


def of_baseline(assessment: Assessment) -> dict[str, Any]:
    """A finding's fields on what the baseline did."""
    refusal = assessment.baseline.refusal if assessment.baseline else ""
    return {
        "on_baseline": assessment.on_baseline,
        "baseline_refusal": textwrap.shorten(refusal.strip().partition("\n")[0], 200),
        "baseline_lacks": assessment.baseline_lacks,
        "baseline_stops": assessment.baseline_stops,
    }


def unreduced(under_test: UnderTest, case: Case) -> Finding:
    judgement = case.judgement
    kind = kind_of(judgement.verdict, judgement.symptom)
    first_line = judgement.detail.strip().partition("\n")[0]
    own = judgement.arch or arch_in(case.features)
    return Finding(
        id=storage.short_hash(*under_test.subject, kind, case.source),
        **asdict(under_test),
        found=datetime.now(UTC).replace(microsecond=0),
        **(of_baseline(case.assessment) if under_test.baseline else {}),
        verdict=judgement.verdict,
        symptom=judgement.symptom,
        detail=judgement.detail,
        refusal=new_refusals.diagnostic(judgement),
        cause_unknown=judgement.cause_unknown,
        repeated=case.repeated,
        hash_seeds=judgement.hash_seeds,
        clear_of=tuple(sorted(case.clear_of)),
        explanation=Explanation(textwrap.shorten(first_line or kind, 120, placeholder=" ...")),
        source=naming_arch(case.source, own) if own else case.source,
        listings=judgement.listings,
        features=tuple(sorted(case.features)),
        chips={own: judgement.verdict, **case.elsewhere} if own else {},
        reduction="none",
        size=case.size,
        original_size=case.size,
        origin=case.origin,
    )


def rerun(context: WorkerContext, case: Case) -> Case | Dismissal:
    """The case with how often it fails, or why it is no finding."""
    if case.judgement.growth:
        with context.as_in(case.judgement.hash_seeds):
            return growth.rerun(context, case)
    outcome = flakiness.count_repeats(context, case.program(), case.judgement)
    if isinstance(outcome, Dismissal):
        return outcome
    with context.as_in(case.judgement.hash_seeds):
        # One try says nothing of a failure that comes only at times.
        trials = tried_elsewhere(context, case.program()) if outcome[0] == outcome[1] else {}
    return replace(case, repeated=outcome, elsewhere=verdicts(trials))


def dismiss_or_investigate(
    context: WorkerContext, case: Case, change: Change | None, **arguments: Any
) -> Finding | Dismissal | None:
    """`investigate` for a campaign, where having failed once is evidence enough."""
    context.change = change
    confirmed = case if case.repeated else rerun(context, case)
    if isinstance(confirmed, Dismissal):
        return confirmed
    return investigate(context, case=confirmed, **arguments)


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
    deadline = time.monotonic() + seconds
    if case.repeated is None:
        confirmed = rerun(context, case)
        if isinstance(confirmed, Dismissal) or (confirmed.repeated or (1,))[0] == 1:
            return None
        case = confirmed
    with context.as_in(case.judgement.hash_seeds):
        if case.judgement.growth:
            least = growth.smallest(context, case)
            as_found = unreduced(under_test, least).model_copy(update={"original_size": case.size})
            return growth.described(context, as_found, least)
        return _reduce_and_describe(context, under_test, case, causes, earlier, deadline)


def _reduce_and_describe(
    context: WorkerContext,
    under_test: UnderTest,
    case: Case,
    causes: Sequence[Cause],
    earlier: Sequence[Finding],
    deadline: float,
) -> Finding | Dismissal:
    began, target = time.monotonic(), context.target
    as_found = unreduced(under_test, case)
    assess = None
    if as_found.is_flaky and as_found.repeated:
        if any(other.same_cause(as_found) for other in earlier) and not case.lacks_evidence:
            return as_found
        rate = as_found.repeated[0] / as_found.repeated[1]
        assess = partial(flakiness.assess_with_retries, context, case.judgement, rate)
        deadline = min(deadline, began + _SECONDS_FOR_A_FLAKY_ONE)
    elif case.judgement.first_bad_pass:
        assess = partial(assess_in_pass, context, case.judgement.first_bad_pass)
    triggers = [trigger for cause in causes for trigger in cause.triggers]
    # Only the unaltered compiler may clear a failure as a known one, or be tried for a rare one.
    screens = not (case.lacks_evidence or case.clear_of or as_found.is_flaky)
    original = case.program()
    reducer = Reducer(context, original, case.assessment, triggers, deadline, assess, screens)
    context.report(as_found)
    trials: dict[str, Trial] = {}

    def draft(
        cures: tuple[str, ...] | None = None, bad_pass: str = case.judgement.first_bad_pass
    ) -> Finding:
        best = case_of(target, reducer.best, case.origin, reducer.assessment)
        best = replace(
            best, repeated=case.repeated, clear_of=case.clear_of, elsewhere=verdicts(trials)
        )
        finding = unreduced(under_test, best)
        trigger = _trigger(context, reducer.best, case)
        if needs_its_chip(reducer.judgement, trials):
            trigger = tuple(sorted((*trigger, CHIP_FEATURES[finding.arch])))
        identity: tuple[object, ...] = (*under_test.subject, finding.kind, trigger)
        identity += ("flaky",) * finding.is_flaky + ("unknown",) * finding.cause_unknown
        identity += (bad_pass,) * bool(bad_pass)
        known = let_through(best, causes, bad_pass) if reducer.complete else ""
        identity += (known,) * bool(known)
        said = replace(finding.explanation, first_bad_pass=bad_pass)
        return finding.model_copy(
            update={
                "id": storage.short_hash(*identity, cures, "" if trigger else finding.symptom),
                "source": target.reproducer(reducer.best),
                "explanation": held_to_baseline(context, reducer, said) if bad_pass else said,
                "trigger": trigger,
                "lets_through": known,
                "cures": cures,
                "reduction": "complete" if reducer.complete else "partial",
                "original_size": case.size,
                "reduction_seconds": round(time.monotonic() - began, 1),
                "reduction_judgements": len(reducer.assessed),
            }
        )

    # With no baseline to hold it, it would shrink into the known bug that it lies beside.
    for _ in () if case.clear_of else reducer.steps():
        if reducer.best is not original:
            context.report(draft())
    if case.lacks_evidence and (dismissal := _if_still_like_known(context, reducer, case, causes)):
        return dismissal
    if _is_older_than_its_feature(target, reducer):
        return Dismissal("it does not need what the baseline lacks", on_baseline_too=True)
    if reducer.best is original and not (reducer.complete or case.clear_of):
        return as_found
    if as_found.is_flaky:
        # Options, twins and passes would each be tried once, and one try says nothing here.
        return draft()

    # The last rerun is of the very program that the report will show.
    _prefer_first_chip(context, reducer, triggers)
    least = reducer.best
    if not any(map(reducer.takes_unscreened, (target.tidy(least), least))):
        return as_found
    trials |= tried_elsewhere(context, reducer.best)
    cures = cures_of(context, reducer)
    if unbuilt_cause(as_found.symptom):
        finding = draft()
    else:
        finding = draft(tuple(sorted(cures)), context.session().first_bad_pass(reducer.best))
    if any(other.same_cause(finding) and other.rank() <= finding.rank() for other in earlier):
        return finding
    passing = passing_neighbours(context, reducer, least, cures)
    finding = written_up(context, finding, reducer, passing, cures)
    context.report(finding)
    explanation = with_suspects(context, reducer, passing, finding.explanation)
    seed = _passing_hash_seed(context, reducer, finding, case.judgement.varies)
    return finding.model_copy(update={"explanation": explanation, "passing_hash_seed": seed})


def let_through(reduced: Case, causes: Sequence[Cause], bad_pass: str) -> str:
    """The known bug that would excuse the failure, were it not for the baseline's refusal."""
    failure = replace(reduced.judgement, first_bad_pass=bad_pass)
    # To accept an illegal program is itself the bug, and not the way to one.
    if (
        not (reduced.is_lesser and reduced.assessment.baseline)
        or failure.verdict is Verdict.WRONG_ACCEPT
    ):
        return ""
    return next((c.id for c in causes if c.known and c.explains(reduced.features, failure)), "")


def _prefer_first_chip(
    context: WorkerContext, reducer: Reducer, triggers: Sequence[frozenset[str]]
) -> None:
    """Unless one chip was asked for, or another bug lies in wait there."""
    target, best = context.target, reducer.best
    if context.settings.arch or context.on_device or not target.chips:
        return
    if (moved := target.on_chip(best, target.chips[0])) not in (None, best):
        before, after = target.features(best), target.features(moved)
        if not any(trigger <= after and not trigger <= before for trigger in triggers):
            reducer.takes_unscreened(moved)


def _if_still_like_known(
    context: WorkerContext, reducer: Reducer, case: Case, causes: Sequence[Cause]
) -> Dismissal | None:
    """A trigger that a whole reduction cannot get rid of is one that the failure needs."""
    best = case_of(context.target, reducer.best, case.origin, reducer.assessment)
    best = with_its_pass(context, best)
    if not (known := [c.id for c in causes if c.known and best.is_explained_by(c)]):
        return None
    if reducer.complete:
        return Dismissal("it needs the trigger of a known bug", known_as=known[0])
    return Dismissal(f"there was no time to tell it from the known bug {known[0]}", is_open=True)


def _passing_hash_seed(
    context: WorkerContext, reducer: Reducer, finding: Finding, varied: bool
) -> int | None:
    """Each seed costs a process, so many are tried only if the failure was seen to vary."""
    at_hand, output = (context.seeds.current, context.seeds.next), reducer.judgement.output
    others = [seed for seed in at_hand if seed not in finding.hash_seeds]
    others += [context.seeds.fresh() for _ in range(_SEEDS_IF_VARIED * varied)]
    for seed in others if finding.hash_seeds else ():
        with context.under(seed):
            if (other := context.judge_if_other(reducer.best, output)) and other.is_sound:
                return seed
    return None


def _is_older_than_its_feature(target: Target[Any], reducer: Reducer) -> bool:
    """Whether both compilers fail alike once the feature that the baseline lacks is cut away."""
    if not (reducer.assessment.baseline_lacks or reducer.assessment.baseline_stops):
        return False
    return any(
        each.baseline is not None
        and same_kind(each.judgement, reducer.judgement)
        and same_kind(each.baseline, reducer.judgement)
        for candidate in islice(target.smaller(reducer.best), _NEIGHBOURS)
        if (each := reducer.assessed.get(candidate))
    )


def _trigger(context: WorkerContext, reduced: Any, case: Case) -> tuple[str, ...]:
    if unbuilt_cause(case.judgement.symptom):
        return ()  # The symptom names the cause, whatever in a program leads to it.
    trigger = context.trigger(reduced)
    if not case.judgement.verdict.is_miscompile:
        # The symptom says that it is still the same bug, so it needs nothing that was gained.
        trigger = trigger & case.features or trigger
    return tuple(sorted(trigger))
