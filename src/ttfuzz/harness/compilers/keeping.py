"""Keeps a build as a baseline: a copy of all that it loads, which its checkout cannot change.

The copy is laid out as a build, and finds its files from where it is. What the compiler only
stands on (Python, torch and tt-metal) stays in its place, unless that is inside the build folder.
"""

import os
import shlex
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.compilers.inventory import File, Inventory
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.support import storage
from ttfuzz.harness.support.phrases import first_few
from ttfuzz.harness.toolchains import builds, linking, variables
from ttfuzz.harness.toolchains.builds import KEPT
from ttfuzz.harness.toolchains.toolchain import Toolchain, resolve

_PACKAGES = "python_packages"
_LEFT_BEHIND = shutil.ignore_patterns("__pycache__", ".git", "CMakeFiles", ".#*")
_HERE = '"$_kept"'
_ACTIVATE = """\
# {kept} The folder may be moved.
_kept=$(CDPATH= cd -- "$(dirname -- "${{BASH_SOURCE[0]:-$0}}")/.." && pwd -P)
{exports}
unset _kept
"""
_PYTHON = """\
#!/bin/sh
_kept=$(CDPATH= cd -- "$(dirname -- "$0")/.." && pwd -P)
exec {command} "$@"
"""


@dataclass(frozen=True)
class Kept:
    version: str
    # The folders of what the copy stands on, and shares with the original.
    shared: list[str]
    # The variables that were not written down, as they look like secrets.
    withheld: list[str]


def keep(toolchain: Toolchain, folder: Path) -> Kept:
    folder = folder.expanduser().absolute()
    if os.pathsep in str(folder):
        raise SetupError(f"A search path cannot hold {folder}, which has a '{os.pathsep}' in it.")
    with storage.new_folder(folder) as draft:
        with Compiler(toolchain) as compiler:
            original = compiler.inventory
        copy = _Copy(toolchain, original, draft.resolve())
        copy.make()
        try:
            with Compiler(resolve(str(draft), lambda _: None)) as copied:
                found = copied.inventory
        except SetupError as error:
            raise SetupError(
                f"{toolchain.spec} was not kept, as its copy fails: {error}"
            ) from error
        copy.verify(found)
    bases = (
        found.modules[name].path.parents[1]
        for name in ("os", "torch", "ttnn")
        if name in found.modules
    )
    shared = {str(path) for path in bases if not path.is_relative_to(draft.resolve())}
    return Kept(compiler.version, sorted(shared), copy.withheld)


class _Copy:
    def __init__(self, toolchain: Toolchain, original: Inventory, folder: Path) -> None:
        self._name, self._original, self._folder = toolchain.spec, original, folder
        self._build = toolchain.activate.parent.parent if toolchain.activate else None
        given = builds.without_sourced_builds(os.environ)
        self._set = variables.set_up(given, original.environment)
        self._unset = sorted(
            name
            for name in given.keys() - original.environment.keys()
            if not variables.is_idle(name)
        )
        self.withheld = sorted(variables.secrets_among(original.environment) & self._set.keys())
        # Where each file or folder went, and the original of each file.
        self._moved: dict[Path, Path] = {}
        self._sources: dict[Path, Path] = {}
        self._relinked: set[Path] = set()

    def make(self) -> None:
        self._copy_environment()
        self._copy_modules()
        self._copy_libraries()
        self._copy_data()
        self._write_scripts()

    def verify(self, copied: Inventory) -> None:
        was, now = self._original.files, copied.files

        def is_true(key: tuple[str, str]) -> bool:
            if key not in was or key not in now:
                return False
            is_same = was[key].digest == now[key].digest or now[key].path in self._relinked
            return is_same and not (self._is_owed(key[0], was[key]) and self._is_outside(now[key]))

        if wrong := sorted(key[1] for key in was.keys() | now.keys() if not is_true(key)):
            raise SetupError(
                f"{self._name} was not kept, as its copy does not load its own, equal files for "
                f"{first_few(wrong)}. Was it rebuilt meanwhile, or does its code name their paths?"
            )

    def _is_owed(self, group: str, file: File) -> bool:
        """A file that the code names by an absolute path elsewhere is the machine's."""
        if group != "data":
            return file.is_own
        is_inside = self._build and file.path.is_relative_to(self._build)
        return is_inside or self._place_of(file.path) != file.path

    def _is_outside(self, file: File) -> bool:
        return not file.path.resolve().is_relative_to(self._folder)

    def _copy_environment(self) -> None:
        """A virtual environment in the build folder would go with it."""
        python = Path(self._original.command[0])
        if not (self._build and python.is_relative_to(self._build)):
            return
        if (python.parents[1] / "pyvenv.cfg").exists():
            self._moved[python.parents[1]] = self._folder / "venv"
            shutil.copytree(python.parents[1], self._folder / "venv", symlinks=True)
        else:
            self._moved[python] = python.resolve()

    def _copy_modules(self) -> None:
        original, packages = self._original, self._folder / _PACKAGES
        loaded = [*original.package.values(), *original.modules.values()]
        added = {*map(Path, self._set.get("PYTHONPATH", "").split(os.pathsep))}
        entries = sorted(original.search_path, key=lambda entry: -len(entry.parts))
        owned: dict[Path, set[str]] = {entry: set() for entry in original.search_path}
        mixed = set()
        for file in loaded:
            entry = next((each for each in entries if file.path.is_relative_to(each)), None)
            if entry and file.is_own and entry != file.path:
                owned[entry].add(file.path.relative_to(entry).parts[0])
            elif entry:
                mixed.add(entry)
        packages.mkdir()
        # An editable installation may be on no path.
        self._copy(original.folder, packages / "ttl")
        for entry, names in owned.items():
            if entry not in mixed and entry.is_dir() and (names or entry in added):
                # The compiler may import these for programs other than the first.
                names |= {path.name for path in entry.iterdir() if _can_be_imported(path)}
                self._moved[entry] = packages
            for name in sorted(names):
                self._copy(entry / name, packages / name)

    def _copy_libraries(self) -> None:
        for file in (*self._original.libraries.values(), *self._original.other_libraries.values()):
            if file.is_own and file.path not in {*map(Path.resolve, self._sources.values())}:
                self._copy(file.path, self._folder / "lib" / file.path.name)
                self._moved.setdefault(file.path.parent, self._folder / "lib")
        self._relinked = linking.relink([copy for copy in self._sources if ".so" in copy.suffixes])

    def _copy_data(self) -> None:
        named = {
            name: Path(value)
            for name, value in self._set.items()
            if value.startswith("/") and name not in (*variables.SEARCH_PATHS, *self.withheld)
        }
        for file in self._original.data.values():
            holders = (name for name, path in named.items() if file.path.is_relative_to(path))
            if self._place_of(file.path) == file.path and (name := next(holders, None)):
                self._moved[named[name]] = self._folder / "data" / name / named[name].name
            if (place := self._place_of(file.path)) != file.path:
                self._copy(file.path, place)

    def _copy(self, source: Path, copy: Path, above: tuple[Path, ...] = ()) -> None:
        """Through links. What an earlier entry of the search path gave stays."""
        if os.path.lexists(copy) or not source.exists() or (real := source.resolve()) in above:
            return
        if self._folder.is_relative_to(real):
            raise SetupError(f"The copy cannot be inside {source}, which is part of the build.")
        copy.parent.mkdir(parents=True, exist_ok=True)
        self._moved.setdefault(source, copy)
        if source.is_dir():
            names = sorted(path.name for path in source.iterdir())
            for name in sorted({*names} - _LEFT_BEHIND(str(source), names)):
                self._copy(source / name, copy / name, (*above, real))
        elif ".so" in source.suffixes and real.name != source.name:
            # A library is known by the name of its file, which has the version.
            self._copy(real, copy.with_name(real.name))
            copy.symlink_to(real.name)
        elif source.is_file():
            shutil.copy2(source, copy)
            self._sources[copy] = source

    def _place_of(self, path: Path) -> Path:
        """Where the copy has it, or else where it is."""
        for known in (path, *path.parents):
            if known in self._moved:
                return self._moved[known] / path.relative_to(known)
        return path

    def _write_scripts(self) -> None:
        values = {name: value for name, value in self._set.items() if name not in self.withheld}
        lines = [f"unset {name}" for name in self._unset if name.isidentifier()]
        for name, own in zip(variables.SEARCH_PATHS, ("bin", _PACKAGES, "lib"), strict=True):
            entries = [str(self._folder / own), *filter(None, values.pop(name, "").split(":"))]
            lines.append(f'export {name}={self._quoted(entries)}"${{{name}:+:${name}}}"')
        for name in filter(str.isidentifier, sorted(values)):
            parts = values[name].replace(" ", ":") if name == "LD_PRELOAD" else values[name]
            lines.append(f"export {name}={self._quoted(parts.split(':'), distinct=False)}")
        storage.write_file(
            self._folder / "env/activate", _ACTIVATE.format(kept=KEPT, exports="\n".join(lines))
        )
        command = " ".join(
            self._quoted(word.split(":"), distinct=False) for word in self._original.command
        )
        storage.write_file(python := self._folder / "bin/python", _PYTHON.format(command=command))
        python.chmod(0o755)

    def _quoted(self, entries: Iterable[str], distinct: bool = True) -> str:
        """For a shell, joined by colons, with each path leading to its copy."""
        words = []
        for entry in entries:
            place = self._place_of(Path(entry)) if entry.startswith("/") else Path(entry)
            if place.is_relative_to(self._folder):
                words.append(_HERE + shlex.quote(f"/{place.relative_to(self._folder)}"))
            else:
                words.append(shlex.quote(entry if place == Path(entry) else str(place)))
        return ":".join(dict.fromkeys(words) if distinct else words)


def _can_be_imported(path: Path) -> bool:
    return path.suffix in (".py", ".so") or os.path.exists(path / "__init__.py")  # noqa: PTH110
