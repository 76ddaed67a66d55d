"""The tosa target: does the validator demand isolated regions, and do valid programs run right?"""

import shlex
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cached_property

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.mlir import tosa as generator
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.mlir import tools
from ttfuzz.harness.mlir.base import EMPTY_FUNCTION, MlirSession, MlirTarget, emitted, outputs
from ttfuzz.harness.mlir.tosa_executors import (
    LOWERINGS,
    RUNNER_NAMES,
    Call,
    Executor,
    Jit,
    ReferenceModel,
)
from ttfuzz.harness.target import Explanation, Progress, Setup
from ttfuzz.oracles.mlir import tosa as oracle
from ttfuzz.oracles.mlir.outcome import Outcome, abnormal_end, failure
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.mlir import printer, reader, tosa
from ttfuzz.reference.mlir.ir import Function, Unsupported

_STRICT = "strict-op-spec-alignment"
# How to ask for strict validation of the integer and float profiles, newest spelling first.
_VALIDATIONS = (
    (
        "--tosa-attach-target=profiles=pro_int,pro_fp extensions=controlflow",
        f"--tosa-validate={_STRICT}",
    ),
    (f"--tosa-validate=profile=pro_int,pro_fp extension=controlflow {_STRICT}",),
    (f"--tosa-validate=profile=bi,mi {_STRICT}",),
    (f"--tosa-validate=profile=mi {_STRICT}",),
    ("--tosa-validate",),
)
_UNDECIDED = Judgement(Verdict.UNSUPPORTED, "only a run of its own can tell")


class TosaTarget(MlirTarget):
    name = "tosa"
    default_compiler = tools.TOSA_TOOLS
    releases = (*tools.MLIR_RELEASES, tools.TOSA_TOOLS)
    all_features = tosa.ALL_FEATURES

    @staticmethod
    def claims(function: Function) -> bool:
        names = emitted(function) - {"func.return"}
        is_tosa = not names or any(name.startswith("tosa.") for name in names)
        return function.kind == "func.func" and is_tosa

    def _session(self, setup: Setup, progress: Progress) -> MlirSession:
        return _Session(self, setup, progress)

    def generate(self, choices: Choices, steering: Steering) -> Function:
        return generator.generate(choices, steering)

    def features(self, program: Function) -> frozenset[str]:
        return tosa.features(program)

    def trigger(self, program: Function) -> frozenset[str]:
        found = tosa.features(program)
        if found & tosa.CAPTURED:
            return found & (tosa.CAPTURED | tosa.NESTING)
        control = found & tosa.NESTING or found & tosa.CONTROL
        arithmetic = found & tosa.ARITHMETIC
        # No loop ends without its counter, so these say nothing about a bug in a loop.
        return control | (arithmetic - {"add", "greater"} if "while" in found else arithmetic)

    def smaller(self, program: Function) -> Iterator[Function]:
        return generator.smaller(program)


class _Session(MlirSession):
    def probe(self) -> None:
        self._require_echo(self._validation, EMPTY_FUNCTION, "validate TOSA")
        _ = self._executor

    @cached_property
    def _validation(self) -> tuple[str, ...]:
        for flags in _VALIDATIONS:
            if (outcome := self._opt(flags, EMPTY_FUNCTION)).succeeded:
                return flags
        raise SetupError(f"{self._setup.compiler} cannot run --tosa-validate: {outcome.message}")

    @cached_property
    def _executor(self) -> Executor:
        """The compiler's own companions if it has any, and otherwise those of a release."""
        if model := ReferenceModel.beside(self._runner, self._program):
            return model
        for lowering in LOWERINGS:
            if self._opt([lowering], EMPTY_FUNCTION).succeeded:
                jit = tools.beside(self._program, *RUNNER_NAMES) or tools.beside(
                    tools.locate(tools.NEWEST_MLIR, self._progress), *RUNNER_NAMES
                )
                assert jit
                return Jit(self._runner, self._program, lowering, jit)
        model = ReferenceModel.beside(self._runner, tools.locate(tools.TOSA_TOOLS, self._progress))
        assert model
        return model

    def _batches(self, programs: Sequence[Function]) -> list[list[int]]:
        """Apart, so that the exit status of a batch still says something."""
        captured = [bool(tosa.captures(program)) for program in programs]
        return [[k for k, c in enumerate(captured) if c == wanted] for wanted in (False, True)]

    def _joined(self, functions: Sequence[Function]) -> str:
        return f"{reader.SPLIT_MARKER}\n".join(map(printer.dumps, functions))

    def _validate(self, text: str, *flags: str) -> Outcome:
        return self._opt([*self._validation, tools.GENERIC, *flags], text)

    def _judge_together(self, functions: Sequence[Function], text: str) -> Sequence[Judgement]:
        if len(functions) == 1:
            return [self._judge_one(functions[0], self._validate(text))]
        outcome = self._validate(text, "--split-input-file")
        if abnormal_end(outcome, "validation"):
            return [_UNDECIDED] * len(functions)
        if tosa.captures(functions[0]):
            return list(_rejections(functions, outcome))
        # A rejected neighbour makes the status fail; with no such neighbour, the status is suspect.
        accepted = [function for function in functions if function.name in outcome.stdout]
        if not accepted or outcome.succeeded != (len(accepted) == len(functions)):
            return [_UNDECIDED] * len(functions)
        judged = self._execute(accepted, outputs(accepted, outcome.stdout))
        by_name = {function.name: j for function, j in zip(accepted, judged, strict=True)}
        return [by_name.get(function.name, _UNDECIDED) for function in functions]

    def _judge_one(self, function: Function, outcome: Outcome) -> Judgement:
        if captures := tosa.captures(function):
            return oracle.judge_capture(captures, outcome) or oracle.judge_other_reason(
                outcome, self._validate(printer.dumps(tosa.without_captures(function)))
            )
        rejection = failure(outcome, "validation")
        if not rejection:
            return self._execute([function], outputs([function], outcome.stdout))[0]
        try:
            (ran,) = self._execute([function], [function])
        except Unsupported:
            # We cannot vouch for the rest of it, but we know that its regions are isolated.
            if rejection.verdict is Verdict.WRONG_REJECT and not oracle.is_about_isolation(
                outcome.message
            ):
                raise
            return rejection
        # A validator that rejects too much must not hide what the later stages get wrong.
        return ran if ran.verdict.is_bug else rejection

    def _execute(self, sources: Sequence[Function], built: Sequence[Function]) -> list[Judgement]:
        """Hold what the validator passed on against the meaning of what it was given."""
        calls = []
        for source, function in zip(sources, built, strict=True):
            tosa.check_types(source)
            if source.returned and not tosa.examples(source):
                raise Unsupported("it overflows or does not end on every input that we tried")
            if _signature(source) != _signature(function):
                changed = "validation changed the signature"
                return [Judgement(Verdict.WRONG_VALUE, changed, changed)] * len(sources)
            calls += [Call(function, example.inputs) for example in _examples(source)]
        observed = self._executor.run(calls) if calls else []
        if isinstance(observed, Judgement):
            return [observed] * len(sources)
        results, judgements = iter(observed), []
        for source, function in zip(sources, built, strict=True):
            examples = _examples(source)
            judgement = oracle.judge_values(
                examples, [next(results) for _ in examples], self._executor.name
            )
            judgements.append(
                replace(judgement, compared=bool(examples), emitted=emitted(function))
            )
        return judgements

    def explain(self, program: Function, judgement: Judgement) -> Explanation:
        command, found = self._command(self._validation), tosa.features(program)
        shape = ", ".join(sorted(found & tosa.NESTING or found & {"if", "while"})) or "arithmetic"
        if captures := tosa.captures(program):
            owner, region, _, _ = captures[-1]
            accepts = judgement.verdict is Verdict.WRONG_ACCEPT
            return Explanation(
                f"[mlir][tosa] --tosa-validate {'accepts' if accepts else 'mishandles'} a "
                f"{owner.name} whose '{region}' region is not isolated from above",
                "An error that names the region: the specification wants every value that a "
                "region uses to be its own argument or result.",
                command,
                regression_test=self._regression_test(program),
            )
        if judgement.symptom.startswith("validation"):
            return Explanation(
                f"[mlir][tosa] --tosa-validate fails on a valid program ({shape})",
                "No error: every region is isolated and every operation is in the base profiles.",
                command,
                regression_test=self._regression_test(program),
            )
        executor = self._executor
        return Explanation(
            f"[mlir][tosa] {judgement.symptom} ({shape})",
            "The program is valid, so it runs and gives the results that TOSA specifies.",
            self._command([executor.lowering])
            if isinstance(executor, Jit)
            else "tosa-translate --serialize {file} -o graph.tosa",
        )

    def _regression_test(self, program: Function) -> str:
        read_back = reader.read_one(text := printer.dumps(program))
        lines = text.splitlines()
        for line in sorted({c.owner.line for c in tosa.captures(read_back)}, reverse=True):
            lines.insert(line - 1, "  // expected-error @+1 {{isolated from above}}")
        flags = [*self._validation, "--verify-diagnostics"]
        test = "\n".join([f"// RUN: {self._program.name} %s {shlex.join(flags)}", "", *lines, ""])
        return "" if self._opt(flags, test).succeeded else test


def _signature(function: Function) -> list[list[str]]:
    return [[value.type for value in values] for values in (function.arguments, function.returned)]


def _examples(function: Function) -> Sequence[tosa.Example]:
    return tosa.examples(function) if function.returned else ()


def _rejections(functions: Sequence[Function], outcome: Outcome) -> Iterator[Judgement]:
    """Sort a batch's diagnostics by the lines of the file that each function takes up."""
    errors, first_line = list(oracle.errors_by_line(outcome.stderr)), 1
    for function in functions:
        end = first_line + printer.dumps(function).count("\n") + 1
        own = [message for line, message in errors if first_line <= line < end]
        is_rejected = not outcome.succeeded and function.name not in outcome.stdout
        if is_rejected and oracle.blames(own, tosa.captures(function)):
            yield oracle.RIGHTLY_REJECTED
        else:
            yield _UNDECIDED
        first_line = end
