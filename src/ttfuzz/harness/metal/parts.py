"""A thread as the parts that can decide whether it builds. Kernels have most of them in common."""

import re
from collections.abc import Sequence
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ttfuzz.harness.metal.front_end import PROCESSORS, Build
from ttfuzz.harness.simulator.host.statements import VARIABLE, split
from ttfuzz.harness.simulator.host.units import DEFINE, INCLUDE, Unit
from ttfuzz.oracles.compilation import CompiledKernel, CompiledThread

# Of threads that are built together, so that a line tells whose it is.
LINES_APART = 1 << 16
_INTEGER = r"u?int\d+_t|size_t|ptrdiff_t"
# The type of an operand, in a statement as the simulator builds it.
_INTEGER_OPERAND = re.compile(rf"(?<=\*\()(?:{_INTEGER})(?= \(\*\))")
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"')
# Prints are off, so g++ does not read their arguments.
_PRINTED = re.compile(r'(?<=DPRINT\("")[^;]*')
_BETWEEN_HELPERS = re.compile(r"(?<=\n})\s*\n")
_LOCAL = re.compile(rf"(?<!\.)\b(?:{VARIABLE.pattern})\b")
_NUMBER = re.compile(r"(\w<(?<!Args<)(?<!offset<)[\w:, ]*>)|\b\d[\w.]*")
_NOT_OF_TT_METAL = re.compile(
    rf"ttfuzz::\w+|TTFUZZ_\w+|//.*|\b(?:{_INTEGER}|{VARIABLE.pattern}|\d\w*|\w+_cast|kept|sizeof"
    r"|void|auto|const|int|float|bool|true|false|if|else|for|return|kernel_main)\b"
)


class Parts(NamedTuple):
    includes: tuple[str, ...]
    # Its statements that name anything of tt-metal's, with no variable or number of their own.
    statements: frozenset[str]


class Thread(NamedTuple):
    thread: CompiledThread
    kernel: CompiledKernel
    parts: Parts

    @property
    def kind(self) -> str:
        return f"{self.kernel.arch} {self.thread.role}"

    @property
    def builds(self) -> tuple[Build, ...]:
        kernel, role = self.kernel, self.thread.role
        modes = (kernel.fp32_dest_acc_en, kernel.dst_full_sync_en) if role == "compute" else ()
        return tuple(Build(kernel.arch, name, *modes) for name in PROCESSORS[role])


def threads_of(kernel: CompiledKernel) -> list[Thread]:
    """Nodes may each have a thread, and many of those are alike."""
    distinct = {(t.cpp, t.role, t.defines): t for t in reversed(kernel.threads)}
    return [Thread(each, kernel, _parts(each, kernel)) for each in reversed(distinct.values())]


def together(threads: Sequence[Thread]) -> tuple[str, Parts]:
    """As one text, with all their includes. What it builds holds only of statements `is_alone`."""
    includes = sorted({name for each in threads for name in each.parts.includes})
    text = "".join(f'#include "{name}"\n' for name in includes)
    for number, each in enumerate(threads, 1):
        own = INCLUDE.sub("", each.thread.cpp)
        text += f"namespace thread{number} {{\n#line {number * LINES_APART}\n{own}\n}}\n"
        text += "".join(f"#undef {name}\n" for name in DEFINE.findall(own))
    statements = frozenset(s for each in threads for s in each.parts.statements if is_alone(s))
    return f"#line 1\n{text}void kernel_main() {{}}\n", Parts(tuple(includes), statements)


def is_alone(statement: str) -> bool:
    """Whether it is a statement of kernel_main, and says nothing of the text around that."""
    return statement.startswith("{ ")


def _parts(thread: CompiledThread, kernel: CompiledKernel) -> Parts:
    includes, order = _includes(thread.cpp.rpartition("kernel_main")[0])
    if steps := split(Unit(thread.cpp, thread.role)):
        found = {each for unit in steps.units for each in _statements(unit)}
    else:
        found = {*map(_line, thread.cpp.split("\n"))}
    if thread.role == "compute" and kernel.fp32_dest_acc_en:
        # What a template's arguments may be can depend on the width of DST.
        found = {f"{each}// 32 bits" if ">(" in each else each for each in found}
    found.update(order, (f"#define {name} {_line(value)}" for name, value in thread.defines))
    return Parts(includes, frozenset(found - {""}))


def names_in(statement: str) -> list[tuple[str, str]]:
    """Each with the bracket that follows it, if it is called."""
    return re.findall(r"\b(\w+)(\(?)", _NOT_OF_TT_METAL.sub(" ", statement))


@lru_cache(maxsize=1024)
def _includes(head: str) -> tuple[tuple[str, ...], list[str]]:
    """With the order of their folders, since some headers count on one of an earlier folder."""
    includes = tuple(INCLUDE.findall(head))
    folders = ("/".join(name.split("/")[:-1][:2]) for name in ("", *includes))
    return includes, [f"// {one}, then {other}" for one, other in pairwise(folders) if one != other]


@lru_cache(maxsize=1 << 14)
def _statements(unit: Unit) -> list[str]:
    preamble, _, body = unit.cpp.rpartition("void kernel_main() ")
    if body == "{}":
        # Threads have the same few helpers, in many combinations.
        return _BETWEEN_HELPERS.split(preamble)
    # Only between a call's braces can one integer fail to convert to another.
    text = _STRING.sub('""', body if "{." in body else _INTEGER_OPERAND.sub("int", body))
    return [_PRINTED.sub("", text)] if names_in(text) else []


@lru_cache(maxsize=1 << 14)
def _line(line: str) -> str:
    """For a thread that the simulator builds whole."""
    text = _NUMBER.sub(lambda m: m[1] or "0", _LOCAL.sub("v0", _STRING.sub('""', line.strip())))
    return text if names_in(text) and not INCLUDE.match(line) else ""
