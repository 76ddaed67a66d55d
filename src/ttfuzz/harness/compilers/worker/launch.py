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

_INCLUDE = re.compile(r'#include "([^"]+)"')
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
    if sorted(_role(kernel.config) for kernel in program.kernels) != sorted(_ROLES.values()):
        raise Unreadable("a launch that is not one compute, one reader and one writer kernel")
    config = next(k.config for k in program.kernels if _role(k.config) == "compute")
    semaphores = getattr(program, "semaphores", ())
    if [(s.id, s.initial_value) for s in semaphores] != [(i, 0) for i in range(len(semaphores))]:
        raise Unreadable("semaphores that are not numbered from 0 and set to 0")
    addresses = _Addresses(tensors, program.cbs)
    threads = [_thread(kernel, addresses) for kernel in program.kernels]
    return {
        "grid": _grid(program.kernels),
        "threads": threads,
        "buffers": _buffers(program.cbs),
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
        "semaphores": len(semaphores),
        "global_semaphores": len(addresses.semaphores),
        "scratch_bytes": sum(4 * tensor.shape[-1] for tensor in addresses.scratch),
        "headers": _headers(threads, beside),
    }


class _Addresses:
    """What each address that the runner can pass to a kernel stands for."""

    def __init__(self, tensors: list[Tensor], buffers: Sequence[Any]) -> None:
        self.tensors = {tensor.buffer_address(): index for index, tensor in enumerate(tensors)}
        self.buffers = {
            buffer.backing.buffer_address(): buffer.format_descriptors[0].buffer_index
            for buffer in buffers
            if buffer.backing
        }
        allocated = [item for item in standin.allocations if isinstance(item, Tensor)]
        self.scratch = [t for t in allocated if t.buffer_address() not in self.buffers]
        self.semaphores = [item for item in standin.allocations if not isinstance(item, Tensor)]
        if len(self.scratch) > 1 or any(semaphore.value for semaphore in self.semaphores):
            raise Unreadable("memory set aside for an unknown purpose")

    def describe(self, words: Sequence[int]) -> Message:
        tensors = [word for word in words if word in self.tensors]
        buffers = [word for word in words if word in self.buffers]
        shared = [tensor.buffer_address() for tensor in self.scratch]
        shared += [semaphore.address for semaphore in self.semaphores]
        if list(words) != tensors + buffers + shared:
            raise Unreadable("runtime arguments in an unknown layout")
        return {
            "tensor_indices": [self.tensors[word] for word in tensors],
            "buffer_addresses": [self.buffers[word] for word in buffers],
        }


def _role(config: Any) -> str:
    if hasattr(config, "processor"):
        # Of the two data-movement processors, the reader's default is the second.
        return "reader" if str(config.processor).endswith("1") else "writer"
    return _ROLES[type(config).__name__]


def _thread(kernel: Any, addresses: _Addresses) -> Message:
    if getattr(kernel, "runtime_args", None) or getattr(kernel, "defines", None):
        raise Unreadable("a kernel with defines, or with runtime arguments for each node")
    path = Path(kernel.kernel_source)
    return {
        "name": re.sub(r"^ttlang_kernel_|_[0-9a-f]{8,}$", "", path.stem),
        "role": _role(kernel.config),
        "cpp": path.read_text(encoding="utf-8"),
        "compile_args": list(kernel.compile_time_args),
        **addresses.describe(kernel.common_runtime_args),
    }


def _buffers(descriptors: Sequence[Any]) -> list[Message]:
    """Newer runners describe a buffer once for each set of nodes, and let several share memory."""
    buffers: dict[int, Message] = {}
    for descriptor in descriptors:
        first = min(form.buffer_index for form in descriptor.format_descriptors)
        for form in descriptor.format_descriptors:
            if form.page_size != standin.tile_bytes(form.data_format):
                raise Unreadable("a buffer whose page is not one tile")
            buffer = {
                "index": form.buffer_index,
                "pages": descriptor.total_size // form.page_size,
                "dtype": dtype_name(form.data_format),
                "shares_memory_with": None if form.buffer_index == first else first,
            }
            if buffers.setdefault(form.buffer_index, buffer) != buffer:
                raise Unreadable("a buffer that differs from node to node")
    return [buffers[index] for index in sorted(buffers)]


def _grid(kernels: Sequence[Any]) -> tuple[int, int]:
    last = kernels[0].core_ranges.bounding_box().end
    width, height = last.x + 1, last.y + 1
    for cores in (kernel.core_ranges for kernel in kernels):
        if cores.num_cores() != width * height or cores.bounding_box().end != last:
            raise Unreadable("kernels that do not all run on one rectangle of nodes from (0, 0)")
    return width, height


def _headers(threads: list[Message], beside: Path) -> list[tuple[str, str]]:
    names = {name for thread in threads for name in _INCLUDE.findall(thread["cpp"])}
    return [
        (name, (beside / name).read_text(encoding="utf-8-sig"))
        for name in sorted(names)
        if os.access(name if name.startswith("/") else f"{beside}/{name}", os.R_OK)
    ]
