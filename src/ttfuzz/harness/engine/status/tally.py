"""What each judged case adds to the run's record, apart from the failures that go to triage."""

from collections.abc import Iterator

from ttfuzz.harness.engine.events import Event, Note
from ttfuzz.harness.engine.search import exhausting
from ttfuzz.harness.engine.search.survey import TargetInfo
from ttfuzz.harness.engine.status.problems import Problem
from ttfuzz.harness.engine.workers import waivers
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.engine.workers.context import new_warnings
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.runs import UNGROWN, NewWarning, Run
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.support import storage
from ttfuzz.oracles.header_notes import is_of_headers

# Each is a line of every report.
_MOST_FILES_NAMED, _MOST_RULES = 10, 20
# Causes are meant to be few. This keeps the record small when a target's are not.
_MOST_CAUSES = 100


class Tally:
    def __init__(
        self, run: Run, output: OutputFolder, settings: Settings, target: TargetInfo
    ) -> None:
        self._run, self._output, self._settings, self._target = run, output, settings, target
        self._unjudged_files: list[Problem] = []
        self._programs = run.cases + run.replayed
        output.forget_warnings()

    def count(self, case: Case, is_known: bool) -> Iterator[Event]:
        run, settings, baseline = self._run, self._settings, case.assessment.baseline
        if case.is_motif:
            run.motifs[case.judgement.subject if case.judgement.growth else UNGROWN] += 1
            run.also_on_baseline += case.judgement.verdict.is_bug > case.assessment.is_failure
            return
        judgement = waivers.marked(case.judgement, settings)
        waived = waivers.is_waived(judgement, settings)
        # The causes that keep it from being judged, and are not waived.
        unjudged = waivers.unwaived(judgement, settings)
        is_exempt = bool(case.features & self._settings.waived_features)
        self._programs += 1
        run.hash_seeds.update(judgement.hash_seeds)
        run.unaltered += bool(judgement.hash_seeds) and not judgement.by_shortcut
        for warning in filter(is_of_headers, judgement.warnings):
            if warning in run.header_warnings or len(run.header_warnings) < _MOST_CAUSES:
                run.header_warnings[warning] += 1
        if case.assessment.is_failure and not is_known and run.first_failure is None:
            run.first_failure = self._programs
        if case.index is not None:
            run.count(case.origin, case.features, judgement)
            if run.exhaustion:
                run.exhaustion.count(exhausting.outcome(judgement, is_known, waived))
            run.mutated += case.mutated
            run.shipped += case.is_shipped
            run.unjudged += not judgement.verdict.is_judged or waived
            run.waived += waived
            if unjudged <= run.unjudged_causes.keys() or len(run.unjudged_causes) < _MOST_CAUSES:
                run.unjudged_causes.update(unjudged)
            run.accepted += case.assessment.is_accepted
            if unjudged and not is_exempt:
                run.unjudged_features.update(case.features)
        else:
            run.replayed += case.path not in self._target.gate_scripts
            # An old compiler need not take our own scripts, as long as nothing is lost by it.
            is_lost = baseline is not None and baseline.verdict.is_judged
            if unjudged and (is_lost or case.path not in self._target.gate_scripts):
                text = f"{case.origin} cannot be judged: {judgement.detail.rstrip('. ')}."
                self._unjudged_files.append(Problem(text, unjudged))
            elif unjudged or waived or (case.assessment.is_accepted and not case.source):
                yield Note(f"{case.origin} is not compared: {judgement.detail}")
        if baseline is None:
            return
        if judgement.verdict.is_bug and not case.assessment.is_failure:
            if baseline.verdict.is_bug or is_known:
                run.also_on_baseline += 1
            else:
                run.unjudged_on_baseline.update(waivers.unwaived(baseline, settings))
        elif unjudged and baseline.verdict.is_judged and case.index is not None and not is_exempt:
            run.lost.update(unjudged)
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

    def problems(self) -> list[Problem]:
        files = self._unjudged_files
        named, others = files[:_MOST_FILES_NAMED], files[_MOST_FILES_NAMED:]
        causes = frozenset().union(*(problem.names for problem in others))
        rest = Problem(f"Nor can {len(others)} more stored programs.", causes)
        return [*named, rest] if others else named
