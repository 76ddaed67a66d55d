"""Kernels that may be declined because a compiler cannot place a block's release or address it."""

from ttfuzz.reference.kernel.analysis.outline import (
    Block,
    Event,
    Outline,
    Region,
    exclusive,
    within,
)
from ttfuzz.reference.kernel.analysis.queries import overlapping
from ttfuzz.reference.kernel.language import model as m


def held_into_reacquiring_region(outline: Outline) -> bool:
    """Unless the source itself releases it on every path, and before each new acquisition."""

    def is_released_first(older: Block, newer: Block) -> bool:
        releases = [e for e in older.events if e.kind == "release" and not e.released_tiles]
        nested = [e for e in releases if e.path != older.path]
        return (
            all(region.kind != "for" for region in newer.path[len(older.path) :])
            and any(e.at < newer.at and within(newer.path, e.path) for e in nested)
            and _covers_every_path(nested, len(older.path))
            and not _is_used_after_release(outline, older)
        )

    pairs = (pair for pair in overlapping(outline) if pair[0].path != pair[1].path)
    return not all(is_released_first(*pair) for pair in pairs)


def two_blocks_behind_one_pointer(outline: Outline) -> bool:
    """In data movement, unless the two merge into one acquisition and a pipe fills the later."""

    def merge(older: Block, newer: Block) -> bool:
        between = outline.events[older.at : newer.at]
        uses = {event.kind for event in newer.events} - {"acquire", "release", "await"}
        return (
            uses == {"receive"}
            and older.type.shape[:-1] == (1,)
            and all(event.kind == "acquire" for event in between)
        )

    pairs = (pair for pair in overlapping(outline) if pair[0].path == pair[1].path)
    return not outline.computes and not all(merge(*pair) for pair in pairs)


def conditional_block_outlived(outline: Outline) -> bool:
    """Acquired under an `if`, and used or released outside its condition, or released too soon."""
    for block in outline.blocks:
        if not block.path or (guard := block.path[-1]).kind not in ("then", "else"):
            continue
        # Omitted releases are the compiler's to place.
        own = [e for e in block.events if not isinstance(e.statement, m.ImplicitRelease)]
        events = own + _uses(outline, block) if outline.escaped else []
        if any(all(not _same_arm(guard, other) for other in event.path) for event in events):
            return True
        if _is_used_after_release(outline, block):
            return True
    return False


def reserved_block_copied_out(outline: Outline) -> bool:
    return any(save.target.side == "reserve" for save in outline.of("save"))


def copy_into_waited_block(outline: Outline) -> bool:
    return any(copy.target.side == "wait" for copy in outline.of("load", "receive"))


def _uses(outline: Outline, block: Block, after: int = 0) -> list[Event]:
    """Of the block, or of a value that was computed from it."""
    later = outline.events[max(block.at, after) + 1 :]
    return [e for e in later if any(block in v.blocks(through_merges=False) for v in e.values)]


def _is_used_after_release(outline: Outline, block: Block) -> bool:
    return any(
        not exclusive(release.path, use.path)
        for release in block.events
        if release.kind == "release" and not isinstance(release.statement, m.ImplicitRelease)
        for use in _uses(outline, block, release.at)
    )


def _same_arm(one: Region, other: Region) -> bool:
    return one.kind == other.kind and one.opening.value.expr == other.opening.value.expr


def _covers_every_path(releases: list[Event], depth: int) -> bool:
    if any(len(release.path) == depth for release in releases):
        return True
    arms: dict[Region, list[Event]] = {}
    for release in releases:
        arms.setdefault(release.path[depth], []).append(release)
    covered = [arm.opening for arm, inside in arms.items() if _covers_every_path(inside, depth + 1)]
    return len(set(covered)) < len(covered)


PREDICATES = (
    held_into_reacquiring_region,
    two_blocks_behind_one_pointer,
    conditional_block_outlived,
    reserved_block_copied_out,
    copy_into_waited_block,
)
