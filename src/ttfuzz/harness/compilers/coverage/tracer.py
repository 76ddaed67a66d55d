"""Tells which sites a piece of the compiler's work reaches. The other end is worker/tracing.py."""

import json
import subprocess
import tempfile
from collections.abc import Callable, Collection
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.compilers.coverage.mapping import mapped
from ttfuzz.harness.compilers.coverage.sites import Function, Site, SiteMap
from ttfuzz.harness.errors import SetupError

T = TypeVar("T")

_RUNTIME = Path(__file__).with_name("breakpoints.cpp")
# With no library of its own, it loads under whichever glibc the compiler has.
_RUNTIME_FLAGS = ("-O2", "-shared", "-fPIC", "-nostdlib", "-fno-exceptions", "-fno-stack-protector")
_KINDS = {"native": "Native code", "python": "Python code"}


class Tracer:
    map: SiteMap
    # Where the plan is that the compiler's processes follow.
    folder: Path

    def __init__(self, compiler: Compiler) -> None:
        self._compiler = compiler
        self._mapped = mapped(compiler.inventory)
        self._temporary = tempfile.TemporaryDirectory(prefix="ttfuzz-coverage-")
        self._runtime = Path(self._temporary.name, "breakpoints.so")
        functions = [function for function in self._mapped.functions if function.offsets]
        self._plan(functions, self._mapped.gaps)
        self.watch(())

    def watch(self, sites: Collection[Site], including: Collection[Function] = ()) -> None:
        known = self.map.functions
        if added := [each for each in including if each.offsets and each.key not in known]:
            self._plan([*known.values(), *added], list(self.map.gaps))
        self._is_watched = self._flags_of(sites)

    def trace(self, work: Callable[[], T]) -> tuple[T, frozenset[Site]]:
        """What the work returns, and the watched sites that it made the compiler reach."""
        return self._run(work, self._is_watched)

    def trace_all(
        self, work: Callable[[], T], among: Collection[Site] = ()
    ) -> tuple[T, frozenset[Site]]:
        return self._run(work, self._flags_of(among) if among else np.ones_like(self._is_watched))

    def _flags_of(self, sites: Collection[Site]) -> NDArray[np.bool_]:
        return np.isin(self._sites, np.fromiter(sites, np.int64, len(sites)))

    def close(self) -> None:
        self._temporary.cleanup()

    def _run(self, work: Callable[[], T], wanted: NDArray[np.bool_]) -> tuple[T, frozenset[Site]]:
        if not self.map.functions:
            return work(), frozenset()
        self._flags[0, :-1], self._flags[1] = wanted, False
        with self._compiler.following(self.folder):
            result = work()
        return result, frozenset(self._sites[self._flags[1, :-1] & wanted].tolist())

    def _build_runtime(self) -> None:
        command = ["g++", *_RUNTIME_FLAGS, str(_RUNTIME), "-o", str(self._runtime)]
        done = subprocess.run(command, capture_output=True, text=True, errors="replace")
        if done.returncode:
            said = done.stderr.splitlines()
            raise SetupError("g++ must build the breakpoints for coverage, but:", *said)

    def _plan(self, functions: list[Function], gaps: list[str]) -> None:
        if not self._runtime.exists() and any(each.kind == "native" for each in functions):
            self._build_runtime()
        self.folder = Path(tempfile.mkdtemp(dir=self._temporary.name))
        self._sites = np.array([site for each in functions for site in each.sites], np.int64)
        shape = 2, len(self._sites) + 1  # An empty file cannot be mapped.
        self._flags = np.asarray(np.memmap(self.folder / "flags", np.bool_, "w+", shape=shape))
        (self.folder / "plan.json").write_text(json.dumps(self._described(functions)))
        with self._compiler.following(self.folder):
            problems = self._compiler.tracing_problems()
        gaps = [*gaps, *(f"{_KINDS[kind]} is not measured: {p}." for kind, p in problems.items())]
        measured = {each.key: each for each in functions if each.kind not in problems}
        self.map = SiteMap(measured, tuple(dict.fromkeys(gaps)))

    def _described(self, functions: list[Function]) -> dict[str, Any]:
        inventory, first = self._compiler.inventory, 0
        # For each file, the flag of each address or line.
        flags: dict[str, dict[int, int]] = {}
        for function in functions:
            places = (function.start + offset for offset in function.offsets)
            flags.setdefault(function.file, {}).update((p, i) for i, p in enumerate(places, first))
            first += len(function.offsets)
        libraries = [
            {
                "path": str(file.path),
                "modified": file.modified,
                "sites": list(flags.get(name, {}).items()),
                "sigaction_slots": self._mapped.sigaction_slots.get(name, []),
            }
            for name, file in inventory.libraries.items()
            if self._runtime.exists()
        ]
        modules = {
            str(file.path): [
                (line, flags[name][start])
                for line, start in self._mapped.first_lines[name].items()
                if start in flags[name]
            ]
            for name, file in inventory.package.items()
            if name in flags
        }
        return {"runtime": str(self._runtime), "libraries": libraries, "modules": modules}
