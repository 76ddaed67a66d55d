"""Which nodes the pipes of a net join."""

from ttfuzz.generators.kernel.build.draft import Draft
from ttfuzz.generators.kernel.build.policy import Odds
from ttfuzz.generators.kernel.syntax import unicast
from ttfuzz.reference.kernel.language import model as m

_KINDS = ("unicast", "gather", "gather", "multicast", "multicast", "loopback", "ring", "all-to-all")
_TO_ITSELF = 0.15


def draw(draft: Draft, *kinds: str) -> list[m.Pipe]:
    """Of one of these kinds, or of any."""
    choices = draft.choices
    nodes = choices.shuffled(draft.nodes)
    least = 3 if kinds == ("gather",) else 2
    nodes = nodes[: choices.integer(min(len(nodes), least), min(len(nodes), 4))]
    match choices.pick([kind for kind in kinds or _KINDS if kind in draft.policy] or ["unicast"]):
        case "gather":
            return [unicast(node, nodes[0]) for node in nodes[1:]]
        case "ring":
            return [unicast(node, nodes[i - 1]) for i, node in enumerate(nodes)]
        case "loopback" if choices.chance(_TO_ITSELF):
            return [m.Pipe(node, node, node, choices.chance(0.5)) for node in nodes[:1]]
        case "multicast" | "loopback" as kind:
            return _multicasts(draft, loopback=kind == "loopback")
        case "all-to-all":
            return _overlapping(draft)
    if choices.chance(Odds.scatter):
        return [unicast(nodes[0], node) for node in nodes[1:]]
    return [unicast(*pair) for pair in zip(nodes[::2], nodes[1::2], strict=False)]


def _multicasts(draft: Draft, loopback: bool) -> list[m.Pipe]:
    """One pipe along each of some rows or columns, or one to a whole rectangle."""
    choices, grid = draft.choices, draft.policy.grid
    axis = choices.pick([axis for axis in (0, 1) if grid[axis] > 1])
    length, lines = grid[axis], choices.integer(1, grid[1 - axis])
    skipped = choices.integer(0, grid[1 - axis] - lines)
    source = choices.integer(0, length - 1) if loopback else choices.pick((0, length - 1))
    first, last = (0, length - 1) if loopback else (0, length - 2) if source else (1, length - 1)

    def node(along: int, line: int) -> m.Node:
        return (along, skipped + line) if axis == 0 else (skipped + line, along)

    if choices.chance(Odds.rectangle):
        return [m.Pipe(node(source, 0), node(first, 0), node(last, lines - 1), multicast=True)]
    return [m.Pipe(node(source, n), node(first, n), node(last, n), True) for n in range(lines)]


def _overlapping(draft: Draft) -> list[m.Pipe]:
    """Several senders, inside a rectangle or outside it, each reach all of it."""
    choices, (columns, rows) = draft.choices, draft.policy.grid
    width = choices.integer(min(columns, 2), min(columns, 3))
    height = choices.integer(1 + (width == 1), min(rows, 2))
    left, top = choices.integer(0, columns - width), choices.integer(0, rows - height)
    first, last = (left, top), (left + width - 1, top + height - 1)
    inside = m.receivers(m.Pipe(first, first, last, multicast=True))
    senders = inside if choices.chance(0.5) else choices.shuffled(draft.nodes)[:2]
    return [m.Pipe(sender, first, last, multicast=True) for sender in senders[:4]]
