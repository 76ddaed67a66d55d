"""A thread as the parts that can decide whether it builds. Kernels have most of them in common."""

import re
from functools import lru_cache
from itertools import pairwise
from typing import NamedTuple

from ttfuzz.harness.simulator.host.statements import VARIABLE, split
from ttfuzz.harness.simulator.host.units import INCLUDE, Unit
from ttfuzz.oracles.compilation import CompiledThread

_INTEGER = r"u?int\d+_t|size_t|ptrdiff_t"
# The type of an operand, in a statement as the simulator builds it.
_INTEGER_OPERAND = re.compile(rf"(?<=\*\()(?:{_INTEGER})(?= \(\*\))")
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"')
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


def parts_of(thread: CompiledThread) -> Parts:
    includes, order = _includes(thread.cpp.rpartition("kernel_main")[0])
    if steps := split(Unit(thread.cpp, thread.role)):
        found = {*map(_statement, steps.units)}
    else:
        found = {*map(_line, thread.cpp.split("\n"))}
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
def _statement(unit: Unit) -> str:
    preamble, _, body = unit.cpp.rpartition("void kernel_main() ")
    if body == "{}":
        return preamble
    # Only between a call's braces can one integer fail to convert to another.
    text = _STRING.sub('""', body if "{." in body else _INTEGER_OPERAND.sub("int", body))
    return text if names_in(text) else ""


@lru_cache(maxsize=1 << 14)
def _line(line: str) -> str:
    """For a thread that the simulator builds whole."""
    text = _NUMBER.sub(lambda m: m[1] or "0", _LOCAL.sub("v0", _STRING.sub('""', line.strip())))
    return text if names_in(text) and not INCLUDE.match(line) else ""
