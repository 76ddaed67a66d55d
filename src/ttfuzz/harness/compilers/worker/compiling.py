"""Compile a generated script: host tensors and calls of one operation."""

from itertools import count
from pathlib import Path

from . import failures, scripts
from .channel import Channel, Message
from .launch import launch


def compile_script(request: Message, folder: Path, server: Channel) -> Message:
    """Each launch is noted at once, since the next call may end the process."""
    positions = count()

    def handle(call: scripts.Call) -> None:
        server.send({"note": {"position": next(positions), "launch": launch(call)}})

    try:
        scripts.run(scripts.save(request["source"], folder), handle)
    except (Exception, SystemExit) as error:
        return failures.from_exception(error)
    return {} if next(positions) else failures.failure("unreadable", "the script makes no call")
