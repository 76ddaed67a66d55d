"""Dealing a torch tensor out over a mesh, and putting its parts together again."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

import torch
import ttnn

from .patching import NotModelled, replace

# For each axis of the mesh, the tensor's dimension that is cut along it. None replicates.
Dims = Sequence[int | None]


class Mapper:
    def __init__(self, mesh: Any, dims: Dims, shape: Any = None) -> None:
        self._dims, self._shape = list(dims), list(mesh.shape if shape is None else shape)
        self.chips: int = mesh.get_num_devices()
        if math.prod(self._shape) != self.chips:
            raise NotModelled("a tensor that is mapped to only part of its mesh")
        if len(self._dims) != len(self._shape):
            raise RuntimeError(f"{len(self._dims)} placements cannot map to {self._shape} chips")

    def parts(self, whole: torch.Tensor) -> list[torch.Tensor]:
        """One for each chip, row by row, or only one if all chips get the same."""
        if all(dim is None or count == 1 for dim, count in zip(self._dims, self._shape)):  # noqa: B905
            return [whole]
        parts = [whole]
        for dim, count in zip(self._dims, self._shape, strict=True):
            parts = [each for part in parts for each in cut(part, dim, count)]
        return parts


def cut(whole: torch.Tensor, dim: int | None, count: int) -> Sequence[torch.Tensor]:
    if dim is None:
        return [whole] * count
    if whole.shape[dim] % count:
        raise NotModelled(f"unequal shards: {whole.shape[dim]} elements over {count} chips")
    return whole.chunk(count, dim)


class Composer:
    def __init__(self, mesh: Any, dims: Sequence[int], shape: Any = None) -> None:
        self._dims, self._shape = list(dims), list(mesh.shape if shape is None else shape)
        self.mesh_size, whole = mesh.get_num_devices(), list(mesh.shape)
        if len(self._dims) != len(self._shape) or math.prod(self._shape) > self.mesh_size:
            raise RuntimeError(f"dimensions {self._dims} cannot compose {self._shape} of {mesh}")
        # A shape that fits names a corner of the mesh, and any other its first chips.
        self._chips: Sequence[int] = range(math.prod(self._shape))
        if len(self._shape) == 2 and self._shape[0] <= whole[0] and self._shape[1] <= whole[1]:
            corner = itertools.product(*map(range, self._shape))
            self._chips = [row * whole[1] + column for row, column in corner]

    def whole(self, of_each_chip: Sequence[torch.Tensor]) -> torch.Tensor:
        parts = [of_each_chip[chip] for chip in self._chips]
        for dim, count in zip(self._dims[::-1], self._shape[::-1], strict=True):
            parts = [torch.cat(parts[at : at + count], dim) for at in range(0, len(parts), count)]
        return parts[0]


class _Config:
    """ttnn's own cannot be read back."""

    def __init__(self, *given: Any, mesh_shape_override: Any = None, **named: Any) -> None:
        shapes = [each for each in given if isinstance(each, ttnn.MeshShape)]
        self.shape = next(iter(shapes), mesh_shape_override)
        rest = [each for each in given if not isinstance(each, ttnn.MeshShape)]
        listed = named.get("placements", named.get("dims", next(iter(rest), None)))
        if not isinstance(listed, (list, tuple)):
            listed = [*rest, *map(named.get, ("row_dim", "col_dim")[len(rest) :])][:2]
        self.dims = [
            each if isinstance(each, int) else getattr(each, "dim", None) for each in listed
        ]


def _sharding(mesh_device: Any, dim: int, cluster_axis: int | None = None) -> Mapper:
    if cluster_axis is None:
        return Mapper(mesh_device, [dim], [mesh_device.get_num_devices()])
    return Mapper(mesh_device, [dim if axis == cluster_axis else None for axis in range(2)])


def install() -> None:
    replace(
        {
            **dict.fromkeys(("MeshMapperConfig", "MeshComposerConfig"), _Config),
            "CppTensorToMesh": Mapper,
            "CppMeshToTensor": Composer,
            "replicate_tensor_to_mesh_mapper": lambda mesh_device: Mapper(mesh_device, [None] * 2),
            "shard_tensor_to_mesh_mapper": _sharding,
            "create_mesh_mapper": lambda mesh_device, config: Mapper(
                mesh_device, config.dims, config.shape
            ),
            "concat_mesh_to_tensor_composer": lambda mesh_device, dim: Composer(
                mesh_device, [dim], [mesh_device.get_num_devices()]
            ),
            "create_mesh_composer": lambda mesh_device, config: Composer(
                mesh_device, config.dims, config.shape
            ),
        }
    )
