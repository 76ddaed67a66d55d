"""Triggers in the use of pipes."""

from collections.abc import Iterator
from itertools import combinations, pairwise

from ttfuzz.harness.records.triggers.table import entry, trigger
from ttfuzz.reference.kernel.analysis.outline import Outline, Path, exclusive, within
from ttfuzz.reference.kernel.analysis.pipe_sites import (
    SEMAPHORES,
    called_nets,
    net_tests,
    pipes_of,
    sites,
)
from ttfuzz.reference.kernel.execution.run import Run
from ttfuzz.reference.kernel.features.scopes import DECLARED, PIPED, PIPED_THREAD, events, values
from ttfuzz.reference.kernel.features.table import RUN, Outlines
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree


def _tested_nets(outlines: Outlines) -> set[str]:
    return {test.net for test in net_tests(outlines)}


def _receives_on_one_pipe(outlines: Outlines) -> Iterator[tuple[Path, Path]]:
    for places in sites(outlines, "receive").values():
        yield from combinations([place.path for place in places], 2)


def _may_take_either(paths: tuple[Path, Path]) -> bool:
    """Whether they are the arms of an `if` that one node may leave by either."""
    branches = (one.opening for one, other in zip(*paths, strict=False) if one is not other)
    return exclusive(*paths) and bool({"index", "raw_element_read"} & next(branches).value.ops)


def _copies_written_out(outlines: Outlines) -> int:
    """A callback's copies count once for each pipe."""
    return sum(map(len, (*sites(outlines, "send").values(), *sites(outlines, "receive").values())))


_TWO_RECEIVES = PIPED.each(_receives_on_one_pipe)

# fmt: off
entry("pipe-received-in-rounds", _TWO_RECEIVES, lambda paths: not exclusive(*paths), aim="pipe")
entry("pipe-received-in-both-arms", _TWO_RECEIVES, _may_take_either, aim="pipe pipe-in-loop")
entry("over-semaphore-budget", DECLARED, lambda kernel: len(kernel.nets) > SEMAPHORES,
      share=2, needs="pipe many-nets")
entry("forty-pipe-copies-in-thread", PIPED_THREAD, lambda one: _copies_written_out([one]) >= 40)
entry("two-hundred-pipe-copies", PIPED, lambda outlines: _copies_written_out(outlines) >= 200)
entry("multicast-to-unequal-slots", RUN, lambda run: run.unequal_slots, aim="pipe uneven-slots")
entry("receive-finished-before-another", RUN, lambda run: run.receive_overtaken,
      aim="pipe receives-posted-together")
# fmt: on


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


entry("sent-block-with-omitted-push", events("send"),
      lambda e: e.target.side == "reserve" and e.target.omits_release, aim="pipe")  # fmt: skip


@trigger(PIPED_THREAD, aim="pipe receives-posted-together")
def omitted_push_beside_receive(outline: Outline) -> bool:
    """Or one in a region, which is erased. The compiler's own comes before the other's wait."""
    pairs = (pair for pair in pairwise(outline.events) if pair[0].kind == pair[1].kind == "receive")
    blocks = (receive.target for pair in pairs for receive in pair)
    return any(b.omits_release or any(r.path != b.path for r in b.releases) for b in blocks)


@trigger(PIPED_THREAD)
def receive_handle_through_region(outline: Outline) -> bool:
    waited = (event.value for event in outline.of("await"))
    renamed = (event for event in outline.of("assign") if event.value.op == "receive")
    return any(value.op == "if-merge" and "receive" in value.ops for value in waited) or any(
        region.kind != "for" for event in renamed for region in event.path[len(event.value.path) :]
    )


@trigger(RUN, helpful="illegal:pipe-deadlock")
def roundabout_pipe_deadlock(run: Run) -> bool:
    """Any but the plainest, where one thread has both ends of a net and stops at the first."""

    def calls(net: m.Net, body: m.Body) -> int:
        return sum(isinstance(s, m.OnPipes) and s.net == net.name for s in tree.statements(body))

    def has_one_guard(net: m.Net, body: m.Body) -> bool:
        branches = (each for each in tree.statements(body) if isinstance(each, m.If))
        arms = (arm for each in branches for arm in tree.bodies(each))
        return all(calls(net, arm) in (0, calls(net, body)) for arm in arms)

    stopped = {(node, thread, blocked.net) for (node, thread), blocked in run.stuck.items()}
    for net in run.kernel.nets if stopped else ():
        users = [thread for thread in run.kernel.threads if calls(net, thread.body)]
        active = (node for node in run.kernel.nodes if m.passes(net, "is_active", node))
        is_plain = len(users) == 1 and has_one_guard(net, users[0].body)
        is_plain &= net.name not in run.working_nets
        if is_plain and all((node, users[0].name, net.name) in stopped for node in active):
            return False
    return any(net for *_, net in stopped)


entry("negated-net-test", values("not"), lambda value: "net-test" in value.ops, aim="pipe net-test")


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


@trigger(PIPED_THREAD)
def receive_inside_callback(outline: Outline) -> bool:
    """In that of another net, whose body is written out for each of several pipes."""
    nets = outline.kernel.nets_by_name()
    for receive in outline.of("receive"):
        calls = [r.statement for r in receive.path if isinstance(r.statement, m.OnPipes)]
        if any(len(nets[call.net].pipes) > 1 for call in calls[:-1]):
            return True
    return False
