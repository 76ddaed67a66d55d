"""Aiming a gate at a change: which stored programs go first, and what later cases are made from."""

from bisect import bisect_left
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ttfuzz.generators.choices import Choices
from ttfuzz.harness.compilers.coverage.sites import OFFSET_BITS, Change, Site, key_of, sites_of
from ttfuzz.harness.engine.case import Case
from ttfuzz.harness.engine.recipe import Recipe
from ttfuzz.harness.records.corpus import Entry
from ttfuzz.harness.records.reach import Reach, reach_of

# At most so many stored programs go before any other case.
_MOST_FIRST = 192
# In telling two programs apart, a site of the change counts for this many features, and another
# site of a changed function for this many.
_WEIGHT_OF_CHANGE, _WEIGHT_OF_FUNCTION = 200, 10
_KINDS = {"mutant": 40, "splice": 10, "favoured": 30, "plain": 20}
_TELLING_FEATURES = 5
# A program becomes a parent if it has a site that few parents have, or while there are few of them.
_FEW_AT_A_SITE, _FEW_ON_A_PATH, _FEW_PARENTS = 4, 3, 200


@dataclass(frozen=True)
class _Parent:
    # The number of the case from which on it counts.
    number: int
    source: str
    features: frozenset[str]
    # Its sites in the changed functions.
    path: frozenset[Site]
    changes_output: bool
    # Those of its features that most set apart the programs that get as far.
    telling: tuple[str, ...]


class Aim:
    def __init__(self, change: Change, steady: frozenset[Site], stored: Iterable[Entry]) -> None:
        changed = change.functions
        self._changed = frozenset(site for each in changed for site in each.sites)
        self._goals = self._changed.union(*(each.successors for each in changed))
        self._cut_off = frozenset(site for each in changed for site in each.cut_off)
        self._keys = reach_of(each.function.key for each in changed)
        self._steady = (sites_of(each.function for each in changed) & steady) | self._goals
        self._parents: list[_Parent] = []
        # The number of parents with each site and with each path, by whether their output changed.
        self._taken = [Counter[Site | frozenset[Site]]() for _ in (False, True)]
        # How many parents the last recipe could choose from, and how many of them have each site.
        self._counted, self._counts = 0, Counter[Site]()
        # The number of programs with each feature: of all, and by how far they got.
        self._all = Counter(feature for entry in stored for feature in entry.features)
        self._by_progress: list[Counter[str]] = [Counter(), Counter(), Counter()]

    def first(self, entries: Sequence[Entry]) -> list[Entry]:
        """Those known to reach the change, or else its functions, each least like those before."""
        # Stored sites of a changed function may be another build's, which still tell paths apart.
        paths = {e: e.reach[np.isin(e.reach >> OFFSET_BITS, self._keys)] for e in entries}
        near = [entry for entry in entries if len(paths[entry])]
        if not near:
            return []
        sites = np.unique(np.concatenate([paths[entry] for entry in near]))
        features = sorted(frozenset().union(*(entry.features for entry in near)))
        reaching = np.array([np.isin(sites, paths[entry]) for entry in near])
        having = np.array([[name in entry.features for name in features] for entry in near])
        rows = np.hstack([reaching, having]).astype(np.float64)
        in_goals = np.isin(sites, reach_of(self._goals | self._cut_off))
        weights = np.where(in_goals, _WEIGHT_OF_CHANGE, _WEIGHT_OF_FUNCTION)
        weights = np.concatenate([weights, np.ones(len(features))])
        # From the nearest that has been chosen, which at first is a program that does nothing.
        distances = rows @ weights
        bonus = np.array([self._promise(paths[entry]) for entry in near]) * (weights.sum() + 1)
        chosen = []
        for _ in range(min(len(near), _MOST_FIRST)):
            chosen.append(best := int((distances + bonus).argmax()))
            from_best = rows @ (weights * (1 - 2 * rows[best])) + rows[best] @ weights
            distances = np.minimum(distances, from_best)
            distances[best] = -np.inf
        return [near[position] for position in chosen]

    def _promise(self, path: Reach) -> int:
        """Most if it went a way, on the baseline, that a changed branch no longer goes."""
        sites = set(path.tolist())
        if sites.isdisjoint(self._changed):
            return 0
        return 1 if sites.isdisjoint(self._cut_off) else 2

    def learn(self, number: int, case: Case) -> None:
        """To be called in an order that does not depend on the workers."""
        path = case.judgement.reached & self._steady
        self._all.update(case.features)
        if not path or not case.judgement.is_sound:
            return
        changes_output = bool(case.output_diff)
        as_far = self._by_progress[2 if changes_output else not self._changed.isdisjoint(path)]
        as_far.update(case.features)
        taken = self._taken[changes_output]
        has_room = len(self._parents) < _FEW_PARENTS
        if any(taken[site] < _FEW_AT_A_SITE for site in path) or (
            has_room and (changes_output or taken[path] < _FEW_ON_A_PATH)
        ):
            taken.update([*path, path])
            by_lift = sorted(case.features, key=lambda f: (-as_far[f] / (self._all[f] + 2), f))
            telling = tuple(by_lift[:_TELLING_FEATURES])
            parent = _Parent(number, case.source, case.features, path, changes_output, telling)
            self._parents.append(parent)

    def recipe(self, choices: Choices, horizon: int, donors: Sequence[str]) -> Recipe | None:
        """From what the cases below the horizon showed. None leaves the case to chance."""
        parents = self._parents[: bisect_left(self._parents, horizon, key=lambda p: p.number)]
        kind = choices.weighted(_KINDS)
        if not parents or kind == "plain":
            return None
        parent = choices.pick(self._promising(parents, choices))
        if kind == "favoured":
            favoured = frozenset(choices.shuffled(parent.telling)[: choices.integer(1, 2)])
            return Recipe(favoured=favoured, despite=favoured)
        recipe = Recipe(parent=parent.source, despite=parent.features)
        if kind == "splice":
            others = donors if donors and choices.chance(0.5) else [p.source for p in parents]
            return replace(recipe, donor=choices.pick(others))
        return recipe

    def _promising(self, parents: list[_Parent], choices: Choices) -> list[_Parent]:
        """Those whose output changed, or that came nearest to an unreached or a rare branch."""
        changing = [parent for parent in parents if parent.changes_output]
        if changing and choices.chance(0.6):
            return changing
        if self._counted != len(parents):
            self._counted = len(parents)
            self._counts = Counter(site for parent in parents for site in parent.path)
        counts = self._counts
        entered = set(map(key_of, counts))
        unreached = [s for s in sorted(self._goals) if s not in counts and key_of(s) in entered]
        if unreached and choices.chance(0.6):
            # Code is mostly laid out after the branch that leads to it.
            goal = choices.pick(unreached)
            site = min(counts, key=lambda s: (key_of(s) != key_of(goal), s > goal, abs(s - goal)))
            return [parent for parent in parents if site in parent.path]
        parents = [p for p in parents if not self._changed.isdisjoint(p.path)] or parents
        sites = sorted(frozenset[Site]().union(*(parent.path for parent in parents)))
        site = choices.weighted({site: 1 + len(parents) // counts[site] for site in sites})
        return [parent for parent in parents if site in parent.path]
