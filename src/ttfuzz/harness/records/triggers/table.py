"""The one table that all triggers enter."""

from ttfuzz.generators.kernel.triggers import Triggers
from ttfuzz.reference.kernel.features import ORDINARY

TRIGGERS = Triggers()
# `aim_at` is for a hard shape that the reference names itself, because it may be declined.
trigger, aim_at = TRIGGERS.define, TRIGGERS.aim_at


def distinguishing(found: frozenset[str]) -> frozenset[str]:
    """Of a reduced kernel's features, those that most likely set off its bug."""
    illegal = {name for name in found if name.startswith("illegal:")}
    return frozenset(illegal or found & TRIGGERS.hard or found - ORDINARY or found)
