"""What each judged case adds to the run's record, apart from the failures that go to triage."""

from collections.abc import Iterator

from ttfuzz.harness.engine.case import Case
from ttfuzz.harness.engine.context import is_waived, new_warnings
from ttfuzz.harness.engine.events import Event, Note
from ttfuzz.harness.engine.survey import TargetInfo
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.runs import NewWarning, Run
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.support import storage

# Each is a line of every report.
_MOST_FILES_NAMED, _MOST_RULES = 10, 20


class Tally:
    def __init__(
        self, run: Run, output: OutputFolder, settings: Settings, target: TargetInfo
    ) -> None:
        self._run, self._output, self._settings, self._target = run, output, settings, target
        self._unjudged_files: list[str] = []
        output.forget_warnings()

    def count(self, case: Case, is_known: bool) -> Iterator[Event]:
        run, judgement, baseline = self._run, case.judgement, case.assessment.baseline
        waived = is_waived(judgement, self._settings.waived_calls)
        unjudged = not (judgement.is_sound or judgement.verdict.is_bug or waived)
        is_exempt = bool(case.features & self._settings.waived_features)
        if case.index is not None:
            run.count(case.origin, case.features, judgement)
            run.mutated += case.mutated
            run.unjudged += not judgement.verdict.is_judged or waived
            run.accepted += case.assessment.is_accepted
            if unjudged and not is_exempt:
                run.unjudged_features.update(case.features)
        else:
            run.replayed += case.path not in self._target.gate_scripts
            # An old compiler need not take our own scripts, as long as nothing is lost by it.
            is_lost = baseline is not None and baseline.verdict.is_judged
            if unjudged and (is_lost or case.path not in self._target.gate_scripts):
                self._unjudged_files.append(f"{case.origin} cannot be judged: {judgement.detail}")
            elif unjudged or waived:
                yield Note(f"{case.origin} is not compared: {judgement.detail}")
        if baseline is None:
            return
        if judgement.verdict.is_bug and not case.assessment.is_failure:
            if baseline.verdict.is_bug or is_known:
                run.also_on_baseline += 1
            elif not is_waived(baseline, self._settings.waived_calls):
                run.unjudged_on_baseline[baseline.symptom] += 1
        elif unjudged and baseline.verdict.is_judged and case.index is not None and not is_exempt:
            run.lost[judgement.symptom] += 1
        for rule, text in new_warnings(judgement, baseline).items():
            self._note_warning(case, rule, text)

    def _note_warning(self, case: Case, rule: str, text: str) -> None:
        warnings = self._run.new_warnings
        if seen := next((warning for warning in warnings if warning.rule == rule), None):
            seen.cases += 1
        elif len(warnings) < _MOST_RULES:
            example = case.path or self._output.save_warning(
                storage.short_hash(rule) + self._target.suffix, case.source
            )
            warnings.append(NewWarning(rule=rule, text=text, example=str(example.absolute())))

    def problems(self) -> list[str]:
        named = self._unjudged_files[:_MOST_FILES_NAMED]
        others = len(self._unjudged_files) - len(named)
        return named + [f"Nor can {others} more stored programs."] * bool(others)
