"""Triggers in the use of pipes."""

from collections.abc import Iterator
from itertools import combinations, pairwise

from ttfuzz.harness.records.triggers.table import trigger
from ttfuzz.reference.kernel.analysis.outline import Event, Outline, exclusive, within
from ttfuzz.reference.kernel.analysis.pipe_sites import (
    SEMAPHORES,
    called_nets,
    net_tests,
    pipes_of,
    sites,
)
from ttfuzz.reference.kernel.execution.run import Run
from ttfuzz.reference.kernel.features.scopes import DECLARED, PIPED, PIPED_THREAD
from ttfuzz.reference.kernel.features.table import RUN, Outlines
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree


def _receives_on_one_pipe(outlines: Outlines) -> Iterator[tuple[Event, Event]]:
    for places in sites(outlines, "receive").values():
        yield from combinations(places, 2)


def _tested_nets(outlines: Outlines) -> set[str]:
    return {test.net for test in net_tests(outlines)}


@trigger(PIPED, aim="pipe")
def pipe_received_in_rounds(outlines: Outlines) -> bool:
    return any(not exclusive(a.path, b.path) for a, b in _receives_on_one_pipe(outlines))


@trigger(PIPED, aim="pipe pipe-in-loop")
def pipe_received_in_both_arms(outlines: Outlines) -> bool:
    """Of an `if` that one node may leave by either arm."""
    for one, other in _receives_on_one_pipe(outlines):
        if exclusive(one.path, other.path):
            branch = next(a for a, b in zip(one.path, other.path, strict=False) if a is not b)
            if "index" in branch.opening.value.ops:
                return True
    return False


@trigger(DECLARED, share=2, needs="pipe many-nets")
def over_semaphore_budget(kernel: m.Kernel) -> bool:
    return len(kernel.nets) > SEMAPHORES


@trigger(RUN, aim="pipe uneven-slots")
def multicast_to_unequal_slots(run: Run) -> bool:
    return run.unequal_slots


@trigger(RUN, aim="pipe receives-posted-together")
def receive_finished_before_another(run: Run) -> bool:
    return run.receive_overtaken


@trigger(PIPED, aim="pipe")
def net_received_in_two_threads(outlines: Outlines) -> bool:
    nets = [{net for e in o.of("receive") for net, _ in pipes_of(o.kernel, e)} for o in outlines]
    return any(one & other for one, other in combinations(nets, 2))


@trigger(PIPED_THREAD, aim="pipe")
def reserved_block_sent_after_wait(outline: Outline) -> bool:
    return any(
        (block.buffer, block.side) == (send.target.buffer, "wait")
        and block.at < send.at
        and within(send.path, block.path)
        for send in outline.of("send")
        if send.target.side == "reserve"
        for block in outline.blocks
    )


@trigger(PIPED_THREAD, aim="pipe")
def sent_block_with_omitted_push(outline: Outline) -> bool:
    sent = (send.target for send in outline.of("send"))
    return any(block.side == "reserve" and block.omits_release for block in sent)


@trigger(PIPED_THREAD, aim="pipe receives-posted-together")
def omitted_push_beside_receive(outline: Outline) -> bool:
    """The compiler puts it after the block's own wait, and so before the other's."""
    pairs = (pair for pair in pairwise(outline.events) if pair[0].kind == pair[1].kind == "receive")
    return any(receive.target.omits_release for pair in pairs for receive in pair)


@trigger(RUN, helpful="illegal:pipe-deadlock")
def roundabout_pipe_deadlock(run: Run) -> bool:
    """Any but the plainest, where one thread has both ends of a net and stops at the first."""
    stopped = {(node, thread, blocked.net) for (node, thread), blocked in run.stuck.items()}
    for net in run.kernel.nets if stopped else ():
        users = [
            thread.name
            for thread in run.kernel.threads
            if any(
                isinstance(s, m.OnPipes) and s.net == net.name for s in tree.statements(thread.body)
            )
        ]
        active = (node for node in run.kernel.nodes if m.passes(net, "is_active", node))
        is_plain = len(users) == 1 and net.name not in run.working_nets
        if is_plain and all((node, users[0], net.name) in stopped for node in active):
            return False
    return any(net for *_, net in stopped)


@trigger(PIPED_THREAD, aim="pipe net-test")
def negated_net_test(outline: Outline) -> bool:
    return any("net-test" in value.ops for value in outline.applying("not"))


@trigger(PIPED, aim="pipe pipe-outside-callback several-nets")
def unnamed_net(outlines: Outlines) -> bool:
    """Threads name only its pipes, and there is another net."""
    nets = {net.name for net in outlines[0].kernel.nets}
    return len(nets) > 1 and bool(nets - _tested_nets(outlines) - called_nets(outlines))


@trigger(PIPED, aim="pipe")
def tested_net_with_idle_pipe(outlines: Outlines) -> bool:
    kernel = outlines[0].kernel
    copies = (copy for outline in outlines for copy in outline.of("send", "receive"))
    used = {pipe for copy in copies for pipe in pipes_of(kernel, copy)}
    tested = (net for net in kernel.nets if net.name in _tested_nets(outlines))
    return any(0 < sum(name == net.name for name, _ in used) < len(net.pipes) for net in tested)
