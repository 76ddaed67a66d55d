"""Checks a launch before it is built: whether the chip would take it, and whether we can."""

import re
from collections import Counter
from itertools import combinations
from math import prod
from typing import Literal

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.chip import MAX_SEMAPHORES
from ttfuzz.harness.simulator.host.pasted import PER_STREAM_CODE, without_normalisation
from ttfuzz.harness.simulator.machine.layout import Layout
from ttfuzz.harness.simulator.numerics.formats import FORMATS
from ttfuzz.harness.simulator.numerics.pages import buffer_form, tensor_form
from ttfuzz.oracles.code_size import code_size
from ttfuzz.oracles.compilation import Address, CompiledKernel
from ttfuzz.oracles.observation import Fault

_FABRIC = re.compile(r'#\s*include\s*["<][^">\n]*\bfabric/|\btt_fabric::')


def refusal(kernel: CompiledKernel) -> Fault | None:
    return (
        _fabric(kernel)
        or _beyond_chip(kernel)
        or _shared_processor(kernel)
        or _too_many_arguments(kernel)
        or _unknown_format(kernel)
        or _bad_page(kernel)
        or _bad_allocation(kernel)
        or _beyond_l1(kernel)
        or _beyond_code_space(kernel)
        or _beyond_model(kernel)
    )


def _fabric(kernel: CompiledKernel) -> Fault | None:
    texts = (*(thread.cpp for thread in kernel.threads), *(text for _, text in kernel.headers))
    if any("fabric" in text and _FABRIC.search(text) for text in texts):
        return Fault("unsupported", "fabric", "the launch uses fabric, and one chip is modelled")
    return None


def _beyond_chip(kernel: CompiledKernel) -> Fault | None:
    (columns, rows), (width, height) = kernel.grid, kernel.chip.grid
    if not (0 < columns <= width and 0 < rows <= height):
        text = f"the launch has a grid of {columns}x{rows}, and the chip has {width}x{height} nodes"
        return Fault("protocol", "grid-exceeds-chip", text)
    if kernel.semaphores > MAX_SEMAPHORES:
        text = f"the launch has {kernel.semaphores} semaphores, and a node has {MAX_SEMAPHORES}"
        return Fault("protocol", "too-many-semaphores", text)
    last = max((buffer.index for buffer in kernel.buffers), default=0)
    if last >= kernel.chip.buffers:
        text = f"the launch has a buffer {last}, and a node has 0 to {kernel.chip.buffers - 1}"
        return Fault("protocol", "too-many-buffers", text, buffer=last)
    return None


def _shared_processor(kernel: CompiledKernel) -> Fault | None:
    """tt-metal refuses it, as a "Core Overlap" (program.cpp)."""
    if len({thread.role for thread in kernel.threads}) == len(kernel.threads):
        return None
    for node, positions in kernel.placement().items():
        for one, other in combinations((kernel.threads[at] for at in positions), 2):
            if one.role == other.role:
                text = f"the launch puts two {one.role} threads on node {node}: "
                text += f"{one.name} and {other.name}"
                return Fault("protocol", "two-threads-on-processor", text, node=node)
    return None


def _too_many_arguments(kernel: CompiledKernel) -> Fault | None:
    """As `Kernel::validate_runtime_args_size` counts them."""
    for thread in kernel.threads:
        node, own = max(thread.node_arguments, key=lambda each: len(each[1]), default=(None, ()))
        if (count := len(own) + len(kernel.arguments_of(thread))) > kernel.max_arguments:
            text = (
                f"the launch gives {thread.name} {count} runtime arguments"
                f"{f' on node {node}' * bool(node)}, and tt-metal takes {kernel.max_arguments}"
            )
            return Fault("protocol", "too-many-arguments", text, node=node)
    return None


def _unknown_format(kernel: CompiledKernel) -> Fault | None:
    dtypes = {buffer.dtype for buffer in kernel.buffers} | {t.dtype for t in kernel.tensors}
    if unknown := sorted(dtype for dtype in dtypes if dtype.lower() not in FORMATS):
        text = f"the format {unknown[0]} is not modelled"
        return Fault("unsupported", "dtype", text)
    return None


def _bad_page(kernel: CompiledKernel) -> Fault | None:
    tiles = [b.tile for b in kernel.buffers]
    tiles += [t.page_shape for t in kernel.tensors if t.layout == "tile"]
    for rows, columns in tiles:
        if rows not in (1, 2, 4, 8, 16, 32) or columns not in (16, 32):
            return Fault("unsupported", "tile-shape", f"a tile of {rows}x{columns} is not modelled")
    for buffer in kernel.buffers:
        if (size := buffer_form(buffer).size) <= 0:
            text = f"the launch gives buffer {buffer.index} pages of {size} bytes"
            return Fault("protocol", "page-too-small", text, buffer=buffer.index)
    return None


def _bad_allocation(kernel: CompiledKernel) -> Fault | None:
    if not kernel.allocations:
        return None
    sizes = {buffer.index: buffer_form(buffer).size for buffer in kernel.buffers}
    grid, uses = Layout(kernel).grid, Counter[tuple[int, tuple[int, int]]]()
    for allocation in kernel.allocations:
        for index in allocation.buffers:
            if allocation.size % sizes[index]:
                text = (
                    f"the launch gives buffer {index} {allocation.size:,} bytes, "
                    f"which is no multiple of its {sizes[index]:,}-byte pages"
                )
                return Fault("protocol", "bad-allocation", text, buffer=index)
            nodes = grid if allocation.nodes is None else allocation.nodes
            uses.update((index, node) for node in nodes)
    for (index, node), count in uses.items():
        if count > 1:
            text = f"the launch allocates buffer {index} twice on node {node}"
            return Fault("protocol", "bad-allocation", text, node=node, buffer=index)
    return None


def _beyond_l1(kernel: CompiledKernel) -> Fault | None:
    layout, chip = Layout(kernel), kernel.chip
    buffers, node = layout.most_bytes, f"node {layout.fullest}" if kernel.allocations else "a node"
    # An interleaved tensor is dealt out over every node of the chip. One that no thread names may
    # be another position of a tensor that is passed twice.
    named = {
        each.index
        for thread in kernel.threads
        for _, arguments in ((None, kernel.arguments_of(thread)), *thread.node_arguments)
        for each in arguments
        if isinstance(each, Address) and each.of == "tensor"
    }
    named |= {tensor.same_as for tensor in kernel.tensors if tensor.same_as is not None}
    tensors = sum(
        (tensor.shard_pages or -(-tensor.tiles // prod(chip.grid))) * tensor_form(tensor, chip).size
        for index, tensor in enumerate(kernel.tensors)
        if tensor.memory == "L1" and index in named and tensor.same_as is None
    )
    scratch = kernel.scratch_bytes + addresses.SEMAPHORE_STRIDE * kernel.global_semaphores
    if buffers + tensors + scratch > chip.l1_bytes:
        text = (
            f"the launch needs {buffers + tensors + scratch:,} bytes of L1 on {node}, which has "
            f"{chip.l1_bytes:,} free: {buffers:,} for buffers, {tensors:,} for tensors and "
            f"{scratch:,} for scratch memory"
        )
        return Fault("protocol", "l1-exceeded", text)
    return None


def _beyond_code_space(kernel: CompiledKernel) -> Fault | None:
    if text := _excess_code(kernel, "least"):
        return Fault("protocol", "code-too-large", f"the launch does not load: {text}")
    return None


def doubts(kernel: CompiledKernel) -> tuple[str, ...]:
    """The warnings about a launch that is not refused."""
    texts = {"code-may-not-fit": _excess_code(kernel, "most"), "narrow-copy": _narrow_copy(kernel)}
    return tuple(f"{rule}: {text}" for rule, text in texts.items() if text)


def _narrow_copy(kernel: CompiledKernel) -> str:
    """ttnn 0.74 then makes 16-bit accesses (ckernel_sfpu_copy_dest_values.h, tt-metal #56673)."""
    call = "copy_dest_values<DataFormat::Float16_b>"
    is_made = kernel.fp32_dest_acc_en and any(call in thread.cpp for thread in kernel.threads)
    return f"{call} in a 32-bit DST has given wrong values on a chip" * is_made


def _excess_code(kernel: CompiledKernel, bound: Literal["least", "most"]) -> str:
    """The two limits for which tt-lang#754 makes the code of pipes compact."""
    chip, every = kernel.chip, [(thread, code_size(thread)) for thread in kernel.threads]
    for positions in dict.fromkeys(map(tuple, kernel.placement().values())):
        sizes = [every[at] for at in positions if every[at][1].estimate]
        readers = [(thread, size) for thread, size in sizes if thread.role == "reader"]
        for some, room, where in (
            (readers, chip.reader_code_bytes, "the reader's processor"),
            (sizes, chip.code_bytes, "a node, by ttnn's default,"),
        ):
            if sum(getattr(size, bound) for _, size in some) > room:
                parts = (f"{size.estimate // 1024} KiB for {thread.name}" for thread, size in some)
                return (
                    f"its machine code is estimated at {', '.join(parts)}, and on "
                    f"{kernel.arch.title()} {where} has room for {room // 1024} KiB"
                )
    return ""


def _beyond_model(kernel: CompiledKernel) -> Fault | None:
    settings = (thread.settings or kernel for thread in kernel.threads)
    if any(each.math_fidelity != "HiFi4" or each.math_approx_mode for each in settings):
        text = "only full math fidelity, with no approximation, is modelled"
        return Fault("unsupported", "math-mode", text)
    texts = [without_normalisation(t.cpp) for t in kernel.threads if t.role == "compute"]
    texts += [text for _, text in kernel.headers]
    texts += [text for thread in kernel.threads for _, text in thread.defines]
    for text in texts:
        if ("TRISC" in text or "UCK" in text) and (match := PER_STREAM_CODE.search(text)):
            return Fault("unsupported", "per-stream-code", f"the C++ depends on {match[0]}")
    return None
