"""Functions for a graph's operations, under which a wrong register shows in the result.

Many choices would hide one: `abs` of a square is that square, and `min(a, max(a, b))` is `a`. So
each choice is tried on the values that inputs have, with each operand in turn taken from
each other value of the graph. A blind spot is such a mix-up that changes nothing that is stored.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from itertools import product
from random import Random

import numpy as np
from numpy.typing import NDArray

from ttfuzz.generators.kernel.fixed.graphs import Graph, Value
from ttfuzz.reference.kernel.numerics.inputs import VALUES

_Numbers = NDArray[np.float32]
_FUNCTIONS: dict[str, Callable[..., _Numbers]] = {
    "neg": np.negative,
    "abs": np.abs,
    "square": np.square,
    "scale": lambda operand: operand * FACTOR,
    "max": np.maximum,
    "min": np.minimum,
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
}
_MENUS = {
    "block": ("",),
    "unary": ("neg", "abs", "square", "scale"),
    "extremum": ("max", "min"),
    "arithmetic": ("+", "-", "*"),
}
FACTOR = -2.0
# Up to here bfloat16 holds every integer, so results are compared exactly.
_EXACT = 256
# A larger graph takes longer to try, and gets fewer tries.
_EFFORT, _FEWEST_TRIES, _MOST_INPUTS = 800, 6, 64


def functions_for(graph: Graph, multiplies_blocks: bool) -> tuple[str, ...]:
    """One for each value: of those that were tried, the exact ones with the fewest blind spots.

    Arithmetic on two blocks may run on the matrix unit, where only a product adds to its register.
    """

    def menu(value: Value) -> Sequence[str]:
        reads_blocks = all(graph.values[at].kind == "block" for at in value.operands)
        if value.kind == "arithmetic" and reads_blocks:
            return ("*",) if multiplies_blocks else ("+", "-")
        return _MENUS[value.kind]

    random, menus = Random(0), [*map(menu, graph.values)]
    tried: dict[tuple[str, ...], tuple[bool, int]] = {}
    for _ in range(max(_EFFORT // len(menus) ** 2, _FEWEST_TRIES)):
        if (functions := tuple(map(random.choice, menus))) not in tried:
            tried[functions] = flaws(graph, functions)
        if not any(tried[functions]):
            break
    return min(tried, key=tried.__getitem__)


@cache
def _inputs(blocks: int) -> _Numbers:
    combinations = [*product(np.unique(VALUES), repeat=blocks)]
    return np.array(Random(0).sample(combinations, min(len(combinations), _MOST_INPUTS))).T


@lru_cache(maxsize=1)
def _mix_ups(values: tuple[Value, ...]) -> list[tuple[int, int, int]]:
    """An operation, one of its operands, and another value that is not made from its result."""
    found = []
    for at, value in enumerate(values):
        later = {at}
        for position in range(at + 1, len(values)):
            later.update([position] * (not later.isdisjoint(values[position].operands)))
        for side, operand in enumerate(value.operands):
            found += [(at, side, n) for n in range(len(values)) if n not in later | {operand}]
    return found


@np.errstate(over="ignore", invalid="ignore")
def flaws(graph: Graph, functions: Sequence[str]) -> tuple[bool, int]:
    """Whether some value is too large to be exact, and the number of blind spots."""
    inputs = iter(_inputs(functions.count("")))
    right: list[_Numbers] = []
    for value, name in zip(graph.values, functions, strict=True):
        operands = (right[at] for at in value.operands)
        right.append(_FUNCTIONS[name](*operands) if name else next(inputs))
    mix_ups = _mix_ups(graph.values)
    # A row for each mix-up.
    wrong = np.repeat(np.array(right)[:, None], len(mix_ups), axis=1)
    for at, (value, name) in enumerate(zip(graph.values, functions, strict=True)):
        if name:
            read = wrong[[*value.operands]]
            for row, (where, side, other) in enumerate(mix_ups):
                if where == at:
                    read[side, row] = right[other]
            wrong[at] = _FUNCTIONS[name](*read)
    hidden = np.all([(wrong[at] == right[at]).all(axis=1) for at in graph.stores], axis=0)
    return bool(np.abs(right).max() > _EXACT), int(hidden.sum())
