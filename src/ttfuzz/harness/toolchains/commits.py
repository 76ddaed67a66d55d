"""The commit that a compiler was built from, as far as its place on disk tells."""

import re
from contextlib import suppress
from pathlib import Path

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.support import git
from ttfuzz.harness.toolchains import builds
from ttfuzz.harness.toolchains.toolchain import release_named

_SOURCE = re.compile(r"^CMAKE_HOME_DIRECTORY:INTERNAL=(.+)$", re.MULTILINE)


def commit_of(spec: str) -> str:
    """What the source has checked out now. Empty for a release, a kept copy or a bare Python."""
    with suppress(SetupError, OSError):
        if source := not release_named(spec) and _source_of(Path(spec).expanduser().absolute()):
            return git.output(source, "rev-parse", "HEAD")
    return ""


def _source_of(path: Path) -> Path | None:
    activate = builds.activate_file(path)
    if not path.exists() or (activate and builds.KEPT.encode() in activate.read_bytes()):
        return None
    # As far up as from build/venv/bin/python.
    for folder in (activate or path).parents[:3]:
        cache = folder / "CMakeCache.txt"
        if named := cache.exists() and _SOURCE.search(cache.read_text(errors="replace")):
            return Path(named[1])
    return activate and activate.parent
