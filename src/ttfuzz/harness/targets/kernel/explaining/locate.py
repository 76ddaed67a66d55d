"""Where in the compiler a finding arises, and a test that pins it there."""

from dataclasses import dataclass

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.targets.kernel.explaining.passes import BadPass, first_bad_pass, pass_name
from ttfuzz.harness.targets.kernel.explaining.regression import regression_test
from ttfuzz.oracles.verdict import Judgement


@dataclass(frozen=True)
class Location:
    """Each part is empty where it could not be established."""

    first_bad_pass: str = ""
    regression_test: str = ""
    suffix: str = ".mlir"


def locate(compiler: Compiler, source: str, judgement: Judgement) -> Location:
    if not judgement.verdict.is_bug:
        return Location()
    dumps = compiler.pass_dumps(source)
    bad = None
    if not dumps.failure:
        bad = first_bad_pass(dumps) if judgement.verdict.is_miscompile else None
    elif dumps.failure.kind in ("abort", "timeout") and dumps.dumps:
        # A pass that refuses IR may only be the first to notice; one that dies on it is at fault.
        bad = BadPass(len(dumps.dumps) - 1)
    name = pass_name(dumps.passes[bad.position]) if bad else ""
    return Location(name, *regression_test(compiler, source, judgement, dumps, bad))
