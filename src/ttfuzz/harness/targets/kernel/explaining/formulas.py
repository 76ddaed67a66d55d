"""One tile of a result as a small expression over tiles of the inputs, for people to read."""

from collections.abc import Callable, Iterator
from functools import cache, reduce
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from ttfuzz.reference.kernel.execution.tensors import tiles_of
from ttfuzz.reference.kernel.execution.terms import Term, uses
from ttfuzz.reference.kernel.language.errors import Unsupported
from ttfuzz.reference.kernel.language.operations import BLOCK_OPERATORS, MATMULS, REDUCTIONS, VIEWS

_MOST_PARTS = 64
_SIGNS = {name: sign for sign, name in BLOCK_OPERATORS.items() if sign in "+-*/@"}


class Formula(NamedTuple):
    """As a `Term` of one tile, but equal to any that reads the same."""

    function: str
    args: tuple["Formula", ...]
    dtype: str
    detail: Any = None

    def parts(self) -> Iterator["Formula"]:
        yield self
        for arg in self.args:
            yield from arg.parts()

    @property
    def inputs(self) -> list["Formula"]:
        return list(dict.fromkeys(part for part in self.parts() if part.function == "input"))

    def term(self) -> Term:
        args = tuple(arg.term() for arg in self.args)
        return Term(self.function, args, (1, 1), self.dtype, self.detail)

    def text(self, name: Callable[["Formula"], str], context: int = 0) -> str:
        """`name` spells a tile of an input."""
        if self.function == "input":
            return name(self)
        if self.function == "fill":
            return f"{self.detail:g}"
        if self.function == "copy":
            return self.args[0].text(name, context)
        if self.function == "matmul_transposed":
            return f"{self.args[0].text(name, 2)} @ {self.args[1].text(name, 3)}.T"
        sign = "*" if self.function == "scale" else _SIGNS.get(self.function)
        if not sign:
            return f"{self.function}({', '.join(arg.text(name) for arg in self.args)})"
        level = 1 if sign in "+-" else 2
        right = self.args[1].text(name, level + 1) if self.args[1:] else f"{self.detail:g}"
        text = f"{self.args[0].text(name, level)} {sign} {right}"
        return f"({text})" if level < context else text


def formula_of(block: Term, index: int) -> Formula | None:
    """Of one tile of a block. None if it would be too long, or has elements written singly."""

    @cache
    def tile(term: Term, index: int) -> Formula:
        found = _tile(term, index, tile)
        if sum(1 for _ in found.parts()) > _MOST_PARTS:
            raise Unsupported("a long formula")
        return found

    try:
        return tile(block, index) if len(uses([block])) < 4 * _MOST_PARTS else None
    except Unsupported:
        return None


def _tile(term: Term, index: int, tile: Callable[[Term, int], Formula]) -> Formula:
    function, dtype, detail, rank = term.function, term.dtype, term.detail, len(term.shape)
    place = tuple(map(int, np.unravel_index(index, term.shape)))
    *batch, row, column = place if rank > 1 else (0, *place)

    def at(position: int, *indices: int) -> Formula:
        arg = term.args[position]
        own = indices[-len(arg.shape) :]
        return tile(arg, int(np.ravel_multi_index(own, arg.shape, mode="clip")))

    def combined(how: str, parts: Iterator[Formula]) -> Formula:
        return reduce(lambda left, right: Formula(how, (left, right), dtype), parts)

    if function == "poke":
        raise Unsupported("elements that are written singly")
    if function == "input":
        return Formula(function, (), dtype, (detail[0], tiles_of(detail[1], term.shape)[index]))
    if function == "tiles":
        return tile(term.args[index], detail[index])
    if function in VIEWS or (function == "copy" and term.args[0].dtype == dtype):
        return tile(term.args[0], index)
    if function == "transpose":
        return Formula(function, (at(0, *batch, column, row),), dtype)
    if function in MATMULS:
        step, depth = 1 if function == "matmul" else -1, range(term.args[0].shape[-1])
        pairs = ((at(0, *batch, row, k), at(1, *batch, *(k, column)[::step])) for k in depth)
        return combined("add", (Formula(function, pair, dtype) for pair in pairs))
    if function == "broadcast":
        dims = tuple(sorted({dim % rank - rank for dim in detail} & {-2, -1}))
        return Formula(function, (at(0, *place),), dtype, dims) if dims else at(0, *place)
    if function in REDUCTIONS:
        dims, sizes = tuple(sorted({dim % 2 - 2 for dim in detail})), term.args[0].shape
        spans = (range(sizes[dim]) if dim in dims else [place[dim]] for dim in (-2, -1))
        tiles = (at(0, *batch, *each) for each in product(*spans))
        whole = combined("add" if function == "reduce_sum" else "max", tiles)
        return Formula(function, (whole,), dtype, dims)
    args = tuple(tile(arg, index) for arg in term.args)
    return Formula(function, args, dtype, detail if function in ("fill", "scale", "exp") else None)
