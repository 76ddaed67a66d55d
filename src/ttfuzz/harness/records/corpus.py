"""The corpus: a folder of passing programs, each of which made the compiler emit something new.

Any program or script that a user puts there, at any depth, belongs to it too. Ours have a note
beside them, with the seed that made them and what they emitted.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ttfuzz.harness.records.settings import BUILT_IN_TARGETS
from ttfuzz.harness.support import storage

# Replaying this many takes about half a minute of a gate's five.
CAPACITY = 300
# `ttfuzz run --keep` writes this beside its corpus.
JOURNAL_NAME = "launches.jsonl"


class _Note(BaseModel):
    version: Literal[1] = 1
    seed: int
    emitted: list[str]


@dataclass(frozen=True)
class StoredFile:
    path: Path
    source: str
    # Whether it may hold more than its program, as a user's script does.
    as_written: bool = False
    # Whether it was seen to fail, so that passing once does not clear it.
    may_be_flaky: bool = False


def _files(root: Path, target: str, suffix: str) -> list[Path]:
    """All under the root, but for other targets' folders and the rest of an output folder."""
    others = BUILT_IN_TARGETS.keys() - {target}
    has_results = any((root / name).exists() for name in ("run.json", JOURNAL_NAME))
    found = [
        path for path in root.glob("[!.]*") if path.is_file() and path.suffix.lower() == suffix
    ]
    for folder in root.glob("[!.]*/"):
        is_output = has_results and folder.name not in ("corpus", target)
        if folder.name not in others and not is_output:
            found += _files(folder, target, suffix)
    return sorted(found)


class Corpus:
    def __init__(self, root: Path, target: str, suffix: str, seed: int) -> None:
        self._folder, self._suffix, self._seed = root / target, suffix, seed
        self._emitted: set[str] = set()
        self.programs: list[StoredFile] = []
        # A run never mutates what its own seed added, so it repeats and resumes exactly.
        self.parents: list[str] = []
        for path in _files(root, target, suffix):
            note_path = path.with_suffix(".json")
            note = storage.read_json(note_path, _Note) if note_path.exists() else None
            self.programs.append(StoredFile(path, storage.read_text(path), as_written=note is None))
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
            self.programs.append(StoredFile(path, source))
