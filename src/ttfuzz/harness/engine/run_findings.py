"""A run's findings: one for each cause, each on disk from the moment that it is known."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from ttfuzz.harness.engine import waivers
from ttfuzz.harness.engine.backlog import Backlog
from ttfuzz.harness.engine.batches import run_batch
from ttfuzz.harness.engine.case import Case
from ttfuzz.harness.engine.case_source import CaseSource
from ttfuzz.harness.engine.events import Event, Found, Note
from ttfuzz.harness.engine.flakiness import Dismissal
from ttfuzz.harness.engine.pool import Pool
from ttfuzz.harness.engine.problems import Problem
from ttfuzz.harness.engine.schedule import TriageStep
from ttfuzz.harness.engine.triage import UnderTest, unreduced
from ttfuzz.harness.records.corpus import StoredFile
from ttfuzz.harness.records.findings import Finding, absorb
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.runs import FindingLine, Run
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.support import storage
from ttfuzz.oracles.verdict import Judgement


class RunFindings:
    def __init__(
        self, output: OutputFolder, run: Run, backlog: Backlog, under_test: UnderTest
    ) -> None:
        self.by_id: dict[str, Finding] = {}
        self.under_test = under_test
        self._output, self._run, self._backlog = output, run, backlog
        # Those of earlier runs that still fail. This run finds each again, or a better one.
        self._inherited: list[Finding] = []
        self.unjudged: list[Problem] = []

    def review_earlier(self, pool: Pool, source: CaseSource, settings: Settings) -> Iterator[Event]:
        """Findings that earlier runs left in the folder count for as long as they still fail."""
        run, output = self._run, self._output
        earlier = {
            output.reproducer_of(finding): finding
            for finding in output.findings()
            if (finding.target, finding.compiler, finding.baseline)
            == (run.target, run.compiler, run.baseline)
        }
        if not earlier:
            return
        items = [
            StoredFile(path, f.source, as_written=f.reduction == "none", may_be_flaky=f.is_flaky)
            for path, f in earlier.items()
        ]
        (judged,) = yield from pool.gather([partial(run_batch, source=source, items=items)])
        # Each brought up to date, or else with its failure to triage afresh.
        standing: list[tuple[Finding, Case | None]] = []
        for path, finding in earlier.items():
            case = max((each for each in judged if each.path == path), key=_gravity)
            judgement, fails = case.judgement, case.assessment.is_failure
            # Passing says nothing new of the very build that was seen to fail at times.
            lucky = finding.is_flaky and bool(run.build) and finding.build == run.build
            if lucky and not fails and judgement.is_sound and not case.assessment.is_accepted:
                judgement, fails = Judgement(finding.verdict, finding.detail, finding.symptom), True
            located = replace(judgement, first_bad_pass=finding.explanation.first_bad_pass)
            now_seen = replace(case, assessment=replace(case.assessment, judgement=located))
            known = any(c.known and now_seen.is_explained_by(c) for c in self._backlog.causes)
            if waivers.is_waived(judgement, settings):
                yield Note(f"The earlier finding {finding.id} is not compared: {judgement.detail}")
            elif causes := waivers.unwaived(judgement, settings):
                text = f"The earlier finding {finding.id} cannot be judged: {judgement.detail}. "
                text += f"If it no longer matters, remove {path.parent}."
                self.unjudged.append(Problem(text, causes))
            elif known or not fails:
                output.retire(finding)
                yield Note(f"The earlier finding {finding.id} is now fixed or known: retired.")
            elif not case.assessment.is_failure:
                standing.append((finding, None))
            elif finding.as_cause().could_give(judgement) and (
                finding.reduction == "complete" or finding.is_flaky
            ):
                now = {"detail": judgement.detail, "listings": judgement.listings}
                now |= {"compiler_version": run.compiler_version, "verdict": judgement.verdict}
                standing.append((finding.model_copy(update=now | {"build": run.build}), None))
            else:
                standing.append((finding, case))
        for finding, failure in standing:
            self._inherited.append(finding)
            yield from self.admit(failure) if failure else self._announce(finding)

    def admit(self, failure: Case) -> Iterator[Event]:
        """Triage needs a program. A failure that only its script shows is kept as it is."""
        cause = self._backlog.cause_of(failure)
        if failure.pickled:
            self._backlog.add(failure)
        elif cause and cause.known:
            self._count_repeat(failure)
        else:
            yield from self._announce(unreduced(self.under_test, failure))

    def conclude(
        self, task: TriageStep, result: Case | Finding | Dismissal | None
    ) -> Iterator[Event]:
        run, backlog = self._run, self._backlog
        if task.step == "check repeat":
            if isinstance(result, Case):
                backlog.add(result)
            if not (isinstance(result, Case) and result.source == task.case.source):
                self._count_repeat(task.case)
        elif isinstance(result, Case):
            backlog.confirmed.add(result)
            backlog.add(result)
        elif isinstance(result, Finding):
            yield from self._announce(result.model_copy(update={"found_after": run.seconds}))
            if result.reduction != "none" or result.is_flaky:
                backlog.drop_pending(task.case)
        else:
            assert result is not None
            backlog.drop_pending(task.case)
            if result.on_baseline_too:
                run.also_on_baseline += 1
                return
            run.flaky += 1
            run.machine_faults[result.reason] += 1
            yield Note(
                f"{task.case.origin} gave {task.case.judgement.verdict} by a fault of this "
                f"machine: {result.reason}."
            )

    def close(self, cut_off: Sequence[TriageStep], answered: bool, interrupted: bool) -> None:
        """Record what triage had no time for, unless the run is `answered` without it."""
        run, backlog = self._run, self._backlog
        for task in cut_off:
            if task.best and task.best.reduction != "none" and not answered:
                self._record(task.best.model_copy(update={"found_after": run.seconds}))
                continue
            case = replace(task.case, repeated=task.best.repeated) if task.best else task.case
            if task.best:
                backlog.confirmed.add(case)
            backlog.add(case)
        for group in [] if answered else backlog.groups().values():
            if confirmed := [case for case in group if case in backlog.confirmed]:
                counts = {"hits": len(group), "found_after": run.seconds}
                self._record(unreduced(self.under_test, confirmed[0]).model_copy(update=counts))
            else:
                run.problems.append(
                    f"There was no time to rerun the failure of {group[0].origin}. "
                    f"It is kept in {self._output.folder / 'pending'} for the next run."
                )
        run.untriaged += len(backlog) + backlog.overflowed
        for finding in self.by_id.values():
            self._output.save(finding)
        for finding in [] if interrupted or run.problems or self.unjudged else self._inherited:
            if finding.id not in self.by_id:
                self._output.remove(finding)

    def lines(self) -> list[FindingLine]:
        ours = sorted(self.by_id.values(), key=lambda finding: finding.reduction == "none")
        hit = (entry for entry in self._run.known if entry.hits)
        known = (FindingLine(**dict(entry), known=True, reduction="complete") for entry in hit)
        return [*map(self._output.line, ours), *known]

    def _announce(self, finding: Finding) -> Iterator[Event]:
        if self._record(finding):
            yield Found(self._output.line(finding))

    def _record(self, finding: Finding) -> bool:
        """Keep a finding unless a better one has its cause. Says whether the cause is new."""
        rival = self.by_id.get(finding.id) or next(
            (other for other in self.by_id.values() if other.same_cause(finding)), None
        )
        if rival and rival.rank() <= finding.rank():
            self.by_id[rival.id] = absorb(rival, finding)
            if finding.reduction == "complete" and finding.trigger and not finding.is_flaky:
                self._backlog.learn(replace(rival.as_cause(), triggers=finding.as_cause().triggers))
            return False
        extras = {}
        if rival:
            finding = absorb(finding, rival)
            # That two findings have one cause is a guess, so the loser's reproducer stays.
            kept = self._output.folder_of(rival).glob("related-*")
            extras = {path.name: storage.read_text(path) for path in kept}
            extras[f"related-{storage.short_hash(rival.source)}{rival.suffix}"] = rival.source
        self._output.save(finding, extras)
        if rival and rival.id != finding.id:
            self._output.remove(self.by_id.pop(rival.id))
        self.by_id[finding.id] = finding
        if finding.reduction != "none" and not finding.is_flaky:
            self._backlog.learn(finding.as_cause(), replacing=rival.id if rival else "")
        return rival is None

    def _count_repeat(self, case: Case) -> None:
        cause = self._backlog.cause_of(case)
        if cause and cause.known:
            next(entry for entry in self._run.known if entry.id == cause.id).hits += 1
        elif cause:
            finding = self.by_id[cause.id]
            self.by_id[cause.id] = finding.model_copy(update={"hits": finding.hits + 1})


def _gravity(case: Case) -> tuple[bool, bool]:
    return case.assessment.is_failure, not case.judgement.is_sound
