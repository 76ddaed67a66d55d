"""Which kernels a compiler must reject, and which it may. No rule here depends on a version."""

from collections.abc import Sequence
from itertools import pairwise

from ttfuzz.reference.kernel.analysis.outline import Block, Outline
from ttfuzz.reference.kernel.analysis.pipe_sites import sites
from ttfuzz.reference.kernel.analysis.proofs import times
from ttfuzz.reference.kernel.execution.run import Run
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.errors import Site

# What each illegal kernel does.
VIOLATIONS = {
    "two-consumers": "two threads wait on one buffer",
    "two-producers": "two threads reserve one buffer",
    "double-release": "a block is released twice",
    "wrong-release-kind": "a waited block is pushed, or a reserved block is popped",
    "write-after-release": "a block is written after its release",
    "read-after-release": "a block is read after its release",
    "read-after-partial-pop": (
        "a block is read after part of it was popped and its buffer was acquired again"
    ),
    "release-before-copy-ends": "a block is released before its copy is waited",
    "wait-without-producer": "a thread waits on a buffer that no thread fills",
    "bystander-waits": "a node that no pipe reaches waits on the buffer that the pipes fill",
    "more-waits-than-pushes": "a buffer is provably waited on more often than it is pushed",
    "more-pushes-than-fit": "a buffer is provably pushed more often than its pops make room for",
    "thread-blocks-itself": "a thread waits for a block, or for room, that only it can provide",
    "run-exceeds-capacity": "a run of acquisitions holds more blocks than the buffer has",
    "copy-between-dtypes": "a copy's two ends have different dtypes",
    "pipe-count-mismatch": "a pipe has more sends than receives, or more receives than sends",
    "pipe-deadlock": "the two ends of a pipe can never both be reached",
    "pipe-end-on-wrong-node": "a node copies to or from a pipe that has no such end there",
    "pipe-between-unlike-blocks": "the blocks at the two ends of a pipe differ in size or dtype",
}
# Whether these hang depends on how a compiler builds pipes and frees blocks, so it has to be seen.
SEEN_HANGS = (
    "pipe-count-mismatch",
    "pipe-deadlock",
    "more-pushes-than-fit",
    "thread-blocks-itself",
)


def violation(outlines: Sequence[Outline], run: Run) -> str:
    """The rule that the run broke, or "". A deadlock counts only if a compiler can prove it."""
    if run.violations:
        return run.violations[0]
    for (node, thread), blocked in run.stuck.items():
        if not (queue := blocked.queue):
            continue
        blocks = [(o, b) for o in outlines for b in o.blocks if b.buffer == queue.buffer]
        own = [b for o, b in blocks if o.thread.name == thread and b.side == blocked.side]
        if len(queue.held[blocked.side or "wait"]) == queue.buffer.blocks and _is_run(own):
            return "run-exceeds-capacity"
        if blocked.side != "wait":
            continue
        producers = [(o, b) for o, b in blocks if b.side == "reserve"]
        if not producers:
            return "wait-without-producer"
        if any((node, o.thread.name) in run.stuck for o, _ in producers):
            continue
        if not queue.pushed and all(b.path and b.path[-1].kind == "if_dst" for _, b in producers):
            return "bystander-waits"
    peers = {peer for blocked in run.stuck.values() for peer in blocked.peers}
    if peers and not any(value.op == "raw_element_read" for o in outlines for value in o.values):
        all_wait = peers <= {node for node, _ in run.stuck}
        # A net that lacks one of its ends is in no cycle, whatever else its nodes wait for.
        ends = ({net for net, _ in sites(outlines, kind)} for kind in ("send", "receive"))
        paired = set.intersection(*ends)
        is_cycle = all_wait and any(each.net in paired for each in run.stuck.values())
        return "pipe-deadlock" if is_cycle else "pipe-count-mismatch"
    return next(filter(None, (_miscount(outlines, run, *key) for key in run.stuck)), "")


def _miscount(outlines: Sequence[Outline], run: Run, node: m.Node, thread: str) -> str:
    """The rule that stops this thread, if the counts of that one buffer prove it."""
    queue, side = run.stuck[node, thread].queue, run.stuck[node, thread].side
    if not (queue and side):
        return ""
    totals, partners, is_partial = {"wait": 0, "reserve": 0}, set(), False
    for outline in outlines:
        for block in (block for block in outline.blocks if block.buffer == queue.buffer):
            if (count := times(run.kernel, block.path, node)) is None:
                return ""
            totals[block.side] += count
            is_partial |= any(event.released_tiles for event in block.events)
            if count and block.side != side and (node, outline.thread.name) in run.stuck:
                partners.add(outline.thread.name)
    excess = "more-waits-than-pushes" if side == "wait" else "more-pushes-than-fit"
    left_over = totals["reserve"] - totals["wait"]
    if not is_partial and (left_over < 0 if side == "wait" else left_over > queue.buffer.blocks):
        return excess
    # The two sides of a buffer run on different processors in compute, so it may yet get through.
    is_serial = any(o.thread.name == thread and not o.computes for o in outlines)
    if (is_serial and partners == {thread}) or len(queue.held[side]) == queue.buffer.blocks:
        return "thread-blocks-itself"
    return "" if partners else excess


def has_no_pipe_cycle(outlines: Sequence[Outline], run: Run) -> bool:
    """For certain: every copy on a pipe was carried out, and every thread came to its end."""
    copies = (copy for outline in outlines for copy in outline.of("send", "receive"))
    return not run.stuck and all(id(copy.statement) in run.pipe_copies for copy in copies)


def telling_wait(run: Run) -> Site | None:
    """Where a deadlock starts: at a thread that waits for one that has ended, if there is one."""

    def waits_in_vain(node: tuple[int, int], thread: str) -> bool:
        blocked = run.stuck[node, thread]
        if not blocked.queue:
            return not {other for other, _ in run.stuck}.issuperset(blocked.peers)
        others = blocked.queue.threads["reserve" if blocked.side == "wait" else "wait"]
        return bool(others) and all((node, other) not in run.stuck for other in others)

    if not run.stuck:
        return None
    node, thread = max(run.stuck, key=lambda key: waits_in_vain(*key))
    return Site(node, thread, run.stuck[node, thread].line)


def _is_run(blocks: list[Block]) -> bool:
    adjacent = all(later.at == earlier.at + 1 for earlier, later in pairwise(blocks))
    return adjacent and len(blocks) > blocks[0].buffer.blocks and blocks[0].type.shape[0] == 1
