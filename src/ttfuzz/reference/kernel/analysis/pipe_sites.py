"""The places in a kernel's text at which each pipe is used, and the nodes that get there."""

from collections import Counter, defaultdict
from collections.abc import Collection, Sequence
from typing import Any, Literal, NamedTuple

from ttfuzz.reference.kernel.analysis.outline import Event, Outline
from ttfuzz.reference.kernel.execution.run import PipeId
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.operations import COMPARISONS, SCALAR_OPERATORS

# On one node.
SEMAPHORES = 16
# The operators that have a result for any operands.
_TOTAL = {"+", "-", "*", "and", "or", "not", *COMPARISONS}


class Site(NamedTuple):
    outline: Outline
    copy: Event


def pipes_of(kernel: m.Kernel, copy: Event) -> list[PipeId]:
    """A copy in a callback stands for one on each pipe of the net."""
    assert isinstance(copy.statement, m.Copy)
    name = copy.statement.destination if copy.kind == "send" else copy.statement.source
    for region in reversed(copy.path):
        if isinstance(callback := region.statement, m.OnPipes) and callback.pipe == name:
            net = next(net for net in kernel.nets if net.name == callback.net)
            return [(net.name, position) for position in range(len(net.pipes))]
    return [(net, position) for known, net, position in kernel.named_pipes if known == name]


def sites(
    outlines: Sequence[Outline], kind: Literal["send", "receive"]
) -> dict[PipeId, list[Site]]:
    found: dict[PipeId, list[Site]] = defaultdict(list)
    for outline in outlines if outlines[0].kernel.nets else ():
        for copy in outline.of(kind):
            for pipe in pipes_of(outline.kernel, copy):
                found[pipe].append(Site(outline, copy))
    return found


def pipe_at(kernel: m.Kernel, pipe: PipeId) -> m.Pipe:
    return next(net for net in kernel.nets if net.name == pipe[0]).pipes[pipe[1]]


def axes_of(body: m.Body) -> tuple[str, ...]:
    """The names of the node's coordinates, if the thread binds them once and for all."""
    bound = Counter(name for each in tree.statements(body) for name in tree.names_bound(each))
    asking = (each for each in body if isinstance(each, m.Coordinates) and each.of == "node")
    return next(((each.x, each.y) for each in asking if bound[each.x] == bound[each.y] == 1), ())


def nodes_where(kernel: m.Kernel, axes: tuple[str, ...], test: m.Expr) -> set[m.Node] | None:
    """Those on which a condition holds. None if it takes more than the node to tell."""
    nets, constants = {net.name: net for net in kernel.nets}, dict(kernel.constants)
    parts = list(tree.subexpressions(test))
    if not tree.names_in(test) <= {*axes, *constants} or any(
        isinstance(part, m.Op) and part.name not in _TOTAL for part in parts
    ):
        return None

    def value(expr: m.Expr, node: m.Node) -> Any:
        if isinstance(expr, m.NetTest):
            return m.passes(nets[expr.net], expr.test, node)
        if isinstance(expr, m.Name):
            return node[axes.index(expr.id)] if expr.id in axes else constants[expr.id]
        if isinstance(expr, m.Const):
            return expr.value
        return SCALAR_OPERATORS[expr.name](*(value(arg, node) for arg in expr.args))

    return {node for node in kernel.nodes if value(test, node)}


def most_overlapping(pipes: Collection[m.Pipe]) -> int:
    """The slots that are enough to give each pipe one of its own on all its receivers."""
    reached = [set(m.receivers(pipe)) for pipe in pipes]
    return max(sum(not one.isdisjoint(other) for other in reached) for one in reached)


def semaphores_wanted(kernel: m.Kernel) -> int:
    """One for each net to count arrivals, and on a sender one for each pipe to count offers."""
    sent = Counter(pipe.source for net in kernel.nets for pipe in net.pipes)
    return len(kernel.nets) + max(sent.values(), default=0)
