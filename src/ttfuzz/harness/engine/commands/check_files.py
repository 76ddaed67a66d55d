"""The verdict on each of a user's files: `check`, and `confirm` for the files of findings."""

import math
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ttfuzz.harness.engine.events import Event
from ttfuzz.harness.engine.search import survey
from ttfuzz.harness.engine.triage import losses
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.engine.workers.pool import Message, Pool, default_size
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.output_folder import OutputFolder, hash_seeds_of
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.target import Session
from ttfuzz.oracles.verdict import Judgement, Verdict, on_evidence

# Each worker starts a compiler of its own, which pays off only over this many files.
_FILES_A_WORKER = 8
WE_FAILED = "ttfuzz failed"


@dataclass(frozen=True)
class Checked:
    path: Path
    judgement: Judgement


def worst_in(session: Session[Any], path: Path) -> tuple[Any, Judgement]:
    """A bug before a program that was not judged, and that before a pass."""
    nothing = Judgement(Verdict.UNSUPPORTED, f"{path} holds no program.", "no program")
    results = [(program, on_evidence(judgement)) for program, judgement in session.check(path)]
    program, worst = max(
        results,
        key=lambda r: (
            r[1].blame == "compiler",
            r[1].verdict.is_bug,
            r[1].verdict is not Verdict.PASS,
            r[0] is not None,
            r[1].compared,
        ),
        default=(None, nothing),
    )
    parts = tuple(judgement.without_code() for _, judgement in results)
    warnings = tuple(dict.fromkeys(warning for part in parts for warning in part.warnings))
    return program, replace(worst, parts=parts, warnings=warnings)


def status_of(judgements: Sequence[Judgement]) -> int:
    """A failure that may be the program's own is no answer about the compiler."""
    blamed = {judgement.blame for judgement in judgements}
    return 1 if "compiler" in blamed else 0 if blamed <= {None} else 2


def check_file(context: WorkerContext, path: Path) -> Judgement:
    with context.as_in(hash_seeds_of(path)):
        judgement, _ = losses.of_file(context, path, *worst_in(context.session(), path))
        return context.stamped(judgement)


def answer_in(message: Message) -> Judgement:
    if message.kind == "failed":
        return Judgement(Verdict.UNSUPPORTED, message.value, WE_FAILED)
    judgement: Judgement = message.value
    return judgement


def check(
    settings: Settings, paths: Sequence[Path], baseline: str | None = None
) -> Generator[Event | Checked, None, None]:
    """Each file's worst verdict, in the order given. A baseline has a say on cost alone."""
    size = min(default_size(settings), math.ceil(len(paths) / _FILES_A_WORKER))
    with Pool(settings, size, baseline) as pool:
        yield from pool.gather([survey.prepare])
        results: dict[int, Judgement] = {}
        told = 0
        for message in pool.stream([partial(check_file, path=path) for path in paths]):
            results[message.tag] = answer_in(message)
            while told in results:
                yield Checked(paths[told], results.pop(told))
                told += 1


def confirm(
    settings: Settings, output: OutputFolder
) -> Generator[Event, None, list[tuple[Finding, Judgement]]]:
    """Each finding's verdict on the device, under the compiler that it was found with."""
    results = []
    with output.locked():
        findings = [f for f in output.findings() if f.target == settings.target and not f.loss]
        for compiler in sorted({finding.compiler for finding in findings}):
            by_path = {output.reproducer_of(f): f for f in findings if f.compiler == compiler}
            with_compiler = settings.overridden(compiler=settings.compiler or compiler)
            for event in check(with_compiler, [*by_path]):
                if not isinstance(event, Checked):
                    yield event
                    continue
                judgement = event.judgement
                on_device = ": ".join(filter(None, (judgement.verdict, judgement.detail)))
                finding = by_path[event.path]
                if judgement.arch not in ("", finding.arch):
                    on_device += (
                        f" (on a {judgement.arch.title()}, which is not the finding's chip)"
                    )
                finding = finding.model_copy(update={"on_device": on_device})
                output.save(finding)
                results.append((finding, judgement))
    return results
