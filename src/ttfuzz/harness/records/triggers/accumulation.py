"""Triggers around `+=` on a reserved block."""

from ttfuzz.harness.records.triggers.table import entry, trigger
from ttfuzz.reference.kernel.analysis import queries
from ttfuzz.reference.kernel.analysis.outline import Outline, within
from ttfuzz.reference.kernel.features.scopes import SUMMING


@trigger(SUMMING, aim="accumulate hidden-buffer op:matmul op:reduce_sum")
def hidden_buffer_in_accumulation_loop(outline: Outline) -> bool:
    hidden = [value for value in outline.values if queries.needs_hidden_buffer(value)]
    return any(
        within(value.path, loop) or value in event.value.graph()
        for event, loop in queries.accumulation_loops(outline)
        for value in hidden
    )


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
