"""The pass that mistreats a TOSA function, and what in the function it trips over."""

import shlex
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ttfuzz.harness.records.findings import RUNNER, Explanation
from ttfuzz.harness.targets.mlir import tools
from ttfuzz.harness.targets.mlir.explaining import changes, lit
from ttfuzz.harness.targets.mlir.tosa_executors import Call, Executor, Jit, printing_module
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.mlir import ir, printer, reader, tosa, tosa_features, tosa_levels
from ttfuzz.reference.mlir.ir import Function, Op, Undefined, Unjudgeable

_VALIDATE = "tosa-validate"
_VERBS = {Verdict.CRASH: "crashes on", Verdict.WRONG_REJECT: "rejects"}


class Explainer:
    def __init__(self, opt: tools.Tool, validation: Sequence[str], program: Function) -> None:
        self._opt, self._validation = opt, validation
        self._program, self._text = program, printer.dumps(program)

    def explain(self, executor: Executor, judgement: Judgement) -> Explanation:
        if captures := tosa.captures(self._program):
            owner, region, _, _ = captures[-1]
            verb = "accepts" if judgement.verdict is Verdict.WRONG_ACCEPT else "mishandles"
            return self._of_validation(
                f"{verb} a `{owner.name}` whose '{region}' region is not isolated from above",
                "An error that names the region: the specification wants every value that a "
                "region uses to be its own argument or result.",
            )
        if past := [excess for excess in tosa_levels.excesses(self._program) if excess.is_certain]:
            return self._of_limit(past[0], judgement)
        verb = _VERBS.get(judgement.verdict, "computes a wrong result for")
        deed = f"{verb} {_subject(self._program, judgement)}"
        validated = self._opt([*self._validation, tools.GENERIC], self._text)
        if judgement.symptom.startswith("validation") or self._is_right(validated.stdout) is False:
            return self._of_validation(
                deed, "It stays as it is: its regions are isolated, and its operations are valid."
            )
        expected = "The program is valid, so it runs and gives the results that TOSA specifies."
        if isinstance(executor, Jit):
            found = self._in_lowering(executor, judgement, Explanation("", expected))
        else:
            stages = ("tosa-translate", executor.name)
            failed = tuple(stage for stage in stages if judgement.symptom.startswith(stage))
            found = Explanation(
                "",
                expected,
                "tosa-translate --serialize {file} -o graph.tosa",
                first_bad_pass="".join(failed),
                passes_in_doubt=() if failed else stages,
            )
        culprit = f"`{found.first_bad_pass}`" if found.first_bad_pass else "the toolchain"
        return replace(found, title=f"[mlir][tosa] {culprit} {deed}")

    def _of_limit(self, excess: tosa_levels.Excess, judgement: Judgement) -> Explanation:
        verb = "accepts" if judgement.verdict is Verdict.WRONG_ACCEPT else "crashes on"
        command = self._opt.command(self._validation)
        # Validators differ in which operations they name, so the test asks only for the limit.
        run = f"// RUN: not {command.replace('{file}', '%s')} 2>&1 | FileCheck %s"
        return Explanation(
            f"[mlir][tosa] `{_VALIDATE}` {verb} a `{excess.op.name}` that is past {excess.limit}",
            f"An error that names the limit: {excess} at level 8K.",
            command,
            _VALIDATE,
            f"{run}\n// CHECK: error: {{{{.*}}}}{excess.limit}\n\n{self._text}",
        )

    def _of_validation(self, deed: str, expected: str) -> Explanation:
        lines = self._text.splitlines()
        owners = {capture.owner.line for capture in tosa.captures(reader.read_one(self._text))}
        for line in sorted(owners, reverse=True):
            lines.insert(line - 1, "  // expected-error @+1 {{isolated from above}}")
        flags = [*self._validation, "--verify-diagnostics"]
        test = "\n".join([f"// RUN: {self._opt.path.name} %s {shlex.join(flags)}", "", *lines, ""])
        return Explanation(
            f"[mlir][tosa] `{_VALIDATE}` {deed}",
            expected,
            self._opt.command(self._validation),
            _VALIDATE,
            "" if self._opt(flags, test).succeeded else test,
        )

    def _in_lowering(self, jit: Jit, judgement: Judgement, found: Explanation) -> Explanation:
        """A pass is named if it fails, or if the function is right before it and wrong after it."""
        names = [
            name.removeprefix("func.func(").strip(")").partition("{")[0] for name in jit.passes
        ]
        found = replace(found, command=self._opt.command([jit.lowering()]))
        if judgement.verdict is Verdict.WRONG_VALUE:
            found = replace(found, regression_test=self._running_test(jit))
        before, right_until = self._opt([], self._text).stdout, 0
        for count, name in enumerate(names, 1):
            flags = [jit.lowering(count)]
            after = self._opt(flags, self._text)
            if not after.succeeded:
                command = self._opt.command(flags)
                test = f"// RUN: {command.replace('{file}', '%s')}\n\n{self._text}"
                return replace(found, command=command, first_bad_pass=name, regression_test=test)
            generic = self._opt([*flags, tools.GENERIC], self._text)
            is_right = self._is_right(generic.stdout)
            if is_right is False and right_until == count - 1:
                found = replace(found, command=self._opt.command(flags))
                return changes.blaming(found, name, before, after.stdout)
            before, right_until = after.stdout, count if is_right else right_until
        if judgement.symptom.startswith(f"{jit.name} crashed") and right_until == len(names):
            return replace(found, first_bad_pass=RUNNER)
        return replace(found, passes_in_doubt=(*names[right_until:], jit.name))

    def _is_right(self, output: str) -> bool | None:
        """None unless the output is still a function that the reference can run."""
        try:
            function = ir.rewrite(reader.read_one(output), _as_tosa_constant)
            tosa.check_types(function)
            examples = tosa.examples(self._program)
            results = [tosa.evaluate(function, each.inputs) for each in examples]
        except (Unjudgeable, Undefined):
            return None
        return all(
            len(got) == len(each.results) and all(map(np.array_equal, got, each.results))
            for got, each in zip(results, examples, strict=True)
        )

    def _running_test(self, jit: Jit) -> str:
        """In the style of MLIR's integration tests. It prints the bits of each element."""
        command = (
            f"{self._opt.command([jit.lowering()])} | {jit.jit.path.name} "
            "--entry-point-result=void --shared-libs=%mlir_c_runner_utils"
        )
        for example in tosa.examples(self._program):
            source = printing_module([Call(self._program, example.inputs)])
            numbers = (r.astype("f4" if r.dtype.kind == "f" else "i4") for r in example.results)
            words = (word for each in numbers for word in each.ravel().view(np.uint32))
            checks = [
                f"CHECK{'-NEXT' * bool(k)}: {{{{^}}}}{w}{{{{$}}}}" for k, w in enumerate(words)
            ]
            printed = jit.execute(source)
            output = "" if isinstance(printed, Judgement) else printed
            if test := lit.failing_test(self._opt, command, checks, source, output):
                return test
        return ""


def _as_tosa_constant(op: Op) -> list[Op] | None:
    if op.name != "arith.constant":
        return None
    return [Op("tosa.const", op.results, (), ir.attributes(values=op.attribute("value")))]


def _subject(program: Function, judgement: Judgement) -> str:
    """What a reduced function comes down to, in words."""
    found = tosa_features.features(program)
    short = {"if": tosa.IF, "while": tosa.WHILE}
    valid = "a valid " if judgement.verdict in _VERBS else ""
    if nesting := sorted(found & tosa_features.NESTING):
        pairs = (name.split("-in-") for name in nesting)
        inner, outer = max(pairs, key=lambda pair: short[pair[0]] in judgement.detail)
        return f"{valid}`{short[inner]}` inside a `{short[outer]}`"
    if controls := sorted(found & short.keys()):
        remarks = dict.fromkeys(tosa_features.RANKED, " whose condition is not of rank 0") | {
            "if-without-inputs": " that has no inputs",
            "pass-through-branch": " with a branch that computes nothing",
            "several-results": " with several results",
        }
        remark = next((text for feature, text in remarks.items() if feature in found), "")
        return f"{valid}`{short[controls[0]]}`{remark}"
    ops = [op for op in program.all_ops if op.results and op.operands]
    names = " and ".join(dict.fromkeys(map(_named, ops))) or "a function that computes nothing"
    remarks = {
        "constant-operands": " of constants",
        "splat": " with a splat operand",
        "broadcast": " that broadcasts",
    }
    if "constant-operands" in found:
        del remarks["splat"]
    return valid + names + "".join(text for feature, text in remarks.items() if feature in found)


def _named(op: Op) -> str:
    source, result = (tosa_features.element_of(v) for v in (op.operands[0], op.results[0]))
    return f"`{op.name}`" + f" from {source} to {result}" * (op.name == "tosa.cast")
