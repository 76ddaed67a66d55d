"""Runs a dump of the ttl dialect: every thread on every node, on the reference's inputs."""

from collections.abc import Iterator, Sequence
from math import prod

import numpy as np

from ttfuzz.harness.compilers.dumps import Dump, Operation
from ttfuzz.harness.targets.kernel.explaining.ir import syntax
from ttfuzz.harness.targets.kernel.explaining.ir.queues import Queue
from ttfuzz.harness.targets.kernel.explaining.ir.rules import BrokenError, Rules, UnsureError
from ttfuzz.harness.targets.kernel.explaining.ir.threads import Chip, Thread
from ttfuzz.harness.targets.kernel.explaining.ir.transfers import Blocked, Pipe, Slice, Tensor
from ttfuzz.oracles.chips import Node
from ttfuzz.reference.kernel.execution.run import Run
from ttfuzz.reference.kernel.language.model import Net


def run(
    dump: Dump, rules: Rules, grid: tuple[int, int], tensors: list[Tensor]
) -> dict[tuple[Node, int], Queue]:
    """Fills the tensors, and gives the buffers that each node has used, by their index.

    Raises BrokenError and UnsureError.
    """
    try:
        if rules.listed_buffers:
            _check_listed(dump)
        pipes = set(map(Pipe.of, dump.module.named("ttl.create_pipe")))
        waited = _waited_on(dump)
        sizes = {n: size for n, size in capacities(dump).items() if n in waited}
        is_wormhole = "wormhole" in dump.module.attributes.get("ttl.target_arch", "")
        chip = Chip(rules, pipes, sizes, "wormhole" if is_wormhole else "blackhole")
        threads = {
            Thread(function, (x, y), chip).run(_arguments(function, tensors)): function
            for x, y in np.ndindex(grid)
            for function in dump.threads
        }
        with np.errstate(all="ignore"):
            _schedule(threads)
    except (ArithmeticError, AttributeError, LookupError, TypeError, ValueError) as error:
        raise UnsureError(f"an operation of unforeseen form: {error!r}") from error
    return chip.queues


def check_traffic(dump: Dump, queues: dict[tuple[Node, int], Queue], source: Run) -> None:
    """While releases may be left out no buffer fills up, and no count is known at the end.

    So a thread that takes a wrong turn would only be seen to after the pass that adds them. This
    goes by node, since a compiler may number the buffers as it likes.
    """
    binds = dump.module.named("ttl.bind_cb")
    own = (op for op in binds if "ttl.compiler_allocated" not in op.attributes)
    declared = {syntax.attribute(op, "cb_index") for op in own}
    for node in source.kernel.nodes:
        here = [queue for (at, index), queue in queues.items() if at == node and index in declared]
        due = [queue for (at, _), queue in source.queues.items() if at == node]
        waits = [q.consumer for q in here], sum(q.acquired["wait"] for q in due)
        reserves = [q.producer for q in here], sum(q.acquired["reserve"] for q in due)
        for verb, (sides, expected) in (("waits for", waits), ("reserves", reserves)):
            if (count := sum(side.acquired for side in sides)) != expected:
                text = f"{verb} {count} tiles on node {node}, where the source {verb} {expected}"
                raise BrokenError(text)
        least = min((queue.capacity for queue in due), default=0)
        if small := next((queue for queue in here if 0 < queue.capacity < least), None):
            raise BrokenError(f"makes buffer {small.index} smaller than any that is declared")


def check_nets(dump: Dump, nets: Sequence[Net]) -> None:
    """Pipes with one number share their signals, and so must be of one net of the source."""
    pipes = {op: Pipe.of(op) for op in dump.module.named("ttl.create_pipe")}
    for number in {pipe.net for pipe in pipes.values()}:
        alike = {op: pipe for op, pipe in pipes.items() if pipe.net == number}
        if not any(all(pipe.is_of(net) for pipe in alike.values()) for net in nets):
            raise BrokenError(f"gives the number {number} to pipes of different nets", *alike)


def capacities(dump: Dump) -> dict[int, int]:
    """In pages, by index. The module's list of hidden buffers, if any, has the last word."""
    pages: dict[int, int] = {}
    for op in dump.module.named("ttl.bind_cb"):
        index = syntax.attribute(op, "cb_index")
        size = prod(syntax.shape(op.types[0])) * syntax.attribute(op, "block_count")
        pages[index] = max(size, pages.get(index, 0))
    return pages | _hidden_buffers(dump)


def _hidden_buffers(dump: Dump) -> dict[int, int]:
    entries = syntax.dictionaries(dump.module.attributes.get("ttl.compiler_allocated_dfbs", ""))
    return {each["dfb_index"]: each["block_count"] * each["num_tiles"] for each in entries}


def _check_listed(dump: Dump) -> None:
    for op in (op for op in dump.module.walk() if "ttl.compiler_allocated" in op.attributes):
        if (index := syntax.attribute(op, "cb_index")) not in _hidden_buffers(dump):
            raise BrokenError(f"does not list its hidden buffer {index} for the runner", op)


def _waited_on(dump: Dump) -> set[int]:
    waits = {op.operands[:1] for op in dump.module.named("ttl.cb_wait")}
    return {syntax.attribute(op, "cb_index") for op in dump.module.walk() if op.results in waits}


def _arguments(function: Operation, tensors: list[Tensor]) -> list[Slice]:
    positions = syntax.numbers(function.attributes["ttl.crta_indices"])
    arguments = []
    for position, type_ in zip(positions, function.blocks[0].types, strict=True):
        expected, (tile, form) = tensors[position].expected, syntax.tile_type(type_)
        if 1 in expected.before.shape[1:]:
            raise UnsureError("a tensor in row-major layout")
        if (tile, form.name) != (expected.before.shape[1:], expected.dtype):
            said, real = ("x".join(map(str, s)) for s in (tile, expected.before.shape[1:]))
            text = f"gives `{expected.name}` {said} tiles of {form.name}"
            raise BrokenError(f"{text}, where it has {real} tiles of {expected.dtype}", function)
        arguments.append(Slice(tensors[position], syntax.shape(type_), []))
    return arguments


def _schedule(threads: dict[Iterator[Blocked], Operation]) -> None:
    """Each thread runs for as long as it can."""
    waiting = {thread: blocked for thread in threads if (blocked := next(thread, None))}
    while waiting:
        ready = [thread for thread, blocked in waiting.items() if blocked.until()]
        for thread in ready:
            step: Blocked | None = waiting[thread]
            while step and step.until():
                step = next(thread, None)
            if step:
                waiting[thread] = step
            else:
                del waiting[thread]
        if not ready:
            _supply_a_push(waiting, threads)


def _supply_a_push(
    waiting: dict[Iterator[Blocked], Blocked], threads: dict[Iterator[Blocked], Operation]
) -> None:
    """Of the blocks that are waited for, let go the one whose producer is most surely done."""
    offers, running = [], {threads[thread] for thread in waiting}
    for thread, (_, _, queue, pages) in waiting.items():
        if queue and queue.can_grant(pages):
            producer = queue.producer
            is_full = all(page in queue.contents for page in pages)
            is_done = producer.thread is threads[thread] or producer.thread not in running
            moves_data = "noc" in str(producer.thread and producer.thread.attributes)
            sureness = is_full, is_done, moves_data, producer.newest > pages[0]
            offers.append((sureness, queue, pages))
    if not offers:
        stuck = dict.fromkeys(blocked.op for blocked in waiting.values())
        names = dict.fromkeys(
            f"`{syntax.name_of(threads[thread])}` in {blocked.op.name}"
            for thread, blocked in waiting.items()
        )
        raise BrokenError(f"hangs, with {' and '.join(names)}", *stuck)
    _, queue, pages = max(offers, key=lambda offer: offer[0])
    queue.granted = pages.stop
