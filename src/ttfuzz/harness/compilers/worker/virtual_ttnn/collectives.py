"""ttnn's collectives, by their meaning. No fabric is modelled, and a sum is rounded once."""

from collections.abc import Callable, Sequence
from typing import Any

import torch
import ttnn

from .mapping import cut
from .patching import NotModelled, refuse_options
from .tensor import Tensor

Parts = Sequence[torch.Tensor]
# They choose routes, workers and scratch memory.
_HINTS = (
    *("link", "topology", "semaphore", "subdevice", "sub_core", "worker", "chunks", "buffers_per"),
    *("intermediate", "mesh_device", "use_", "compute_kernel_config"),
)
_OUTPUTS = ("output_tensor", "persistent_output_buffer", "persistent_output_tensor")


def _collective(
    name: str,
    tensor: Tensor,
    meaning: Callable[[Parts], Parts],
    cluster_axis: int | None = None,
    memory_config: Any = None,
    **options: Any,
) -> Tensor:
    """`meaning` maps the parts of the chips in one row, one column or the whole mesh."""
    output = next(filter(None, [options.pop(key, None) for key in _OUTPUTS]), None)
    refuse_options(f"ttnn.{name}", {k: v for k, v in options.items() if not _is_hint(k)})
    if not tensor.placed_on:
        raise RuntimeError(f"the tensor of ttnn.{name} must be on the device")
    chips = torch.arange(tensor.placed_on.get_num_devices()).view(*tensor.placed_on.shape)
    groups = {None: chips.view(1, -1), 0: chips.T, 1: chips}[cluster_axis].tolist()
    parts = tensor.read_each(chips.numel())
    for group in groups:
        for chip, part in zip(group, meaning([parts[chip] for chip in group]), strict=True):
            parts[chip] = part
    if output is None:
        if tensor.is_sharded() and not memory_config and parts[0].shape != tensor.paging.shape:
            raise NotModelled(f"the shards that ttnn.{name} chooses; give it a memory_config")
        output = tensor.but(shape=parts[0].shape, memory_config=memory_config)
    elif output.paging.shape != parts[0].shape:
        raise RuntimeError(f"ttnn.{name} gives {tuple(parts[0].shape)}, not {output.shape}")
    output.write_each(parts, output.write_result)
    return output


def _is_hint(option: str) -> bool:
    return any(word in option for word in _HINTS)


def _sum(parts: Parts) -> torch.Tensor:
    return torch.stack([*parts]).sum(
        0, dtype=torch.float32 if parts[0].is_floating_point() else torch.int64
    )


def _all_gather(input_tensor: Tensor, dim: int, **options: Any) -> Tensor:
    return _collective(
        "all_gather", input_tensor, lambda parts: [torch.cat([*parts], dim)] * len(parts), **options
    )


def _all_reduce(input_tensor: Tensor, *, math_op: Any = None, **options: Any) -> Tensor:
    if math_op not in (None, ttnn.ReduceType.Sum):
        raise NotModelled(f"ttnn.all_reduce with {math_op}")
    return _collective(
        "all_reduce", input_tensor, lambda parts: [_sum(parts)] * len(parts), **options
    )


def _reduce_scatter(input_tensor: Tensor, dim: int, **options: Any) -> Tensor:
    return _collective(
        "reduce_scatter", input_tensor, lambda parts: cut(_sum(parts), dim, len(parts)), **options
    )


def _mesh_partition(
    input_tensor: Tensor, dim: int, cluster_axis: int | None = None, **options: Any
) -> Tensor:
    def own_pieces(parts: Parts) -> Parts:
        return [cut(part, dim, len(parts))[place] for place, part in enumerate(parts)]

    return _collective("mesh_partition", input_tensor, own_pieces, cluster_axis, **options)


def _from_place(name: str, tensor: Tensor, place: int, **options: Any) -> Tensor:
    return _collective(name, tensor, lambda parts: [parts[place]] * len(parts), **options)


def _all_broadcast(input_tensor: Tensor, **options: Any) -> list[Tensor]:
    mesh, axis = input_tensor.device(), options.get("cluster_axis")
    count = mesh.get_num_devices() if axis is None else mesh.shape[axis]
    return [_from_place("all_broadcast", input_tensor, place, **options) for place in range(count)]


def _broadcast(input_tensor: Tensor, sender_coord: Any, **options: Any) -> Tensor:
    mesh, axis = input_tensor.device(), options.get("cluster_axis")
    if axis is not None and mesh.shape[1 - axis] > 1:
        raise NotModelled("ttnn.broadcast along one axis of a mesh that has two")
    place = mesh.get_device_id(sender_coord)
    return _from_place("broadcast", input_tensor, place, **options)


def _point_to_point(
    input_tensor: Tensor, sender_coord: Any, receiver_coord: Any, **options: Any
) -> Tensor:
    """The other chips' parts of the result stay as they were."""
    mesh = input_tensor.device()
    output: Tensor = options.pop("output_tensor", None) or ttnn.empty_like(input_tensor)
    results = output.read_each(mesh.get_num_devices())

    def sent(parts: Parts) -> Parts:
        results[mesh.get_device_id(receiver_coord)] = parts[mesh.get_device_id(sender_coord)]
        return results

    return _collective("point_to_point", input_tensor, sent, output_tensor=output, **options)


def _asynchronous(collective: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """These have many overloads, which only keywords tell apart."""

    def call(input_tensor: Tensor, *by_position: Any, **options: Any) -> Tensor:
        if len(by_position) > 1 or not all(isinstance(each, int) for each in by_position):
            raise NotModelled("an experimental collective with its arguments given by position")
        if buffers := options.pop("persistent_output_buffers", None):
            options["output_tensor"] = buffers[-1]
        return collective(input_tensor, *by_position, **options)

    return call


COLLECTIVES: dict[str, Callable[..., Any]] = {
    "all_gather": _all_gather,
    "all_reduce": _all_reduce,
    "reduce_scatter": _reduce_scatter,
    "mesh_partition": _mesh_partition,
    "all_broadcast": _all_broadcast,
    "broadcast": _broadcast,
    "point_to_point": _point_to_point,
    "experimental.all_gather_async": _asynchronous(_all_gather),
    "experimental.all_reduce_async": _asynchronous(_all_reduce),
    "experimental.reduce_scatter_minimal_async": _asynchronous(_reduce_scatter),
}
