"""Exchanges between nodes: a net, the threads that send and receive, and what uses the data."""

from functools import partial

from ttfuzz.generators.kernel import control, movement
from ttfuzz.generators.kernel.compute import Compute
from ttfuzz.generators.kernel.draft import COMPUTE, READER, WRITER, BufferDraft, Draft, on_nodes
from ttfuzz.generators.kernel.policy import Odds, Weights
from ttfuzz.reference.kernel import model as m


def exchange_weight(draft: Draft) -> int:
    """Every node has to come this way, or a send would find no receiver."""
    policy = draft.policy
    fits = (
        "pipe" in policy
        and draft.uniform
        and len(draft.nets) < (3 if "several-nets" in policy else 1)
        and ("for" not in draft.regions or "pipe-in-loop" in policy)
        and ("if" not in draft.regions or "pipe-in-if" in policy)
    )
    return Weights.exchange * fits


def _unicast(source: m.Node, destination: m.Node) -> m.Pipe:
    return m.Pipe(source, destination, destination, multicast=False)


def _topology(draft: Draft) -> list[m.Pipe]:
    choices, (columns, rows) = draft.choices, draft.policy.grid
    nodes = choices.shuffled([(x, y) for y in range(rows) for x in range(columns)])
    nodes = nodes[: choices.integer(2, min(len(nodes), 4))]
    kinds = ("unicast", "gather", "gather", "multicast", "loopback", "ring")
    match choices.pick([kind for kind in kinds if kind in draft.policy] or ["unicast"]):
        case "gather":
            return [_unicast(node, nodes[0]) for node in nodes[1:]]
        case "ring":
            return [_unicast(node, nodes[i - 1]) for i, node in enumerate(nodes)]
        case "multicast" | "loopback" as kind:
            return _multicasts(draft, loopback=kind == "loopback")
    if choices.chance(Odds.scatter):
        return [_unicast(nodes[0], node) for node in nodes[1:]]
    return [_unicast(*pair) for pair in zip(nodes[::2], nodes[1::2], strict=False)]


def _multicasts(draft: Draft, loopback: bool) -> list[m.Pipe]:
    """One pipe along each of some rows or columns, or one to a whole rectangle."""
    choices, grid = draft.choices, draft.policy.grid
    axis = choices.pick([axis for axis in (0, 1) if grid[axis] > 1])
    length, lines = grid[axis], choices.integer(1, grid[1 - axis])
    skipped = choices.integer(0, grid[1 - axis] - lines)
    source = choices.integer(0, length - 1) if loopback else choices.pick((0, length - 1))
    first, last = (
        (0, length - 1) if loopback else (1, length - 1) if source == 0 else (0, length - 2)
    )

    def node(along: int, line: int) -> m.Node:
        return (along, skipped + line) if axis == 0 else (skipped + line, along)

    if choices.chance(Odds.rectangle):
        return [m.Pipe(node(source, 0), node(first, 0), node(last, lines - 1), multicast=True)]
    return [m.Pipe(node(source, n), node(first, n), node(last, n), True) for n in range(lines)]


def exchange(compute: Compute) -> None:
    draft, choices = compute.draft, compute.draft.choices
    net = m.Net(draft.name("net"), tuple(_topology(draft)))
    draft.nets.append(net)
    arrivals = m.arrivals(net)
    sources = [pipe.source for pipe in net.pipes]
    both_roles = not arrivals.keys().isdisjoint(sources)
    sender = choices.pick((READER, WRITER))
    split = choices.chance(Odds.split_both_roles if both_roles else Odds.split_roles)
    receiver = READER + WRITER - sender if split else sender
    staged = draft.buffer(compute.type, sender, sender)
    landed = draft.buffer(compute.type, receiver, choices.pick((COMPUTE, COMPUTE, COMPUTE, sender)))
    staged.private = landed.private = True
    if "single-body" in draft.policy:
        # There, the second data-movement thread does all sending, and nothing else.
        staged.producer = staged.consumer = sender = WRITER
        receiver = READER
    landed.needed = max(arrivals.values())

    def round_trip() -> None:
        _transfer(draft, net, staged, landed, nested=both_roles and sender == receiver)
        by_net = "net-test" in draft.policy
        test = m.NetTest(net.name, "is_dst") if by_net else on_nodes(sorted(arrivals))
        consume = partial(_consume, compute, landed, max(arrivals.values()))
        control.branch(draft, test, consume, holds=lambda at: (at["x"], at["y"]) in arrivals)

    if draft.may("pipe-in-loop"):
        control.loop(draft, control.bounds(draft, same_on_all_nodes=True), round_trip)
    elif draft.may("pipe-in-if"):
        control.branch(draft, control.condition(draft, True, always=True), round_trip)
    else:
        round_trip()


def _transfer(
    draft: Draft, net: m.Net, staged: BufferDraft, landed: BufferDraft, nested: bool
) -> None:
    filled, ready, slot = (draft.name("slot") for _ in range(3))
    outgoing, incoming = draft.name("pipe"), draft.name("pipe")
    load = m.Copy(movement.source(draft, staged), filled)
    fill = m.With((m.Acquire(filled, staged.name, "reserve"),), (load,))
    drain = m.With((m.Acquire(ready, staged.name, "wait"),), (m.Copy(ready, outgoing),))
    send = m.OnPipes(net.name, "if_src", outgoing, (fill, drain))
    waiting: m.Body = (m.Copy(incoming, slot),)
    if nested:
        # A node that sends and receives in one thread has to post its receive first.
        handle = draft.name("tx")
        waiting = (m.Copy(incoming, slot, False, handle), send, m.Await(handle))
    else:
        draft.emit(staged.producer, send)
    acquire = m.Acquire(slot, landed.name, "reserve")
    body: m.Body = (m.With((acquire,), waiting),)
    # The compiler takes a `with` around a callback for work of that callback's nodes alone.
    lopsided = nested and len(net.pipes) < m.arrivals(net).total()
    if lopsided or draft.may("explicit-release"):
        body = (acquire, *waiting, m.Release(slot, "push"))
    draft.emit(landed.producer, m.OnPipes(net.name, "if_dst", incoming, body))


def _consume(compute: Compute, landed: BufferDraft, count: int) -> None:
    draft = compute.draft

    def one() -> None:
        if landed.consumer == COMPUTE:
            compute.body(lambda: compute.combine(compute.lease(landed, "wait")), steps=0)
        else:
            movement.transfer(draft, [landed], "wait")

    may_sum = landed.consumer == COMPUTE and "accumulate" not in draft.policy.barred
    if may_sum and draft.chance(Odds.summed_arrivals):
        compute.body(partial(compute.sum_of, landed, count), steps=0)
    elif count == 1:
        one()
    else:
        control.loop(draft, (m.Const(0), m.Const(count), m.Const(1)), one)
