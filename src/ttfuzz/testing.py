"""The public API: Hypothesis strategies of programs, and a compiler to hold them to.

@given(kernels())
def test_kernels_compile_correctly(compiler, kernel):
    compiler.assert_correct(kernel)
"""

from ttfuzz.harness.plugin.compiler import Compiler
from ttfuzz.harness.plugin.failures import CompilerBug
from ttfuzz.harness.plugin.program import Program
from ttfuzz.harness.plugin.strategies import (
    kernels,
    loom_graphs,
    ordering_programs,
    programs,
    tosa_programs,
)
from ttfuzz.oracles.verdict import Judgement, Verdict

__all__ = [
    "Compiler",
    "CompilerBug",
    "Judgement",
    "Program",
    "Verdict",
    "kernels",
    "loom_graphs",
    "ordering_programs",
    "programs",
    "tosa_programs",
]
