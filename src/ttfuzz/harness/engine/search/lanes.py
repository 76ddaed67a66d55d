"""Which known bugs a case may meet.

A new bug can hide inside an old one's trigger, so some cases go there. But each failure there must
be shown to be the old bug, which costs as much as ten cases. So a bug is visited less for each time
that it was met, though never not at all.
"""

from bisect import bisect_left
from collections.abc import Mapping, Sequence

from ttfuzz.generators.choices import Choices
from ttfuzz.harness.engine.search.recipe_choice import lag
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.records.causes import Cause

# Of 200 cases: those that avoid every live trigger, all but one bug's, and none.
_LANES = {"all": 192, "all but one": 7, "none": 1}
# A baseline tells at little cost which of those with a trigger must pass.
_LANES_WITH_A_BASELINE = {"all": 120, "all but one": 60, "none": 20}
_MEETINGS_KEPT = 4


def note_meetings(met: dict[str, list[int]], case: Case, known: Sequence[Cause]) -> None:
    """`met` has, for each known bug, the numbers of the first cases that failed in its trigger."""
    if case.index is not None and case.assessment.is_failure:
        for cause in known:
            if cause.triggered_by(case.features):
                met[cause.id] = sorted({*met.get(cause.id, ()), case.index})[:_MEETINGS_KEPT]


def allowed(
    choices: Choices,
    number: int,
    known: Sequence[Cause],
    met: Mapping[str, Sequence[int]],
    has_baseline: bool,
) -> tuple[list[Cause], frozenset[str]]:
    """The bugs that a case need not avoid, and a trigger to aim at."""

    def is_due(cause: Cause) -> bool:
        # As for a recipe, only the cases below the horizon count.
        times = bisect_left(met.get(cause.id, ()), number - lag(number))
        return not choices.integer(0, (times + 1) ** 2 - 1)

    lane = choices.weighted(_LANES_WITH_A_BASELINE if has_baseline else _LANES)
    if lane == "none":
        return [*filter(is_due, known)], frozenset()
    if lane == "all but one" and known and is_due(cause := choices.pick(known)):
        return [cause], choices.pick(cause.triggers)
    return [], frozenset()
