"""The descriptors from which a runner builds a launch, and `ttnn.generic_op`, which takes it."""

from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import ttnn

from ..failures import Refused
from .formats import tile_bytes
from .memory import GlobalSemaphore
from .paging import chip
from .patching import NotModelled, refuser, replace
from .tensor import Tensor

FABRIC = "a launch that uses fabric"
_OF_FABRIC = ("setup_fabric_connection", "setup_routing_plane_connection", "FabricNodeId")
# The last of these is given the tensors and the program of each launch.
receivers: list[Callable[[list[Tensor], Any], None]] = []


class _Descriptor(SimpleNamespace):
    backing: Tensor | None = None

    def set_buffer_from_cb(self, other: "_Descriptor") -> None:
        self.backing = other.backing


def _descriptor(*names: str, **attributes: Any) -> type:
    """A class that takes those fields by position too. ttnn's own cannot all be read back."""

    def initialise(self: _Descriptor, *values: Any, **fields: Any) -> None:
        if len(values) > len(names):
            raise NotModelled(f"a descriptor with fields given by position after {names[-1]}")
        vars(self).update(zip(names, values, strict=False), **fields)

    return type("Descriptor", (_Descriptor,), {"__init__": initialise, **attributes})


def _buffer_from_tensor(index: int, tensor: Tensor, address_offset: int = 0, **fields: Any) -> Any:
    if address_offset:
        raise NotModelled("a buffer that lives inside a tensor")
    size = tile_bytes(tensor.dtype, tensor.paging.tile)
    form = SimpleNamespace(buffer_index=index, data_format=tensor.dtype, page_size=size)
    return _Descriptor(format_descriptors=[form], backing=tensor, **fields)


def _accessor_arguments(tensor: Tensor) -> Any:
    return SimpleNamespace(get_compile_time_args=tensor.paging.accessor_words)


def _generic_op(io_tensors: list[Tensor], program_descriptor: Any) -> Tensor:
    if not receivers:
        raise NotModelled("ttnn.generic_op outside a tt-lang operation")
    if len(io_tensors) < 2:
        # For this, tt-lang's runner passes a lone output twice.
        raise Refused(f"ttnn.generic_op needs at least 2 tensors, and got {len(io_tensors)}")
    for kernel in getattr(program_descriptor, "kernels", ()):
        # As tt-metal's build does. For this, tt-lang's runner always gives 64.
        if 0 < len(getattr(kernel.config, "unpack_to_dest_mode", ())) < chip.buffers:
            raise Refused(f"unpack_to_dest_mode needs an entry for each of {chip.buffers} buffers")
    receivers[-1](list(io_tensors), program_descriptor)
    return io_tensors[-1]


def install() -> None:
    # ttnn's own looks for a chip.
    ttnn.Tile.get_tile_size = lambda tile, dtype: tile_bytes(dtype, tile.tile_shape)
    replace(
        {
            "KernelDescriptor": _descriptor(
                *("kernel_source", "source_type", "core_ranges", "compile_time_args"),
                SourceType=ttnn.KernelDescriptor.SourceType,
            ),
            "CBDescriptor": _descriptor("total_size", "core_ranges", "format_descriptors"),
            "CBFormatDescriptor": _descriptor("buffer_index", "data_format", "page_size", "tile"),
            "SemaphoreDescriptor": _descriptor("id", "core_type", "core_ranges", "initial_value"),
            "ProgramDescriptor": _descriptor("kernels", "semaphores", "cbs"),
            "TileDescriptor": lambda *tile: tile[0] if len(tile) == 1 else ttnn.Tile(tile[:2]),
            "tile_size": tile_bytes,
            "create_global_semaphore": GlobalSemaphore,
            "get_global_semaphore_address": lambda semaphore: semaphore.address,
            "TensorAccessorArgs": _accessor_arguments,
            "cb_descriptor_from_sharded_tensor": _buffer_from_tensor,
            "get_optimal_worker_cores_for_sharded_tensor": lambda tensor: [
                ttnn.CoreCoord(*node) for node in tensor.paging.nodes
            ],
            "generic_op": _generic_op,
            **dict.fromkeys(_OF_FABRIC, refuser(FABRIC)),
            "MeshProgramDescriptor": refuser(f"{FABRIC}, or a program for each device of a mesh"),
        }
    )
