"""A `fuzz` or `gate` run from start to end: the loop that feeds the workers and keeps the books."""

import hashlib
import secrets
from collections.abc import Callable, Generator, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from ttfuzz.harness.engine import cases, earlier, refusals, survey, triage
from ttfuzz.harness.engine.backlog import Backlog
from ttfuzz.harness.engine.case import Case
from ttfuzz.harness.engine.cases import CaseSource
from ttfuzz.harness.engine.doubts import doubts
from ttfuzz.harness.engine.events import Advanced, Event, Found, Note, Started
from ttfuzz.harness.engine.ledger import RunFindings
from ttfuzz.harness.engine.plan import Clock, Plan
from ttfuzz.harness.engine.pool import Job, Message, Pool, default_size
from ttfuzz.harness.engine.schedule import Batch, Schedule, TriageStep
from ttfuzz.harness.engine.steadiness import Dismissal
from ttfuzz.harness.engine.tally import Tally
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.corpus import Corpus, Stored
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.support import storage
from ttfuzz.harness.support.errors import SetupError
from ttfuzz.harness.support.wording import counted, setting
from ttfuzz.oracles.verdict import Judgement, Verdict

_CHECKPOINT_SECONDS = 2.0
# A compiler gets this long to start and be probed, however short the run.
_LEAST_START_SECONDS = 120.0
# A batch that the end of the run cuts off after this long, and this many times the longest that
# ended, may be one on which the compiler hangs.
_STUCK_SECONDS, _STUCK_FACTOR = 15.0, 5


def run_campaign(plan: Plan) -> Generator[Event, None, Run]:
    if plan.is_gate:
        accepted = plan.settings.accepted_refusals + plan.settings.gate.accepted_refusals
        plan = replace(plan, settings=plan.settings.overridden(accepted_refusals=accepted))
    clock, settings = Clock(plan.seconds), plan.settings
    if settings.corpus and not settings.corpus.is_dir():
        if plan.is_gate:
            raise SetupError(f"There is no corpus at {settings.corpus}. Name another, or none.")
        settings.corpus.mkdir(parents=True)
        yield Note(f"Starting a new corpus in {settings.corpus}.")
    bugs = known_bugs.load(settings.target, settings.known) if plan.use_known else []
    store, size = OutputFolder(settings.out), default_size(settings)

    def check_interrupt() -> None:
        if plan.interrupted():
            raise SetupError("Interrupted before the first case.")

    def check_in() -> None:
        check_interrupt()
        if clock.overdue and clock.elapsed > _LEAST_START_SECONDS:
            raise SetupError("Time ran out before the compiler had answered its first programs.")

    with store.locked(), Pool(settings, size, plan.baseline) as pool:
        storage.require_space(store.folder)
        yield from pool.gather([survey.load_target] * size, check_interrupt)
        (facts,) = yield from pool.gather([survey.prepare], check_interrupt)
        clock.discount(facts.install_seconds)
        found = yield from survey.survey(pool, bugs, bool(plan.baseline), check_in)
        campaign = _Campaign(plan, clock, pool, store, facts, found)
        yield Started(campaign.run, campaign.resumed)
        yield from campaign.open_corpus()
        yield from campaign.review_earlier_findings(check_in)
        yield from campaign.loop()
        return campaign.finish()


def _open_run(plan: Plan, last: Run | None, compiler: str, found: survey.Survey) -> Run:
    """The unfinished run that the same command left on the same build, or else a new one."""
    run = Run(
        command=plan.command,
        target=plan.settings.target,
        compiler=compiler,
        compiler_version=found.version,
        build=found.build,
        passes=plan.settings.passes,
        baseline=plan.baseline,
        backend=plan.settings.backend,
        seed=secrets.randbelow(10**9) if plan.seed is None else plan.seed,
        shard=plan.shard,
    )
    identity = {"command", "target", "compiler", "backend", "shard"}
    identity |= {"compiler_version", "build", "passes"}
    identity |= set() if plan.seed is None else {"seed"}
    if (
        last is not None
        and not (last.finished or plan.is_gate)
        and last.model_dump(include=identity) == run.model_dump(include=identity)
        and (plan.count is None or last.next_case <= plan.count)
    ):
        return last
    return run


class _Campaign:
    def __init__(
        self,
        plan: Plan,
        clock: Clock,
        pool: Pool,
        store: OutputFolder,
        facts: survey.TargetInfo,
        found: survey.Survey,
    ) -> None:
        self._plan, self._clock, self._pool, self._store = plan, clock, pool, store
        last = store.run()
        self.run = run = _open_run(plan, last, facts.compiler, found)
        self.resumed = run is last
        if not self.resumed:
            store.forget_programs()
        self._facts, self._longest_batch = facts, 0.0
        self._earlier_seconds = run.seconds
        self._stopped = False
        hits = {entry.id: entry.hits for entry in run.known}
        run.known = [e.model_copy(update={"hits": hits.get(e.id, 0)}) for e in found.states]
        run.missing_features = sorted(found.missing)
        run.all_features, run.all_emitted = sorted(facts.all_features), sorted(facts.all_emitted)
        run.problems, run.settings_lines = [], []

        self._subject = triage.UnderTest(
            run.target, facts.suffix, run.compiler, found.version, run.baseline, run.build
        )
        folder = plan.settings.corpus or store.folder / "corpus"
        self._corpus = Corpus(folder, facts.name, facts.suffix, run.seed)
        parents = tuple(self._corpus.parents)
        self._recipe = CaseSource(run.seed, run.shard, found.missing, tuple(found.live), parents)
        pending = storage.short_hash(run.target, run.compiler, run.baseline, run.backend)
        self._backlog = Backlog(store.folder / "pending" / pending, facts.suffix, found.live)
        self._ledger = RunFindings(store, run, self._backlog)
        self._tally = Tally(run, store, plan.settings, facts.suffix)
        self._schedule = Schedule(plan, clock, run, self._backlog, pool.size)
        self._outdated: list[Finding] = []

        self._schedule.queue([*run.unfinished])
        same_build = bool(last and run.build and last.build == run.build)
        self._schedule.queue([*self._backlog.left_by_earlier_runs(same_build)])
        if plan.is_gate:
            self._schedule.queue([Stored(bug.path, bug.source) for bug in found.to_replay])

    def open_corpus(self) -> Iterator[Event]:
        programs, named = self._corpus.programs, self._plan.settings.corpus
        if not self._plan.is_gate:
            return
        self._schedule.queue([each for each in programs if not each.as_written])
        # A script may take long, and other workers should not wait behind it.
        self._schedule.queue([each for each in programs if each.as_written], size=4)
        if named and not programs:
            text = f"The corpus {named} holds no {self._facts.suffix} file for this target."
            if any(not path.name.startswith(".") for path in named.rglob("*") if path.is_file()):
                self.run.problems.append(text)
            else:
                yield Note(text)

    def review_earlier_findings(self, check_in: Callable[[], None]) -> Iterator[Event]:
        standing = yield from earlier.review(
            self.run, self._store, self._pool, self._recipe, self._backlog, check_in
        )
        for finding, case in standing:
            self._outdated.append(finding)
            yield from self._admit(case) if case else self._record(finding)

    @property
    def _gate_has_failed(self) -> bool:
        return self._plan.is_gate and bool(self._ledger.findings)

    def loop(self) -> Iterator[Event]:
        plan, clock, pool = self._plan, self._clock, self._pool
        checkpoint = 0.0
        while not (clock.overdue or self._gate_has_failed):
            if plan.interrupted():
                self._stopped = True
                return
            while pool.has_room and (task := self._schedule.next(pool.running)):
                pool.submit(self._job(task), task)
            if not pool.running:
                return
            for message in pool.poll():
                yield from self._handle(message)
            if clock.elapsed >= checkpoint:
                self._checkpoint()
                checkpoint = clock.elapsed + _CHECKPOINT_SECONDS
            self.run.seconds = round(self._earlier_seconds + clock.elapsed, 2)
            done = max(
                clock.elapsed / clock.limit, self.run.cases / plan.count if plan.count else 0
            )
            reducing = sum(
                isinstance(t, TriageStep) and t.step == "reduce" for t, _ in pool.running
            )
            findings = len(self._ledger.findings)
            yield Advanced(self.run, min(done, 1.0), findings, len(self._backlog), reducing)

    def _job(self, task: Batch | TriageStep) -> Job:
        if isinstance(task, Batch):
            return partial(cases.run_batch, recipe=self._recipe, items=task.items, fatal=task.fatal)
        if task.step == "rerun":
            return partial(triage.rerun, case=task.case)
        if task.step == "check repeat":
            return partial(triage.find_hidden, case=task.case, causes=self._backlog.causes)
        return partial(
            triage.pursue,
            subject=self._subject,
            case=task.case,
            causes=self._backlog.causes,
            earlier=list(self._ledger.findings.values()),
            seconds=task.seconds,
        )

    def _handle(self, message: Message) -> Iterator[Event]:
        task = message.tag
        if message.kind == "report":
            task.best = message.value
            return
        storage.require_space(self._store.folder)
        self._schedule.charge(task, message.seconds)
        if isinstance(task, Batch) and message.kind == "done":
            self._longest_batch = max(self._longest_batch, message.seconds)
            yield from self._count(message.value)
        elif isinstance(task, Batch):
            yield from self._isolate(task, message.value)
        elif message.kind == "done":
            yield from self._conclude(task, message.value)
        else:
            yield Note(f"Triage of {task.case.origin} broke off: {message.value}")
            if task.step == "reduce" and task.best:
                yield from self._conclude(task, task.best)
            else:
                self.run.untriaged += 1
                if task.step != "check repeat":
                    self.run.problems.append(f"The failure of {task.case.origin} was not rerun.")

    def _isolate(self, batch: Batch, why: str) -> Iterator[Event]:
        """Find the case that a worker died of, by running the batch's cases one at a time."""
        if batch.fatal:
            yield from self._count([cases.unjudged(self._recipe, batch.items[0], batch.fatal)])
        elif batch.is_retry:
            fatal = Judgement(Verdict.UNSUPPORTED, why, "the worker died")
            self._schedule.queued.append(Batch(batch.items, fatal))
        else:
            self.run.machine_faults["a worker of ttfuzz died"] += 1
            self._schedule.queued.extend(Batch([item], is_retry=True) for item in batch.items)

    def _count(self, judged: list[Case]) -> Iterator[Event]:
        self._store.note_programs({c.index: c.source for c in judged if c.index is not None})
        for case in judged:
            judgement = case.judgement
            cause = self._backlog.cause_of(case) if judgement.verdict.is_bug else None
            yield from self._tally.count(case, is_known=bool(cause and cause.known))
            if case.assessment.is_failure:
                yield from self._admit(case)
            elif case.index is None:
                if judgement.is_sound or judgement.verdict.is_bug:
                    self._backlog.settle(case)
            elif judgement.verdict is Verdict.PASS and not self._plan.is_gate:
                self._corpus.offer(case.source, judgement.emitted)

    def _admit(self, failure: Case) -> Iterator[Event]:
        """Triage needs a program. A failure that only its script shows is kept as it is."""
        cause = self._backlog.cause_of(failure)
        if failure.pickled:
            self._backlog.add(failure)
        elif cause and cause.known:
            self._ledger.count_repeat(failure)
        else:
            yield from self._record(triage.unreduced(self._subject, failure))

    def _conclude(
        self, task: TriageStep, result: Case | Finding | Dismissal | None
    ) -> Iterator[Event]:
        if task.step == "check repeat":
            if isinstance(result, Case):
                self._backlog.add(result)
            self._ledger.count_repeat(task.case)
        elif isinstance(result, Case):
            self._backlog.confirmed.add(result)
            self._backlog.add(result)
        elif isinstance(result, Finding):
            yield from self._record(result.model_copy(update={"found_after": self.run.seconds}))
            if result.reduction != "none" or result.is_flaky:
                self._backlog.settle(task.case)
        else:
            assert result is not None
            self._backlog.settle(task.case)
            if result.on_baseline_too:
                self.run.also_on_baseline += 1
                return
            self.run.flaky += 1
            self.run.machine_faults[result.reason] += 1
            yield Note(
                f"{task.case.origin} gave {task.case.judgement.verdict} by a fault of this "
                f"machine: {result.reason}."
            )

    def _record(self, finding: Finding) -> Iterator[Event]:
        if self._ledger.record(finding):
            yield Found(self._store.line(finding))

    def _checkpoint(self) -> None:
        run = self.run
        tasks = [*self._schedule.queued, *(task for task, _ in self._pool.running)]
        items = [item for task in tasks if isinstance(task, Batch) for item in task.items]
        run.unfinished = sorted(item for item in items if isinstance(item, int))
        run.findings = self._ledger.lines()
        self._store.save_run(run)

    def finish(self) -> Run:
        run, backlog = self.run, self._backlog
        # What a gate has waiting beside its regression is most likely more of the same.
        answered = self._gate_has_failed
        for task, _ in self._pool.running:
            if not isinstance(task, TriageStep):
                continue
            if task.best and task.best.reduction != "none" and not answered:
                self._ledger.record(task.best.model_copy(update={"found_after": run.seconds}))
                continue
            case = replace(task.case, repeated=task.best.repeated) if task.best else task.case
            if task.best:
                backlog.confirmed.add(case)
            backlog.add(case)
        for group in [] if answered else backlog.groups().values():
            if confirmed := [case for case in group if case in backlog.confirmed]:
                finding = triage.unreduced(self._subject, confirmed[0])
                counts = {"hits": len(group), "found_after": run.seconds}
                self._ledger.record(finding.model_copy(update=counts))
            else:
                run.problems.append(
                    f"There was no time to rerun the failure of {group[0].origin}. "
                    f"It is kept in {self._store.folder / 'pending'} for the next run."
                )
        run.untriaged += len(backlog) + backlog.overflowed
        self._ledger.close([] if self._stopped or run.problems else self._outdated)

        hashes = self._store.program_hashes()
        run.distinct = len(np.unique(hashes))
        run.digest = hashlib.sha256(hashes.tobytes()).hexdigest()[:16]
        run.seconds = round(self._earlier_seconds + self._clock.elapsed, 2)
        run.finished = not self._stopped
        run.findings = self._ledger.lines()
        if not answered:
            run.problems += doubts(run, self._plan, self._facts.optional_features)
            run.problems += [] if self._stopped else self._cut_off()
        run.problems += self._tally.problems()
        said = [finding.refusal for finding in self._ledger.findings.values() if finding.refusal]
        if said and self._plan.is_gate:
            fragments = [*self._plan.settings.accepted_refusals, *map(refusals.fragment, said)]
            run.settings_lines.append(setting("accepted_refusals", [*dict.fromkeys(fragments)]))
        self._checkpoint()
        return run

    def _cut_off(self) -> Iterator[str]:
        """What the end of the time left undone, where that may hide a bug."""
        running = [(t, seconds) for t, seconds in self._pool.running if isinstance(t, Batch)]
        batches = [*self._schedule.queued, *(batch for batch, _ in running)]
        if stored := sum(isinstance(item, Stored) for b in batches for item in b.items):
            yield f"There was no time to replay {counted(stored, 'stored program')}."
        patience = max(_STUCK_SECONDS, _STUCK_FACTOR * self._longest_batch)
        for batch, seconds in running:
            if seconds > patience:
                yield (
                    f"The batch from {cases.origin_of(self._recipe, batch.items[0])} on had no "
                    f"answer after {seconds:.0f} s: the compiler may hang. Give the run more time."
                )
