"""Work shared out over the grid, as operations for tensors of any size do it.

A kernel for one node becomes one item of work. Its tensors are repeated in rows and columns of
items, and the nodes divide those among them, seldom evenly.
"""

from dataclasses import replace
from math import prod

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.editing.pruning import pruned
from ttfuzz.generators.kernel.rewriting import each_expression, each_slice, folded, resized
from ttfuzz.generators.kernel.syntax import NODE, ONE, ZERO, op, times
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import origins, tree

_GRID_X, _GRID_Y = origins.GRID_NAMES
_AXES = ("row", "column")
_MOST_TILES = 240


def shared_out(kernel: m.Kernel, grid: tuple[int, int], choices: Choices) -> m.Kernel:
    item = {tensor.name: m.tile_shape(tensor)[-2:] for tensor in kernel.tensors}
    rows, columns = _items(grid, sum(map(prod, item.values())), choices)
    tensors = tuple(_repeated(tensor, rows, columns) for tensor in kernel.tensors)
    measured = choices.pick(tensors)
    down, across = (
        op("//", origins.size_of(measured.name, len(measured.shape) - 2 + axis), tiles * size)
        for axis, (tiles, size) in enumerate(zip(item[measured.name], kernel.tile, strict=True))
    )
    nodes, items = op("*", _GRID_X, _GRID_Y), op("*", down, across)
    formulas: dict[str, m.Expr] = {
        "rows": down,
        "columns": across,
        "items": items,
        "grid_columns": m.Name(_GRID_X),
        "nodes": nodes,
        "rows_each": _share(down, m.Name(_GRID_Y)),
        "columns_each": _share(across, m.Name(_GRID_X)),
        "items_each": _share(items, nodes),
    }
    loops = choices.pick((_in_rectangles, _in_runs, _in_turns))

    def moved(tiles: m.Slice) -> m.Slice:
        offsets = [*map(times, map(m.Name, _AXES), item[tiles.tensor])]
        starts, stops = (
            (*ends[:-2], *(e and _plus(o, e) for e, o in zip(ends[-2:], offsets, strict=True)))
            for ends in (tiles.starts, tiles.stops)
        )
        return m.Slice(tiles.tensor, tuple(filter(None, starts)), stops)

    work = each_slice(folded(_on_first_node(kernel)), moved)
    whole = tree.map_threads(work, lambda body: (NODE, loops(body)))
    known = origins.sizes(grid, tensors)
    values = ((name, origins.value_of(formula, known)) for name, formula in formulas.items())
    whole = replace(whole, constants=(*kernel.constants, *values), origins=tuple(formulas.items()))
    return pruned(replace(whole, grid=grid, tensors=tensors))


def _items(grid: tuple[int, int], tiles: int, choices: Choices) -> tuple[int, int]:
    """A few, or along one side a few more than there are nodes, or more in all."""
    columns, rows = grid
    more, few = choices.integer(1, 2), choices.integer(1, 3)
    options = [(few, more + 1), (rows + more, few), (few, columns + more), (rows, columns + more)]
    return choices.pick([each for each in options if prod(each) * tiles <= _MOST_TILES] or [(1, 3)])


def _repeated(tensor: m.Tensor, rows: int, columns: int) -> m.Tensor:
    *batch, down, across = m.tile_shape(tensor)
    return resized(tensor, (*batch, rows * down, columns * across))


def _share(work: m.Expr, nodes: m.Expr) -> m.Expr:
    return op("//", op("-", op("+", work, nodes), 1), nodes)


def _plus(offset: m.Expr, index: m.Expr) -> m.Expr:
    return offset if index == ZERO else op("+", offset, index)


def _on_first_node(kernel: m.Kernel) -> m.Kernel:
    # `-0` would be read back as a literal.
    zeros = (m.Name("x"), m.Name("y"), op("minus", 0))
    kernel = each_expression(kernel, lambda expr: ZERO if expr in zeros else expr)
    return tree.map_threads(kernel, tree.without_unread_names)


def _guarded(index: str, node: m.Expr, count: str, work: m.Body) -> m.For:
    place = op("+", op("*", node, f"{count}_each"), f"own_{index}")
    body = m.Assign(index, place), m.If(op("<", index, count), work)
    return m.For(f"own_{index}", ZERO, m.Name(f"{count}_each"), ONE, body)


def _in_rectangles(work: m.Body) -> m.For:
    return _guarded("row", m.Name("y"), "rows", (_guarded("column", m.Name("x"), "columns", work),))


_NODE = op("+", op("*", "y", "grid_columns"), "x")
_PLACED = (
    m.Assign("row", op("//", "item", "columns")),
    m.Assign("column", op("%", "item", "columns")),
)


def _in_runs(work: m.Body) -> m.For:
    return _guarded("item", _NODE, "items", (*_PLACED, *work))


def _in_turns(work: m.Body) -> m.For:
    return m.For("item", _NODE, m.Name("items"), m.Name("nodes"), (*_PLACED, *work))
