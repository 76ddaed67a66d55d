"""Checks a launch before it is built: whether the chip would take it, and whether we can."""

import re

from ttfuzz.harness.backends.simulator import addresses
from ttfuzz.harness.backends.simulator.formats import FORMATS, format_of
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Fault

# The workers of a Blackhole with no column harvested.
COLUMNS, ROWS = 13, 10
MAX_SEMAPHORES = 16
# What firmware and kernel code leave of a node's 1536 KiB. It is tt-lang's budget too.
L1_BYTES = 1432 * 1024

# Compute is built once for its three streams, so its code must not ask which of them it is.
_PER_STREAM_CODE = re.compile(r"TRISC_(?:UNPACK|MATH|PACK)|UCK_CHLKC|COMPILE_FOR_TRISC\s*[=!<>]")


def refusal(kernel: CompiledKernel) -> Fault | None:
    return (
        _beyond_chip(kernel)
        or _unknown_format(kernel)
        or _beyond_l1(kernel)
        or _beyond_model(kernel)
    )


def _beyond_chip(kernel: CompiledKernel) -> Fault | None:
    columns, rows = kernel.grid
    if not (0 < columns <= COLUMNS and 0 < rows <= ROWS):
        text = f"the launch has a grid of {columns}x{rows}, and the chip has {COLUMNS}x{ROWS} nodes"
        return Fault("protocol", "grid-exceeds-chip", text)
    if kernel.semaphores > MAX_SEMAPHORES:
        text = f"the launch has {kernel.semaphores} semaphores, and a node has {MAX_SEMAPHORES}"
        return Fault("protocol", "too-many-semaphores", text)
    last = max((buffer.index for buffer in kernel.buffers), default=0)
    if last >= addresses.MAX_BUFFERS:
        text = f"the launch has a buffer {last}, and a node has 0 to {addresses.MAX_BUFFERS - 1}"
        return Fault("protocol", "too-many-buffers", text, buffer=last)
    return None


def _unknown_format(kernel: CompiledKernel) -> Fault | None:
    dtypes = {buffer.dtype for buffer in kernel.buffers} | {t.dtype for t in kernel.tensors}
    if unknown := sorted(dtype for dtype in dtypes if dtype.lower() not in FORMATS):
        text = f"only {' and '.join(sorted(FORMATS))} are modelled, not {unknown[0]}"
        return Fault("unsupported", "dtype", text)
    return None


def _beyond_l1(kernel: CompiledKernel) -> Fault | None:
    memories: dict[int, int] = {}
    for buffer in kernel.buffers:
        owner = buffer.index if buffer.shares_memory_with is None else buffer.shares_memory_with
        memories[owner] = max(
            memories.get(owner, 0), buffer.pages * format_of(buffer.dtype).tile_bytes
        )
    buffers = sum(memories.values())
    # A tensor is dealt out over every node of the chip. One that no thread names may be another
    # position of a tensor that is passed twice.
    named = {index for thread in kernel.threads for index in thread.tensor_indices}
    tensors = sum(
        -(-tensor.tiles // (COLUMNS * ROWS)) * format_of(tensor.dtype).tile_bytes
        for index, tensor in enumerate(kernel.tensors)
        if tensor.memory == "L1" and index in named
    )
    scratch = kernel.scratch_bytes + addresses.SEMAPHORE_STRIDE * kernel.global_semaphores
    if buffers + tensors + scratch > L1_BYTES:
        text = (
            f"the launch needs {buffers + tensors + scratch:,} bytes of L1 on a node, which has "
            f"{L1_BYTES:,} free: {buffers:,} for buffers, {tensors:,} for tensors and "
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
    dtypes = {buffer.index: buffer.dtype for buffer in kernel.buffers}
    for buffer in kernel.buffers:
        owner = buffer.shares_memory_with
        if owner is not None and dtypes.get(owner) != buffer.dtype:
            text = "buffers of different formats share their memory"
            return Fault("unsupported", "shared-memory", text)
    texts = [t.cpp for t in kernel.threads if t.role == "compute"] + [h for _, h in kernel.headers]
    for text in texts:
        if ("TRISC" in text or "UCK" in text) and (match := _PER_STREAM_CODE.search(text)):
            return Fault("unsupported", "per-stream-code", f"the C++ depends on {match[0]}")
    return None
