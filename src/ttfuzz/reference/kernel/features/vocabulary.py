"""How a part of the language that has a module of its own names its features."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from ttfuzz.reference.kernel.analysis.outline import Outline
from ttfuzz.reference.kernel.language import model as m


@dataclass(frozen=True)
class Vocabulary:
    """The sets are disjoint. `features.py` has their unions, and says what each means."""

    find: Callable[[m.Kernel, Sequence[Outline]], Iterable[str]] = lambda kernel, outlines: ()
    constructs: frozenset[str] = frozenset()
    ordinary: frozenset[str] = frozenset()
    unreleased: frozenset[str] = frozenset()
    ungenerated: frozenset[str] = frozenset()


def holding(facts: dict[str, object]) -> Iterator[str]:
    return (name for name, holds in facts.items() if holds)
