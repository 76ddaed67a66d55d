"""Puts each failing program down to a cause, and has the first of each cause reduced and saved.

Hypothesis tells failures apart by the class of their exception, so each cause gets its own.
"""

import re
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any

from ttfuzz.harness.engine.commands.reduce_file import with_known_id
from ttfuzz.harness.engine.events import result_of
from ttfuzz.harness.engine.search import survey
from ttfuzz.harness.engine.triage import jobs
from ttfuzz.harness.engine.triage.repeats import with_its_pass
from ttfuzz.harness.engine.workers.case import Case, case_of
from ttfuzz.harness.engine.workers.context import Assessment, WorkerContext
from ttfuzz.harness.engine.workers.pool import Pool
from ttfuzz.harness.escaping import log_lines, shell_line
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.causes import Cause
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.toolchains.commits import commit_of
from ttfuzz.oracles.verdict import Judgement


class CompilerBug(AssertionError):
    """A generated program shows a bug. Each cause has a subclass."""

    finding: Finding
    reproducer: Path


def described(judgement: Judgement) -> str:
    chip = f"\nIt was compiled for {judgement.arch.title()}." * bool(judgement.arch)
    return f"{judgement.verdict}: {judgement.detail}{chip}"


@dataclass(frozen=True)
class Failure:
    error: type[CompilerBug]
    judgement: Judgement

    def raised(self) -> CompilerBug:
        finding, reproducer = self.error.finding, self.error.reproducer
        lines = [described(self.judgement), f"Its cause: {finding.title}"]
        lines += [f"That is the known bug {finding.known_as}."] * bool(finding.known_as)
        lines += [f"Saved at size {finding.size}, from {finding.original_size}: {reproducer}"]
        if finding.reduction != "complete":
            lines += [f"To reduce it further: {shell_line('ttfuzz', 'reduce', reproducer)}"]
        return self.error("\n".join(log_lines("\n".join(lines))))


class Failures:
    """Those of one target's compiler."""

    def __init__(self, settings: Settings, pool: Pool, target: survey.TargetInfo) -> None:
        self._settings, self._pool, self._target = settings, pool, target
        self._errors: list[type[CompilerBug]] = []

    def of(self, model: Any, judgement: Judgement, seconds: float) -> type[CompilerBug] | None:
        """None if its cause is new, and there are no seconds to reduce it."""
        causes = [error.finding.as_cause() for error in self._errors]
        (message,) = self._pool.stream(
            [partial(_placed, model=model, judgement=judgement, causes=causes)]
        )
        if message.kind == "failed":
            raise AssertionError("\n".join(log_lines(described(judgement))))
        case: Case = message.value
        explaining = (e for e in self._errors if case.is_explained_by(e.finding.as_cause()))
        if (error := next(explaining, None)) is None and seconds > 0:
            error = self._error_for(self._reduced(case, seconds))
        return error

    @cached_property
    def _survey(self) -> survey.Survey:
        bugs = known_bugs.load(self._settings.target, self._settings.known)
        return result_of(survey.survey(self._pool, bugs, False))

    def _reduced(self, case: Case, seconds: float) -> Finding:
        target, found = self._target, self._survey
        tested = self._settings.target, target.suffix, target.compiler, found.version
        under_test = jobs.UnderTest(*tested, commit=commit_of(target.compiler))
        job = partial(
            jobs.investigate,
            under_test=under_test,
            case=case,
            causes=found.live,
            earlier=[error.finding for error in self._errors],
            seconds=seconds,
        )
        reported = (message.value for message in self._pool.stream([job]))
        drafts = [
            jobs.unreduced(under_test, case),
            *(r for r in reported if isinstance(r, Finding)),
        ]
        return with_known_id(drafts[-1], case.judgement, found.live)

    def _error_for(self, finding: Finding) -> type[CompilerBug]:
        for error in self._errors:
            is_one_entry = finding.known_as and finding.known_as == error.finding.known_as
            if is_one_entry or error.finding.same_cause(finding):
                return error
        output = OutputFolder(self._settings.out.absolute())
        finding = output.offer(finding)
        name = re.sub(r"\W", "_", f"{finding.verdict} {finding.known_as or finding.id}")
        fields = {"finding": finding, "reproducer": output.reproducer_of(finding)}
        self._errors.append(type(name, (CompilerBug,), {**fields, "__module__": "builtins"}))
        return self._errors[-1]


def _placed(context: WorkerContext, model: Any, judgement: Judgement, causes: list[Cause]) -> Case:
    """With the pass that goes wrong, if it looks like an earlier failure that has one."""
    case = case_of(context.target, model, "a Hypothesis example", Assessment(judgement))
    passes = {name for cause in filter(case.is_explained_by, causes) for name in cause.passes}
    with context.as_in(judgement.hash_seeds):
        return with_its_pass(context, case, passes) if passes else case
