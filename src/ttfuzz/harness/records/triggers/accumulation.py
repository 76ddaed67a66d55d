"""Triggers around `+=` on a reserved block."""

from itertools import combinations

from ttfuzz.harness.records.triggers.table import aim_at, trigger
from ttfuzz.reference.kernel import queries
from ttfuzz.reference.kernel.outline import Outline, within


@trigger("compute")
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


@trigger("compute")
def work_between_accumulation_loops(outline: Outline) -> bool:
    """Another block is reserved between two `+=` of one block."""
    reserved = [block for block in outline.blocks if block.side == "reserve"]
    return any(
        one.block is other.block and one.at < block.at < other.at
        for one, other in combinations(outline.of("accumulate"), 2)
        for block in reserved
    )


@trigger("compute", "accumulate")
def accumulation_outside_loop(outline: Outline) -> bool:
    return not all(map(queries.in_loop, outline.of("accumulate")))


aim_at("conditional-accumulation", "accumulate")
aim_at("store-in-accumulation-loop", "accumulate")


@trigger("compute", "accumulate hidden-buffer op:matmul op:reduce_sum")
def hidden_buffer_in_accumulation_loop(outline: Outline) -> bool:
    hidden = [value for value in outline.values if queries.needs_hidden_buffer(value)]
    return any(
        within(value.path, loop) or value in event.value.graph()
        for event, loop in queries.accumulation_loops(outline)
        for value in hidden
    )


@trigger("compute", "accumulate op:transpose op:broadcast")
def rearrangement_in_accumulation_loop(outline: Outline) -> bool:
    """A transpose or a broadcast, whose init configures the packer anew."""
    summed = (value for event in outline.of("accumulate") for value in event.value.graph())
    return any(value.op in ("transpose", "broadcast") for value in summed)


@trigger("compute", "accumulate")
def seed_outside_branch(outline: Outline) -> bool:
    return any(not within(seed, loop) for seed, loop in queries.seeds(outline))


aim_at("conditional-seed", "accumulate")


@trigger("compute", "accumulate")
def nested_accumulation_loops(outline: Outline) -> bool:
    return any(e.regions_since_acquisition().count("for") > 1 for e in outline.of("accumulate"))


@trigger("compute", "accumulate")
def two_first_contributions(outline: Outline) -> bool:
    """Two `+=` in the loop that is the first to write their block."""
    writes = ([e for e in b.events if e.kind in ("store", "accumulate")] for b in outline.blocks)
    return any(w[1:] and w[0].kind == "accumulate" and within(w[1].path, w[0].path) for w in writes)


@trigger("compute", "accumulate held-blocks")
def accumulation_into_held_blocks(outline: Outline) -> bool:
    summed = {event.block for event in outline.of("accumulate")}
    return any(not summed.isdisjoint(pair) for pair in queries.overlapping(outline))


@trigger("compute", "accumulate mixed-dtypes")
def mixed_formats_in_accumulation_loop(outline: Outline) -> bool:
    for _, loop in queries.accumulation_loops(outline):
        values = (v for e in outline.writes if within(e.path, loop) for v in e.value.graph())
        if len({value.type.dtype for value in values if value.type}) > 1:
            return True
    return False
