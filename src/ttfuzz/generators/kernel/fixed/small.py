"""The small kernels: each expression graph, and each arrangement as one thread.

The other threads are made to fit that one. Each `if` tests a bit of the node's number that is its
own, so the grid runs every combination of ways. Inside loops the outcome also changes from trip to
trip.
"""

from collections.abc import Iterator
from functools import cache, partial
from itertools import count
from math import prod

from ttfuzz.generators.kernel.editing.data_movement import with_new_data_movement
from ttfuzz.generators.kernel.editing.pruning import pruned
from ttfuzz.generators.kernel.fixed.arrangements import Arrangement, Step, arrangements
from ttfuzz.generators.kernel.fixed.graph_kernels import graph_kernels
from ttfuzz.generators.kernel.fixed.numbered import Numbered, chained
from ttfuzz.generators.kernel.syntax import (
    NODE,
    block_slice,
    for_in,
    held,
    node_number,
    op,
    plus,
    times,
    total,
)
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE

# One more, and the branches would need more nodes than a chip has.
SIZES = range(2, 9)
ROLES: tuple[tuple[m.ThreadKind, m.Side], ...] = (
    ("compute", "wait"),
    ("compute", "reserve"),
    ("datamovement", "wait"),
    ("datamovement", "reserve"),
)
_OUTER_TRIPS, _INNER_TRIPS = 3, 2
_MOST_BLOCKS = 32


@cache
def small_kernels(size: int) -> Numbered[m.Kernel]:
    """Up to this size, the smallest first."""

    def of_size(kind: m.ThreadKind, side: m.Side, exact: int) -> Numbered[m.Kernel]:
        found = arrangements(side, exact)
        return Numbered(len(found), lambda number: kernel_of(found[number], kind, side))

    parts: list[Numbered[m.Kernel]] = []
    for exact in range(size + 1):
        parts += [*(of_size(*role, exact) for role in ROLES), graph_kernels(exact)]
    return chained(parts)


def _all_steps(arrangement: Arrangement) -> Iterator[Step]:
    for step in arrangement:
        yield from (step, *_all_steps(step.body), *_all_steps(step.otherwise))


def kernel_of(arrangement: Arrangement, kind: m.ThreadKind, side: m.Side) -> m.Kernel:
    writer = _Writer(arrangement, kind, side)
    body = (NODE, *writer.body(arrangement, [], []))
    position = 0 if kind == "compute" else 1 if side == "reserve" else 2
    threads = (
        m.Thread(name, "datamovement" if at else "compute", body * (at == position))
        for at, name in enumerate(("compute", "reader", "writer"))
    )
    size = (prod(writer.grid) * m.TILE, max(writer.uses, 1) * writer.shape[1] * m.TILE)
    # With room for every block, the other threads never hold this one up for good.
    blocks = min(max(writer.acquisitions, 2), _MOST_BLOCKS)
    kernel = m.Kernel(
        grid=writer.grid,
        tensors=(m.Tensor("tiles", size, DEFAULT_DTYPE),),
        buffers=(
            m.Buffer("buffer", "tiles", writer.shape, blocks),
            m.Buffer("other", "tiles", writer.shape, 2),
        ),
        threads=tuple(threads),
    )
    *_, fed = with_new_data_movement(pruned(kernel), {position})
    return fed


class _Writer:
    def __init__(self, arrangement: Arrangement, kind: m.ThreadKind, side: m.Side) -> None:
        self._kind, self._side = kind, side
        kinds = [step.kind for step in _all_steps(arrangement)]
        branches = kinds.count("if")
        self.grid = 2 ** ((branches + 1) // 2), 2 ** (branches // 2)
        self.shape = (1, 2) if "halve" in kinds else (1, 1)
        # On one node, at most.
        self.acquisitions = self.uses = 0
        self._names, self._branches = count(), count()
        self._halved: set[str] = set()

    def body(self, steps: Arrangement, outer: list[str], loops: list[tuple[str, int]]) -> m.Body:
        """`loops` has the index and the trips of each loop around it."""
        blocks, trips = list(outer), prod(trips for _, trips in loops)
        inner, action = partial(self.body, outer=blocks), m.RELEASE_OF[self._side]
        body: list[m.Statement] = []
        for step in steps:
            match step.kind:
                case "acquire":
                    self.acquisitions += trips
                    blocks.append(f"block{next(self._names)}")
                    body.append(m.Acquire(blocks[-1], "buffer", self._side))
                case "use":
                    body.append(self._use(blocks[step.block], loops))
                    self.uses += trips
                case "halve" | "release":
                    name = blocks[step.block]
                    self._halved.update([name] * (step.kind == "halve"))
                    body.append(m.Release(name, action, 1 if name in self._halved else None))
                case "if":
                    test = self._condition(loops)
                    arms = inner(step.body, loops=loops), inner(step.otherwise, loops=loops)
                    body.append(m.If(test, *arms))
                case "for":
                    loop = f"trip{len(loops)}", _INNER_TRIPS if loops else _OUTER_TRIPS
                    trip = inner(step.body, loops=[*loops, loop])
                    body.append(for_in(loop[0], range(loop[1]), *trip))
        return tuple(body)

    def _condition(self, loops: list[tuple[str, int]]) -> m.Expr:
        bit, axis = divmod(next(self._branches), 2)
        value: m.Expr = op("//", "xy"[axis], 2**bit) if bit else m.Name("xy"[axis])
        if loops or self.grid[axis] > 2:
            value = op("%", total([value, *(m.Name(index) for index, _ in loops)]), 2)
        return op("==", value, 0)

    def _use(self, block: str, loops: list[tuple[str, int]]) -> m.Statement:
        waits = self._side == "wait"
        if self._kind == "compute":
            target, value = ("partner", block) if waits else (block, "partner")
            return held(
                "partner", "other", "reserve" if waits else "wait", m.Store(target, m.Name(value))
            )
        terms, stride = [], self.shape[1]
        for index, trips in loops:
            terms.append(times(m.Name(index), stride))
            stride *= trips
        column = plus(total(terms), self.uses * self.shape[1])
        tiles = block_slice("tiles", node_number(self.grid), column, self.shape)
        return m.Copy(block, tiles) if waits else m.Copy(tiles, block)
