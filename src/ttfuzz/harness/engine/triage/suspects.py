"""The functions of the compiler that a failure most likely comes from, by their coverage.

A block is suspect if the failing programs reach it and their passing neighbours do not.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from math import sqrt
from typing import Any

from ttfuzz.harness.compilers.coverage.sites import Change, Site, SiteMap
from ttfuzz.harness.engine.triage.reducer import Reducer
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records.findings import Explanation
from ttfuzz.oracles.verdict import Verdict

_MOST_SUSPECTS, _FAILING, _PASSING = 10, 6, 24


@dataclass(frozen=True)
class Spectra:
    """The sites that each program reaches. The first of the failing ones is the reproducer."""

    failing: Sequence[frozenset[Site]]
    passing: Sequence[frozenset[Site]]
    # Those of the passes at fault. Empty if these are not known.
    scope: frozenset[Site] = frozenset()


def with_suspects(
    context: WorkerContext, reducer: Reducer, passing: Sequence[Any], of: Explanation
) -> Explanation:
    site_map = context.session().site_map()
    if not site_map.functions:
        return of
    with context.under(shortcuts=reducer.screens):
        seen = _spectra(context, reducer, passing, of)
    change = _change(context)
    if of.first_bad_pass and change and is_cleared(seen, change):
        said = f"It first shows after `{of.first_bad_pass}`, but no changed code runs there."
        of = replace(of, first_bad_pass="", pass_fault=said, ir_before=None, ir_after=None)
    return replace(of, suspects=ranked(site_map, seen, change))


def is_cleared(seen: Spectra, change: Change) -> bool:
    """Whether the passes in scope are as in the baseline, and only stumble on another's change."""
    changed = seen.failing[0].intersection(site for each in change.functions for site in each.sites)
    is_known = seen.scope and changed and not change.elsewhere
    return bool(is_known) and changed.isdisjoint(seen.scope)


def _spectra(
    context: WorkerContext, reducer: Reducer, passing: Sequence[Any], of: Explanation
) -> Spectra:
    session, program, assessed = context.session(), reducer.best, reducer.assessed
    larger = [each for each in assessed if reducer.keeps_failure(assessed[each])]
    others = [each for each in reversed(assessed) if assessed[each].judgement.compared]
    others = [each for each in others if assessed[each].judgement.is_sound]
    if reducer.judgement.verdict is Verdict.WRONG_ACCEPT:
        # The bug is a check that is not made, and that has no coverage.
        return Spectra(session.reach([program]), [])
    passing = [*dict.fromkeys([*passing[: _PASSING // 2], *_spread(others, _PASSING // 2)])]
    passes = (of.first_bad_pass,) if of.first_bad_pass else of.passes_in_doubt
    (own,) = session.reach([program])
    scope = session.reach_in(program, passes) if passes else frozenset()
    # Each site that is watched costs a trap, and no other can be suspect.
    reach = partial(session.reach_among, sites=own & session.site_map().steady & scope or own)
    return Spectra([own, *reach(_spread(larger, _FAILING))], reach(passing), scope)


def _spread(programs: Sequence[Any], most: int) -> Sequence[Any]:
    return programs[:: -(-len(programs) // most) or 1]


@lru_cache(maxsize=1)
def _change(context: WorkerContext) -> Change | None:
    if not context.baseline:
        return None
    return context.session().change_from(context.session(on_baseline=True))


def ranked(site_map: SiteMap, seen: Spectra, change: Change | None = None) -> tuple[str, ...]:
    """Changed code that the reproducer reaches comes first, since the baseline does not fail."""
    scores = _scores(site_map, seen) if seen.passing else {}
    changed = {
        each.function.name
        for each in (change.functions if change else ())
        if not seen.failing[0].isdisjoint(each.sites)
    }
    names = sorted({*scores, *changed})
    names.sort(key=lambda name: (name in changed, scores.get(name, (0, 0))), reverse=True)
    return tuple(names[:_MOST_SUSPECTS])


def _scores(site_map: SiteMap, seen: Spectra) -> dict[str, tuple[float, int]]:
    """For each function: its best block's Ochiai coefficient, and how many are reached."""
    failing, passing = _shares(seen.failing), _shares(seen.passing)
    reached, scores = seen.failing[0] & site_map.steady, dict[str, tuple[float, int]]()
    for site in reached & seen.scope or reached:
        function, fails, passes = site_map.function(site), failing[site], passing.get(site, 0.0)
        assert function
        # One pass is small enough for all of it to be suspect. Python that runs although no stage
        # is at fault only reports the error.
        is_native = function.kind == "native"
        if (seen.scope and is_native) or ((seen.scope or is_native) and passes < 1):
            best, count = scores.get(function.name, (0.0, 0))
            scores[function.name] = max(best, fails / sqrt(fails + passes)), count + 1
    return scores


def _shares(runs: Collection[frozenset[Site]]) -> dict[Site, float]:
    counts = Counter(site for run in runs for site in run)
    return {site: count / len(runs) for site, count in counts.items()}
