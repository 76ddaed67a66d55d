"""The worker that needs no device."""

from pathlib import Path

from . import (
    capture,
    compiling,
    headers,
    identity,
    options,
    passes,
    scripts,
    server,
    standin,
    tracing,
)
from .channel import Channel

HANDLERS: dict[str, server.Handler] = {
    "break_assertion": passes.break_assertion,
    "compile": compiling.compile_script,
    "inventory": identity.inventory,
    "options": options.discover,
    "time": compiling.time_script,
    "tt_metal": headers.tt_metal,
    "tracing_problems": tracing.problems,
    "capture": capture.capture,
    "dump": passes.dump,
    "optimise": passes.optimise,
}


def main(harness: Channel, scratch: Path) -> None:
    standin.install()
    scripts.intercept_operations()
    server.serve(harness, scratch, HANDLERS)
