"""What a baseline made of each stored program, kept from gate to gate.

A record is found only by a run in which all that its verdict rests on is the same: the baseline's
build, the program's text, ttfuzz's own files and the libraries that it computes with. The cache
is only ever a saving, so a record that cannot be read or written is one that is not there.
"""

import contextlib
import hashlib
import os
import shutil
from importlib import metadata
from pathlib import Path

from pydantic import BaseModel

import ttfuzz
from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains.environments import cache_folder
from ttfuzz.oracles.verdict import Judgement

_BASELINES_KEPT = 16
_CODE_SUFFIXES = (".py", ".h", ".cpp", ".toml")
_LIBRARIES = ("torch", "numpy")


class Record(BaseModel):
    # The program as it is compiled, which may be spelt otherwise than it is stored.
    source: str
    features: frozenset[str]
    size: int
    output: str
    # Only if that very output was judged, and no fault was found.
    judgement: Judgement | None = None


class BaselineCache:
    def __init__(self, *identity: object) -> None:
        """`identity` is the baseline's build, and each setting that can change a verdict."""
        name = storage.short_hash(identity, own_build())
        self._folder = cache_folder() / "baselines" / name
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            os.utime(self._folder)
            by_age = sorted(self._folder.parent.iterdir(), key=lambda path: -path.stat().st_mtime)
            for folder in by_age[_BASELINES_KEPT:]:
                shutil.rmtree(folder)

    def get(self, stored: str) -> Record | None:
        try:
            return Record.model_validate_json(self._path(stored).read_bytes())
        except (OSError, ValueError):
            return None

    def put(self, stored: str, record: Record) -> None:
        with contextlib.suppress(OSError, ValueError):
            storage.write_file(self._path(stored), record.model_dump_json())

    def _path(self, stored: str) -> Path:
        return self._folder / f"{hashlib.sha256(stored.encode()).hexdigest()}.json"


def own_build() -> str:
    files = sorted(p for p in Path(ttfuzz.__file__).parent.rglob("*") if p.suffix in _CODE_SUFFIXES)
    code = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
    return storage.short_hash(code, [*map(metadata.version, _LIBRARIES)])
