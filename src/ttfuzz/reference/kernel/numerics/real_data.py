"""Bounds for a program's own data, which is seldom exact, as the simulator computes with it.

They follow each rounding of the sums that the source spells out, and so are far tighter than
those for a chip. The simulator rounds a product once for each tile, to nearest, and has no phases
of math fidelity. An element that depends on a NaN, an infinity or a number beyond 2^100 has no
finite bound, and is not compared.

A softmax starts from -inf, and masks with it. Such an element is *sunk*: it has no finite bound,
but is known to be no greater than its value. It loses to a maximum, and its exponential is zero.
"""

from collections.abc import Callable
from dataclasses import replace
from math import inf
from typing import NamedTuple

import torch
from torch import Tensor

from ttfuzz.reference.kernel.execution.terms import IN_L1, Term
from ttfuzz.reference.kernel.language.model import TILE
from ttfuzz.reference.kernel.numerics import arithmetic
from ttfuzz.reference.kernel.numerics.arithmetic import TF32_BITS, Arithmetic, Estimate
from ttfuzz.reference.kernel.numerics.precision import ROUNDED_BITS
from ttfuzz.reference.kernel.numerics.running_sums import Allowance, Range

# Numbers below the one may be flushed to zero, and sums of those above the other may overflow.
_TINY, _HUGE = 2.0**-100, 2.0**100
# What one term of a float32 sum may lose here and on the simulator, together.
_FLOAT32_STEP = 2.0**-23
# What a sum may lose in float32 if a compiler starts a matmul from its other term.
_FOLDED = 2.0**-16
_SUNK = -(2.0**64)
# What a result cannot exceed. It is worked out only if some element has no finite bound.
_Ceiling = Callable[[], Tensor] | None


def _are_tame(*blocks: Estimate) -> bool:
    return all(float(each.value.abs().add_(each.bound).max()) < -_SUNK for each in blocks)


def _as_tf32(block: Estimate) -> Estimate:
    cut = arithmetic.rounded(block.value, TF32_BITS, block.error)
    return _with_sunk(cut, _ceiling(block))


def _is_sunk(block: Estimate) -> Tensor:
    return (block.value <= _SUNK) & (block.bound == inf)


def _ceiling(block: Estimate) -> Tensor:
    return torch.where(_is_sunk(block), block.value, block.value + block.bound)


def _floor(block: Estimate) -> Tensor:
    return block.value - block.bound


def _product_ceiling(left: Estimate, right: Estimate) -> Tensor:
    """Finite only where one factor is negative and the other is surely positive."""
    ceilings = [
        torch.where((_ceiling(one) < 0) & (_floor(other) > 0), _ceiling(one) * _floor(other), inf)
        for one, other in ((left, right), (right, left))
    ]
    return torch.minimum(*ceilings)


def _without_sunk(block: Estimate) -> Estimate:
    return Estimate(block.value.masked_fill(_is_sunk(block), 0), block.bits, block.error)


def _with_sunk(block: Estimate, ceiling: Tensor) -> Estimate:
    """The ceiling is halved, which leaves room for any rounding."""
    sinks = (block.bound == inf) & (ceiling <= 2 * _SUNK)
    value = torch.where(sinks, ceiling.clamp(min=-_HUGE) / 2, block.value)
    return Estimate(value, block.bits, block.error, roundings=block.roundings)


class Units(NamedTuple):
    """What a kernel was compiled to, as far as that decides how it rounds."""

    has_wide_registers: bool
    uses_matrix_unit: bool = True
    adds_on_vector_unit: bool = True
    adds_in_l1: bool = False


class RealData(Arithmetic):
    def __init__(
        self, term: Term, bits: int, has_float32: bool, units: Units, allowance: Allowance
    ) -> None:
        self._allowance = allowance
        is_sum = term.function in ("add", "sub")
        self._is_in_l1 = is_sum and term.detail == IN_L1 and units.adds_in_l1
        # The matrix unit cuts only the operands of a float32 sum, and the packer not even those.
        is_wide_sum = is_sum and units.has_wide_registers and bits == TF32_BITS
        self._may_cut = is_wide_sum and not self._is_in_l1
        super().__init__(ROUNDED_BITS if is_wide_sum else bits)
        self.cuts_operands |= self._may_cut
        self._dtype, self._has_float32, self._units = term.dtype, has_float32, units
        # Only a float32 is ever truncated, which loses twice as much as rounding does.
        # A sum that is cut on its way in may be cut once more, on its way out of a hidden buffer.
        self._unit = 2.0 ** -(bits if self._may_cut else self.bits) * (
            2 if has_float32 else 1 + 2**-6
        )

    def _result(
        self, value: Tensor, error: Tensor | None, roundings: int = 1, ceiling: _Ceiling = None
    ) -> Estimate:
        """With one more rounding."""
        size = value.abs() if error is None else value.abs().add_(error)
        is_tame = float(size.max()) < _HUGE
        unknown = None if is_tame else ~(size < _HUGE)
        lost = size.mul_(self._unit).add_(_TINY)
        error = lost if error is None else lost.add_(error)
        if unknown is None:
            return Estimate(value, self.bits, error, roundings=roundings)
        value, error = value.masked_fill(unknown, 0), error.masked_fill_(unknown, inf)
        result = Estimate(value, self.bits, error, roundings=roundings)
        return _with_sunk(result, ceiling()) if ceiling else result

    def rounded(self, block: Estimate) -> Estimate:
        size = block.value.abs()
        least, most = map(float, torch.aminmax(size))
        if most < -_SUNK and (least >= _TINY or not (size < _TINY).logical_and_(size).any()):
            if block.is_raw and not self._has_float32:
                return Estimate(block.value, self.bits, block.error)
            return super().rounded(block)
        flushed = torch.where((size < _TINY) & (size != 0), _TINY, 0)
        result = arithmetic.rounded(block.value, self.bits, block.bound + flushed)
        return _with_sunk(result, _ceiling(block))

    def unary(self, function: str, operand: Estimate) -> Estimate:
        if function == "square":
            return self.binary("mul", operand, operand)
        if function not in ("exp", "exp2"):
            return super().unary(function, operand)
        # With no least argument, since a softmax masks with the likes of -1e9.
        power = torch.exp if function == "exp" else torch.exp2
        value = power(operand.value)
        error = None if operand.error is None else power(operand.value + operand.error) - value
        if error is not None and not float(error.max()) < inf:
            error.masked_fill_(_is_sunk(operand), 0)
        lost = 2 * arithmetic.ULP * value
        return self._result(value, lost if error is None else error + lost)

    def binary(
        self, function: str, left: Estimate, right: Estimate, in_buffers: tuple[bool, ...] = ()
    ) -> Estimate:
        match function:
            case "add" | "sub":
                return self._sum(left, right, 1 if function == "add" else -1, in_buffers)
            case "mul":
                error = arithmetic.product_error(left, right, torch.mul)
                return self._result(
                    left.value * right.value, error, ceiling=lambda: _product_ceiling(left, right)
                )
            case "max":
                top = super().binary(function, left, right)
                if top.error is None or float(top.error.max()) < inf:
                    return top
                error = top.error
                for loser, winner in ((left, right), (right, left)):
                    is_beaten = _is_sunk(loser) & (loser.value < _floor(winner))
                    error = torch.where(is_beaten, winner.bound, error)
                result = _without_sunk(Estimate(top.value, self.bits, error))
                return _with_sunk(result, torch.maximum(_ceiling(left), _ceiling(right)))
            case "min":
                return _without_sunk(super().binary(function, left, right))
            case "div":
                return self.binary("mul", left, self.unary("recip", right))
        return super().binary(function, left, right)

    def _sum(
        self, left: Estimate, right: Estimate, sign: int, in_buffers: tuple[bool, ...]
    ) -> Estimate:
        """A compiler may start a long sum from the other term, which shifts each partial sum."""
        if self._follows_rounding(left, right, in_buffers):
            return self._running_sum(left, right, sign, in_buffers)
        if self._may_cut:
            left, right = map(_as_tf32, (left, right))
        value = torch.add(left.value, right.value, alpha=sign)
        error, roundings = arithmetic.sum_of_errors(left, right), 1
        for own, other, is_stored in zip((left, right), (right, left), in_buffers, strict=True):
            if own.roundings > 1 and not is_stored:
                roundings += own.roundings - 1
                shift = other.value.abs().add_(other.bound).mul_((own.roundings - 1) * self._unit)
                error = shift if error is None else shift.add_(error)

        def ceiling() -> Tensor:
            return _ceiling(left) + (_ceiling(right) if sign > 0 else -_floor(right))

        return self._result(value, error, roundings, ceiling)

    def _follows_rounding(
        self, left: Estimate, right: Estimate, in_buffers: tuple[bool, ...]
    ) -> bool:
        """Not for the sum of two inputs, which may be huge, and whose one rounding is no loss."""
        pairs = zip((left, right), in_buffers, strict=True)
        return (
            (self._dtype == "bfloat16" or self._may_cut)
            and not (left.error is None and right.error is None)
            and all(is_stored or each.roundings == 1 for each, is_stored in pairs)
            and self._allowance.covers(left.value.numel())
            and _are_tame(left, right)
        )

    def _running_sum(
        self, left: Estimate, right: Estimate, sign: int, in_buffers: tuple[bool, ...]
    ) -> Estimate:
        ranges = [Range.of(left), Range.of(right)]
        if in_buffers == IN_L1 and not self._is_in_l1:
            in_buffers = (False, False)  # The sum may stay in a register.
        if self._dtype == "bfloat16":
            pairs = zip(ranges, in_buffers, strict=True)
            ranges = [each.in_bfloat16() if is_stored else each for each, is_stored in pairs]
        else:
            is_sure = all(in_buffers) and not self._units.adds_on_vector_unit
            ranges = [each.cut(is_sure) for each in ranges]
        total = ranges[0].plus(ranges[1], sign)
        if not all(in_buffers) and not self._is_in_l1:
            total = total.widened((left.value.abs() + right.value.abs()) * _FOLDED)
        if self._dtype == "bfloat16":
            return total.perhaps_rounded(self._has_float32).estimate(self.bits)
        return replace(total.estimate(self.bits), may_be_cut=True)

    def _over_tiles(self, parts: Tensor, error: Tensor) -> Estimate:
        """The sum of each `parts[:, i]`, in any order, rounded after each."""
        total, count = parts.sum(1), parts.shape[1]
        if count > 1:
            largest_partial_sum = (parts.abs().sum(1) + total.abs()) / 2
            error = error + ((1 + self._unit) ** (count - 1) - 1) * (largest_partial_sum + error)
        return self._result(total, error, count)

    def matmul(self, left: Estimate, right: Estimate) -> Estimate:
        a, b, depth = left.value, right.value, left.value.shape[-1]
        # The lengths of a row and a column bound the sum of the sizes of their products.
        rows = a.square().sum(-1, keepdim=True).add_(_TINY).sqrt_().mul_(depth * _FLOAT32_STEP)
        error = rows * b.square().sum(-2, keepdim=True).add_(_TINY).sqrt_()
        if (inherited := arithmetic.product_error(left, right, torch.matmul)) is not None:
            error += inherited
        if self._units.has_wide_registers or depth == TILE:
            return self._result(a @ b, error)
        strips = torch.unflatten(a, -1, (-1, TILE)).transpose(1, 2)
        return self._over_tiles(strips @ torch.unflatten(b, 1, (-1, TILE)), error)

    def reduce(self, function: str, operand: Estimate, dims: list[int]) -> Estimate:
        value, bound = operand.value, operand.bound
        if function == "reduce_max":
            top = value.amax(dims, keepdim=True)
            # An element that is far behind cannot spoil it, however large its own bound.
            is_beaten = _is_sunk(operand) & (top > _SUNK)
            above = (value - top + bound).masked_fill(is_beaten, 0).amax(dims, keepdim=True)
            result = _without_sunk(Estimate(top, self.bits, above))
            ceiling = _ceiling(operand).amax(dims, keepdim=True)
            return arithmetic.padded(_with_sunk(result, ceiling), dims)
        terms = value[0].numel() // value[0].sum(dims).numel()
        error = (bound + value.abs() * (terms * _FLOAT32_STEP)).sum(dims, keepdim=True)
        # One part for each tile along the dimensions that are summed.
        stack, height, width = value.shape
        if dims == [-1]:
            parts = value.reshape(stack, height, -1, TILE).sum(-1, keepdim=True).transpose(1, 2)
        elif dims == [-2]:
            parts = value.reshape(stack, -1, TILE, width).sum(2, keepdim=True)
        else:
            tiles = value.reshape(stack, height // TILE, TILE, -1, TILE)
            parts = tiles.sum((2, 4)).reshape(stack, -1, 1, 1)
        if self._units.has_wide_registers:
            parts = parts.sum(1, keepdim=True)
        return arithmetic.padded(self._over_tiles(parts, error), dims)
