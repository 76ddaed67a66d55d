"""Block contents as expressions over input tiles, worked out only when a number is needed.

Legality and features need no arithmetic, so generators and the reducer never pay for it.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ttfuzz.reference.kernel.model import Shape


@dataclass(eq=False, slots=True)
class Term:
    """A function of the language, or one of these.

    input: `detail` is the tensor's position and the index of each tile in it.
    tiles: tile `detail[i]` of `args[i]`, for each i.
    garbage: a reserved block before anything has written it.
    poke: `args[0]` with one element replaced; `detail` is its position and value.
    """

    function: str
    args: tuple["Term", ...]
    shape: Shape
    detail: Any = None


def joined(tiles: list[tuple[Term, int]], shape: Shape) -> Term:
    """The block that these tiles of other blocks make up."""
    first = tiles[0][0]
    if first.shape == shape and tiles == [(first, index) for index in range(len(tiles))]:
        return first
    return Term("tiles", tuple(term for term, _ in tiles), shape, [index for _, index in tiles])


def derives_from(term: Term, origin: Term) -> bool:
    seen, pending = {term}, [term]
    while pending:
        fresh = [arg for arg in pending.pop().args if arg not in seen]
        seen.update(fresh)
        pending += fresh
    return origin in seen


_INFIX = {"add": "+", "sub": "-", "mul": "*", "div": "/", "matmul": "@"}


def formula(term: Term, tensors: Sequence[str], depth: int = 6) -> str:
    """For people: the term over the names of the tensors, cut off below a depth."""
    if term.function == "input":
        position, tiles = term.detail
        return f"{tensors[position]}[{', '.join(map(str, tiles[0]))}]"
    if not depth:
        return "..."
    parts = [formula(arg, tensors, depth - 1) for arg in dict.fromkeys(term.args)]
    if term.function in _INFIX:
        return f"({parts[0]} {_INFIX[term.function]} {parts[-1]})"
    return f"{term.function}({', '.join([*parts, str(term.detail)] if term.detail else parts)})"
