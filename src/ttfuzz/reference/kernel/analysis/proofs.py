"""What the text alone proves about a place in a thread: which nodes come to it, and how often."""

from ttfuzz.reference.kernel.analysis.outline import Path, Region, Value
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.operations import COMPARISONS, SCALAR_OPERATORS

# A compiler too gives up on counting trips one by one.
_MOST_TRIPS_COUNTED = 4096
_WIDEST_SHIFT = 31
# What every compiler that tells nodes apart can follow in a guard.
_PLAIN = {"node", "literal", "captured", "net-test", "and", "or", *"+-*", *COMPARISONS}
# What stands in the way of a proof: a carried value, an element, or arithmetic with no result.
_UNKNOWN = (LookupError, ArithmeticError, ValueError, RecursionError)


def times(kernel: m.Kernel, path: Path, node: m.Node) -> int | None:
    """None unless constants, the node and loop indices decide it."""
    try:
        return _times(kernel, path, node, {}, _MOST_TRIPS_COUNTED)
    except _UNKNOWN:
        return None


def is_opaque_guard(condition: Value) -> bool:
    """It depends on the node, in a way that a compiler need not follow."""
    return "node" in condition.ops and not condition.ops <= _PLAIN


def may_reach(kernel: m.Kernel, path: Path) -> set[m.Node]:
    """The nodes that plain guards and callbacks do not keep out."""
    nodes = set(kernel.nodes)
    for region in path:
        if region.kind in ("if_src", "if_dst"):
            nodes = {node for node in nodes if _callbacks(kernel, region, node)}
        elif region.kind != "for":
            is_then = region.kind == "then"
            for test in _parts(region.opening.value, "and" if is_then else "or"):
                if is_opaque_guard(test):
                    return set(kernel.nodes)
                if test.ops <= _PLAIN and test.ops & {"node", "net-test"}:
                    nodes = {node for node in nodes if _may_be(kernel, test, node, is_then)}
    return nodes


def _parts(test: Value, joint: str) -> list[Value]:
    return [p for arg in test.args for p in _parts(arg, joint)] if test.op == joint else [test]


def _may_be(kernel: m.Kernel, condition: Value, node: m.Node, truth: bool) -> bool:
    try:
        return bool(_Numbers(kernel, node, {})[condition]) == truth
    except _UNKNOWN:
        return True


def _callbacks(kernel: m.Kernel, region: Region, node: m.Node) -> int:
    assert isinstance(region.statement, m.OnPipes)
    return len(m.pipes_at(kernel.nets_by_name()[region.statement.net], region.statement.role, node))


def _times(kernel: m.Kernel, path: Path, node: m.Node, indices: dict[int, int], most: int) -> int:
    """`indices` has those of the loops around `path`, each under its value's `at`."""
    if not path:
        return 1
    region, inner = path[0], path[1:]
    numbers = [_Numbers(kernel, node, indices)[value] for value in region.opening.values]
    if region.kind == "for":
        trips, index = range(*numbers), region.opening.at + 1
        asked = (part for each in inner for value in each.opening.values for part in value.graph())
        if trips and any((value.op, value.at) == ("index", index) for value in asked):
            if len(trips) > most:
                raise OverflowError
            left = most // len(trips)
            return sum(_times(kernel, inner, node, indices | {index: i}, left) for i in trips)
        count = len(trips)
    elif region.kind in ("then", "else"):
        count = int(bool(numbers[0]) == (region.kind == "then"))
    else:
        count = _callbacks(kernel, region, node)
    return count and count * _times(kernel, inner, node, indices, most)


class _Numbers(dict[Value, int]):
    """Each value is worked out once, however many others are made of it."""

    def __init__(self, kernel: m.Kernel, node: m.Node, indices: dict[int, int]) -> None:
        self._kernel, self._node, self._indices = kernel, node, indices

    def __missing__(self, value: Value) -> int:
        if value.number is not None:
            return value.number
        if value.op == "index":
            return self._indices[value.at]
        if value.op in ("node", "grid_size"):
            return (self._node if value.op == "node" else self._kernel.grid)[value.axis]
        if isinstance(test := value.expr, m.NetTest):
            return m.passes(self._kernel.nets_by_name()[test.net], test.test, self._node)
        apply, operands = SCALAR_OPERATORS[value.op], [self[arg] for arg in value.args]
        if value.op == "<<" and operands[1] > _WIDEST_SHIFT:
            raise OverflowError
        return self.setdefault(value, int(apply(*operands)))
