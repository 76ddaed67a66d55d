"""What a run learns from its cases, and the recipes of later cases that follow from it.

A case's recipe depends only on the cases below its horizon, which lags far enough behind it to keep
all workers busy. Cases are learnt from in the order of their numbers, and only by their steady
sites. So the number of workers changes no program, and a run that is resumed has the same ones.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import itemgetter

from ttfuzz.generators.choices import Choices, SeededChoices
from ttfuzz.harness.compilers.coverage.sites import Site, SiteMap
from ttfuzz.harness.engine.search.change_targeting import Aim
from ttfuzz.harness.engine.search.recipe import Recipe
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.records.corpus import Entry, StoredFile
from ttfuzz.harness.records.discoveries import Discovery
from ttfuzz.harness.records.reach import union
from ttfuzz.harness.records.shipped import Shipped

# The horizon lags by a quarter of the case's number, within these bounds.
_LEAST_LAG, _MOST_LAG = 96, 4096
_MUTATED_SHARE, _SPLICED_SHARE, _NEAR_BUGS_SHARE = 0.15, 0.25, 0.1
# A gate has no answer unless it replays every file, so a short one must come to them soon.
_CASES_BEFORE_FILES = 32
_FUZZ_STRIDE = 10


def lag(number: int) -> int:
    return min(max(number // 4, _LEAST_LAG), _MOST_LAG)


@dataclass(frozen=True)
class Novelty:
    """What would be new to a run. It only ever shrinks, so a worker may have it late."""

    sites: frozenset[Site] = frozenset()
    # What would not be.
    emitted: frozenset[str] = frozenset()

    def is_in(self, sites: frozenset[Site], emitted: frozenset[str]) -> bool:
        return not (self.sites.isdisjoint(sites) and emitted <= self.emitted)

    def after(self, sites: frozenset[Site], emitted: frozenset[str]) -> "Novelty":
        return Novelty(self.sites - sites, self.emitted | emitted)


class Feedback:
    def __init__(
        self,
        key: tuple[int, int],
        site_map: SiteMap,
        corpus: Sequence[Entry],
        shipped: Shipped,
        aim: Aim | None = None,
        near_bugs: Sequence[Recipe] = (),
    ) -> None:
        """`key` is the seed and the shard. `near_bugs` make neighbours of known bugs."""
        self._near_bugs = near_bugs
        self._key, self._steady, self._aim = key, site_map.steady, aim
        reached = union([shipped.reach, *(entry.reach for entry in corpus)])
        emitted = frozenset[str]().union(*(entry.emitted for entry in corpus))
        self.novelty = Novelty(site_map.sites.difference(reached.tolist()), emitted)
        self._corpus, self._shipped = corpus, shipped.entries
        self._stocks = [[e.source for e in stock] for stock in (corpus, shipped.entries) if stock]
        self._sources = [source for stock in self._stocks for source in stock]
        self._parents: list[tuple[int, str]] = []
        self._discoveries: dict[int, Discovery] = {}
        self._cases: list[tuple[int, Case]] = []
        self._settled = 0
        # The shipped programs in the order of their cases, and how many come before any other.
        self._replays: list[Entry] = []
        self._leading, self._stride = 0, 2

    def replay_now_and_then(self, entries: Sequence[Entry]) -> None:
        """For a run that is no gate."""
        self._replays, self._stride = [*entries], _FUZZ_STRIDE

    def replays(self, count: int | None) -> tuple[list[int | StoredFile], list[StoredFile]]:
        """Make the shipped programs cases. Gives what is to go first, and the rest of the files."""
        first = self._aim.first([*self._corpus, *self._shipped]) if self._aim else []
        leading, taken = [entry for entry in first if not entry.path], set(first)
        self._leading = len(leading)
        self._replays = [*leading, *(entry for entry in self._shipped if entry not in taken)]
        numbers = {e: number for number, e in enumerate(leading[:count][:_CASES_BEFORE_FILES])}
        items = [e.file if e.path else numbers[e] for e in first if e.path or e in numbers]
        return items, [entry.file for entry in self._corpus if entry not in taken]

    @property
    def open_cases(self) -> int:
        """The cases below this number have their recipes."""
        return self._settled + lag(4 * self._settled // 3)

    def recipe(self, number: int) -> Recipe:
        # After the leading ones, one case in each stride is a shipped program, while they last.
        turn, step = divmod(number - self._leading, self._stride)
        place = number if number < self._leading else self._leading + turn
        if (number < self._leading or step == 1) and place < len(self._replays):
            return Recipe(shipped=self._replays[place].source)
        horizon = number - lag(number)
        assert horizon <= self._settled
        choices = SeededChoices(*self._key, number, "recipe")
        aimed = self._aim and self._aim.recipe(choices, horizon, self._sources)
        return aimed or self._broad_recipe(choices, horizon)

    def _broad_recipe(self, choices: Choices, below: int) -> Recipe:
        if self._near_bugs and choices.chance(_NEAR_BUGS_SHARE):
            return choices.pick(self._near_bugs)
        if not choices.chance(_MUTATED_SHARE):
            return Recipe()
        learnt = self._parents[: bisect_left(self._parents, below, key=itemgetter(0))]
        stocks = [*self._stocks, [source for _, source in learnt]] if learnt else self._stocks
        if not stocks:
            return Recipe()
        recipe = Recipe(parent=choices.pick(choices.pick(stocks)))
        if choices.chance(_SPLICED_SHARE):
            return replace(recipe, donor=choices.pick(choices.pick(stocks)))
        return recipe

    def note(self, case: Case) -> None:
        if self._aim:
            # Files have no numbers, and count from where the leading cases end.
            self._cases.append((self._leading if case.index is None else case.index, case))

    def note_discovery(self, discovery: Discovery) -> None:
        self._discoveries[discovery.number] = discovery

    def settle(self, below: int, files_left: bool = False) -> list[Discovery]:
        """Learn from the cases below a number, all of which are noted. Gives the new ones."""
        self._settled = below = min(below, self._leading) if files_left and self._aim else below
        if self._aim:
            due = [(number, case) for number, case in self._cases if number < below]
            self._cases = [(number, case) for number, case in self._cases if number >= below]
            for number, case in sorted(due, key=lambda each: (each[0], each[1].origin)):
                self._aim.learn(number, case)
        new = []
        for number in sorted(number for number in self._discoveries if number < below):
            found = self._discoveries.pop(number)
            if found.is_compared and self.novelty.is_in(found.sites & self._steady, found.emitted):
                self._parents.append((number, found.source))
            if self.novelty.is_in(found.sites, found.emitted):
                self.novelty = self.novelty.after(found.sites, found.emitted)
                new.append(found)
        return new
