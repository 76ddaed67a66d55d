"""Runs a kernel by the language's rules: every thread of every node, until all end or block.

Buffers have one producer and one consumer, so the order in which threads take turns cannot change
the result.
"""

from collections.abc import Sequence
from itertools import product
from math import prod

from ttfuzz.reference.kernel.analysis.outline import Event, Outline
from ttfuzz.reference.kernel.analysis.queries import reserved_blocks_read
from ttfuzz.reference.kernel.execution.ordering import ClocksNeeded
from ttfuzz.reference.kernel.execution.queues import Queue
from ttfuzz.reference.kernel.execution.run import Peek, Rules, Run
from ttfuzz.reference.kernel.execution.tensors import TensorState
from ttfuzz.reference.kernel.execution.threads import RunningThread
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.errors import Undefined, Unsupported


def execute(outlines: Sequence[Outline], peek: Peek, rules: Rules) -> Run:
    try:
        return _to_its_end(_start(outlines, peek, rules), outlines, keeps_clocks=False)
    except ClocksNeeded:
        return _to_its_end(_start(outlines, peek, rules), outlines, keeps_clocks=True)


def _start(outlines: Sequence[Outline], peek: Peek, rules: Rules) -> Run:
    kernel = outlines[0].kernel
    ends = {(block.buffer.name, block.side) for o in outlines for block in o.blocks}
    scratch = {
        block.buffer.name
        for each in outlines
        for block in reserved_blocks_read(each)
        if (block.buffer.name, "wait") not in ends
    }
    nodes = kernel.nodes
    queues = {
        (node, buffer.name): Queue(buffer, dtype, rules.merging, buffer.name in scratch)
        for buffer, dtype in zip(kernel.buffers, map(kernel.dtype_of, kernel.buffers), strict=True)
        for node in nodes
    }
    run = Run(kernel, _tensors(outlines, bounded=not rules.draft), queues, peek, rules)
    if rules.draft:
        run.open_ends = {
            name: side
            for name, side in ends
            if {(name, "wait"), (name, "reserve")} - ends and name not in scratch
        }
    # What is sure to be too much is refused at once.
    acquisitions = (event for each in outlines for event in each.of("acquire", "load", "save"))
    run.statements = len(nodes) * sum(map(_sure_trips, acquisitions))
    run.check_work()
    run.statements = 0
    return run


def _tensors(outlines: Sequence[Outline], bounded: bool) -> dict[str, TensorState]:
    """The names of a tensor that is passed twice have one state."""
    tensors = outlines[0].kernel.tensors
    firsts = {t.name: at if t.same_as is None else t.same_as for at, t in enumerate(tensors)}
    saves = (event.statement for each in outlines for event in each.of("save"))
    outputs = {firsts[tiles.tensor] for save in saves for tiles in tree.slices(save)}
    states = {at: TensorState(at, tensors[at], bounded, at in outputs) for at in firsts.values()}
    return {name: states[at] for name, at in firsts.items()}


def _sure_trips(event: Event) -> int:
    """How often each node comes to it, if loops over constants are all that lie around it."""
    return prod([region.trips or 0 for region in event.path])


def _to_its_end(run: Run, outlines: Sequence[Outline], keeps_clocks: bool) -> Run:
    places, stuck = product(run.kernel.nodes, outlines), run.stuck
    threads = {(n, o.thread.name): RunningThread(run, n, o, keeps_clocks) for n, o in places}
    running = {key: thread.steps() for key, thread in threads.items()}
    moved = True
    try:
        while moved:
            moved = False
            for key, steps in list(running.items()):
                if key not in stuck or stuck[key].until():
                    moved = True
                    if blocked := next(steps, None):
                        stuck[key] = blocked
                    else:
                        del running[key]
                        stuck.pop(key, None)
    except (Undefined, Unsupported) as error:
        error.site = threads[key].site()
        raise
    return run
