"""What a campaign asks of a generator."""

from dataclasses import dataclass
from functools import cached_property

from ttfuzz.generators.options import OF_RELEASES, OptionPool


@dataclass(frozen=True)
class Steering:
    # Features that the compiler lacks: never generated.
    missing: frozenset[str] = frozenset()
    # Triggers of known bugs: a program should not have all the features of any one.
    avoid: tuple[frozenset[str], ...] = ()
    # Features to aim for. A generator may ignore them: whoever asks still checks.
    wanted: frozenset[str] = frozenset()
    # Features to make likely, at no extra cost: a program may well lack them.
    favoured: frozenset[str] = frozenset()
    # Whether `missing` comes from trying a compiler. If not, what no release has is left out.
    is_probed: bool = False
    options: OptionPool = OF_RELEASES

    @cached_property
    def barred(self) -> frozenset[str]:
        """The features that rule a program out on their own."""
        alone = [trigger for trigger in self.avoid if len(trigger) == 1]
        return self.missing.union(self.options.barred, *alone)

    @cached_property
    def combinations(self) -> list[frozenset[str]]:
        return [trigger for trigger in self.avoid if len(trigger) != 1]

    @cached_property
    def named(self) -> frozenset[str]:
        return self.barred.union(self.wanted, self.favoured, *self.combinations)

    def allows(self, features: frozenset[str]) -> bool:
        return self.barred.isdisjoint(features) and not any(
            map(features.issuperset, self.combinations)
        )
