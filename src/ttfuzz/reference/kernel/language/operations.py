"""The operators and functions of the language, and what the scalar ones compute."""

import operator
from collections.abc import Callable
from typing import Any

EXACT_UNARY = ("neg", "abs", "relu", "sign", "signbit", "square", "floor", "ceil", "trunc", "frac")
INEXACT_UNARY = (
    *("exp", "exp2", "expm1", "log", "sqrt", "rsqrt", "recip", "tanh", "sigmoid", "hardsigmoid"),
    *("softsign", "silu", "gelu", "sin", "cos", "tan", "asin", "acos", "atan"),
)
UNARY = EXACT_UNARY + INEXACT_UNARY
BINARY = ("add", "sub", "mul", "div", "max", "min", "eq", "ne", "gt", "lt")
REDUCTIONS = ("reduce_sum", "reduce_max")
MATMULS = ("matmul", "matmul_transposed")
# These change how a block's tiles are counted, and move none.
VIEWS = ("squeeze", "unsqueeze")
EXP_OPTIONS = ("approx", "scale", "skip_clamp_check", "iterations")
# These read their operands from buffers, never from registers.
BUFFER_FUNCTIONS = (*REDUCTIONS, *MATMULS, "broadcast", "transpose")
# What these give for integers is beyond doubt.
ON_INTEGERS = (
    *("add", "sub", "mul", "max", "min", "eq", "ne", "gt", "lt", "neg", "abs", "relu", "square"),
    *("fill", "broadcast", "transpose", *VIEWS),
)

# Up to tt-lang 1.1.1 these take two arguments, and the block at this position only lends its type.
TEMPLATE_POSITION = {"fill": 0, "broadcast": 1}
FUNCTIONS = (*UNARY, *BINARY, *BUFFER_FUNCTIONS, *VIEWS, "scale", "fill", "typecast")
MOVING = ("transpose", "broadcast", *VIEWS)

# What an operation can ask of the compiler, beside its options.
SETTINGS = ("fp32_dest_acc_en", "dst_full_sync_en")

# The function that each operator stands for between blocks.
BLOCK_OPERATORS = {
    "+": "add",
    "-": "sub",
    "*": "mul",
    "/": "div",
    "==": "eq",
    "!=": "ne",
    ">": "gt",
    "<": "lt",
    "@": "matmul",
}
FUNCTION_OF = BLOCK_OPERATORS | {"minus": "neg"}

COMPARISONS = ("==", "!=", "<", "<=", ">", ">=")

# Scalars mean what they mean in Python, which is also how the language's own simulator runs them.
SCALAR_OPERATORS: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "//": operator.floordiv,
    "%": operator.mod,
    "<<": operator.lshift,
    ">>": operator.rshift,
    "&": operator.and_,
    "|": operator.or_,
    "^": operator.xor,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "and": lambda left, right: bool(left and right),
    "or": lambda left, right: bool(left or right),
    "not": operator.not_,
    "minus": operator.neg,
    "~": operator.invert,
}


def crosses_zero(trips: range) -> bool:
    """Also the step that ends the loop may be the one to cross."""
    return len({trips.start < 0, trips.stop < 0, trips.start + len(trips) * trips.step < 0}) > 1
