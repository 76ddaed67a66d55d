"""The places in a kernel's text at which each pipe is used, and the nodes that get there."""

from collections import Counter
from collections.abc import Collection, Sequence
from typing import Any

from ttfuzz.reference.kernel.analysis.outline import Event, EventKind, Outline
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.operations import COMPARISONS, SCALAR_OPERATORS

# On one node.
SEMAPHORES = 16
# The operators that have a result for any operands.
_TOTAL = {"+", "-", "*", "and", "or", "not", *COMPARISONS}


def pipes_of(kernel: m.Kernel, copy: Event) -> list[m.PipeId]:
    """A copy in a callback stands for one on each pipe of the net."""
    name = copy.copy.destination if copy.kind == "send" else copy.copy.source
    for region in reversed(copy.path):
        if isinstance(callback := region.statement, m.OnPipes) and callback.pipe == name:
            net = kernel.nets_by_name()[callback.net]
            return [(net.name, position) for position in range(len(net.pipes))]
    return [(net, position) for known, net, position in kernel.named_pipes if known == name]


def sites(outlines: Sequence[Outline], kind: EventKind) -> dict[m.PipeId, list[Event]]:
    """The sends, or the receives, of each pipe."""
    found: dict[m.PipeId, list[Event]] = {}
    for outline in outlines:
        for copy in outline.of(kind):
            for pipe in pipes_of(outline.kernel, copy):
                found.setdefault(pipe, []).append(copy)
    return found


def net_tests(outlines: Sequence[Outline]) -> list[m.NetTest]:
    tests = (value.expr for outline in outlines for value in outline.applying("net-test"))
    return [test for test in tests if isinstance(test, m.NetTest)]


def called_nets(outlines: Sequence[Outline]) -> set[str]:
    calls = (event.statement for outline in outlines for event in outline.of("pipes"))
    return {call.net for call in calls if isinstance(call, m.OnPipes)}


def axes_of(body: m.Body) -> tuple[str, ...]:
    """The names of the node's coordinates, if the thread binds them once and for all."""
    bound = Counter(name for each in tree.statements(body) for name in tree.names_bound(each))
    asking = (each for each in body if isinstance(each, m.Coordinates) and each.of == "node")
    return next(((each.x, each.y) for each in asking if bound[each.x] == bound[each.y] == 1), ())


def nodes_where(kernel: m.Kernel, axes: tuple[str, ...], test: m.Expr) -> set[m.Node] | None:
    """Those on which a condition holds. None if it takes more than the node to tell."""
    nets, constants = kernel.nets_by_name(), dict(kernel.constants)
    operators = {part.name for part in tree.subexpressions(test) if isinstance(part, m.Op)}
    if not (tree.names_in(test) <= {*axes, *constants} and operators <= _TOTAL):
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
