"""What memory holds that nothing has written: values that no right result has by chance."""

import itertools
import math
from collections.abc import Sequence

import torch

# A prime, so that neither rows nor tiles repeat.
_PERIOD = 8191
_NAN_EVERY = 61
# No two tensors hold the same, and each run of a program sees what the last one did.
seeds = itertools.count(1)


def leftovers(shape: Sequence[int], dtype: torch.dtype, seed: int, nans: bool) -> torch.Tensor:
    """Large, of either sign and never zero. The NaNs show even in a product with zero."""
    generator = torch.Generator().manual_seed(seed)
    if dtype.is_floating_point:
        sizes = torch.randint(1 << 14, 1 << 20, (_PERIOD,), generator=generator)
        values = (sizes * (sizes % 2 * 2 - 1)).float()
        if nans:
            values[_NAN_EVERY::_NAN_EVERY] = math.nan
    else:
        most = torch.iinfo(dtype).max
        values = torch.randint(most // 2, most, (_PERIOD,), generator=generator)
    count = math.prod(shape)
    return values.to(dtype).repeat(count // _PERIOD + 1)[:count].reshape(tuple(shape))
