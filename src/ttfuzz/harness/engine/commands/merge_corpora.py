"""Several corpora as one that is minimal for what it covers of today's compiler."""

import hashlib
import os
import shutil
from collections.abc import Generator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain, islice
from pathlib import Path

from ttfuzz.harness.engine.commands.schedule import LARGEST_BATCH
from ttfuzz.harness.engine.events import Event, Note
from ttfuzz.harness.engine.search import survey
from ttfuzz.harness.engine.search.case_source import load
from ttfuzz.harness.engine.workers import screening
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.engine.workers.pool import Pool, default_size
from ttfuzz.harness.records.corpus import Corpus, Entry, data_beside, read
from ttfuzz.harness.records.reach import Union, reach_of
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.support import storage
from ttfuzz.harness.support.phrases import counted
from ttfuzz.oracles.verdict import Verdict

# For each worker. No more programs than these are in memory.
_BATCHES_AT_ONCE = 8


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
    passed, union, own, not_passed = set[Path | None](), Union(), 0, 0
    with Pool(settings, default_size(settings)) as pool:
        (target,) = yield from pool.gather([survey.prepare])
        corpus, *sources = (Corpus(root, target.name, target.suffix) for root in (into, *others))
        places = _places(corpus, sources)
        yield Note(f"Measuring {counted(len(places), 'program')} on {target.compiler}.")
        entries = map(read, places)
        while some := [*islice(entries, _BATCHES_AT_ONCE * LARGEST_BATCH * pool.size)]:
            for old, new in zip(some, (yield from measured(pool, some)), strict=True):
                place = places[old.file.path]
                data = None if old.is_generated else data_beside(old.file.path)
                if data and not place.exists():
                    place.parent.mkdir(parents=True, exist_ok=True)
                    shutil.copyfile(data, place.with_suffix(".json"))
                corpus.add(new or old, place)
                own += not old.is_generated
                not_passed += old.is_generated and not new
                if new:
                    passed.add(place)
                    union.add(new.reach)
    # What this compiler fails may be all that will show its bug, or reach that code in the next.
    corpus.prune(lambda entry: entry.path in passed)
    return Merge(len(places), len(corpus), own, not_passed, len(union.sites))


def _places(corpus: Corpus, sources: Sequence[Corpus]) -> dict[Path, Path]:
    """For each program once, by its present path, its place in the corpus."""
    places, taken, seen, theirs = {}, set[Path](), set[bytes](), set[bytes]()
    for source in (corpus, *sources):
        for entry in source.entries:
            place, digest = entry.file.path, hashlib.sha256(entry.source.encode()).digest()
            if source is not corpus:
                if digest in (seen if entry.is_generated else theirs):
                    continue
                place = corpus.place_for(entry, source)
                while not _is_free(place, entry) or place in taken:
                    place = place.with_stem(f"{place.stem}-{storage.short_hash(entry.source)}")
            places[entry.file.path] = place
            taken.add(place)
            seen.add(digest)
            theirs.update([] if entry.is_generated else [digest])
    return places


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
