"""The names of what a kernel contains. Coverage, steering and known bugs' triggers use them."""

# Importing a module enters its features.
from ttfuzz.reference.kernel.features import blocks, control, layout, pipes, spelling, values  # noqa: F401
from ttfuzz.reference.kernel.features.table import FEATURES
from ttfuzz.reference.kernel.language.operations import FUNCTIONS, SETTINGS
from ttfuzz.reference.kernel.rules.legality import VIOLATIONS

__all__ = ["FEATURES", "FUNCTIONS", "SETTINGS"]

DECLINABLE = FEATURES.where(lambda feature: feature.declinable)
ORDINARY = FEATURES.where(lambda feature: feature.ordinary)
UNRELEASED = FEATURES.where(lambda feature: feature.unreleased)
UNGENERATED = FEATURES.where(lambda feature: feature.ungenerated)
# What no compiler may decline, other than functions, options and settings.
CONSTRUCTS = FEATURES.where(lambda each: not {":", "="} & {*each.name}) - DECLINABLE - UNRELEASED
ALL_FEATURES = frozenset(FEATURES.entries) - UNGENERATED | {f"illegal:{v}" for v in VIOLATIONS}
