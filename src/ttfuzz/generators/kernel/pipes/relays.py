"""Tiles that only go from a tensor, through a pipe, into a tensor."""

from dataclasses import replace

from ttfuzz.generators.kernel.build.draft import READER, WRITER, Draft
from ttfuzz.generators.kernel.build.policy import Menus
from ttfuzz.generators.kernel.pipes import topologies
from ttfuzz.generators.kernel.syntax import (
    block_slice,
    copied,
    for_in,
    node_number,
    op,
    plus,
    times,
    unicast,
)
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.shapes import BlockType


def relay(draft: Draft) -> None:
    """In a loop, whose trips a compiler may send in groups. Only outside all control flow."""
    choices = draft.choices
    nodes = choices.shuffled(draft.nodes)
    pairs = list(zip(nodes[::2], nodes[1::2], strict=False))[: choices.pick((1, 1, 2))]
    net = m.Net(draft.name("net"), tuple(unicast(*pair) for pair in pairs))
    draft.nets.append(net)
    thread, index = choices.pick((READER, WRITER)), draft.name("i")
    start = choices.pick((0, 0, 1, 3))
    stop = start + choices.pick(Menus.relay_trips)

    def callback(role: m.Role) -> m.OnPipes:
        offset = choices.integer(0, 1)
        return _end(draft, net, role, thread, plus(m.Name(index), offset), stop + offset)

    body = callback("if_src"), callback("if_dst")
    draft.emit(thread, for_in(index, range(start, stop), *body))


def addressed(draft: Draft) -> None:
    """Each end picks its tile by the coordinates of the other."""
    net = m.Net(draft.name("net"), tuple(topologies.draw(draft, "unicast", "gather", "ring")))
    draft.nets.append(net)
    (columns, rows), x, y = draft.policy.grid, draft.name("far"), draft.name("far")
    far = op("+", times(m.Name(y), columns), x)
    sending = _end(draft, net, "if_src", WRITER, far, columns * rows)
    receiving = _end(draft, net, "if_dst", READER, far, columns * rows)
    for thread, end in ((WRITER, sending), (READER, receiving)):
        asking = m.Coordinates(x, y, "dst" if end is sending else "src", end.pipe)
        draft.emit(thread, replace(end, body=(asking, *end.body)))


def _end(
    draft: Draft, net: m.Net, role: m.Role, thread: int, column: m.Expr, columns: int
) -> m.OnPipes:
    tensor, (width, height) = draft.tensor(draft.policy.dtype, role == "if_dst"), draft.policy.grid
    tensor.batched, tensor.rows, tensor.columns = False, width * height, columns
    tile = block_slice(tensor.name, node_number(draft.policy.grid), column)
    buffer = draft.private_buffer(BlockType((1, 1), tensor.dtype), thread, thread)
    buffer.tensor = tensor
    if role == "if_dst":
        buffer.needed = max(m.arrivals(net).values())
    pipe, filled, ready = map(draft.name, ("pipe", "slot", "slot"))
    source, destination = (tile, pipe) if role == "if_src" else (pipe, tile)
    fill = copied(filled, buffer.name, "reserve", source)
    return m.OnPipes(net.name, role, pipe, (fill, copied(ready, buffer.name, "wait", destination)))
