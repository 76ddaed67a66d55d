"""Shapes of source that compilers find hard, or may decline, each a predicate with a name.

They describe a kernel and never judge a compiler: a kernel that has one is compiled, run and
compared like any other. Triggers of known bugs are made of them, so each is as narrow as its cause.
"""

from ttfuzz.reference.kernel.hazards import accumulation, blocks, names, pipes, values
from ttfuzz.reference.kernel.hazards.registry import HAZARDS, KERNEL_HAZARDS, RUN_HAZARDS

__all__ = [
    "HAZARDS",
    "KERNEL_HAZARDS",
    "RUN_HAZARDS",
    "accumulation",
    "blocks",
    "names",
    "pipes",
    "values",
]
