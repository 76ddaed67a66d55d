"""The corpus: a folder of passing programs, each of which made the compiler emit something new.

Any program that a user puts there belongs to it too. Ours have a note beside them, with the seed
that made them and what they emitted.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ttfuzz.harness import storage

# Replaying this many takes about half a minute of a gate's five.
CAPACITY = 300


class _Note(BaseModel):
    version: Literal[1] = 1
    seed: int
    emitted: list[str]


@dataclass(frozen=True)
class Stored:
    path: Path
    source: str


class Corpus:
    def __init__(self, folder: Path, suffix: str, seed: int) -> None:
        self._folder, self._suffix, self._seed = folder, suffix, seed
        self._emitted: set[str] = set()
        self.programs: list[Stored] = []
        # A run never mutates what its own seed added, so it repeats and resumes exactly.
        self.parents: list[str] = []
        for path in sorted(folder.glob(f"*{suffix}")):
            self.programs.append(Stored(path, storage.read_text(path)))
            note_path = path.with_suffix(".json")
            note = storage.read_json(note_path, _Note) if note_path.exists() else None
            self._emitted.update(note.emitted if note else ())
            if note is None or note.seed != seed:
                self.parents.append(self.programs[-1].source)

    def offer(self, source: str, emitted: frozenset[str]) -> None:
        if emitted <= self._emitted or len(self.programs) >= CAPACITY:
            return
        self._emitted |= emitted
        path = self._folder / (storage.short_hash(source) + self._suffix)
        if not path.exists():
            note = _Note(seed=self._seed, emitted=sorted(emitted))
            storage.write_file(path.with_suffix(".json"), note.model_dump_json())
            storage.write_file(path, source)
            self.programs.append(Stored(path, source))
