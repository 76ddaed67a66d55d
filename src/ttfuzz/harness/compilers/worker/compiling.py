"""Compile a generated script: host tensors and calls of one operation, of which the last counts."""

from pathlib import Path

from . import failures, scripts
from .channel import Channel, Message
from .launch import launch


def compile_script(request: Message, folder: Path, _: Channel) -> Message:
    kernels: list[Message] = []

    def handle(call: scripts.Call) -> None:
        kernels.append(launch(call.operation, call.arguments, call.keywords, folder))

    try:
        scripts.run(scripts.save(request["source"], folder), handle)
    except (Exception, SystemExit) as error:
        return failures.from_exception(error)
    return kernels[-1] if kernels else failures.failure("unreadable", "the script makes no call")
