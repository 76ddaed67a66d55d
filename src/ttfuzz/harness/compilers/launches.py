"""A call, a compilation and a launch, read from what the worker or a user's program sends."""

import math
import mmap
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import TypeAdapter, ValidationError

from ttfuzz.oracles.chips import CHIPS, Arch
from ttfuzz.oracles.compilation import Compilation, CompiledKernel, CompileFailure, Metal
from ttfuzz.oracles.observation import Contents, Place
from ttfuzz.reference.kernel.language.captured_call import OperationCall

_KERNEL = TypeAdapter(CompiledKernel)
call_of = TypeAdapter(OperationCall).validate_python


@dataclass(frozen=True)
class ScriptLaunch:
    """A launch that a program waits for."""

    # None if the launch was made by hand, or the operation's body was not seen to run.
    call: OperationCall | None
    kernel: CompiledKernel
    # The program's own memory: what is written here is its result.
    tensors: list[Contents]
    # The Python "file:number" of a line of C++. Asks the program, so keep it for faults.
    source_of: Callable[[Place], str | None] = lambda _: None


def chip_fields(arch: Arch) -> dict[str, Any]:
    """What the virtual ttnn is told, since it can import nothing of ours."""
    return {"arch": arch, **vars(CHIPS[arch])}


def compilation_of(fields: dict[str, Any], metal: Metal) -> Compilation:
    if "kind" in fields:
        return CompileFailure(**fields)
    try:
        return _KERNEL.validate_python(fields | {"metal": metal})
    except ValidationError as error:
        return CompileFailure("unreadable", "a launch of unknown form", str(error))


def launch_of(fields: dict[str, Any], memory: int, metal: Metal) -> ScriptLaunch | CompileFailure:
    """`memory` is the descriptor of the file that the worker's `sharing.py` laid out."""
    if isinstance(kernel := compilation_of(fields["kernel"], metal), CompileFailure):
        return kernel
    call = None
    with suppress(ValidationError):
        call = call_of(fields["call"])
    return ScriptLaunch(call, kernel, _tensors(memory, kernel, fields["places"]))


def _tensors(descriptor: int, kernel: CompiledKernel, places: Sequence[int]) -> list[Contents]:
    """A tensor that was passed twice is one array."""
    memory = mmap.mmap(descriptor, 0)
    arrays: dict[int, Contents] = {}
    for tensor, offset in zip(kernel.tensors, places, strict=True):
        shape = (tensor.tiles, *tensor.page_shape)
        dtype = "uint16" if tensor.dtype.startswith("bfloat") else tensor.dtype
        array = np.frombuffer(memory, dtype, math.prod(shape), offset).reshape(shape)
        arrays.setdefault(offset, array)
    return [arrays[offset] for offset in places]
