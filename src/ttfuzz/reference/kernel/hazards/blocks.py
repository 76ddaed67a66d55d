"""Hazards in how blocks are held, released and copied."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from math import prod

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.hazards.registry import hazard, kernel_hazard
from ttfuzz.reference.kernel.outline import Block, Outline, exclusive

# With float32 in the registers, and half of them in use for packing.
FEWEST_REGISTERS = 4


def overlapping(outline: Outline) -> Iterator[tuple[Block, Block]]:
    """Each pair of blocks that are held at once on one side of one buffer, older first."""
    for older, newer in combinations(outline.blocks, 2):
        same_side = older.buffer is newer.buffer and older.side == newer.side
        if same_side and newer.at < older.end and not exclusive(older.path, newer.path):
            yield older, newer


@hazard
def held_across_reacquisition(outline: Outline) -> bool:
    return any(older.path != newer.path for older, newer in overlapping(outline))


@hazard
def two_blocks_in_data_movement(outline: Outline) -> bool:
    moving = outline.thread.kind != "compute"
    return moving and any(older.path == newer.path for older, newer in overlapping(outline))


@hazard
def unmerged_held_blocks(outline: Outline) -> bool:
    """Only an unbroken run of acquisitions of one-row blocks is documented to work."""
    if outline.thread.kind != "compute":
        return False
    for older, newer in overlapping(outline):
        between = outline.events[older.at : newer.at]
        if older.path == newer.path and (
            prod(older.type.shape[:-1]) > 1
            or any(
                event.kind in ("if", "for")
                or (event.kind != "acquire" and event.block and event.block.buffer is older.buffer)
                or any(b.buffer is older.buffer for v in event.values for b in v.blocks())
                for event in between
            )
        ):
            return True
    return False


@hazard
def operation_on_held_blocks(outline: Outline) -> bool:
    """`+`, `-` or `*` straight on two blocks that lie at different depths in their buffers."""
    depth = Counter(newer for older, newer in overlapping(outline) if older.path == newer.path)
    for value in outline.values:
        if value.op in ("add", "sub", "mul"):
            # A value that a loop carries lies at the front of a hidden buffer.
            in_buffers = [arg for arg in value.args if arg.block or arg.op == "loop-merge"]
            if len({depth[arg.block] if arg.block else 0 for arg in in_buffers}) == 2:
                return True
    return False


@hazard
def held_block_in_large_expression(outline: Outline) -> bool:
    """A block behind another, in an expression that may not fit the registers in one piece."""
    behind = {newer for _, newer in overlapping(outline)}
    for event in outline.of("store", "accumulate"):
        assert event.block
        blocks, tiles = event.values[0].blocks(), event.block.type.tiles
        if tiles > 1 and tiles * len(blocks) > FEWEST_REGISTERS and behind & {event.block, *blocks}:
            return True
    return False


@hazard
def unused_held_block(outline: Outline) -> bool:
    used = {
        block
        for event in outline.of("store", "accumulate")
        for block in (event.block, *event.values[0].blocks())
    }
    return outline.thread.kind == "compute" and any(
        not used.issuperset(pair) for pair in overlapping(outline)
    )


@hazard
def mixed_releases_of_held_blocks(outline: Outline) -> bool:
    def omitted(block: Block) -> bool:
        return isinstance(outline.events[block.end].statement, m.Settle)

    return any(
        omitted(older) != omitted(other)
        for older, _ in overlapping(outline)
        for other in outline.blocks
        if other.buffer is older.buffer and other.side == older.side and other.at > older.at
    )


@hazard
def multi_tile_overwrite(outline: Outline) -> bool:
    for block in outline.blocks:
        stores = [event for event in block.events if event.kind == "store"]
        if block.type.tiles > 1 and (
            any("for" in store.regions_since_acquisition() for store in stores)
            or any(not exclusive(one.path, other.path) for one, other in combinations(stores, 2))
        ):
            return True
    return False


@hazard
def store_into_waited_block(outline: Outline) -> bool:
    return any(e.block and e.block.side == "wait" for e in outline.of("store", "accumulate"))


@hazard
def raw_access_on_the_other_side(outline: Outline) -> bool:
    """A read of a reserved block, or a write into a waited one."""
    read = (value.args[0].block for value in outline.values if value.op == "raw_element_read")
    return any(block and block.side == "reserve" for block in read) or any(
        event.block and event.block.side == "wait" for event in outline.of("raw-write")
    )


@hazard
def copy_waited_in_region(outline: Outline) -> bool:
    return any(event.path != event.values[0].path for event in outline.of("await"))


@hazard
def partial_release_in_region(outline: Outline) -> bool:
    return any(
        isinstance(event.statement, m.Release)
        and event.statement.tiles
        and event.regions_since_acquisition()
        for event in outline.of("release")
    )


@kernel_hazard
def misuse_in_dead_code(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    """What would be illegal if it ran: a compiler may reject it without knowing that it won't."""
    sides = {(b.buffer.name, b.side, o.thread.name) for o in outlines for b in o.blocks}
    threads = Counter((buffer, side) for buffer, side, _ in sides)
    if any(n > 1 or (s == "wait" and not threads[b, "reserve"]) for (b, s), n in threads.items()):
        return True
    for outline in outlines:
        for release in outline.of("release"):
            block, statement = release.block, release.statement
            if not (block and isinstance(statement, m.Release)) or statement.tiles:
                continue
            later = [
                event
                for event in outline.events[release.at + 1 :]
                if (event.block is block and not isinstance(event.statement, m.Settle))
                or any(value.block is block for value in event.values)
            ]
            wrong_kind = statement.action != m.RELEASE_OF[block.side]
            if wrong_kind or any(not exclusive(release.path, event.path) for event in later):
                return True
    return False


@kernel_hazard
def over_memory_budget(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    """Leaves room in the 1.4 MB of L1, and among the 32 buffers, for the compiler's own."""
    size = sum(
        prod(buffer.shape)
        * buffer.blocks
        * (4096 if kernel.dtype_of(buffer) == "float32" else 2048)
        for buffer in kernel.buffers
    )
    return size > 1_100_000 or len(kernel.buffers) > 24


@kernel_hazard
def subblock_sync_of_shared_block(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    """The compiler pushes the parts of a block as one store packs them, but that is not all."""
    if "--ttl-subblock-sync" not in kernel.options:
        return False
    for outline in outlines:
        together = {block for pair in overlapping(outline) for block in pair}
        for event in outline.of("store", "accumulate"):
            block = event.block
            assert block
            plain = len(block.events) == 3 and event.path == block.path and block not in together
            if block.type.tiles > 1 and not plain:
                return True
    return False
