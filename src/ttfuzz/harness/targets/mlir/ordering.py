"""The ordering target: do optimiser passes respect volatile and atomic accesses?"""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ttfuzz.generators.mlir import memory
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.target import Explanation
from ttfuzz.harness.targets.mlir import tools
from ttfuzz.harness.targets.mlir.base import Judged, MlirSession, MlirTarget, judge_outputs
from ttfuzz.harness.targets.mlir.explaining.ordering import Explainer
from ttfuzz.harness.targets.mlir.optimiser import LLVM_PREFIX, Optimiser, stages
from ttfuzz.harness.targets.mlir.tools import EMPTY_FUNCTION
from ttfuzz.oracles.mlir import ordering as oracle
from ttfuzz.oracles.mlir.outcome import Outcome
from ttfuzz.oracles.verdict import Judgement, Listing, Verdict
from ttfuzz.reference.mlir import accesses, ir, printer, promises
from ttfuzz.reference.mlir.ir import Function, Invalid, Unjudgeable

DEFAULT_PASSES = ("canonicalize", "cse", "loop-invariant-code-motion", "sccp", "control-flow-sink")
_TARGET = "-mtriple=x86_64-unknown-linux-gnu"


class _Session(MlirSession):
    def probe(self) -> None:
        self._require_echo([tools.GENERIC], EMPTY_FUNCTION, "be used as an opt-style program")
        outcome = self._optimiser.run(self._passes, EMPTY_FUNCTION)
        if not outcome.succeeded:
            passes = ", ".join(self._passes)
            raise SetupError(f"{self._setup.compiler} cannot run {passes}: {outcome.message}")

    @cached_property
    def _passes(self) -> tuple[str, ...]:
        """The user's, or those of the default passes that the compiler has."""
        if self._setup.passes:
            names = [name.removeprefix("--") for name in self._setup.passes]
            return tuple(sorted(names, key=lambda name: name.startswith(LLVM_PREFIX)))
        refusal = Optimiser(self._opt).run(DEFAULT_PASSES, EMPTY_FUNCTION).stderr
        unknown = re.findall(r"Unknown command line argument '--([\w-]+)'", refusal)
        return tuple(name for name in DEFAULT_PASSES if name not in unknown) or DEFAULT_PASSES

    @cached_property
    def _optimiser(self) -> Optimiser:
        plain = Optimiser(self._opt)
        # The passes that prepare for code generation abort without a target.
        needs_target = (
            stages(self._passes)[1] and not plain.run(self._passes, EMPTY_FUNCTION).succeeded
        )
        return replace(plain, llvm_flags=(_TARGET,)) if needs_target else plain

    def _judge_together(self, functions: Sequence[Function], text: str) -> Judged:
        outcome = self._optimiser.run(self._passes, text)
        judgements = _judge_outcome(functions, outcome)
        return self._unless_copied(judgements, text, outcome.stdout)

    def _source(self, path: Path) -> str:
        text = super()._source(path)
        if path.suffix.lower() != ".ll":
            return text
        outcome = self._optimiser.imported(Outcome(0, text, ""))
        if not outcome.succeeded:
            raise Invalid(f"mlir-translate cannot import it: {outcome.message}")
        return outcome.stdout

    def explain(self, program: Function, judgement: Judgement) -> Explanation:
        def fails(outcome: Outcome) -> bool:
            with suppress(Unjudgeable):
                return any(j and j.verdict.is_bug for j in _judge_outcome([program], outcome))
            return False

        return Explainer(self._optimiser, program, fails).explain(self._passes, judgement)


class OrderingTarget(MlirTarget):
    name = "ordering"
    default_compiler = tools.NEWEST_MLIR
    releases = tools.MLIR_RELEASES
    session_type = _Session
    rules = memory.LLVM
    all_features = accesses.ALL_FEATURES | {"mixed-widths"}

    @staticmethod
    def claims(function: Function) -> bool:
        is_foreign = any(name.startswith(("tosa.", "dataflow.")) for name in ir.op_names(function))
        return function.kind != "dataflow.graph" and not is_foreign

    def trigger(self, program: Function) -> frozenset[str]:
        return accesses.features(program)


def _judge_outcome(functions: Sequence[Function], outcome: Outcome) -> Judged:
    return judge_outputs(functions, outcome, "the optimiser", oracle.require_understood, _judge)


def _judge(source: Function, output: Function) -> Judgement:
    judgement = oracle.judge(source, output)
    if not judgement.verdict.is_bug:
        return judgement
    if promise := promises.that_could_excuse(source, judgement.verdict is Verdict.WRONG_VALUE):
        why = f"our inputs may break the promise that {promise} makes"
        return Judgement(Verdict.UNSUPPORTED, f"{judgement.detail}, but {why}", why)
    listing = Listing("after the passes", "mlir", printer.dumps(output))
    return replace(judgement, listings=(listing,))
