"""The vector unit's functions, by the name of their call, and the init that each needs.

Transcendental functions are computed accurately, not by the chip's approximations.
"""

import math
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np

from ttfuzz.harness.simulator.numerics.formats import Array
from ttfuzz.harness.simulator.numerics.tiles import ZEROS

Function: TypeAlias = Callable[..., Array]


def _precise(function: Callable[..., Any]) -> Function:
    return lambda *tiles: function(*(t.astype(np.float64) for t in tiles)).astype(np.float32)


def _test(function: Callable[..., Any]) -> Function:
    return lambda *tiles: function(*tiles).astype(np.float32)


def _wrapping(function: Callable[..., Any]) -> Function:
    def on_high_bits(bits: int, *tiles: Array) -> Array:
        shift = np.uint32(32 - bits)
        words = function(*(tile.view(np.uint32) >> shift for tile in tiles)) << shift
        result: Array = words.view(np.float32)
        return result

    return on_high_bits


def _erfc(values: Any) -> Any:
    return np.fromiter(map(math.erfc, values.ravel().tolist()), np.float64).reshape(values.shape)


UNARY: dict[str, Function] = {
    "abs_tile": np.abs,
    "acos_tile": _precise(np.arccos),
    "asin_tile": _precise(np.arcsin),
    "atan_tile": _precise(np.arctan),
    "ceil_tile": np.ceil,
    "cos_tile": _precise(np.cos),
    "exp2_tile": _precise(np.exp2),
    "exp_tile": _precise(np.exp),
    "expm1_tile": _precise(np.expm1),
    "floor_tile": np.floor,
    "frac_tile": lambda x: x - np.trunc(x),
    "gelu_tile": _precise(lambda x: x * _erfc(-x / math.sqrt(2)) / 2),
    "hardsigmoid_tile": _precise(lambda x: np.clip(x / 6 + 0.5, 0, 1)),
    "log_tile": _precise(np.log),
    "negative_tile": np.negative,
    "recip_tile": np.reciprocal,
    "relu_tile": lambda x: np.maximum(x, ZEROS),
    "rsqrt_tile": _precise(lambda x: 1 / np.sqrt(x)),
    "sigmoid_tile": _precise(lambda x: 1 / (1 + np.exp(-x))),
    "sign_tile": np.sign,
    "signbit_tile": _test(np.signbit),
    "silu_tile": _precise(lambda x: x / (1 + np.exp(-x))),
    "sin_tile": _precise(np.sin),
    "softsign_tile": _precise(lambda x: x / (1 + np.abs(x))),
    "sqrt_tile": np.sqrt,
    "square_tile": np.square,
    "tan_tile": _precise(np.tan),
    "tanh_tile": _precise(np.tanh),
    "trunc_tile": np.trunc,
}
BINARY: dict[str, Function] = {
    "add_binary_tile": np.add,
    "sub_binary_tile": np.subtract,
    "mul_binary_tile": np.multiply,
    "div_binary_tile": np.divide,
    "binary_max_tile": np.maximum,
    "binary_min_tile": np.minimum,
    "eq_binary_tile": _test(np.equal),
    "ne_binary_tile": _test(np.not_equal),
    "gt_binary_tile": _test(np.greater),
    "lt_binary_tile": _test(np.less),
    "ge_binary_tile": _test(np.greater_equal),
    "le_binary_tile": _test(np.less_equal),
}
# The second operand is the bits of a float32.
WITH_SCALAR: dict[str, Function] = {
    "add_unary_tile": np.add,
    "sub_unary_tile": np.subtract,
    "mul_unary_tile": np.multiply,
}
# The first argument is the width of the integers.
INTEGER: dict[str, Function] = {
    "add_int_tile": _wrapping(np.add),
    "sub_int_tile": _wrapping(np.subtract),
    "mul_int_tile": _wrapping(np.multiply),
}

_ROWS, _COLUMNS = np.indices((32, 32))
# One iteration takes the even or the odd columns of four rows, in each face.
_ITERATION = _ROWS % 16 // 4 * 2 + _COLUMNS % 2
_LOWEST_EXPONENT = -88.5


def exponential(scale: np.float32, iterations: int, breaks_down: bool, tile: Array) -> Array:
    """The approximation breaks down on very negative inputs, unless they are clamped."""
    scaled = tile * scale
    result = UNARY["exp_tile"](scaled)
    if breaks_down:
        # tt-metal promises only that such a result is negative.
        result = np.where(scaled < _LOWEST_EXPONENT, np.float32(-1), result)
    return np.where(iterations > _ITERATION, result, tile)


INIT_OF = (
    {name: f"{name}_init" for name in (*UNARY, *BINARY, *INTEGER, "fill_tile", "typecast_tile")}
    | dict.fromkeys(("ceil_tile", "floor_tile", "frac_tile", "trunc_tile"), "rounding_op_tile_init")
    | dict.fromkeys(WITH_SCALAR, "binop_with_scalar_tile_init")
    | {"copy_dest_values": "copy_dest_values_init"}
)

# These store through ADDR_MOD_6, which must step two rows (ckernel_sfpu_binary_comp.h).
COMPARISONS = frozenset(f"{test}_binary_tile" for test in ("eq", "ne", "gt", "lt", "ge", "le"))
# The inits that set it so, which no other init undoes (llk_math_eltwise_binary_sfpu.h and
# llk_math_eltwise_unary_sfpu.h). One form of exp_tile_init does too.
STEPPING_INITS = frozenset(
    f"{call}_init"
    for call in (
        *COMPARISONS,
        *("binary_max_tile", "binary_min_tile", "mul_int_tile"),
        *("recip_tile", "signbit_tile", "typecast_tile"),
    )
)

# From ttnn 0.78, with a 32-bit DST, these run sqrt's init (ckernel_sfpu_trigonometry.h).
ROOT_INITS = frozenset({"asin_tile_init", "acos_tile_init"})

# These inits load nothing. The others load constants or macros, over those of the last one.
PLAIN_INITS = frozenset(
    {
        "abs_tile_init",
        "acos_tile_init",
        "add_binary_tile_init",
        "add_int_tile_init",
        "asin_tile_init",
        "binop_with_scalar_tile_init",
        "copy_dest_values_init",
        "fill_tile_init",
        "mul_binary_tile_init",
        "negative_tile_init",
        "relu_tile_init",
        "rounding_op_tile_init",
        "sign_tile_init",
        "square_tile_init",
        "sub_binary_tile_init",
        "sub_int_tile_init",
        *(INIT_OF[call] for call in COMPARISONS),
    }
)
