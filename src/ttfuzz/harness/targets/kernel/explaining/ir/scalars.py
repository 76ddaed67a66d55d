"""The operations on integers and on single elements."""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np

from ttfuzz.harness.compilers.dumps import Operation
from ttfuzz.harness.simulator.numerics.formats import round_bf16_even, truncate_bf16
from ttfuzz.harness.targets.kernel.explaining.ir import syntax
from ttfuzz.harness.targets.kernel.explaining.ir.rules import UnsureError

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.shli": operator.lshift,
    "arith.shrsi": operator.rshift,
    "arith.floordivsi": operator.floordiv,
    "arith.divsi": lambda a, b: int(a / b),
    "arith.remsi": lambda a, b: int(math.fmod(a, b)),
    "arith.minsi": min,
    "arith.maxsi": max,
    "arith.select": lambda condition, chosen, other: chosen if condition else other,
    "arith.index_cast": int,
    "arith.extui": int,
    "arith.extf": float,
    "emitc.logical_not": operator.not_,
}
# In the order of arith.cmpi's signed predicates, and of arith.cmpf's ordered ones from 1 on.
_INTEGER_TESTS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
_FLOAT_TESTS = (operator.eq, operator.gt, operator.ge, operator.lt, operator.le, operator.ne)


def evaluate(op: Operation, operands: list[Any]) -> Any:
    match op.name:
        case "arith.constant":
            value = syntax.constant(op)
            return _narrowed(value, round_bf16_even) if op.types == ("bf16",) else value
        case "arith.truncf":
            return _narrowed(operands[0], truncate_bf16)
        case "arith.cmpi":
            return _INTEGER_TESTS[syntax.attribute(op, "predicate")](*operands)
        case "arith.cmpf" if not any(map(math.isnan, operands)):
            return _FLOAT_TESTS[syntax.attribute(op, "predicate") - 1](*operands)
        case name if name in _FUNCTIONS:
            return _FUNCTIONS[name](*operands)
    raise UnsureError(op.name)


def _narrowed(value: float, rounding: Callable[[Any], Any]) -> float:
    return float(rounding(np.full((32, 32), value, np.float32))[0, 0])
