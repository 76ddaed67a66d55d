"""What a run learns from its cases, and the recipes of later cases that follow from it.

A case's recipe depends only on the cases below its horizon, which lags far enough behind it to keep
all workers busy. Cases are learnt from in the order of their numbers, and only by their steady
sites. So the number of workers changes no program, and a run that is resumed has the same ones.
"""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

from ttfuzz.generators.choices import Choices, SeededChoices
from ttfuzz.harness.compilers.coverage.sites import Site, SiteMap
from ttfuzz.harness.engine.search.change_targeting import ChangeTargeting
from ttfuzz.harness.engine.search.recipe import BUNDLE, Item, Recipe
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.records.corpus import Entry, Shelved, Stock, StoredFile
from ttfuzz.harness.records.discoveries import Discovery
from ttfuzz.reference.kernel.text.top_level import arch_named

# The horizon lags by a quarter of the case's number, within these bounds.
_LEAST_LAG, _MOST_LAG = 96, 4096
_MUTATED_SHARE, _SPLICED_SHARE, _NEAR_BUGS_SHARE = 0.15, 0.25, 0.1
# A gate has no answer unless it replays every file, so a short one must come to them soon.
_CASES_BEFORE_FILES = 32
_FUZZ_STRIDE = 10
_CHIP_KEPT = 0.7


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


class RecipeChoice:
    def __init__(
        self,
        key: tuple[int, int],
        site_map: SiteMap,
        corpus: Stock,
        shipped: Stock,
        targeting: ChangeTargeting | None,
        near_bugs: Sequence[Recipe],
        chips: Sequence[str] = (),
    ) -> None:
        """`key` is the seed and the shard. `near_bugs` make neighbours of known bugs."""
        self._key, self._steady = key, site_map.steady
        self._targeting, self._near_bugs, self._chips = targeting, near_bugs, chips
        unreached = site_map.sites.difference(shipped.reach.tolist(), corpus.reach.tolist())
        self.novelty = Novelty(unreached, corpus.emitted)
        self._corpus, self._shipped = corpus.programs, shipped.programs
        self._stored = self._corpus + self._shipped
        # The discoveries that are worth mutating, and the numbers of their cases.
        self._learnt: list[Shelved] = []
        self._learnt_at: list[int] = []
        self._discoveries: dict[int, Discovery] = {}
        self._cases: list[tuple[int, Case]] = []
        self._settled = 0
        # The shipped programs with their chips, in the order of their cases, and how many lead.
        # A bundle stands among them as None.
        self._replays: list[tuple[Shelved | None, str]] = []
        self._leading, self._stride = 0, 2
        # The cases that are bundles.
        self._bundles: set[int] = set()

    def replay_now_and_then(self, programs: list[Shelved]) -> None:
        """For a run that is no gate."""
        self._replays, self._stride = [(program, "") for program in programs], _FUZZ_STRIDE

    def replays(
        self, count: int | None, has_new_options: bool
    ) -> tuple[list[Item], list[StoredFile]]:
        """Make the shipped programs cases. Gives what is to go first, and the rest of the files."""
        first = self._targeting.first(self._stored) if self._targeting else []
        taken, filed = {*first}, {*self._corpus}
        leading = [program for program in first if program not in filed]
        # What reaches the change gets a turn on each chip, since the change may be to either's way.
        self._replays = [
            *(pair for lap in range(len(self._chips) or 1) for pair in self._dealt(leading, lap)),
            *self._dealt([program for program in self._shipped if program not in taken]),
        ]
        # No shipped program has a new option, so other cases must not wait behind them.
        leading = [] if has_new_options else leading
        scouts, place = self._targeting.scouts if self._targeting else 0, len(leading)
        place = min(place, _CASES_BEFORE_FILES)
        self._replays[place:place] = [(None, "")] * scouts
        self._leading = len(leading) + scouts
        numbers = {p: number for number, p in enumerate(leading[:count][:_CASES_BEFORE_FILES])}
        items = [
            p().file if p in filed else numbers[p] for p in first if p in filed or p in numbers
        ]
        moved = [each for p in first if p in filed for each in self._on_other_chips(p().file)]
        return items, [*moved, *(p().file for p in self._corpus if p not in taken)]

    def _on_other_chips(self, file: StoredFile) -> list[StoredFile]:
        others = [chip for chip in self._chips if chip != arch_named(file.source)]
        if len(self._chips) < 2:
            return []  # The file is moved to that chip as it is.
        return [replace(file, chip=chip, is_extra=True) for chip in others]

    def _dealt(self, programs: list[Shelved], lap: int = 0) -> list[tuple[Shelved, str]]:
        """To the chips in turn, from one that the seed picks."""
        chips, turns = self._chips or [""], enumerate(programs, self._key[0] + lap)
        return [(program, chips[turn % len(chips)]) for turn, program in turns]

    @property
    def open_cases(self) -> int:
        """The cases below this number have their recipes."""
        return self._settled + lag(4 * self._settled // 3)

    def recipe(self, number: int) -> Recipe:
        if (recipe := self._recipe(number)).is_bundle:
            self._bundles.add(number)
        return recipe

    def _recipe(self, number: int) -> Recipe:
        # After the leading ones, one case in each stride is a shipped program, while they last.
        turn, step = divmod(number - self._leading, self._stride)
        place = number if number < self._leading else self._leading + turn
        if (number < self._leading or step == 1) and place < len(self._replays):
            program, chip = self._replays[place]
            return Recipe(shipped=program().source, chip=chip) if program else BUNDLE
        horizon = number - lag(number)
        assert horizon <= self._settled
        choices = SeededChoices(*self._key, number, "recipe")
        aimed = self._targeting and self._targeting.recipe(choices, horizon, self._stored)
        recipe = aimed or self._broad_recipe(choices, horizon)
        # A parent that reaches the change mostly keeps the chip on which it did.
        is_free = recipe.parent and self._chips and not (aimed and choices.chance(_CHIP_KEPT))
        return replace(recipe, chip=choices.pick(self._chips)) if is_free else recipe

    def _broad_recipe(self, choices: Choices, below: int) -> Recipe:
        if self._near_bugs and choices.chance(_NEAR_BUGS_SHARE):
            return choices.pick(self._near_bugs)
        if not choices.chance(_MUTATED_SHARE):
            return Recipe()
        learnt = self._learnt[: bisect_left(self._learnt_at, below)]
        if not (stocks := [stock for stock in (self._corpus, self._shipped, learnt) if stock]):
            return Recipe()
        recipe = Recipe(parent=choices.pick(choices.pick(stocks))().source)
        if choices.chance(_SPLICED_SHARE):
            return replace(recipe, donor=choices.pick(choices.pick(stocks))().source)
        return recipe

    def note(self, case: Case) -> None:
        if self._targeting:
            # Files have no numbers, and count from where the leading cases end.
            self._cases.append((self._leading if case.index is None else case.index, case))

    def note_discovery(self, discovery: Discovery) -> None:
        self._discoveries[discovery.number] = discovery

    def settle(self, below: int, files_left: bool = False) -> list[Discovery]:
        """Learn from the cases below a number, all of which are noted. Gives the new ones."""
        self._settled = below = (
            min(below, self._leading) if files_left and self._targeting else below
        )
        if self._targeting:
            due = [(number, case) for number, case in self._cases if number < below]
            self._cases = [(number, case) for number, case in self._cases if number >= below]
            for number, case in sorted(due, key=lambda each: (each[0], each[1].origin)):
                self._targeting.learn(number, case, case.index in self._bundles)
        new = []
        for number in sorted(number for number in self._discoveries if number < below):
            found = self._discoveries.pop(number)
            if found.is_compared and self.novelty.is_in(found.sites & self._steady, found.emitted):
                self._learnt.append(partial(Entry, found.source))
                self._learnt_at.append(number)
            if self.novelty.is_in(found.sites, found.emitted):
                self.novelty = self.novelty.after(found.sites, found.emitted)
                new.append(found)
        return new
