"""The functions of the compiler that a failure most likely comes from, by their coverage.

In a gate, they are the changed ones that the reproducer runs, in the stages that treat it otherwise
than the baseline's. Elsewhere they have a block that the pass at fault reaches for the failing
programs more often than for their passing neighbours.
"""

from collections import Counter
from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace
from functools import partial
from math import sqrt
from typing import Any

from ttfuzz.harness.compilers.coverage.sites import Change, Site, SiteMap
from ttfuzz.harness.engine.triage.reducer import Reducer
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records.findings import STAGES, Explanation
from ttfuzz.oracles.verdict import Verdict

_MOST_SUSPECTS, _FAILING, _PASSING = 10, 6, 24
# The score of a block that every program reaches, which tells nothing.
_REACHED_BY_ALL = 1 / sqrt(2)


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
    named = tuple(filter(None, [of.first_bad_pass]))
    if context.baseline:
        change, stages = context.change, named or of.differing_stages or of.passes_in_doubt
        if not change or not change.functions:
            return of
    elif named and of.first_bad_pass not in STAGES:
        change, stages = None, named
    else:
        return of
    with context.under(shortcuts=reducer.screens):
        seen = _spectra(context, reducer, passing, stages)
    return replace(of, suspects=ranked(site_map, seen, change))


def _spectra(
    context: WorkerContext, reducer: Reducer, passing: Sequence[Any], passes: Sequence[str]
) -> Spectra:
    session, program, assessed = context.session(), reducer.best, reducer.assessed
    larger = [each for each in assessed if reducer.keeps_failure(assessed[each])]
    others = [each for each in reversed(assessed) if assessed[each].judgement.compared]
    others = [each for each in others if assessed[each].judgement.is_sound]
    passing = [*dict.fromkeys([*passing[: _PASSING // 2], *_spread(others, _PASSING // 2)])]
    (own,) = session.reach([program])
    scope = session.reach_in(program, passes) if passes else frozenset()
    if reducer.judgement.verdict is Verdict.WRONG_ACCEPT:
        # The bug is a check that is not made, and that has no coverage.
        return Spectra([own], [], scope)
    # Each site that is watched costs a trap, and no other can be suspect.
    reach = partial(session.reach_among, sites=own & session.site_map().steady & scope or own)
    return Spectra([own, *reach(_spread(larger, _FAILING))], reach(passing), scope)


def _spread(programs: Sequence[Any], most: int) -> Sequence[Any]:
    return programs[:: -(-len(programs) // most) or 1]


def ranked(site_map: SiteMap, seen: Spectra, change: Change | None = None) -> tuple[str, ...]:
    scores = _scores(site_map, seen) if seen.passing else {}
    if change:
        names = _changed(seen, change)
    else:
        names = {name for name, (best, _) in scores.items() if best > _REACHED_BY_ALL}
    ordered = sorted(sorted(names), key=lambda name: scores.get(name, (0, 0)), reverse=True)
    return tuple(ordered[:_MOST_SUSPECTS])


def _changed(seen: Spectra, change: Change) -> set[str]:
    """If the reproducer meets only one difference, that needs no other evidence."""

    def among(sites: frozenset[Site]) -> set[str]:
        return {each.function.name for each in change.functions if not sites.isdisjoint(each.sites)}

    reached = among(seen.failing[0])
    is_all = len(reached) == 1 and not change.elsewhere
    return reached if is_all else among(seen.failing[0] & seen.scope)


def _scores(site_map: SiteMap, seen: Spectra) -> dict[str, tuple[float, int]]:
    """For each function: its best block's Ochiai coefficient, and how many are reached."""
    failing, passing = _shares(seen.failing), _shares(seen.passing)
    scores = dict[str, tuple[float, int]]()
    for site in seen.failing[0] & site_map.steady & seen.scope:
        function, fails, passes = site_map.function(site), failing[site], passing.get(site, 0.0)
        assert function
        best, count = scores.get(function.name, (0.0, 0))
        scores[function.name] = max(best, fails / sqrt(fails + passes)), count + 1
    return scores


def _shares(runs: Collection[frozenset[Site]]) -> dict[Site, float]:
    counts = Counter(site for run in runs for site in run)
    return {site: count / len(runs) for site, count in counts.items()}
