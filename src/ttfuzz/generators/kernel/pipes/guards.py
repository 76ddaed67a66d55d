"""Conditions that hold on exactly a given set of nodes, in the ways that people write them."""

from collections.abc import Collection, Iterator
from functools import partial
from itertools import combinations
from typing import get_args

from ttfuzz.generators.kernel.build import control
from ttfuzz.generators.kernel.build.draft import Build, Draft
from ttfuzz.generators.kernel.syntax import chain_of, node_number, on_nodes, op
from ttfuzz.reference.kernel.language import model as m

_MIRRORED = {"==": "==", "!=": "!=", "<": ">", ">": "<", "<=": ">=", ">=": "<="}
_BY_NET, _BY_OTHERS, _RESPELLED = 0.75, 0.15, 0.2
# The latest nets are those that a guard is about.
_NETS_TRIED = 2


def on(draft: Draft, nodes: Collection[m.Node], build: Build, by_net: bool = False) -> None:
    """Builds in all threads, for these nodes alone. `by_net` asks for a test of a net."""
    if set(nodes) == set(draft.nodes) and not by_net:
        build()
    else:
        condition = test(draft, nodes, by_net)
        control.branch(draft, condition, build, holds=lambda at: (at["x"], at["y"]) in nodes)


def around(draft: Draft, nodes: Collection[m.Node], body: m.Body) -> m.Body:
    """The statements of one thread, for these nodes alone."""
    if not (others := set(draft.nodes).difference(nodes)):
        return body
    if draft.chance(_BY_OTHERS):
        return (m.If(test(draft, others), (), body),)
    match test(draft, nodes):
        case m.Op("and", (outer, inner)) if draft.chance(_RESPELLED):
            return (m.If(outer, (m.If(inner, body),)),)
        case condition:
            return (m.If(condition, body),)


def test(draft: Draft, nodes: Collection[m.Node], by_net: bool = False) -> m.Expr:
    wanted = frozenset(nodes)
    others = frozenset(draft.nodes) - wanted
    if draft.may("negated-net-test") and (opposites := list(_of_nets(draft, others))):
        return op("not", draft.choices.pick(opposites))
    if (by_net or draft.may("net-test", _BY_NET)) and (tests := list(_of_nets(draft, wanted))):
        plain = [each for each in tests if isinstance(each, m.NetTest)]
        return draft.choices.pick(tests if draft.chance(_RESPELLED) else plain or tests)
    if others and draft.may("opaque-pipe-guard", _RESPELLED):
        return op("not", _of_coordinates(draft, others))
    return _of_coordinates(draft, wanted)


def _of_nets(draft: Draft, wanted: frozenset[m.Node]) -> Iterator[m.Expr]:
    if "net-test" in draft.policy.barred:
        return
    nodes = draft.nodes
    holding = {
        m.NetTest(net.name, name): frozenset(node for node in nodes if m.passes(net, name, node))
        for net in draft.nets[-_NETS_TRIED:]
        for name in get_args(m.Test)
    }
    yield from (each for each, found in holding.items() if found == wanted)
    for one, other in combinations(holding, 2):
        if holding[one] | holding[other] == wanted:
            yield op("or", one, other)
        elif holding[one] & holding[other] == wanted:
            yield op("and", one, other)


def _of_coordinates(draft: Draft, wanted: frozenset[m.Node]) -> m.Expr:
    grid = draft.policy.grid
    columns, rows = (sorted({node[axis] for node in wanted}) for axis in (0, 1))
    numbers = sorted(y * grid[0] + x for x, y in wanted)
    if len(numbers) < 4 and draft.may("guard-arithmetic", _RESPELLED):
        return _among(draft, node_number(grid), numbers, grid[0] * grid[1])
    if len(wanted) < len(columns) * len(rows):
        return on_nodes(sorted(wanted))
    spans = zip("xy", (columns, rows), grid, strict=True)
    tests = [
        _among(draft, m.Name(axis), some, size) for axis, some, size in spans if size > len(some)
    ]
    return chain_of("and", tests) if tests else op(">=", "x", 0)


def _among(draft: Draft, index: m.Expr, values: list[int], size: int) -> m.Expr:
    """Holds for these values of an index that lies below `size`."""
    compared, pick = partial(_compared, draft, index, size), draft.choices.pick
    first, last, absent = values[0], values[-1], sorted(set(range(size)) - set(values))
    ways = [("or", [("==", value) for value in values])] * (len(values) < 3)
    ways += [("and", [("!=", value) for value in absent])] * (0 < len(absent) < 3)
    if last - first < len(values):
        lower = [pick(((">=", first), (">", first - 1)))] * (first > 0)
        upper = [pick((("<=", last), ("<", last + 1)))] * (last < size - 1)
        ways.append(("and", lower + upper or [("<", size)]))
    joint, parts = pick(ways or [("or", [("==", value) for value in values])])
    return chain_of(joint, [compared(*part) for part in parts])


def _compared(draft: Draft, index: m.Expr, size: int, name: str, value: int) -> m.Expr:
    if draft.may("guard-arithmetic", 2 * _RESPELLED):
        index, value = draft.choices.pick(
            [(op("+", index, 1), value + 1), (op("*", index, 2), value * 2)]
            + [(op("-", size, index), size - value)] * 2 * (name in ("==", "!="))
        )
    elif draft.may("opaque-pipe-guard", _RESPELLED):
        index = op("%", index, size)
    bound = control.constant(draft, value)
    return op(_MIRRORED[name], bound, index) if draft.chance(_RESPELLED) else op(name, index, bound)
