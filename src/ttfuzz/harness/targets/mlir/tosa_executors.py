"""Runs valid TOSA functions on a toolchain, many in one process.

An executor returns all the calls' results in order, or the judgement on the stage that failed.
"""

import json
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import product
from math import prod
from typing import NamedTuple, TypeAlias

import numpy as np

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.target import Progress
from ttfuzz.harness.targets.mlir import tools
from ttfuzz.harness.targets.mlir.tools import Tool
from ttfuzz.oracles.mlir.outcome import failure
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.mlir import ir, printer, tosa
from ttfuzz.reference.mlir.ir import Function, Op, Value
from ttfuzz.reference.mlir.tosa import Tensor

_TO_LINALG = tuple(
    f"func.func(tosa-to-{name})" for name in ("scf", "linalg-named", "linalg", "arith", "tensor")
)
_TO_LLVM = (
    *("func.func(convert-linalg-to-loops)", "convert-scf-to-cf", "expand-strided-metadata"),
    *("lower-affine", "convert-math-to-llvm", "convert-arith-to-llvm", "finalize-memref-to-llvm"),
    *("convert-func-to-llvm", "convert-cf-to-llvm", "reconcile-unrealized-casts"),
)
# The same pipeline, as the bufferizer's options were spelled at different times.
_LOWERINGS = tuple(
    (
        *_TO_LINALG,
        *before,
        f"one-shot-bufferize{{bufferize-function-boundaries {options}}}",
        *_TO_LLVM,
    )
    for before, options in (
        ((), "allow-return-allocs-from-loops"),
        (("empty-tensor-to-alloc-tensor",), "allow-return-allocs create-deallocs=false"),
    )
)
_TO_32_BITS = {"f32": "bitcast", "i8": "extsi", "i16": "extsi"}
_RUNNER_NAMES = ("mlir-runner", "mlir-cpu-runner")


class Call(NamedTuple):
    function: Function
    inputs: Sequence[Tensor]


def _pipeline(passes: Sequence[str]) -> str:
    return f"--pass-pipeline=builtin.module({','.join(passes)})"


def _lost_results(name: str) -> Judgement:
    return Judgement(Verdict.WRONG_VALUE, f"{name} did not give every result", "missing results")


@dataclass(frozen=True)
class ReferenceModel:
    translate: Tool
    model: Tool
    name = "the TOSA reference model"

    def run(self, calls: Sequence[Call]) -> list[Tensor] | Judgement:
        folder, graph = self.model.folder, self._one_graph(calls)
        arguments = ["--serialize", "-o", str(folder / "graph.tosa")]
        serialised = self.translate(arguments, printer.dumps(graph))
        if failed := failure(serialised, "tosa-translate"):
            return failed
        names = [f"TosaOutput_{k}" for k in range(len(graph.returned))]
        files = [folder / f"{name}.npy" for name in names]
        for path in files:
            path.unlink(missing_ok=True)
        description = folder / "test.json"
        ports = {"ifm_name": [], "ifm_file": [], "ofm_name": names}
        fields = {"tosa_file": "graph.tosa", **ports, "ofm_file": [path.name for path in files]}
        description.write_text(json.dumps(fields), encoding="utf-8")
        # With no PATH, a fatal error does not start gdb.
        ran = self.model.run([f"--test_desc={description}"], PATH="", OMP_NUM_THREADS="1")
        if failed := failure(ran, self.name):
            return failed
        if not all(path.exists() for path in files):
            return _lost_results(self.name)
        return [np.load(path) for path in files]

    @staticmethod
    def _one_graph(calls: Sequence[Call]) -> Function:
        """The model runs one graph, so the calls are put end to end, with constant inputs."""
        ops: list[Op] = []
        returned: list[Value] = []
        taken = 0
        for call in calls:
            function = ir.renumber(call.function, taken)
            taken += len(ir.defined(function.body))
            ops += map(tosa.constant, function.arguments, call.inputs)
            ops += function.body[0].ops[:-1]
            for value in function.returned:  # An output has one name, so each needs its own copy.
                returned.append(Value(taken, value.type))
                ops.append(Op("tosa.identity", (returned[-1],), (value,)))
                taken += 1
        return ir.main((), ops, returned)


@dataclass(frozen=True)
class Jit:
    """Lowers with the compiler under test, and runs the result on mlir-runner."""

    opt: Tool
    passes: tuple[str, ...]
    jit: Tool
    name = "mlir-runner"

    def lowering(self, count: int | None = None) -> str:
        """The flag that runs the first so many passes."""
        return _pipeline(self.passes[:count])

    def reads_the_lowered_dialect(self) -> bool:
        """False if the runner is of another version, and rejects what an identity lowers to."""
        value = (Value(0, "tensor<2xi32>"),)
        ran = self.run([Call(ir.main(value, (), value), [np.arange(2)])])
        return not (isinstance(ran, Judgement) and ran.symptom.startswith(f"{self.name} rejected"))

    def execute(self, module: str) -> str | Judgement:
        """What the module's main prints."""
        lowered = self.opt([self.lowering()], module)
        if failed := failure(lowered, "lowering"):
            return failed
        libraries = sorted(self.jit.path.resolve().parents[1].glob("lib/libmlir_c_runner_utils.*"))
        if not libraries:
            raise SetupError(
                f"{self.jit.path} needs libmlir_c_runner_utils in the lib folder of its build."
            )
        arguments = ["--entry-point-result=void", f"--shared-libs={libraries[0]}"]
        ran = self.jit(arguments, lowered.stdout)
        return failure(ran, self.name) or ran.stdout

    def run(self, calls: Sequence[Call]) -> list[Tensor] | Judgement:
        printed = self.execute(printing_module(calls))
        if isinstance(printed, Judgement):
            return printed
        types = [tosa.parts(value.type) for call in calls for value in call.function.returned]
        words = printed.split()
        if len(words) != sum(prod(shape) for shape, _ in types) or not all(map(str.isdigit, words)):
            return _lost_results(self.name)
        numbers = map(int, words)
        return [
            np.fromiter(numbers, np.uint32, prod(shape)).view("f4" if element == "f32" else "i4")
            for shape, element in types
        ]


Executor: TypeAlias = ReferenceModel | Jit


def find_executor(opt: Tool, progress: Progress) -> Executor:
    """The compiler's own companions if it has any, and otherwise those of a release."""
    if model := _model_beside(opt):
        return model
    for lowering in _LOWERINGS:
        outcome = opt([_pipeline(lowering)], tools.EMPTY_FUNCTION)
        # A pipeline that dies of a signal is there, and its crashes are findings.
        if "llvm.func" in outcome.stdout or outcome.status not in range(128):
            if own := opt.beside(*_RUNNER_NAMES):
                return Jit(opt, lowering, own)
            borrowed = tools.locate(tools.NEWEST_MLIR, progress).with_name(_RUNNER_NAMES[0])
            if (jit := Jit(opt, lowering, opt.at(borrowed))).reads_the_lowered_dialect():
                return jit
            break
    model = _model_beside(opt.at(tools.locate(tools.TOSA_TOOLS, progress)))
    assert model
    return model


def _model_beside(opt: Tool) -> ReferenceModel | None:
    translate, model = opt.beside("tosa-translate"), opt.beside("tosa_reference_model")
    return ReferenceModel(translate, model) if translate and model else None


def printing_module(calls: Sequence[Call]) -> str:
    """The functions, and a main that prints the bits of every element of every result."""
    names = {call.function: f"case{k}" for k, call in enumerate(calls)}
    lines = [printer.dumps(replace(function, name=name)) for function, name in names.items()]
    lines += ["func.func private @printI64(i64)", "func.func private @printNewline()"]
    returned = (tosa.parts(value.type)[1] for function in names for value in function.returned)
    for element in sorted(set(returned)):
        lines.append(f"func.func private @print_{element}(%x: {element}) {{")
        if widening := _TO_32_BITS.get(element):
            lines.append(f"%bits = arith.{widening} %x : {element} to i32")
        source = "%bits : i32" if widening else f"%x : {element}"
        lines += [f"%wide = arith.extui {source} to i64", "call @printI64(%wide) : (i64) -> ()"]
        lines += ["call @printNewline() : () -> ()", "return", "}"]
    lines.append("func.func @main() {")
    values = ir.Values()
    for function, inputs in calls:
        arguments = tuple(values.new(value.type) for value in function.arguments)
        results = tuple(values.new(value.type) for value in function.returned)
        lines += map(printer.show, map(tosa.constant, arguments, inputs))
        callee = ir.attributes(callee=f"@{names[function]}")
        lines.append(printer.show(Op("func.call", results, arguments, callee)))
        for result in results:
            shape, element = tosa.parts(result.type)
            for position in product(*map(range, shape)):
                indices = [f"%{values.new('index').number}" for _ in position]
                lines += map("{} = arith.constant {} : index".format, indices, position)
                item = f"%{values.new(element).number}"
                place = f"%{result.number}[{', '.join(indices)}] : {result.type}"
                lines.append(f"{item} = tensor.extract {place}")
                lines.append(f"call @print_{element}({item}) : ({element}) -> ()")
    return "\n".join([*lines, "return", "}\n"])
