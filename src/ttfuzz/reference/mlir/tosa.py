"""What a TOSA function means: which ones are valid, and what those compute.

The specification wants every region of `cond_if` and `while_loop` isolated from above: it may use
only its own arguments and results.
"""

import random
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, lru_cache
from itertools import permutations
from math import prod
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ttfuzz.reference.mlir import ir, reader
from ttfuzz.reference.mlir.ir import Block, Function, Op, Undefined, Unsupported, Value, types

Tensor: TypeAlias = NDArray[Any]
Shape: TypeAlias = tuple[int, ...]

IF, WHILE = "tosa.cond_if", "tosa.while_loop"
REGION_NAMES = {IF: ("then", "else"), WHILE: ("cond", "body")}
# Integers are held in 64 bits so that an overflow, which TOSA leaves unpredictable, can be seen.
INTEGER_BITS = {"i8": 8, "i16": 16, "i32": 32}
DTYPES: dict[str, Any] = {"i1": np.bool_, "f32": np.float32} | dict.fromkeys(INTEGER_BITS, np.int64)
MAX_ELEMENTS = 4096
_MAX_STEPS = 5000
_INPUT_TRIES = 8


class Elementwise(NamedTuple):
    arity: int
    elements: tuple[str, ...]
    compute: Callable[..., Any]
    is_comparison: bool = False


def _quotient(dividend: Tensor, divisor: Tensor) -> Tensor:
    if not divisor.all():
        raise Undefined("a division by zero")
    return np.asarray(np.trunc(dividend / divisor))


_NUMBERS, _INTEGERS = ("i32", "f32"), tuple(INTEGER_BITS)
ELEMENTWISE = {
    "add": Elementwise(2, _NUMBERS, np.add),
    "sub": Elementwise(2, _NUMBERS, np.subtract),
    "intdiv": Elementwise(2, ("i32",), _quotient),
    "maximum": Elementwise(2, _NUMBERS, np.maximum),
    "minimum": Elementwise(2, _NUMBERS, np.minimum),
    "abs": Elementwise(1, _NUMBERS, np.abs),
    "floor": Elementwise(1, ("f32",), np.floor),
    "ceil": Elementwise(1, ("f32",), np.ceil),
    "bitwise_and": Elementwise(2, _INTEGERS, np.bitwise_and),
    "bitwise_or": Elementwise(2, _INTEGERS, np.bitwise_or),
    "bitwise_xor": Elementwise(2, _INTEGERS, np.bitwise_xor),
    "bitwise_not": Elementwise(1, _INTEGERS, np.invert),
    "logical_and": Elementwise(2, ("i1",), np.logical_and),
    "logical_or": Elementwise(2, ("i1",), np.logical_or),
    "logical_xor": Elementwise(2, ("i1",), np.logical_xor),
    "logical_not": Elementwise(1, ("i1",), np.logical_not),
    "equal": Elementwise(2, _NUMBERS, np.equal, is_comparison=True),
    "greater": Elementwise(2, _NUMBERS, np.greater, is_comparison=True),
    "greater_equal": Elementwise(2, _NUMBERS, np.greater_equal, is_comparison=True),
    "identity": Elementwise(1, tuple(DTYPES), np.asarray),
}
CASTS = tuple(pair for pair in permutations(DTYPES, 2) if {*pair} != {"i1", "f32"})


def tensor_type(shape: Shape, element: str) -> str:
    return f"tensor<{''.join(f'{extent}x' for extent in shape)}{element}>"


@cache
def parts(type_: str) -> tuple[Shape, str]:
    match = re.fullmatch(r"tensor<((?:[1-9]\d*x)*)(\w+)>", type_)
    if not match or match[2] not in DTYPES:
        raise Unsupported(f"the type {type_}")
    shape = tuple(int(extent) for extent in match[1].split("x")[:-1])
    if prod(shape) > MAX_ELEMENTS:
        raise Unsupported(f"a tensor of more than {MAX_ELEMENTS} elements")
    return shape, match[2]


def constant(result: Value, tensor: Tensor) -> Op:
    text = f"dense<{str(tensor.tolist()).lower()}> : {result.type}"
    return Op("tosa.const", (result,), attributes=ir.attributes(values=reader.canonical(text)))


def filled(result: Value, number: int) -> Op:
    shape, element = parts(result.type)
    return constant(result, np.full(shape, number, DTYPES[element]))


class Capture(NamedTuple):
    """A use, inside a region of `owner`, of a value from outside it."""

    owner: Op
    region: str
    user: Op
    value: Value


def captures(function: Function) -> list[Capture]:
    found = []
    for owner in function.all_ops:
        for name, region in zip(REGION_NAMES.get(owner.name, ()), owner.regions, strict=False):
            own = ir.defined(region)
            for user in ir.walk(region):
                found += [Capture(owner, name, user, v) for v in user.operands if v not in own]
    return found


def without_captures(function: Function) -> Function:
    """The isolated twin: a constant stands in for each captured value."""
    values = ir.Values(function)
    while found := captures(function):
        _, _, user, captured = found[0]
        local = values.new(captured.type)
        operands = tuple(local if value == captured else value for value in user.operands)
        function = ir.replaced(function, user, filled(local, 0), replace(user, operands=operands))
    return ir.renumber(function)


def check_types(function: Function) -> None:
    """Returns only if the operations are ones that we know, typed as the base profiles allow."""
    for value in sorted(ir.defined(function.body)):
        parts(value.type)
    if len(function.body) != 1:
        raise Unsupported("a function of several blocks")
    for op in function.all_ops:
        if not _is_well_typed(op):
            raise Unsupported(f"{op.name} on ({', '.join(types(op.operands))})")


def _is_well_typed(op: Op) -> bool:
    name = op.name.removeprefix("tosa.")
    if op.name in REGION_NAMES:
        if not _regions_match(op):
            raise ir.Invalid(f"line {op.line}: the regions of {op.name} do not match its types")
        return True
    if op.name in ("tosa.yield", "func.return"):
        return True
    if op.name == "tosa.const":
        return len(op.results) == 1 and op.attribute("values").endswith(op.results[0].type)
    if name not in (*ELEMENTWISE, "select", "cast", "mul") or len(op.results) != 1:
        raise Unsupported(op.name)
    if op.attributes:
        raise Unsupported(f"{op.name} with {op.attributes[0][0]}")
    shape, element = parts(op.results[0].type)
    shapes = [parts(value.type)[0] for value in op.operands[: 2 if name == "mul" else None]]
    elements = tuple(parts(value.type)[1] for value in op.operands)
    if not shapes or any(len(other) != len(shape) for other in shapes):
        return False
    if any({*extents, 1} != {n, 1} for n, *extents in zip(shape, *shapes, strict=True)):
        return False
    if name == "select":
        return elements == ("i1", element, element)
    if name == "cast":
        return (*elements, element) in CASTS
    if name == "mul":
        return elements == (element, element, "i8") and element in _NUMBERS
    rule = ELEMENTWISE[name]
    expected = "i1" if rule.is_comparison else elements[0]
    alike = elements == elements[:1] * rule.arity
    return alike and elements[0] in rule.elements and element == expected


def _regions_match(op: Op) -> bool:
    if [len(region) for region in op.regions] != [1, 1]:
        return False
    (first,), (second,) = op.regions
    if op.name == IF:
        condition, inputs, ends = op.operands[:1], op.operands[1:], [first, second]
    else:
        condition, inputs, ends = first.ops[-1].operands, op.operands, [second]
    return (
        [(prod(shape), element) for shape, element in map(parts, types(condition))] == [(1, "i1")]
        and types(first.arguments) == types(second.arguments) == types(inputs)
        and all(types(block.ops[-1].operands) == types(op.results) for block in ends)
        and (op.name == IF or types(inputs) == types(op.results))
    )


def evaluate(
    function: Function, inputs: Sequence[Tensor], max_trips: int = _MAX_STEPS
) -> list[Tensor]:
    """The results of a well-typed function. Raises Undefined on overflow or an endless loop."""
    values: dict[Value, Tensor] = {}
    steps = 0

    def run(block: Block, arguments: Sequence[Tensor]) -> list[Tensor]:
        nonlocal steps
        steps += len(block.ops)
        if steps > _MAX_STEPS:
            raise Undefined("it does not end")
        values.update(zip(block.arguments, arguments, strict=True))
        for op in block.ops[:-1]:
            tensors = [values[value] for value in op.operands]
            if op.name == IF:
                tensors = run(op.regions[0 if tensors[0].item() else 1][0], tensors[1:])
            elif op.name == WHILE:
                trips = 0
                while run(op.regions[0][0], tensors)[0].item():
                    if (trips := trips + 1) > max_trips:
                        raise Undefined("a loop does not end")
                    tensors = run(op.regions[1][0], tensors)
            else:
                tensors = [_compute(op, tensors)]
            values.update(zip(op.results, tensors, strict=True))
        return [values[value] for value in block.ops[-1].operands]

    with np.errstate(all="ignore"):
        return run(function.body[0], inputs)


def _compute(op: Op, operands: Sequence[Tensor]) -> Tensor:
    name, (shape, element) = op.name.removeprefix("tosa."), parts(op.results[0].type)
    if name == "const":
        result = np.reshape(reader.dense_elements(op.attribute("values")), shape)
    elif name == "select":
        result = np.where(*operands)
    elif name == "cast":
        result = _cast(operands[0], element)
    elif name == "mul":
        if operands[2].any():
            raise Unsupported("tosa.mul with a shift")
        result = operands[0] * operands[1]
    else:
        result = ELEMENTWISE[name].compute(*operands)
    if element != "i1" and not np.abs(result).max() < 2**31:
        raise Undefined("a value leaves the range of 32-bit integers")
    return np.broadcast_to(result, shape).astype(DTYPES[element])


def _cast(tensor: Tensor, element: str) -> Tensor:
    """Floats round to the nearest even integer and saturate. Integers lose their high bits."""
    if element not in INTEGER_BITS:
        return tensor
    half = 1 << INTEGER_BITS[element] - 1
    if tensor.dtype == np.float32:
        return np.asarray(np.clip(np.rint(tensor).astype(np.float64), -half, half - 1))
    return np.asarray((tensor.astype(np.int64) + half) % (2 * half) - half)


class Example(NamedTuple):
    inputs: list[Tensor]
    results: list[Tensor]


def draw_tensor(type_: str, integer: Callable[[int, int], int]) -> Tensor:
    """Small integers, or quarters, so that float results are exact."""
    shape, element = parts(type_)
    low, high = (0, 1) if element == "i1" else (-9, 9)
    numbers = np.reshape([integer(low, high) for _ in range(prod(shape))], shape)
    return np.asarray(numbers / 4 if element == "f32" else numbers, DTYPES[element])


@lru_cache(maxsize=64)
def examples(
    function: Function, max_trips: int = _MAX_STEPS, wanted: int = 2
) -> tuple[Example, ...]:
    """Runs with defined results, whose boolean inputs are opposite where they can be."""
    found: list[Example] = []
    stream = random.Random(0).random
    for _ in range(_INPUT_TRIES if function.arguments else 1):
        inputs = [
            draw_tensor(value.type, lambda low, high: low + int(stream() * (high - low + 1)))
            for value in function.arguments
        ]
        if found:
            pairs = zip(found[0].inputs, inputs, strict=True)
            inputs = [np.asarray(~old) if old.dtype == np.bool_ else new for old, new in pairs]
        with suppress(Undefined):
            found.append(Example(inputs, evaluate(function, inputs, max_trips)))
        if len(found) == wanted:
            break
    return tuple(found)
