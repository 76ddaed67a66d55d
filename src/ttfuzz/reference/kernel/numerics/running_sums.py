"""One step of a running sum, rounded as the simulator rounds it.

To allow each step its worst error gives a sum of a thousand terms a bound wider than itself. But
rounding is monotonic, so it can be applied to both ends of the range that the sum lies in. The two
then mostly round alike, and the range stays as narrow as the terms' own.
"""

from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import Tensor

from ttfuzz.reference.kernel.numerics.arithmetic import Estimate

# The low bits of a float32 that each format lacks.
_BFLOAT16, _TF32 = 1 << 16, 1 << 13
_TINY = 2.0**-100
# For float32's own rounding, here and on the simulator.
_SLACK = 2.0**-22


def _towards_zero(values: Tensor, step: int) -> Tensor:
    return (values.view(torch.int32) & -step).view(torch.float32)


def _directed(values: Tensor, step: int, sign: int, lead: int) -> Tensor:
    """Up for a sign of 1, and down for -1, if the value is `lead` or more along the way."""
    words = values.view(torch.int32)
    # On the other side of zero, words count the other way.
    positive, negative = (step - lead, lead - 1)[::sign]
    offset = (words >> 31).bitwise_and_(negative - positive).add_(positive)
    return offset.add_(words).bitwise_and_(-step).view(torch.float32)


@dataclass
class Allowance:
    """This is several times as slow as the worst case, so a huge launch gets it only in part."""

    elements: int = 1 << 27

    def covers(self, elements: int) -> bool:
        self.elements -= elements
        return self.elements >= 0


class Range(NamedTuple):
    low: Tensor
    high: Tensor

    @classmethod
    def of(cls, block: Estimate) -> "Range":
        bound = block.bound
        error = block.value.abs().add_(bound).mul_(_SLACK).add_(bound).add_(_TINY)
        return cls(block.value, block.value).widened(error)

    def widened(self, error: Tensor) -> "Range":
        return Range(self.low - error, self.high + error)

    def estimate(self, bits: int) -> Estimate:
        middle, error = (self.low + self.high) / 2, (self.high - self.low).abs_() / 2
        return Estimate(middle, bits, middle.abs().add_(error).mul_(_SLACK).add_(error).add_(_TINY))

    def plus(self, other: "Range", sign: int) -> "Range":
        low, high = other if sign > 0 else (-other.high, -other.low)
        return Range(self.low + low, self.high + high)

    def _or(self, other: "Range") -> "Range":
        return Range(torch.minimum(self.low, other.low), torch.maximum(self.high, other.high))

    def cut(self, is_sure: bool, step: int = _TF32) -> "Range":
        """As the matrix unit takes a float32."""
        cut = Range(_towards_zero(self.low, step), _towards_zero(self.high, step))
        return cut if is_sure else self._or(cut)

    def in_bfloat16(self) -> "Range":
        """For a number that is known to be one."""
        return Range(_directed(self.low, _BFLOAT16, 1, 1), _directed(self.high, _BFLOAT16, -1, 1))

    def perhaps_rounded(self, may_truncate: bool) -> "Range":
        """To bfloat16, with ties going either way, unless it stays in a 32-bit register."""
        half = _BFLOAT16 // 2
        ends = _directed(self.low, _BFLOAT16, -1, half), _directed(self.high, _BFLOAT16, 1, half)
        return self.cut(False, _BFLOAT16 if may_truncate else _TF32)._or(Range(*ends))
