"""A feature is one entry: how it is detected, how it is generated, and its words in a title.

Names are public and stored, so none may change its meaning.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Generic, Literal, TypeAlias, TypeVar

from ttfuzz.reference.kernel.analysis.outline import Outline
from ttfuzz.reference.kernel.execution.run import Run
from ttfuzz.reference.kernel.language.memo import known_of

T = TypeVar("T")
U = TypeVar("U")
Outlines: TypeAlias = Sequence[Outline]


@dataclass(frozen=True, eq=False)
class Scope(Generic[T]):
    """The parts of a kernel that a feature may hold of. Most kernels have none of most kinds."""

    parts: Callable[[Outlines], Collection[T]]
    # Whether its features may differ between kernels that run alike (`meaning.runs_like`).
    varies: bool = False

    def each(self, inner: Callable[[T], Iterable[U]]) -> "Scope[U]":
        """The parts of its parts."""
        parts, varies = self.parts, self.varies
        return Scope(lambda outlines: [p for one in parts(outlines) for p in inner(one)], varies)


# For what only the run shows.
RUN: Scope[Run] = Scope(lambda _: ())


@dataclass(frozen=True)
class Feature:
    """A switch is named after the feature that it lets in. A string holds several, with spaces."""

    name: str
    scope: Scope[Any]
    # Of any one part. Without it, the parts are themselves the names of features.
    holds: Callable[[Any], object] | None = None

    # Some compiler documents that it rejects this.
    declinable: bool = False
    # In nearly any kernel, however far it is reduced: it says nothing about a bug.
    ordinary: bool = False
    # No release has it, so it is generated only for a compiler that is seen to have it.
    unreleased: bool = False
    # Only in kernels that people write. No campaign is expected to reach it.
    ungenerated: bool = False

    # How many kernels in a hundred have its switch on, and how often that is then used.
    share: int = 0
    odds: float = 0.5
    # The switches that it needs when it is asked for, and those that then make it likelier.
    needs: str = ""
    helpful: str = ""
    # For a hard shape, the switches by which it is aimed at now and then.
    aim: str = ""
    # Switches that together nearly always bring it. They are mostly kept apart where it is
    # avoided, and wherever it may be declined: a refusal tests little.
    brought_by: str = ""
    # A single body cannot say it, or has one data-movement thread too few for it.
    only_in_threads: bool = False

    # A topic, and a clause that can follow "when". Within a topic, the narrower comes first.
    words: tuple[str, str] | None = None

    def is_in(self, parts: Collection[Any]) -> bool:
        return any(map(self.holds, parts)) if self.holds else self.name in parts


class Table:
    """It is filled as its modules are imported, and does not change once it is in use."""

    def __init__(self, features: Iterable[Feature] = ()) -> None:
        self.entries = {feature.name: feature for feature in features}
        # Each part of these is the name of a feature, which needs no entry. They all vary.
        self.open_scopes: list[Scope[str]] = []

    def add(
        self, name: str, scope: Scope[T], holds: Callable[[T], object] | None = None, **traits: Any
    ) -> None:
        assert name not in self.entries, name
        self.entries[name] = Feature(name, scope, holds, **traits)

    def define(self, scope: Scope[T], **traits: Any) -> Callable[[Callable[[T], object]], None]:
        """A decorator. The function's name, with hyphens, is the feature's."""
        return lambda holds: self.add(holds.__name__.replace("_", "-"), scope, holds, **traits)

    def where(self, test: Callable[[Feature], object]) -> frozenset[str]:
        return frozenset(name for name, feature in self.entries.items() if test(feature))

    def switches(self, names: Iterable[str], kind: Literal["needs", "helpful", "aim"]) -> set[str]:
        entries = (self.entries[name] for name in names if name in self.entries)
        return {switch for entry in entries for switch in getattr(entry, kind).split()}

    @cached_property
    def _by_scope(self) -> dict[Scope[Any], list[Feature]]:
        groups: dict[Scope[Any], list[Feature]] = {}
        for feature in self.entries.values():
            groups.setdefault(feature.scope, []).append(feature)
        return groups

    def in_source(self, outlines: Outlines) -> frozenset[str]:
        """Kernels that run alike share all that is known of their outlines."""
        shared, own = known_of(outlines[0]), known_of(outlines[0].kernel)
        if self not in shared:
            shared[self] = self._holding(outlines, varies=False)
        if self not in own:
            named = (scope.parts(outlines) for scope in self.open_scopes)
            own[self] = shared[self].union(self._holding(outlines, varies=True), *named)
        found: frozenset[str] = own[self]
        return found

    def lacks(self, outlines: Outlines, names: Iterable[str]) -> bool:
        """Whether one is absent that neither the run nor another way to call it could bring."""
        entries = (self.entries[name] for name in names if name in self.entries)
        sure = (each for each in entries if each.scope is not RUN and not each.scope.varies)
        return not all(each.is_in(each.scope.parts(outlines)) for each in sure)

    def _holding(self, outlines: Outlines, varies: bool) -> frozenset[str]:
        return frozenset(
            feature.name
            for scope, features in self._by_scope.items()
            if scope.varies is varies and (parts := scope.parts(outlines))
            for feature in features
            if feature.is_in(parts)
        )

    def in_run(self, run: Run) -> frozenset[str]:
        return frozenset(each.name for each in self._by_scope.get(RUN, ()) if each.is_in([run]))


# The language's own features. catalogue.py has it complete.
FEATURES = Table()
feature, define = FEATURES.add, FEATURES.define
