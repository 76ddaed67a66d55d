"""Sends each launch to ttfuzz, and gives the program its results or its fault."""

import contextlib
import functools
import json
import os
import socket
import sys
import threading
import uuid
from collections.abc import Callable
from dataclasses import dataclass, field
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any, NamedTuple

from ..channel import Message
from ..failures import Unreadable
from ..headers import tt_metal
from ..launch import describe
from ..sharing import judged
from ..virtual_ttnn import leak_report, memory, programs
from ..virtual_ttnn.patching import NotModelled
from ..virtual_ttnn.spreading import on_each_chip, turn
from ..virtual_ttnn.tensor import Tensor

FOLDER = Path(os.environ["TTFUZZ_RUN"])
_GONE = "the virtual device has gone: ttfuzz was killed, or ran out of memory"


class DeviceFault(RuntimeError):
    """A launch hung, raced, broke a protocol or gave a wrong value."""


@dataclass
class Seen:
    """What was seen while a call compiled. tt-lang runs no body for a call that it has cached."""

    # The fields of its `OperationCall`, if they are known.
    call: Message | None = None
    # For each thread, the last IR of its module, with source locations.
    ir: dict[str, str] = field(default_factory=dict)

    def lines(self, thread: str, cpp: str) -> dict[int, str]:
        if thread not in self.ir:
            return {}
        from . import source_lines  # A program that launches by hand need not have tt-lang.

        return source_lines.of(self.ir[thread], thread, cpp)


class Origin(NamedTuple):
    """The call of an operation that a launch comes from."""

    operation: str
    tensors: list[Tensor]
    folder: Path
    seen: Seen


class _State(threading.local):
    origin: Origin | None = None


current = _State()
_one_at_a_time = threading.Lock()


def heading(operation: str) -> Message:
    """What ttfuzz is told of every call."""
    return {
        "operation": operation,
        "version": str(getattr(sys.modules.get("ttl"), "__version__", "unknown")),
        "test": os.environ.get("PYTEST_CURRENT_TEST"),
        "phases": os.environ.get("TTFUZZ_RUN_PHASES", "").split(),
    }


def install() -> None:
    memory.become(json.loads((FOLDER / "chip").read_bytes()))
    programs.receivers.append(_launch)
    leak_report.install()


def _launch(io_tensors: list[Tensor], program: Any) -> None:
    __tracebackhide__ = True
    # A launch made by hand lists the runner's scratch memory too: row-major shards in L1.
    given = [tensor for tensor in io_tensors if tensor.paging.is_tiled or not tensor.paging.nodes]
    origin = current.origin or Origin("ttnn.generic_op", given, Path.cwd(), Seen())
    if not all(tensor.placed_on for tensor in origin.tensors):
        raise RuntimeError(f"the tensors of {origin.operation} must all be on the device")
    try:
        kernel = describe(program, origin.tensors, origin.folder)
    except Unreadable as error:
        kernel = {"kind": "unreadable", "message": str(error)}

    def ask(descriptor: int, places: list[int]) -> Message:
        # It stays if there is no answer, however the program ends or goes on.
        note, request = FOLDER / f"launching-{uuid.uuid4().hex}", heading(origin.operation)
        with contextlib.suppress(OSError):
            note.write_text(json.dumps(request))
        (FOLDER / f"compiling-{os.getpid()}").unlink(missing_ok=True)
        request |= {"call": origin.seen.call, "kernel": kernel, "places": places}
        request |= {"tt_metal": tt_metal(), "chip": turn.chip}
        reply = _ask(request, descriptor, origin.seen)
        note.unlink(missing_ok=True)
        return reply

    with _one_at_a_time:
        _run(origin.tensors, ask)


@on_each_chip
def _run(tensors: list[Tensor], ask: Callable[[int, list[int]], Message]) -> None:
    __tracebackhide__ = True
    reply = judged(tensors, ask)
    if reply["printed"]:
        print(reply["printed"].rstrip("\n"), flush=True)
    if message := reply["error"]:
        raise NotModelled(message) if reply["is_unsupported"] else DeviceFault(message)


def _ask(request: Message, descriptor: int, seen: Seen) -> Message:
    try:
        server = _connection(os.getpid())
    except OSError:
        raise RuntimeError(_GONE) from None
    try:
        server.send_bytes(json.dumps(request).encode())
        send_handle(server, descriptor, 0)
        while "cpp" in (reply := json.loads(server.recv_bytes())):
            server.send_bytes(json.dumps(seen.lines(reply["thread"], reply["cpp"])).encode())
    except BaseException as error:
        # Or the late answer would be taken for the next launch's.
        server.close()
        _connection.cache_clear()
        if isinstance(error, (EOFError, ConnectionError)):
            raise RuntimeError(_GONE) from None
        raise
    answer: Message = reply
    return answer


@functools.cache
def _connection(_process: int) -> Connection:
    """One for each process, so that a fork makes its own."""
    # The folder's own path may be too long for a socket's address.
    folder = os.open(FOLDER, os.O_PATH)
    try:
        with socket.socket(socket.AF_UNIX) as client:
            client.setblocking(True)
            client.connect(f"/proc/self/fd/{folder}/socket")
            return Connection(client.detach())
    finally:
        os.close(folder)
