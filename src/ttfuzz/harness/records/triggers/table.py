"""The one table that all triggers enter."""

import tomllib
from pathlib import Path

from ttfuzz.generators.kernel.triggers import Triggers
from ttfuzz.reference.kernel.analysis.pattern import PREFIX
from ttfuzz.reference.kernel.features.catalogue import ORDINARY
from ttfuzz.reference.kernel.language.chips import CHIP_FEATURES
from ttfuzz.reference.kernel.language.options import RELEASED, feature_of, named_in

TRIGGERS = Triggers()
# A decorator for a predicate that needs a function, and a call for one that does not.
trigger, entry = TRIGGERS.define, TRIGGERS.add

_NAMED_PATTERNS = Path(__file__).with_name("patterns.toml").read_text(encoding="utf-8")
for _name, _traits in tomllib.loads(_NAMED_PATTERNS).items():
    TRIGGERS.add_patterns(_name, _traits.pop("any"), **_traits)


def distinguishing(found: frozenset[str]) -> frozenset[str]:
    """Of a reduced kernel's features, those that most likely set off its bug."""
    found = found.difference(CHIP_FEATURES.values())  # Only a trial shows that the chip matters.
    illegal = {name for name in found if name.startswith("illegal:")}
    hard = {name for name in found if name in TRIGGERS.hard or name.startswith(PREFIX)}
    options = {feature_of(each) for each in named_in(found) if each not in RELEASED}
    return frozenset(illegal or hard or found - ORDINARY or found) | options
