"""A `fuzz` or `gate` run from start to end: the loop that feeds the workers and keeps the books."""

import hashlib
import math
from collections.abc import Generator, Iterator
from dataclasses import replace
from functools import partial
from itertools import product
from operator import attrgetter
from pathlib import Path

import numpy as np

from ttfuzz.harness.engine.commands import night_triggers
from ttfuzz.harness.engine.commands.schedule import Batch, Schedule, Task
from ttfuzz.harness.engine.events import Advanced, Event, Note, Started
from ttfuzz.harness.engine.plan import Clock, Plan
from ttfuzz.harness.engine.search import exhausting, lanes, options, survey
from ttfuzz.harness.engine.search.batches import run_batch
from ttfuzz.harness.engine.search.case_source import CaseSource
from ttfuzz.harness.engine.search.coordinator import Coordinator
from ttfuzz.harness.engine.status import problems
from ttfuzz.harness.engine.status.tally import Tally
from ttfuzz.harness.engine.triage import jobs, losses, repeats
from ttfuzz.harness.engine.triage.backlog import Backlog, TriageStep
from ttfuzz.harness.engine.triage.cost_ledger import CostLedger
from ttfuzz.harness.engine.triage.losses import Weighing
from ttfuzz.harness.engine.triage.memory import Memory
from ttfuzz.harness.engine.triage.run_findings import RunFindings
from ttfuzz.harness.engine.workers import new_refusals
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.engine.workers.pool import Job, Message, Pool, default_size
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.corpus import StoredFile
from ttfuzz.harness.records.exhaustion import Exhaustion
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.support import storage
from ttfuzz.harness.support.phrases import counted, toml_line
from ttfuzz.oracles.growth import GROWS
from ttfuzz.oracles.verdict import Judgement, Verdict

_CHECKPOINT_SECONDS = 2.0
# The programs that reach the change are the likeliest to fail, and the answer should not wait.
# So the batches of the first of them are the smallest.
_VERY_FIRST_REPLAYS, _VERY_FIRST_A_BATCH, _FIRST_REPLAYS_A_BATCH = 16, 4, 16
# A compiler gets this long to start and be probed, however short the run.
_LEAST_START_SECONDS = 120.0


def run_campaign(plan: Plan) -> Generator[Event, None, Run]:
    if plan.is_gate:
        accepted = plan.settings.accepted_refusals + plan.settings.gate.accepted_refusals
        plan = replace(plan, settings=plan.settings.overridden(accepted_refusals=accepted))
    clock, settings = Clock(plan.seconds, plan.now), plan.settings
    if settings.corpus and not settings.corpus.is_dir():
        if plan.is_gate:
            raise SetupError(f"There is no corpus at {settings.corpus}. Name another, or none.")
        settings.corpus.mkdir(parents=True)
        yield Note(f"Starting a new corpus in {settings.corpus}.")
    bugs = known_bugs.load(settings.target, settings.known) if plan.use_known else []
    memory = Memory(plan.history, settings.target, bugs)
    if plan.history and memory.is_blank:
        yield Note(f"{plan.history} has no night yet, so every finding is new.")
    yield from night_triggers.for_open_bugs(plan, clock, memory)
    bugs = memory.bugs
    patterns = known_bugs.features_named(bugs)
    output, size = OutputFolder(settings.out), default_size(settings)

    def check_interrupt() -> None:
        if plan.interrupted():
            raise SetupError("Interrupted before the first case.")

    def check_time() -> None:
        check_interrupt()
        if clock.overdue and clock.elapsed > _LEAST_START_SECONDS:
            raise SetupError("Time ran out before the compiler had answered its first programs.")

    with output.locked(), Pool(settings, size, plan.baseline, plan.head_start, patterns) as pool:
        storage.require_space(output.folder)
        pool.on_tick = check_interrupt
        # All workers import the target side by side.
        yield from pool.gather([attrgetter("target.name")] * size)
        (target,) = yield from pool.gather([survey.prepare])
        clock.discount(target.install_seconds)
        small = None
        if plan.exhaust:
            counting = partial(exhausting.open_record, size=plan.exhaust, shard=plan.shard)
            (small,) = yield from pool.gather([counting])
        pool.on_tick = check_time
        found = yield from survey.survey(pool, bugs, bool(plan.baseline), maps_code=True)
        if small:
            small = exhausting.on_chips(small, found.chips)
            plan = exhausting.bounded(plan, small)
        campaign = _Campaign(plan, clock, pool, output, target, found, small, memory)
        yield Started(campaign.run, campaign.resumed)
        if plan.is_gate:
            yield from campaign.queue_for_gate(found.to_replay)
        yield from campaign.findings.review_earlier(pool, campaign.source, settings)
        yield from campaign.loop()
        run = yield from campaign.finish()
        if run.finished:
            pool.close()
            yield from night_triggers.for_findings(
                plan, clock, memory, found, campaign.findings.settled()
            )
        return run


class _Campaign:
    def __init__(
        self,
        plan: Plan,
        clock: Clock,
        pool: Pool,
        output: OutputFolder,
        target: survey.TargetInfo,
        found: survey.Survey,
        small: Exhaustion | None,
        memory: Memory,
    ) -> None:
        self._plan, self._clock, self._pool, self._output = plan, clock, pool, output
        last = output.run()
        resumable = None if last and memory.has(last) else exhausting.to_resume(last, small)
        self.run = run = survey.open_run(plan, resumable, target, found)
        run.exhaustion = run.exhaustion or small
        self.resumed = run is last
        if not self.resumed:
            output.forget_programs()
        self._target, self._change = target, found.builds.change
        self._earlier_seconds = run.seconds
        self._stopped = False
        self._own_files: set[Path] = set()

        self._search = search = Coordinator(plan, run, target, found, self.resumed)
        self.source = CaseSource(
            run.seed,
            run.shard,
            found.missing,
            tuple(found.live),
            search.shipped.despite,
            plan.exhaust,
            has_baseline=bool(plan.baseline),
            makes_variants=not plan.is_gate,
            met=run.met,
            options=found.options,
            chips=found.chips,
        )
        tested = run.target, run.compiler, run.baseline, run.backend, *filter(None, [run.arch])
        pending = storage.short_hash(*tested)
        self._backlog = Backlog(output.folder / "pending" / pending, target.suffix, found.live)
        rare = known_bugs.load(run.target, plan.settings.known, "rare") if plan.use_known else []
        suspects = memory.mark(run)
        self.findings = RunFindings(output, run, self._backlog, target.suffix, rare, memory)
        self._tally = Tally(run, output, plan.settings, target)
        self._losses = CostLedger(run, output, self.findings, plan.settings.accepted_costs)
        self._schedule = Schedule(plan, clock, run, self._backlog, self._losses, pool.size)

        self._schedule.queue([*suspects, *run.unfinished])
        same_build = bool(last and run.build and last.build == run.build)
        self._schedule.queue([*self._backlog.left_by_earlier_runs(same_build)])

    def _queue_gate_scripts(self) -> None:
        for path, chip in product(self._target.gate_scripts, self.run.chips or [""]):
            script = StoredFile(path, storage.read_text(path), as_written=True, chip=chip)
            self._schedule.queue([script])

    def queue_for_gate(self, to_replay: list[StoredFile]) -> Iterator[Event]:
        (first, programs), named = self._search.replays(), self._plan.settings.corpus
        files = (each for each in (*first, *programs) if isinstance(each, StoredFile))
        self._own_files = {file.path for file in files if file.as_written}
        # A known bug that was seen to be back must not lose the lead to a chance failure.
        is_back = any(entry.state == "new" for entry in self.run.known)
        self._schedule.queue([*to_replay] if is_back else [])
        self._schedule.queue(first[:_VERY_FIRST_REPLAYS], size=_VERY_FIRST_A_BATCH)
        self._schedule.queue(first[_VERY_FIRST_REPLAYS:], size=_FIRST_REPLAYS_A_BATCH)
        self._schedule.queue([] if is_back else [*to_replay])
        self._queue_gate_scripts()
        self._schedule.queue([each for each in programs if not each.as_written])
        # A script may take long, and other workers should not wait behind it.
        self._schedule.queue([each for each in programs if each.as_written], size=4)
        if named and not self._search.corpus:
            text = f"The corpus {named} holds no {self._target.suffix} file for this target."
            if any(not path.name.startswith(".") for path in named.rglob("*") if path.is_file()):
                self.run.problems.append(text)
            else:
                yield Note(text)

    @property
    def _gate_has_failed(self) -> bool:
        """Only the status that a run will exit with may cut it short, or spare it a check.

        A loss does neither: it may be accepted, and must not stand in front of a miscompile.
        """
        verdicts = {finding.verdict for finding in self.run.new_findings}
        return self._plan.is_gate and bool(verdicts - {Verdict.COSTLIER})

    @property
    def _steps(self) -> list[TriageStep]:
        return [task for task, _ in self._pool.running if isinstance(task, TriageStep)]

    def _is_answered(self, has_time: bool) -> bool:
        return self._gate_has_failed and self.findings.answer_a_gate(self._steps, has_time)

    def loop(self) -> Iterator[Event]:
        plan, clock, pool = self._plan, self._clock, self._pool
        checkpoint = 0.0
        while not self._schedule.is_over(pool.running):
            # Whoever keeps kernels of their own wants to know of each that has regressed.
            is_answered = self._is_answered(has_time=True)
            if is_answered and not self._schedule.narrow_to(self._own_files, pool.running):
                return
            if plan.interrupted():
                self._stopped = True
                return
            open_cases = self._search.settle(self._schedule.unfinished(pool.running))
            while pool.has_room and (task := self._schedule.next(pool.running, open_cases)):
                pool.submit(self._job(task), task)
            if not pool.running:
                return
            for message in pool.poll():
                yield from self._handle(message)
            if clock.elapsed >= checkpoint:
                self._checkpoint()
                checkpoint = clock.elapsed + _CHECKPOINT_SECONDS
            clock.reserved = night_triggers.seconds_for(plan, self.findings.settled())
            self.run.seconds = round(self._earlier_seconds + clock.elapsed, 2)
            done = max(clock.elapsed / clock.limit, self.run.cases / (plan.count or math.inf))
            reducing = sum(task.step == "reduce" for task, _ in pool.running)
            findings = len(self.findings.by_id)
            yield Advanced(self.run, min(done, 1.0), findings, len(self._backlog), reducing)

    def _job(self, task: Task) -> Job:
        if isinstance(task, Batch):
            orders = replace(self._search.orders(task.items), fatal=task.fatal)
            return partial(run_batch, source=self.source, items=task.items, orders=orders)
        if isinstance(task, Weighing):
            return partial(losses.investigate, under_test=self.findings.under_test, task=task)
        if task.step == "rerun":
            return partial(jobs.rerun, case=task.case)
        if task.step == "check repeat":
            return partial(repeats.find_hidden, case=task.case, causes=self._backlog.causes)
        return partial(
            jobs.dismiss_or_investigate,
            under_test=self.findings.under_test,
            case=task.case,
            change=self._change,
            causes=self._backlog.causes,
            earlier=self.findings.settled(),
            seconds=task.seconds,
        )

    def _handle(self, message: Message) -> Iterator[Event]:
        task = message.tag
        if message.kind == "report":
            task.best = message.value
            return
        storage.require_space(self._output.folder)
        self._schedule.charge(task, message.seconds, ended_well=message.kind == "done")
        if isinstance(task, Batch) and message.kind == "done":
            yield from self._count(message.value)
        elif isinstance(task, Batch):
            yield from self._isolate(task, message.value)
        elif isinstance(task, Weighing):
            ending = self._losses.conclude if message.kind == "done" else self._losses.break_off
            yield from ending(task, message.value)
        elif message.kind == "done":
            yield from self.findings.conclude(task, message.value)
        else:
            yield Note(f"Triage of {task.case.origin} broke off:")
            yield from map(Note, message.value.splitlines())
            if task.step == "reduce" and task.best and not task.case.lacks_evidence:
                yield from self.findings.conclude(task, task.best)
            else:
                self.run.untriaged += 1
                if task.step != "check repeat" or self._backlog.known_cause_of(task.case):
                    self.run.problems.append(f"The failure of {task.case.origin} was not settled.")

    def _isolate(self, batch: Batch, why: str) -> Iterator[Event]:
        """Find the case that a worker died of, by running the batch's cases one at a time."""
        if batch.fatal:
            yield from self._count([self.source.unjudged(batch.items[0], batch.fatal)])
        elif batch.is_retry:
            fatal = Judgement(Verdict.UNSUPPORTED, why, "the worker died")
            self._schedule.queued.append(Batch(batch.items, fatal))
        else:
            self.run.machine_faults["a worker of ttfuzz died"] += 1
            self._schedule.queued.extend(Batch([item], is_retry=True) for item in batch.items)

    def _count(self, judged: list[Case]) -> Iterator[Event]:
        self._output.note_programs({c.index: c.source for c in judged if c.index is not None})
        for case in judged:
            judgement = case.judgement
            is_known = judgement.verdict.is_bug and bool(self._backlog.known_cause_of(case))
            yield from self._tally.count(case, is_known)
            self._search.note(case)
            self._losses.note(case)
            lanes.note_meetings(self.run.met, case, self.source.known)
            if case.assessment.is_failure:
                if case.path in self._own_files and not is_known:
                    self.run.note_failed_file(case.path, judgement)
                yield from self.findings.admit(case)
            elif case.index is None and (judgement.is_sound or judgement.verdict.is_bug):
                self._backlog.drop_pending(case)

    def _checkpoint(self) -> None:
        run = self.run
        items = self._schedule.unfinished(self._pool.running)
        run.unfinished = sorted(item for item in items if isinstance(item, int))
        self._output.save_run(run)

    def finish(self) -> Generator[Event, None, Run]:
        run = self.run
        # What a gate has waiting beside its regression is most likely more of the same.
        answered = self._is_answered(has_time=False)
        weighings = [task for task, _ in self._pool.running if isinstance(task, Weighing)]
        yield from self._losses.close(weighings, answered)
        yield from self.findings.close(self._steps, answered)

        hashes = self._output.program_hashes()
        run.distinct = len(np.unique(hashes))
        run.digest = hashlib.sha256(hashes.tobytes()).hexdigest()[:16]
        run.seconds = round(self._earlier_seconds + self._clock.elapsed, 2)
        run.finished = not self._stopped
        self._search.finish()
        found = [*self.findings.unjudged]
        if not self._gate_has_failed:
            found += problems.of_run(run, self._plan, self._target.optional_features)
            if run.finished:
                left = self._schedule.left_undone(self._pool.running, self.source)
                found += map(problems.Problem, left)
        elif left_out := self._schedule.narrow_to(self._own_files, self._pool.running):
            text = f"{counted(left_out, 'replay')} of your own programs had not ended."
            found.append(problems.Problem(f"More may have regressed: {text}"))
        run.problems += problems.explained([*found, *self._tally.problems()], run, self._plan)
        refused = [finding for finding in self.findings.by_id.values() if finding.refusal]
        if refused and self._plan.is_gate:
            said = (new_refusals.fragment(each.refusal, each.source) for each in refused)
            fragments = [*self._plan.settings.accepted_refusals, *said]
            run.settings_lines.append(toml_line("accepted_refusals", [*dict.fromkeys(fragments)]))
        grown = {f.symptom for f in self.findings.by_id.values() if GROWS in f.symptom}
        if grown and self._plan.is_gate:
            accepted = sorted(grown | self._plan.settings.accepted_growth)
            run.settings_lines.append(toml_line("accepted_growth", accepted))
        if suspects := options.in_refusals(refused):
            declinable = sorted(suspects | self._plan.settings.declinable_options)
            run.settings_lines.append(toml_line("declinable_options", declinable))
        self._checkpoint()
        return run
