"""The names of what a TOSA function contains."""

from collections.abc import Iterator

from ttfuzz.reference.mlir import ir
from ttfuzz.reference.mlir.ir import Function, Op, Value
from ttfuzz.reference.mlir.tosa import ELEMENTWISE, IF, INTEGER_BITS, REGION_NAMES, WHILE, captures
from ttfuzz.reference.mlir.tosa_levels import exceeded

_SHORT = {IF: "if", WHILE: "while"}
NESTING = frozenset(f"{inner}-in-{outer}" for inner in _SHORT.values() for outer in _SHORT.values())
CAPTURED = frozenset(f"capture-in-{name}" for names in REGION_NAMES.values() for name in names)
RANKED = frozenset(f"{name}-on-ranked-condition" for name in _SHORT.values())
CONTROL = RANKED | {"if", "while", "if-without-inputs", "pass-through-branch", "several-results"}
ARITHMETIC = frozenset(
    {*ELEMENTWISE, "mul", "select", "cast", "f32", "shaped", "broadcast", "narrow"}
    | {"boolean-cast", "narrowing-cast", "constant-operands", "splat"}
)
# The limits of the level that programs are generated past.
_PAST = {
    "MAX_NESTING": "too-deep",
    "MAX_RANK": "rank-too-high",
    "MAX_TENSOR_LIST_SIZE": "list-too-long",
    "MAX_LOG2_SIZE": "tensor-too-large",
}
PAST_A_LIMIT = frozenset(_PAST.values())
ALL_FEATURES = NESTING.union(
    PAST_A_LIMIT, CAPTURED, CONTROL, ARITHMETIC, {"capture-by-yield", "capture-from-region"}
)


def features(function: Function) -> frozenset[str]:
    found = {feature for op in function.all_ops for feature in _op_features(op)}
    constants = {op.results[0]: op for op in function.all_ops if op.name == "tosa.const"}
    for op in function.all_ops:
        if op.results and op.operands and not op.regions:
            found.update(_of_arithmetic(op, constants))
    at_top = {*function.arguments, *(v for op in function.body[0].ops for v in op.results)}
    for capture in captures(function):
        found.add(f"capture-in-{capture.region}")
        if capture.user.name == "tosa.yield":
            found.add("capture-by-yield")
        if capture.value not in at_top:
            found.add("capture-from-region")
    found.update(_PAST[limit] for limit in exceeded(function) & _PAST.keys())
    return ALL_FEATURES & found


def element_of(value: Value) -> str:
    return value.type.removeprefix("tensor<").removesuffix(">").rpartition("x")[2]


def _of_arithmetic(op: Op, constants: dict[Value, Op]) -> Iterator[str]:
    operands = op.operands[: 2 if op.name == "tosa.mul" else None]  # Its third is the shift.
    source, result = element_of(operands[0]), element_of(op.results[0])
    facts = {
        "broadcast": len({value.type.rpartition("x")[0] for value in operands}) > 1,
        "narrow": {source, result} & {"i8", "i16"},
        "boolean-cast": op.name == "tosa.cast" and "i1" in (source, result),
        "narrowing-cast": INTEGER_BITS.get(source, 0) > INTEGER_BITS.get(result, 64),
        "constant-operands": all(value in constants for value in operands),
        "splat": any(
            "x" in value.type and "[" not in constants[value].attribute("values")
            for value in operands
            if value in constants
        ),
    }
    return (name for name, holds in facts.items() if holds)


def _op_features(op: Op) -> Iterator[str]:
    yield _SHORT.get(op.name, op.name.removeprefix("tosa."))
    for value in op.operands:
        if value.type.endswith("f32>"):
            yield "f32"
        if "x" in value.type:
            yield "shaped"
    if op.name not in _SHORT:
        return
    for inner in ir.walk(*op.regions):
        if inner.name in _SHORT:
            yield f"{_SHORT[inner.name]}-in-{_SHORT[op.name]}"
    ends = (block.ops[-1] for region in op.regions[:1] for block in region)
    for tester in [op] if op.name == IF else ends:
        if tester.operands and "x" in tester.operands[0].type:
            yield f"{_SHORT[op.name]}-on-ranked-condition"
    if len(op.results) > 1:
        yield "several-results"
    if op.name == IF and len(op.operands) == 1:
        yield "if-without-inputs"
    elif op.name == IF and any(map(_computes_nothing, op.regions)):
        yield "pass-through-branch"


def _computes_nothing(region: ir.Region) -> bool:
    return all(op.name in ("tosa.const", "tosa.yield") for op in ir.walk(region))
