"""Why a run that found nothing would still prove nothing. Each problem makes its status 2."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from ttfuzz.harness.compilers.coverage import parts
from ttfuzz.harness.engine.plan import Plan
from ttfuzz.harness.engine.search import exhausting
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.support.phrases import counted, first_few, toml_line
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.language.options import feature_of

_UNMODELLED = "unsupported: unmodelled call"
_MOST_UNTESTED = 0.9
# A feature is lost once this many cases had it and none of them could be judged.
_CASES_TO_LOSE_A_FEATURE = 5
# A shorter run may miss a chip by chance, which its summary then shows.
_CASES_FOR_EVERY_CHIP = 20
# A machine that spoils more cases than this may be hiding a compiler that does.
_FEW_FAULTS, _SHARE_OF_FAULTS = 3, 0.05
# A long search is not void for meeting a call that only the odd case makes.
_SHARE_OF_CALLS_IN_FUZZ = 0.01
_WAIVING_KEYS = (
    "waived_functions",
    "skip_options",
    "waived_calls",
    "waived_features",
    "waived_causes",
)
UNDISCOVERED = "undiscovered options"


class Problem(NamedTuple):
    text: str
    # What to waive, for it to go away, and in which setting.
    names: frozenset[str] = frozenset()
    key: str = "waived_causes"


def explained(problems: Sequence[Problem], run: Run, plan: Plan) -> list[str]:
    """All of one setting get the same line, since a key can stand only once in the settings."""
    lines = {}
    for key in _WAIVING_KEYS:
        if names := {name for each in problems if each.key == key for name in each.names}:
            lines[key] = toml_line(key, sorted(names | getattr(plan.settings, key)))
    run.settings_lines += lines.values()
    advice = "To go on without testing those, put this in the settings:"
    return [f"{text} {advice} {lines[key]}" if names else text for text, names, key in problems]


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
        yield from _untested_chips(run)
    if plan.is_gate and (missed := unreached(run, plan.settings)):
        yield missed
    yield from _untested_options(run, plan)
    yield from _unknown_calls(run, plan)
    yield from _lost_features(run, plan, optional_features)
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
    ways = {
        "could not be judged": run.unjudged - run.waived,
        "were waived": run.waived,
        "were refused with a diagnostic that ttfuzz or the settings accept": run.accepted,
        "failed and were excused, as known or as the baseline's too": sum(excused.values()),
    }
    untested = sum(ways.values())
    # Released tools draw the line of legality wrongly for over half of some targets' programs.
    misjudged = excused.get(Verdict.WRONG_ACCEPT, 0) + excused.get(Verdict.WRONG_REJECT, 0)
    said = ", and ".join(f"{count} {what}" for what, count in ways.items() if count)
    if untested > _MOST_UNTESTED * run.cases:
        yield Problem(f"Of {run.cases} cases, {said}. No waiver makes up for so many.")
    elif 2 * (untested - misjudged - run.waived) > run.cases:
        yield Problem(f"Of {run.cases} cases, {said}.", frozenset(run.unjudged_causes))


def _untested_options(run: Run, plan: Plan) -> Iterator[Problem]:
    if run.options_error and UNDISCOVERED not in plan.settings.waived_causes:
        text = "The compiler's options cannot be discovered, so only the releases' were drawn"
        yield Problem(f"{text}: {run.options_error.rstrip('.')}.", frozenset({UNDISCOVERED}))
    for option in run.options:
        for each in option.new:
            why = option.why_not if each in option.unjudgeable else "most cases cannot be judged"
            if each in option.unjudgeable or _spoils_cases(run, feature_of(each)):
                text = f"Under the new option {each}, {why}."
                yield Problem(text, frozenset({each}), "skip_options")


def _spoils_cases(run: Run, feature: str) -> bool:
    """Most of those that have it, and twice the share of the others."""
    unjudged = run.unjudged_features[feature]
    if unjudged < _CASES_TO_LOSE_A_FEATURE:
        return False
    cases = unjudged + run.features[feature]
    elsewhere = (run.unjudged - unjudged) / max(run.cases - cases, 1)
    return unjudged / cases > max(0.5, 2 * elsewhere)


def _untested_chips(run: Run) -> Iterator[Problem]:
    for name, chip in run.chips.items() if run.passed and run.finished else ():
        is_owed = chip.cases >= _CASES_TO_LOSE_A_FEATURE or run.cases >= _CASES_FOR_EVERY_CHIP
        if is_owed and not chip.passed:
            yield Problem(
                f"Of {counted(chip.cases, 'case')} for {name.title()}, none was compared and found "
                "right. To test the other chip alone, name it with --arch."
            )


def _unknown_calls(run: Run, plan: Plan) -> Iterator[Problem]:
    reasons = {r: count for r, count in run.not_compared.items() if r.startswith(_UNMODELLED)}
    listed = (reason.removeprefix(_UNMODELLED).strip(": ") for reason in reasons)
    calls = {call for names in listed for call in names.split(", ") if call}
    count = sum(reasons.values())
    if calls and (plan.is_gate or count >= max(_FEW_FAULTS, _SHARE_OF_CALLS_IN_FUZZ * run.cases)):
        named = first_few(sorted(calls - plan.settings.waived_calls))
        text = f"The compiler emits {named}, which ttfuzz does not model, in "
        yield Problem(f"{text}{counted(count, 'case')}.", frozenset(calls), "waived_calls")


def _lost_features(run: Run, plan: Plan, optional: frozenset[str]) -> Iterator[Problem]:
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
    unjudged -= {feature_of(each) for option in run.options for each in option.new}
    causes = [f"The compiler lacks {first_few(sorted(lacking))}."] if lacking else []
    if unjudged and run.passed:
        causes.append(f"No case with {first_few(sorted(unjudged))} could be judged.")
    if causes:
        yield Problem(" ".join(causes), frozenset(lacking | unjudged), "waived_features")


def unreached(run: Run, settings: Settings) -> Problem | None:
    """Why a gate has not tested its change."""
    change, demands_all = run.change, settings.gate.require_reach
    since = ", and `require_reach` is set." if demands_all else ", so the gate did not test it."
    if change is None:
        text = f"No change can be found without a baseline and a target that has coverage{since}"
        return Problem(text) if demands_all else None
    untold = f"It cannot be told whether the change was reached{since}"
    if change.is_sweeping:
        return Problem(untold) if demands_all else None

    def is_owed(file: str, name: str = "") -> bool:
        waived = settings.waived_functions
        return parts.compiles(file, name) and not parts.matches(waived, file, name)

    owed = [each for each in change.functions if each.sites and is_owed(each.file, each.name)]
    missed = [f for f in owed if f.is_untested and f.file not in change.unwatchable]
    # A file is owed for the functions that are named in it, or else as a whole.
    named = {each.file for each in change.functions} - {each.file for each in owed}
    unseen = [file for file in change.unwatchable if is_owed(file) and file not in named]
    has_shown = bool(unseen and run.outputs and run.outputs.changed)
    is_met = has_shown or change.has_other_base or not all(each.is_untested for each in owed)
    if is_met and not demands_all:
        return None
    if is_met:
        missed = [each for each in missed if each.how != "affected"]
    patterns = {parts.pattern_for(each.file, each.name) for each in missed}
    patterns.update(map(parts.pattern_for, unseen))
    if missed:
        names = first_few([*dict.fromkeys(each.name for each in missed)])
        text = f"No program that the compiler got right reached the change in {names}{since}"
        return Problem(text, frozenset(patterns), "waived_functions")
    if unseen:
        text = f"Nothing shows that a program reached the change in {first_few(unseen)}"
        text += ", where reach cannot be measured."
        return Problem(text, frozenset(patterns), "waived_functions")
    return Problem(untold) if demands_all and change.elsewhere and not change.functions else None
