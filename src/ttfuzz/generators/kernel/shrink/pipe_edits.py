"""Edits that may make a kernel's use of pipes simpler. Like all edits, they may break it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import count, product
from operator import is_
from typing import get_args

from ttfuzz.generators.kernel.editing.places import Place, acquired_in, named, places
from ttfuzz.generators.kernel.editing.repair import without_acquisitions, without_buffers
from ttfuzz.generators.kernel.rewriting import declaring, each_expression, without_statements
from ttfuzz.generators.kernel.syntax import (
    NODE,
    block_slice,
    copied,
    node_number,
    on_nodes,
    op,
    times,
)
from ttfuzz.reference.kernel.analysis.outline import Event
from ttfuzz.reference.kernel.analysis.pipe_sites import axes_of, nodes_where, sites
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.meaning import meaning

_TENSORS: dict[m.Side, str] = {"reserve": "departures", "wait": "arrivals"}


def without_copies(kernel: m.Kernel, nets: set[str], pipes: set[str] | None = None) -> m.Kernel:
    """Those on these nets, or else those on these named pipes."""
    gone = pipes or {name for name, net, _ in kernel.named_pipes if net in nets}
    return without_statements(
        kernel, lambda s: (isinstance(s, m.OnPipes) and s.net in nets) or gone & tree.names_read(s)
    )


def without_pipes(kernel: m.Kernel, node: m.Node) -> m.Kernel:
    """With each test of a net answered as it is on this node."""

    def answered(expr: m.Expr) -> m.Expr:
        if isinstance(expr, m.NetTest):
            return m.Const(int(m.passes(named(kernel.nets, expr.net), expr.test, node)))
        return expr

    return each_expression(without_copies(kernel, {net.name for net in kernel.nets}), answered)


def _with_pipes(kernel: m.Kernel, net: m.Net, pipes: dict[int, m.Pipe]) -> m.Kernel:
    """The net keeps these, which are given by their old positions."""
    gone = {name for name, its, at in kernel.named_pipes if its == net.name and at not in pipes}
    kept = tuple(
        (name, its, list(pipes).index(at) if its == net.name else at)
        for name, its, at in kernel.named_pipes
        if name not in gone
    )
    nets = tuple(m.Net(net.name, tuple(pipes.values())) if n is net else n for n in kernel.nets)
    return replace(without_copies(kernel, set(), gone), nets=nets, named_pipes=kept)


def _without_compute(kernel: m.Kernel, sent: set[m.Buffer], landings: set[m.Buffer]) -> m.Kernel:
    """Each thread loads what it sends and saves what it receives, so no other counts on it."""
    height, width = (max(each.shape[axis] for each in sent | landings) for axis in (-2, -1))
    served = {a.buffer for t in kernel.threads if t.kind == "compute" for a in acquired_in(*t.body)}
    to_load = {each.name: each for each in sent - landings if each.name in served}
    to_save, turns = {each.name: each for each in landings}, count()

    def moved(buffer: m.Buffer, side: m.Side) -> m.Statement:
        row, column = times(node_number(kernel.grid), height), next(turns) * width
        tiles = block_slice(_TENSORS[side], row, column, buffer.shape[-2:])
        return copied("moved", buffer.name, side, tiles)

    def moving(body: m.Body) -> m.Body:
        names = [item.buffer for statement in body for item in tree.acquisitions(statement)]
        return (
            *(moved(to_load[name], "reserve") for name in names if name in to_load),
            *(tree.with_bodies(each, *map(moving, tree.bodies(each))) for each in body),
            *(moved(to_save[name], "wait") for name in names if name in to_save),
        )

    def rewritten(thread: m.Thread) -> m.Thread:
        items = acquired_in(*thread.body)
        waits = {item.name for item in items if item.side == "wait" and item.buffer in to_save}
        gone = served.difference(to_load, to_save)
        body = without_acquisitions(thread.body * (thread.kind != "compute"), waits, gone)
        return replace(thread, body=(*[NODE] * (NODE not in body), *moving(body)))

    edited = replace(kernel, threads=tuple(map(rewritten, kernel.threads)))
    shape = (height * len(kernel.nodes) * m.TILE, width * max(next(turns), 1) * m.TILE)
    dtype = min(map(kernel.dtype_of, landings))
    return declaring(edited, *(m.Tensor(name, shape, dtype) for name in _TENSORS.values()))


def fewer_pipes(kernel: m.Kernel) -> Iterator[m.Kernel]:
    if not kernel.nets:
        return
    sent, received = (sites(meaning(kernel).outlines, kind) for kind in ("send", "receive"))

    def buffers(ends: dict[m.PipeId, list[Event]], net: str = "") -> set[m.Buffer]:
        return {s.target.buffer for pipe in ends if net in ("", pipe[0]) for s in ends[pipe]}

    for net in kernel.nets:
        names = {each.name for each in buffers(sent, net.name) | buffers(received, net.name)}
        yield without_buffers(without_copies(kernel, {net.name}), names)
    is_first_time = all(tensor.name not in _TENSORS.values() for tensor in kernel.tensors)
    for edited in (kernel, *_with_less_of_each_net(kernel)):
        yield edited
        if received and is_first_time:
            yield _without_compute(edited, buffers(sent), buffers(received))
    yield from _on_fewer_nodes(kernel)


def fewer_transfers(kernel: m.Kernel) -> Iterator[m.Kernel]:
    """A send goes with its receive, each with the largest statement that has no other pipe."""
    nets = {name: net for name, net, _ in kernel.named_pipes}

    def ends(statement: m.Statement) -> Iterator[tuple[str, m.Role]]:
        for each in tree.statements((statement,)):
            if isinstance(each, m.OnPipes):
                yield each.net, each.role
            elif isinstance(each, m.Copy):
                yield from ((nets[name], "if_src") for name in nets if name == each.destination)
                yield from ((nets[name], "if_dst") for name in nets if name == each.source)

    def having(body: m.Body, end: tuple[str, m.Role]) -> Iterator[m.Statement]:
        for statement in body:
            if (found := [*ends(statement)]) == [end]:
                yield statement
            elif end in found:
                yield from having(sum(tree.bodies(statement), ()), end)

    whole = tuple(statement for thread in kernel.threads for statement in thread.body)
    for net in kernel.nets:
        sends, receives = having(whole, (net.name, "if_src")), having(whole, (net.name, "if_dst"))
        for one, other in zip(sends, receives, strict=False):
            yield without_statements(kernel, lambda s: s is one or s is other)  # noqa: B023
    # Or a send that is written out goes with one trip of a loop of receives.
    for place in places(kernel, m.For):
        match place.statement:
            case m.For(stop=m.Const(stop), step=m.Const(step)) as loop:
                shorter = place.changed(stop=m.Const(stop - step))
                for name in [name for name, role in ends(loop) if role == "if_dst"]:
                    for send in having(whole, (name, "if_src")):
                        yield without_statements(shorter, partial(is_, send))


def _with_less_of_each_net(kernel: m.Kernel) -> Iterator[m.Kernel]:
    names = [net.name for net in kernel.nets]
    for half in (names[::2], names[1::2]) if len(names) > 3 else ():
        yield without_copies(kernel, set(half))
    for net in kernel.nets:
        yield without_copies(kernel, {net.name})
        pipes = dict(enumerate(net.pipes))
        for position, pipe in pipes.items():
            if rest := {at: other for at, other in pipes.items() if at != position}:
                yield _with_pipes(kernel, net, rest)
            (left, top), (right, bottom) = pipe.first, pipe.last
            for last in sorted({(max(left, right - 1), bottom), (right, max(top, bottom - 1))}):
                narrower = replace(pipe, last=last, multicast=last != pipe.first)
                yield _with_pipes(kernel, net, pipes | {position: narrower})


def _naming(axes: tuple[str, ...], nodes: set[m.Node]) -> m.Expr:
    return on_nodes(sorted(nodes), axes) if nodes else op("<", axes[0], 0)


def _on_fewer_nodes(kernel: m.Kernel) -> Iterator[m.Kernel]:
    """The nodes that pipes touch move together, or into one row, and take their guards along."""
    pipes = [pipe for net in kernel.nets for pipe in net.pipes]
    used = sorted({node for pipe in pipes for node in (pipe.source, *m.receivers(pipe))})
    columns, rows = (sorted({node[axis] for node in used}) for axis in (0, 1))

    def guard(moves: dict[m.Node, m.Node], axes: tuple[str, ...], each: m.Statement) -> m.Body:
        if not (isinstance(each, m.If) and tree.names_in(each.condition) & set(axes)):
            return (each,)
        if (nodes := nodes_where(kernel, axes, each.condition)) is None:
            return (each,)
        return (replace(each, condition=_naming(axes, {moves[n] for n in used if n in nodes})),)

    def moved(grid: tuple[int, int], to: dict[m.Node, m.Node]) -> m.Kernel:
        def shifted(pipe: m.Pipe) -> m.Pipe:
            return m.Pipe(to[pipe.source], to[pipe.first], to[pipe.last], pipe.multicast)

        nets = tuple(m.Net(net.name, tuple(map(shifted, net.pipes))) for net in kernel.nets)
        guarded = tree.map_threads(
            kernel, lambda b: tree.rewrite(b, partial(guard, to, axes_of(b)))
        )
        return replace(guarded, grid=grid, nets=nets)

    if all(pipe.first == pipe.last for pipe in pipes) and len(used) < len(columns) * len(rows):
        yield moved((len(used), 1), {node: (at, 0) for at, node in enumerate(used)})
    yield moved(
        (len(columns), len(rows)), {(x, y): (columns.index(x), rows.index(y)) for x, y in used}
    )


def plainer_guards(place: Place) -> Iterator[m.Kernel]:
    """A shorter condition for the same nodes."""
    kernel, branch = place.kernel, place.statement
    if not (kernel.nets and isinstance(branch, m.If)):
        return
    axes = axes_of(kernel.threads[place.thread].body)
    if not (taken := nodes_where(kernel, axes, branch.condition)):
        return
    if not branch.then:
        taken, branch = set(kernel.nodes) - taken, m.If(branch.condition, branch.otherwise)
    comparisons = product(("==", "!=", "<", ">"), axes, range(max(kernel.grid)))
    tests: list[m.Expr] = [m.NetTest(n.name, t) for n in kernel.nets for t in get_args(m.Test)]
    tests += [op(*parts) for parts in comparisons] + ([_naming(axes, taken)] if axes else [])
    for test in tests:
        if nodes_where(kernel, axes, test) == taken:
            yield place.replaced(replace(branch, condition=test))


def through_callbacks(place: Place) -> Iterator[m.Kernel]:
    """The guarded use of a pipe by its name becomes a callback of its net."""
    if not isinstance(branch := place.statement, m.If):
        return
    body = branch.then or branch.otherwise
    copies = [each for each in tree.statements(body) if isinstance(each, m.Copy)]
    for (name, net, _), copy in product(place.kernel.named_pipes, copies):
        if name in (copy.source, copy.destination):
            role: m.Role = "if_src" if name == copy.destination else "if_dst"
            renamed = tuple(tree.renamed(statement, name, "this_pipe") for statement in body)
            yield place.replaced(m.OnPipes(net, role, "this_pipe", renamed))
