"""Aiming a gate at a change: which stored programs go first, and what later cases are made from."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum
from heapq import nlargest
from operator import attrgetter
from typing import NamedTuple

import numpy as np

from ttfuzz.generators.choices import Choices
from ttfuzz.harness.compilers.coverage.sites import OFFSET_BITS, Change, Site, key_of, sites_of
from ttfuzz.harness.engine.search.recipe import BUNDLE, Recipe
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.records.corpus import Shelved
from ttfuzz.harness.records.reach import Reach, reach_of

# At most so many stored programs go before any other case, picked from among so many.
_MOST_FIRST, _MOST_CANDIDATES = 192, 2048
# In telling two programs apart, a site of the change counts for this many features, and another
# site of a changed function for this many.
_WEIGHT_OF_CHANGE, _WEIGHT_OF_FUNCTION = 200, 10
# With no lead to follow, fresh programs are likelier than mutants to do something new.
_KINDS = {"mutant": 20, "splice": 10, "favoured": 35, "plain": 35}
_KINDS_WITH_A_LEAD = {"mutant": 40, "splice": 10, "favoured": 35, "plain": 15}
_LEAD_FOLLOWED = 0.8
_TELLING_FEATURES = 5
# A program becomes a parent if it has a site that few parents have, or while there are few of them.
_FEW_AT_A_SITE, _FEW_ON_A_PATH, _FEW_PARENTS = 4, 3, 200
# So many bundles go early, to see how far into the change they get.
_SCOUTS = 8


class _Progress(IntEnum):
    """How far into the change a program got."""

    FUNCTION = 0
    CHANGE = 1
    # On the baseline, it goes a way that the changed code no longer goes.
    OLD_WAY = 2
    OTHER_OUTPUT = 3


# The share of the cases that are bundles, by how far one has got. A change that few programs reach
# may yet be reached by a later one.
_BUNDLES = {
    None: 0.02,
    _Progress.FUNCTION: 0.05,
    _Progress.CHANGE: 0.2,
    _Progress.OLD_WAY: 0.4,
    _Progress.OTHER_OUTPUT: 0.4,
}


@dataclass(frozen=True)
class _Parent:
    # The number of the case from which on it counts.
    number: int
    source: str
    features: frozenset[str]
    # Its sites in the changed functions.
    path: frozenset[Site]
    progress: _Progress
    # Those of its features that most set apart the programs that get as far.
    telling: tuple[str, ...]


class _Candidate(NamedTuple):
    """A stored program that reaches a changed function. The greater is the more promising."""

    promise: _Progress
    position: int
    path: Reach
    features: frozenset[str]


class ChangeTargeting:
    def __init__(self, change: Change, steady: frozenset[Site], has_bundles: bool = False) -> None:
        self.scouts = _SCOUTS * has_bundles
        # The number of the first bundle that got so far.
        self._bundles: dict[_Progress, int] = {}
        changed = change.functions
        self._changed = frozenset(site for each in changed for site in each.sites)
        self._goals = self._changed.union(*(each.successors for each in changed))
        self._cut_off = frozenset(site for each in changed for site in each.cut_off)
        self._keys = reach_of(each.function.key for each in changed)
        self._steady = (sites_of(each.function for each in changed) & steady) | self._goals
        self._parents: list[_Parent] = []
        # The hashes of the stored programs that went the old way.
        self._went_old_way: set[int] = set()
        # The number of programs with each feature: of all, and by their progress.
        self._all = Counter[str]()
        self._features = {progress: Counter[str]() for progress in _Progress}
        # The number of parents with each site and with each path, by their progress.
        self._taken = {progress: Counter[Site | frozenset[Site]]() for progress in _Progress}
        # How many parents the last recipe could choose from, and how many of them have each site.
        self._counted = 0, Counter[Site]()

    def first(self, stored: Sequence[Shelved]) -> list[Shelved]:
        """Those known to reach the change, or else its functions, each least like those before.

        It is to be given all stored programs, before any case is learnt from.
        """
        candidates = filter(None, map(self._candidate, range(len(stored)), stored))
        near = sorted(nlargest(_MOST_CANDIDATES, candidates), key=attrgetter("position"))
        if not near:
            return []
        sites = np.unique(np.concatenate([each.path for each in near]))
        features = sorted(frozenset[str]().union(*(each.features for each in near)))
        reaching = np.array([np.isin(sites, each.path) for each in near])
        having = np.array([[name in each.features for name in features] for each in near])
        rows = np.hstack([reaching, having]).astype(np.float64)
        in_goals = np.isin(sites, reach_of(self._goals | self._cut_off))
        weights = np.where(in_goals, _WEIGHT_OF_CHANGE, _WEIGHT_OF_FUNCTION)
        weights = np.concatenate([weights, np.ones(len(features))])
        # From the nearest that has been chosen, which at first is a program that does nothing.
        distances = rows @ weights
        bonus = np.array([each.promise for each in near]) * (weights.sum() + 1)
        chosen = []
        for _ in range(min(len(near), _MOST_FIRST)):
            chosen.append(best := int((distances + bonus).argmax()))
            from_best = rows @ (weights * (1 - 2 * rows[best])) + rows[best] @ weights
            distances = np.minimum(distances, from_best)
            distances[best] = -np.inf
        return [stored[near[index].position] for index in chosen]

    def _candidate(self, position: int, program: Shelved) -> _Candidate | None:
        entry = program()
        self._all.update(entry.features)
        # Stored sites of a changed function may be another build's, which still tell paths apart.
        path = entry.reach[np.isin(entry.reach >> OFFSET_BITS, self._keys)]
        if (promise := self._promise(path)) is _Progress.OLD_WAY:
            self._went_old_way.add(hash(entry.source))
        return _Candidate(promise, position, path, entry.features) if len(path) else None

    def _promise(self, path: Reach) -> _Progress:
        sites = set(path.tolist())
        if sites.isdisjoint(self._changed):
            return _Progress.FUNCTION
        return _Progress.CHANGE if sites.isdisjoint(self._cut_off) else _Progress.OLD_WAY

    def learn(self, number: int, case: Case, is_bundle: bool = False) -> None:
        """To be called in an order that does not depend on the workers."""
        path = case.judgement.reached & self._steady
        self._all.update(case.features)
        if not path or not case.judgement.is_sound:
            return
        progress = self._progress(case)
        if is_bundle:
            self._bundles.setdefault(progress, number)
        as_far, taken = self._features[progress], self._taken[progress]
        as_far.update(case.features)
        is_welcome = progress >= _Progress.OLD_WAY or taken[path] < _FEW_ON_A_PATH
        has_room = len(self._parents) < _FEW_PARENTS
        if any(taken[site] < _FEW_AT_A_SITE for site in path) or (is_welcome and has_room):
            taken.update([*path, path])
            by_lift = sorted(case.features, key=lambda f: (-as_far[f] / (self._all[f] + 2), f))
            telling = tuple(by_lift[:_TELLING_FEATURES])
            self._parents.append(
                _Parent(number, case.source, case.features, path, progress, telling)
            )

    def _progress(self, case: Case) -> _Progress:
        if case.output_diff:
            return _Progress.OTHER_OUTPUT
        if self._changed.isdisjoint(case.judgement.reached):
            return _Progress.FUNCTION
        is_stored = case.is_shipped or case.index is None
        went = hash(case.source) in self._went_old_way if is_stored else case.went_old_way
        return _Progress.OLD_WAY if went else _Progress.CHANGE

    def recipe(self, choices: Choices, horizon: int, donors: Sequence[Shelved]) -> Recipe | None:
        """From what the cases below the horizon showed. None leaves the case to chance."""
        got = (progress for progress, number in self._bundles.items() if number < horizon)
        if self.scouts and choices.chance(_BUNDLES[max(got, default=None)]):
            return BUNDLE
        parents = self._parents[: bisect_left(self._parents, horizon, key=lambda p: p.number)]
        if not parents:
            return None
        leads = self._leads(parents, choices)
        kind = choices.weighted(_KINDS_WITH_A_LEAD if leads else _KINDS)
        if kind == "plain":
            return None
        followed = leads and choices.chance(_LEAD_FOLLOWED)
        parent = choices.pick(choices.pick(leads) if followed else self._rare(parents, choices))
        if kind == "favoured":
            favoured = frozenset(choices.shuffled(parent.telling)[: choices.integer(1, 2)])
            return Recipe(favoured=favoured, despite=parent.features)
        recipe = Recipe(parent=parent.source, despite=parent.features)
        if kind == "splice":
            is_stored = donors and choices.chance(0.5)
            donor = choices.pick(donors)() if is_stored else choices.pick(parents)
            return replace(recipe, donor=donor.source)
        return recipe

    def _leads(self, parents: list[_Parent], choices: Choices) -> list[list[_Parent]]:
        """Those that the change is seen to affect, and those nearest to a site of it that waits."""
        affected = (_Progress.OTHER_OUTPUT, _Progress.OLD_WAY)
        leads = [[p for p in parents if p.progress >= least] for least in affected]
        counts = self._counts(parents)
        entered = set(map(key_of, counts))
        if waiting := [s for s in sorted(self._goals) if s not in counts and key_of(s) in entered]:
            # Code is mostly laid out after the branch that leads to it.
            goal = choices.pick(waiting)
            site = min(counts, key=lambda s: (key_of(s) != key_of(goal), s > goal, abs(s - goal)))
            leads.append([parent for parent in parents if site in parent.path])
        return [lead for lead in leads if lead]

    def _rare(self, parents: list[_Parent], choices: Choices) -> list[_Parent]:
        """Those at some site, which is likelier the fewer they are."""
        counts = self._counts(parents)
        parents = [parent for parent in parents if parent.progress >= _Progress.CHANGE] or parents
        sites = sorted(frozenset[Site]().union(*(parent.path for parent in parents)))
        site = choices.weighted({site: 1 + len(parents) // counts[site] for site in sites})
        return [parent for parent in parents if site in parent.path]

    def _counts(self, parents: list[_Parent]) -> Counter[Site]:
        if self._counted[0] != len(parents):
            self._counted = len(parents), Counter(s for parent in parents for s in parent.path)
        return self._counted[1]
