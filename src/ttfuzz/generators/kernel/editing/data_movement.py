"""Plain data movement for whatever the threads that are kept ask of their buffers."""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterator
from dataclasses import replace
from itertools import product

from ttfuzz.generators.kernel.editing.places import named
from ttfuzz.generators.kernel.editing.pruning import pruned
from ttfuzz.generators.kernel.rewriting import declaring, resized
from ttfuzz.generators.kernel.syntax import (
    NODE,
    block_slice,
    copied,
    for_in,
    node_number,
    on_nodes,
    op,
    plus,
    times,
)
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.errors import Undefined, Unsupported
from ttfuzz.reference.kernel.language.operations import SCALAR_OPERATORS
from ttfuzz.reference.kernel.meaning import run_draft

_LONGEST_PERIOD = 6


def with_new_data_movement(kernel: m.Kernel, keep: Collection[int]) -> Iterator[m.Kernel]:
    """The kernel with its other threads written anew: first tersely, then in the safe order."""
    spare = [i for i, t in enumerate(kernel.threads) if i not in keep and t.kind != "compute"]
    threads = (t if i in keep else replace(t, body=()) for i, t in enumerate(kernel.threads))
    kept = replace(kernel, threads=tuple(threads))
    try:
        run = run_draft(kept)
    except (Undefined, Unsupported):
        return
    if not spare or any(len(buffer.shape) < 2 for buffer in kernel.buffers):
        return
    mover = {"wait": spare[0], "reserve": spare[-1]}
    # Serving one buffer after another is as safe as the run's own order if none ever fills up.
    roomy = all(queue.pushed <= queue.capacity for queue in run.queues.values())
    for terse in (True, False) if roomy else (False,):
        feeder, result = _Feeder(kept, run.open_ends), kept
        for position in spare:
            served = [name for name, side in run.open_ends.items() if mover[side] == position]
            orders = {n: [name for name in run.served[n] if name in served] for n in kernel.nodes}
            if terse:
                orders = {node: sorted(order, key=order.index) for node, order in orders.items()}
            result = tree.with_thread(result, position, feeder.thread(orders))
        yield pruned(declaring(result, *feeder.tensors()))


class _Feeder:
    def __init__(self, kernel: m.Kernel, open_ends: dict[str, m.Side]) -> None:
        self._kernel, self._open_ends = kernel, open_ends
        self._taken = {tensor.name for tensor in kernel.tensors}
        self._names: dict[tuple[m.Side, str, m.Shape], str] = {}
        self._columns: Counter[str] = Counter()
        self._rows = max((buffer.shape[-2] for buffer in kernel.buffers), default=1)

    def tensors(self) -> list[m.Tensor]:
        rows, tile = self._rows * len(self._kernel.nodes), self._kernel.tile
        return [
            resized(m.Tensor(name, (), dtype, tile=tile), (*batch, rows, self._columns[name]))
            for (_, dtype, batch), name in self._names.items()
        ]

    def thread(self, orders: dict[m.Node, list[str]]) -> m.Body:
        groups: dict[tuple[str, ...], list[m.Node]] = defaultdict(list)
        for node, order in orders.items():
            groups[tuple(order)].append(node)
        body: list[m.Statement] = [NODE]
        for names, nodes in groups.items():
            statements = tuple(self._statements(names))
            body += statements if len(groups) == 1 else [m.If(self._among(nodes), statements)]
        return tuple(body)

    def _among(self, nodes: list[m.Node]) -> m.Expr:
        for axis, test in product((0, 1), ("==", "!=", "<", ">")):
            for value in range(self._kernel.grid[axis]):
                holds = SCALAR_OPERATORS[test]
                if [node for node in self._kernel.nodes if holds(node[axis], value)] == nodes:
                    return op(test, "xy"[axis], value)
        return on_nodes(nodes)

    def _statements(self, names: tuple[str, ...]) -> Iterator[m.Statement]:
        while names:
            repeats, period = max(
                ((_repeats(names, period), period) for period in range(1, _LONGEST_PERIOD + 1)),
                key=lambda found: ((found[0] - 1) * found[1], -found[1]),
            )
            copies = tuple(self._copy(name, repeats) for name in names[:period])
            yield from [for_in("i", range(repeats), *copies)] if repeats > 1 else copies
            names = names[repeats * period :]

    def _copy(self, name: str, repeats: int) -> m.Statement:
        buffer, other_end = named(self._kernel.buffers, name), self._open_ends[name]
        tensor = self._tensor(other_end, self._kernel.dtype_of(buffer), buffer.shape[:-2])
        node = node_number(self._kernel.grid)
        iteration = times(m.Name("i") if repeats > 1 else m.Const(0), buffer.shape[-1])
        column = plus(iteration, self._columns[tensor])
        self._columns[tensor] += repeats * buffer.shape[-1]
        tiles = block_slice(tensor, times(node, self._rows), column, buffer.shape)
        if other_end == "wait":
            return copied("slot", name, "reserve", tiles)
        return copied("done", name, "wait", tiles)

    def _tensor(self, other_end: m.Side, dtype: str, batch: m.Shape) -> str:
        if (other_end, dtype, batch) not in self._names:
            stem = "inp" if other_end == "wait" else "out"
            name = next(n for i in range(99) if (n := f"{stem}{i}") not in self._taken)
            self._taken.add(name)
            self._names[other_end, dtype, batch] = name
        return self._names[other_end, dtype, batch]


def _repeats(names: tuple[str, ...], period: int) -> int:
    count = 1
    while names[count * period : (count + 1) * period] == names[:period]:
        count += 1
    return count
