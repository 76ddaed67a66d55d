"""Why a run that found nothing would still prove nothing. Each problem makes its status 2."""

from collections.abc import Iterator

from ttfuzz.harness.engine.plan import Plan
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.support.phrases import counted, first_few, toml_line
from ttfuzz.oracles.verdict import Verdict

_UNMODELLED = "unsupported: unmodelled call"
_MOST_UNTESTED = 0.9
# A feature is lost once this many cases had it and none of them could be judged.
_CASES_TO_LOSE_A_FEATURE = 5
# A machine that spoils more cases than this may be hiding a compiler that does.
_FEW_FAULTS, _SHARE_OF_FAULTS = 3, 0.05
# A long search is not void for meeting a call that only the odd case makes.
_SHARE_OF_CALLS_IN_FUZZ = 0.01


def of_run(run: Run, plan: Plan, optional_features: frozenset[str]) -> Iterator[str]:
    if not run.finished:
        advice = "" if plan.is_gate else " The same command resumes it."
        yield f"The run was interrupted.{advice}"
    elif run.passed < plan.least_compared:
        yield (
            f"Only {run.passed} cases were compared and found right; "
            f"at least {plan.least_compared} must be."
        )
    yield from _too_much_untested(run)
    yield from _unknown_calls(run, plan)
    yield from _lost_features(run, plan, optional_features)
    for reason, count in run.lost.most_common():
        yield f"{count} cases can be judged on the baseline but not on this compiler: {reason}."
    for reason, count in run.unjudged_on_baseline.most_common():
        yield f"{count} cases fail on this compiler and cannot be judged on the baseline: {reason}."
    if run.machine_faults.total() > max(_FEW_FAULTS, _SHARE_OF_FAULTS * run.cases):
        yield f"This machine spoiled {run.machine_faults.total()} cases, which is too many."


def _too_much_untested(run: Run) -> Iterator[str]:
    # With a finding, failures are the answer. Without one, each of them was excused.
    excused = {} if run.new_findings else {v: n for v, n in run.verdicts.items() if v.is_bug}
    parts = {
        "could not be judged": run.unjudged,
        "were refused with a diagnostic that the settings accept": run.accepted,
        "failed and were excused, as known or as the baseline's too": sum(excused.values()),
    }
    untested = sum(parts.values())
    # Released tools draw the line of legality wrongly for over half of some targets' programs.
    misjudged = excused.get(Verdict.WRONG_ACCEPT, 0) + excused.get(Verdict.WRONG_REJECT, 0)
    if 2 * (untested - misjudged) > run.cases or untested > _MOST_UNTESTED * run.cases:
        said = ", and ".join(f"{count} {what}" for what, count in parts.items() if count)
        yield f"Of {run.cases} cases, {said}."


def _unknown_calls(run: Run, plan: Plan) -> Iterator[str]:
    reasons = {r: count for r, count in run.not_compared.items() if r.startswith(_UNMODELLED)}
    named = (reason.removeprefix(_UNMODELLED).strip(": ") for reason in reasons)
    calls = {call for names in named for call in names.split(", ") if call}
    count = sum(reasons.values())
    if calls and (plan.is_gate or count >= max(_FEW_FAULTS, _SHARE_OF_CALLS_IN_FUZZ * run.cases)):
        waived = plan.settings.waived_calls
        yield (
            f"The compiler emits {first_few(sorted(calls - waived))}, which ttfuzz does not model, "
            f"in {counted(count, 'case')}. {_waive(run, 'waived_calls', calls | waived)}"
        )


def _lost_features(run: Run, plan: Plan, optional: frozenset[str]) -> Iterator[str]:
    if plan.baseline:
        return  # It says, case by case, what there was to lose.
    waived = plan.settings.waived_features
    # `fuzz` is also for old compilers, which never had all features.
    lacking = set(run.missing_features if plan.is_gate else ()) - optional - waived
    unjudged = {
        feature
        for feature, count in run.unjudged_features.items()
        if count >= _CASES_TO_LOSE_A_FEATURE and feature not in {*run.features, *optional, *waived}
    }
    causes = [f"The compiler lacks {first_few(sorted(lacking))}."] if lacking else []
    if unjudged and run.passed:
        causes.append(f"No case with {first_few(sorted(unjudged))} could be judged.")
    if causes:
        yield " ".join([*causes, _waive(run, "waived_features", lacking | unjudged | waived)])


def _waive(run: Run, key: str, names: set[str]) -> str:
    run.settings_lines.append(toml_line(key, sorted(names)))
    return f"To go on without testing those, put this in the settings: {run.settings_lines[-1]}"
