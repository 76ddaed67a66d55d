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


# The rules whose breach leaves a kernel without types, so that it cannot be run or reduced.
ILL_FORMED = {
    "operands-of-two-shapes": "the operands of an elementwise function differ in shape",
    "operands-of-two-dtypes": "the operands of an elementwise function differ in dtype",
    "matmul-of-unequal-depths": "the operands of a matmul differ in the dimension that is summed",
    "dims-out-of-range": "the dims of a reduction or broadcast are missing, repeated or too large",
    "shape-that-does-not-fit": "a `shape=` does not fit the function or its operand",
    "store-of-another-shape": "a value is stored into a block of another shape",
    "slice-of-another-rank": "a slice's rank is not its tensor's, or is below its block's",
    "index-for-several-tiles": "a block of several tiles is copied to or from a single index",
    "copy-without-block": "neither end of a copy is a block",
    "raw-access-in-compute": "the compute thread reads or writes a single element",
    "element-of-another-rank": "an element has more or fewer coordinates than its block",
}


class IllFormed(Undefined):
    """It has no meaning, and every compiler must refuse it, even in code that never runs."""

    def __init__(self, rule: str, detail: str = "") -> None:
        super().__init__(ILL_FORMED[rule], detail)
        self.rule = rule


class OutsideTensor(Undefined):
    """A slice that leaves its tensor. It may well run clean, on tiles that it did not mean."""


class TooLarge(Unsupported):
    """Past a stated limit, so no more work is to be spent on it."""


class Unordered(Unsupported):
    """Two threads use one tile of a tensor, and the reference sees nothing that orders them."""
