"""Exchanges between nodes, in the schemes that collectives use.

Each scheme declares its nets and buffers, and returns one round of itself, which may be repeated.
"""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import get_args

from ttfuzz.generators.kernel.build import control, movement
from ttfuzz.generators.kernel.build.compute import Compute
from ttfuzz.generators.kernel.build.draft import COMPUTE, READER, THREADS, WRITER, Build, Draft
from ttfuzz.generators.kernel.build.policy import Weights
from ttfuzz.generators.kernel.pipes import guards, topologies
from ttfuzz.generators.kernel.pipes.channels import Channel, load, private_buffer, receive, send
from ttfuzz.generators.kernel.syntax import chain_of, copied, held, op, unicast
from ttfuzz.reference.kernel.analysis.pipe_sites import SEMAPHORES, most_overlapping
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE

_NET_COUNTS = (9, 9, 10, 12, 14, 15, 16)
_BY_NAME, _UNGUARDED = 0.8, 0.2


def exchange_weight(draft: Draft) -> int:
    """Every node has to come this way, or a send would find no receiver."""
    policy = draft.policy
    fits = (
        "pipe" in policy
        and draft.uniform
        and "many-nets" not in policy
        and "semaphore-limit" not in policy
        and len(draft.nets) < (3 if "several-nets" in policy else 1)
        and ("for" not in draft.regions or "pipe-in-loop" in policy)
        and ("if" not in draft.regions or "pipe-in-if" in policy)
    )
    return Weights.exchange * fits


def exchange(compute: Compute, scheme: Callable[[Compute], Build] | None = None) -> None:
    draft = compute.draft
    one_round = (scheme or draft.choices.pick(schemes(draft) or [plain]))(compute)
    if draft.may("pipe-in-loop"):
        control.loop(draft, control.bounds(draft, same_on_all_nodes=True), one_round)
    elif draft.may("pipe-in-if"):
        control.branch(draft, control.condition(draft, True, always=True), one_round)
    else:
        one_round()


def schemes(draft: Draft) -> list[Callable[[Compute], Build]]:
    """Those that the policy asks for, the rarest first."""
    asked = [each for name, each in _SCHEMES.items() if name in draft.policy]
    on_data = (
        draft.policy.switches >= {"pipe-in-if", "raw-read"}
        and "pipe-on-data" not in draft.policy.barred
    )
    return list(dict.fromkeys(asked + [_on_data] * on_data))


def work_by_role(compute: Compute) -> None:
    """Any work, on the nodes that have one role in a net."""
    draft = compute.draft
    net, role = draft.choices.pick(draft.nets), draft.choices.pick(get_args(m.Test))
    control.branch(
        draft,
        m.NetTest(net.name, role),
        compute.alone(compute.produce),
        holds=lambda at: m.passes(net, role, (at["x"], at["y"])),
    )


def _channel(compute: Compute, *kinds: str) -> Channel:
    by_name = compute.draft.may("pipe-outside-callback", _BY_NAME)
    return Channel(compute, topologies.draw(compute.draft, *kinds), by_name)


def plain(compute: Compute, channel: Channel | None = None) -> Build:
    channel = channel or _channel(compute)
    staged, landed = channel.buffers(may_nest=not channel.by_name)

    def one_round() -> None:
        channel.transfer(staged, landed)
        channel.consume(landed)

    return one_round


def _in_rounds(compute: Compute) -> Build:
    """The whole round is written out several times."""
    one_round = plain(compute)
    return lambda: [one_round() for _ in range(compute.draft.choices.pick((2, 2, 3)))]


def _by_turns(draft: Draft, build: Callable[[m.Expr], object]) -> None:
    """A loop, with a condition that holds on some of its trips and not on others."""

    def trip() -> None:
        build(op(draft.choices.pick(("==", "!=", "<", ">=")), draft.loop_indices[-1], 1))

    control.repeat(draft, draft.choices.integer(2, 3), trip)


def _round_in_both_arms(compute: Compute) -> Build:
    draft, one_round = compute.draft, plain(compute)
    return partial(_by_turns, draft, lambda test: control.branch(draft, test, one_round, one_round))


def _sends_written_out(compute: Compute) -> Build:
    """The sender has a site for each block, and the receiver a loop."""
    channel, draft = _channel(compute), compute.draft
    staged, landed = channel.buffers()
    count = draft.choices.pick((2, 2, 3))
    landed.needed *= count

    def one_round() -> None:
        for _ in range(count):
            channel.send(staged)
        control.repeat(draft, count, partial(channel.receive, landed))
        channel.consume(landed, Counter({node: n * count for node, n in channel.arrivals.items()}))

    return one_round


def _one_end_in_both_arms(compute: Compute) -> Build:
    """The sender takes the arms by turns, or the receivers part between them."""
    channel, draft = _channel(compute), compute.draft
    sender, receiver = channel.threads()
    staged = private_buffer(compute, sender, sender)
    landed = channel.landing(receiver, sender)
    receivers = draft.choices.shuffled(sorted(channel.arrivals))

    def parted() -> None:
        first = receivers[: draft.choices.integer(1, len(receivers) - 1)]
        into = [landed, landed]
        if draft.may("pipe-into-two-buffers"):
            into[1] = channel.landing(receiver, sender)
        channel.send(staged)
        draft.emit(receiver, m.If(guards.test(draft, first), *map(channel.receiving, into)))
        for buffer, nodes in zip(into, (first, receivers[len(first) :]), strict=True):
            channel.consume(buffer, Counter({node: channel.arrivals[node] for node in nodes}))

    def alternating(test: m.Expr) -> None:
        draft.emit(sender, m.If(test, channel.sending(staged), channel.sending(staged)))
        channel.receive(landed)
        channel.consume(landed)

    if len(receivers) > 1 and not channel.by_name and draft.chance(0.6):
        return parted
    return partial(_by_turns, draft, alternating)


def _on_data(compute: Compute) -> Build:
    """Both ends test the same two elements, and so agree on whether there is a round."""
    channel, draft = _channel(compute), compute.draft
    sender, receiver = channel.threads()
    staged, landed = (private_buffer(compute, each, each) for each in (sender, receiver))
    landed.needed = most_overlapping(channel.net.pipes)
    flag_type = replace(compute.type, shape=(1, 1), dtype=DEFAULT_DTYPE)
    flags = [draft.private_buffer(flag_type, each, each) for each in sorted({sender, receiver})]

    def exchanged() -> None:
        channel.transfer(staged, landed)
        channel.consume(landed)

    def one_round() -> None:
        tile, names = movement.shared_source(draft, flags[0]), [draft.name("element") for _ in "ab"]
        rows = draft.choices.shuffled(range(m.TILE))
        for flag in flags:
            flag.tensor, slot, ready = flags[0].tensor, draft.name("slot"), draft.name("slot")
            reads = (
                m.Assign(name, op("raw_element_read", ready, row, 0))
                for name, row in zip(names, rows, strict=False)
            )
            loaded = copied(slot, flag.name, "reserve", tile)
            draft.emit(flag.producer, loaded, held(ready, flag.name, "wait", *reads))
        test = op(draft.choices.pick("<>"), *names)
        for thread, body in zip(THREADS, draft.collect(exchanged), strict=True):
            draft.emit(thread, *[m.If(test, body)] * bool(body))

    return one_round


def _after_own_blocks(compute: Compute) -> Build:
    """Some receivers have put a block of their own into the buffer, and so offer another slot."""
    draft = compute.draft
    unequal = "multicast-to-unequal-slots" in draft.policy
    channel = _channel(compute, *["multicast", "loopback"] * unequal)
    staged, landed = channel.buffers()
    landed.needed += 1
    # The receivers of one pipe must agree on the slot.
    pipes = draft.choices.shuffled(channel.net.pipes)
    early = [node for pipe in pipes[: (len(pipes) + 1) // 2] for node in m.receivers(pipe)]
    own = set(draft.choices.shuffled(early)[: (len(early) + 1) // 2] if unequal else early)

    def one_round() -> None:
        guards.on(draft, own, partial(movement.transfer, draft, [landed], "reserve"))
        channel.transfer(staged, landed)
        channel.consume(landed, channel.arrivals + Counter(own))

    return one_round


def _shared_block(compute: Compute) -> Build:
    """As a matmul spreads an operand: the sender loads the block that the others receive."""
    channel, draft = _channel(compute, "multicast", "multicast", "unicast"), compute.draft
    thread, active = draft.mover(READER), channel.sources.union(channel.arrivals)
    shared = private_buffer(compute, thread, COMPUTE)
    hops = [channel]
    if (idle := set(draft.nodes) - active) and draft.may("several-nets"):
        # One receiver hands the block on, before it is pushed.
        hops.append(Channel(compute, [unicast(min(channel.arrivals), min(idle))]))
        active.add(min(idle))

    def fill(block: str) -> Iterator[m.Statement]:
        loading = load(draft, shared, block)
        for hop in hops:
            first = loading if hop is channel else ()
            yield from hop.each("if_src", lambda pipe: (*first, m.Copy(block, pipe)))  # noqa: B023
            yield from hop.each("if_dst", lambda pipe: (m.Copy(pipe, block),))

    def one_round() -> None:
        item = m.Acquire(draft.name("slot"), shared.name, "reserve")
        body: m.Body = (m.With((item,), tuple(fill(item.name))),)
        if draft.may("explicit-release", 0.3):
            body = (item, *fill(item.name), m.Release(item.name, "push"))
        # Without a guard the other nodes push a block in vain, which a compiler may refuse.
        body = body if draft.chance(_UNGUARDED) else guards.around(draft, active, body)
        draft.emit(thread, *body)
        channel.consume(shared, Counter(active))

    return one_round


def _forwarded(compute: Compute) -> Build:
    """Each receiver passes its blocks on, as a rule back to where they came from."""
    draft = compute.draft
    there = _channel(compute, "unicast", "ring")
    anywhere = partial(draft.choices.pick, draft.nodes)
    onward = [
        unicast(pipe.first, anywhere() if draft.chance(0.3) else pipe.source)
        for pipe in there.net.pipes
    ]
    back = Channel(compute, onward)
    sender, receiver = there.threads()
    forwarder = READER + WRITER - sender
    staged, passing = there.staging(sender), private_buffer(compute, receiver, forwarder)
    landed = back.landing(sender, forwarder)
    count = draft.choices.pick((1, 2, 2, 3)) if "pipe-in-loop" in draft.policy else 1
    passing.needed = count

    def second_hop() -> None:
        draft.emit(forwarder, *back.each("if_src", partial(send, draft, passing)))
        back.receive(landed)
        back.consume(landed)

    def one_round() -> None:
        control.repeat(draft, count, partial(there.transfer, staged, passing))
        control.repeat(draft, count, second_hop)

    return one_round


def _posted_together(compute: Compute) -> Build:
    """A gather that offers all its slots before it waits for any."""
    draft = compute.draft
    pipes = topologies.draw(draft, draft.choices.pick(("gather", "gather", "all-to-all")))
    eager = "receive-finished-before-another" in draft.policy
    apart = not eager and "net-test" not in draft.policy.barred and draft.chance(0.4)
    groups = [[pipe] for pipe in pipes] if apart else [pipes]
    channels = [Channel(compute, group, by_name=True) for group in groups]
    sender, receiver = max(channels, key=lambda channel: channel.has_both_roles).threads()
    staged = private_buffer(compute, sender, sender)
    names = [name for channel in channels for name in channel.names]
    # Only blocks of one row are merged into one reservation.
    merged = compute.type.shape[0] == 1 and not eager and draft.chance(0.5)
    merged = merged and not draft.avoids("two-blocks-in-data-movement")
    buffers = [private_buffer(compute, receiver, COMPUTE) for _ in names[: 1 if merged else None]]
    buffers[0].needed = len(names) if merged else 1

    def one_round() -> None:
        for channel in channels:
            channel.send(staged)
        into = buffers * len(names) if merged else buffers
        items = [m.Acquire(draft.name("slot"), buffer.name, "reserve") for buffer in into]
        posts = [
            m.Copy(name, item.name, False, draft.name("tx"))
            for name, item in zip(names, items, strict=True)
        ]
        waits = [m.Await(post.handle) for post in posts if post.handle]
        pushes = [m.Release(item.name, "push") for item in items]
        if "omitted-push-beside-receive" in draft.policy:
            ends: list[m.Statement] = [*waits]
        elif eager or (apart and not merged):
            ends = [each for pair in zip(waits, pushes, strict=True) for each in pair]
        else:
            ends = [*draft.choices.shuffled(waits), *pushes]
        target, body = m.receivers(pipes[0]), (*items, *posts, *ends)
        if apart and "unnamed-net" not in draft.policy:
            tests: list[m.Expr] = [m.NetTest(channel.net.name, "is_dst") for channel in channels]
            draft.emit(receiver, m.If(chain_of("and", tests), body))
        else:
            draft.emit(receiver, *guards.around(draft, target, body))
        for buffer in buffers:
            channels[-1].consume(buffer, Counter(dict.fromkeys(target, buffer.needed)))

    return one_round


def _received_in_two_threads(compute: Compute) -> Build:
    draft = compute.draft
    channel = Channel(compute, topologies.draw(draft, "gather"), by_name=True)
    sender, _ = channel.threads()
    staged = private_buffer(compute, sender, sender)
    threads = [(READER, WRITER)[position % 2] for position in range(len(channel.names))]
    buffers = [private_buffer(compute, thread, COMPUTE) for thread in threads]

    def one_round() -> None:
        channel.send(staged)
        for name, buffer in zip(channel.names, buffers, strict=True):
            body = receive(draft, buffer, name)
            draft.emit(buffer.producer, *guards.around(draft, channel.arrivals, body))
        for buffer in buffers:
            channel.consume(buffer, Counter(set(channel.arrivals)))

    return one_round


def _beside_idle_pipe(compute: Compute) -> Build:
    """The net has a pipe that nothing is copied through, and that its tests must still count."""
    draft = compute.draft
    source, destination = draft.choices.shuffled(draft.nodes)[:2]
    pipes = [unicast(source, destination), unicast(destination, source)]
    channel = Channel(compute, pipes[:1], by_name=True)
    draft.nets[-1] = m.Net(channel.net.name, tuple(pipes))
    exchange = plain(compute, channel)

    def one_round() -> None:
        exchange()
        work_by_role(compute)

    return one_round


def _crowded(compute: Compute) -> Build:
    """Many nets, or many pipes from one node. A node has 16 semaphores to count both with."""
    draft, choices = compute.draft, compute.draft.choices
    hub, *others = nodes = choices.shuffled(draft.nodes)
    if "over-semaphore-budget" in draft.policy:
        nets = SEMAPHORES + 1
    elif "many-nets" in draft.policy:
        nets = choices.pick(_NET_COUNTS)
    else:
        nets = choices.integer(-(-SEMAPHORES // len(nodes)), 8)
    spokes = max(SEMAPHORES + choices.integer(0, 1) - nets, 1)
    groups: list[list[m.Pipe]] = [[] for _ in range(nets)]
    for spoke in range(spokes if "semaphore-limit" in draft.policy else 1):
        turn, net = divmod(spoke, nets)
        groups[net].append(unicast(hub, nodes[(turn + net + 1) % len(nodes)]))
    for net, group in enumerate(groups):
        source = others[net % len(others)]
        group += [unicast(source, choices.pick(nodes))] * (not group)
    channels = [Channel(compute, group) for group in choices.shuffled(groups)]
    sender = WRITER if "single-body" in draft.policy else choices.pick((READER, WRITER))
    staged = private_buffer(compute, sender, sender)
    landed = private_buffer(compute, READER + WRITER - sender, COMPUTE)
    landed.needed = most_overlapping([pipe for group in groups for pipe in group])

    def one_round() -> None:
        for channel in channels:
            channel.transfer(staged, landed)
        channels[-1].consume(landed, sum((each.arrivals for each in channels), Counter()))

    return one_round


_SCHEMES: dict[str, Callable[[Compute], Build]] = {
    "pipe-on-data": _on_data,
    "pipe-received-in-rounds": _in_rounds,
    "pipe-received-in-both-arms": _round_in_both_arms,
    "net-received-in-two-threads": _received_in_two_threads,
    "tested-net-with-idle-pipe": _beside_idle_pipe,
    "reserved-block-sent-after-wait": plain,
    "sent-block-with-omitted-push": plain,
    "many-nets": _crowded,
    "semaphore-limit": _crowded,
    "uneven-slots": _after_own_blocks,
    "receives-posted-together": _posted_together,
    "pipe-in-both-arms": _one_end_in_both_arms,
    "pipe-at-several-sites": _sends_written_out,
    "forwarded-block": _forwarded,
    "block-loaded-or-received": _shared_block,
}
