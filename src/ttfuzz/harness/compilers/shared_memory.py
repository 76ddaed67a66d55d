"""The tensors of a launch, in the memory that the worker's `sharing.py` laid out."""

import math
import mmap
from collections.abc import Sequence

import numpy as np

from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Contents


def shared_tensors(
    descriptor: int, kernel: CompiledKernel, places: Sequence[int]
) -> list[Contents]:
    """A tensor that was passed twice is one array."""
    memory = mmap.mmap(descriptor, 0)
    arrays: dict[int, Contents] = {}
    for tensor, offset in zip(kernel.tensors, places, strict=True):
        shape = (tensor.tiles, *tensor.page_shape)
        dtype = "uint16" if tensor.dtype.startswith("bfloat") else tensor.dtype
        array = np.frombuffer(memory, dtype, math.prod(shape), offset).reshape(shape)
        arrays.setdefault(offset, array)
    return [arrays[offset] for offset in places]
