"""Features that the caller adds to the language's own: shapes that compilers find hard."""

from collections.abc import Iterable
from functools import cached_property
from typing import Any

from ttfuzz.generators.steering import Steering
from ttfuzz.reference.kernel.analysis.pattern import PREFIX, Pattern
from ttfuzz.reference.kernel.analysis.structure import Structure
from ttfuzz.reference.kernel.features.catalogue import FEATURES
from ttfuzz.reference.kernel.features.table import Scope, Table
from ttfuzz.reference.kernel.language.errors import Undefined, Unsupported
from ttfuzz.reference.kernel.language.memo import known_of
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.meaning import Meaning, meaning_or_none, outlines_of

_STRUCTURE = Scope(lambda outlines: [*map(Structure, outlines)])


class Triggers(Table):
    """One with no `aim` arises only by accident."""

    def add_patterns(self, name: str, texts: Iterable[str], **traits: Any) -> None:
        first, *others = (Pattern.parse(text).occurs_in for text in texts)
        holds = (lambda each: first(each) or any(o(each) for o in others)) if others else first
        self.add(name, _STRUCTURE, holds, **traits)

    def knowing(self, names: Iterable[str]) -> "Triggers":
        """With those of the names that are patterns. Each such name is its own definition."""
        new = sorted(name for name in {*names} - self.entries.keys() if name.startswith(PREFIX))
        more = Triggers(self.entries.values()) if new else self
        for name in new:
            more.add_patterns(name, [name])
        return more

    @cached_property
    def with_language(self) -> Table:
        return Table((FEATURES.entries | self.entries).values())

    @cached_property
    def hard(self) -> frozenset[str]:
        own = FEATURES.where(lambda f: f.aim or (f.declinable and not f.name.startswith("option:")))
        return own.union(self.entries)

    def features(self, found: Meaning) -> frozenset[str]:
        """The language's own too, in any of its calls."""
        if self not in (known := known_of(found)):
            own = found.features | self.in_source(found.outlines) | self.in_run(found.run)
            known[self] = own.union(*map(self.features, found.earlier))
        features: frozenset[str] = known[self]
        return features


NO_TRIGGERS = Triggers()


def allowed_meaning(
    kernel: Kernel, steering: Steering, triggers: Triggers, aims: Iterable[str] = ()
) -> Meaning | None:
    """None unless it is valid, writes, and may have the aims. The run comes last: it is dearest."""
    try:
        outlines = outlines_of(kernel)
    except (Undefined, Unsupported):
        return None
    if triggers.with_language.lacks(outlines, aims):
        return None
    in_source = all(steering.allows(table.in_source(outlines)) for table in (triggers, FEATURES))
    found = meaning_or_none(kernel) if in_source else None
    is_valid = found and found.writes and not found.violation
    return found if found and is_valid and steering.allows(triggers.features(found)) else None
