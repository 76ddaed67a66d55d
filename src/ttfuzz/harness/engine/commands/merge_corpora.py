"""Several corpora as one that is minimal for what it covers of today's compiler."""

import os
import shutil
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path

from ttfuzz.harness.engine import survey
from ttfuzz.harness.engine.commands.schedule import LARGEST_BATCH
from ttfuzz.harness.engine.events import Event, Note
from ttfuzz.harness.engine.search.case_source import load
from ttfuzz.harness.engine.workers import screening
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.engine.workers.pool import Pool, default_size
from ttfuzz.harness.records.corpus import Corpus, Entry, data_beside, needed
from ttfuzz.harness.records.reach import reach_of, union
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.support import storage
from ttfuzz.harness.support.phrases import counted
from ttfuzz.oracles.verdict import Verdict


@dataclass(frozen=True)
class Merge:
    read: int
    kept: int
    # Among those kept: the user's own files, and our programs that this compiler does not pass.
    own: int
    not_passed: int
    sites: int


def merge(settings: Settings, into: Path, others: Sequence[Path]) -> Generator[Event, None, Merge]:
    """Only `into` is written to, and only our own programs are removed from it."""
    with Pool(settings, default_size(settings)) as pool:
        (target,) = yield from pool.gather([survey.prepare])
        corpus, *sources = (Corpus(root, target.name, target.suffix) for root in (into, *others))
        entries, places = _gathered(corpus, sources)
        yield Note(f"Measuring {counted(len(entries), 'program')} on {target.compiler}.")
        results = yield from measured(pool, entries)

    pairs = list(zip(entries, results, strict=True))
    passed = [new for old, new in pairs if new and old.is_generated]
    # What this compiler fails may be all that will show its bug, or reach that code in the next.
    not_passed = [old for old, new in pairs if not new and old.is_generated]
    own = [(old, new) for old, new in pairs if not old.is_generated]
    kept = needed(passed, beside=[new for _, new in own if new])
    for entry in (*kept, *not_passed):
        corpus.add(entry, places[entry.path])
    for old, new in own:
        place = places[old.path]
        if not place.exists() and (data := data_beside(old.file.path)):
            place.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(data, place.with_suffix(".json"))
        corpus.add(new or old, place)
    wanted = {entry.source for entry in (*kept, *not_passed)}
    for entry in corpus.entries:
        if entry.is_generated and entry.source not in wanted:
            corpus.remove(entry)
    sites = union(new.reach for new in results if new)
    return Merge(len(entries), len(corpus.entries), len(own), len(not_passed), len(sites))


def _gathered(
    corpus: Corpus, sources: Sequence[Corpus]
) -> tuple[list[Entry], dict[Path | None, Path]]:
    """Each program once, and by its present path, its place in the corpus."""
    entries = corpus.entries
    places: dict[Path | None, Path] = {entry.path: entry.file.path for entry in entries}
    ours = {entry.source for entry in entries}
    theirs = {entry.source for entry in entries if not entry.is_generated}
    for source in sources:
        for entry in source.entries:
            if entry.source in (ours if entry.is_generated else theirs):
                continue
            ours.add(entry.source)
            theirs.update([] if entry.is_generated else [entry.source])
            place = corpus.place_for(entry, source)
            while not _is_free(place, entry) or place in places.values():
                place = place.with_stem(f"{place.stem}-{storage.short_hash(entry.source)}")
            entries.append(entry)
            places[entry.path] = place
    return entries, places


def _is_free(place: Path, entry: Entry) -> bool:
    """A user's script must neither replace nor take for its own the data of another."""
    wanted = [place] if entry.is_generated else [place, place.with_suffix(".json")]
    return not any(map(os.path.lexists, wanted))


def measured(pool: Pool, entries: Sequence[Entry]) -> Generator[Event, None, list[Entry | None]]:
    """Each as it is on the pool's compiler. None unless it is a program that passes there."""
    starts = range(0, len(entries), LARGEST_BATCH)
    jobs = [partial(_measure, entries=entries[i : i + LARGEST_BATCH]) for i in starts]
    return [*chain.from_iterable((yield from pool.gather(jobs)))]


def _measure(context: WorkerContext, entries: Sequence[Entry]) -> list[Entry | None]:
    target, session = context.target, context.session()
    context.watch(session.site_map().sites)
    missing = session.missing_features()
    loaded = ((entry, load(target, entry.source)) for entry in entries)
    programs = {entry: target.respelled(p, missing) for entry, p in loaded if p is not None}
    results = {}
    judgements = screening.screen(context, [*programs.values()])
    for entry, judgement in zip(programs, judgements, strict=True):
        if judgement.verdict is Verdict.PASS:
            results[entry] = replace(
                entry,
                emitted=judgement.emitted,
                features=target.features(programs[entry]),
                # A compiler that has no coverage to give must not wipe out what is known.
                reach=reach_of(judgement.reached) if judgement.reached else entry.reach,
                is_measured=True,
            )
    return [results.get(entry) for entry in entries]
