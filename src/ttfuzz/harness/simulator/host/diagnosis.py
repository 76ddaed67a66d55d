"""Decides whose fault a g++ error is: the emitted code's (a crash), ours, or the machine's."""

import re
import signal
from collections.abc import Sequence

from ttfuzz.harness.simulator.host.statements import VARIABLE
from ttfuzz.oracles.observation import Fault, Place

_ERROR = re.compile(r"^unit(\d+):(\d+):(?:\d+:)? (?:fatal )?error: (.*)", re.MULTILINE)
_UNKNOWN = re.compile(
    r"'(?:\w+::)*(\w+)' (?:was not declared|has not been declared|is not a member of"
    r"|does not name a|in namespace)|has no member named '(\w+)'"
    r"|no matching function for call to '(?:\w+::)*(\w+)"
    r"|there are no arguments to '(\w+)'"
    r"|too (?:many|few) arguments to function '.*?(\w+)\("
)
# An assertion of tt-metal's that our header repeats, and the line that set it off.
_REFUSED = re.compile(
    r"^unit\d+:(\d+):\d+: +required from here\n.*static assertion failed: (tt-metal .*)",
    re.MULTILINE,
)
BROKEN = re.compile(
    r"redeclaration of|redefinition of|conflicting declaration|at end of input"
    r"|expected declaration before '\}'|'else' without a previous"
    # That namespace is the emitted file's own, so nothing in it is ours to model.
    r"|is not a member of '(?:[^']*::)?ttmlir'"
)
_MACHINE = re.compile(
    r"^(?!unit\d+:).*(?:No space left|quota exceeded|File too large|[Ff]ile size limit|Killed"
    r"|[Oo]ut of memory|memory exhausted|Cannot allocate memory|failed to map segment"
    r"|Too many open files|Resource temporarily unavailable|time limit exceeded).*",
    re.MULTILINE,
)


def machine_trouble(errors: str, status: int) -> str:
    """What the machine denied to g++, if anything. No other error of that run can be trusted."""
    if status < 0:
        return signal.strsignal(-status) or f"signal {-status}"
    return match[0] if (match := _MACHINE.search(errors)) else ""


def blamed_units(errors: str) -> set[int]:
    return {int(unit) for unit, _, _ in _ERROR.findall(errors)}


def diagnose(errors: str, cpp: str, headers: Sequence[tuple[str, str]]) -> Fault:
    """The fault for one thread that was built alone. Its places carry no thread name yet."""
    text = "\n".join([cpp, *(header for _, header in headers)])
    found = [(int(line), message) for _, line, message in _ERROR.findall(errors)]
    calls: dict[str, int] = {}
    broken, doubtful = [], []
    for line, message in found:
        match = _UNKNOWN.search(message)
        name = match[match.lastindex or 0] if match else ""
        if VARIABLE.fullmatch(name) or BROKEN.search(message):
            broken.append((line, message))
        elif name and re.search(rf"\b{name}\s*(\(|<[^;]*>\s*\()", text):
            calls.setdefault(name, line)
        else:
            doubtful.append((line, message))

    def places(*lines: int) -> tuple[Place, ...]:
        return tuple(Place("", line) for line in lines if line <= cpp.count("\n") + 1)

    if refused := _REFUSED.search(errors):
        message = f"the C++ does not compile: {refused[2]}"
        return Fault("crash", "invalid-cpp", message, places(int(refused[1])))
    if calls:
        return Fault("unsupported", "unmodelled-call", ", ".join(calls), places(*calls.values()))
    # A type that we lack leaves its variables undeclared, so only a first error is believed.
    if broken and broken[0] == found[0]:
        line, message = broken[0]
        return Fault("crash", "invalid-cpp", f"the C++ does not compile: {message}", places(line))
    if doubtful:
        line, message = doubtful[0]
        return Fault("unsupported", "unbuildable", f"g++ says: {message}", places(line))
    lines = errors.strip().splitlines()
    first = next((line for line in lines if "error" in line), lines[-1])
    return Fault("unsupported", "unbuildable", f"g++ says: {first}")
