"""What a kernel repeats most, and the same kernel with fewer repeats of that."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Literal, NamedTuple, TypeAlias

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree

Kind: TypeAlias = Literal["values", "buffers", "statements", "nesting", "pipes"]


class Repetition(NamedTuple):
    kind: Kind
    size: int


def repetition(kernel: m.Kernel) -> Repetition:
    """The longest run of statements of one class, the deepest nest or the largest net."""
    regions = (body for each in tree.all_statements(kernel) for body in tree.bodies(each))
    runs = [run for body in (*(t.body for t in kernel.threads), *regions) for run in _runs(body)]
    longest = max(runs, key=len, default=())
    kind: Kind = "buffers" if len(kernel.buffers) > len(longest) else "statements"
    found = (
        Repetition(
            "values" if longest and isinstance(longest[0], m.Assign) else kind, len(longest)
        ),
        Repetition("nesting", max((_depth(thread.body) for thread in kernel.threads), default=0)),
        Repetition("pipes", max((len(net.pipes) for net in kernel.nets), default=0)),
    )
    return max(found, key=lambda each: each.size)


def cut_to(kernel: m.Kernel, size: int) -> m.Kernel:
    """It keeps all its declarations. Unless it was made to be cut, it may lose its meaning."""
    kind, whole = repetition(kernel)
    if kind == "pipes":
        return replace(kernel, nets=tuple(m.Net(n.name, n.pipes[:size]) for n in kernel.nets))
    if kind == "nesting":
        return tree.map_threads(kernel, lambda body: _shallower(body, size))
    return tree.map_threads(kernel, lambda body: _shorter(body, whole, size))


def _runs(body: m.Body) -> Iterator[m.Body]:
    return (tuple(run) for _, run in groupby(body, type))


def _shorter(body: m.Body, whole: int, size: int) -> m.Body:
    kept: m.Body = ()
    renamed: dict[str, m.Expr] = {}
    for run in _runs(body):
        for name, value in renamed.items():
            run = tree.substitute(run, name, value)
        if len(run) == whole:
            # What follows reads the last value that is left, in place of those that have gone.
            names = [each.name for each in run if isinstance(each, m.Assign)]
            renamed |= {n: m.Name(names[size - 1]) for n in names[size:] if n not in names[:size]}
            run = run[:size]
        for each in run:
            inner = (_shorter(part, whole, size) for part in tree.bodies(each))
            kept += (tree.with_bodies(each, *inner),)
    return kept


def _depth(body: m.Body) -> int:
    depths = (isinstance(s, m.If | m.For) + _depth(sum(tree.bodies(s), ())) for s in body)
    return max(depths, default=0)


def _shallower(body: m.Body, depth: int) -> m.Body:
    """The innermost body of a nest moves out to that depth."""
    if not depth:
        inner = [part for each in body if _depth((each,)) for part in tree.bodies(each)]
        return _shallower(max(inner, key=_depth), 0) if inner else body
    left = [depth - isinstance(each, m.If | m.For) for each in body]
    return tuple(
        tree.with_bodies(each, *(_shallower(inner, levels) for inner in tree.bodies(each)))
        for each, levels in zip(body, left, strict=True)
    )
