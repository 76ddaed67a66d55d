"""Kernels made from two. They need not be valid: mutation.py sees to that."""

from dataclasses import fields, is_dataclass, replace
from itertools import count
from typing import Any

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.editing.places import local_names, places
from ttfuzz.generators.kernel.mutate.scaling import as_one_plain_call
from ttfuzz.generators.kernel.syntax import op
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree

# The fields of the model in which a string is a name that the kernel chose.
_NAMING_FIELDS = frozenset(
    {"id", "name", "buffer", "like", "net", "tensor", "block", "source", "destination", "handle"}
    | {"index", "pipe", "x", "y", "dtype_of", "declared"}
)


def grafted(kernel: m.Kernel, donor: m.Kernel, choices: Choices) -> m.Kernel | None:
    """One stored value is replaced by one of the donor's, made from the same blocks as before."""
    stores, theirs = places(kernel, m.Store, m.Update), tree.all_statements(donor)
    values = [s.value for s in theirs if isinstance(s, m.Store | m.Update)]
    values = [value for value in values if isinstance(value, m.Op)]
    if not (stores and values):
        return None
    place, value = choices.pick(stores), choices.pick(values)
    (old,) = tree.expressions(place.statement)
    leaves: dict[m.Expr, m.Expr] = {m.Name(name): m.Const(n) for name, n in donor.constants}
    operands = [old, *map(m.Name, sorted(tree.names_in(old) - dict(kernel.constants).keys()))]
    for name in sorted(tree.names_in(value)):
        leaves.setdefault(m.Name(name), choices.pick(operands))

    def fitted(part: m.Expr) -> m.Expr:
        return replace(part, dtype_of="") if isinstance(part, m.Op) else leaves.get(part, part)

    return place.changed(value=tree.transform(value, fitted))


def joined(first: m.Kernel, second: m.Kernel) -> m.Kernel | None:
    """Each thread does its part of the first and then of the second, on the nodes that each had."""
    first, second = as_one_plain_call(first), as_one_plain_call(second)
    second = _apart_from(second, _names(first))
    kinds = [sorted(thread.kind for thread in kernel.threads) for kernel in (first, second)]
    if kinds[0] != kinds[1] or first.tile != second.tile:
        return None
    grid = max(first.grid[0], second.grid[0]), max(first.grid[1], second.grid[1])
    taken = _names(first) | _names(second)
    x, y = _unused("x", taken), _unused("y", taken)
    later = [*second.threads]
    threads = []
    for thread in first.threads:
        later.remove(other := next(each for each in later if each.kind == thread.kind))
        parts = ((thread.body, first.grid), (other.body, second.grid))
        body = [s for part, own in parts for s in _within(part, own, grid, x, y)]
        opening = () if first.grid == second.grid else (m.Coordinates(x, y),)
        threads.append(replace(thread, body=tree.without_unread_names((*opening, *body))))
    moved = (
        t if t.same_as is None else replace(t, same_as=t.same_as + len(first.tensors))
        for t in second.tensors
    )
    return replace(
        first,
        grid=grid,
        tensors=(*first.tensors, *moved),
        buffers=first.buffers + second.buffers,
        threads=tuple(threads),
        nets=first.nets + second.nets,
        constants=first.constants + second.constants,
        named_pipes=first.named_pipes + second.named_pipes,
        extern_releases=first.extern_releases or second.extern_releases,
    )


def _within(body: m.Body, own: tuple[int, int], grid: tuple[int, int], x: str, y: str) -> m.Body:
    if own == grid:
        return body

    def with_own_size(statement: m.Statement) -> m.Body:
        if isinstance(statement, m.Coordinates) and statement.of == "grid_size":
            return m.Assign(statement.x, m.Const(own[0])), m.Assign(statement.y, m.Const(own[1]))
        return (statement,)

    body = tree.rewrite(body, with_own_size)
    for name, size, whole in zip((x, y), own, grid, strict=True):
        body = (m.If(op("<", name, size), body),) if size < whole else body
    return body


def _names(kernel: m.Kernel) -> set[str]:
    declared = (kernel.tensors, kernel.buffers, kernel.nets, kernel.threads)
    names = {each.name for group in declared for each in group}
    names.update(dict(kernel.constants), (name for name, _, _ in kernel.named_pipes))
    return names | local_names(kernel)


def _unused(stem: str, taken: set[str]) -> str:
    return next(name for number in count(2) if (name := f"{stem}_{number}") not in taken)


def _apart_from(kernel: m.Kernel, others: set[str]) -> m.Kernel:
    own = _names(kernel)
    new = {name: _unused(name, own | others) for name in own & others}

    def renamed(part: Any, is_name: bool = False) -> Any:
        if isinstance(part, str):
            return new.get(part, part) if is_name else part
        if isinstance(part, tuple):
            return tuple(map(renamed, part))
        if not is_dataclass(part) or isinstance(part, type):
            return part
        naming = _NAMING_FIELDS - {"name"} if isinstance(part, m.Op) else _NAMING_FIELDS
        changed = {f.name: renamed(getattr(part, f.name), f.name in naming) for f in fields(part)}
        return replace(part, **changed)

    apart: m.Kernel = renamed(kernel)
    pipes = kernel.named_pipes
    return replace(
        apart,
        constants=tuple((renamed(name, True), value) for name, value in kernel.constants),
        named_pipes=tuple((renamed(name, True), renamed(net, True), at) for name, net, at in pipes),
    )
