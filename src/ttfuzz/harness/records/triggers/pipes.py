"""Triggers in the use of pipes."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import combinations, pairwise

from ttfuzz.harness.records.triggers.table import trigger
from ttfuzz.reference.kernel.analysis.outline import Block, Event, Outline, exclusive, within
from ttfuzz.reference.kernel.analysis.pipe_sites import SEMAPHORES, pipes_of, sites
from ttfuzz.reference.kernel.execution.run import Run
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree


def _receives_on_one_pipe(outlines: Sequence[Outline]) -> Iterator[tuple[Event, Event]]:
    for places in sites(outlines, "receive").values():
        yield from combinations((place.copy for place in places), 2)


def _has_no_release(block: Block) -> bool:
    return not block.in_with and not any(isinstance(e.statement, m.Release) for e in block.events)


def _tested_nets(outlines: Sequence[Outline]) -> set[str]:
    tests = (value.expr for outline in outlines for value in outline.values)
    return {test.net for test in tests if isinstance(test, m.NetTest)}


def _called_nets(outlines: Sequence[Outline]) -> set[str]:
    calls = (event.statement for outline in outlines for event in outline.of("pipes"))
    return {call.net for call in calls if isinstance(call, m.OnPipes)}


@trigger("kernel", "pipe")
def pipe_received_in_rounds(outlines: Sequence[Outline]) -> bool:
    return any(not exclusive(a.path, b.path) for a, b in _receives_on_one_pipe(outlines))


@trigger("kernel", "pipe pipe-in-loop")
def pipe_received_in_both_arms(outlines: Sequence[Outline]) -> bool:
    """Of an `if` that one node may leave by either arm."""
    for one, other in _receives_on_one_pipe(outlines):
        if exclusive(one.path, other.path):
            branch = next(a for a, b in zip(one.path, other.path, strict=False) if a is not b)
            if any(value.op == "index" for value in branch.opening.value.graph()):
                return True
    return False


@trigger("kernel")
def over_semaphore_budget(outlines: Sequence[Outline]) -> bool:
    return len(outlines[0].kernel.nets) > SEMAPHORES


@trigger("run", "pipe uneven-slots")
def multicast_to_unequal_slots(run: Run) -> bool:
    return run.unequal_slots


@trigger("run", "pipe receives-posted-together")
def receive_finished_before_another(run: Run) -> bool:
    return run.receive_overtaken


@trigger("kernel", "pipe")
def net_received_in_two_threads(outlines: Sequence[Outline]) -> bool:
    threads: dict[str, set[Outline]] = defaultdict(set)
    for (net, _), places in sites(outlines, "receive").items():
        threads[net].update(place.outline for place in places)
    return any(len(each) > 1 for each in threads.values())


@trigger("thread", "pipe")
def reserved_block_sent_after_wait(outline: Outline) -> bool:
    return any(
        (block.buffer, block.side) == (send.target.buffer, "wait")
        and block.at < send.at
        and within(send.path, block.path)
        for send in outline.of("send")
        if send.target.side == "reserve"
        for block in outline.blocks
    )


@trigger("thread", "pipe")
def sent_block_with_omitted_push(outline: Outline) -> bool:
    sent = (send.target for send in outline.of("send"))
    return any(block.side == "reserve" and _has_no_release(block) for block in sent)


@trigger("thread", "pipe receives-posted-together")
def omitted_push_beside_receive(outline: Outline) -> bool:
    """The compiler puts it after the block's own wait, and so before the other's."""
    pairs = (pair for pair in pairwise(outline.events) if pair[0].kind == pair[1].kind == "receive")
    return any(_has_no_release(receive.target) for pair in pairs for receive in pair)


@trigger("run")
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


@trigger("thread", "pipe net-test")
def negated_net_test(outline: Outline) -> bool:
    negated = (part for value in outline.values if value.op == "not" for part in value.graph())
    return any(part.op == "net-test" for part in negated)


@trigger("kernel", "pipe pipe-outside-callback several-nets")
def unnamed_net(outlines: Sequence[Outline]) -> bool:
    """Threads name only its pipes, and there is another net."""
    nets = {net.name for net in outlines[0].kernel.nets}
    return len(nets) > 1 and bool(nets - _tested_nets(outlines) - _called_nets(outlines))


@trigger("kernel", "pipe")
def tested_net_with_idle_pipe(outlines: Sequence[Outline]) -> bool:
    kernel = outlines[0].kernel
    if not kernel.nets:
        return False
    copies = (copy for outline in outlines for copy in outline.of("send", "receive"))
    used = {pipe for copy in copies for pipe in pipes_of(kernel, copy)}
    tested = (net for net in kernel.nets if net.name in _tested_nets(outlines))
    return any(0 < sum(name == net.name for name, _ in used) < len(net.pipes) for net in tested)
