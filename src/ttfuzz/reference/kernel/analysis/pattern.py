"""A shape of thread as text: facts about its parts, such as `write reads fill, write is looped`.

A part's name is a label that it has. `#2` and so on tell two such parts apart: different names
always stand for different parts.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from typing import Self

from ttfuzz.reference.kernel.analysis.structure import (
    FOLLOWED,
    LABELS,
    NOUNS,
    RELATIONS,
    Part,
    Structure,
)

PREFIX = "pattern:"
# Matching takes up to the number of a thread's parts to this power.
MOST_PARTS = 6

# A name alone, `name is label`, or `name relation name`.
Fact = tuple[str, ...]


def noun_of(name: str) -> str:
    return name.partition("#")[0]


def _names_in(fact: Fact) -> Fact:
    return fact[:1] if fact[1:2] == ("is",) else fact[::2]


@dataclass(frozen=True)
class Pattern:
    facts: tuple[Fact, ...] = ()

    @classmethod
    def parse(cls, text: str) -> Self:
        """Raises ValueError with the cause."""
        pattern = cls(tuple(tuple(fact.split()) for fact in text.removeprefix(PREFIX).split(",")))
        for fact in pattern.facts:
            if len(fact) not in (1, 3):
                raise ValueError(f"{' '.join(fact)!r} is no fact: a fact has one word or three")
            words = [(noun_of(name), "part", NOUNS) for name in _names_in(fact)]
            if fact[1:2] == ("is",):
                words.append((fact[2], "label", LABELS))
            elif fact[1:]:
                words.append((fact[1], "relation", tuple(RELATIONS)))
            for word, role, known in words:
                if word not in known:
                    hint = "".join(f" (is it {w!r}?)" for w in get_close_matches(word, known, 1))
                    raise ValueError(f"a pattern has no {role} called {word!r}{hint}")
        if len(pattern.names) > MOST_PARTS:
            raise ValueError(f"a pattern may name {MOST_PARTS} parts at most")
        return pattern

    def __str__(self) -> str:
        return PREFIX + " " + ", ".join(" ".join(fact) for fact in self.facts)

    @cached_property
    def names(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(name for fact in self.facts for name in _names_in(fact)))

    @cached_property
    def _steps(self) -> list[tuple[list[str], list[tuple[str, int, int]]]]:
        """For each name, its labels, and the relations that can be checked once it is bound."""
        steps: list[tuple[list[str], list[tuple[str, int, int]]]]
        steps = [([noun_of(name)], []) for name in self.names]
        for name, verb, other in (fact for fact in self.facts if fact[1:]):
            first = self.names.index(name)
            if verb == "is":
                steps[first][0].append(other)
            else:
                second = self.names.index(other)
                steps[max(first, second)][1].append((verb, first, second))
        return steps

    def matches(self, structure: Structure) -> Iterator[tuple[Part, ...]]:
        """Each way to give the names parts, in the order of `names`."""
        choices: list[Collection[Part]] = []
        for (noun, *labels), _ in self._steps:
            parts = structure.having(noun)
            for label in labels:
                parts = parts and dict.fromkeys(filter(structure.having(label).__contains__, parts))
            if not parts:
                return iter(())
            choices.append(parts)
        return self._extended((), choices)

    def _extended(
        self, bound: tuple[Part, ...], choices: list[Collection[Part]]
    ) -> Iterator[tuple[Part, ...]]:
        if (step := len(bound)) == len(choices):
            yield bound
            return
        relations, candidates = self._steps[step][1], choices[step]
        for verb, first, _ in relations:
            if verb in FOLLOWED and first < step:
                candidates = [p for p in FOLLOWED[verb](bound[first]) if p and p in choices[step]]
        for part in candidates:
            if part not in bound:
                longer = (*bound, part)
                for verb, first, second in relations:
                    if not RELATIONS[verb](longer[first], longer[second]):
                        break
                else:
                    yield from self._extended(longer, choices)

    def occurs_in(self, structure: Structure) -> bool:
        return next(self.matches(structure), None) is not None
