"""Runs a function of scalar operations, in program order, and leaves its accesses to the caller.

It takes structured control flow as we generate it, and branches as optimisers leave them.
"""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import islice
from typing import Any, NamedTuple, TypeAlias, TypeVar

from ttfuzz.reference.mlir import integers, ir, reader
from ttfuzz.reference.mlir.accesses import CALL, Access, access_of
from ttfuzz.reference.mlir.ir import Function, Op, Region, Undefined, Unsupported, Value

# Carries out one access on its operands, and returns its results.
Perform: TypeAlias = Callable[[Op, Access, list[Any]], Sequence[Any]]

T = TypeVar("T")

MAX_STEPS = 4000
_EXITS = ("func.return", "llvm.return", "dataflow.graph.return", "scf.yield", "scf.condition")
_BRANCHES = ("cf.br", "cf.cond_br", "llvm.br", "llvm.cond_br", "llvm.switch")
_STRUCTURED = ("scf.if", "scf.for", "scf.while")
_HINTS = (
    *("llvm.intr.assume", "llvm.intr.experimental.noalias.scope.decl"),
    *("llvm.intr.lifetime.start", "llvm.intr.lifetime.end"),
)
# What only a caller with a whole module and its memory can carry out. It gets them as `CALL`.
LINKED = (*ir.CALLS, ir.ADDRESS_OF, "llvm.call_intrinsic", "llvm.alloca")


class _Step(NamedTuple):
    op: Op
    operands: list[int]
    results: list[int]
    scalar: integers.Scalar | None
    access: Access | None
    regions: list["_Region"]


# For each block: its arguments, its steps, and the number of its operations.
_Region: TypeAlias = list[tuple[list[int], list[_Step], int]]


class Executable:
    """Raises Unsupported at once for an operation that it could not run on some path."""

    def __init__(
        self,
        function: Function,
        *,
        uninterpreted: bool = False,
        is_linked: bool = False,
        pointer_bytes: int = 8,
    ) -> None:
        self._uninterpreted, self._is_linked = uninterpreted, is_linked
        self._function, self._pointer_bytes = function, pointer_bytes
        self._values: dict[int, Any] = {}
        self._body = self._prepare(function.body)
        self.steps_left = 0

    def _prepare(self, region: Region) -> _Region:
        prepared = []
        for block in region:
            steps = []
            for step in (self._step(op) for op in block.ops if not self._is_idle(op)):
                # A constant is worked out once, and not on every trip of every run.
                if step.scalar and not step.operands:
                    self._values[step.results[0]] = step.scalar()
                else:
                    steps.append(step)
            prepared.append((_numbers(block.arguments), steps, len(block.ops)))
        return prepared

    def _is_idle(self, op: Op) -> bool:
        """MLIR 17 imports a global's initial value into each function that takes its address."""
        if op.name == "llvm.mlir.constant" and op.results[0].type.startswith("!llvm."):
            return op.results[0] not in ir.used(self._function.body)
        return op.name in _HINTS

    def _step(self, op: Op) -> _Step:
        access, scalar = CALL if self._is_linked and op.name in LINKED else access_of(op), None
        if op.name in _STRUCTURED and op.attributes:
            raise Unsupported(f"{op.name} with {op.attributes[0][0]}")
        if not access and op.name not in (*_EXITS, *_BRANCHES, *_STRUCTURED, "llvm.unreachable"):
            scalar = integers.meaning(
                op, uninterpreted=self._uninterpreted, pointer_bytes=self._pointer_bytes
            )
        regions = [self._prepare(region) for region in op.regions]
        return _Step(op, _numbers(op.operands), _numbers(op.results), scalar, access, regions)

    def run(self, arguments: Sequence[Any], perform: Perform, steps: int = MAX_STEPS) -> list[Any]:
        self.steps_left = steps
        try:
            return self._run(self._body, arguments, perform)
        except ZeroDivisionError as error:
            raise Undefined("a division by zero") from error

    def _run(self, region: _Region, arguments: Sequence[Any], perform: Perform) -> list[Any]:
        values, value_of, position = self._values, self._values.__getitem__, 0
        while region:
            names, steps, length = region[position]
            self.steps_left -= length
            if self.steps_left < 0:
                raise Undefined("it does not end")
            if names:
                values.update(zip(names, arguments, strict=True))
            for op, operands, results, scalar, access, regions in steps:
                inputs = [*map(value_of, operands)] if operands else []
                if scalar:
                    values[results[0]] = scalar(*inputs)
                elif access:
                    outputs = perform(op, access, inputs)
                    if results:
                        values.update(zip(results, outputs, strict=True))
                elif regions:
                    outputs = self._structured(op, regions, inputs, perform)
                    if results:
                        values.update(zip(results, outputs, strict=True))
                elif op.successors:
                    position, arguments = _branch(op, inputs, region)
                elif op.name == "llvm.unreachable":
                    raise Undefined("it reaches llvm.unreachable")
                else:
                    return inputs
        return []

    def _structured(
        self, op: Op, regions: list[_Region], inputs: list[Any], perform: Perform
    ) -> list[Any]:
        if op.name == "scf.if":
            return self._run(regions[0 if inputs[0] else 1], [], perform)
        if op.name == "scf.for":
            bits = integers.width(op.operands[0].type)
            low, high, step = (integers.signed(value, bits) for value in inputs[:3])
            if step <= 0:
                raise Undefined("a loop's step is not positive")
            carried = inputs[3:]
            for index in range(low, high, step):
                carried = self._run(regions[0], [index % (1 << bits), *carried], perform)
            return carried
        while True:
            goes_on, *passed = self._run(regions[0], inputs, perform)
            if not goes_on:
                return passed
            inputs = self._run(regions[1], passed, perform)


def _numbers(values: Sequence[Value]) -> list[int]:
    return [value.number for value in values]


def _branch(op: Op, inputs: list[Any], region: _Region) -> tuple[int, list[Any]]:
    taken, start = 0, int(len(op.successors) > 1 or op.name == "llvm.switch")
    if op.name == "llvm.switch":
        modulus = 1 << integers.width(op.operands[0].type)
        cases = [int(case) % modulus for case in reader.dense_elements(op.attribute("case_values"))]
        taken = cases.index(inputs[0]) + 1 if inputs[0] in cases else 0
    elif start:
        taken = 0 if inputs[0] else 1
    counts = [len(region[successor][0]) for successor in op.successors]
    start += sum(counts[:taken])
    return op.successors[taken], inputs[start : start + counts[taken]]


def terminates(function: Function) -> bool:
    """A quick test that a function's loops end, on some input and with memory all zero."""
    if len(function.body) == 1 and not any(op.name == "scf.while" for op in function.all_ops):
        return True

    def perform(op: Op, *_: object) -> list[Any]:
        return [(0, 1) if value.type.startswith("!llvm.struct") else 0 for value in op.results]

    with suppress(Unsupported):
        executable = Executable(function, uninterpreted=True, is_linked=True)
        for arguments in islice(scalar_arguments(function), 1, 3):
            with suppress(Undefined):
                executable.run(arguments, perform, MAX_STEPS // 8)
                return True
    return False


def is_memory(value: Value) -> bool:
    return value.type.startswith(("memref<", "!llvm.ptr"))


def scalar_arguments(function: Function) -> Iterator[list[int]]:
    """Small numbers for every argument, the same on each call: enough to take most paths.

    The first time, conditions are true and numbers of one type all differ; the second time,
    indices are the same.
    """
    types = ir.types(function.arguments)
    for ones in (("i1",), ("i1", "index")):
        yield [1 if type_ in ones else 2 + types[:k].count(type_) for k, type_ in enumerate(types)]
    stream = random.Random(0).random
    has_regions = any(op.regions for op in function.all_ops)
    has_paths = has_regions or len(function.body) > 1 or "i1" in types
    for _ in range(10 if has_paths else 2):
        yield [int(stream() * (2 if type_ == "i1" else 4)) for type_ in types]
    if has_paths:
        yield [0] * len(types)


def representative_runs(runs: Sequence[T], length: Callable[[T], int]) -> list[T]:
    """The first two runs, and the longest and the shortest of the others."""
    others = sorted(runs[2:], key=length, reverse=True)
    return [*runs[:2], *others[:1], *others[1:][-1:]]
