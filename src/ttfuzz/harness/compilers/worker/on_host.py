"""The worker that needs no device."""

from pathlib import Path

from . import (
    assertions,
    capture,
    compiling,
    identity,
    passes,
    python_simulator,
    scripts,
    server,
    standin,
    tracing,
)
from .channel import Channel


def main(harness: Channel, scratch: Path, flags: list[str]) -> None:
    standin.install(make_host_tensors="plain" in flags)
    scripts.intercept_operations()
    handlers: dict[str, server.Handler] = {
        "break_assertion": assertions.break_one,
        "compile": compiling.compile_script,
        "inventory": identity.inventory,
        "tracing_problems": tracing.problems,
        "capture": capture.capture,
        "simulate": python_simulator.simulate,
        "dump": passes.dump,
        "optimise": passes.optimise,
    }
    server.serve(harness, scratch, handlers)
