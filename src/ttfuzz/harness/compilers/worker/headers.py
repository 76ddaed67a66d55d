"""Where tt-metal's headers may be, and the program's own: all that its threads lead to."""

import functools
import os
import re
import sys
from collections.abc import Iterable, Sequence
from importlib import metadata
from pathlib import Path

from .channel import Message

_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*(["<])([^">\n]+)[">]', re.MULTILINE)


def tt_metal(*_: object) -> Message:
    """The folders that the variables name, that of ttnn, and the ttnn that tt-lang asks for."""
    named = map(os.environ.get, ("TT_METAL_RUNTIME_ROOT", "TT_METAL_HOME"))
    return {
        "named": [str(Path(folder).absolute()) for folder in named if folder],
        "ttnn": str(Path(sys.modules["ttnn"].__file__ or "").resolve().parent),
        "wanted": _wanted_ttnn(),
    }


@functools.cache
def _wanted_ttnn() -> str | None:
    """None if there is no wheel, and nothing if it pins no version."""
    if not (wheel := next(iter(metadata.distributions(name="tt-lang")), None)):
        return None
    pin = re.search(r"^ttnn *==([\w.]+)", "\n".join(wheel.requires or ()), re.MULTILINE)
    return pin[1] if pin else ""


def headers(threads: Iterable[tuple[str, Sequence[Path]]], beside: Path) -> list[tuple[str, str]]:
    """Names and texts, given each thread's C++ and include paths.

    A header's includes are rewritten so that each file has one name, and each name one file.
    """
    names: dict[Path, str] = {}
    texts: dict[str, str] = {}
    unread: list[tuple[Path, Sequence[Path]]] = []

    def name_of(include: re.Match[str], folders: Sequence[Path], own: Path | None) -> str | None:
        is_quoted, name = include[1] == '"', include[2]
        file = _find(name, [own, *folders, beside] if is_quoted else folders)
        if file and file not in names:
            names[file] = str(file) if name in texts else name
            texts[names[file]] = ""
            unread.append((file, folders))
        return names[file] if file else None

    for cpp, paths in threads:
        for include in _INCLUDE.finditer(cpp):
            if name := name_of(include, paths, None):
                texts.setdefault(include[2], f'#include "{name}"\n')

    def renamed(file: Path, folders: Sequence[Path]) -> str:
        def rename(include: re.Match[str]) -> str:
            name = name_of(include, folders, file.parent)
            return f'#include "{name}"' if name else include[0]

        return _INCLUDE.sub(rename, file.read_text(encoding="utf-8-sig"))

    while unread:
        file, folders = unread.pop()
        texts[names[file]] = renamed(file, folders)
    return sorted(texts.items())


def _find(name: str, folders: Sequence[Path | None]) -> Path | None:
    for folder in filter(None, folders):
        path = os.path.join(folder, name)  # noqa: PTH118  # Nearly all miss, and pathlib is slow.
        if os.access(path, os.R_OK) and (file := Path(path).resolve()).is_file():
            # The simulator stands in for tt-metal's own.
            return None if "/tt_metal/hw/" in str(file) else file
    return None
