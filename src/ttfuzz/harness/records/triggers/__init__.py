"""The triggers of known bugs: shapes of kernel, each a predicate as narrow as its cause.

They never judge a compiler: a kernel that has one is compiled, run and compared like any other.
Generators draw them in the order of their definition, so that order is part of what a seed means.
"""

from ttfuzz.harness.records.triggers import blocks, accumulation, values, scalars  # isort: skip
from ttfuzz.harness.records.triggers.table import TRIGGERS, distinguishing

__all__ = ["TRIGGERS", "accumulation", "blocks", "distinguishing", "scalars", "values"]
