"""`bisect`: a file's verdict on every release, since bugs come, go and come back."""

from collections.abc import Generator, Sequence
from contextlib import closing
from functools import partial
from operator import attrgetter
from pathlib import Path

from ttfuzz.harness.engine.commands.check_files import WE_FAILED, answer_in, worst_in
from ttfuzz.harness.engine.events import Event, Note
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.engine.workers.pool import Pool, default_size
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.output_folder import hash_seeds_of
from ttfuzz.harness.records.settings import Settings
from ttfuzz.oracles.header_notes import UNCHECKED, is_blind_to
from ttfuzz.oracles.verdict import Judgement, Verdict

_SET_UP_FAILED, LACKING = "set-up failed", "missing feature"
# The symptoms of a file that was never put to the compiler.
UNANSWERED = (WE_FAILED, _SET_UP_FAILED)


def check_on(context: WorkerContext, release: str, path: Path) -> Judgement:
    with context.as_in(hash_seeds_of(path)):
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
        return Judgement(Verdict.UNSUPPORTED, detail, LACKING)
    return judgement


def bisect(
    settings: Settings, path: Path, releases: Sequence[str]
) -> Generator[Event, None, dict[str, Judgement]]:
    with Pool(settings, min(default_size(settings), 4)) as pool:
        if not releases:
            (releases,) = yield from pool.gather([attrgetter("target.releases")])
        if not releases:
            raise SetupError("This target has no releases: name each compiler with --release.")
        results = {}
        for message in pool.stream([partial(check_on, release=r, path=path) for r in releases]):
            release = releases[message.tag]
            if message.kind == "report":
                yield Note(message.value)
                continue
            results[release] = answer_in(message)
            yield Note(f"Checked {release} ({len(results)} of {len(releases)}).")
    for release, judgement in results.items():
        if any(is_blind_to(other.symptom, judgement) for other in results.values()):
            detail = "Its C++ was not checked against tt-metal's headers."
            results[release] = Judgement(Verdict.UNSUPPORTED, detail, UNCHECKED)
    return {release: results[release] for release in releases}
