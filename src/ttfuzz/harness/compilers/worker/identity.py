"""Which build of the compiler this is: all that it loads and reads, by content."""

import contextlib
import functools
import hashlib
import os
import re
import shutil
import signal
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import ttl

from . import compiling
from .channel import Channel, Message

_LIBRARY = re.compile(r"/.*\.so[.\w]*$", re.MULTILINE)
_COMPILER_LIBRARY = re.compile("ttl|mlir|llvm", re.IGNORECASE)
_QUOTED = re.compile(r"""(?<=["'])[\w./][^"'\n\0]{1,250}(?=["'])""")
_CODE = re.compile(r"\.(pyc?|so[.\w]*)$")
_NO_FILES = ("/proc/", "/sys/")
_SYSTEM = ("/bin", "/lib", "/lib64", "/etc", "/usr/lib", "/usr/lib64", "/usr/bin", "/usr/share")
# Wherever they are installed: hooks that can patch the compiler, and the libraries of its wheel.
_ALWAYS_OWN = re.compile(r"/((site|user)customize\.py|(ttl/_mlir_libs|tt_lang\.libs)/[^/]+)$")
_HERE = Path(__file__).parent


def inventory(request: Message, scratch: Path, server: Channel) -> Message:
    """The fields of the harness's `Inventory`. Compiling "source" shows what is loaded late."""
    environment, search_path = dict(os.environ), [*filter(None, sys.path)]
    if sys.flags.optimize:
        environment["PYTHONOPTIMIZE"] = str(sys.flags.optimize)
    beneath, early = _dependencies(request["runtime"]), {*_modules().values(), *_libraries()}
    read = _read_in_compiling(request, scratch, server) if request["source"] else []

    @functools.cache
    def is_own(path: Path) -> bool:
        is_beneath = str(path).startswith(beneath) or _is_installed(path) or len(path.parts) < 3
        return not is_beneath or bool(_ALWAYS_OWN.search(str(path)))

    def counts(path: Path) -> bool:
        # What a dependency loads late may depend on the hash seed.
        return (path in early or is_own(path)) and not str(path).startswith(f"{_HERE}/")

    package = {
        f"ttl/{path.relative_to(folder)}": path
        for folder in reversed(list(ttl.__path__))
        for path in _files_in(Path(folder))
        if not _CODE.search(path.name) or path.suffix == ".py"
    }
    loaded, folders = _libraries(), tuple(f"{folder}/" for folder in ttl.__path__)
    modules = {n: p for n, p in _modules().items() if counts(p) and not str(p).startswith(folders)}
    own_code = [path for path in modules.values() if is_own(path) and path.suffix == ".py"]
    imported = {*package.values()}.intersection(_modules().values())
    own_code += [path for path in imported if not path.name.endswith("_gen.py")]
    quoted = {path: {*_QUOTED.findall(path.read_text("latin-1"))} for path in own_code}
    named = sorted(set().union(*quoted.values()).intersection(environment))

    # What is read before the first request leaves no trace but its name.
    read += (Path(v) for n, v in environment.items() if n in named or n.startswith("TT"))
    for path, words in quoted.items():
        has_siblings = not str(path).startswith(folders)
        read += (path.parent / word for word in words if has_siblings or word[0] == "/")
    known = {*package.values(), *modules.values(), *loaded}
    data = {p for p in {*read} - known if p.is_absolute() and _is_readable(p, scratch)}
    data = {
        p for p in data if is_own(p) and not (_CODE.search(p.name) or str(p).startswith(folders))
    }
    libraries = {path for path in loaded if _COMPILER_LIBRARY.search(path.name)}
    # ttfuzz's own runtime never changes, and has a gigabyte of libraries.
    others = {
        p for p in loaded - libraries if counts(p) and not p.is_relative_to(request["runtime"])
    }
    groups = {
        "libraries": _by_name(libraries),
        "package": {n: p for n, p in package.items() if _is_readable(p, scratch)},
        "modules": modules,
        "other_libraries": _by_name(
            others - {p.resolve() for p in modules.values() if p.suffix == ".so"}
        ),
        "data": _by_name(data),
    }
    described = {
        group: {
            name: {**_described(path), "is_own": group == "package" or is_own(path)}
            for name, path in sorted(files.items())
            if path.is_file()
        }
        for group, files in groups.items()
    }
    facts = {"environment": environment, "named_variables": named, "search_path": search_path}
    return {**described, **facts, "command": _command()}


def _dependencies(runtime: str) -> tuple[str, ...]:
    """The folders of what the compiler stands on: the system, Python, torch and tt-metal."""
    folders = [runtime, f"{sys.prefix}/lib", f"{sys.base_prefix}/lib", *_SYSTEM]
    for name in ("ttnn", "torch", "numpy"):
        folders += getattr(sys.modules.get(name), "__path__", ())
    folders += filter(None, map(os.environ.get, ("TT_METAL_HOME", "TT_METAL_RUNTIME_ROOT")))
    return tuple(f"{f.rstrip('/')}/" for each in folders for f in (each, os.path.realpath(each)))


def _is_installed(path: Path) -> bool:
    return not {"site-packages", "dist-packages"}.isdisjoint(path.parts)


def _libraries() -> set[Path]:
    return {*map(Path, _LIBRARY.findall(os.fsdecode(Path("/proc/self/maps").read_bytes())))}


def _modules() -> dict[str, Path]:
    found = {}
    for name, module in list(sys.modules.items()):
        details = getattr(module, "__dict__", {})
        file = getattr(details.get("__loader__"), "__dict__", {}).get("archive")
        if isinstance(file := file or details.get("__file__"), str) and name != "__main__":
            found[name] = Path(file)
    return found


def _read_in_compiling(request: Message, scratch: Path, server: Channel) -> list[Path]:
    names = []

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if event in ("open", "subprocess.Popen") and isinstance(arguments[0], str | os.PathLike):
            names.append((event, os.fsdecode(arguments[0])))

    sys.addaudithook(note)
    signal.alarm(max(1, round(request["timeout"])))
    compiling.compile_script(request, scratch, server)
    signal.alarm(0)
    return [Path(n if event == "open" else shutil.which(n) or n) for event, n in tuple(names)]


def _files_in(folder: Path) -> Iterator[Path]:
    """Through links too: in a source build, `ttl/sim` is one."""
    seen = set()
    for parent, folders, files in os.walk(folder, followlinks=True):
        real = os.path.realpath(parent)
        folders[:] = sorted(f for f in folders if f != "__pycache__" and real not in seen)
        seen.add(real)
        yield from (Path(parent, file) for file in files if not re.search(r"^[.#]|~$", file))


def _is_readable(path: Path, scratch: Path) -> bool:
    """But for our own files. The harness tells the compiler's logs from its inputs."""
    with contextlib.suppress(OSError, ValueError):
        if path.is_file() and os.access(path, os.R_OK) and not str(path).startswith(_NO_FILES):
            # tt-lang reaches the scratch folder by way of "..".
            return not any(
                path.resolve().is_relative_to(ours.resolve()) for ours in (scratch, _HERE)
            )
    return False


def _command() -> list[str]:
    """What starts this Python, once every wrapper has done its part."""
    words = os.fsdecode(Path("/proc/self/cmdline").read_bytes()).split("\0")
    ours = next((i for i, word in enumerate(words) if Path(word).parent == _HERE), 1)
    return [words[0] if words[0].startswith("/") else sys.executable, *words[1:ours]]


def _by_name(paths: Iterable[Path]) -> dict[str, Path]:
    found: dict[str, Path] = {}
    for path in sorted(paths):
        found[f"{path.name}#{len(found)}" if path.name in found else path.name] = path
    return found


def _described(path: Path) -> Message:
    hashed = hashlib.sha256()
    with path.open("rb") as file:
        while piece := file.read(1 << 20):
            hashed.update(piece)
    return {"path": str(path), "digest": hashed.hexdigest(), "modified": path.stat().st_mtime_ns}
