"""What a tt-lang compiler made of one operation. Plain data, free of the reference."""

import re
from dataclasses import dataclass, replace
from typing import Literal, TypeAlias

from ttfuzz.oracles.chips import CHIPS, Arch, Chip, Node

Fidelity: TypeAlias = Literal["LoFi", "HiFi2", "HiFi3", "HiFi4"]


@dataclass(frozen=True)
class Address:
    """An argument that is the address of a tensor by its position, or of a buffer by its index."""

    of: Literal["tensor", "buffer", "scratch", "global semaphore"]
    # None is memory that was set aside for a buffer which no node has.
    index: int | None = 0


Arguments: TypeAlias = tuple[int | Address, ...]


@dataclass(frozen=True)
class ComputeSettings:
    """The fields of a launch that each compute thread may set for itself."""

    fp32_dest_acc_en: bool = False
    dst_full_sync_en: bool = False
    unpack_to_dest: tuple[int, ...] = ()
    math_fidelity: Fidelity = "HiFi4"
    math_approx_mode: bool = False
    bfp8_pack_precise: bool = False


@dataclass(frozen=True)
class CompiledThread:
    name: str
    role: Literal["compute", "reader", "writer"]
    cpp: str
    # The tensors whose addresses open this thread's common runtime arguments.
    tensor_indices: tuple[int, ...]
    # The buffers whose base addresses come next, before the scratch area and global semaphores.
    # None is memory that was set aside for a buffer which no node has.
    buffer_addresses: tuple[int | None, ...] = ()
    # What get_compile_time_arg_val reads. None stands for the usual list: every buffer's index,
    # then in data movement the words that describe each tensor to its accessor.
    compile_args: tuple[int, ...] | None = None
    # Where it runs. None is every node.
    nodes: tuple[Node, ...] | None = None
    # All of its common runtime arguments, if they are not in the layout above.
    common_arguments: Arguments | None = None
    # What get_arg_val reads, on each node that is given any.
    node_arguments: tuple[tuple[Node, Arguments], ...] = ()
    # The name and the text of each macro that it is built with.
    defines: tuple[tuple[str, str], ...] = ()
    # None is the launch's own.
    settings: ComputeSettings | None = None
    # The NoC of its transfers that name none. None is 0 for a reader and 1 for a writer.
    noc: int | None = None


def source_name(thread: str) -> str:
    """Without the node that `--ttl-specialize-cores` adds, or the number that parts namesakes."""
    return re.sub(r"(_c\d+_\d+)?( \(\d+\))?$", "", thread)


@dataclass(frozen=True)
class CompiledBuffer:
    """A circular buffer, the compiler's hidden ones included."""

    index: int
    # The most that it has on any node.
    pages: int
    dtype: str
    # The buffer of lowest index whose memory this one reuses. A launch says so in `allocations`.
    shares_memory_with: int | None = None
    # The next two are as the launch states them, right or wrong. None is one tile's bytes.
    page_bytes: int | None = None
    tile: tuple[int, int] = (32, 32)


@dataclass(frozen=True)
class Allocation:
    """A range of L1 at one address on some nodes. Each of its buffers spans the whole of it."""

    buffers: tuple[int, ...]
    size: int
    # None is every node.
    nodes: tuple[Node, ...] | None = None
    # It is a hidden tensor's memory, which lies apart from the other buffers.
    in_tensor: bool = False


@dataclass(frozen=True)
class CompiledTensor:
    """A tensor as numbered pages, in row-major order of its padded shape, sharded or not."""

    # The number of pages, whatever the layout.
    tiles: int
    dtype: str
    memory: Literal["DRAM", "L1"]
    layout: Literal["tile", "row-major"] = "tile"
    # The rows and columns of a page: a tile, or in row-major layout one row of the tensor. Where
    # shards cut the rows of a row-major tensor, a page is one row of a shard.
    page_shape: tuple[int, int] = (32, 32)
    sharding: Literal["interleaved", "height", "width", "block", "nd"] = "interleaved"
    # The most pages that one node or bank holds, if the tensor is sharded.
    shard_pages: int = 0
    # The first position at which this very tensor is passed, if that is an earlier one.
    same_as: int | None = None


@dataclass(frozen=True)
class Metal:
    """Where one call means another thing in a later tt-metal, what the build's own headers say."""

    # With a 32-bit DST, asin and acos need the constants of the square root.
    roots_in_asin: bool = False
    # A reduction's third template argument is DST's width, and not full-fp32 accumulation.
    reduce_takes_dst_width: bool = False


@dataclass(frozen=True)
class CompiledKernel:
    """Everything that the runtime would hand to the chip. Dtypes are ttnn's names."""

    grid: tuple[int, int]
    # A node may have one of each role, or fewer.
    threads: tuple[CompiledThread, ...]
    buffers: tuple[CompiledBuffer, ...]
    tensors: tuple[CompiledTensor, ...]
    fp32_dest_acc_en: bool = False
    dst_full_sync_en: bool = False
    unpack_to_dest: tuple[int, ...] = ()
    semaphores: int = 0
    global_semaphores: int = 0
    scratch_bytes: int = 0
    # Name and text of each header that the program itself supplies.
    headers: tuple[tuple[str, str], ...] = ()
    math_fidelity: Fidelity = "HiFi4"
    math_approx_mode: bool = False
    # Packs to a format with shared exponents round once, rather than twice.
    bfp8_pack_precise: bool = False
    # In the launch's order. With none, every node has every buffer.
    allocations: tuple[Allocation, ...] = ()
    # The number of a semaphore, and a node that lacks it.
    absent_semaphores: tuple[tuple[int, Node], ...] = ()
    # The most runtime arguments that the launch's tt-metal lets a thread have on one node.
    max_arguments: int = 341
    arch: Arch = "blackhole"
    metal: Metal = Metal()

    @property
    def chip(self) -> Chip:
        return CHIPS[self.arch]

    def placement(self) -> dict[Node, list[int]]:
        """Each node, row by row, with the positions in `threads` of those that run on it."""
        columns, rows = self.grid
        placed: dict[Node, list[int]] = {(x, y): [] for y in range(rows) for x in range(columns)}
        for position, thread in enumerate(self.threads):
            for node in placed if thread.nodes is None else placed.keys() & thread.nodes:
                placed[node].append(position)
        return placed

    def arguments_of(self, thread: CompiledThread) -> Arguments:
        """The common ones."""
        if thread.common_arguments is not None:
            return thread.common_arguments
        return (
            *(Address("tensor", position) for position in thread.tensor_indices),
            *(Address("buffer", index) for index in thread.buffer_addresses),
            *([Address("scratch")] if self.scratch_bytes else []),
            *(Address("global semaphore", number) for number in range(self.global_semaphores)),
        )

    def as_set_for(self, thread: CompiledThread) -> "CompiledKernel":
        return replace(self, **vars(thread.settings)) if thread.settings else self


@dataclass(frozen=True)
class CompileFailure:
    """Why there is no kernel.

    diagnostic: the compiler refused the program and said why.
    traceback: a Python exception that is no diagnostic escaped from the compiler.
    abort, timeout: the compiler's process died, or did not answer.
    unreadable: it compiled, but to something that we cannot describe.
    """

    kind: Literal["diagnostic", "traceback", "abort", "timeout", "unreadable"]
    # The one line that says most, and the whole text.
    message: str
    log: str = ""
    # For a traceback, the compiler's function that raised. "" if the script or a library did.
    raised_in: str = ""


Compilation: TypeAlias = CompiledKernel | CompileFailure
