"""Hazards around `+=` on a reserved block."""

from collections.abc import Iterator
from itertools import combinations

from ttfuzz.reference.kernel.hazards.blocks import overlapping
from ttfuzz.reference.kernel.hazards.registry import compute_hazard
from ttfuzz.reference.kernel.hazards.values import needs_hidden_buffer
from ttfuzz.reference.kernel.outline import Event, Outline, Path, exclusive, within


def _loops(path: Path) -> Path:
    return tuple(region for region in path if region.kind == "for")


def _accumulation_loops(outline: Outline) -> Iterator[tuple[Event, Path]]:
    """Each `+=`, and the path into the outermost loop around it that its block outlives."""
    for event in outline.of("accumulate"):
        assert event.block
        if "for" in (kinds := event.regions_since_acquisition()):
            yield event, event.path[: len(event.block.path) + kinds.index("for") + 1]


def _seeds(outline: Outline) -> Iterator[tuple[Path, Path]]:
    """The path of each write before an accumulation loop, and of that loop's statement."""
    for event, loop in _accumulation_loops(outline):
        assert event.block
        for write in event.block.events:
            before = write.kind in ("store", "accumulate") and write.at < loop[-1].opening.at
            if before and not exclusive(write.path, loop):
                yield (write.path[:-1] if write.kind == "accumulate" else write.path), loop[:-1]


@compute_hazard
def accumulation_outside_loop(outline: Outline) -> bool:
    return any(not _loops(event.path) for event in outline.of("accumulate"))


@compute_hazard
def reserved_inside_accumulation_loop(outline: Outline) -> bool:
    return any(
        _loops(e.path) and "for" not in e.regions_since_acquisition()
        for e in outline.of("accumulate")
    )


@compute_hazard
def conditional_accumulation(outline: Outline) -> bool:
    for event in outline.of("accumulate"):
        kinds = event.regions_since_acquisition()
        if _loops(event.path) and event.path[-1].kind != "for":
            return True
        if "for" in kinds and set(kinds[kinds.index("for") :]) != {"for"}:
            return True
    return False


@compute_hazard
def conditional_beside_plain_contribution(outline: Outline) -> bool:
    """One `+=` of a block stands in a loop, and another under an `if` in that loop."""
    sums = outline.of("accumulate")
    return any(
        within(guarded.path, plain.path) and guarded.path[-1].kind != "for"
        for plain in sums
        if plain.path and plain.path[-1].kind == "for"
        for guarded in sums
        if guarded.block is plain.block
    )


@compute_hazard
def store_in_accumulation_loop(outline: Outline) -> bool:
    stores = outline.of("store")
    loops = [loop for _, loop in _accumulation_loops(outline)]
    # A `+=` loop for another block, nested in this one, begins with a store too.
    paths = [store.path for store in stores] + [loop[:-1] for loop in loops]
    return any(within(path, loop) for loop in loops for path in paths)


@compute_hazard
def hidden_buffer_in_accumulation_loop(outline: Outline) -> bool:
    hidden = [value for value in outline.values if needs_hidden_buffer(value)]
    return any(
        within(value.path, loop) or value in event.values[0].graph()
        for event, loop in _accumulation_loops(outline)
        for value in hidden
    )


@compute_hazard
def rearrangement_in_accumulation_loop(outline: Outline) -> bool:
    """A transpose or a broadcast, whose init configures the packer anew."""
    summed = (value for event in outline.of("accumulate") for value in event.values[0].graph())
    return any(value.op in ("transpose", "broadcast") for value in summed)


@compute_hazard
def seed_outside_branch(outline: Outline) -> bool:
    return any(not within(seed, loop) for seed, loop in _seeds(outline))


@compute_hazard
def conditional_seed(outline: Outline) -> bool:
    return any(not within(loop, seed) for seed, loop in _seeds(outline))


@compute_hazard
def nested_accumulation_loops(outline: Outline) -> bool:
    return any(
        event.regions_since_acquisition().count("for") > 1 for event in outline.of("accumulate")
    )


@compute_hazard
def two_first_contributions(outline: Outline) -> bool:
    """Two `+=` in the loop that is the first to write their block."""
    for block in outline.blocks:
        first, second = [
            *(e for e in block.events if e.kind in ("store", "accumulate")),
            None,
            None,
        ][:2]
        if first and second and first.kind == "accumulate" and within(second.path, first.path):
            return True
    return False


@compute_hazard
def accumulation_into_held_blocks(outline: Outline) -> bool:
    summed = {event.block for event in outline.of("accumulate")}
    return any(not summed.isdisjoint(pair) for pair in overlapping(outline))


@compute_hazard
def mixed_formats_in_accumulation_loop(outline: Outline) -> bool:
    writes = outline.of("store", "accumulate")
    for _, loop in _accumulation_loops(outline):
        values = (
            v for event in writes if within(event.path, loop) for v in event.values[0].graph()
        )
        if len({value.type.dtype for value in values if value.type}) > 1:
            return True
    return False


@compute_hazard
def work_between_accumulation_loops(outline: Outline) -> bool:
    """Another block is reserved between two `+=` of one block."""
    reserved = [block for block in outline.blocks if block.side == "reserve"]
    return any(
        one.block is other.block and one.at < block.at < other.at
        for one, other in combinations(outline.of("accumulate"), 2)
        for block in reserved
    )
