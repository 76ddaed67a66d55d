"""Builds units with g++, many to a library, unless the cache has them.

All that is run or loaded lies in a folder of this process's own.
"""

import os
import platform
import shutil
import subprocess
import tempfile
from array import array
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from importlib.resources import files
from itertools import count
from pathlib import Path

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.simulator.addresses import RETURN
from ttfuzz.harness.simulator.host.cache import BuildCache, digest
from ttfuzz.harness.simulator.host.declarations import generated_files
from ttfuzz.harness.simulator.host.diagnosis import blamed_units, diagnose, machine_trouble
from ttfuzz.harness.simulator.host.pasted import without_normalisation
from ttfuzz.harness.simulator.host.statements import Steps, split
from ttfuzz.harness.simulator.host.units import Unit, source_of
from ttfuzz.oracles.observation import Fault

# A builder that has met this many units is full.
KEPT_UNITS = 4096
BUILD_SECONDS = 60
_NATIVE = files(__package__) / "native"
_COMMON = ("-std=gnu++20", "-w", "-pipe", "-fno-exceptions", "-fno-rtti", "-I.", "-xc++", "-")
_RUNNER_FLAGS = ("-O1", "-fPIE", "-pie", "-rdynamic", "-Wl,--as-needed", "-ldl")
_OPTIMISED_FLAGS = ("-O2", "-fPIC", "-shared", "-Wl,--as-needed")
_KERNEL_FLAGS = (
    *("-O0", "-fPIC", "-shared", "-nostdlib", "-nostdinc", "-fwrapv", "-Wno-narrowing"),
    *("-fvisibility-inlines-hidden", "-fno-asynchronous-unwind-tables", "-fno-stack-protector"),
    *("-fcf-protection=none", "-fno-threadsafe-statics", "-ftrack-macro-expansion=0"),
    *("-fdiagnostics-plain-output", "-fno-use-linker-plugin", "-Wl,-z,lazy", "-s"),
    # Emitted code is mostly constants and casts. Folding them leaves g++ less to allocate and
    # emit, where -Og would spend the gain on its other passes.
    *("-fenable-tree-early_optimizations", "-ftree-ccp", "-ftree-dce", "-ftree-ter"),
    "-ftree-coalesce-vars",
)
# The steps of a thread that is built whole.
_ONE_CALL = array("I", (0, 2, 0, 0, 0, RETURN)).tobytes()


class Builder:
    """A built function is two words: the number of its library, and its number in that."""

    def __init__(self) -> None:
        compiler = shutil.which("g++")
        if compiler is None:
            raise SetupError("The simulator needs g++. Install it, as in: apt-get install g++")
        self._compiler = compiler
        self._temporary = tempfile.TemporaryDirectory(prefix="ttfuzz-sim-")
        self._folder = Path(self._temporary.name)
        self.runner = self._folder / "runner"
        self._cache = BuildCache()
        self._libraries = count()
        self._by_key: dict[str, bytes] = {}
        self._functions: dict[Unit, bytes] = {}
        self._unbuildable_statements: set[Unit] = set()

    @property
    def is_full(self) -> bool:
        return len(self._functions) + len(self._unbuildable_statements) > KEPT_UNITS

    def close(self) -> None:
        self._temporary.cleanup()

    def build(self, units: Iterable[Unit]) -> dict[Unit, bytes | Fault]:
        """Each thread's code, as `load_code` in native/runner.cpp takes it, or why it has none."""
        self._provide_runner()
        steps = {unit: self._split(unit) for unit in units}
        parts = [part for unit, own in steps.items() for part in (own.units if own else [unit])]
        faults = self._provide(parts)
        self._unbuildable_statements.update(faults.keys() - steps.keys())
        if faults:
            # What is wrong with a thread is learnt only from its own text.
            steps = {unit: self._split(unit) for unit in steps}
            faults |= self._provide(u for u in steps if not steps[u] and u not in faults)
        return {unit: faults.get(unit) or self._code(unit, own) for unit, own in steps.items()}

    def optimised(self, name: str, sources: Mapping[str, str]) -> Path:
        """A library from the source of that name, which may include the others and ttmetal.h."""
        key = digest(ascii((self._identity, name, sorted(sources.items()))).encode())
        # Apart, so that no kernel can include them by chance.
        (self._folder / key).mkdir(exist_ok=True)
        for each, text in sources.items():
            (self._folder / key / each).write_text(text)
        library = self._folder / f"{key}.so"
        self._provide_own(key, f"{key}/{name}", library, _OPTIMISED_FLAGS)
        return library

    def _split(self, unit: Unit) -> Steps | None:
        steps = split(unit)
        return steps if steps and self._unbuildable_statements.isdisjoint(steps.units) else None

    def _code(self, unit: Unit, steps: Steps | None) -> bytes:
        parts, words = steps or ((unit,), _ONE_CALL)
        functions = b"".join(map(self._functions.__getitem__, parts))
        return array("I", [len(parts)]).tobytes() + functions + words

    @cached_property
    def _identity(self) -> str:
        """All that decides what g++ makes of a text. It also puts our own files in the folder."""
        sources = {file.name: file.read_text() for file in _NATIVE.iterdir()} | generated_files()
        for name, text in sources.items():
            (self._folder / name).write_text(text)
        version = subprocess.run([self._compiler, "-v"], capture_output=True, check=False).stderr
        flags = (_COMMON, _RUNNER_FLAGS, _OPTIMISED_FLAGS, _KERNEL_FLAGS)
        return digest(
            ascii((version, platform.libc_ver(), flags, sorted(sources.items()))).encode()
        )

    def _provide_runner(self) -> None:
        if self.runner.exists():
            return
        draft = self._folder / "draft"
        self._provide_own(self._identity, "runner.cpp", draft, _RUNNER_FLAGS)
        draft.chmod(0o700)
        if not os.access(draft, os.X_OK):
            raise SetupError(
                f"Cannot run {self.runner}. Set TMPDIR to a folder that allows programs."
            )
        draft.rename(self.runner)

    def _provide_own(self, key: str, source: str, output: Path, flags: Sequence[str]) -> None:
        if found := next(self._cache.holding([key]), None):
            output.write_bytes(found[1])
        elif errors := self._gxx(f'#include "{source}"', output, flags):
            raise SetupError("g++ 11 or later must build the simulator, but:", *errors.splitlines())
        else:
            self._cache.put([key], output.read_bytes())

    def _provide(self, units: Iterable[Unit]) -> dict[Unit, Fault]:
        """Each unit gets a function, but for those that are returned."""
        keys = {unit: self._key(unit) for unit in units if unit not in self._functions}
        for held, built in self._cache.holding(k for k in keys.values() if k not in self._by_key):
            number = next(self._libraries)
            self._library(number).write_bytes(built)
            self._note(number, held)
        self._functions |= {u: self._by_key[key] for u, key in keys.items() if key in self._by_key}
        return self._build([unit for unit in keys if unit not in self._functions])

    def _key(self, unit: Unit) -> str:
        return digest(ascii((self._identity, source_of(0, unit))).encode())

    def _library(self, number: int) -> Path:
        return self._folder / f"{number}.so"

    def _note(self, library: int, keys: Sequence[str]) -> None:
        self._by_key |= {key: array("I", (library, at)).tobytes() for at, key in enumerate(keys)}

    def _build(self, units: Sequence[Unit]) -> dict[Unit, Fault]:
        if not units:
            return {}
        library = self._library(number := next(self._libraries))
        source = '#include "ttmetal.h"\n' + "".join(map(source_of, count(), units))
        # A library that cannot be loaded would spoil its other units, for as long as it is kept.
        errors = self._gxx(source, library, _KERNEL_FLAGS) or self._run([self.runner, library])
        if not errors:
            keys = list(map(self._key, units))
            self._note(number, keys)
            self._functions |= zip(units, map(self._by_key.__getitem__, keys), strict=True)
            self._cache.put(keys, library.read_bytes())
            return {}
        library.unlink(missing_ok=True)
        if len(units) == 1:
            return self._unbuilt(units[0], errors)
        # One unit's error can spill into the next, so a unit is judged only when built alone.
        blamed = blamed_units(errors)
        groups = [[unit] for number, unit in enumerate(units) if number in blamed]
        rest = [unit for number, unit in enumerate(units) if number not in blamed]
        groups += [rest] if groups else [rest[::2], rest[1::2]]
        return {unit: fault for group in groups for unit, fault in self._build(group).items()}

    def _unbuilt(self, unit: Unit, errors: str) -> dict[Unit, Fault]:
        fault = diagnose(errors, unit.cpp, unit.headers)
        other = unit._replace(cpp=without_normalisation(unit.cpp))
        if fault.kind != "unsupported" or other == unit:
            return {unit: fault}
        if faults := self._provide([other]):
            return {unit: faults[other]}
        self._functions[unit] = self._functions[other]
        return {}

    def _gxx(self, source: str, output: Path, flags: Sequence[str]) -> str:
        return self._run([self._compiler, *_COMMON, "-o", output.name, *flags], source)

    def _run(self, command: Sequence[str | Path], text: str = "") -> str:
        """The errors, or nothing if all went well."""
        has_failed, said = run_tool(command, self._folder, text)
        return said if has_failed else ""


def run_tool(command: Sequence[str | Path], folder: Path, text: str = "") -> tuple[bool, str]:
    """Whether it failed, and what it said."""
    name = Path(command[0]).name
    try:
        done = subprocess.run(
            command,
            input=text,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            cwd=folder,
            env=os.environ | {"LC_ALL": "C", "TMPDIR": str(folder)},
            timeout=BUILD_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return True, f"{name} did not finish in {BUILD_SECONDS} s"
    if done.returncode == 0:
        return False, done.stderr
    if trouble := machine_trouble(done.stderr, done.returncode):
        raise OSError(f"This machine stopped {name} in {folder}: {trouble}")
    return True, done.stderr or f"{name} ended with status {done.returncode}"
