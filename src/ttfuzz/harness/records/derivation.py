"""Finding the trigger that tells a reproducer's failing neighbours from the programs that pass.

Every condition is a feature of the reproducer or a fact about its structure. The search adds one at
a time, and keeps the few best triggers of each length.
"""

import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import count, islice, permutations

from ttfuzz.reference.kernel.analysis.pattern import MOST_PARTS, Fact, Pattern
from ttfuzz.reference.kernel.analysis.structure import LABELS, NOUNS, RELATIONS, Part, Structure

# Against 1 for a passing program that a trigger matches. A failure that it misses would be reported
# again, and a condition that excludes only a program or two fits the sample rather than the bug.
_COST_OF_A_MISS, _COST_OF_A_CONDITION = 4.0, 2.5
_KEPT, _MOST_CONDITIONS, _MATCHES_TRIED = 6, 8, 12
# Where other bugs are among the failures nothing fits, and the search would go on for an hour.
_LONGEST_SEARCH = 30.0


@dataclass(frozen=True, eq=False)
class Example:
    features: frozenset[str]
    structures: Sequence[Structure]


@dataclass(frozen=True)
class Trigger:
    features: frozenset[str] = frozenset()
    pattern: Pattern = Pattern()  # noqa: RUF009

    def __len__(self) -> int:
        return len(self.features) + len(self.pattern.facts)

    def matches(self, example: Example) -> bool:
        return self.features <= example.features and (
            not self.pattern.facts or any(map(self.pattern.occurs_in, example.structures))
        )

    def as_features(self) -> tuple[str, ...]:
        return (*sorted(self.features), *[str(self.pattern)] * bool(self.pattern.facts))


@dataclass(frozen=True)
class _Fit:
    trigger: Trigger
    failing: tuple[Example, ...]
    passing: tuple[Example, ...]
    missed: int = 0

    @property
    def least_cost(self) -> float:
        """That of any narrower trigger."""
        return _COST_OF_A_MISS * self.missed + _COST_OF_A_CONDITION * len(self.trigger)

    @property
    def cost(self) -> float:
        return self.least_cost + len(self.passing)

    def narrowed(self, trigger: Trigger, bound: float) -> "_Fit | None":
        """None as soon as it has missed too many. Most conditions do, and at once."""
        added = trigger.features - self.trigger.features
        matches = (Trigger(added) if added else trigger).matches
        fit, failing = _Fit(trigger, (), (), self.missed), []
        if fit.least_cost >= bound:
            return None
        for example in self.failing:
            if matches(example):
                failing.append(example)
            elif (fit := replace(fit, missed=fit.missed + 1)).least_cost >= bound:
                return None
        return replace(fit, failing=tuple(failing), passing=tuple(filter(matches, self.passing)))


def derive(
    reproducer: Example,
    failing: Sequence[Example],
    passing: Sequence[Example],
    likely: frozenset[str],
    most_parts: int = MOST_PARTS,
) -> Trigger:
    """Empty if no condition sets the failures apart. A tie goes to the `likely` features."""
    best = _Fit(Trigger(), (reproducer, *failing), tuple(passing))
    kept, deadline = [best], time.process_time() + _LONGEST_SEARCH
    for _ in range(_MOST_CONDITIONS):
        steps: dict[object, tuple[_Fit, Trigger]] = {}
        for fit in kept:
            for trigger in _narrower(fit.trigger, reproducer, likely):
                if len(trigger.pattern.names) > most_parts:
                    continue
                steps.setdefault(
                    (trigger.features, frozenset(trigger.pattern.facts)), (fit, trigger)
                )
        # Triggers that match the same programs would crowd out all others.
        fits: dict[object, _Fit] = {}
        for fit, trigger in steps.values():
            if time.process_time() > deadline:
                return best.trigger
            if narrowed := fit.narrowed(trigger, best.cost):
                alike = narrowed.failing, narrowed.passing, len(trigger.pattern.names)
                fits.setdefault(alike, narrowed)
        by_cost = sorted(fits.values(), key=lambda fit: fit.cost)
        # Further conditions can exclude what passes, but never win back a failure.
        by_misses = sorted(by_cost, key=lambda fit: fit.missed)
        kept = [*dict.fromkeys(by_cost[: _KEPT // 2] + by_misses[: _KEPT // 2])]
        best = min([best, *kept], key=lambda fit: fit.cost)
    return best.trigger


def _narrower(trigger: Trigger, reproducer: Example, likely: frozenset[str]) -> Iterator[Trigger]:
    """The triggers with one more condition that the reproducer still has."""
    unused = reproducer.features - trigger.features
    for feature in sorted(unused, key=lambda name: (name not in likely, name)):
        yield replace(trigger, features=trigger.features | {feature})
    pattern = trigger.pattern
    # A name that stood alone is in the next fact too.
    stated = tuple(fact for fact in pattern.facts if fact[1:])
    for structure in reproducer.structures:
        for parts in islice(pattern.matches(structure), _MATCHES_TRIED):
            for fact in _facts(dict(zip(pattern.names, parts, strict=True)), structure):
                if fact not in stated:
                    yield replace(trigger, pattern=Pattern((*stated, fact)))


def _facts(named: dict[str, Part], structure: Structure) -> Iterator[Fact]:
    """What is true of the named parts, and of each other part in its relation to them."""
    for name, part in named.items():
        yield from ((name, "is", label) for label in LABELS if part in structure.having(label))
    for one, other in permutations(named.items(), 2):
        yield from _relations(one, other)
    for noun in NOUNS if len(named) < MOST_PARTS else ():
        names = (noun if number == 1 else f"{noun}#{number}" for number in count(1))
        name = next(name for name in names if name not in named)
        for part in structure.having(noun):
            if not named:
                yield (name,)
            elif part not in named.values():
                for known in named.items():
                    yield from _relations(known, (name, part))
                    yield from _relations((name, part), known)


def _relations(one: tuple[str, Part], other: tuple[str, Part]) -> Iterator[Fact]:
    return (
        (one[0], verb, other[0]) for verb, holds in RELATIONS.items() if holds(one[1], other[1])
    )
