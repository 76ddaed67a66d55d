"""What a tt-lang compiler made of one operation. Plain data, free of the reference."""

from dataclasses import dataclass
from typing import Literal, TypeAlias


@dataclass(frozen=True)
class CompiledThread:
    name: str
    role: Literal["compute", "reader", "writer"]
    cpp: str
    # The tensors whose addresses open this thread's common runtime arguments.
    tensor_indices: tuple[int, ...]
    # The buffers whose base addresses come next, before the scratch area and global semaphores.
    buffer_addresses: tuple[int, ...] = ()
    # What get_compile_time_arg_val reads. None stands for the usual list: every buffer's index,
    # then in data movement two words for each tensor (2 for DRAM or 0 for L1, and its page size).
    compile_args: tuple[int, ...] | None = None


@dataclass(frozen=True)
class CompiledBuffer:
    """A circular buffer, the compiler's hidden ones included."""

    index: int
    pages: int
    dtype: str
    # The buffer of lowest index whose memory this one reuses, if it has none of its own.
    shares_memory_with: int | None = None


@dataclass(frozen=True)
class CompiledTensor:
    tiles: int
    dtype: str
    memory: Literal["DRAM", "L1"]


@dataclass(frozen=True)
class CompiledKernel:
    """Everything that the runtime would hand to the chip. Dtypes are ttnn's names."""

    grid: tuple[int, int]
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


Compilation: TypeAlias = CompiledKernel | CompileFailure
