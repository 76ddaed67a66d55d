"""The ordering target: do optimiser passes respect volatile and atomic accesses?"""

import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ttfuzz.generators.mlir import memory
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.target import Explanation
from ttfuzz.harness.targets.mlir import tools
from ttfuzz.harness.targets.mlir.base import Judged, MlirSession, MlirTarget, judge_outputs, outputs
from ttfuzz.harness.targets.mlir.explaining.ordering import Explainer
from ttfuzz.harness.targets.mlir.optimiser import LLVM_PREFIX, Optimiser, stages
from ttfuzz.harness.targets.mlir.tools import EMPTY_FUNCTION
from ttfuzz.oracles.mlir import ordering as oracle
from ttfuzz.oracles.mlir.outcome import Outcome
from ttfuzz.oracles.verdict import Judgement, Listing, Verdict
from ttfuzz.reference.mlir import accesses, ir, machines, printer, promises
from ttfuzz.reference.mlir.ir import Function, Invalid, Unjudgeable, Unsupported

DEFAULT_PASSES = ("canonicalize", "cse", "loop-invariant-code-motion", "sccp", "control-flow-sink")
_EMPTY = ir.main((), (), ())


class _Session(MlirSession):
    def probe(self) -> None:
        self._require_echo([tools.GENERIC], EMPTY_FUNCTION, "be used as an opt-style program")
        if cause := self._obstacle(self._optimiser, _EMPTY):
            passes = ", ".join(self._passes)
            raise SetupError(
                f"{self._setup.compiler} cannot run {passes}, even on an empty function: {cause}"
            )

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
    def _is_in_llvm(self) -> bool:
        return bool(stages(self._passes)[1])

    @cached_property
    def _optimiser(self) -> Optimiser:
        plain = Optimiser(self._opt)
        # The passes that prepare for code generation abort without a target.
        needs_triple = self._is_in_llvm and bool(self._obstacle(plain, _EMPTY))
        return replace(plain, needs_triple=needs_triple)

    def _obstacle(self, optimiser: Optimiser, function: Function) -> str:
        """Why the passes fail even on an empty function for the same machine, or ""."""
        empty = replace(_EMPTY, machine=function.machine, processor=function.processor)
        outcome = optimiser.run(self._passes, printer.dumps(empty))
        if not outcome.succeeded:
            return outcome.message
        # A wrapper with a pipe in it hides the status of a crash.
        return "" if empty.name in outcome.stdout else "it printed no program"

    def missing_features(self) -> frozenset[str]:
        return self._unbuilt

    @cached_property
    def _unbuilt(self) -> frozenset[str]:
        """The machines that this LLVM was built without."""
        return frozenset(
            name
            for name, machine in machines.MACHINES.items()
            if self._optimiser.needs_triple
            and self._obstacle(self._optimiser, machines.placed_on(_EMPTY, machine))
        )

    def idle_features(self) -> frozenset[str]:
        """Each machine takes a run of its own, which only a target's passes repay."""
        return frozenset(() if self._optimiser.needs_triple else machines.MACHINES)

    def runs_any(self, passes: Collection[str]) -> bool:
        """A pass of LLVM runs only if it is asked for."""
        words = {word for name in self._passes for word in re.findall(r"[\w-]+", name)}
        return any(
            not name.startswith(LLVM_PREFIX) or name.removeprefix(LLVM_PREFIX) in words
            for name in passes
        )

    def _batches(self, programs: Sequence[Function]) -> list[list[int]]:
        """Each fits in one module. Only LLVM's passes look at the machine."""
        modules: list[tuple[dict[str, object], list[int]]] = []
        for position, program in enumerate(programs):
            # Passes may draw on all the uses of an internal global, so that one is left alone.
            if any(each.is_internal for each in program.globals.values()):
                continue
            needs: dict[str, object] = {symbol.name: symbol for symbol in program.symbols}
            needs[""] = program.machine if self._is_in_llvm else ()
            fits = (m for m in modules if all(m[0].get(k, v) == v for k, v in needs.items()))
            if not (module := next(fits, None)):
                modules.append(module := (needs, list[int]()))
            module[0].update(needs)
            module[1].append(position)
        return [positions for _, positions in modules]

    def _judge_together(self, functions: Sequence[Function], text: str) -> Judged:
        outcome = self._optimiser.run(self._passes, text)
        if not outcome.succeeded and len(functions) == 1 and machines.triple_of(functions[0]):
            self._require_started(functions[0])
        judgements = self._judge_outcome(functions, outcome)
        return self._unless_copied(judgements, text, outcome.stdout)

    def _require_started(self, function: Function) -> None:
        if cause := self._obstacle(self._optimiser, function):
            triple = machines.triple_of(function)
            raise Unsupported(f"the passes cannot start for the triple {triple}: {cause}")

    def _judge_outcome(self, functions: Sequence[Function], outcome: Outcome) -> Judged:
        stage = "the optimiser"
        return judge_outputs(functions, outcome, stage, oracle.require_understood, self._judge)

    def _judge(self, source: Function, output: Function) -> Judgement:
        judgement = oracle.judge(source, output)
        if not judgement.verdict.is_bug:
            return judgement
        is_wrong_value = judgement.verdict is Verdict.WRONG_VALUE
        promise = promises.that_could_excuse(source, output, is_wrong_value)
        if promise := promise or self._library_function(source):
            why = f"our inputs may break the promise that {promise} makes"
            return Judgement(Verdict.UNSUPPORTED, f"{judgement.detail}, but {why}", why)
        listing = Listing("after the passes", "mlir", printer.dumps(output))
        return replace(judgement, listings=(listing,))

    def _library_function(self, source: Function) -> str:
        """One that it calls, and that LLVM knows by its name."""
        if "external-call" not in accesses.features(source) or not self._is_in_llvm:
            return ""
        inferred = self._optimiser.run([f"{LLVM_PREFIX}inferattrs"], printer.dumps(source))
        symbols = outputs([source], inferred.stdout)[0].symbols if inferred.succeeded else ()
        known = (each for each in symbols if isinstance(each, ir.Declaration) and each.promise)
        return next((f"the name @{each.name}" for each in known), "")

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
                return any(j and j.verdict.is_bug for j in self._judge_outcome([program], outcome))
            return False

        return Explainer(self._optimiser, program, fails).explain(self._passes, judgement)


class OrderingTarget(MlirTarget):
    name = "ordering"
    default_compiler = tools.NEWEST_MLIR
    releases = tools.MLIR_RELEASES
    session_type = _Session
    rules = memory.LLVM
    all_features = accesses.ALL_FEATURES | accesses.LLVM_FEATURES
    optional_features = frozenset(machines.MACHINES)

    @staticmethod
    def claims(function: Function) -> bool:
        is_foreign = any(name.startswith(("tosa.", "dataflow.")) for name in ir.op_names(function))
        return function.kind != "dataflow.graph" and not is_foreign

    def trigger(self, program: Function) -> frozenset[str]:
        """One bug of a pass shows on several machines."""
        return accesses.features(program) - machines.MACHINES.keys()
