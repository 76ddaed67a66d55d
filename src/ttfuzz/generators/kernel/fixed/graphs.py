"""Every expression graph, by its size: what a compiler has to find registers for.

A graph's values are blocks and operations, and any of them may be read again. They are listed
operands first, from the left, so two expressions that differ only in their names are one graph. An
operation is known only by how it treats its registers. The size counts values and stores.
"""

from functools import cache, partial
from itertools import product
from typing import Literal, NamedTuple, TypeAlias

from ttfuzz.generators.kernel.fixed.numbered import Numbered, chained, listed, paired

# `unary` and `extremum` overwrite their first operand, and `arithmetic` has a register of its own.
Kind: TypeAlias = Literal["block", "unary", "extremum", "arithmetic"]
MOST_STORES = 3


class Value(NamedTuple):
    kind: Kind
    # By their positions in the graph.
    operands: tuple[int, ...] = ()


class Graph(NamedTuple):
    values: tuple[Value, ...]
    # The positions of what is stored, in order. The last value, which needs all others, is there.
    stores: tuple[int, ...]


# The values that an operand adds to the graph, and the position of its own.
_Term: TypeAlias = tuple[tuple[Value, ...], int]


def _applied(known: int, kind: Kind, *operands: _Term) -> _Term:
    added = tuple(value for values, _ in operands for value in values)
    return (*added, Value(kind, tuple(at for _, at in operands))), known + len(added)


@cache
def _terms(known: int, size: int, binary: int) -> Numbered[_Term]:
    """Those that add `size` values to the `known` ones, of which `binary` have two operands."""
    if not size:
        return listed(*(((), at) for at in range(known) if not binary))
    parts = [listed(_applied(known, "block"))] * (size == 1 and not binary)
    parts.append(paired(partial(_applied, known), listed("unary"), _terms(known, size - 1, binary)))
    for kind, first, among in product(("extremum", "arithmetic"), range(size), range(binary)):
        right = _terms(known + first, size - 1 - first, binary - 1 - among)
        parts.append(paired(partial(_applied, known, kind), _terms(known, first, among), right))
    return chained(parts)


@cache
def graphs_with(values: int, binary: int, stores: int) -> Numbered[Graph]:
    orders = (each for each in product(range(values), repeat=stores) if values - 1 in each)
    terms = _terms(0, values, binary)
    return paired(lambda term, order: Graph(term[0], order), terms, listed(*orders))


def graphs(size: int) -> Numbered[Graph]:
    """Of exactly this size, with at least one operation."""
    counts = ((size - stores, stores) for stores in range(1, MOST_STORES + 1) if size - stores > 1)
    return chained([graphs_with(n, binary, stores) for n, stores in counts for binary in range(n)])
