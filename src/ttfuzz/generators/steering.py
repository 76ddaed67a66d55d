"""What a campaign asks of a generator."""

from dataclasses import dataclass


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

    def allows(self, features: frozenset[str]) -> bool:
        return not features & self.missing and not any(t <= features for t in self.avoid)
