"""The reasons for which a kernel gets no verdict."""

from typing import NamedTuple


class Site(NamedTuple):
    """One statement, as one thread of one node runs it. The line is 0 if it is not known."""

    node: tuple[int, int]
    thread: str
    line: int


class Unsupported(ValueError):
    """The kernel may be fine, but the reference cannot say what it means."""

    site: Site | None = None

    def __init__(self, construct: str, where: str = "") -> None:
        super().__init__(f"{where}: {construct}" if where else construct)
        self.construct = construct


class Undefined(ValueError):
    """The kernel is at fault: no compiler owes it any result."""

    site: Site | None = None

    def __init__(self, reason: str, detail: str = "") -> None:
        super().__init__(f"{reason}: {detail}" if detail else reason)
        self.reason = reason


class OutsideTensor(Undefined):
    """A slice that leaves its tensor. It may well run clean, on tiles that it did not mean."""


class TooLarge(Unsupported):
    """Past a stated limit, so no more work is to be spent on it."""


class Unordered(Unsupported):
    """Two threads use one tile of a tensor, and the reference sees nothing that orders them."""
