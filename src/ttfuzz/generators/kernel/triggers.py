"""Features that the caller adds to the language's own: shapes that compilers find hard."""

from collections.abc import Callable, Iterable, Sequence
from weakref import WeakKeyDictionary

from ttfuzz.reference.kernel.analysis.outline import Outline
from ttfuzz.reference.kernel.analysis.pattern import Pattern
from ttfuzz.reference.kernel.analysis.predicates import Predicate, Predicates, Scope
from ttfuzz.reference.kernel.analysis.structure import Structure
from ttfuzz.reference.kernel.meaning import Meaning
from ttfuzz.reference.kernel.rules.declinable import DECLINABLE


class Triggers(Predicates):
    def __init__(self) -> None:
        super().__init__()
        # The features to aim at now and then, in the order drawn, and the switches for each.
        self.switches: dict[str, str] = {}
        self.patterns: dict[str, list[Pattern]] = {}
        self._found: WeakKeyDictionary[Outline, set[str]] = WeakKeyDictionary()

    def define(self, scope: Scope, switches: str = "") -> Callable[[Predicate], None]:
        """A decorator. A trigger with no switches arises only by accident."""
        return lambda holds: self.aim_at(self.add(scope, holds), switches)

    def define_by_patterns(self, feature: str, texts: Iterable[str]) -> None:
        if feature not in self.patterns:
            self.patterns[feature] = [Pattern.parse(text) for text in texts]
            self._found.clear()

    def aim_at(self, feature: str, switches: str) -> None:
        if switches:
            self.switches[feature] = switches

    @property
    def hard(self) -> set[str]:
        return self.names.union(self.patterns, DECLINABLE.names)

    def in_source(self, outlines: Sequence[Outline]) -> set[str]:
        if outlines[0] not in self._found:
            self._found[outlines[0]] = super().in_source(outlines) | self._matched(outlines)
        return self._found[outlines[0]]

    def _matched(self, outlines: Sequence[Outline]) -> set[str]:
        return {
            feature
            for structure in map(Structure, outlines if self.patterns else ())
            for feature, patterns in self.patterns.items()
            for pattern in patterns
            if pattern.occurs_in(structure)
        }

    def features(self, found: Meaning) -> frozenset[str]:
        own = found.features | self.in_source(found.outlines) | self.in_run(found.run)
        return own.union(*map(self.features, found.earlier))


NO_TRIGGERS = Triggers()
