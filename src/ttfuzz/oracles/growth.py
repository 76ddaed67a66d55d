"""Judges what one part of a kernel costs as it is repeated more often.

Only ratios count, so the speed of the machine does not. An exact measure fails when it is mostly
quadratic. Compile time is noisy, and may be quadratic in a sound compiler, so it takes nearly the
cube. Less is enough for both where a baseline shows that it can be avoided.
"""

from collections.abc import Container, Sequence
from dataclasses import replace
from itertools import pairwise
from math import log

from ttfuzz.oracles.costs import Measure
from ttfuzz.oracles.verdict import Judgement, Series, Verdict

# In the symptom, between the measure and what is repeated.
GROWS = " grows with "
# Powers of the size, over the last step: twice the size takes 2.6 times as long, and 6 times.
_TIME_RISES, _TIME_EXPLODES = 1.4, 2.6
# An exact measure rises if its slope gains more with each doubling: twice as much if it is
# quadratic, and the same for n log n. It explodes once that outweighs all else, at this power.
_STEPS, _GAIN, _EXACT_EXPLODES = 4, 1.4, 1.5
# How much further than the baseline's a cost must have risen.
_BEYOND_IN_TIME, _BEYOND_IF_EXACT = 2.5, 1.5


def enough_time(size: int, seconds: float, larger: int) -> float:
    """After which the compilation of the larger size has given its answer, and may be stopped."""
    return seconds * (larger / size) ** 3


def _power(series: Series) -> float:
    if len(series.points) < 2:
        return 0.0
    (size, cost), (larger, dearer) = series.points[-2:]
    return log(dearer / cost) / log(larger / size) if cost and dearer else 0.0


def _slopes(series: Series) -> list[float]:
    """What one more repeat costs, over each of the last four steps."""
    steps = pairwise(series.points[-_STEPS - 1 :])
    return [(high - low) / (more - less) for (less, low), (more, high) in steps]


def rises(series: Series) -> bool:
    """Whether it is faster than the size, and so worth holding against a baseline."""
    if series.measure == Measure.COMPILE_TIME:
        return _power(series) >= _TIME_RISES
    # A threshold beyond which a compiler works in another way explains only two of these.
    gains = [later - earlier for earlier, later in pairwise(_slopes(series))]
    is_steady = len(gains) == _STEPS - 1 and gains[0] > 0
    return is_steady and all(later >= _GAIN * earlier for earlier, later in pairwise(gains))


def explodes(series: Series) -> bool:
    """Whether it is a bug of any compiler."""
    is_time = series.measure == Measure.COMPILE_TIME
    return rises(series) and _power(series) >= (_TIME_EXPLODES if is_time else _EXACT_EXPLODES)


def judge(growth: Sequence[Series], subject: str) -> Judgement:
    """`subject` is what the sizes count, such as "pipes in a net"."""
    passed = Judgement(Verdict.PASS, subject=subject, growth=tuple(growth))
    if steep := next(filter(explodes, growth), None):
        return _costlier(passed, steep)
    most = max((size for series in growth for size, _ in series.points), default=0)
    return replace(passed, evidence=f"no cost rose steeply with up to {most} {subject}")


def _costlier(judgement: Judgement, series: Series, baseline: Series | None = None) -> Judgement:
    measure = Measure(series.measure)
    (size, cost), (larger, dearer) = series.points[-2:]
    times = f"{'over ' * series.is_cut_off}{dearer / cost:.1f} times"
    detail = (
        f"{measure.words.capitalize()} grows faster than the number of {judgement.subject}: "
        f"{larger} cost {times} as much as {size}.\n{_table(series, baseline)}"
    )
    others = (each for each in judgement.growth if each is not series)
    return replace(
        judgement,
        verdict=Verdict.COSTLIER,
        detail=detail,
        symptom=_symptom(series, judgement),
        evidence="",
        growth=(series, *others),
    )


def _symptom(series: Series, judgement: Judgement) -> str:
    return f"{series.measure}{GROWS}{judgement.subject}"


def _table(series: Series, baseline: Series | None = None) -> str:
    measure, columns = Measure(series.measure), [each for each in (series, baseline) if each]

    def cell(column: Series, size: int) -> str:
        is_least = column.is_cut_off and size == column.points[-1][0]
        cost = dict(column.points).get(size)
        return "" if cost is None else "over " * is_least + measure.amount(cost)

    rows = [("size", measure.words, "on the baseline")[: 1 + len(columns)]]
    rows += [(str(size), *(cell(each, size) for each in columns)) for size, _ in series.points]
    return "\n".join(f"{size:>4}" + "".join(f"{c:>22}" for c in cells) for size, *cells in rows)


def accepting(judgement: Judgement, symptoms: Container[str]) -> Judgement:
    """Judged by its other measures alone."""
    rest = [each for each in judgement.growth if _symptom(each, judgement) not in symptoms]
    if len(rest) == len(judgement.growth):
        return judgement
    return replace(judge(rest, judgement.subject), hash_seeds=judgement.hash_seeds)


def is_suspect(judgement: Judgement) -> bool:
    return any(map(rises, judgement.growth))


def against(judgement: Judgement, baseline: Judgement) -> tuple[Judgement, Judgement]:
    """Both judgements, revised so that only growth which the baseline clearly lacks fails."""
    theirs = {series.measure: series for series in baseline.growth}
    for series in filter(rises, judgement.growth):
        if (old := theirs.get(series.measure)) and _outgrows(series, old):
            cleared = Judgement(Verdict.PASS, evidence=f"no such growth of {series.measure}")
            return _costlier(judgement, series, old), cleared
    # A baseline that only just passes shares what only just fails.
    is_shared = judgement.verdict is Verdict.COSTLIER and baseline.is_sound
    return judgement, judgement if is_shared else baseline


def _outgrows(new: Series, old: Series) -> bool:
    (first, low), (last, high), costs = new.points[0], new.points[-1], dict(old.points)
    if explodes(old) or not (costs.get(first) and costs.get(last)):
        return False
    margin = _BEYOND_IN_TIME if new.measure == Measure.COMPILE_TIME else _BEYOND_IF_EXACT
    # What it costs more at every size is no growth.
    return high / costs[last] >= margin * max(low / costs[first], 1)
