"""The sentences on which costs moved since the baseline."""

from collections.abc import Iterator

from ttfuzz.harness.records.costs import CostChanges, MeasureChange, Movement
from ttfuzz.harness.support.phrases import counted
from ttfuzz.oracles.costs import Measure

_UNLIKE = (
    "The builds differ throughout, as a debug build does from a release, so compile time fails the "
    "gate only where it rose far more than for other programs."
)


def of_moved(costs: CostChanges) -> Iterator[str]:
    """A line for each measure, the greatest loss first."""
    moved = {m: change for m, change in costs.measures.items() if change.worse or change.better}
    for measure in sorted(moved, key=lambda m: -(moved[m].worse or Movement()).ratio):
        yield _line(measure, moved[measure])
    if costs.unlike_builds and moved.get(Measure.COMPILE_TIME, MeasureChange()).worse:
        yield _UNLIKE


def of_unmoved(costs: CostChanges) -> Iterator[str]:
    still = {m: c.programs for m, c in costs.measures.items() if not (c.worse or c.better)}
    timed, parts = still.pop(Measure.COMPILE_TIME, 0), []
    if still:
        is_all = len(still) == sum(measure.is_counted for measure in Measure)
        names = "the costs of the code" if is_all else ", ".join(each.words for each in still)
        parts.append(f"{names} in {counted(max(still.values()), 'program')}")
    if timed:
        parts.append(f"compile time, within noise, in {counted(timed, 'program')}")
    if parts:
        yield f"As on the baseline: {'; '.join(parts)}."


def _line(measure: Measure, change: MeasureChange) -> str:
    ways = {"worse": change.worse, "better": change.better}
    parts = [
        f"{way} in {moved.programs:,} of {change.programs:,} programs, "
        f"{'up' if way == 'worse' else 'down'} to {moved.ratio:,.2f} times "
        f"({measure.amount(moved.baseline)} to {measure.amount(moved.compiler)} in {moved.example})"
        for way, moved in ways.items()
        if moved
    ]
    is_accepted = change.accepted and change.worse
    accepted = f" The settings accept less than {change.accepted:g} times." if is_accepted else ""
    return f"{measure.words[0].upper()}{measure.words[1:]}: {'; '.join(parts)}.{accepted}"
