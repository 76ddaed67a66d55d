"""Making tensors, and moving them between the host, the device, layouts and formats."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import ttnn

from .formats import held_as, is_block_float
from .patching import NotModelled, refuse_options, replace
from .spreading import on_each_chip
from .tensor import PublicTensor, Tensor

# Apart from the program's own stream, which a real device does not draw from.
_random = torch.Generator().manual_seed(0)


def _form_of(spec: Any) -> dict[str, Any]:
    return {name: getattr(spec, name) for name in ("dtype", "layout", "memory_config", "tile")}


def from_torch(
    tensor: Any,
    dtype: Any = None,
    *,
    spec: Any = None,
    preserve_nan_values: bool = False,
    enable_bfloat_opt: bool = False,
    col_tilize: bool = False,
    **form: Any,
) -> Any:
    if tensor is None:
        return None
    if col_tilize:
        raise NotModelled("the argument col_tilize of ttnn.from_torch")
    if isinstance(tensor, np.ndarray):
        tensor = torch.from_numpy(tensor)
    return Tensor.of(tensor, **{"dtype": dtype} | form | (_form_of(spec) if spec else {}))


def _as_tensor(
    tensor: Any,
    dtype: Any = None,
    *,
    cache_file_name: Any = None,
    preprocess: Any = None,
    **form: Any,
) -> Any:
    return from_torch(preprocess(tensor) if preprocess else tensor, dtype, **form)


def _to_torch(
    tensor: Tensor,
    dtype: Any = None,
    *,
    torch_rank: Any = None,
    device: Any = None,
    mesh_composer: Any = None,
    **options: Any,
) -> torch.Tensor:
    refuse_options("ttnn.to_torch", options)
    values = tensor.to_torch(mesh_composer)
    if torch_rank is not None and torch_rank < values.dim():
        values = values.view(values.shape[values.dim() - torch_rank :])
    return values.to(dtype or values.dtype)


def _allocate(shape: Any, *form: Any, **options: Any) -> Tensor:
    if isinstance(shape, ttnn.TensorSpec):
        return Tensor(shape.shape, device=[*form, *options.values()][0], **_form_of(shape))
    if "mesh_device" in options:
        options["device"] = options.pop("mesh_device")
    return Tensor(shape, *form, **options)


def _unwritten(make: Callable[..., Tensor], /, *arguments: Any, **options: Any) -> Tensor:
    tensor = make(*arguments, **options)
    tensor.buffer.leave_unwritten()
    return tensor


def _filled(tensor: Tensor, value: float) -> Tensor:
    wide = torch.float32 if held_as(tensor.dtype).is_floating_point else torch.int64
    tensor.write(torch.full(tensor.paging.shape, value, dtype=wide))
    return tensor


def _full(shape: Any, fill_value: float, *form: Any, **options: Any) -> Tensor:
    return _filled(Tensor(shape, *form, **options), fill_value)


def _zeros_like(tensor: Tensor, *form: Any, **options: Any) -> Tensor:
    names = ("dtype", "layout", "device", "memory_config")
    return tensor.but(**dict(zip(names, form, strict=False)), **options)


def _full_like(tensor: Tensor, fill_value: float, *form: Any, **options: Any) -> Tensor:
    return _filled(_zeros_like(tensor, *form, **options), fill_value)


def _arange(*bounds: int, dtype: Any = None, **form: Any) -> Any:
    named = [form.pop(name) for name in ("start", "end", "step") if name in form]
    return Tensor.of(torch.arange(*bounds, *named), dtype or ttnn.bfloat16, **form)


def _drawn(
    draw: Callable[..., torch.Tensor],
    shape: Any,
    device: Any = None,
    *,
    low: float = 0.0,
    high: float = 1.0,
    seed: int | None = None,
    **form: Any,
) -> Tensor:
    tensor = Tensor(shape, device=device, **{"layout": ttnn.TILE_LAYOUT} | form)
    if not held_as(tensor.dtype).is_floating_point:
        raise NotModelled("random tensors of integers")
    generator = torch.Generator().manual_seed(seed) if seed else _random
    # Drawn in the format itself, since rounding would reach the end of the range.
    values = draw(tensor.paging.shape, generator=generator, dtype=held_as(tensor.dtype))
    tensor.write(values * (high - low) + low)
    return tensor


def _to_device(tensor: Tensor, device: Any, memory_config: Any = None, **options: Any) -> Tensor:
    if tensor.placed_on:
        return tensor
    return tensor.copy_into(tensor.but(device=device, memory_config=memory_config, **options))


@on_each_chip
def _converted(tensor: Tensor, output_tensor: Tensor | None = None, **changes: Any) -> Tensor:
    for hint in ("sub_core_grids", "use_multicore", "compute_kernel_config", "use_pack_untilize"):
        changes.pop(hint, None)
    if changes.get("layout") == ttnn.ROW_MAJOR_LAYOUT and is_block_float(tensor.dtype):
        changes["dtype"] = changes.get("dtype") or ttnn.bfloat16
    if padding := changes.pop("pad_value", None):
        result = tensor.but(**changes)
        result.write(tensor.read(), padding)
        return result
    return tensor.copy_into(output_tensor or tensor.but(**changes))


def _to_memory_config(
    tensor: Tensor, memory_config: Any, dtype: Any = None, output_tensor: Tensor | None = None
) -> Tensor:
    if (memory_config, dtype or tensor.dtype) == (tensor.memory_config(), tensor.dtype):
        return tensor.copy_into(output_tensor) if output_tensor else tensor
    return _converted(tensor, output_tensor, memory_config=memory_config, dtype=dtype)


def _to_layout(
    tensor: Tensor, layout: Any, dtype: Any = None, memory_config: Any = None, **options: Any
) -> Tensor:
    if layout == tensor.layout:
        return tensor
    return _converted(tensor, layout=layout, dtype=dtype, memory_config=memory_config, **options)


def _typecast(input_tensor: Tensor, *dtypes: Any, **options: Any) -> Tensor:
    dtype = dtypes[-1] if dtypes else options.pop("dtype")
    layout = ttnn.TILE_LAYOUT if is_block_float(dtype) else None
    return _converted(input_tensor, dtype=dtype, layout=layout, **options)


def _to_interleaved(tensor: Tensor, memory_config: Any = None, output_dtype: Any = None) -> Tensor:
    return _to_memory_config(tensor, memory_config or ttnn.DRAM_MEMORY_CONFIG, output_dtype)


def _copy_to_device(host_tensor: Tensor, device_tensor: Tensor, cq_id: Any = None) -> None:
    host_tensor.copy_into(device_tensor)


def _copy_to_host(device_tensor: Tensor, host_tensor: Tensor, *_: Any, **__: Any) -> None:
    device_tensor.copy_into(host_tensor)


def _reallocate(tensor: Tensor, memory_config: Any = None) -> Tensor:
    on_host, device = tensor.cpu(), tensor.placed_on
    tensor.deallocate()
    return _to_device(on_host, device, memory_config)


def _on_host(like: Tensor, values: torch.Tensor, **form: Any) -> Any:
    return Tensor.of(values, like.dtype, layout=like.layout, tile=like.tile, **form)


def _device_tensors(tensor: Tensor) -> list[Tensor]:
    """Of a mesh they are copies on the host, since work on one chip alone is not modelled."""
    chips = tensor.buffer.parts or tensor.chips
    return [_on_host(tensor, part) for part in tensor.read_each(chips)] if chips > 1 else [tensor]


def _distributed(tensor: Tensor, mapper: Any, mesh_device: Any = None) -> Any:
    return _on_host(tensor, tensor.to_torch(), mesh_mapper=mapper, device=mesh_device)


def install() -> None:
    replace(
        {
            "Tensor": PublicTensor,
            "from_torch": from_torch,
            "as_tensor": _as_tensor,
            "to_torch": _to_torch,
            "zeros": _allocate,
            "zeros_like": _zeros_like,
            "empty": functools.partial(_unwritten, _allocate),
            "empty_like": functools.partial(_unwritten, _zeros_like),
            "allocate_tensor_on_device": functools.partial(_unwritten, _allocate),
            "full": _full,
            "ones": lambda shape, *form, **options: _full(shape, 1, *form, **options),
            "full_like": _full_like,
            "ones_like": lambda tensor, *form, **options: _full_like(tensor, 1, *form, **options),
            "arange": _arange,
            "rand": functools.partial(_drawn, torch.rand),
            "randn": functools.partial(_drawn, torch.randn),
            "to_device": _to_device,
            "from_device": Tensor.cpu,
            "to_layout": _to_layout,
            "tilize": functools.partial(_converted, layout=ttnn.TILE_LAYOUT),
            "tilize_with_zero_padding": functools.partial(_converted, layout=ttnn.TILE_LAYOUT),
            "untilize": functools.partial(_converted, layout=ttnn.ROW_MAJOR_LAYOUT),
            **dict.fromkeys(("to_memory_config", "interleaved_to_sharded"), _to_memory_config),
            "reshard": _to_memory_config,
            "sharded_to_interleaved": _to_interleaved,
            **dict.fromkeys(("typecast", "to_dtype"), _typecast),
            "clone": _converted,
            **dict.fromkeys(("reallocate", "move"), _reallocate),
            "copy": lambda input_a, input_b: input_a.copy_into(input_b),
            "assign": _converted,
            "copy_host_to_device_tensor": _copy_to_device,
            "copy_device_to_host_tensor": _copy_to_host,
            "deallocate": Tensor.deallocate,
            "get_memory_config": Tensor.memory_config,
            "get_device_tensors": _device_tensors,
            "distribute_tensor": _distributed,
            "aggregate_tensor": lambda tensor, composer: _on_host(
                tensor, tensor.to_torch(composer)
            ),
        }
    )
