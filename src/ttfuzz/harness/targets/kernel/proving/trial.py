"""Runs a reproducer as `ttfuzz run` would, to learn what a report may claim of it."""

import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.compilers.launches import ScriptLaunch
from ttfuzz.harness.simulator.emitted_calls import uses_matrix_unit
from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.harness.targets.kernel import launches
from ttfuzz.harness.targets.kernel.proving import scripts
from ttfuzz.harness.targets.kernel.proving.expectation import Recipe, is_owed_more_than_bfloat16
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.language.model import Kernel

_SEEDS = 4
_NOT_IN_BFLOAT16, _NOT_IN_TF32 = 257.0, 2049.0

# Or `assert_close` imports 500 modules to ask whether a tensor is distributed.
_WITHOUT_DTENSOR = 'torch.testing.assert_close.__globals__["_HAS_DTENSOR"] = False'


@dataclass(frozen=True)
class Trial:
    recipe: Recipe
    source: str
    # The worst of its launches on the simulator. None if it launched nothing.
    verdict: Verdict | None
    detail: str = ""
    # Whether the last launch ran to its end, and whether the script then refused its values.
    has_values: bool = False
    assertion_fails: bool = False
    # Whether the script ran to its end, with no fault in a launch.
    passes: bool = False


def trial(compiler: Compiler, simulator: Simulator, kernel: Kernel, recipe: Recipe) -> Trial:
    outcomes: list[launches.Outcome] = []

    def run(launch: ScriptLaunch) -> bool:
        outcomes.append(launches.judge(launch, simulator))
        return outcomes[-1].has_values

    source = scripts.reproducer(kernel, recipe)
    quicker = source.replace("import torch\n", f"import torch; {_WITHOUT_DTENSOR}\n", 1)
    with tempfile.TemporaryDirectory(prefix="ttfuzz-") as folder:
        (path := Path(folder, "reproducer.py")).write_text(quicker, encoding="utf-8")
        error = compiler.capture(path, run=run).error
    if not outcomes:
        return Trial(recipe, source, None)
    worst = max((each.judgement for each in reversed(outcomes)), key=lambda j: j.verdict.is_bug)
    has_values, passes = outcomes[-1].has_values, not (error or worst.verdict.is_bug)
    assertion_fails = has_values and ": AssertionError" in error
    return Trial(recipe, source, worst.verdict, worst.detail, has_values, assertion_fails, passes)


def most_telling(
    compiler: Compiler, simulator: Simulator, kernel: Kernel, compiled: CompiledKernel
) -> Trial:
    """Of a miscompiled kernel: on inputs with which its own assertion fails, if any are found."""
    trials = []
    for recipe in _recipes(kernel, compiled):
        trials.append(last := trial(compiler, simulator, kernel, recipe))
        # Other inputs would make no race, hang or broken contract show in the values.
        if last.assertion_fails or not (last.passes or last.verdict is Verdict.WRONG_VALUE):
            break
    return max(trials, key=lambda each: (each.assertion_fails, not each.passes))


def _recipes(kernel: Kernel, compiled: CompiledKernel) -> Iterator[Recipe]:
    yield Recipe()
    if is_owed_more_than_bfloat16(kernel):
        yield from (Recipe(largest=number) for number in (_NOT_IN_BFLOAT16, _NOT_IN_TF32))
        if not uses_matrix_unit(compiled):
            yield Recipe(largest=_NOT_IN_TF32, uses_matrix_unit=False)
    yield from (Recipe(seed, checks_inputs=True) for seed in range(1, _SEEDS))
