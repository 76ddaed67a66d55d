"""Compile a generated script: host tensors and calls of one operation."""

import resource
import signal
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


def time_script(request: Message, folder: Path, server: Channel) -> float | None:
    """The seconds of CPU that it takes, or None if it does not compile. What it made is noted.

    At the request's limit, if it has one, SIGPROF ends the process.
    """
    code, began = scripts.save(request["source"], folder), cpu_seconds()
    made: list[Message] = []
    signal.setitimer(signal.ITIMER_PROF, request.get("limit", 0))
    try:
        scripts.run(code, lambda call: made.append(launch(call)))
        return cpu_seconds() - began
    except (Exception, SystemExit) as error:
        made.append(failures.from_exception(error))
        return None
    finally:
        signal.setitimer(signal.ITIMER_PROF, 0)
        if made and "limit" in request:
            server.send({"note": made[-1]})


def cpu_seconds() -> float:
    """Of all threads, and of the programs that the compiler has run."""
    used = map(resource.getrusage, (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
    return sum(each.ru_utime + each.ru_stime for each in used)
