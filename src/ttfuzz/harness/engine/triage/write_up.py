"""The last step of triage: finding a reduced failure's twin, and having the two described."""

import difflib
from collections.abc import Mapping
from itertools import chain, dropwhile, islice
from typing import Any

from ttfuzz.harness.engine.search import options
from ttfuzz.harness.engine.triage.reducer import Reducer
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records.findings import Explanation, Finding, Twin
from ttfuzz.oracles.verdict import Judgement, Verdict

_NEIGHBOURS = 200
# Beyond those that the reduction has judged.
_FURTHER_NEIGHBOURS, _BATCH = 64, 8


def _is_right(neighbour: Judgement, failure: Judgement) -> bool:
    """Declining a program mends nothing, unless the bug is that it was accepted."""
    if failure.verdict is Verdict.WRONG_ACCEPT:
        return neighbour.is_sound
    return neighbour.verdict is Verdict.PASS and neighbour.compared


def cures_of(context: WorkerContext, reducer: Reducer) -> dict[str, Any]:
    """The program under each option with which it is right."""
    pool = options.pool_of(context.session().options())
    variants = options.variants(context.target, reducer.best, pool)
    for shortcuts in dict.fromkeys((reducer.screens, False)):
        with context.under(shortcuts=shortcuts):
            judged = zip(variants.items(), context.judge_all([*variants.values()]), strict=True)
        variants = dict(item for item, seen in judged if _is_right(seen, reducer.judgement))
    return variants


def passing_neighbours(
    context: WorkerContext, reducer: Reducer, untidy: Any, cures: Mapping[str, Any]
) -> list[Any]:
    """The best twin first: one that was run, and reads most like the program.

    One with a statement less comes late, since it mostly passes for no longer doing the work.
    """
    target, program, failure = context.target, reducer.best, reducer.judgement
    smaller = list(islice(target.smaller(untidy), _NEIGHBOURS))
    judged = {each: seen.judgement for each in smaller if (seen := reducer.assessed.get(each))}
    unjudged = (e for e in chain(smaller, target.nearby(untidy)) if e not in judged)
    further = islice(unjudged, 0 if cures else _FURTHER_NEIGHBOURS)

    def judge_more(count: int) -> bool:
        batch = list(islice(further, count))
        with context.under(shortcuts=reducer.screens):
            judged.update(zip(batch, context.judge_all(batch), strict=True))
        return bool(batch)

    def is_cleared(neighbour: Any) -> bool:
        return not reducer.screens or _is_right(context.judge([neighbour])[0], failure)

    # The nearest neighbours of a program that shows nothing do not either, and so cannot pass.
    if not target.shows_its_work(program):
        judge_more(2 * _BATCH)
    while not any(j.compared and _is_right(j, failure) for j in judged.values()):
        if not judge_more(_BATCH):
            break
    was_run = {target.tidy(each): j.compared for each, j in judged.items() if _is_right(j, failure)}
    was_run |= dict.fromkeys(cures.values(), True)
    lines = target.dumps(program).splitlines()

    def merit(neighbour: Any) -> tuple[bool, bool, bool, float]:
        likeness = difflib.SequenceMatcher(None, lines, target.dumps(neighbour).splitlines())
        is_as_large = target.size(neighbour) >= target.size(program)
        return was_run[neighbour], is_as_large, neighbour not in cures.values(), likeness.ratio()

    ranked = sorted(was_run, key=merit, reverse=True)
    return list(dropwhile(lambda each: not is_cleared(each), ranked))


def held_to_baseline(context: WorkerContext, reducer: Reducer, said: Explanation) -> Explanation:
    """A baseline that has no say on the program clears no pass: the bug may be an old one."""
    if reducer.assessment.baseline is None:
        return said
    return context.session().against(context.session(on_baseline=True), reducer.best, said)


def written_up(
    context: WorkerContext,
    finding: Finding,
    reducer: Reducer,
    passing: list[Any],
    cures: Mapping[str, Any],
) -> Finding:
    def twin_of(neighbour: Any, source: str = "") -> Twin:
        option = next((name for name, cured in cures.items() if cured == neighbour), "")
        return Twin(source=source or context.target.reproducer(neighbour), option=option)

    finding = finding.model_copy(update={"twin": twin_of(passing[0]) if passing else None})
    context.report(finding)
    written = context.session().write_up(reducer.best, reducer.judgement, passing)
    twin = finding.twin if written.twin is None else twin_of(written.twin, written.twin_source)
    parts = {"source": written.source, "listings": written.listings, "detail": written.detail}
    given = {name: part for name, part in parts.items() if part}
    explanation = held_to_baseline(context, reducer, written.explanation)
    return finding.model_copy(update={"explanation": explanation, "twin": twin, **given})
