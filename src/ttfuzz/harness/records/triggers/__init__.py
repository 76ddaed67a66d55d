"""The triggers of known bugs: shapes of kernel, each as narrow as its cause.

They never judge a compiler: a kernel that has one is compiled, run and compared like any other.
Most new ones are patterns. The modules here have a predicate for each that no pattern can say.
Generators draw them in the order of their definition, so that order is part of what a seed means.
"""

import importlib
import pkgutil

from ttfuzz.harness.records.triggers.table import TRIGGERS, distinguishing

for _area in pkgutil.iter_modules(__path__):
    importlib.import_module(f"{__name__}.{_area.name}")

__all__ = ["TRIGGERS", "distinguishing"]
