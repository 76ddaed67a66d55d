"""What g++ has built, kept from run to run and shared among processes.

A file holds one program or library, after a line with the keys of what is in it. Its name is the
hash of all that, so damage shows. The cache is only ever a saving: a file that cannot be read or
written is one that is not there. Nothing runs from here, so any file may go at any time.
"""

import hashlib
import os
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains.environments import cache_folder

MAX_FILES, MAX_BYTES = 512, 64 << 20


def digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:32]


class BuildCache:
    def __init__(self) -> None:
        self._folder = cache_folder() / "simulator"
        self._keys_in: dict[str, list[str]] = {}

    def holding(self, keys: Iterable[str]) -> Iterator[tuple[list[str], bytes]]:
        """Files that have some of the keys, each as all its keys and what was built."""
        missing = set(keys)
        for name, held in self._index().items() if missing else ():
            if not missing.isdisjoint(held) and (built := self._read(self._folder / name)):
                missing.difference_update(held)
                yield held, built

    def put(self, keys: Sequence[str], built: bytes) -> None:
        content = f"{' '.join(keys)}\n".encode() + built
        with suppress(OSError):
            with storage.drafted(self._folder / digest(content)) as draft:
                draft.write_bytes(content)
            self._trim()

    def _index(self) -> dict[str, list[str]]:
        """It is brought up to date each time, since other processes add files."""
        known, self._keys_in = self._keys_in, {}
        for path in self._folder.glob("[0-9a-f]*"):
            if path.name in known:
                self._keys_in[path.name] = known[path.name]
                continue
            with suppress(OSError), path.open("rb") as file:
                self._keys_in[path.name] = _keys_of(file.readline())
        return self._keys_in

    def _read(self, path: Path) -> bytes | None:
        built = None
        with suppress(OSError):
            content = path.read_bytes()
            line, _, rest = content.partition(b"\n")
            if digest(content) == path.name and _keys_of(line) == self._keys_in[path.name]:
                built = rest
                os.utime(path)
            else:
                path.unlink()
        return built

    def _trim(self) -> None:
        """The files that were used longest ago go first. So, in time, do the drafts of the dead."""
        files = [(path.stat(), path) for path in self._folder.iterdir()]
        files.sort(key=lambda file: -file[0].st_mtime_ns)
        size = 0
        for count, (status, path) in enumerate(files, 1):
            size += status.st_size
            if count > MAX_FILES or size > MAX_BYTES:
                path.unlink(missing_ok=True)


def _keys_of(line: bytes) -> list[str]:
    return line.decode(errors="replace").split()
