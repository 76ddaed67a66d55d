"""JSON messages between processes, and forked children that may die or hang at any time."""

import contextlib
import ctypes
import json
import os
import signal
import sys
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import wait
from pathlib import Path
from typing import Any

Message = dict[str, Any]

# Opens every message, since a wrapper or a site hook may print before we own standard output.
MARK = b"\x1ettfuzz "
_PR_SET_PDEATHSIG = 1


class Abandoned(BaseException):
    """The harness has gone."""


class Channel:
    def __init__(self, incoming: int, outgoing: int) -> None:
        self.incoming, self.outgoing = incoming, outgoing
        self._unread = bytearray()

    def send(self, message: object) -> None:
        rest = memoryview(MARK + json.dumps(message).encode() + b"\n")
        while rest:
            rest = rest[os.write(self.outgoing, rest) :]

    def receive(self, timeout: float | None = None, lifeline: int | None = None) -> Message:
        """Raises EOFError, TimeoutError, or Abandoned once `lifeline` is closed."""
        deadline = None if timeout is None else time.monotonic() + timeout
        watched = [self.incoming] if lifeline is None else [self.incoming, lifeline]
        unread = self._unread
        while (start := unread.find(MARK)) < 0 or (end := unread.find(b"\n", start)) < 0:
            ready = wait(watched, None if deadline is None else deadline - time.monotonic())
            if not ready:
                raise TimeoutError
            if lifeline in ready:
                raise Abandoned
            if not (data := os.read(self.incoming, 1 << 16)):
                raise EOFError
            unread += data
        message: Message = json.loads(unread[start + len(MARK) : end])
        del unread[: end + 1]
        return message

    def close(self) -> None:
        os.close(self.incoming)
        os.close(self.outgoing)


def take_standard_streams() -> Channel:
    """Keep standard input and output for messages, and give everyone else the null device."""
    channel = Channel(os.dup(0), os.dup(1))
    silence_standard_streams()
    return channel


def silence_standard_streams() -> None:
    null = os.open(os.devnull, os.O_RDWR)
    os.dup2(null, 0)
    os.dup2(null, 1)
    os.close(null)


def die_with_parent() -> None:
    if sys.platform == "linux":
        ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


class Child:
    """A fork that runs `body`, in a process group of its own, and dies with its parent."""

    def __init__(self, body: Callable[[Channel], None], parent: Channel) -> None:
        (requests, to_child), (from_child, replies) = os.pipe(), os.pipe()
        self.channel, inside = Channel(from_child, to_child), Channel(requests, replies)
        self._pid = os.fork()
        if self._pid:
            inside.close()
            return
        try:
            os.setpgid(0, 0)
            die_with_parent()
            self.channel.close()
            parent.close()
            body(inside)
        except EOFError:
            pass
        except BaseException as error:
            # Our own failure must never read as the compiler's.
            said = f"{type(error).__name__}: {error}".strip().removeprefix("MachineFault: ")
            inside.send({"worker_error": said.partition("\n")[0], "log": traceback.format_exc()})
        finally:
            os._exit(0)

    def stop(self) -> int:
        """Kill it and whatever it started. Returns its exit status, or minus its signal."""
        for kill in (os.killpg, os.kill):
            with contextlib.suppress(ProcessLookupError, PermissionError):
                kill(self._pid, signal.SIGKILL)
        self.channel.close()
        status = os.waitpid(self._pid, 0)[1]
        remove_openmp_file(self._pid)
        return os.waitstatus_to_exitcode(status)


def remove_openmp_file(pid: int) -> None:
    """torch's OpenMP makes one for each process, and removes it only on an orderly exit."""
    with contextlib.suppress(OSError):
        Path(f"/dev/shm/__KMP_REGISTERED_LIB_{pid}_{os.getuid()}").unlink()
