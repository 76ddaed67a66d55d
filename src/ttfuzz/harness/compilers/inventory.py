"""What a build of the compiler consists of, as its own interpreter sees it."""

import hashlib
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class File:
    path: Path
    digest: str
    # Its time of modification, in nanoseconds.
    modified: int


@dataclass(frozen=True)
class Inventory:
    # The native libraries that are loaded, by name.
    libraries: dict[str, File]
    # The other files of the package, by a path that starts with "ttl/".
    package: dict[str, File]
    # The other modules that are loaded, by name. Any of them could patch the compiler.
    modules: dict[str, File]
    environment: dict[str, str]

    @property
    def digest(self) -> str:
        files = [*self.libraries.values(), *self.package.values(), *self.modules.values()]
        return hashlib.sha256("".join(sorted(f.digest for f in files)).encode()).hexdigest()[:16]
