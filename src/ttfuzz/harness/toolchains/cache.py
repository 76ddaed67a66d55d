"""What is kept from run to run to save time. An entry that cannot be read or written is absent."""

import contextlib
import hashlib
import os
from collections.abc import Iterator
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

import ttfuzz
from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains.environments import cache_folder

M = TypeVar("M", bound=BaseModel)

_CODE_SUFFIXES = (".py", ".h", ".cpp", ".toml")


def own_files(room: str = "") -> str:
    """A digest of ttfuzz's code, or of one folder of it."""
    found = (Path(ttfuzz.__file__).parent / room).rglob("*")
    files = sorted(path for path in found if path.suffix in _CODE_SUFFIXES)
    return hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()


class Cache(Generic[M]):
    def __init__(self, area: str, model: type[M], identity: object, kept: int) -> None:
        """`identity` is all that the entries depend on. The area keeps the ones used last."""
        self._folder, self._model = cache_folder() / area / storage.short_hash(identity), model
        self._seen: set[Path] = set()
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            os.utime(self._folder)
            by_age = sorted(self._folder.parent.iterdir(), key=lambda path: -path.stat().st_mtime)
            for path in by_age[kept:]:
                storage.remove(path)

    def get(self, key: str) -> M | None:
        return self._read(self._path(key))

    def unread(self) -> Iterator[M]:
        """The entries that this has not given or been given before, as other processes add them."""
        for path in sorted({*self._folder.glob("*.json")} - self._seen):
            self._seen.add(path)
            if value := self._read(path):
                yield value

    def put(self, key: str, value: M) -> None:
        self._seen.add(self._path(key))
        with contextlib.suppress(OSError, ValueError):
            storage.write_file(self._path(key), value.model_dump_json())

    def _read(self, path: Path) -> M | None:
        try:
            return self._model.model_validate_json(path.read_bytes())
        except (OSError, ValueError):
            return None

    def _path(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
