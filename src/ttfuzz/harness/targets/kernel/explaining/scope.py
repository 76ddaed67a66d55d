"""The part of a compilation's coverage that belongs to certain passes or stages."""

import re
from collections.abc import Collection
from functools import partial

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.compilers.coverage.sites import Site, sites_of
from ttfuzz.harness.compilers.coverage.tracer import Tracer
from ttfuzz.harness.compilers.dumps import PassDumps

# Running one pass by itself also sets it up, and reads, checks and prints its IR.
_AROUND_A_PASS = re.compile(r"(Op|Type|Attr)::(verify|parse|print)|^create(TT|Convert)|^populate")
# This module only words the errors that others raise.
_WORDING = "diagnostics.py"


def sites_in(
    compiler: Compiler, tracer: Tracer, dumps: PassDumps, names: Collection[str]
) -> frozenset[Site]:
    """The stages before and after the passes are all of the compiler's Python."""
    functions = tracer.map.functions.values()
    reached: set[Site] = set()
    for name, pipeline, given in zip(dumps.names, dumps.passes, dumps.dumps, strict=False):
        if name in names:
            reached |= tracer.trace_all(partial(compiler.run_passes, given.generic, pipeline))[1]
    reached -= sites_of(each for each in functions if _AROUND_A_PASS.search(each.name))
    if not set(dumps.names).issuperset(names):
        python = (each for each in functions if each.kind == "python")
        reached |= sites_of(each for each in python if not each.file.endswith(_WORDING))
    return frozenset(reached)
