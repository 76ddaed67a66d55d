"""`reduce`: from a user's failing file to a stored finding."""

import math
from collections.abc import Callable, Generator, Sequence
from dataclasses import astuple, replace
from functools import partial
from pathlib import Path
from typing import Any

from ttfuzz.harness.engine.commands.check_files import answer_in, worst_in
from ttfuzz.harness.engine.events import Event, Note, Status
from ttfuzz.harness.engine.search import survey
from ttfuzz.harness.engine.search.case_source import load
from ttfuzz.harness.engine.triage import jobs, losses
from ttfuzz.harness.engine.workers.case import Case, case_of
from ttfuzz.harness.engine.workers.context import Assessment, WorkerContext
from ttfuzz.harness.engine.workers.pool import Job, Pool
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.causes import Cause, same_kind
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.output_folder import OutputFolder, hash_seeds_of
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains.commits import commit_of
from ttfuzz.oracles.verdict import Judgement


def _read_failure(context: WorkerContext, path: Path) -> Case:
    with context.as_in(hash_seeds_of(path)):
        program, judgement = _worst_program(context, path)
        return case_of(context.target, program, str(path), Assessment(context.stamped(judgement)))


def _worst_program(context: WorkerContext, path: Path) -> tuple[Any, Judgement]:
    program, judgement = worst_in(context.session(), path)
    # A file's calls are read one by one, and some fail only after an earlier call.
    if judgement.verdict.is_bug and program and context.judge([program])[0].is_sound:
        whole = load(context.target, storage.read_text(path))
        if whole is not None and judgement.arch:
            whole = context.target.on_chip(whole, judgement.arch)
        if whole is not None and same_kind(seen := context.judge([whole])[0], judgement):
            program, judgement = whole, seen
    return program, judgement


def _reduce_loss(
    context: WorkerContext, path: Path, case: Case, seconds: float
) -> Finding | Judgement:
    target = context.target
    judgement, task = losses.of_file(context, path, load(target, case.source), case.judgement)
    if task is None:
        return judgement
    tested = context.compiler, context.session().version, context.baseline
    under_test = jobs.UnderTest(
        context.settings.target, target.suffix, *tested, commit=commit_of(context.compiler)
    )
    return losses.investigate(context, under_test, replace(task, seconds=seconds)) or judgement


def _loss_or_judgement(
    pool: Pool, job: Job, output: OutputFolder
) -> Generator[Event, None, Finding | Judgement]:
    result: Finding | Judgement
    for message in pool.stream([job]):
        result = answer_in(message)
        if isinstance(message.value, Finding):
            result = output.offer(message.value)
            yield Status(f"reducing: size {result.size}, from {result.original_size}")
    return result


def with_known_id(finding: Finding, failure: Judgement, live: Sequence[Cause]) -> Finding:
    failure = replace(failure, first_bad_pass=finding.first_bad_pass)
    known = (cause.id for cause in live if cause.explains(frozenset(finding.features), failure))
    return finding.model_copy(update={"known_as": next(known, "")})


def reduce(
    settings: Settings,
    path: Path,
    use_known: bool,
    seconds: float | None,
    interrupted: Callable[[], bool],
    baseline: str | None = None,
) -> Generator[Event, None, Finding | Judgement]:
    """The file's bug as a stored finding, or the judgement that says why it has none."""
    bugs = known_bugs.load(settings.target, settings.known) if use_known else []
    output = OutputFolder(settings.out)
    output.folder.mkdir(parents=True, exist_ok=True)

    def check_interrupt() -> None:
        if interrupted():
            raise InterruptedError("Interrupted before the reduction began.")

    with Pool(settings, 1, baseline) as pool:
        pool.on_tick = check_interrupt
        (target,) = yield from pool.gather([survey.prepare])
        (case,) = yield from pool.gather([partial(_read_failure, path=path)])
        if not case.assessment.is_failure:
            weigh = partial(_reduce_loss, path=path, case=case, seconds=seconds or math.inf)
            return (yield from _loss_or_judgement(pool, weigh, output))
        found = yield from survey.survey(pool, bugs, False)
        tested = settings.target, target.suffix, target.compiler, found.version
        under_test = jobs.UnderTest(*tested, commit=commit_of(target.compiler))
        as_written = jobs.unreduced(under_test, replace(case, source=storage.read_text(path)))
        # Without the commit, so that a stored finding keeps its id.
        identity = astuple(under_test)[:-1], as_written.source, *filter(None, [settings.arch])
        best = as_written.model_copy(update={"id": storage.short_hash(*identity)})
        # An earlier reduction of the same file stays until this one is as good.
        best = output.offer(best)
        earlier = best if best.reduction != "none" else None

        def keep(finding: Finding) -> Finding:
            finding = with_known_id(finding, case.judgement, found.live)
            # One folder holds the best so far, whatever ends the reduction.
            finding = finding.model_copy(update={"id": best.id})
            if best is earlier:
                return finding if output.offer(finding) is finding else best
            output.save(finding)
            return finding

        job = partial(
            jobs.investigate,
            under_test=under_test,
            case=case,
            causes=found.live,
            earlier=(),
            seconds=seconds or math.inf,
        )
        try:
            for message in pool.stream([job] if case.pickled else []):
                if message.kind == "failed":
                    yield from map(Note, f"The reduction broke off: {message.value}".splitlines())
                elif message.value is not None:
                    best = keep(message.value)
                    yield Status(f"reducing: size {best.size}, from {best.original_size}")
        except InterruptedError:
            yield Note("Interrupted: the best result so far is kept.")
        else:
            if best.reduction == "none":
                yield Note("The file is kept as it is: ttfuzz's own form of it did not fail again.")
        return best
