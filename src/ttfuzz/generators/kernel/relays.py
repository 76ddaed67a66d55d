"""A loop that only moves consecutive tiles through a pipe, which a compiler may send in groups."""

from ttfuzz.generators.kernel.draft import READER, WRITER, Draft, node_number, plus
from ttfuzz.generators.kernel.policy import Menus
from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.shapes import BlockType


def relay(draft: Draft) -> None:
    """Only outside all control flow."""
    choices, (columns, rows) = draft.choices, draft.policy.grid
    nodes = choices.shuffled([(x, y) for y in range(rows) for x in range(columns)])
    pairs = list(zip(nodes[::2], nodes[1::2], strict=False))[: choices.pick((1, 1, 2))]
    net = m.Net(draft.name("net"), tuple(m.Pipe(a, b, b, multicast=False) for a, b in pairs))
    draft.nets.append(net)
    thread, index = choices.pick((READER, WRITER)), draft.name("i")
    start = choices.pick((0, 0, 1, 3))
    stop = start + choices.pick(Menus.relay_trips)

    def callback(role: m.Role) -> m.OnPipes:
        tensor, offset = draft.tensor(draft.policy.dtype, role == "if_dst"), choices.integer(0, 1)
        tensor.batched, tensor.rows, tensor.columns = False, len(nodes), stop + offset
        place = node_number(draft.policy.grid), plus(m.Name(index), offset)
        tile = m.Slice(tensor.name, place, (None, None))
        buffer = draft.buffer(BlockType((1, 1), tensor.dtype), thread, thread)
        buffer.private, buffer.tensor = True, tensor
        pipe, filled, ready = map(draft.name, ("pipe", "slot", "slot"))
        source, destination = (tile, pipe) if role == "if_src" else (pipe, tile)
        fill = m.With((m.Acquire(filled, buffer.name, "reserve"),), (m.Copy(source, filled),))
        drain = m.With((m.Acquire(ready, buffer.name, "wait"),), (m.Copy(ready, destination),))
        return m.OnPipes(net.name, role, pipe, (fill, drain))

    body = callback("if_src"), callback("if_dst")
    draft.emit(thread, m.For(index, m.Const(start), m.Const(stop), m.Const(1), body))
