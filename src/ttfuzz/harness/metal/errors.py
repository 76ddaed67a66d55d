"""Whose fault it is that a thread does not build, and what its cause is called."""

import re
from collections.abc import Callable
from typing import NamedTuple

from ttfuzz.harness.metal.front_end import KERNEL
from ttfuzz.harness.simulator.host.diagnosis import BROKEN
from ttfuzz.harness.simulator.host.statements import VARIABLE

_DIAGNOSTIC = re.compile(
    r"^(?:In file included from | +from )?(\S+?):(\d+)[:,](?:.*? (error|warning): (.*))?",
    re.MULTILINE,
)
_UNDECLARED = re.compile(
    r"'(?:\w+::)*(\w+)' (?:was not declared|has not been declared|does not name a|in namespace)"
    r"|there are no arguments to '(\w+)'|has no member named '(\w+)'|'(\w+)' is not a member of"
    r"|'(\w+) \w+' has initializer but incomplete type"
)
_CALLED = re.compile(r"(?!\w+_cast|get_compile_time_arg_val|UNPACK|MATH|PACK)\b(\w+)(?:<.*?>)?\(")
# The variable in `Noc noc0(0)`, where the call is of the type.
_CONSTRUCTED = re.compile(rf" (?:{VARIABLE.pattern})(?=\()")
_DEPRECATED = re.compile(r"'(?:.*? )?(?:\w+::)*(\w+)(?:\(.*)?' is deprecated(.*) \[-W")
_NO_FILE = ": No such file or directory"
_OF_SFPI = re.compile(r"sfpi|lltt|__builtin_r|\b_?calculate_")


class Error(NamedTuple):
    # The line of the kernel that it is on or that led to it, or 0.
    line: int
    file: str
    message: str

    @property
    def absent_header(self) -> str:
        is_absent = self.file == KERNEL and self.message.endswith(_NO_FILE)
        return self.message.removesuffix(_NO_FILE) if is_absent and not self.may_be_ours else ""

    @property
    def undeclared(self) -> str:
        match = _UNDECLARED.search(self.message) if self.file == KERNEL else None
        return match[match.lastindex or 0] if match else ""

    @property
    def may_be_ours(self) -> bool:
        """Beneath the kernels' own interface, a template may lack what only sfpi has."""
        is_stated = self.file == KERNEL or "static assertion" in self.message
        return not (is_stated or "hw/inc/api/" in self.file) or bool(_OF_SFPI.search(self.message))

    def __str__(self) -> str:
        return self.message if self.file == KERNEL else f"{self.file}: {self.message}"


def errors_in(diagnostics: str) -> list[Error]:
    found, line = [], 0
    for file, number, kind, message in _DIAGNOSTIC.findall(diagnostics):
        is_own = file.removeprefix("./") == KERNEL
        line = int(number) if is_own else line
        if kind == "error":
            found.append(Error(line, KERNEL if is_own else file.removeprefix("tt_metal/"), message))
    return found


def deprecations(diagnostics: str) -> dict[str, str]:
    """By name, what tt-metal says of each that the kernel itself uses."""
    own = (text for file, _, _, text in _DIAGNOSTIC.findall(diagnostics) if file.endswith(KERNEL))
    return {match[1]: match[2] for match in map(_DEPRECATED.search, own) if match}


def cause_of(error: Error, code: str, declaring: Callable[[str], list[str]]) -> str:
    """A rule and what it is about, which is the same for every program that has this cause."""
    name = error.undeclared
    if error.absent_header:
        return f"no-such-header {error.absent_header}"
    if VARIABLE.fullmatch(name) or BROKEN.search(error.message):
        return "invalid-cpp"
    if name and "member" not in error.message and (files := declaring(name)):
        return f"missing-include {files[0].rpartition('hw/inc/')[2]}"
    if name:
        return f"no-such-name {name}"
    called = _CALLED.search(_CONSTRUCTED.sub("", code))
    return f"bad-call {called[1]}" if called else "invalid-cpp"
