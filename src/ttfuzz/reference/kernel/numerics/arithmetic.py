"""The language's functions on torch, each with a bound on how far a chip may be from the result.

An element has a bound of 0, and is compared exactly, as long as every step to it is exact at the
kernel's precision. An element with no defined result has an infinite bound. Every array is a
stack of blocks of one shape.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from math import inf, pi

import torch
from torch import Tensor
from torch.nn import functional

from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.model import TILE

# The unit of the functions' own errors, which are no smaller in float32.
ULP = 2.0**-7
TF32_BITS = FORMATS["float32"].precision
# The matrix unit rounds once for each 16 terms and each of its four fidelity phases.
ROUNDINGS_PER_TILE = 8
# A lead by which one operand of a maximum or minimum wins, whatever the chip does to the other.
_DECISIVE_LEAD = 512
# The fast exponential draws straight lines between powers of two, which is up to 6.2% off. Without
# its clamp it breaks down a little below this argument.
_FAST_EXP_ERROR, _FAST_EXP_FLOOR = 0.08, -87


@dataclass(frozen=True, slots=True)
class Estimate:
    value: Tensor
    bits: int
    # None where every element is exact.
    error: Tensor | None = None
    # For a sum of many terms, the largest partial sum in any order, and how often it is rounded.
    # A compiler may fold a later addition into that sum.
    partial_sum: Tensor | None = None
    roundings: int = 1
    # Whether it is as a tensor holds it, with digits and special values that arithmetic would lose.
    is_raw: bool = False
    # Whether a hidden buffer may yet cut it to tf32. A second cut loses nothing, so the error
    # leaves that out for as long as the value only goes on to steps that cut it anyway.
    may_be_cut: bool = False

    @property
    def bound(self) -> Tensor:
        return torch.zeros_like(self.value) if self.error is None else self.error

    @property
    def largest_sum(self) -> Tensor:
        return self.value.abs() if self.partial_sum is None else self.partial_sum

    def with_any_cut(self) -> "Estimate":
        if not self.may_be_cut:
            return self
        return replace(rounded(self.value, TF32_BITS, self.error), bits=self.bits)

    def rearranged(self, move: Callable[[Tensor], Tensor]) -> "Estimate":
        error = None if self.error is None else move(self.error)
        return Estimate(move(self.value), self.bits, error, is_raw=self.is_raw)


def rounded(
    value: Tensor, bits: int, error: Tensor | None, scale: Tensor | None = None
) -> Estimate:
    """Add one rounding, relative to `scale`, wherever the value is not known to be exact."""
    cut = (value.view(torch.int32) & -(1 << 24 - bits)).view(torch.float32)
    if error is None and torch.equal(cut, value) and float(value.abs().max()) < 2.0**100:
        return Estimate(value, bits)
    error = torch.zeros_like(value) if error is None else error
    size = value.abs() if scale is None else scale
    # The chip truncates in places, and flushes tiny results to zero.
    lost = 2.0 ** (1 - bits) * (size + error) + 2.0**-100
    error = torch.where((cut != value) | (error != 0), error + lost, 0)
    unknown = ~(value.abs() + error < 2.0**100)
    return Estimate(value.masked_fill(unknown, 0), bits, error.masked_fill(unknown, inf))


def sum_of_errors(*estimates: Estimate) -> Tensor | None:
    errors = [estimate.error for estimate in estimates if estimate.error is not None]
    return sum(errors[1:], errors[0]) if errors else None


def _add(left: Estimate, right: Estimate, sign: int = 1) -> Estimate:
    value, error = torch.add(left.value, right.value, alpha=sign), sum_of_errors(left, right)
    partial_sum = left.largest_sum + right.largest_sum
    if left.partial_sum is None and right.partial_sum is None:
        # The adder rounds while it aligns its terms, so the error goes by them, not by the sum.
        return rounded(value, left.bits, error, partial_sum)
    whole = _is_integer(left.value) & _is_integer(right.value)
    total = Estimate(value, left.bits, error)
    return _long_sum(total, partial_sum, whole, left.roundings + right.roundings)


def _is_integer(value: Tensor) -> Tensor:
    return value == value.round()


def _long_sum(total: Estimate, partial_sum: Tensor, whole: Tensor, roundings: int) -> Estimate:
    value, bits, error = total.value, total.bits, total.error
    exact = whole & (partial_sum <= 2**bits)
    if error is None and bool(exact.all()):
        return Estimate(value, bits, None, partial_sum, roundings)
    error = torch.zeros_like(value) if error is None else error
    lost = roundings * 2.0**-bits * (partial_sum + error)
    result = rounded(value, bits, torch.where(exact & (error == 0), 0, error + lost))
    return Estimate(result.value, bits, result.error, partial_sum, roundings)


def product_error(
    left: Estimate, right: Estimate, times: Callable[[Tensor, Tensor], Tensor]
) -> Tensor | None:
    if left.error is None and right.error is None:
        return None
    right_size = right.value.abs() + right.bound
    return times(left.bound, right_size) + times(left.value.abs(), right.bound)


def _multiply(left: Estimate, right: Estimate) -> Estimate:
    result = rounded(left.value * right.value, left.bits, product_error(left, right, torch.mul))
    # The matrix unit adds up a product in phases, and rounds after each.
    return result if result.error is None else rounded(result.value, left.bits, result.error)


def padded(result: Estimate, dims: list[int]) -> Estimate:
    """A reduction's result lies in the first row, column or element of its tiles."""
    padding = (0, (TILE - 1) * (-1 in dims), 0, (TILE - 1) * (-2 in dims))
    error = functional.pad(result.bound, padding, value=inf)
    return Estimate(functional.pad(result.value, padding), result.bits, error)


def _compare(test: Callable[[Tensor, Tensor], Tensor], left: Estimate, right: Estimate) -> Estimate:
    value, error = test(left.value, right.value).to(left.value.dtype), sum_of_errors(left, right)
    if error is None:
        return Estimate(value, left.bits)
    close = (error > 0) & ~((left.value - right.value).abs() > 2 * error)
    return Estimate(value, left.bits, torch.zeros_like(value).masked_fill(close, inf))


def _extreme(pick: Callable[[Tensor, Tensor], Tensor], left: Estimate, right: Estimate) -> Estimate:
    value, error = pick(left.value, right.value), sum_of_errors(left, right)
    if error is not None:
        # A running maximum starts from the likes of -1e30, whose rounding would excuse anything.
        beaten = (left.value - right.value).abs() > 2 * error + _DECISIVE_LEAD
        winners = torch.where(value == left.value, left.bound, right.bound)
        error = torch.where(beaten, winners, error)
    return Estimate(value, left.bits, error)


@dataclass(frozen=True)
class _Curve:
    compute: Callable[[Tensor], Tensor]
    # The chip's approximation error, as a part of the result and as an amount.
    relative: float = 0.0
    absolute: float = 0.0
    # A bound on the slope, for a function that is not monotonic.
    slope: float | None = None
    # Given both ends of an argument's range, whether the chip's result is defined all over it.
    defined: Callable[[Tensor, Tensor], Tensor] | None = None


def _inside(limit: float) -> Callable[[Tensor, Tensor], Tensor]:
    return lambda low, high: (low >= -limit) & (high <= limit)


def _off_zero(low: Tensor, high: Tensor) -> Tensor:
    return (low > 0) | (high < 0)


def _between_poles(low: Tensor, high: Tensor) -> Tensor:
    margin = 1 / 16
    same_branch = ((low - margin) / pi).round() == ((high + margin) / pi).round()
    return same_branch & _inside(64)(low, high)


_CURVES = {
    "neg": _Curve(torch.neg, slope=1),
    "abs": _Curve(torch.abs, slope=1),
    "relu": _Curve(torch.relu, slope=1),
    # A zero may carry either sign, and the chip's functions see it.
    "sign": _Curve(torch.sign, defined=_off_zero),
    "signbit": _Curve(lambda x: (x < 0).to(x.dtype), defined=_off_zero),
    "floor": _Curve(torch.floor),
    "ceil": _Curve(torch.ceil),
    "trunc": _Curve(torch.trunc),
    "frac": _Curve(torch.frac, slope=1, defined=lambda low, high: low.trunc() == high.trunc()),
    "exp": _Curve(torch.exp, 2 * ULP, defined=_inside(64)),
    "exp2": _Curve(torch.exp2, 2 * ULP, defined=_inside(64)),
    "expm1": _Curve(torch.expm1, 2 * ULP, ULP, defined=_inside(64)),
    "log": _Curve(torch.log, 2 * ULP, ULP),
    "sqrt": _Curve(torch.sqrt, ULP),
    "rsqrt": _Curve(torch.rsqrt, ULP),
    "recip": _Curve(torch.reciprocal, ULP, defined=_off_zero),
    "tanh": _Curve(torch.tanh, 2 * ULP, ULP / 2),
    "sigmoid": _Curve(torch.sigmoid, 2 * ULP, ULP / 2),
    "hardsigmoid": _Curve(functional.hardsigmoid, ULP, ULP / 2),
    "softsign": _Curve(functional.softsign, 2 * ULP),
    "silu": _Curve(functional.silu, 2 * ULP, ULP / 2, slope=1.1),
    "gelu": _Curve(functional.gelu, 2 * ULP, 4 * ULP, slope=1.13),
    "sin": _Curve(torch.sin, ULP, ULP, slope=1, defined=_inside(64)),
    "cos": _Curve(torch.cos, ULP, ULP, slope=1, defined=_inside(64)),
    "tan": _Curve(torch.tan, 2 * ULP, ULP, defined=_between_poles),
    "asin": _Curve(torch.asin, 2 * ULP, ULP),
    "acos": _Curve(torch.acos, 2 * ULP, ULP),
    "atan": _Curve(torch.atan, 2 * ULP, ULP),
}


def packed(block: Estimate, shared_bits: int) -> Estimate:
    """As it may be in a format in which each 16 elements of a row share an exponent."""
    value, error = (part.reshape(-1, 16) for part in (block.value, block.bound))
    size = value.abs() + error

    def step(top: Tensor) -> Tensor:
        power = (top.view(torch.int32) & 0x7F800000).view(torch.float32)
        return power.clamp(min=2.0**-100) * 2.0 ** (1 - shared_bits)

    top = size.amax(1, keepdim=True)
    is_exact = (_is_integer(value / step(top)) & (error == 0)).all(1, keepdim=True)
    # The packer first rounds each to 7 bits, which may raise the exponent. It then rounds to the
    # group's step, or for fewer than 7 bits truncates.
    lost = ULP * size + step(top * (1 + 2 * ULP)) * (0.5 if shared_bits == 7 else 1)
    error = torch.where(is_exact, 0, error + lost)
    value = value.masked_fill(~(error < inf), 0)
    return Estimate(value.view(block.value.shape), block.bits, error.view(block.value.shape))


def on_integers(function: str, operands: Sequence[Estimate], limits: tuple[int, int]) -> Estimate:
    """Exact in float64. The language leaves an overflow's result open, so it is not compared."""
    compute = getattr(torch, {"max": "maximum", "min": "minimum"}.get(function, function))
    value = compute(*(operand.value for operand in operands)).double()
    unknown = (value < limits[0]) | (value > limits[1])
    for operand in operands:
        unknown |= operand.bound != 0
    if not unknown.any():
        return Estimate(value, operands[0].bits)
    error = torch.zeros_like(value).masked_fill(unknown, inf)
    return Estimate(value.masked_fill(unknown, 0), operands[0].bits, error)


class Arithmetic:
    """For ttfuzz's own inputs, on any backend."""

    def __init__(self, bits: int) -> None:
        self.bits, self.cuts_operands = bits, bits <= TF32_BITS

    def rounded(self, block: Estimate) -> Estimate:
        return rounded(block.value, self.bits, block.error)

    def unary(self, function: str, operand: Estimate) -> Estimate:
        if function == "square":
            return _multiply(operand, operand)
        curve = _CURVES[function]
        value = curve.compute(operand.value)
        if operand.error is None and not curve.relative and function not in ("sign", "signbit"):
            return Estimate(value, operand.bits)
        low, high = operand.value - operand.bound, operand.value + operand.bound
        if curve.slope is None:
            error = torch.maximum(*((curve.compute(end) - value).abs() for end in (low, high)))
        else:
            error = curve.slope * operand.bound
        if curve.relative:
            error = error + curve.relative * (value.abs() + error) + curve.absolute + 2.0**-100
        defined = high < inf
        if curve.defined:
            defined &= curve.defined(low, high)
        return rounded(value, operand.bits, error.masked_fill(~defined, inf))

    def binary(
        self, function: str, left: Estimate, right: Estimate, in_buffers: tuple[bool, ...] = ()
    ) -> Estimate:
        match function:
            case "add" | "sub":
                return _add(left, right, 1 if function == "add" else -1)
            case "mul":
                return _multiply(left, right)
            case "div":
                return _multiply(left, self.unary("recip", right))
            case "max" | "min":
                return _extreme(torch.maximum if function == "max" else torch.minimum, left, right)
        return _compare(getattr(torch, function), left, right)

    def exponential(
        self, operand: Estimate, scale: float, approximate: bool, is_unclamped: bool
    ) -> Estimate:
        if scale != 1:
            factor = torch.tensor([[scale]], dtype=torch.float64).float()
            # The chip may take the scale cut to bfloat16, whatever the kernel's precision.
            cut = rounded(factor, 8, None)
            operand = self.binary("mul", operand, Estimate(cut.value, self.bits, cut.error))
        result = self.unary("exp", operand)
        if not approximate:
            return result
        error = result.bound + _FAST_EXP_ERROR * (result.value + result.bound) + 2.0**-100
        if is_unclamped:
            error = error.masked_fill(~(operand.value - operand.bound > _FAST_EXP_FLOOR), inf)
        return Estimate(result.value, self.bits, error)

    def matmul(self, left: Estimate, right: Estimate) -> Estimate:
        value = left.value @ right.value
        partial_sum = (left.value.abs() @ right.value.abs() + value.abs()) / 2
        whole_rows = _is_integer(left.value).all(-1, keepdim=True)
        whole = whole_rows & _is_integer(right.value).all(-2, keepdim=True)
        roundings = ROUNDINGS_PER_TILE * left.value.shape[-1] // TILE
        total = Estimate(value, left.bits, product_error(left, right, torch.matmul))
        return _long_sum(total, partial_sum, whole, roundings)

    def reduce(self, function: str, operand: Estimate, dims: list[int]) -> Estimate:
        if function == "reduce_max":
            return padded(operand.rearranged(lambda part: part.amax(dims, keepdim=True)), dims)
        value, total = operand.value, operand.rearranged(lambda part: part.sum(dims, keepdim=True))
        size = value.abs().sum(dims, keepdim=True)
        if len(dims) == 2:
            # Strips of 16 are summed first, along either axis.
            strips = [part.reshape(len(value), -1, 16) for part in (value, value.mT)]
            sizes = [s.sum(2).abs().sum(1) + s.abs().sum(2).amax(1) for s in strips]
            size = torch.maximum(*sizes).reshape(-1, 1, 1)
        whole = _is_integer(value).all(tuple(dims), keepdim=True)
        roundings = ROUNDINGS_PER_TILE * value.numel() // total.value.numel() // TILE ** len(dims)
        partial_sum = (size + total.value.abs()) / 2
        return padded(_long_sum(total, partial_sum, whole, roundings * len(dims)), dims)
