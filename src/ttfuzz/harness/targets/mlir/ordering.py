"""The ordering target: do optimiser passes respect volatile and atomic accesses?"""

import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.mlir import memory
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.support.errors import SetupError
from ttfuzz.harness.targets.interface import Explanation
from ttfuzz.harness.targets.mlir import lit, tools
from ttfuzz.harness.targets.mlir.base import Judged, MlirSession, MlirTarget, judge_outputs
from ttfuzz.harness.targets.mlir.tools import EMPTY_FUNCTION
from ttfuzz.oracles.mlir import ordering as oracle
from ttfuzz.oracles.mlir.outcome import Outcome
from ttfuzz.oracles.verdict import Judgement, Listing, Verdict
from ttfuzz.reference.mlir import accesses, ir, printer, promises
from ttfuzz.reference.mlir.ir import Function, Invalid, Unsupported

DEFAULT_PASSES = ("canonicalize", "cse", "loop-invariant-code-motion", "sccp", "control-flow-sink")
# Marks a pipeline for LLVM's `opt`, which runs after all MLIR passes.
LLVM_PREFIX = "llvm:"
_TO_LLVM = tuple(f"--convert-{name}" for name in ("scf-to-cf", "arith-to-llvm", "func-to-llvm"))
_TO_LLVM += ("--convert-cf-to-llvm", "--reconcile-unrealized-casts")


class _Session(MlirSession):
    def probe(self) -> None:
        self._require_echo([tools.GENERIC], EMPTY_FUNCTION, "be used as an opt-style program")
        outcome = self._optimise(self._passes, EMPTY_FUNCTION)
        if not outcome.succeeded:
            passes = ", ".join(self._passes)
            raise SetupError(f"{self._setup.compiler} cannot run {passes}: {outcome.message}")

    @cached_property
    def _passes(self) -> tuple[str, ...]:
        """The user's, or those of the default passes that the compiler has."""
        if self._setup.passes:
            names = [name.removeprefix("--") for name in self._setup.passes]
            return tuple(sorted(names, key=lambda name: name.startswith(LLVM_PREFIX)))
        refusal = self._optimise(DEFAULT_PASSES, EMPTY_FUNCTION).stderr
        unknown = re.findall(r"Unknown command line argument '--([\w-]+)'", refusal)
        return tuple(name for name in DEFAULT_PASSES if name not in unknown) or DEFAULT_PASSES

    def _companion(self, name: str) -> Path:
        if found := tools.beside(self._program, name):
            return found
        raise SetupError(f"LLVM passes and LLVM IR need {name} beside {self._program}.")

    @staticmethod
    def _stages(passes: Sequence[str]) -> tuple[list[str], str]:
        """The flags of the opt-style program, and the pipeline of LLVM's `opt` if there is one."""
        flags = [f"--{name}" for name in passes if not name.startswith(LLVM_PREFIX)]
        llvm = [name.removeprefix(LLVM_PREFIX) for name in passes if name.startswith(LLVM_PREFIX)]
        return ([*flags, *_TO_LLVM] if llvm else flags), ",".join(llvm)

    def _optimise(self, passes: Sequence[str], text: str) -> Outcome:
        flags, pipeline = self._stages(passes)
        outcome = self._opt([*flags, tools.GENERIC], text)
        later = [
            ("mlir-translate", ["--mlir-to-llvmir"]),
            ("opt", ["-S", f"-passes={pipeline}"]),
            ("mlir-translate", ["--import-llvm", tools.GENERIC]),
        ]
        for name, arguments in later if pipeline else ():
            if outcome.succeeded:
                outcome = self._runner.on_text(self._companion(name), arguments, outcome.stdout)
        return outcome

    def _judge_together(self, functions: Sequence[Function], text: str) -> Judged:
        return self._judge_passes(self._passes, functions, text)

    def _judge_passes(
        self, passes: Sequence[str], functions: Sequence[Function], text: str
    ) -> Judged:
        outcome = self._optimise(passes, text)
        judgements = judge_outputs(
            functions, outcome, "the optimiser", oracle.require_understood, _judge
        )
        return self._unless_copied(judgements, text, outcome.stdout)

    def _source(self, path: Path) -> str:
        text = super()._source(path)
        if path.suffix.lower() != ".ll":
            return text
        translate = self._companion("mlir-translate")
        outcome = self._runner.on_text(translate, ["--import-llvm", tools.GENERIC], text)
        if not outcome.succeeded:
            raise Invalid(f"mlir-translate cannot import it: {outcome.message}")
        return outcome.stdout

    def explain(self, program: Function, judgement: Judgement) -> Explanation:
        text = printer.dumps(program)
        passes = self._passes_at_fault(program, text)
        flags, pipeline = self._stages(passes)
        command, test = self._command(flags), ""
        if pipeline:
            command += (
                f" | mlir-translate --mlir-to-llvmir | opt -S {shlex.quote(f'-passes={pipeline}')}"
            )
        elif checks := _checks(program):
            test = lit.failing_test(
                self._runner, command, checks, text, self._opt(flags, text).stdout
            )
        found = dict.fromkeys(
            str(a) for op in ir.walk(program.body) if (a := accesses.access_of(op))
        )
        return Explanation(
            f"[mlir][llvm] {passes[-1]}: {judgement.symptom} ({', '.join(found)})",
            "The same results, memory and volatile accesses, with no atomic access or fence lost "
            "or weakened, and nothing moved above an acquire or below a release.",
            command,
            passes[-1],
            test,
        )

    def _passes_at_fault(self, program: Function, text: str) -> Sequence[str]:
        """One pass that shows the bug alone, or else the shortest start of the pipeline."""
        passes = self._passes
        for subset in [(name,) for name in passes] + [passes[:k] for k in range(2, len(passes))]:
            with suppress(Unsupported, Invalid):
                (judgement,) = self._judge_passes(subset, [program], text)
                if judgement and judgement.verdict.is_bug:
                    return subset
        return passes


class OrderingTarget(MlirTarget):
    name = "ordering"
    default_compiler = tools.NEWEST_MLIR
    releases = tools.MLIR_RELEASES
    session_type = _Session
    all_features = accesses.ALL_FEATURES

    @staticmethod
    def claims(function: Function) -> bool:
        is_foreign = any(name.startswith(("tosa.", "dataflow.")) for name in ir.op_names(function))
        return function.kind != "dataflow.graph" and not is_foreign

    def generate(self, choices: Choices, steering: Steering) -> Function:
        return memory.generate(choices, steering, "llvm")

    def features(self, program: Function) -> frozenset[str]:
        return accesses.features(program)

    def trigger(self, program: Function) -> frozenset[str]:
        return accesses.features(program)

    def smaller_from(self, program: Function, start: int) -> Iterator[tuple[int, Function]]:
        return memory.smaller(program, start)


def _judge(source: Function, output: Function) -> Judgement:
    judgement = oracle.judge(source, output)
    if not judgement.verdict.is_bug:
        return judgement
    if promise := promises.that_could_excuse(source, judgement.verdict is Verdict.WRONG_VALUE):
        why = f"our inputs may break the promise that {promise} makes"
        return Judgement(Verdict.UNSUPPORTED, f"{judgement.detail}, but {why}", why)
    return replace(
        judgement, listings=(Listing("after the passes", "mlir", printer.dumps(output)),)
    )


def _checks(program: Function) -> list[str]:
    """Volatile accesses must all stay, in order; where paths branch, FileCheck cannot say so."""
    ops = list(ir.walk(program.body))
    volatile = [op for op in ops if (access := accesses.access_of(op)) and access.volatile]
    if not volatile or any(op.regions or op.successors for op in ops):
        return []
    return [f"CHECK: {op.name} {'weak ' * bool(op.attribute('weak'))}volatile" for op in volatile]
