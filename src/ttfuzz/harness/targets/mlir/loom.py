"""The loom target: does `--loom-lower-graph-memory` add every edge that its specification wants?"""

import textwrap
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

from ttfuzz.generators.mlir import memory
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.target import Explanation
from ttfuzz.harness.targets.mlir import tools
from ttfuzz.harness.targets.mlir.base import Judged, MlirSession, MlirTarget, judge_outputs
from ttfuzz.harness.targets.mlir.explaining import lit
from ttfuzz.oracles.mlir import loom as oracle
from ttfuzz.oracles.mlir.outcome import abnormal_end
from ttfuzz.oracles.verdict import Judgement, Listing, Verdict
from ttfuzz.reference.mlir import accesses, printer, sequencing
from ttfuzz.reference.mlir.ir import Block, Function, Op, Value

PASS = "loom-lower-graph-memory"
_START = (Value(0, "none"),)
_EMPTY_GRAPH = printer.dumps(
    Function("dataflow.graph", "main", (Block(_START, (Op("dataflow.graph.return", (), _START),)),))
)
_CONTROL = frozenset({"if", "for", "while", "nested"})
_DEEDS = {
    Verdict.CRASH: "crashes on a valid graph",
    Verdict.WRONG_REJECT: "rejects a valid graph",
    Verdict.HANG: "makes a graph that never returns",
}
_OTHER_DEED = "changes the accesses that a graph makes"


class _Session(MlirSession):
    def probe(self) -> None:
        self._require_echo([f"--{PASS}"], _EMPTY_GRAPH, f"run --{PASS} on an empty dataflow.graph")

    @cached_property
    def _printing(self) -> list[str]:
        return [tools.GENERIC] if self._opt([tools.GENERIC], _EMPTY_GRAPH).succeeded else []

    def _judge_together(self, functions: Sequence[Function], text: str) -> Judged:
        outcome = self._opt([f"--{PASS}", *self._printing], text)

        def require_valid(graph: Function) -> None:
            parsed = self._opt([], text)
            if not parsed.succeeded and not abnormal_end(parsed, "parsing"):
                raise SetupError(
                    f"{self._setup.compiler} cannot parse the graphs that ttfuzz writes, so its "
                    f"dataflow dialect is not the one that ttfuzz knows: {parsed.message}"
                )
            sequencing.paths(graph)  # Only a graph that we understand is surely valid.

        def judge(source: Function, lowered: Function) -> Judgement:
            judgement, ops = oracle.judge(source, lowered)
            if judgement.verdict.is_bug:
                return replace(judgement, listings=(_listing(outcome.stdout, lowered, ops),))
            return judgement

        return judge_outputs(functions, outcome, "the lowering", require_valid, judge)

    def explain(self, program: Function, judgement: Judgement) -> Explanation:
        command, rule = self._opt.command([f"--{PASS}"]), judgement.symptom
        if rule not in sequencing.RULES:
            expected = "The lowered graph makes the same accesses as its source, and returns."
            return Explanation(
                f"`{PASS}` {_DEEDS.get(judgement.verdict, _OTHER_DEED)}", expected, command, PASS
            )
        test, text = "", printer.dumps(program)
        if checks := _checks(program):
            lowered = self._opt([f"--{PASS}"], text).stdout
            test = lit.failing_test(self._opt, command, checks, text, lowered)
        regions = sorted(sequencing.features(program) & _CONTROL - {"nested"})
        inside = " across " * bool(regions) + " and ".join(f"`scf.{name}`" for name in regions)
        return Explanation(
            f"`{PASS}` leaves two accesses unordered{inside}, against the {rule} rule",
            f"The later access takes a token that follows the earlier one's done, since "
            f"{sequencing.RULES[rule]}.",
            command,
            PASS,
            test,
        )


class LoomTarget(MlirTarget):
    name = "loom"
    default_compiler = None
    session_type = _Session
    rules = memory.DATAFLOW
    all_features = sequencing.ALL_FEATURES

    @staticmethod
    def claims(function: Function) -> bool:
        return function.kind == "dataflow.graph"

    def trigger(self, program: Function) -> frozenset[str]:
        """A missing edge goes with its rule; if it takes control flow to show, with that."""
        found = sequencing.features(program)
        control, groups = found & _CONTROL, found & sequencing.GROUPS
        if not groups:
            return found
        return control | groups if control else found - accesses.ALL_FEATURES - groups


def _listing(output: str, lowered: Function, ops: Sequence[Op]) -> Listing:
    """One graph's operations, as the compiler printed them."""
    lines = [op.line for op in lowered.all_ops]
    text = textwrap.dedent("\n".join(output.split("\n")[min(lines) - 1 : max(lines)]))
    marked = tuple(sorted({op.line - min(lines) + 1 for op in ops}))
    return Listing("lowered graph", "mlir", text + "\n", marked)


def _checks(graph: Function) -> list[str]:
    """Only the first access may take the start token, if each of the others has to wait.

    FileCheck cannot follow tokens through branches and loops, so those get no test.
    """
    if any(op.regions for op in graph.all_ops):
        return []
    paths = sequencing.paths(graph)
    waiting = {later for path in paths for _, later, _ in sequencing.required_order(graph, path)}
    if len(waiting) != len(paths[0].effects) - 1:
        return []
    takes_start = "dataflow.{{(load|store|atomic_rmw|cmpxchg|fence).*}} %[[START]] {{[{:]}}"
    return [
        "Every access but the first has to wait for a done token, directly or through a sync.",
        f"CHECK-LABEL: dataflow.graph private @{graph.name}(",
        "CHECK-SAME: %[[START:[^:]+]]: none",
        f"CHECK: {takes_start}",
        f"CHECK-NOT: {takes_start}",
        "CHECK: dataflow.graph.return",
    ]
