"""The language's functions on integers, which are exact. float64 holds them."""

from collections.abc import Sequence
from math import inf

import torch

from ttfuzz.reference.kernel.numerics.arithmetic import Estimate

_TORCH_NAMES = {"max": "maximum", "min": "minimum"}


def apply(function: str, operands: Sequence[Estimate], limits: tuple[int, int]) -> Estimate:
    """The language does not say whether an overflow wraps or saturates, so it is not compared."""
    compute = getattr(torch, _TORCH_NAMES.get(function, function))
    value = compute(*(operand.value for operand in operands)).double()
    unknown = (value < limits[0]) | (value > limits[1])
    for operand in operands:
        unknown |= operand.bound != 0
    if not unknown.any():
        return Estimate(value, operands[0].bits)
    error = torch.zeros_like(value).masked_fill(unknown, inf)
    return Estimate(value.masked_fill(unknown, 0), operands[0].bits, error)
