"""Tensors to and from the harness, which holds each as a row-major list of 32x32 tiles."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch

_TILE = 32


def load(scratch: Path, shapes: Sequence[Sequence[int]]) -> list[Any]:
    with np.load(scratch / "tensors.npz") as stored:
        tiled = [torch.from_numpy(array) for array in stored.values()]
    return [_untiled(tiles, shape) for tiles, shape in zip(tiled, shapes, strict=True)]


def store(scratch: Path, tensors: Sequence[Any]) -> None:
    np.savez(scratch / "tensors.npz", *(_tiled(tensor.float()).numpy() for tensor in tensors))


def _untiled(tiles: Any, shape: Sequence[int]) -> Any:
    *batch, rows, columns = shape
    down, across = math.ceil(rows / _TILE), math.ceil(columns / _TILE)
    padded = tiles.reshape(*batch, down, across, _TILE, _TILE).transpose(-3, -2)
    return padded.reshape(*batch, down * _TILE, across * _TILE)[..., :rows, :columns].contiguous()


def _tiled(tensor: Any) -> Any:
    rows, columns = tensor.shape[-2:]
    padded = torch.nn.functional.pad(tensor, (0, -columns % _TILE, 0, -rows % _TILE))
    by_tile = padded.reshape(-1, _TILE, padded.shape[-1] // _TILE, _TILE).transpose(1, 2)
    return by_tile.reshape(-1, _TILE, _TILE)
