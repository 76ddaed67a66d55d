"""What arrives at `ttnn.generic_op`, as the fields of a `CompiledKernel`."""

import contextlib
import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ttnn

from .channel import Message
from .failures import Unreadable
from .headers import headers
from .virtual_ttnn import memory, programs
from .virtual_ttnn.device import DEVICE
from .virtual_ttnn.formats import TILE, dtype_name, tile_bytes
from .virtual_ttnn.tensor import Tensor

if TYPE_CHECKING:  # It imports tt-lang, which a program that launches by hand need not have.
    from .scripts import Call

_ROLES = {
    "ComputeConfigDescriptor": "compute",
    "ReaderConfigDescriptor": "reader",
    "WriterConfigDescriptor": "writer",
}
# tt-metal's own cache of programs goes by the hash that the runner gives.
_code_by_hash: dict[int, int] = {}


def launch(call: "Call") -> Message:
    """Call the operation, with host tensors too, and describe its one launch without running it."""
    for tensor in (tensors := call.tensors):
        tensor.placed_on = DEVICE
    launches: list[Message] = []
    asked_for, os.environ["TTLANG_COMPILE_ONLY"] = os.environ.get("TTLANG_COMPILE_ONLY", "0"), "0"

    def receive(_: object, program: Any) -> None:
        launches.append(describe(program, tensors, call.folder))
        code = hash(tuple(thread["cpp"] for thread in launches[-1]["threads"]))
        key = getattr(program, "custom_program_hash", None)
        if key is not None and _code_by_hash.setdefault(key, code) != code:
            raise Unreadable("two programs with one hash, for which a chip would run the first")

    programs.receivers.append(receive)
    try:
        with contextlib.ExitStack() as placed:
            for tensor in tensors:
                placed.enter_context(tensor.buffer.as_if_on_device())
            call.operation(*call.arguments, **call.keywords)
    finally:
        programs.receivers.pop()
        os.environ["TTLANG_COMPILE_ONLY"] = asked_for
    if len(launches) != 1:
        raise Unreadable(f"{len(launches)} launches for one call")
    return launches[0]


def describe(program: Any, tensors: list[Tensor], beside: Path) -> Message:
    """Headers that the C++ includes are looked for in its include paths, then in `beside`."""
    try:
        return _describe(program, tensors, beside)
    except (AttributeError, LookupError, TypeError, ValueError, FileNotFoundError) as error:
        raise Unreadable(f"a launch of unknown form: {type(error).__name__}: {error}") from error


def _describe(program: Any, tensors: list[Tensor], beside: Path) -> Message:
    configs = {_role(kernel.config): kernel.config for kernel in program.kernels}
    if len(configs) != len(program.kernels):
        raise Unreadable("a launch with several compute, reader or writer kernels")
    config = configs.get("compute") or ttnn.ComputeConfigDescriptor()
    semaphores = getattr(program, "semaphores", ())
    if [(s.id, s.initial_value) for s in semaphores] != [(i, 0) for i in range(len(semaphores))]:
        raise Unreadable("semaphores that are not numbered from 0 and set to 0")
    grid = _grid(program.kernels)
    if any(_nodes(semaphore, grid) is not None for semaphore in semaphores):
        raise Unreadable("a semaphore that some nodes lack")
    addresses = _Addresses(tensors, program)
    threads = [_thread(kernel, addresses) for kernel in program.kernels]
    folders = [[*map(Path, getattr(k, "compiler_include_paths", ()))] for k in program.kernels]
    return {
        "grid": grid,
        "threads": threads,
        "buffers": _buffers(program.cbs),
        "allocations": _allocations(program.cbs, grid),
        "tensors": [_tensor(tensor, tensors[:position]) for position, tensor in enumerate(tensors)],
        "fp32_dest_acc_en": config.fp32_dest_acc_en,
        "dst_full_sync_en": config.dst_full_sync_en,
        "unpack_to_dest": [
            index
            for index, mode in enumerate(config.unpack_to_dest_mode)
            if mode != ttnn.UnpackToDestMode.Default
        ],
        "semaphores": len(semaphores),
        "global_semaphores": len(addresses.semaphores),
        "scratch_bytes": sum(buffer.paging.page_bytes for buffer in addresses.scratch),
        "headers": headers(zip((t["cpp"] for t in threads), folders, strict=True), beside),
        "math_fidelity": config.math_fidelity.name,
        "math_approx_mode": config.math_approx_mode,
        "bfp8_pack_precise": config.bfp8_pack_precise,
    }


def _tensor(tensor: Tensor, earlier: list[Tensor]) -> Message:
    paging = tensor.paging
    return {
        "tiles": paging.pages,
        "dtype": dtype_name(paging.dtype),
        "memory": paging.memory,
        "layout": "tile" if paging.is_tiled else "row-major",
        "page_shape": paging.page_shape,
        "sharding": paging.sharding,
        "shard_pages": paging.shard_pages,
        "same_as": next((i for i, one in enumerate(earlier) if one.buffer is tensor.buffer), None),
    }


class _Addresses:
    """What each address that the runner passes to a kernel stands for."""

    def __init__(self, tensors: list[Tensor], program: Any) -> None:
        self.tensors = {tensor.buffer.address: index for index, tensor in enumerate(tensors)}
        self.buffers: dict[int, int | None] = {
            buffer.backing.buffer.address: buffer.format_descriptors[0].buffer_index
            for buffer in program.cbs
            if buffer.backing
        }
        if self.tensors.keys() & self.buffers.keys():
            raise Unreadable("a buffer that lives inside a tensor")
        words = [word for kernel in program.kernels for word in _common_arguments(kernel)]
        others = [
            memory.live.get(word)
            for word in dict.fromkeys(words)
            if word not in self.tensors and word not in self.buffers
        ]
        hidden = [item for item in others if isinstance(item, memory.Buffer)]
        # Every thread is told of scratch memory. Only a sender is told of a receiver's buffer.
        self.scratch = [
            item for item in hidden if words.count(item.address) >= len(program.kernels)
        ]
        self.buffers |= {item.address: None for item in hidden if item not in self.scratch}
        self.semaphores = [item for item in others if isinstance(item, memory.GlobalSemaphore)]
        if len(self.scratch) > 1 or any(semaphore.value for semaphore in self.semaphores):
            raise Unreadable("memory set aside for an unknown purpose")

    def describe(self, words: Sequence[int]) -> Message:
        tensors = [word for word in words if word in self.tensors]
        buffers = [word for word in words if word in self.buffers]
        shared = [buffer.address for buffer in self.scratch]
        shared += [semaphore.address for semaphore in self.semaphores]
        if list(words) != tensors + buffers + shared:
            raise Unreadable("runtime arguments in an unknown layout")
        return {
            "tensor_indices": [self.tensors[word] for word in tensors],
            "buffer_addresses": [self.buffers[word] for word in buffers],
        }


def _common_arguments(kernel: Any) -> Sequence[int]:
    return getattr(kernel, "common_runtime_args", ())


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
        **addresses.describe(_common_arguments(kernel)),
    }


def _nodes(descriptor: Any, grid: tuple[int, int]) -> list[tuple[int, int]] | None:
    """The nodes of the grid that it covers, or None for all."""
    covered = {
        (x, y)
        for box in descriptor.core_ranges.ranges()
        for x in range(box.start.x, min(box.end.x + 1, grid[0]))
        for y in range(box.start.y, min(box.end.y + 1, grid[1]))
    }
    return None if len(covered) == grid[0] * grid[1] else sorted(covered)


def _buffers(descriptors: Sequence[Any]) -> list[Message]:
    forms: dict[int, Message] = {}
    pages: dict[int, int] = {}
    for descriptor in descriptors:
        for form in descriptor.format_descriptors:
            index = form.buffer_index
            tile = tuple(form.tile.tile_shape) if getattr(form, "tile", None) else (TILE, TILE)
            is_one_tile = form.page_size == tile_bytes(form.data_format, tile)
            described = {
                "index": index,
                "dtype": dtype_name(form.data_format),
                "page_bytes": None if is_one_tile else form.page_size,
                "tile": tile,
            }
            if forms.setdefault(index, described) != described:
                raise Unreadable("a buffer whose format differs from node to node")
            pages[index] = max(pages.get(index, 0), descriptor.total_size // form.page_size)
    return [forms[index] | {"pages": pages[index]} for index in sorted(forms)]


def _allocations(descriptors: Sequence[Any], grid: tuple[int, int]) -> list[Message]:
    """None are listed if each buffer is simply on every node, by itself."""
    allocations: list[Message] = [
        {
            "buffers": [form.buffer_index for form in descriptor.format_descriptors],
            "size": descriptor.total_size,
            "nodes": _nodes(descriptor, grid),
            "in_tensor": descriptor.backing is not None,
        }
        for descriptor in descriptors
    ]
    indices = [index for allocation in allocations for index in allocation["buffers"]]
    is_plain = len(set(indices)) == len(indices) == len(allocations) and not any(
        allocation["nodes"] is not None or allocation["in_tensor"] for allocation in allocations
    )
    return [] if is_plain else allocations


def _grid(kernels: Sequence[Any]) -> tuple[int, int]:
    last = kernels[0].core_ranges.bounding_box().end
    width, height = last.x + 1, last.y + 1
    for cores in (kernel.core_ranges for kernel in kernels):
        if cores.num_cores() != width * height or cores.bounding_box().end != last:
            raise Unreadable("kernels that do not all run on one rectangle of nodes from (0, 0)")
    return width, height
