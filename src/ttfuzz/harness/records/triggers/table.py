"""The one table that all triggers enter."""

import tomllib
from pathlib import Path

from ttfuzz.generators.kernel.triggers import Triggers
from ttfuzz.reference.kernel.features.catalogue import ORDINARY

TRIGGERS = Triggers()
# `aim_at` is for a hard shape that the reference names itself, because it may be declined.
trigger, aim_at = TRIGGERS.define, TRIGGERS.aim_at

_NAMED_PATTERNS = Path(__file__).with_name("patterns.toml").read_text(encoding="utf-8")
for _name, _definition in tomllib.loads(_NAMED_PATTERNS).items():
    TRIGGERS.names.add(_name)
    TRIGGERS.define_by_patterns(_name, _definition["any"])
    aim_at(_name, _definition.get("switches", ""))


def distinguishing(found: frozenset[str]) -> frozenset[str]:
    """Of a reduced kernel's features, those that most likely set off its bug."""
    illegal = {name for name in found if name.startswith("illegal:")}
    return frozenset(illegal or found & TRIGGERS.hard or found - ORDINARY or found)
