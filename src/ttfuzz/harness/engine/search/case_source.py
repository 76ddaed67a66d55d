"""Which program each case is.

That depends on the source, the case's number and its recipe alone: not on the number of workers or
the order of batches. Neighbouring cases may be variants of one program, which is then made once.
"""

import zlib
from collections.abc import Mapping, Sequence
from copy import copy
from dataclasses import dataclass, field, replace
from functools import lru_cache, partial
from itertools import islice
from typing import Any

from ttfuzz.generators.choices import Choices, SeededChoices
from ttfuzz.generators.options import OF_RELEASES, OptionPool
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.engine.search import lanes
from ttfuzz.harness.engine.search.exhausting import number_of
from ttfuzz.harness.engine.search.recipe import PLAIN, Item, Recipe
from ttfuzz.harness.engine.workers.case import Case
from ttfuzz.harness.engine.workers.context import Assessment
from ttfuzz.harness.records.causes import Cause
from ttfuzz.harness.records.corpus import StoredFile
from ttfuzz.harness.target import Target
from ttfuzz.oracles.verdict import Judgement
from ttfuzz.reference.kernel.language.chips import arch_in

# Random streams meet on mutants of one parent, and on programs up to this size. Larger ones hold
# too many choices to come up twice, which spares them a draw for every shard.
_SMALL = 12
_MUTANT_DRAWS, _MOST_DRAWS = 8, 1000
# Of so many cases, two get new options: an odd and an even one, since shipped programs take the
# odd. The others can be held against the baseline, which shows more than the reference alone.
_STRIDE_OF_NEW_OPTIONS = 4


@dataclass(frozen=True)
class CaseSource:
    seed: int
    shard: tuple[int, int]
    missing: frozenset[str] = frozenset()
    known: tuple[Cause, ...] = ()
    # The known bugs in spite of which the shipped programs pass.
    passed_by_shipped: frozenset[str] = frozenset()
    exhaust: int | None = None
    has_baseline: bool = False
    # A gate has minutes, in which a new program shows more than an old one under other options.
    makes_variants: bool = True
    # See `lanes.note_meetings`.
    met: Mapping[str, Sequence[int]] = field(default_factory=dict)
    options: OptionPool = OF_RELEASES
    # Those that are tested for.
    chips: Sequence[str] = ()
    # The variants of the program that was made last, by the number of their first case.
    _variants: dict[int, list[Any]] = field(default_factory=dict, init=False)

    def _steering(self, allowed: Sequence[Cause], favoured: frozenset[str]) -> Steering:
        avoided = (t for cause in self.known if cause not in allowed for t in cause.triggers)
        triggers = tuple(trigger for trigger in avoided if trigger != favoured)
        return Steering(
            self.missing, triggers, favoured=favoured, is_probed=True, options=self.options
        )

    def allows_shipped(self, features: frozenset[str], is_moved: bool = False) -> bool:
        """On another compiler or chip than theirs, they keep clear of known bugs as others do."""
        causes = (c for c in self.known if is_moved or c.id not in self.passed_by_shipped)
        avoided = tuple(trigger for cause in causes for trigger in cause.triggers)
        avoided = () if self.has_baseline else avoided
        return Steering(self.missing, avoided, options=self.options).allows(features)

    def cleared(self, shipped: Case) -> Case:
        """A shipped program passes in spite of known bugs, so they cannot be why it now fails."""
        causes = (cause for cause in self.known if cause.id in self.passed_by_shipped)
        ids = frozenset(cause.id for cause in causes if shipped.is_explained_by(cause))
        return replace(shipped, is_shipped=True, clear_of=ids)

    def program(self, target: Target[Any], index: int, recipe: Recipe = PLAIN) -> tuple[Any, bool]:
        """The case's program, and whether it is a mutant."""
        if self.exhaust:
            return self._small(target, self.exhaust, index), False
        aside = SeededChoices(self.seed, self.shard[0], index, "lane")
        first = SeededChoices(self.seed, self.shard[0], "turns").integer(0, len(self.known))
        allowed, favoured = lanes.allowed(
            aside, index, first, self.known, self.met, self.has_baseline
        )
        steering = self._steering(allowed, favoured)
        if recipe.despite:
            avoided = tuple(trigger for trigger in steering.avoid if not trigger <= recipe.despite)
            steering = replace(steering, avoid=avoided, favoured=recipe.favoured)
        is_plain = recipe == PLAIN and not allowed
        program, is_mutant = self._made(target, index, recipe, is_plain, aside, steering)
        turn, step = divmod(index, _STRIDE_OF_NEW_OPTIONS)
        if self.options.to_stress and step < 2:
            for each in self.options.some_new(turn, aside):
                under = target.with_options(program, partial(self.options.added, each))
                program = under if steering.allows(target.features(under)) else program
        return program, is_mutant

    def _made(
        self,
        target: Target[Any],
        index: int,
        recipe: Recipe,
        is_plain: bool,
        aside: Choices,
        steering: Steering,
    ) -> tuple[Any, bool]:
        if is_plain:
            most = target.variants_a_program if self.makes_variants else 1
            variants = self._variants_from(target, index - index % most, most, steering)
            if index % most < len(variants):
                return variants[index % most], False
        if recipe.is_bundle:
            # It keeps clear of no known bug, since the baseline tells which failures are old.
            bundle = target.with_options(target.bundle(aside), self.options.only_drawn)
            bundle = target.respelled(bundle, self.missing)
            if target.features(bundle).isdisjoint(self.missing):
                return bundle, False
        stored = self.stored(target, recipe.parent, recipe.chip), self.stored(target, recipe.donor)
        parent, donor = (
            None if each is None else target.with_options(each, self.options.only_drawn)
            for each in stored
        )
        for _ in range(_MUTANT_DRAWS * (parent is not None)):
            mutant = None if donor is None else target.splice(parent, donor, aside, steering)
            mutant = target.mutate(parent, aside, steering) if mutant is None else mutant
            if mutant is None:
                break
            if self._owns(target, mutant):
                return mutant, True
        return self._generated(target, aside, steering), False

    def _small(self, target: Target[Any], size: int, index: int) -> Any:
        """Neighbouring cases are one program on each chip."""
        turn, step = divmod(index, len(self.chips) or 1)
        if turn not in self._variants:
            small = target.respelled(target.small(size, number_of(turn, self.shard)), self.missing)
            self._variants.clear()
            self._variants[turn] = [target.on_chip(small, chip) for chip in self.chips] or [small]
        return self._variants[turn][step]

    def _variants_from(
        self, target: Target[Any], first: int, most: int, steering: Steering
    ) -> list[Any]:
        if first not in self._variants:
            choices = SeededChoices(self.seed, self.shard[0], first)
            program = self._generated(target, choices, steering)
            others = (
                v for v in target.variants(program, choices, steering) if self._may_run(target, v)
            )
            self._variants.clear()
            self._variants[first] = [program, *islice(others, most - 1)]
        return self._variants[first]

    def _generated(self, target: Target[Any], choices: Choices, steering: Steering) -> Any:
        for _ in range(_MOST_DRAWS):
            if self._may_run(target, program := target.generate(choices, steering)):
                return program
        raise ValueError(f"found no program that belongs to shard {self.shard[0]}")

    def stored(self, target: Target[Any], text: str, chip: str = "") -> Any:
        """A stored program as this compiler takes it. None if the text is not one."""
        if (program := load(target, text) if text else None) is None:
            return None
        moved = target.on_chip(program, chip) if chip else None
        return target.respelled(program if moved is None else moved, self.missing)

    def shipped(self, target: Target[Any], recipe: Recipe) -> tuple[Any, bool]:
        """The program, if it may be run, and whether it is on another chip than it passed on."""
        if (own := load(target, recipe.shipped)) is None:
            return None, False
        for moved in (target.on_chip(own, recipe.chip) if recipe.chip else None, own):
            if moved is not None:
                program = target.respelled(moved, self.missing)
                features = target.features(program)
                is_moved = arch_in(features) != arch_in(target.features(own))
                if self.allows_shipped(features, is_moved):
                    return program, is_moved
        return None, False

    def _may_run(self, target: Target[Any], program: Any) -> bool:
        return self.shard[1] == 1 or target.size(program) > _SMALL or self._owns(target, program)

    def _owns(self, target: Target[Any], program: Any) -> bool:
        """A program's text names the one shard that may run it."""
        number, shards = self.shard
        return shards == 1 or zlib.crc32(target.dumps(program).encode()) % shards == number % shards

    def origin(self, item: Item) -> str:
        if isinstance(item, StoredFile):
            return str(item.path)
        if self.exhaust:
            return f"small program {number_of(item // (len(self.chips) or 1), self.shard)}"
        return f"seed {self.seed}, shard {self.shard[0]}, case {item}"

    def unjudged(self, item: Item, judgement: Judgement) -> Case:
        """A case that has no program to show."""
        return placed(Case(self.origin(item), Assessment(judgement)), item)


def placed(case: Case, item: Item) -> Case:
    return replace(case, index=item) if isinstance(item, int) else replace(case, path=item.path)


def load(target: Target[Any], source: str) -> Any:
    # A copy, so that the cache does not come to hold all that is worked out about the program.
    return copy(_parsed(target, source))


@lru_cache(maxsize=512)
def _parsed(target: Target[Any], source: str) -> Any:
    try:
        return target.loads(source)
    except ValueError:
        return None
