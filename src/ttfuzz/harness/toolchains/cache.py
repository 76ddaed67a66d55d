"""What is kept from run to run to save time. An entry that cannot be read or written is absent."""

import contextlib
import hashlib
import os
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains.environments import cache_folder

M = TypeVar("M", bound=BaseModel)


class Cache(Generic[M]):
    def __init__(self, area: str, model: type[M], identity: object, kept: int) -> None:
        """`identity` is all that the entries depend on. The area keeps the ones used last."""
        self._folder, self._model = cache_folder() / area / storage.short_hash(identity), model
        with contextlib.suppress(OSError):
            self._folder.mkdir(parents=True, exist_ok=True)
            os.utime(self._folder)
            by_age = sorted(self._folder.parent.iterdir(), key=lambda path: -path.stat().st_mtime)
            for path in by_age[kept:]:
                storage.remove(path)

    def get(self, key: str) -> M | None:
        try:
            return self._model.model_validate_json(self._path(key).read_bytes())
        except (OSError, ValueError):
            return None

    def put(self, key: str, value: M) -> None:
        with contextlib.suppress(OSError, ValueError):
            storage.write_file(self._path(key), value.model_dump_json())

    def _path(self, key: str) -> Path:
        return self._folder / f"{hashlib.sha256(key.encode()).hexdigest()}.json"
