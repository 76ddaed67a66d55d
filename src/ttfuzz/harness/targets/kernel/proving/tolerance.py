"""A tolerance in torch's terms that admits every result within the reference's error bounds."""

from dataclasses import dataclass
from math import ceil, floor, log10

import torch
from torch import Tensor

_RELATIVE = (0, 0.01, 0.02, 0.05, 0.1, 0.2, 0.5)
# A few elements near a pole or a step may need a tolerance that would hide any fault in the rest.
_USUAL_SHARE, _WORTH_EXCUSING = 0.9, 4


@dataclass(frozen=True)
class Tolerance:
    rtol: float = 0
    atol: float = 0
    # How many elements a right compiler may leave outside it.
    excused: int = 0


def tolerance(expected: Tensor, distance: Tensor) -> Tolerance:
    """`distance` is how far a right result may be from each element, which may be without limit."""
    size, distance = expected.abs().double(), distance.double()
    bounded = distance.isfinite()
    if not bounded.any():
        return Tolerance(excused=distance.numel())
    typical = float(size[bounded].median())

    def fitted(share: float) -> tuple[float, float, float]:
        fits = []
        for rtol in _RELATIVE:
            rest = (distance - rtol * size)[bounded]
            atol = _rounded_up(float(rest.kthvalue(ceil(share * len(rest))).values))
            fits.append((atol + rtol * typical, rtol, atol))
        return min(fits)

    for_all, for_most = fitted(1), fitted(_USUAL_SHARE)
    is_loose = for_all[0] > max(_WORTH_EXCUSING * for_most[0], typical / _WORTH_EXCUSING)
    _, rtol, atol = for_most if is_loose else for_all
    return Tolerance(rtol, atol, int(torch.count_nonzero(~(distance <= atol + rtol * size))))


def _rounded_up(number: float) -> float:
    """To one significant digit."""
    if number <= 0:
        return 0
    power = max(floor(log10(number)), -6)
    return float(f"{floor(number / 10**power) + 1}e{power}")
