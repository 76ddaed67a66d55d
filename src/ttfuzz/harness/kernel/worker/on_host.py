"""The worker that needs no device."""

from pathlib import Path

import numpy.testing  # noqa: F401 (here once, and not in every fork that captures)
import torch.testing  # noqa: F401

from . import capture, compiling, passes, python_simulator, scripts, server, speedups, standin
from .channel import Channel


def main(harness: Channel, scratch: Path, flags: list[str]) -> None:
    standin.install(make_host_tensors="plain" in flags)
    scripts.intercept_operations()
    if "plain" not in flags:
        speedups.apply()
    handlers: dict[str, server.Handler] = {
        "compile": compiling.compile_script,
        "capture": capture.capture,
        "simulate": python_simulator.simulate,
        "dump": passes.dump,
        "optimise": passes.optimise,
    }
    server.serve(harness, scratch, handlers)
