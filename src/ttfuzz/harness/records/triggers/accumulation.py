"""Triggers around `+=` on a reserved block."""

from collections.abc import Iterator, Sequence
from itertools import combinations

from ttfuzz.harness.records.triggers.table import entry, trigger
from ttfuzz.reference.kernel.analysis import queries
from ttfuzz.reference.kernel.analysis.outline import Block, Event, Outline, Path, Value, within
from ttfuzz.reference.kernel.features.scopes import SUMMING


def _any_in_a_sum(outline: Outline, values: Sequence[Value]) -> bool:
    """Whether one is computed in a `+=` loop, or for what such a loop adds."""
    return any(
        within(value.path, loop) or value in event.value.graph()
        for event, loop in queries.accumulation_loops(outline)
        for value in values
    )


@trigger(SUMMING, aim="accumulate hidden-buffer op:matmul op:reduce_sum")
def hidden_buffer_in_accumulation_loop(outline: Outline) -> bool:
    return _any_in_a_sum(outline, [*filter(queries.needs_hidden_buffer, outline.values)])


entry("seed-outside-branch", SUMMING.each(queries.seeds), lambda paths: not within(*paths),
      odds=0.7, aim="accumulate")  # fmt: skip


@trigger(SUMMING, odds=0.7, aim="accumulate")
def two_first_contributions(outline: Outline) -> bool:
    """Two `+=` in the loop that is the first to write their block."""
    writes = ([e for e in b.events if e.kind in ("store", "accumulate")] for b in outline.blocks)
    return any(w[1:] and w[0].kind == "accumulate" and within(w[1].path, w[0].path) for w in writes)


@trigger(SUMMING, aim="accumulate mixed-dtypes")
def mixed_formats_in_accumulation_loop(outline: Outline) -> bool:
    for _, loop in queries.accumulation_loops(outline):
        values = (v for e in outline.writes if within(e.path, loop) for v in e.value.graph())
        if len({value.type.dtype for value in values if value.type}) > 1:
            return True
    return False


entry("maximum-in-accumulation-loop", SUMMING, lambda o: _any_in_a_sum(o, o.applying("reduce_max")))


def _sums_of_one_block(outline: Outline) -> Iterator[tuple[Event, Event, Path]]:
    """Two `+=` on one block in different loops, and the first one's loop."""
    for (first, one), (second, other) in combinations(queries.accumulation_loops(outline), 2):
        if first.block is second.block and one != other:
            yield first, second, one


@trigger(SUMMING.each(_sums_of_one_block))
def empty_first_accumulation_loop(sums: tuple[Event, Event, Path]) -> bool:
    first, _, loop = sums
    return first is first.target.events[1] and not loop[-1].trips


@trigger(SUMMING)
def sum_resumed_after_other_work(outline: Outline) -> bool:
    """Another sum, or the push of a hidden buffer, lies between its two loops."""
    hidden = (value for value in outline.values if queries.needs_hidden_buffer(value))
    work: list[Event | Value] = [*outline.of("accumulate"), *hidden]
    return any(
        first.at < each.at < second.at and each.block is not first.block
        for first, second, loop in _sums_of_one_block(outline)
        for each in work
        if not within(each.path, loop)
    )


def _seeds_in_one_loop(outline: Outline) -> Iterator[list[tuple[Block, int]]]:
    """For each loop, the blocks that it adds to, each with the place of its seed, or 0."""
    loops: dict[Path, dict[Block, int]] = {}
    for event, loop in queries.accumulation_loops(outline):
        first = event.target.events[1]
        loops.setdefault(loop, {})[event.target] = first.at * (first.at < loop[-1].opening.at)
    return ([*seeds.items()] for seeds in loops.values() if len(seeds) > 1)


_SEVERAL_SUMS = SUMMING.each(_seeds_in_one_loop)
entry("seed-of-one-accumulator", _SEVERAL_SUMS, lambda seeds: len({not at for _, at in seeds}) > 1)
entry("reserve-between-seeds", _SEVERAL_SUMS,
      lambda seeds: any(0 < at < block.at for _, at in seeds for block, _ in seeds))  # fmt: skip
