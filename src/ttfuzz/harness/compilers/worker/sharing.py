"""A launch's tensors in shared memory, which has no name and so cannot be left behind."""

import ctypes
import mmap
from collections.abc import Callable, Sequence

import torch

from .channel import Message
from .virtual_ttnn.tensor import Tensor

_LIBC = ctypes.CDLL(None, use_errno=True)
_CLOSE_ON_EXEC = 1


def judged(tensors: Sequence[Tensor], ask: Callable[[int, list[int]], Message]) -> Message:
    """Lend ttfuzz the tensors of a launch, and keep the results if its reply says there are any.

    `ask` is given the memory's file descriptor, and each tensor's offset in it.
    """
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
        reply = ask(file.fileno(), places)
    for tensor, after in zip(tensors, pages, strict=True) if reply["has_values"] else ():
        if tensor.pages is None or not torch.equal(_bytes(tensor.pages), _bytes(after)):
            tensor.buffer.pages = after.clone()
    return reply


def _bytes(pages: torch.Tensor) -> torch.Tensor:
    return pages.view(torch.uint8)


def _nameless_file() -> int:
    # conda-forge's Python is built without os.memfd_create.
    descriptor: int = _LIBC.memfd_create(b"ttfuzz", _CLOSE_ON_EXEC)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "cannot make shared memory for a launch")
    return descriptor
