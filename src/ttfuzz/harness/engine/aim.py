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
# Programs that took the same path through the changed functions teach little after so many.
_MOST_ON_A_PATH = 3


@dataclass(frozen=True)
class _Parent:
    # The number of the case from which on it counts.
    number: int
    source: str
    features: frozenset[str]
    # Its sites in the changed functions, in order.
    path: tuple[Site, ...]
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
        self._paths: Counter[tuple[tuple[Site, ...], bool]] = Counter()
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
        rows = np.array(
            [[*np.isin(sites, paths[e]), *(f in e.features for f in features)] for e in near]
        )
        in_goals = np.isin(sites, reach_of(self._goals | self._cut_off))
        weights = np.where(in_goals, _WEIGHT_OF_CHANGE, _WEIGHT_OF_FUNCTION)
        weights = np.concatenate([weights, np.ones(len(features), dtype=int)])
        # From the nearest that has been chosen, which at first is a program that does nothing.
        distances = (rows @ weights).astype(float)
        bonus = np.array([self._promise(paths[entry]) for entry in near]) * (weights.sum() + 1)
        chosen = []
        for _ in range(min(len(near), _MOST_FIRST)):
            chosen.append(best := int((distances + bonus).argmax()))
            distances = np.minimum(distances, (rows != rows[best]) @ weights)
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
        path = tuple(sorted(case.judgement.reached & self._steady))
        self._all.update(case.features)
        if not path or not case.judgement.is_sound:
            return
        changes_output = bool(case.output_diff)
        as_far = self._by_progress[2 if changes_output else not self._changed.isdisjoint(path)]
        as_far.update(case.features)
        self._paths[path, changes_output] += 1
        if self._paths[path, changes_output] <= _MOST_ON_A_PATH or changes_output:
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
        counts = Counter(site for parent in parents for site in parent.path)
        entered = set(map(key_of, counts))
        unreached = [s for s in sorted(self._goals) if s not in counts and key_of(s) in entered]
        if unreached and choices.chance(0.6):
            # Code is mostly laid out after the branch that leads to it.
            goal = choices.pick(unreached)
            site = min(counts, key=lambda s: (key_of(s) != key_of(goal), s > goal, abs(s - goal)))
            return [parent for parent in parents if site in parent.path]
        parents = [p for p in parents if not self._changed.isdisjoint(p.path)] or parents
        sites = sorted({site for parent in parents for site in parent.path})
        site = choices.weighted({site: 1 + len(parents) // counts[site] for site in sites})
        return [parent for parent in parents if site in parent.path]
