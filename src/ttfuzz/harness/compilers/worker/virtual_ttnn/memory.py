"""The chip's memory: what is allocated, at which address, and whether there is room.

Fragmentation is not modelled.
"""

import contextlib
import itertools
import math
import weakref
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import torch
import ttnn

from ..failures import Unreadable
from .formats import is_block_float, rounded
from .leftovers import leftovers, seeds
from .paging import Paging, chip
from .spreading import turn

# What tt-metal keeps of each bank of DRAM, and of L1 for kernels' code unless it is told otherwise.
_DRAM_KEPT, KERNEL_BYTES = 1_048_704, 69 * 1024
# Bytes in each bank. Opening a device sets L1's.
capacity: dict[str, int] = {}
banks: dict[str, int] = {}

# Far from any count or index, and the bits of no round float, so that an address can be told from a
# number among the arguments.
_addresses = itertools.cycle(range(0x4D3A_7040, 0x5D00_0000, 0x100))
# Every buffer and global semaphore that is in use, by its address.
live: "weakref.WeakValueDictionary[int, Any]" = weakref.WeakValueDictionary()
_used = {"DRAM": 0, "L1": 0}


def become(fields: dict[str, Any]) -> None:
    """From now on the device is the chip with these fields of the harness's `Chip`."""
    vars(chip).update(fields)
    banks.update(DRAM=chip.dram_banks, L1=math.prod(chip.grid))
    capacity.update(DRAM=chip.dram_bank_bytes - _DRAM_KEPT, L1=chip.l1_bytes)


def _address_for(owner: object) -> int:
    address = next(address for address in _addresses if address not in live)
    live[address] = owner
    return address


class GlobalSemaphore:
    def __init__(self, device: Any, cores: Any, initial_value: int, *_: Any, **__: Any) -> None:
        self.value = initial_value
        self.address = _address_for(self)


class Buffer:
    """The storage of a tensor and of its views."""

    def __init__(self, paging: Paging, on_device: bool) -> None:
        self.paging = paging
        self._pages: torch.Tensor | None = None
        # In place of those, each chip's own, once they may differ.
        self._of_chips: list[torch.Tensor | None] = []
        # Set while it holds leftovers, which are made only if they are read.
        self._seed: int | None = None
        self.is_allocated = True
        self.holders: weakref.WeakValueDictionary[int, Any] = weakref.WeakValueDictionary()
        self.bytes_per_bank = 0
        # What is made in a later chip's turn is only copied into the first chip's result.
        if on_device and not turn.chip:
            self._allocate()
        self.address = _address_for(self)

    @property
    def pages(self) -> torch.Tensor | None:
        """None is zeros. Pages are replaced, never changed, so they may be shared."""
        if self._of_chips:
            return self._of_chips[turn.chip or 0]
        if self._seed is not None:
            paging = self.paging
            shape, nans = (paging.pages, *paging.page_shape), not is_block_float(paging.dtype)
            self._pages = rounded(leftovers(shape, paging.held_as, self._seed, nans), paging.dtype)
            self._seed = None
        return self._pages

    @pages.setter
    def pages(self, pages: torch.Tensor | None) -> None:
        if turn.chip is None:
            self._pages, self._seed, self._of_chips = pages, None, []
        else:
            self._of_chips = self._of_chips or [self.pages] * turn.chips
            self._pages, self._of_chips[turn.chip] = None, pages

    @property
    def parts(self) -> int:
        """The number of chips, or 0 while they all hold the same."""
        return len(self._of_chips)

    def leave_unwritten(self) -> None:
        self._seed = next(seeds)

    def _allocate(self) -> None:
        paging, memory = self.paging, self.paging.memory
        columns, rows = chip.grid
        if memory == "L1" and any(x >= columns or y >= rows for x, y in paging.nodes):
            raise RuntimeError(f"a shard lies outside the device's {columns}x{rows} nodes")
        # As in tt-metal, a buffer takes the same range of addresses in every bank.
        pages = paging.shard_pages or math.ceil(paging.pages / banks[memory])
        wanted = pages * paging.aligned_page_bytes
        if wanted > free(memory):
            raise RuntimeError(
                f"Out of Memory: a tensor of shape {paging.shape} needs {wanted} B in each bank "
                f"of {memory}, where {free(memory)} B of {capacity[memory]} B are free"
            )
        self.bytes_per_bank = wanted
        _used[memory] += wanted

    @contextlib.contextmanager
    def as_if_on_device(self) -> Iterator[None]:
        """A host tensor takes its room for one launch, so that the runner sees what is left."""
        if self.bytes_per_bank:
            yield
            return
        try:
            self._allocate()
        except RuntimeError as error:
            raise Unreadable(str(error)) from error
        try:
            yield
        finally:
            _used[self.paging.memory] -= self.bytes_per_bank
            self.bytes_per_bank = 0

    def release(self, used: dict[str, int] = _used) -> None:
        used[self.paging.memory] -= self.bytes_per_bank
        self._pages, self._seed, self._of_chips = None, None, []
        self.is_allocated, self.bytes_per_bank = False, 0

    __del__ = release


def free(memory: str) -> int:
    return capacity[memory] - _used[memory]


def allocated() -> list[Buffer]:
    return [item for item in live.values() if isinstance(item, Buffer) and item.bytes_per_bank]


def l1_pages() -> Iterator[SimpleNamespace]:
    """Tensors are stacked from the top of L1, and the runner leaves buffers what lies below."""
    (columns, rows), bottom = chip.grid, chip.l1_size
    everywhere = [(x, y) for y in range(rows) for x in range(columns)]
    for buffer in allocated() if _used["L1"] else ():
        paging = buffer.paging
        if paging.memory != "L1":
            continue
        bottom -= buffer.bytes_per_bank
        nodes, together = paging.nodes or everywhere, paging.shard_pages or 1
        for index in range(paging.pages):
            lap, bank = divmod(index // together, len(nodes))
            slot = lap * together + index % together
            yield SimpleNamespace(
                address=buffer.address,
                buffer_type=ttnn.BufferType.L1,
                core_x=nodes[bank][0],
                core_y=nodes[bank][1],
                page_address=bottom + slot * paging.aligned_page_bytes,
                page_index=index,
                page_size=paging.page_bytes,
            )
