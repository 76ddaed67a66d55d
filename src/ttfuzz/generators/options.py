"""The compiler options that programs are drawn with.

An option with its value is one word, a spelling: `--no-ttl-maximize-dst`, or `--ttl-mode=fast`.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TypeAlias

from ttfuzz.generators.choices import Choices
from ttfuzz.reference.kernel.language.options import RELEASED, feature_of, stem

Spellings: TypeAlias = tuple[str, ...]

# To spell out a default changes no code, unless the compiler reads it wrongly.
_WEIGHT_OF_A_DEFAULT = 0.2
_ODDS_OF_ANOTHER_NEW_ONE = 0.2


@dataclass(frozen=True)
class OptionPool:
    # The spellings of one group exclude each other.
    groups: tuple[Spellings, ...]
    defaults: frozenset[str] = frozenset()
    # The settings let a compiler refuse a program for these.
    declinable: frozenset[str] = frozenset()
    # Those that a baseline lacks, or has as its default.
    new: Spellings = ()

    @cached_property
    def spellings(self) -> Spellings:
        return tuple(spelling for group in self.groups for spelling in group)

    @cached_property
    def changing(self) -> Spellings:
        return tuple(each for each in self.spellings if each not in self.defaults)

    @cached_property
    def to_stress(self) -> Spellings:
        return tuple(each for each in self.new if each not in self.defaults)

    @cached_property
    def features(self) -> frozenset[str]:
        return frozenset(map(feature_of, self.spellings))

    @cached_property
    def barred(self) -> frozenset[str]:
        """Generators know these by name, and would aim at them."""
        return frozenset(map(feature_of, RELEASED)) - self.features

    def weight(self, spelling: str) -> float:
        return _WEIGHT_OF_A_DEFAULT if spelling in self.defaults else 1

    def including(self, spellings: Iterable[str]) -> "OptionPool":
        groups = [*self.groups]
        for new in sorted({*spellings}.difference(self.spellings)):
            place = next((i for i, g in enumerate(groups) if stem(new) in map(stem, g)), None)
            if place is None:
                groups.append((new,))
            else:
                groups[place] += (new,)
        return replace(self, groups=tuple(groups))

    def only_drawn(self, given: Spellings) -> Spellings:
        return tuple(each for each in given if each in self.spellings)

    def added(self, spelling: str, given: Spellings) -> Spellings:
        """In the place of those that it excludes."""
        group = next((group for group in self.groups if spelling in group), (spelling,))
        rivals = set(map(stem, group))
        return (*(each for each in given if stem(each) not in rivals), spelling)

    def toggled(self, spelling: str, given: Spellings) -> Spellings:
        rest = {*given} - {spelling} if spelling in given else self.added(spelling, given)
        return tuple(sorted(rest))

    def some_new(self, turn: int, choices: Choices) -> list[str]:
        """Each in its turn, after some others, which it may exclude."""
        others = [e for e in self.new if choices.chance(_ODDS_OF_ANOTHER_NEW_ONE * self.weight(e))]
        return [*others, self.to_stress[turn % len(self.to_stress)]]


# For where no compiler has been asked.
OF_RELEASES = OptionPool(tuple((spelling,) for spelling in RELEASED))
