"""The corpus: a folder of passing programs, each of which made the compiler do something new.

Any program or script that a user puts there, at any depth, belongs to it too, and is never removed.
Ours have a note beside them, with the seed that made them, what they emitted and what they reached.
"""

import os
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np
from pydantic import BaseModel, ConfigDict

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records import reach as reaches
from ttfuzz.harness.records.reach import Reach, reach_of
from ttfuzz.harness.records.settings import BUILT_IN_TARGETS
from ttfuzz.harness.support import storage

# `ttfuzz run --keep` writes this beside its corpus.
JOURNAL_NAME = "launches.jsonl"

M = TypeVar("M", bound=BaseModel)


class _RunMark(BaseModel):
    """What tells the record of a run, of any version, from another run.json."""

    command: Literal["fuzz", "gate"]
    shard: tuple[int, int]


class _Note(BaseModel):
    model_config = ConfigDict(extra="forbid")

    version: Literal[1] = 1
    # None beside a user's own program, which was only measured.
    seed: int | None
    emitted: list[str]
    features: list[str] = []
    # The sites that it is known to reach. None if it is from before sites were noted.
    reached: str | None = None


@dataclass(frozen=True)
class StoredFile:
    path: Path
    source: str
    # Whether it may hold more than its program, as a user's script does.
    as_written: bool = False
    # Whether it was seen to fail, so that passing once does not clear it.
    may_be_flaky: bool = False
    # The compiler's, when it was seen to fail.
    hash_seeds: tuple[int, ...] = ()


@dataclass(frozen=True, eq=False)
class Entry:
    """A program, and what is known of it without compiling it."""

    source: str
    emitted: frozenset[str] = frozenset()
    features: frozenset[str] = frozenset()
    reach: Reach = field(default_factory=reach_of)
    is_measured: bool = False
    # The seed of the run that made it. None for a user's own.
    seed: int | None = None
    # None for one that is in no folder, as those that ttfuzz ships.
    path: Path | None = None

    @property
    def file(self) -> StoredFile:
        assert self.path
        return StoredFile(self.path, self.source, as_written=self.seed is None)

    @property
    def is_generated(self) -> bool:
        """One that has been edited or renamed since is the user's."""
        has_our_name = self.path is not None and self.path.stem == storage.short_hash(self.source)
        return self.seed is not None and has_our_name

    @property
    def marks(self) -> Reach:
        """Its sites, and a negative number for each thing that it emitted."""
        emitted = reach_of({-1 - zlib.crc32(name.encode()) for name in self.emitted})
        return np.concatenate([emitted, self.reach])


def needed(entries: Sequence[Entry], beside: Sequence[Entry] = (), times: int = 1) -> list[Entry]:
    """The fewest and shortest that, with those beside them, lose nothing that they all cover."""
    ordered = sorted(entries, key=lambda entry: (len(entry.source), entry.source))
    chosen = reaches.cover([e.marks for e in ordered], [e.marks for e in beside], times)
    return [ordered[position] for position in chosen]


def _ours(path: Path, model: type[M]) -> M | None:
    """None also if the file is anything else, such as a user's data under a name that we use."""
    try:
        return storage.read_json(path, model) if path.is_file() else None
    except SetupError:
        return None


def _note_of(program: Path) -> tuple[Path, _Note | None]:
    """Where its note is or would go: x.json, unless a file of the user's has that name."""
    places = program.with_suffix(".json"), program.with_name(f"{program.name}.ttfuzz.json")
    for place in places:
        if (note := _ours(place, _Note)) and "version" in note.model_fields_set:
            return place, note
    return places[os.path.lexists(places[0])], None


def data_beside(program: Path) -> Path | None:
    """The user's own x.json, which x.py may need."""
    data = program.with_suffix(".json")
    return data if data.is_file() and _note_of(program)[0] != data else None


def _files(root: Path, target: str, suffix: str) -> list[Path]:
    """All under the root, but for other targets' folders and the rest of an output folder."""
    others = BUILT_IN_TARGETS.keys() - {target}
    has_results = (root / JOURNAL_NAME).exists() or _ours(root / "run.json", _RunMark) is not None
    found = [
        path for path in root.glob("[!.]*") if path.is_file() and path.suffix.lower() == suffix
    ]
    for folder in root.glob("[!.]*/"):
        is_output = has_results and folder.name not in ("corpus", target)
        if folder.name not in others and not is_output:
            found += _files(folder, target, suffix)
    return sorted(found)


def _read(path: Path) -> Entry:
    source, (note_path, note) = storage.read_text(path), _note_of(path)
    if note is None:
        return Entry(source, path=path)
    try:
        reach = reaches.from_text(note.reached or "")
    except ValueError as error:
        raise SetupError(f"{note_path}: `reached` is damaged ({error}). Remove it.") from error
    emitted, features = frozenset(note.emitted), frozenset(note.features)
    return Entry(source, emitted, features, reach, note.reached is not None, note.seed, path)


class Corpus:
    def __init__(self, root: Path, target: str, suffix: str) -> None:
        self.root, self._folder, self._suffix = root, root / target, suffix
        self._entries: dict[Path, Entry] = {}
        # A file that links lead to counts once, or it would be removed as a copy of itself.
        for path in {path.resolve(): path for path in _files(root, target, suffix)}.values():
            try:
                self._entries[path] = _read(path)
            except SetupError:
                # Another shard that shares the folder may have pruned it meanwhile.
                if path.exists():
                    raise

    @property
    def entries(self) -> list[Entry]:
        return [*self._entries.values()]

    def place_for(self, entry: Entry, other: "Corpus") -> Path:
        """Where an entry of another corpus belongs in this one."""
        if entry.is_generated:
            return self._folder / entry.file.path.name
        return self.root / entry.file.path.relative_to(other.root)

    def add(self, entry: Entry, path: Path | None = None) -> None:
        """With no path it gets a name of ours, and leaves alone any file that has that name."""
        if path is None:
            path = self._folder / (storage.short_hash(entry.source) + self._suffix)
            if path.exists():
                return
        if entry.is_measured or entry.seed is not None:
            note = _Note(
                seed=entry.seed,
                emitted=sorted(entry.emitted),
                features=sorted(entry.features),
                reached=reaches.to_text(entry.reach) if entry.is_measured else None,
            )
            storage.write_file(_note_of(path)[0], note.model_dump_json())
        if not path.exists():
            storage.write_file(path, entry.source)
        self._entries[path] = replace(entry, path=path)

    def remove(self, entry: Entry) -> None:
        assert entry.path and entry.is_generated
        entry.path.unlink(missing_ok=True)
        _note_of(entry.path)[0].unlink(missing_ok=True)
        del self._entries[entry.path]

    def prune(self, among: Callable[[Entry], bool], beside: Sequence[Entry] = ()) -> int:
        """Remove those of our measured programs that the rest, and those beside, make needless."""
        entries = [*filter(among, self.entries)]
        ours = [entry for entry in entries if entry.is_generated and entry.is_measured]
        if not ours:
            return 0
        needless = {*ours} - {*needed(ours, [*({*entries} - {*ours}), *beside])}
        for entry in needless:
            self.remove(entry)
        return len(needless)
