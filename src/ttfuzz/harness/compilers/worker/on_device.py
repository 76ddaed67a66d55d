"""The worker that owns a real device, or ttsim. Nothing here stands in for anything."""

import contextlib
import functools
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import ttnn

from . import failures, scripts, server, tiling
from .channel import Channel, Message

# Both as one float32 and as two bfloat16 this is about 6e8, which no input holds.
_FILLER = 0x4E0F4E0F


def main(harness: Channel, scratch: Path) -> None:
    # tt-metal keeps megabytes of binaries for each kernel, which would fill the user's home.
    os.environ["TT_METAL_CACHE"] = str(scratch / "cache")
    os.dup2(2, 1)  # ttsim and tt-metal say what went wrong on standard output.
    sys.stdout = Path(os.devnull).open("w")  # noqa: SIM115
    scripts.intercept_operations()
    handlers: dict[str, server.Handler] = {
        "runtime_root": lambda *_: os.environ.get("TT_METAL_RUNTIME_ROOT", ""),
        "open": lambda request, *_: _device(request["device"]).arch().name.lower(),
        "run": _run,
        "close": lambda request, *_: ttnn.close_device(_device(request["device"])),
    }
    server.serve(harness, scratch, handlers)


@functools.cache
def _device(number: int) -> Any:
    return ttnn.open_device(device_id=number)


def _scrub(device: Any, grid: object) -> None:
    """Kernels share their inputs, so a page that is never written might hold the right tile."""
    whole = device.compute_with_storage_grid_size()
    columns, rows = grid if isinstance(grid, tuple) else (whole.x, whole.y)
    columns, rows = min(columns, whole.x), min(rows, whole.y)
    free = ttnn.get_memory_view(device, ttnn.BufferType.L1).largest_contiguous_bytes_free_per_bank
    # One page a node: tensors are placed from the top, so any remainder would spare buffer 0.
    words = free // 4
    nodes = ttnn.CoreRange(ttnn.CoreCoord(0, 0), ttnn.CoreCoord(columns - 1, rows - 1))
    shard = ttnn.ShardSpec(ttnn.CoreRangeSet([nodes]), (1, words), ttnn.ShardOrientation.ROW_MAJOR)
    memory = ttnn.MemoryConfig(ttnn.TensorMemoryLayout.HEIGHT_SHARDED, ttnn.BufferType.L1, shard)
    filler = torch.full((columns * rows, words), _FILLER, dtype=torch.int32)
    ttnn.deallocate(ttnn.from_torch(filler, ttnn.int32, device=device, memory_config=memory))


def _run(request: Message, scratch: Path, _: Channel) -> Message | None:
    """Returns the failure, or nothing once the tensors are stored."""
    device = _device(request["device"])
    tensors: list[Any] = []
    calls: list[scripts.Call] = []

    def placed(blanks: tuple[Any, ...], values: Sequence[Any]) -> list[Any]:
        """What is passed twice stays one tensor."""
        made: dict[int, Any] = {}
        for value, blank in zip(values, blanks, strict=True):
            if id(blank) not in made:
                form = {"layout": blank.layout, "memory_config": blank.memory_config()}
                made[id(blank)] = ttnn.from_torch(value, blank.dtype, device=device, **form)
        tensors.extend(made.values())
        return [made[id(blank)] for blank in blanks]

    def handle(call: scripts.Call) -> None:
        call.ask_the_device()
        shapes = [tuple(blank.shape) for blank in call.arguments]
        calls.pop()
        if calls:
            # All that an earlier call leaves behind is in the compiler's cache.
            call.operation(*placed(call.arguments, [*map(torch.zeros, shapes)]), **call.keywords)
            return
        _scrub(device, call.settings.get("grid"))
        arguments = placed(call.arguments, tiling.load(scratch, shapes))
        os.environ["TTLANG_COMPILE_ONLY"] = "0"
        call.operation(*arguments, **call.keywords)
        tiling.store(scratch, [ttnn.to_torch(tensor) for tensor in arguments])

    try:
        code = scripts.save(request["source"], scratch)
        scripts.run(code, calls.append)  # Only to learn which call is the last.
        scripts.run(code, handle)
    except Exception as error:
        return failures.from_exception(error) | {"log": str(error)}
    finally:
        for tensor in tensors:
            with contextlib.suppress(RuntimeError):
                ttnn.deallocate(tensor)
    return None if tensors else failures.failure("unreadable", "the script calls no operation")
