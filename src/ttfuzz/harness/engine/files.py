"""The commands that start from a user's files: check, reduce, bisect and confirm."""

import math
from collections.abc import Callable, Generator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any

from ttfuzz.harness.engine import survey, triage
from ttfuzz.harness.engine.cases import Case, describe
from ttfuzz.harness.engine.context import Assessment, WorkerContext
from ttfuzz.harness.engine.events import Event, Note, Shrunk
from ttfuzz.harness.engine.pool import Message, Pool, default_size
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.settings import BUILT_IN_TARGETS, DEFAULT_TARGET, Settings
from ttfuzz.harness.support import storage
from ttfuzz.harness.support.errors import SetupError
from ttfuzz.harness.targets import registry
from ttfuzz.harness.targets.interface import Session
from ttfuzz.oracles.verdict import Judgement, Verdict, on_evidence

# Each worker starts a compiler of its own, which pays off only over this many files.
_FILES_A_WORKER = 8
# The symptoms of a file that was never put to the compiler.
UNANSWERED = _WE_FAILED, _SET_UP_FAILED = "ttfuzz failed", "set-up failed"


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
    parts = tuple(replace(judgement, listings=()) for _, judgement in results)
    warnings = tuple(dict.fromkeys(warning for part in parts for warning in part.warnings))
    return program, replace(worst, parts=parts, warnings=warnings)


def status_of(judgements: Sequence[Judgement]) -> int:
    """A failure that may be the program's own is no answer about the compiler."""
    blamed = {judgement.blame for judgement in judgements}
    return 1 if "compiler" in blamed else 0 if blamed <= {None} else 2


def target_of(paths: Sequence[Path], named: str | None = None) -> str:
    """The target that the user named, or else the built-in one that the files belong to."""
    for path in paths if named == DEFAULT_TARGET else ():
        if path.suffix.lower() in (".mlir", ".ll"):
            raise SetupError(f"{path} is not a Python script, and the {named} target runs those.")
    if named:
        return named
    names = {_target_of(path) for path in paths}
    if len(names) > 1:
        listed = " and ".join(sorted(names))
        raise SetupError(f"These files are for different targets, {listed}: check them apart.")
    return names.pop()


def _target_of(path: Path) -> str:
    suffix = path.suffix.lower()
    if suffix in (".py", ".ll"):
        return "ordering" if suffix == ".ll" else DEFAULT_TARGET
    if suffix != ".mlir":
        raise SetupError(
            f"Name the --target of {path}, since its name does not end in .py, .mlir or .ll. "
            f"With --target {DEFAULT_TARGET} it is executed as Python."
        )
    from ttfuzz.harness.targets.mlir.base import read_source
    from ttfuzz.reference.mlir.ir import TooLarge

    reasons = []
    for name in sorted(BUILT_IN_TARGETS.keys() - {DEFAULT_TARGET}, reverse=True):
        try:
            registry.load(name).loads(read_source(path))
        except TooLarge as error:
            raise SetupError(f"{path} is past a limit: {error}.") from error
        except ValueError as error:
            reasons.append(f"  as {name}: {error}")
        else:
            return name
    raise SetupError("\n".join([f"Name the --target of {path}. It cannot be read", *reasons]))


def check_file(context: WorkerContext, path: Path) -> Judgement:
    return worst_in(context.session(), path)[1]


def answer_in(message: Message) -> Judgement:
    if message.kind == "failed":
        return Judgement(Verdict.UNSUPPORTED, message.value, _WE_FAILED)
    judgement: Judgement = message.value
    return judgement


def check(settings: Settings, paths: Sequence[Path]) -> Generator[Event | Checked, None, None]:
    """Each file's worst verdict, in the order given."""
    size = min(default_size(settings), math.ceil(len(paths) / _FILES_A_WORKER))
    with Pool(settings, size) as pool:
        yield from pool.gather([survey.prepare])
        results: dict[int, Judgement] = {}
        told = 0
        for message in pool.stream([partial(check_file, path=path) for path in paths]):
            results[message.tag] = answer_in(message)
            while told in results:
                yield Checked(paths[told], results.pop(told))
                told += 1


def _read_failure(context: WorkerContext, path: Path) -> Case:
    program, judgement = worst_in(context.session(), path)
    if program is None:
        return Case(str(path), Assessment(judgement))
    return describe(context.target, program, str(path), Assessment(judgement))


def reduce(
    settings: Settings,
    path: Path,
    use_known: bool,
    seconds: float | None,
    interrupted: Callable[[], bool],
) -> Generator[Event, None, Finding | Judgement]:
    """The file's bug as a stored finding, or the judgement that says why it has none."""
    bugs = known_bugs.load(settings.target, settings.known) if use_known else []
    store = OutputFolder(settings.out)
    store.folder.mkdir(parents=True, exist_ok=True)

    def check_in() -> None:
        if interrupted():
            raise InterruptedError("Interrupted before the reduction began.")

    with Pool(settings, 1) as pool:
        (facts,) = yield from pool.gather([survey.prepare], check_in)
        (case,) = yield from pool.gather([partial(_read_failure, path=path)], check_in)
        if not case.assessment.is_failure:
            return case.judgement
        found = yield from survey.survey(pool, bugs, False, check_in)
        subject = triage.UnderTest(settings.target, facts.suffix, facts.compiler, found.version)
        as_written = triage.unreduced(subject, replace(case, source=storage.read_text(path)))
        best = as_written.model_copy(update={"id": storage.short_hash(subject, as_written.source)})
        store.save(best)

        def keep(finding: Finding) -> Finding:
            features = frozenset(finding.features)
            known = [c.id for c in found.live if c.explains(features, case.judgement)]
            # One folder holds the best so far, whatever ends the reduction.
            finding = finding.model_copy(update={"id": best.id, "known_as": next(iter(known), "")})
            store.save(finding)
            return finding

        job = partial(
            triage.investigate,
            subject=subject,
            case=case,
            causes=found.live,
            earlier=(),
            seconds=seconds or math.inf,
        )
        try:
            for message in pool.stream([job] if case.pickled else [], check_in):
                if message.kind == "failed":
                    yield Note(f"The reduction broke off: {message.value}")
                elif message.value is not None:
                    best = keep(message.value)
                    yield Shrunk(best.size, best.original_size)
        except InterruptedError:
            yield Note("Interrupted: the best result so far is kept.")
        else:
            if best.reduction == "none":
                yield Note("The file is kept as it is: ttfuzz's own form of it did not fail again.")
        return best


def _releases(context: WorkerContext) -> tuple[str, ...]:
    return context.target.releases


def _check_on(context: WorkerContext, release: str, path: Path) -> Judgement:
    setup = context.setup(release)
    try:
        context.target.prepare(setup, context.report)
        with closing(context.target.open(setup)) as session:
            program, judgement = worst_in(session, path)
            if program is None or judgement.verdict is Verdict.PASS:
                return judgement
            lacking = context.target.features(program) & session.missing_features()
    except SetupError as error:
        return Judgement(Verdict.UNSUPPORTED, str(error), _SET_UP_FAILED)
    if lacking:
        detail = f"This release lacks {', '.join(sorted(lacking))}."
        return Judgement(Verdict.UNSUPPORTED, detail, "missing feature")
    return judgement


def bisect(
    settings: Settings, path: Path, releases: Sequence[str]
) -> Generator[Event, None, dict[str, Judgement]]:
    """The file's verdict on every release, since bugs come, go and come back."""
    with Pool(settings, min(default_size(settings), 4)) as pool:
        if not releases:
            (releases,) = yield from pool.gather([_releases])
        if not releases:
            raise SetupError("This target has no releases: name each compiler with --release.")
        results = {}
        for message in pool.stream([partial(_check_on, release=r, path=path) for r in releases]):
            release = releases[message.tag]
            if message.kind == "report":
                yield Note(message.value)
                continue
            results[release] = answer_in(message)
            yield Note(f"Checked {release} ({len(results)} of {len(releases)}).")
    return {release: results[release] for release in releases}


def confirm(
    settings: Settings, store: OutputFolder
) -> Generator[Event, None, list[tuple[Finding, Judgement]]]:
    """Each finding's verdict on the device, under the compiler that it was found with."""
    results = []
    with store.locked():
        findings = [finding for finding in store.findings() if finding.target == settings.target]
        for compiler in sorted({finding.compiler for finding in findings}):
            by_path = {
                store.folder_of(finding) / finding.reproducer_name: finding
                for finding in findings
                if finding.compiler == compiler
            }
            for event in check(
                settings.overridden(compiler=settings.compiler or compiler), [*by_path]
            ):
                if not isinstance(event, Checked):
                    yield event
                    continue
                judgement = event.judgement
                on_device = ": ".join(filter(None, (judgement.verdict, judgement.detail)))
                finding = by_path[event.path].model_copy(update={"on_device": on_device})
                store.save(finding)
                results.append((finding, judgement))
    return results
