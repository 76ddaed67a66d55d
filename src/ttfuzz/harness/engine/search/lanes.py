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

# One case in so many is aimed at a bug, each in turn. Even, since shipped programs take odd cases.
_STRIDE = 28
# One in so many of the others avoids no bug.
_OPEN_ONE_IN = 200
# A baseline tells at little cost which cases with a trigger must pass, so far more go there.
_AIMED_WITH_A_BASELINE, _OPEN_ONE_IN_WITH_A_BASELINE = 0.3, 7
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
    first: int,
    known: Sequence[Cause],
    met: Mapping[str, Sequence[int]],
    has_baseline: bool,
) -> tuple[list[Cause], frozenset[str]]:
    """The bugs that a case need not avoid, and a trigger to aim at. Turns begin at `first`."""

    def is_due(cause: Cause) -> bool:
        # As for a recipe, only the cases below the horizon count.
        times = bisect_left(met.get(cause.id, ()), number - lag(number))
        return not choices.integer(0, (times + 1) ** 2 - 1)

    if known and has_baseline:
        aimed = choices.pick(known) if choices.chance(_AIMED_WITH_A_BASELINE) else None
    else:
        turn, step = divmod(number + 2, _STRIDE)
        aimed = known[(first + turn) % len(known)] if known and not step else None
    if aimed and is_due(aimed):
        return [aimed], choices.pick(aimed.triggers)
    is_open = not choices.integer(
        0, (_OPEN_ONE_IN_WITH_A_BASELINE if has_baseline else _OPEN_ONE_IN) - 1
    )
    return [*filter(is_due, known)] if is_open else [], frozenset()
