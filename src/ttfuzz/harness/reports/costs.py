"""The sentences on which costs moved since the baseline."""

from collections.abc import Iterator
from pathlib import Path

from ttfuzz.harness.records.costs import CostChanges, MeasureChange, Movement
from ttfuzz.harness.support.phrases import counted
from ttfuzz.oracles.costs import Measure

_UNLIKE = (
    "The builds differ throughout, as a debug build does from a release, so compile time fails the "
    "gate only where it rose far more than for other programs."
)


def of_moved(costs: CostChanges) -> Iterator[str]:
    """A line for each measure and direction. The losses come first."""
    for way in ("worse", "better"):
        for measure in filter(costs.measures.__contains__, Measure):
            if moved := getattr(costs.measures[measure], way):
                yield _line(measure, costs.measures[measure], way, moved)
    if costs.left_out:
        yield (
            f"Costs were not compared for {counted(costs.left_out, 'program')} with other output: "
            "the baseline is wrong there, earns a warning or lacks an option."
        )
    if costs.unlike_builds and costs.measures.get(Measure.COMPILE_TIME, MeasureChange()).worse:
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


def _line(measure: Measure, change: MeasureChange, way: str, moved: Movement) -> str:
    """Short enough for one row of a terminal, since every measure may have moved."""
    extent = "some from none" if moved.ratio is None else f"by {_at_most(abs(moved.ratio - 1))}"
    old, new = measure.amount(moved.baseline), measure.amount(moved.compiler)
    example = "/".join(Path(moved.example).parts[-2:])
    is_accepted = change.accepted and way == "worse"
    accepted = f" The settings accept less than {change.accepted:g} times." if is_accepted else ""
    return (
        f"{measure.words[0].upper()}{measure.words[1:]}: {way} in {moved.programs:,} of "
        f"{change.programs:,}, {extent} "
        f"({example}: {old.removesuffix(' bytes')} to {new}).{accepted}"
    )


def _at_most(share: float) -> str:
    return f"up to {share:,.0%}" if share >= 0.01 else "under 1%"
