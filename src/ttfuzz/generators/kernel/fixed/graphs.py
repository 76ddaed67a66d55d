"""Every expression graph, by its size: what a compiler has to find registers for.

A graph's values are blocks and operations, and any of them may be read again. They are listed
operands first, from the left, so two expressions that differ only in their names are one graph. An
operation is known only by how it treats its registers. The size counts values and stores.
"""

from functools import cache, partial
from itertools import product
from typing import Literal, NamedTuple, TypeAlias, cast

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.fixed.numbered import Numbered, chained, listed, paired

# `unary` and `extremum` overwrite their first operand, and `arithmetic` has a register of its own.
Kind: TypeAlias = Literal["block", "unary", "extremum", "arithmetic"]
_BINARY: tuple[Kind, ...] = "extremum", "arithmetic"
_MOST_STORES, _MOST_BLOCKS = 3, 4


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
def _terms(known: int, size: int) -> Numbered[_Term]:
    """Those that add `size` values to the `known` ones."""
    if not size:
        return listed(*(((), at) for at in range(known)))
    parts = [listed(_applied(known, "block"))] * (size == 1)
    parts.append(paired(partial(_applied, known), listed("unary"), _terms(known, size - 1)))
    for kind, first in product(_BINARY, range(size)):
        left, right = _terms(known, first), _terms(known + first, size - 1 - first)
        parts.append(paired(partial(_applied, known, kind), left, right))
    return chained(parts)


@cache
def graphs(size: int) -> Numbered[Graph]:
    """Of exactly this size, with at least one operation."""
    parts = []
    for values in range(max(size - _MOST_STORES, 2), size):
        orders = product(range(values), repeat=size - values)
        stores = listed(*(each for each in orders if values - 1 in each))
        parts.append(paired(lambda term, order: Graph(term[0], order), _terms(0, values), stores))
    return chained(parts)


def larger_graph(choices: Choices, binary: int) -> Graph:
    """One with so many binary operations, from sizes that are too large to go through.

    Nearly all of those are alike. So each draws its own odds, for graphs such as one value with
    many readers of which one overwrites it, or several operations on pairs of blocks.
    """
    overwrites, fresh = choices.pick((0, 0.2, 0.5)), choices.pick((0.1, 0.6))
    favourite = choices.pick((None, "blocks", 0, 1, 2))
    values: list[Value] = []

    def added(kind: Kind, *operands: int) -> int:
        values.append(Value(kind, operands))
        return len(values) - 1

    def leaf() -> int:
        blocks = [at for at, value in enumerate(values) if value.kind == "block"]
        if not blocks or (len(blocks) < _MOST_BLOCKS and choices.chance(fresh)):
            return added("block")
        if favourite == "blocks":
            return choices.pick(blocks)
        is_taken = isinstance(favourite, int) and favourite < len(values) and choices.chance(0.9)
        return cast(int, favourite) if is_taken else choices.integer(0, len(values) - 1)

    def term(unary: int, binary: int) -> int:
        if unary and choices.integer(1, unary + 2 * binary) <= unary:
            return added("unary", term(unary - 1, binary))
        if not binary:
            return leaf()
        first = choices.integer(0, unary), choices.integer(0, binary - 1)
        left, right = term(*first), term(unary - first[0], binary - 1 - first[1])
        # The larger of a value and itself would show nothing.
        is_extremum = left != right and choices.chance(overwrites)
        return added("extremum" if is_extremum else "arithmetic", left, right)

    last = term(choices.pick((0, 1, 1, 2, 3, 4)), binary)
    stores = [last, *(choices.integer(0, last) for _ in range(choices.chance(0.2)))]
    return Graph(tuple(values), tuple(choices.shuffled(stores)))
