"""Sends each launch to ttfuzz, and gives the program its results or its fault.

The tensors lie in one piece of shared memory, which has no name and so cannot be left behind.
"""

import contextlib
import ctypes
import functools
import json
import mmap
import os
import socket
import threading
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from multiprocessing.reduction import send_handle
from pathlib import Path
from typing import Any

import torch

from ..channel import Message
from ..failures import Unreadable
from ..launch import describe
from ..virtual_ttnn import programs
from ..virtual_ttnn.patching import NotModelled
from ..virtual_ttnn.tensor import Tensor

FOLDER = Path(os.environ["TTFUZZ_RUN"])
_LIBC = ctypes.CDLL(None, use_errno=True)
_CLOSE_ON_EXEC = 1
_GONE = "the virtual device has gone: ttfuzz was killed, or ran out of memory"


class DeviceFault(RuntimeError):
    """A launch hung, raced, broke a protocol or gave a wrong value."""


@dataclass
class Origin:
    """The call of an operation that a launch comes from."""

    operation: str
    tensors: list[Tensor]
    folder: Path
    # The fields of its `OperationCall`, if they are known.
    call: Callable[[], Message | None] = lambda: None
    # Given a thread's name and C++, the Python "file:number" of each line that has one.
    lines: Callable[[str, str], dict[int, str]] = lambda *_: {}


class _State(threading.local):
    origin: Origin | None = None


current = _State()
_one_at_a_time = threading.Lock()


def install() -> None:
    programs.receivers.append(_launch)


def _launch(io_tensors: list[Tensor], program: Any) -> None:
    __tracebackhide__ = True
    # A launch made by hand lists the runner's scratch memory too, which is row-major.
    tiled = [tensor for tensor in io_tensors if tensor.paging.is_tiled]
    origin = current.origin or Origin("ttnn.generic_op", tiled, Path.cwd())
    if not all(tensor.placed_on for tensor in origin.tensors):
        raise RuntimeError(f"the tensors of {origin.operation} must all be on the device")
    test = os.environ.get("PYTEST_CURRENT_TEST")
    request: Message = {"operation": origin.operation, "test": test}
    try:
        request |= {"kernel": describe(program, origin.tensors, origin.folder)}
    except Unreadable as error:
        request |= {"unreadable": str(error)}
    with _one_at_a_time, _shared(origin.tensors) as (descriptor, places, pages):
        request |= {"call": origin.call(), "places": places}
        reply = _ask(request, descriptor, origin)
        if reply["has_values"]:
            for tensor, after in zip(origin.tensors, pages, strict=True):
                if tensor.pages is None or not torch.equal(_bytes(tensor.pages), _bytes(after)):
                    tensor.buffer.pages = after.clone()
    if reply["printed"]:
        print(reply["printed"].rstrip("\n"), flush=True)
    if message := reply["error"]:
        raise NotModelled(message) if reply["is_unsupported"] else DeviceFault(message)


def _bytes(pages: torch.Tensor) -> torch.Tensor:
    return pages.view(torch.uint8)


@contextlib.contextmanager
def _shared(tensors: Sequence[Tensor]) -> Iterator[tuple[int, list[int], list[torch.Tensor]]]:
    """The memory's file descriptor, and where each tensor lies in it, as an offset and as pages."""
    offsets: dict[object, int] = {}
    sizes, end = [], 0
    for tensor in tensors:
        paging = tensor.paging
        sizes.append(paging.pages * paging.page_shape[0] * paging.page_shape[1])
        sizes[-1] *= paging.held_as.itemsize
        if tensor.buffer not in offsets:
            offsets[tensor.buffer] = end
            end += sizes[-1] + -sizes[-1] % mmap.PAGESIZE
    places = [offsets[tensor.buffer] for tensor in tensors]
    with open(_nameless_file(), "wb") as file:
        file.truncate(end + 1)
        whole = torch.frombuffer(mmap.mmap(file.fileno(), 0), dtype=torch.uint8)
        pages = [
            whole[place : place + size].view(t.paging.held_as).view(t.tiles, *t.paging.page_shape)
            for t, place, size in zip(tensors, places, sizes, strict=True)
        ]
        for tensor, shared in zip(tensors, pages, strict=True):
            if tensor.pages is not None:
                shared.copy_(tensor.pages)
        yield file.fileno(), places, pages


def _nameless_file() -> int:
    # conda-forge's Python is built without os.memfd_create.
    descriptor: int = _LIBC.memfd_create(b"ttfuzz", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "cannot make shared memory for a launch")
    return descriptor


def _ask(request: Message, descriptor: int, origin: Origin) -> Message:
    try:
        server = _connection(os.getpid())
    except OSError:
        raise RuntimeError(_GONE) from None
    try:
        server.send_bytes(json.dumps(request).encode())
        send_handle(server, descriptor, 0)
        while "cpp" in (reply := json.loads(server.recv_bytes())):
            server.send_bytes(json.dumps(origin.lines(reply["thread"], reply["cpp"])).encode())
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
