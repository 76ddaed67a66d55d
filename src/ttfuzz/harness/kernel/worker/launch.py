"""Call an operation on the stand-in device, and describe the launch as a `CompiledKernel`."""

import os
import re
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import ttnn

from . import standin
from .channel import Message
from .failures import Unreadable
from .standin import Tensor, dtype_name

_INCLUDE = re.compile(r'^#include "([^"]+)"', re.MULTILINE)
_ROLES = {
    "ComputeConfigDescriptor": "compute",
    "ReaderConfigDescriptor": "reader",
    "WriterConfigDescriptor": "writer",
}


def launch(
    operation: Callable[..., Any], arguments: Sequence[Any], keywords: Message, beside: Path
) -> Message:
    """Headers that the C++ includes are looked for in the folder `beside`."""
    tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
    for tensor in tensors:
        tensor.placed_on = standin.DEVICE
    standin.allocations.clear()
    standin.launches.clear()
    os.environ["TTLANG_COMPILE_ONLY"] = "0"
    operation(*arguments, **keywords)
    try:
        return _describe(tensors, beside)
    except (AttributeError, LookupError, TypeError, ValueError, FileNotFoundError) as error:
        raise Unreadable(f"a launch of unknown form: {type(error).__name__}: {error}") from error


def _describe(tensors: list[Tensor], beside: Path) -> Message:
    if len(standin.launches) != 1:
        raise Unreadable(f"{len(standin.launches)} launches for one call")
    if any(tensor.is_sharded() for tensor in tensors):
        raise Unreadable("a sharded tensor")
    program = standin.launches[0]
    threads = [_thread(kernel, tensors) for kernel in program.kernels]
    if sorted(thread["role"] for thread in threads) != ["compute", "reader", "writer"]:
        raise Unreadable("a launch that is not one compute, one reader and one writer kernel")
    config = next(k.config for k in program.kernels if _role(k.config) == "compute")
    scratch = [item for item in standin.allocations if isinstance(item, Tensor)]
    if any(semaphore.initial_value for semaphore in getattr(program, "semaphores", ())):
        raise Unreadable("a semaphore that does not start at 0")
    return {
        "grid": _grid(program.kernels),
        "threads": threads,
        "buffers": [
            {
                "index": form.buffer_index,
                "pages": buffer.total_size // form.page_size,
                "dtype": dtype_name(form.data_format),
            }
            for buffer in program.cbs
            for form in buffer.format_descriptors
        ],
        "tensors": [
            {"tiles": tensor.tiles, "dtype": dtype_name(tensor.dtype), "memory": tensor.memory}
            for tensor in tensors
        ],
        "fp32_dest_acc_en": config.fp32_dest_acc_en,
        "dst_full_sync_en": config.dst_full_sync_en,
        "unpack_to_dest": [
            index
            for index, mode in enumerate(config.unpack_to_dest_mode)
            if mode != ttnn.UnpackToDestMode.Default
        ],
        "semaphores": len(getattr(program, "semaphores", ())),
        "global_semaphores": len(standin.allocations) - len(scratch),
        "scratch_bytes": 4 * scratch[0].shape[-1] if scratch else 0,
        "headers": _headers(threads, beside),
    }


def _role(config: Any) -> str:
    return _ROLES[type(config).__name__]


def _thread(kernel: Any, tensors: list[Tensor]) -> Message:
    path = Path(kernel.kernel_source)
    positions = {tensor.buffer_address(): index for index, tensor in enumerate(tensors)}
    return {
        "name": re.sub(r"^ttlang_kernel_|_[0-9a-f]{8,}$", "", path.stem),
        "role": _role(kernel.config),
        "cpp": path.read_text(encoding="utf-8"),
        "tensor_indices": [positions[w] for w in kernel.common_runtime_args if w in positions],
    }


def _grid(kernels: Sequence[Any]) -> tuple[int, int]:
    cores = kernels[0].core_ranges
    last = cores.bounding_box().end
    width, height = last.x + 1, last.y + 1
    if cores.num_cores() != width * height or any(k.core_ranges != cores for k in kernels):
        raise Unreadable("kernels that do not all run on one rectangle of nodes from (0, 0)")
    return width, height


def _headers(threads: list[Message], beside: Path) -> list[tuple[str, str]]:
    names = {name for thread in threads for name in _INCLUDE.findall(thread["cpp"])}
    return [
        (name, (beside / name).read_text(encoding="utf-8-sig"))
        for name in sorted(names)
        if (beside / name).is_file()
    ]
