"""The pass that mistreats a function's accesses, and what it does to them."""

import re
import shlex
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import replace

from ttfuzz.harness.records.findings import FRONT_END, Explanation
from ttfuzz.harness.targets.mlir.base import outputs
from ttfuzz.harness.targets.mlir.explaining import changes, lit
from ttfuzz.harness.targets.mlir.optimiser import LLVM_PREFIX, Optimiser, stages
from ttfuzz.oracles.mlir.outcome import Outcome
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.mlir import accesses, machines, printer
from ttfuzz.reference.mlir.accesses import OP_NAMES, Access, accesses_in
from ttfuzz.reference.mlir.ir import Function

_EXPECTED = (
    "The same results, memory and volatile accesses, with no atomic access or fence lost "
    "or weakened, and nothing moved above an acquire or below a release."
)
_DEEDS = {
    "wrong result": "changes the result of a function with",
    "wrong memory": "changes what is left in memory by",
    "wrong atomic write": "changes the value that is written by",
    "volatile accesses changed": "changes the volatile accesses among",
    "calls changed": "changes what a call is given or finds in memory, beside",
    "not atomic under contention": "leaves code that another thread can upset for",
    "accesses crossed": "swaps accesses that must stay in order, among",
    "moved above an acquire": "moves an access above an acquire, among",
    "moved below a release": "moves an access below a release, among",
    "no defined result": "takes the defined result from a function with",
}
_NOT_OF_A_LOSS = ("wrong result", "wrong memory", "calls changed", "not atomic under contention")
_INESSENTIAL = re.compile(r"(?m)^(;|source_filename|!llvm\.module\.flags|!\d+ = .*Debug Info).*\n")


class Explainer:
    def __init__(
        self, optimiser: Optimiser, program: Function, fails: Callable[[Outcome], bool]
    ) -> None:
        """`fails` says whether what some passes made of the program shows a bug."""
        self._optimiser, self._program, self._fails = optimiser, program, fails
        self._text = printer.dumps(program)

    def explain(self, passes: Sequence[str], judgement: Judgement) -> Explanation:
        passes = self._fewest(passes)
        flags, pipeline = stages(passes)
        found = Explanation("", _EXPECTED, self._optimiser.opt.command(flags))
        found = self._in_llvm(found, passes) if pipeline else self._in_mlir(found, passes)
        name = found.first_bad_pass.removeprefix(LLVM_PREFIX) or pipeline
        culprit = "the parser or printer" if not passes else f"`{name}`"
        project = "[llvm]" if pipeline else "[mlir][llvm]"
        title = f"{project} {culprit} {self._deed(passes, judgement)}"
        architecture = machines.triple_of(self._program).partition("-")[0]
        return replace(found, title=title + f" on {architecture}" * bool(pipeline and architecture))

    def _fewest(self, passes: Sequence[str]) -> Sequence[str]:
        """No pass or one, if that shows the bug, or else the shortest start of the pipeline."""
        starts = [passes[:length] for length in range(2, len(passes))]
        for subset in ((), *((name,) for name in passes), *starts):
            if self._fails(self._optimiser.run(subset, self._text)):
                return subset
        return passes

    def _in_mlir(self, found: Explanation, passes: Sequence[str]) -> Explanation:
        opt, (flags, _) = self._optimiser.opt, stages(passes)
        before, after = (opt(some, self._text).stdout for some in (flags[:-1], flags))
        checks = _checks(self._program, _mlir_pattern)
        test = lit.failing_test(opt, found.command, checks, self._text, after)
        found = replace(found, first_bad_pass=FRONT_END, regression_test=test)
        return changes.blaming(found, passes[-1], before, after) if passes else found

    def _in_llvm(self, found: Explanation, passes: Sequence[str]) -> Explanation:
        optimiser, (flags, pipeline) = self._optimiser, stages(passes)
        exported = optimiser.exported(flags, self._text)
        command = shlex.join(["opt", *optimiser.llvm_flags(pipeline, exported)])
        found = replace(
            found, command=f"{found.command} | mlir-translate --mlir-to-llvmir | {command}"
        )
        if self._fails(optimiser.imported(exported)):
            # It is wrong before `opt` sees it, or it goes wrong on its way back to us.
            steps = (*(flag.removeprefix("--") for flag in flags), "mlir-translate")
            return replace(found, passes_in_doubt=steps)

        def after(limit: int) -> Outcome:
            return optimiser.in_llvm(pipeline, exported, f"-opt-bisect-limit={limit}")

        whole = after(-1)
        ran = re.findall(r"running pass \(\d+\) (\S+)", whole.stderr)
        if stages(passes[-1:])[1] == pipeline and len(set(ran)) <= 1:
            name, sides = passes[-1], (exported, whole)
        else:
            first = bisect_left(
                range(len(ran) + 1), True, key=lambda n: self._fails(optimiser.imported(after(n)))
            )
            if not 0 < first <= len(ran):
                # The limit stops no pass that LLVM holds to be required.
                return replace(found, passes_in_doubt=(pipeline,))
            name, sides = ran[first - 1], (after(first - 1), after(first))
        source, before, output = (_essence(outcome.stdout) for outcome in (exported, *sides))
        checks = _checks(self._program, _llvm_pattern)
        test = lit.failing_test(
            optimiser.opt, f"{command} {{file}}", checks, source, whole.stdout, mark=";"
        )
        found = replace(found, regression_test=test, regression_test_suffix=".ll")
        return changes.blaming(found, name, before, output, "llvm")

    def _deed(self, passes: Sequence[str], judgement: Judgement) -> str:
        before = Counter(accesses_in(self._program))
        everything = _listed(before, self._program)
        if judgement.verdict in (Verdict.CRASH, Verdict.WRONG_REJECT):
            verb = "crashes on" if judgement.verdict is Verdict.CRASH else "rejects"
            return f"{verb} a valid function with {everything}"
        outcome = self._optimiser.run(passes, self._text)
        output = outputs([self._program], outcome.stdout)[0] if outcome.succeeded else self._program
        after = Counter(accesses_in(output))
        lost = next((a for a in before - after if a.volatile or a.ordering), None)
        if lost and judgement.symptom == "ordering weakened" and self._optimiser.needs_triple:
            return f"leaves too little of the ordering of {_listed([lost])}"
        if not lost or judgement.symptom in _NOT_OF_A_LOSS:
            return f"{_DEEDS.get(judgement.symptom, 'mistreats')} {everything}"
        made = after - before
        if weaker := next((a for a in made if a.kind == lost.kind), None):
            if made[weaker] > (before - after)[lost]:
                return f"splits {_listed([lost])} into {weaker}s"
            return f"turns {_listed([lost])} into {_listed([weaker])}"
        if lost.volatile and any(a.ordering and not a.volatile for a in made):
            return f"drops `volatile` when it expands {_listed([lost])}"
        others = before - Counter([lost])
        beside = f" beside {_listed(others, self._program)}" if others else ""
        return f"drops {_listed([lost])}{beside}"


def _essence(llvm_ir: str) -> str:
    return re.sub(r"\n{3,}", "\n\n", _INESSENTIAL.sub("", llvm_ir)).strip() + "\n"


def _listed(found: Sequence[Access] | Counter[Access], among: Function | None = None) -> str:
    names = dict.fromkeys(f"{'an' if str(a)[0] in 'au' else 'a'} {a}" for a in found)
    is_mixed = among and "mixed-widths" in accesses.features(among)
    return (" and ".join(names) or "no access") + " of another width" * bool(is_mixed)


def _checks(program: Function, pattern: Callable[[Access], str]) -> list[str]:
    """What every right output has, whichever way it is arranged."""
    found = accesses_in(program)
    volatile = [f"CHECK: {pattern(access)}" for access in found if access.volatile]
    if volatile and not any(op.regions or op.successors for op in program.all_ops):
        return volatile  # They all stay, in order.
    return [
        f"CHECK-DAG: {pattern(a)}"
        for a in dict.fromkeys(found)
        if a.volatile or (a.ordering and (a.kind != "load" or a.has("acquire", "seq_cst")))
    ] or ["CHECK: @main"]


def _mlir_pattern(access: Access) -> str:
    volatile = "{{( weak)?}} volatile" if access.kind == "cmpxchg" else " volatile"
    ordering = f"{{{{.*}}}} {access.ordering}" * bool(access.ordering)
    return OP_NAMES["llvm"][access.kind] + volatile * access.volatile + ordering


def _llvm_pattern(access: Access) -> str:
    name = OP_NAMES["llvm"][access.kind].removeprefix("llvm.")
    words = ["volatile"] * access.volatile + [access.ordering] * bool(access.ordering)
    return "{{.*}} ".join([name, *words])
