"""Which build of the compiler this is, by its content."""

import hashlib
import os
import re
import sys
from pathlib import Path

import ttl

from .channel import Message

_COMPILER_LIBRARY = re.compile(r"/.*(?:ttl|mlir|llvm)[^/\s]*\.so\S*$", re.IGNORECASE | re.MULTILINE)
_SOURCES = (".py", ".h", ".hpp")


def inventory(*_: object) -> Message:
    """The fields of the harness's `Inventory`."""
    loaded = map(Path, _COMPILER_LIBRARY.findall(Path("/proc/self/maps").read_text()))
    libraries = {path.name: path for path in loaded}
    package = {
        f"ttl/{path.relative_to(folder)}": path
        for folder in reversed(list(ttl.__path__))
        for path in Path(folder).rglob("*")
        if path.suffix in _SOURCES
    }
    modules, listed = {}, set(package.values())
    for name, module in list(sys.modules.items()):
        file = getattr(module, "__dict__", {}).get("__file__")
        is_ours = name.startswith(__package__) or name == "__main__"
        if isinstance(file, str) and file.endswith(".py") and not is_ours:
            modules[name] = Path(file)
    modules = {name: path for name, path in modules.items() if path not in listed}
    groups = {"libraries": libraries, "package": package, "modules": modules}
    described = {
        group: {name: _described(path) for name, path in sorted(files.items()) if path.is_file()}
        for group, files in groups.items()
    }
    return {**described, "environment": dict(os.environ)}


def _described(path: Path) -> Message:
    hashed = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            hashed.update(piece)
    return {"path": str(path), "digest": hashed.hexdigest(), "modified": path.stat().st_mtime_ns}
