"""Builds emitted C++ with g++: many units to a library, cached by content.

A unit is one statement of a thread (statements.py), or the whole of a thread that cannot be split.
Only pasted.py edits the text of a whole thread. A unit goes into a namespace of its own, and
its #include lines are resolved here: tt-metal's headers to ours, the program's to their text.
"""

import os
import re
import shutil
import subprocess
import tempfile
from array import array
from collections import OrderedDict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files
from itertools import count
from pathlib import Path
from typing import NamedTuple

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.simulator.addresses import RETURN
from ttfuzz.harness.simulator.host.declarations import generated_cpp
from ttfuzz.harness.simulator.host.diagnosis import blamed_units, diagnose, machine_trouble
from ttfuzz.harness.simulator.host.pasted import PER_STREAM_CODE, without_normalisation
from ttfuzz.harness.simulator.host.statements import Steps, split
from ttfuzz.oracles.compilation import CompiledKernel, CompiledThread
from ttfuzz.oracles.observation import Fault

KEPT_LIBRARIES = 48
BUILD_SECONDS = 60
# Lines from here on are those of the program's own headers; ttmetal.h calls it IN_HELPER.
_HEADER_LINE = 1 << 24
_NATIVE = files(__package__) / "native"
_COMMON = ("-std=gnu++20", "-w", "-pipe", "-fno-exceptions", "-fno-rtti")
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
_ROLE_MACROS = {
    "compute": "COMPILE_FOR_TRISC",
    "reader": "COMPILE_FOR_NCRISC",
    "writer": "COMPILE_FOR_BRISC",
}
_INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*["<]([^">\n]+)[">].*', re.MULTILINE)
_ARGUMENT = re.compile(r"get_compile_time_arg_val\(([^)]*)")
_DEFINE = re.compile(r"#[ \t]*define[ \t]+(\w+)")


class Unit(NamedTuple):
    """Everything that decides one thread's machine code."""

    cpp: str
    role: str
    headers: tuple[tuple[str, str], ...]
    compile_args: tuple[int, ...] | None


class Function(NamedTuple):
    """A built unit. Its library lies beside the runner."""

    library: str
    number: int


@dataclass(frozen=True, eq=False)
class Entry:
    """A built thread."""

    functions: tuple[Function, ...]
    steps: bytes = array("I", (0, 0, 0, 0, RETURN)).tobytes()


def _with_headers(text: str, unread: dict[str, str], first_line: int = 1) -> str:
    def resolve(match: re.Match[str]) -> str:
        header = unread.pop(match[1], None)
        if header is None:
            return ""
        following = first_line + text.count("\n", 0, match.start()) + 1
        header = _with_headers(header, unread, _HEADER_LINE)
        return f"#line {_HEADER_LINE}\n{header}\n#line {following}"

    return _INCLUDE.sub(resolve, text)


def unit_of(thread: CompiledThread, kernel: CompiledKernel) -> Unit:
    """Compile-time arguments are left out when each one used is its own index, as is usual."""
    table = thread.compile_args
    if table is not None and not kernel.headers:
        own = {str(index) for index, value in enumerate(table) if index == value}
        if own.issuperset(_ARGUMENT.findall(thread.cpp)):
            table = None
    cpp = without_normalisation(thread.cpp)
    if cpp is not thread.cpp and not PER_STREAM_CODE.search(thread.cpp):
        cpp = thread.cpp
    return Unit(cpp, thread.role, kernel.headers, table)


def _split(unit: Unit) -> Steps | None:
    return None if unit.headers or unit.compile_args is not None else split(unit.cpp)


def _parts(unit: Unit, steps: Steps) -> list[Unit]:
    return [
        Unit(each.cpp, unit.role if each.uses_preamble else "compute", (), None)
        for each in steps.statements
    ]


def _wrap(number: int, unit: Unit) -> str:
    text = _with_headers(unit.cpp, dict(unit.headers))
    argument = "(index)"
    if unit.compile_args is not None:
        argument = f"ttfuzz::CompileArgs<{', '.join(map(str, unit.compile_args))}>::values[index]"
    # The thread's own helpers must answer to `::experimental::name` too, hence the alias.
    helpers = f"experimental{number}"
    macros = {
        _ROLE_MACROS[unit.role]: " 0",
        "get_compile_time_arg_val": f"(index) {argument}",
        # What DPRINT_MATH and its like enclose: statements in early releases, then arguments.
        "TTFUZZ_PRINT": "(...) __VA_ARGS__" if "DPRINT <<" in text else "(...) DPRINT(__VA_ARGS__)",
        "kernel_main": f" entry{number}",
        "experimental": f" {helpers}",
    }
    lines = (
        f"namespace unit{number}::{helpers} {{ using namespace ::experimental; }}",
        f"namespace {helpers} = unit{number}::{helpers};",
        *(f"#define {name}{value}" for name, value in macros.items()),
        f'namespace unit{number} {{ extern "C" void kernel_main();',
        f'#line 1 "unit{number}"',
        text,
        "static_assert(true); }",
        # Include guards must not outlive the thread, or the next one would lose its helpers.
        *(f"#undef {name}" for name in (*macros, *_DEFINE.findall(text))),
    )
    return "\n".join(lines) + "\n"


class Builder:
    def __init__(self) -> None:
        compiler = shutil.which("g++")
        if compiler is None:
            raise SetupError("The simulator needs g++. Install it, as in: apt-get install g++")
        self._compiler = compiler
        self._temporary = tempfile.TemporaryDirectory(prefix="ttfuzz-sim-")
        self._folder = Path(self._temporary.name)
        self._names = count()
        self._functions: dict[Unit, Function] = {}
        self._libraries: OrderedDict[str, Sequence[Unit]] = OrderedDict()
        self._unbuildable_statements: set[Unit] = set()

    def close(self) -> None:
        self._temporary.cleanup()

    def runner(self) -> Path:
        """The program that loads the libraries, built on first use along with the headers."""
        program = self._folder / "runner"
        if not program.exists():
            for name, text in zip(("generated.h", "generated.cpp"), generated_cpp(), strict=True):
                (self._folder / name).write_text(text)
            for file in _NATIVE.iterdir():
                (self._folder / file.name).write_bytes(file.read_bytes())
            source = (_NATIVE / "runner.cpp").read_text()
            flags = ("-O0", "-fPIE", "-pie", "-rdynamic", "-Wl,--as-needed", "-ldl")
            if errors := self._gxx(source, program, flags):
                raise SetupError(
                    "g++ 11 or later must build the simulator, but:", *errors.splitlines()
                )
        return program

    def library(self, name: str, constants: Mapping[str, int]) -> Path:
        """An optimised library from a file of native/, which may use the constants."""
        self.runner()
        values = ", ".join(f"{constant} = {value:d}" for constant, value in constants.items())
        source = f"enum : unsigned {{ {values} }};\n" + (_NATIVE / f"{name}.cpp").read_text()
        library = self._folder / f"{name}.so"
        if errors := self._gxx(source, library, ("-O2", "-fPIC", "-shared", "-Wl,--as-needed")):
            raise SetupError("g++ 11 or later must build the simulator, but:", *errors.splitlines())
        return library

    def build(self, units: Iterable[Unit]) -> dict[Unit, Entry | Fault]:
        """Each unit's entry point, or why it has none. Entries last until the next call."""
        self.runner()
        self._evict()
        steps = {unit: _split(unit) for unit in units}
        parts = {unit: _parts(unit, found) for unit, found in steps.items() if found}
        for unit, own in list(parts.items()):
            if not self._unbuildable_statements.isdisjoint(own):
                del parts[unit]
        built = self._cached(part for unit in steps for part in parts.get(unit, [unit]))
        results: dict[Unit, Entry | Fault] = {}
        for unit, own in parts.items():
            functions = [found for part in own if isinstance(found := built[part], Function)]
            if len(functions) == len(own) and (found_steps := steps[unit]):
                results[unit] = Entry(tuple(functions), found_steps.words)
            else:
                self._unbuildable_statements.update(p for p in own if isinstance(built[p], Fault))
        # What is wrong with a thread is learnt only from its own text.
        whole = [unit for unit in steps if unit not in results]
        built |= self._cached(unit for unit in whole if unit not in built)
        for unit in whole:
            result = built[unit]
            results[unit] = Entry((result,)) if isinstance(result, Function) else result
        return results

    def _evict(self) -> None:
        while len(self._libraries) > KEPT_LIBRARIES:
            library, evicted = self._libraries.popitem(last=False)
            (self._folder / library).unlink()
            for unit in evicted:
                if unit in self._functions and self._functions[unit].library == library:
                    del self._functions[unit]

    def _cached(self, units: Iterable[Unit]) -> dict[Unit, Function | Fault]:
        results: dict[Unit, Function | Fault] = {}
        missing = []
        for unit in dict.fromkeys(units):
            if function := self._functions.get(unit):
                results[unit] = function
                self._libraries.move_to_end(function.library)
            else:
                missing.append(unit)
        return results | self._build(missing)

    def _build(self, units: Sequence[Unit]) -> dict[Unit, Function | Fault]:
        if not units:
            return {}
        library = f"{next(self._names)}.so"
        source = '#include "ttmetal.h"\n' + "".join(map(_wrap, count(), units))
        errors = self._gxx(source, self._folder / library, _KERNEL_FLAGS)
        if not errors:
            functions = {unit: Function(library, number) for number, unit in enumerate(units)}
            self._libraries[library] = units
            self._functions |= functions
            return {**functions}
        if len(units) == 1:
            return {units[0]: self._unbuilt(units[0], errors)}
        # One unit's error can spill into the next, so a unit is judged only when built alone.
        blamed = blamed_units(errors)
        groups = [[unit] for number, unit in enumerate(units) if number in blamed]
        rest = [unit for number, unit in enumerate(units) if number not in blamed]
        groups += [rest] if groups else [rest[::2], rest[1::2]]
        return {unit: result for group in groups for unit, result in self._build(group).items()}

    def _unbuilt(self, unit: Unit, errors: str) -> Function | Fault:
        fault = diagnose(errors, unit.cpp, unit.headers)
        other = unit._replace(cpp=without_normalisation(unit.cpp))
        if fault.kind != "unsupported" or other == unit:
            return fault
        return self._functions.get(other) or self._build([other])[other]

    def _gxx(self, source: str, output: Path, flags: Sequence[str]) -> str:
        """The errors, or nothing if it built."""
        command = [self._compiler, *_COMMON, "-I.", "-xc++", "-", "-o", output.name, *flags]
        try:
            done = subprocess.run(
                command,
                input=source,
                capture_output=True,
                encoding="utf-8",
                errors="replace",
                cwd=self._folder,
                env=os.environ | {"LC_ALL": "C", "TMPDIR": str(self._folder)},
                timeout=BUILD_SECONDS,
                check=False,
            )
        except subprocess.TimeoutExpired:
            return f"g++ did not finish in {BUILD_SECONDS} s"
        if done.returncode == 0:
            return ""
        output.unlink(missing_ok=True)
        if trouble := machine_trouble(done.stderr, done.returncode):
            raise OSError(f"This machine stopped g++ in {self._folder}: {trouble}")
        return done.stderr or f"g++ ended with status {done.returncode}"
