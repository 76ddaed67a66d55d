"""What a gate learnt of the change between two builds: of their code, and of their output."""

from typing import Literal

from pydantic import BaseModel

from ttfuzz.oracles.output import changed_lines, is_of_includes


class FunctionReach(BaseModel):
    name: str
    file: str
    how: Literal["changed", "added", "removed", "affected"]
    # The judged programs that reached any of its changed sites, and those that were compared.
    judged: int = 0
    compared: int = 0
    # Those of the judged ones that failed. They vouch for nothing, whatever excused them.
    failed: int = 0
    # Of its changed sites and those that they lead to: how many there are, how many were reached,
    # and where the first of the others are.
    sites: int = 0
    reached: int = 0
    unreached: list[str] = []

    @property
    def is_untested(self) -> bool:
        return bool(self.sites) and self.judged == self.failed


class CodeChange(BaseModel):
    functions: list[FunctionReach] = []
    # Sentences on what else differs, or could not be compared.
    elsewhere: list[str] = []
    # And on what differs and does no compiling.
    aside: list[str] = []
    # So much differs that no function was watched. The list then has only the first of them.
    is_sweeping: bool = False
    # So much differs beneath the passes that any program meets it.
    has_other_base: bool = False
    # The files in which it cannot be seen whether the changed code runs.
    unwatchable: list[str] = []
    changed_functions: int = 0
    steered: bool = False


class OutputDiff(BaseModel):
    origin: str
    source: str
    diff: str

    @property
    def size(self) -> tuple[bool, int, int, str]:
        """One of includes alone says least, so it counts as the largest."""
        return (
            is_of_includes(self.diff),
            len(changed_lines(self.diff)),
            len(self.source),
            self.source,
        )


class OutputChanges(BaseModel):
    # The programs whose output was held against the baseline's, and those in which it differs.
    checked: int = 0
    changed: int = 0
    # The unchanged ones that were not run again, as their output had been judged before.
    reused: int = 0
    smallest: OutputDiff | None = None
