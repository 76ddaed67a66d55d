"""The corpus: a folder of passing programs, each of which made the compiler do something new.

Any program or script that a user puts there, at any depth, belongs to it too, and is never removed.
Ours have a note beside them, with the seed that made them, what they emitted and what they reached.
"""

import os
import zlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, TypeAlias, TypeVar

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
    # The chip to move its program to, if any.
    chip: str = ""
    # Whether it has a turn on its own chip too, so that this one may lapse if it does not fit.
    is_extra: bool = False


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


# Reads a program when it is called. A whole corpus, once read, would fill the memory.
Shelved: TypeAlias = Callable[[], Entry]


@dataclass(frozen=True)
class Stock:
    """Some programs, and all that they reach and emit."""

    programs: list[Shelved] = field(default_factory=list)
    reach: Reach = field(default_factory=reach_of)
    emitted: frozenset[str] = frozenset()

    @property
    def entries(self) -> Iterator[Entry]:
        return (program() for program in self.programs)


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


def read(path: Path) -> Entry:
    try:
        source, (note_path, note) = storage.read_text(path), _note_of(path)
    except SetupError:
        if path.exists():
            raise
        return Entry("", path=path)  # Another shard that shares the folder has pruned it.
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
        # A file that links lead to counts once, or it would be removed as a copy of itself.
        paths = {os.path.realpath(path): path for path in _files(root, target, suffix)}.values()
        self._programs: dict[Path, Shelved] = {path: partial(read, path) for path in paths}

    def __len__(self) -> int:
        return len(self._programs)

    @property
    def entries(self) -> Iterator[Entry]:
        return self._read_all(self._programs)

    def _read_all(self, paths: Iterable[Path]) -> Iterator[Entry]:
        return (entry for entry in map(read, paths) if entry.source or entry.file.path.exists())

    def stock(self, among: Callable[[Entry], bool]) -> Stock:
        programs, union, emitted = [], reaches.Union(), set[str]()
        for entry in filter(among, self.entries):
            programs.append(self._programs[entry.file.path])
            union.add(entry.reach)
            emitted |= entry.emitted
        return Stock(programs, union.sites, frozenset(emitted))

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
        self._programs.setdefault(path, partial(read, path))

    def prune(self, among: Callable[[Entry], bool], beside: Stock | None = None) -> int:
        """Remove those of our measured programs that the rest, and those beside, make needless."""
        stock, ours = beside or Stock(), dict[int, Path]()
        spared = {*stock.programs}

        def sized() -> Iterator[tuple[int | None, Reach]]:
            paths = (path for path, program in self._programs.items() if program not in spared)
            for position, entry in enumerate(filter(among, self._read_all(paths))):
                if entry.is_generated and entry.is_measured:
                    ours[position] = entry.file.path
                yield len(entry.source) if position in ours else None, entry.marks
            yield None, Entry("", stock.emitted, reach=stock.reach).marks

        for position in reaches.cover(sized()):
            del ours[position]
        for path in ours.values():
            path.unlink(missing_ok=True)
            _note_of(path)[0].unlink(missing_ok=True)
            del self._programs[path]
        return len(ours)
