"""Checks a launch before it is built: whether the chip would take it, and whether we can."""

from collections import Counter
from math import prod

from ttfuzz.harness.simulator import addresses
from ttfuzz.harness.simulator.chip import MAX_SEMAPHORES
from ttfuzz.harness.simulator.host.pasted import PER_STREAM_CODE, without_normalisation
from ttfuzz.harness.simulator.machine.layout import Layout
from ttfuzz.harness.simulator.numerics.formats import FORMATS
from ttfuzz.harness.simulator.numerics.pages import buffer_form, tensor_form
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Fault


def refusal(kernel: CompiledKernel) -> Fault | None:
    return (
        _beyond_chip(kernel)
        or _unknown_format(kernel)
        or _bad_page(kernel)
        or _bad_allocation(kernel)
        or _beyond_l1(kernel)
        or _beyond_model(kernel)
    )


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
    named = {index for thread in kernel.threads for index in thread.tensor_indices}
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


def _beyond_model(kernel: CompiledKernel) -> Fault | None:
    roles = [thread.role for thread in kernel.threads]
    if len(set(roles)) < len(roles):
        text = "a node has one compute, one reader and one writer thread"
        return Fault("unsupported", "threads", text)
    if len(kernel.tensors) + kernel.global_semaphores >= addresses.MAX_ARGUMENTS:
        text = f"a thread may have {addresses.MAX_ARGUMENTS} arguments"
        return Fault("unsupported", "size-limit", text)
    if kernel.math_fidelity != "HiFi4" or kernel.math_approx_mode:
        text = "only full math fidelity, with no approximation, is modelled"
        return Fault("unsupported", "math-mode", text)
    texts = [without_normalisation(t.cpp) for t in kernel.threads if t.role == "compute"]
    texts += [text for _, text in kernel.headers]
    for text in texts:
        if ("TRISC" in text or "UCK" in text) and (match := PER_STREAM_CODE.search(text)):
            return Fault("unsupported", "per-stream-code", f"the C++ depends on {match[0]}")
    return None
