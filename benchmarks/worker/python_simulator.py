"""Run a generated script on `ttl.sim`, which executes the Python source and compiles nothing."""

import importlib
import sys
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from . import failures, scripts, server, standin, tiling
from .channel import Channel, Message


def main(harness: Channel, scratch: Path) -> None:
    standin.install()
    server.serve(harness, scratch, {"simulate": simulate})


def simulate(request: Message, scratch: Path, _server: Channel) -> str:
    """Returns why the simulator refused, or nothing once the tensors are stored."""
    calls = []
    try:
        sim = importlib.import_module("ttl.sim")
        sys.modules["ttl"], sys.modules["ttnn"] = sim.ttl, sim.ttnn
        sim.ttl.ttl_api = SimpleNamespace()  # Scripts name their architecture there.
        original = sim.ttl.operation

        def operation(grid: Any, **_compiler_settings: Any) -> Any:
            return lambda function: lambda *tensors: calls.append((grid, function, tensors))

        sim.ttl.operation = operation
        scripts.run(scripts.save(request["source"], scratch), lambda _: None)
        ((grid, function, blanks),) = calls
        values = tiling.load(scratch, [tuple(blank.shape) for blank in blanks])
        tensors = [
            sim.ttnn.from_torch(value, dtype=blank.dtype, layout=blank.layout)
            for value, blank in zip(values, blanks, strict=True)
        ]
        original(grid=grid)(function)(*tensors)
        tiling.store(scratch, [sim.ttnn.to_torch(tensor) for tensor in tensors])
    except Exception as error:
        # The wheels' simulator fails again while reporting a refusal.
        *_, first = failures.causes(error)
        line = str(first).strip().partition("\n")[0]
        return str(failures.failure("", f"{type(first).__name__}: {line}")["message"])
    return ""
