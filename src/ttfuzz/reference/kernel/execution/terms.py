"""Block contents as expressions over input tiles, worked out only when a number is needed.

Legality and features need no arithmetic, so generators and the reducer never pay for it.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field
from itertools import count
from math import prod
from typing import Any

from ttfuzz.reference.kernel.language.model import Shape

# These only move what tensors hold, so that every bit of it arrives.
MOVES = frozenset({"input", "tiles", "poke"})
# The `detail` of the sum that `+=` makes in a reserved block, as its second term is packed.
IN_L1: tuple[Any, ...] = (True, None)


@dataclass(eq=False, slots=True)
class Term:
    """A function of the language, or one of these. `detail` can be hashed.

    input: `detail` is the tensor's position and the index of the block's first tile in it.
    tiles: tile `detail[i]` of `args[i]`, for each i.
    garbage: a reserved block before anything has written it.
    poke: `args[0]` with one element replaced; `detail` is its position, value and error.
    copy: `args[0]` after it has been through the compute thread's registers.
    add, sub: `detail` says of each operand whether it comes from a buffer.
    exp: any `detail` is its scale, whether it is approximate, and whether it is then unclamped.
    """

    function: str
    args: tuple["Term", ...]
    shape: Shape
    dtype: str
    detail: Any = None
    # The order in which terms were made.
    age: int = field(default_factory=count().__next__)


def joined(tiles: list[tuple[Term, int]], shape: Shape) -> Term:
    """The block that these tiles of other blocks make up."""
    first = tiles[0][0]
    if first.shape == shape and tiles == [(first, index) for index in range(prod(shape))]:
        return first
    terms, indices = zip(*tiles, strict=True)
    return Term("tiles", terms, shape, first.dtype, indices)


def uses(roots: Iterable[Term]) -> dict[Term, int]:
    """How often each term that the roots are made of is a root or an argument."""
    counts: dict[Term, int] = {}
    pending = list(roots)
    while pending:
        term = pending.pop()
        if term in counts:
            counts[term] += 1
        else:
            counts[term] = 1
            pending += term.args
    return counts


def are_alike(one: Term, other: Term, alike: set[tuple[Term, Term]]) -> bool:
    """Whether the two are one expression. `alike` remembers the pairs that were found to be."""
    seen, pending = set(), [(one, other)]
    while pending:
        left, right = pair = pending.pop()
        if left is right or pair in seen or pair in alike:
            continue
        if (left.function, left.shape, left.detail) != (right.function, right.shape, right.detail):
            return False
        seen.add(pair)
        pending += zip(left.args, right.args, strict=True)
    alike.update(seen)
    return True
