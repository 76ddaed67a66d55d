"""The part of a compilation's coverage that belongs to certain passes or stages."""

import re
from collections.abc import Collection
from functools import partial

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.compilers.coverage.sites import Site, sites_of
from ttfuzz.harness.compilers.coverage.tracer import Tracer

# Running one pass by itself also reads, checks and prints its IR.
_AROUND_A_PASS = re.compile(r"(Op|Type|Attr)::(verify|parse|print)")


def sites_in(
    compiler: Compiler, tracer: Tracer, source: str, names: Collection[str]
) -> frozenset[Site]:
    """The stages before and after the passes are all of the compiler's Python."""
    dumps, functions = compiler.pass_dumps(source), tracer.map.functions.values()
    reached: set[Site] = set()
    for name, pipeline, given in zip(dumps.names, dumps.passes, dumps.dumps, strict=False):
        if name in names:
            reached |= tracer.trace_all(partial(compiler.run_passes, given.generic, pipeline))[1]
    reached -= sites_of(each for each in functions if _AROUND_A_PASS.search(each.name))
    if not set(dumps.names).issuperset(names):
        reached |= sites_of(each for each in functions if each.kind == "python")
    return frozenset(reached)
