"""Why a run that found nothing would still prove nothing. Each problem makes its status 2."""

from collections.abc import Iterator, Sequence, Set
from typing import NamedTuple

from ttfuzz.harness.engine.plan import Plan
from ttfuzz.harness.engine.search import change, exhausting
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


class Problem(NamedTuple):
    text: str
    # The causes to waive, for it to go away.
    causes: frozenset[str] = frozenset()


def explained(problems: Sequence[Problem], run: Run, plan: Plan) -> list[str]:
    """All get the same line, since a key can stand only once in the settings."""
    causes = frozenset().union(*(problem.causes for problem in problems))
    advice = _waive(run, "waived_causes", causes | plan.settings.waived_causes) if causes else ""
    return [f"{each.text} {advice}" if each.causes else each.text for each in problems]


def of_run(run: Run, plan: Plan, optional_features: frozenset[str]) -> Iterator[Problem]:
    if not run.finished:
        advice = "" if plan.is_gate else " The same command resumes it."
        yield Problem(f"The run was interrupted.{advice}")
    elif run.exhaustion:
        yield from map(Problem, exhausting.problems(run.exhaustion))
    elif run.passed < plan.least_compared:
        yield Problem(
            f"Only {run.passed} cases were compared and found right; "
            f"at least {plan.least_compared} must be."
        )
    if not run.exhaustion:
        yield from _too_much_untested(run)
    if plan.is_gate and (missed := change.unreached(run, plan.settings)):
        waived = missed.patterns | plan.settings.waived_functions
        advice = f" {_waive(run, 'waived_functions', waived)}" if missed.patterns else ""
        yield Problem(missed.text + advice)
    yield from map(Problem, _unknown_calls(run, plan))
    yield from map(Problem, _lost_features(run, plan, optional_features))
    for counts, what in (
        (run.lost, "can be judged on the baseline but not on this compiler"),
        (run.unjudged_on_baseline, "fail on this compiler and cannot be judged on the baseline"),
    ):
        for cause, count in counts.most_common():
            yield Problem(f"{count} cases {what}: {cause}.", frozenset({cause}))
    if (faults := run.machine_faults.total()) > max(_FEW_FAULTS, _SHARE_OF_FAULTS * run.cases):
        yield Problem(f"This machine spoiled {faults} cases, which is too many.")


def _too_much_untested(run: Run) -> Iterator[Problem]:
    # With a finding, failures are the answer. Without one, each of them was excused.
    excused = {} if run.new_findings else {v: n for v, n in run.verdicts.items() if v.is_bug}
    parts = {
        "could not be judged": run.unjudged - run.waived,
        "were waived": run.waived,
        "were refused with a diagnostic that ttfuzz or the settings accept": run.accepted,
        "failed and were excused, as known or as the baseline's too": sum(excused.values()),
    }
    untested = sum(parts.values())
    # Released tools draw the line of legality wrongly for over half of some targets' programs.
    misjudged = excused.get(Verdict.WRONG_ACCEPT, 0) + excused.get(Verdict.WRONG_REJECT, 0)
    said = ", and ".join(f"{count} {what}" for what, count in parts.items() if count)
    if untested > _MOST_UNTESTED * run.cases:
        yield Problem(f"Of {run.cases} cases, {said}. No waiver makes up for so many.")
    elif 2 * (untested - misjudged - run.waived) > run.cases:
        yield Problem(f"Of {run.cases} cases, {said}.", frozenset(run.unjudged_causes))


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
    waived = plan.settings.waived_features
    # `fuzz` is also for old compilers, which never had all features.
    lacking = set(run.missing_features) - optional - waived
    if plan.baseline or not plan.is_gate:
        lacking = set()
    unjudged = {
        feature
        for feature, count in run.unjudged_features.items()
        if count >= _CASES_TO_LOSE_A_FEATURE and feature not in {*run.features, *waived}
    }
    # Of its own features, a baseline says case by case what there was to lose.
    unjudged = unjudged & set(run.beyond_baseline) if plan.baseline else unjudged - optional
    causes = [f"The compiler lacks {first_few(sorted(lacking))}."] if lacking else []
    if unjudged and run.passed:
        causes.append(f"No case with {first_few(sorted(unjudged))} could be judged.")
    if causes:
        yield " ".join([*causes, _waive(run, "waived_features", lacking | unjudged | waived)])


def _waive(run: Run, key: str, names: Set[str]) -> str:
    run.settings_lines.append(toml_line(key, sorted(names)))
    return f"To go on without testing those, put this in the settings: {run.settings_lines[-1]}"
