"""Which build of the compiler this is, by its content."""

import hashlib
import re
import sys
from pathlib import Path

import ttl

_COMPILER_LIBRARY = re.compile(r"/.*(?:ttl|mlir|llvm)[^/\s]*\.so\S*$", re.IGNORECASE | re.MULTILINE)


def digest(*_: object) -> str:
    """Of tt-lang's package, its native libraries, and any loaded module that could patch it."""
    files = {path for folder in ttl.__path__ for path in Path(folder).rglob("*.py")}
    files.update(map(Path, _COMPILER_LIBRARY.findall(Path("/proc/self/maps").read_text())))
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        if isinstance(file, str) and file.endswith(".py") and not name.startswith(__package__):
            files.add(Path(file))
    digests = sorted(_of_file(path) for path in files if path.is_file())
    return hashlib.sha256(b"".join(digests)).hexdigest()[:16]


def _of_file(path: Path) -> bytes:
    hashed = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            hashed.update(piece)
    return hashed.digest()
