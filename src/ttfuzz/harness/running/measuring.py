"""Coverage of the compiler under a user's program, added up over all of its processes."""

from collections.abc import Callable
from contextlib import closing
from functools import partial
from pathlib import Path

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.records import coverage
from ttfuzz.harness.running.program import Ending, require_gxx
from ttfuzz.harness.toolchains.toolchain import Toolchain


def measure(
    toolchain: Toolchain, run: Callable[[Path], Ending], folder: Path
) -> tuple[Ending, coverage.Coverage]:
    """`run` is given the plan that the program's processes are to follow."""
    from ttfuzz.harness.compilers.coverage.tracer import Tracer

    require_gxx()
    folder.mkdir(parents=True, exist_ok=True)
    with Compiler(toolchain) as compiler:
        tracer, build = Tracer(compiler), compiler.identify()
    with closing(tracer):
        ending, reached = tracer.trace_all(partial(run, tracer.folder))
    measured = coverage.of(tracer.map, reached, toolchain.spec, build)
    coverage.save(folder, measured)
    return ending, measured
