"""A `fuzz` or `gate` run from start to end: the loop that feeds the workers and keeps the books."""

import hashlib
import secrets
from collections.abc import Callable, Generator, Iterator
from functools import partial

import numpy as np

from ttfuzz.harness import known_bugs, storage
from ttfuzz.harness.corpus import Corpus, Stored
from ttfuzz.harness.engine import cases, survey, triage
from ttfuzz.harness.engine.backlog import Backlog
from ttfuzz.harness.engine.cases import Case, Recipe
from ttfuzz.harness.engine.events import Advanced, Event, Found, Note, Started
from ttfuzz.harness.engine.ledger import Ledger
from ttfuzz.harness.engine.plan import Clock, Plan
from ttfuzz.harness.engine.pool import Job, Message, Pool, default_size
from ttfuzz.harness.engine.schedule import Batch, Inquiry, Schedule
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.findings import Finding
from ttfuzz.harness.runs import Run
from ttfuzz.harness.store import Store
from ttfuzz.oracles.verdict import Judgement, Verdict

_CHECKPOINT_SECONDS = 2.0
# A compiler gets this long to start and be probed, however short the run.
_LEAST_START_SECONDS = 120.0


def run_campaign(plan: Plan) -> Generator[Event, None, Run]:
    clock, settings = Clock(plan.seconds), plan.settings
    bugs = known_bugs.load(settings.target, settings.known) if plan.use_known else []
    store, size = Store(settings.out), default_size(settings)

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
        yield from campaign.review_earlier_findings(check_in)
        yield from campaign.loop()
        return campaign.finish()


def _open_run(plan: Plan, store: Store, compiler: str) -> tuple[Run, bool]:
    """The unfinished run that the same command left in the folder, or else a new one."""
    last = store.run()
    run = Run(
        command=plan.command,
        target=plan.settings.target,
        compiler=compiler,
        baseline=plan.baseline,
        backend=plan.settings.backend,
        seed=secrets.randbelow(10**9) if plan.seed is None else plan.seed,
        shard=plan.shard,
    )
    identity = {"command", "target", "compiler", "backend", "shard"}
    identity |= set() if plan.seed is None else {"seed"}
    if (
        last is not None
        and not (last.finished or plan.is_gate)
        and last.model_dump(include=identity) == run.model_dump(include=identity)
        and (plan.count is None or last.next_case <= plan.count)
    ):
        return last, True
    store.forget_programs()
    return run, False


class _Campaign:
    def __init__(
        self,
        plan: Plan,
        clock: Clock,
        pool: Pool,
        store: Store,
        facts: survey.Facts,
        found: survey.Survey,
    ) -> None:
        self._plan, self._clock, self._pool, self._store = plan, clock, pool, store
        run, self.resumed = _open_run(plan, store, facts.compiler)
        self.run = run
        self._earlier_seconds = run.seconds
        self._stopped = False
        hits = {entry.id: entry.hits for entry in run.known}
        run.known = [e.model_copy(update={"hits": hits.get(e.id, 0)}) for e in found.states]
        run.compiler_version, run.missing_features = found.version, sorted(found.missing)
        run.all_features, run.all_emitted = sorted(facts.all_features), sorted(facts.all_emitted)
        run.problems = []

        self._subject = triage.Subject(
            run.target, facts.suffix, run.compiler, found.version, run.baseline
        )
        folder = plan.settings.corpus or store.folder / "corpus"
        self._corpus = Corpus(folder / facts.name, facts.suffix, run.seed)
        parents = tuple(self._corpus.parents)
        self._recipe = Recipe(run.seed, run.shard, found.missing, tuple(found.live), parents)
        pending = storage.short_hash(run.target, run.compiler, run.baseline, run.backend)
        self._backlog = Backlog(store.folder / "pending" / pending, facts.suffix, found.live)
        self._ledger = Ledger(store, run, self._backlog)
        self._schedule = Schedule(plan, clock, run, self._backlog, pool.size)
        self._outdated: list[Finding] = []

        self._schedule.queue([*run.unfinished])
        self._schedule.queue([*self._backlog.left_by_earlier_runs()])
        if plan.is_gate:
            self._schedule.queue([Stored(bug.path, bug.source) for bug in found.to_replay])
            self._schedule.queue([*self._corpus.programs])

    def review_earlier_findings(self, check_in: Callable[[], None]) -> Iterator[Event]:
        """Findings in the folder count for this run too, for as long as they still fail."""
        run, store = self.run, self._store
        earlier = [
            finding
            for finding in store.findings()
            if (finding.target, finding.compiler, finding.baseline)
            == (run.target, run.compiler, run.baseline)
        ]
        if not earlier:
            return
        by_path = {store.folder_of(finding): finding for finding in earlier}
        items = [Stored(path, finding.source) for path, finding in by_path.items()]
        job = partial(cases.run_batch, recipe=self._recipe, items=items)
        (judged,) = yield from self._pool.gather([job], check_in)
        for case in judged:
            assert case.path is not None
            finding, judgement = by_path[case.path], case.judgement
            cause = self._backlog.cause_of(case)
            if not judgement.verdict.is_judged:
                yield Note(f"The earlier finding {finding.id} cannot be judged: {judgement.detail}")
            elif not case.assessment.is_failure or (cause and cause.known):
                store.retire(finding)
                yield Note(f"The earlier finding {finding.id} is now fixed or known: retired.")
            elif finding.reduction != "complete" or not finding.as_cause().could_give(judgement):
                self._backlog.add(case)
                self._outdated.append(finding)
            else:
                self._outdated.append(finding)
                now = {"detail": judgement.detail, "listings": judgement.listings}
                now |= {"compiler_version": run.compiler_version, "verdict": judgement.verdict}
                yield from self._record(finding.model_copy(update=now))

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
            reducing = sum(isinstance(t, Inquiry) and t.step == "reduce" for t, _ in pool.running)
            findings = len(self._ledger.findings)
            yield Advanced(self.run, min(done, 1.0), findings, len(self._backlog), reducing)

    def _job(self, task: Batch | Inquiry) -> Job:
        if isinstance(task, Batch):
            return partial(cases.run_batch, recipe=self._recipe, items=task.items, fatal=task.fatal)
        if task.step == "rerun":
            return partial(triage.fails_again, case=task.case)
        if task.step == "check repeat":
            return partial(triage.find_hidden, case=task.case, causes=self._backlog.causes)
        return partial(
            triage.investigate,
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
        if len(batch.items) > 1:
            self._schedule.queue(batch.items, size=1)
        elif batch.fatal:
            yield from self._count([cases.unjudged(self._recipe, batch.items[0], batch.fatal)])
        else:
            fatal = Judgement(Verdict.UNSUPPORTED, why, "the worker died")
            self._schedule.queued.append(Batch(batch.items, fatal))

    def _count(self, judged: list[Case]) -> Iterator[Event]:
        run = self.run
        self._store.note_programs({c.index: c.source for c in judged if c.index is not None})
        for case in judged:
            judgement, baseline = case.judgement, case.assessment.baseline
            if case.index is None:
                run.replayed += 1
                if not judgement.verdict.is_judged:
                    yield Note(f"{case.origin} is {judgement.verdict}: {judgement.detail}")
                elif not case.assessment.is_failure:
                    self._backlog.settle(case)
            else:
                run.count(case.origin, case.features, judgement)
                run.mutated += case.mutated
                waived = cases.is_waived(judgement, self._plan.settings.waived_calls)
                run.unjudged += not judgement.verdict.is_judged or waived
                if judgement.verdict is Verdict.PASS and not self._plan.is_gate:
                    self._corpus.offer(case.source, judgement.emitted)
            if case.assessment.is_failure:
                self._backlog.add(case)
            elif judgement.verdict.is_bug:
                run.also_on_baseline += 1
            elif baseline is not None and baseline.is_judged:
                run.lost[judgement.symptom] += 1

    def _conclude(self, task: Inquiry, result: Case | Finding | bool | None) -> Iterator[Event]:
        if task.step == "check repeat":
            if isinstance(result, Case):
                self._backlog.add(result)
            self._ledger.count_repeat(task.case)
        elif result is True:
            self._backlog.confirmed.add(task.case)
            self._backlog.add(task.case)
        elif isinstance(result, Finding):
            yield from self._record(result.model_copy(update={"found_after": self.run.seconds}))
            if result.reduction != "none":
                self._backlog.settle(task.case)
        else:
            self.run.flaky += 1
            self._backlog.settle(task.case)
            yield Note(
                f"{task.case.origin} gave {task.case.judgement.verdict} once, but not again."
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
            if not isinstance(task, Inquiry):
                continue
            if task.best and task.best.reduction != "none" and not answered:
                self._ledger.record(task.best.model_copy(update={"found_after": run.seconds}))
                continue
            if task.best:
                backlog.confirmed.add(task.case)
            backlog.add(task.case)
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
        run.problems += [] if answered else _doubts(run, self._plan)
        self._checkpoint()
        return run


def _doubts(run: Run, plan: Plan) -> Iterator[str]:
    """Why a run that found nothing would still prove nothing."""
    if not run.finished:
        advice = "" if plan.is_gate else " The same command resumes it."
        yield f"The run was interrupted.{advice}"
    elif run.compared < plan.least_compared:
        yield f"Only {run.compared} cases were compared; at least {plan.least_compared} must be."
    if 2 * run.unjudged > run.cases:
        yield f"{run.unjudged} of {run.cases} cases could not be judged."
    for reason, count in run.lost.most_common():
        yield f"{count} cases can be judged on the baseline but not on this compiler: {reason}."
