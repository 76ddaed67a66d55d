"""What arrives at `ttnn.generic_op`, as the fields of a `CompiledKernel`."""

import contextlib
import operator
import os
import re
from collections.abc import Iterable, Sequence
from importlib import metadata
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import ttnn

from .channel import Message
from .failures import Unreadable
from .headers import headers
from .virtual_ttnn import memory, programs
from .virtual_ttnn.device import DEVICE
from .virtual_ttnn.formats import TILE, dtype_name, tile_bytes
from .virtual_ttnn.paging import chip
from .virtual_ttnn.tensor import Tensor

if TYPE_CHECKING:  # It imports tt-lang, which a program that launches by hand need not have.
    from .scripts import Call

Node = tuple[int, int]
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
        tensor.placed_on = tensor.placed_on or DEVICE
    call.ask_the_device()
    launches: list[Message] = []
    asked_for, os.environ["TTLANG_COMPILE_ONLY"] = os.environ.get("TTLANG_COMPILE_ONLY", "0"), "0"

    def receive(_: object, program: Any) -> None:
        launches.append(describe(program, tensors, call.folder))
        threads = launches[-1]["threads"]
        code = hash(tuple((t["cpp"], *t["defines"], *(t["nodes"] or ())) for t in threads))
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
    grid = _grid(program.kernels)
    kernels = [kernel for kernel in program.kernels if kernel.core_ranges.num_cores()]
    own = [_settings(k.config) if _role(k.config) == "compute" else None for k in kernels]
    # Values are judged by the launch's settings, so those are the least precise of any thread.
    least = min(filter(None, own), key=lambda each: each["fp32_dest_acc_en"], default=None)
    settings = least or _settings(ttnn.ComputeConfigDescriptor())
    addresses = _Addresses(tensors, kernels, program.cbs)
    threads = [_thread(kernel, grid, addresses) for kernel in kernels]
    for thread, each in zip(threads, own, strict=True):
        thread["settings"] = None if each == settings else each
    _name_apart(threads)
    return {
        "arch": chip.arch,
        "grid": grid,
        "threads": threads,
        "buffers": _buffers(program.cbs),
        "allocations": _allocations(program.cbs, grid),
        "tensors": [_tensor(tensor, tensors[:position]) for position, tensor in enumerate(tensors)],
        "global_semaphores": len(addresses.semaphores),
        "scratch_bytes": sum(buffer.paging.page_bytes for buffer in addresses.scratch),
        "headers": headers(
            zip((t["cpp"] for t in threads), map(_include_paths, kernels), strict=True), beside
        ),
        **settings,
        **_semaphores(getattr(program, "semaphores", ()), grid),
        **_argument_limit(addresses.most),
    }


def _settings(config: Any) -> Message:
    return {
        "fp32_dest_acc_en": config.fp32_dest_acc_en,
        "dst_full_sync_en": config.dst_full_sync_en,
        "unpack_to_dest": [
            index
            for index, mode in enumerate(config.unpack_to_dest_mode)
            if mode != ttnn.UnpackToDestMode.Default
        ],
        "math_fidelity": config.math_fidelity.name,
        "math_approx_mode": config.math_approx_mode,
        "bfp8_pack_precise": config.bfp8_pack_precise,
    }


def _semaphores(descriptors: Sequence[Any], grid: Node) -> Message:
    if any(semaphore.initial_value for semaphore in descriptors):
        raise Unreadable("a semaphore that does not start at 0")
    count = max((semaphore.id + 1 for semaphore in descriptors), default=0)
    covered = [(semaphore.id, _nodes(semaphore, grid)) for semaphore in descriptors]
    given = {(number, node) for number, nodes in covered for node in nodes or ()}
    partial = [number for number in range(count) if (number, None) not in covered]
    absent = [pair for pair in product(partial, product(*map(range, grid))) if pair not in given]
    return {"semaphores": count, "absent_semaphores": absent}


def _argument_limit(most: int) -> Message:
    """ttnn 0.74 takes 341, and later ones 4096 (tt-metal #48686). Said only where it matters."""
    if most <= 341:
        return {}
    with contextlib.suppress(metadata.PackageNotFoundError):
        if [*map(int, re.findall(r"\d+", metadata.version("ttnn"))[:2])] <= [0, 74]:
            return {}
    return {"max_arguments": 4096}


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

    def __init__(self, tensors: list[Tensor], kernels: list[Any], cbs: Sequence[Any]) -> None:
        self.tensors = {tensor.buffer.address: index for index, tensor in enumerate(tensors)}
        self.buffers: dict[int, int | None] = {
            buffer.backing.buffer.address: buffer.format_descriptors[0].buffer_index
            for buffer in cbs
            if buffer.backing
        }
        if self.tensors.keys() & self.buffers.keys():
            raise Unreadable("a buffer that lives inside a tensor")
        lists = [(_common_arguments(k), _node_arguments(k).values()) for k in kernels]
        # The most arguments that a thread has on one node.
        self.most = max(len(common) + max(map(len, each), default=0) for common, each in lists)
        words = [word for common, _ in lists for word in common]
        own = [word for _, each in lists for on_node in each for word in on_node]
        others = {
            word: memory.live.get(word)
            for word in (*words, *own)
            if word not in self.tensors and word not in self.buffers
        }
        hidden = [item for item in others.values() if isinstance(item, memory.Buffer)]
        # Every thread is told of scratch memory. Only a sender is told of a receiver's buffer.
        self.scratch = [item for item in hidden if words.count(item.address) >= len(kernels)]
        unused = {item.address for item in hidden if item not in self.scratch}
        self.buffers |= dict.fromkeys(unused)
        self.semaphores = [x for x in others.values() if isinstance(x, memory.GlobalSemaphore)]
        if len(self.scratch) > 1 or any(s.value for s in self.semaphores) or unused & {*own}:
            raise Unreadable("memory set aside for an unknown purpose")
        if _has_inner_address({word for word, item in others.items() if not item}, tensors):
            raise Unreadable("a runtime argument that is an address inside a tensor")
        self._shared: dict[int, Message] = {b.address: {"of": "scratch"} for b in self.scratch}
        for number, semaphore in enumerate(self.semaphores):
            self._shared[semaphore.address] = {"of": "global semaphore", "index": number}

    def common(self, words: Sequence[int]) -> Message:
        tensors = [word for word in words if word in self.tensors]
        buffers = [word for word in words if word in self.buffers]
        is_usual = words == [*tensors, *buffers, *self._shared]
        return {
            "tensor_indices": [self.tensors[word] for word in tensors],
            "buffer_addresses": [self.buffers[word] for word in buffers],
            "common_arguments": None if is_usual else [*map(self.meaning, words)],
        }

    def meaning(self, word: int) -> Message | int:
        if word in self.tensors:
            return {"of": "tensor", "index": self.tensors[word]}
        if word in self.buffers:
            return {"of": "buffer", "index": self.buffers[word]}
        return self._shared.get(word, word)


def _has_inner_address(numbers: set[int], tensors: list[Tensor]) -> bool:
    """The simulator has addresses of its own, and can translate only that of a whole thing."""
    if max(numbers, default=0) < chip.firmware_bytes + memory.KERNEL_BYTES:
        return False
    buffers = [tensor.buffer for tensor in tensors]
    return any(page.page_address in numbers for page in memory.l1_pages()) or any(
        0 < number - buffer.address < buffer.bytes_per_bank
        for number, buffer in product(numbers, buffers)
    )


def _words(values: Iterable[int]) -> list[int]:
    words = [*map(operator.index, values)]
    if words and not 0 <= min(words) <= max(words) < 1 << 32:
        raise ValueError("an argument is no unsigned 32-bit number")
    return words


def _common_arguments(kernel: Any) -> list[int]:
    return _words(getattr(kernel, "common_runtime_args", ()))


def _node_arguments(kernel: Any) -> dict[Node, list[int]]:
    return {(core.x, core.y): _words(words) for core, words in getattr(kernel, "runtime_args", ())}


def _role(config: Any) -> str:
    if "Ethernet" in type(config).__name__:
        raise Unreadable(programs.FABRIC)
    if hasattr(config, "processor"):
        # Of the two data-movement processors, the reader's default is the second.
        return "reader" if str(config.processor).endswith("1") else "writer"
    return _ROLES[type(config).__name__]


def _is_inline(kernel: Any) -> bool:
    return bool(getattr(kernel, "source_type", None) == kernel.SourceType.SOURCE_CODE)


def _include_paths(kernel: Any) -> list[Path]:
    # tt-lang keeps nothing else beside the files that it writes.
    is_alone = _is_inline(kernel) or "/ttlang_kernel_" in str(kernel.kernel_source)
    own = [] if is_alone else [Path(kernel.kernel_source).parent]
    return [*map(Path, getattr(kernel, "compiler_include_paths", ())), *own]


def _thread(kernel: Any, grid: Node, addresses: _Addresses) -> Message:
    role, nodes = _role(kernel.config), _nodes(kernel, grid)
    name, cpp = role, kernel.kernel_source
    if not _is_inline(kernel):
        path = Path(kernel.kernel_source)
        name = re.sub(r"^ttlang_kernel_|_[0-9a-f]{8,}$", "", path.stem)
        cpp = path.read_text(encoding="utf-8-sig")
    # tt-metal keeps them in a map, which is sorted and keeps the first of a name.
    defines = dict(reversed([*getattr(kernel, "defines", ())]))
    return {
        "name": name,
        "role": role,
        "cpp": cpp,
        "compile_args": _words(getattr(kernel, "compile_time_args", ())),
        "nodes": nodes,
        "node_arguments": [
            (node, [*map(addresses.meaning, words)])
            for node, words in sorted(_node_arguments(kernel).items())
        ],
        "defines": sorted(defines.items()),
        "noc": kernel.config.noc.value if hasattr(kernel.config, "noc") else None,
        **addresses.common(_common_arguments(kernel)),
    }


def _name_apart(threads: list[Message]) -> None:
    """A fault's place is a name and a line, so a name must stand for one text."""
    texts: dict[str, dict[str, int]] = {}
    for thread in threads:
        known = texts.setdefault(thread["name"], {})
        if earlier := known.setdefault(thread["cpp"], len(known)):
            thread["name"] += f" ({earlier + 1})"


def _nodes(descriptor: Any, grid: Node) -> list[Node] | None:
    """The nodes of the grid that it covers, or None for all."""
    boxes = descriptor.core_ranges.ranges()
    if any((b.start.x, b.start.y, b.end.x + 1, b.end.y + 1) == (0, 0, *grid) for b in boxes):
        return None
    covered = {
        (x, y)
        for box in boxes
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


def _grid(kernels: Sequence[Any]) -> Node:
    """From (0, 0) to the last column and the last row that have a thread."""
    ends = [box.end for kernel in kernels for box in kernel.core_ranges.ranges()]
    return max(end.x for end in ends) + 1, max(end.y for end in ends) + 1
