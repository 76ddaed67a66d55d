"""Triggers in how blocks are held and released."""

from collections import Counter

from ttfuzz.harness.records.triggers.table import entry, trigger
from ttfuzz.reference.kernel.analysis.outline import Outline, Path, Value, covers_every_way
from ttfuzz.reference.kernel.analysis.queries import (
    FEWEST_REGISTERS,
    handles_reused_in_branch,
    in_two_threads,
    overlapping,
)
from ttfuzz.reference.kernel.features.scopes import CONFIGURED, HOLDING, KERNEL, THREAD, threads
from ttfuzz.reference.kernel.features.table import RUN, Outlines
from ttfuzz.reference.kernel.language.operations import MATMULS
from ttfuzz.reference.kernel.rules import capacity


@trigger(HOLDING, share=12, aim="held-blocks op:sub")
def operation_on_held_blocks(outline: Outline) -> bool:
    """`+`, `-` or `*` straight on two blocks that lie at different depths in their buffers."""
    depth = Counter(newer for older, newer in overlapping(outline) if older.path == newer.path)
    for value in outline.applying("add", "sub", "mul"):
        # A carried value, or a matmul that is not fused, lies at the front of a hidden buffer.
        hidden = ("loop-merge", *(() if value.op == "add" else MATMULS))
        in_buffers = [arg for arg in value.args if arg.block or arg.op in hidden]
        if len({depth[arg.block] if arg.block else 0 for arg in in_buffers}) == 2:
            return True
    return False


entry("held-blocks-straddle-end", RUN, lambda run: 0 in run.pages_behind_held_blocks,
      aim="held-blocks for")  # fmt: skip


@trigger(HOLDING, aim="held-blocks explicit-release omitted-release")
def mixed_releases_of_held_blocks(outline: Outline) -> bool:
    return any(
        outline.events[older.end].is_omitted != outline.events[other.end].is_omitted
        for older, _ in overlapping(outline)
        for other in outline.blocks
        if other.buffer is older.buffer and other.side == older.side and other.at > older.at
    )


@trigger(HOLDING, aim="held-blocks multi-tile")
def held_block_in_large_expression(outline: Outline) -> bool:
    """A block behind another, in an expression that may not fit the registers in one piece."""
    behind = {newer for _, newer in overlapping(outline)}
    for event in outline.writes:
        blocks, tiles = event.value.blocks(), event.target.type.tiles
        if tiles > 1 and tiles * len(blocks) > FEWEST_REGISTERS and behind & {event.block, *blocks}:
            return True
    return False


@trigger(THREAD, aim="multi-node copy-waited-in-region", only_in_threads=True)
def copy_waited_on_some_paths(outline: Outline) -> bool:
    waits: dict[Value, list[Path]] = {}
    for event in outline.of("await"):
        waits.setdefault(event.value, []).append(event.path)
    return not all(covers_every_way(paths, len(copy.path)) for copy, paths in waits.items())


entry("buffer-side-in-two-threads", KERNEL, lambda outlines: any(in_two_threads(outlines)))


@trigger(CONFIGURED, needs="all-buffers")
def more_than_32_buffers(outlines: Outlines) -> bool:
    """With those that a compiler may add, and no more than its chip has."""
    kernel = outlines[0].kernel
    fit = max(len(kernel.buffers), capacity.MOST_BUFFERS + 1) <= kernel.chip.buffers
    return fit and capacity.may_need_more_buffers(outlines, than=capacity.MOST_BUFFERS)


@trigger(HOLDING)
def second_reserved_block_in_large_store(outline: Outline) -> bool:
    behind = {newer for _, newer in overlapping(outline) if newer.type.tiles > 1}
    writes = (write for write in outline.writes if write.block in behind)
    return any(write.value.tiles * len(write.value.graph()) > FEWEST_REGISTERS for write in writes)


@trigger(threads(lambda outline: not outline.computes and outline.of("if", "for")))
def omitted_release_after_yield(outline: Outline) -> bool:
    """An older name gets an element of such a block, or the handle of its copy, in a region."""
    for merge in outline.applying("if-merge", "loop-merge"):
        blocks = merge.blocks() if merge.kind == "float" else ()
        if any(block.omits_release and len(block.path) > len(merge.path) for block in blocks):
            return True
    return any(
        newer.target.omits_release and len(newer.target.path) > len(older.path)
        for older, newer in handles_reused_in_branch(outline)
    )
