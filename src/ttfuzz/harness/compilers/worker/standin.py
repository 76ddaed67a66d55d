"""A Blackhole that is not there: the parts of ttnn that need a chip, with shapes and no data.

tt-lang's own runner launches each kernel on it, so what we read is what a chip would be sent.
"""

import itertools
import math
from types import SimpleNamespace
from typing import Any

import torch
import ttl.constants
import ttnn

from .failures import Unreadable

GRID = (13, 10)
TILE = 32
# Far from any count or index, so that an address can be told from a number among the arguments.
_addresses = itertools.cycle(range(0x4000_0000, 0x4100_0000, 0x100))
_DTYPES = {
    torch.bfloat16: ttnn.bfloat16,
    torch.float16: ttnn.bfloat16,
    torch.int32: ttnn.int32,
    torch.int64: ttnn.uint32,
    torch.uint8: ttnn.uint8,
}
_TILE_BYTES = {"bfloat16": 2048, "uint16": 2048, "uint8": 1024, "bfloat8_b": 1088, "bfloat4_b": 576}
_DESCRIPTORS = ("Kernel", "CB", "CBFormat", "Semaphore", "Program")

# What the runner has allocated and launched since these were last cleared.
allocations: list[Any] = []
launches: list[Any] = []


class Device:
    shape = (1, 1)

    def id(self) -> int:
        return 0

    def arch(self) -> Any:
        return ttnn.device.Arch.BLACKHOLE

    def compute_with_storage_grid_size(self) -> Any:
        return ttnn.CoreCoord(*GRID)

    @property
    def core_grid(self) -> Any:
        return ttnn.CoreGrid(x=GRID[0], y=GRID[1])

    def get_num_devices(self) -> int:
        return 1

    def enable_program_cache(self) -> None: ...

    def clear_program_cache(self) -> None: ...

    def disable_and_clear_program_cache(self) -> None: ...


DEVICE = Device()


class _Tile:
    """ttnn's own looks for a chip when asked for its size."""

    def __init__(self, tile_shape: Any = (TILE, TILE), *_: Any, **__: Any) -> None:
        if list(tile_shape) != [TILE, TILE]:
            raise Unreadable(f"tiles of shape {tuple(tile_shape)}")
        self.tile_shape = [TILE, TILE]
        self.transpose_within_face = self.transpose_of_faces = False

    def get_tile_size(self, dtype: Any) -> int:
        return tile_bytes(dtype)


class Tensor:
    def __init__(
        self,
        shape: Any,
        dtype: Any = None,
        layout: Any = None,
        device: Any = None,
        memory_config: Any = None,
        **_: Any,
    ) -> None:
        self.shape = ttnn.Shape(list(shape))
        self.dtype = ttnn.bfloat16 if dtype is None else dtype
        self.layout = ttnn.ROW_MAJOR_LAYOUT if layout is None else layout
        self.placed_on = device
        self._memory = ttnn.DRAM_MEMORY_CONFIG if memory_config is None else memory_config
        self._address = next(_addresses)

    def device(self) -> Any:
        return self.placed_on

    def memory_config(self) -> Any:
        return self._memory

    def buffer_address(self) -> int:
        return self._address

    def is_sharded(self) -> bool:
        return bool(self._memory.is_sharded())

    def is_per_core_allocated(self) -> bool:
        return False

    def is_allocated(self) -> bool:
        return True

    def deallocate(self, *_: Any) -> None: ...

    def get_tile(self) -> Any:
        return _Tile()

    tile = property(get_tile)

    @property
    def padded_shape(self) -> Any:
        *batch, rows, columns = [1, 1, *self.shape][-max(2, len(self.shape)) :]
        return ttnn.Shape([*batch, rows + -rows % TILE, columns + -columns % TILE])

    @property
    def tiles(self) -> int:
        return int(math.prod(self.padded_shape)) // TILE**2

    @property
    def memory(self) -> str:
        return "DRAM" if self._memory.buffer_type == ttnn.BufferType.DRAM else "L1"

    def but(self, **changes: Any) -> "Tensor":
        """Another tensor like this one. A change to None is no change."""
        same = {"shape": self.shape, "dtype": self.dtype, "layout": self.layout}
        same |= {"device": self.placed_on, "memory_config": self._memory}
        return Tensor(**same | {key: new for key, new in changes.items() if new is not None})


def dtype_name(dtype: Any) -> str:
    """The name under which ttnn exports a dtype, such as bfloat16."""
    return str(dtype).rpartition(".")[2].lower()


def tile_bytes(dtype: Any) -> int:
    return _TILE_BYTES.get(dtype_name(dtype), 4096)


def from_torch(tensor: Any, dtype: Any = None, **placement: Any) -> Tensor:
    if dtype is None:
        dtype = _DTYPES.get(tensor.dtype, ttnn.float32)
    return Tensor(tensor.shape, dtype, **placement)


def _allocate(*arguments: Any, **placement: Any) -> Tensor:
    allocations.append(tensor := Tensor(*arguments, **placement))
    return tensor


def _create_global_semaphore(device: Any, cores: Any, value: int, *_: Any, **__: Any) -> Any:
    allocations.append(semaphore := SimpleNamespace(address=next(_addresses), value=value))
    return semaphore


def _accessor_arguments(tensor: Tensor) -> Any:
    # tt-metal's words for an interleaved tensor: its flags, of which 2 is DRAM, and its page size.
    words = [2 if tensor.memory == "DRAM" else 0, tile_bytes(tensor.dtype)]
    return SimpleNamespace(get_compile_time_args=lambda: words)


def _generic_op(tensors: list[Tensor], program: Any) -> Tensor:
    launches.append(program)
    return tensors[-1]


def _semaphore_descriptor(id: int, **fields: Any) -> Any:
    return SimpleNamespace(id=id, **fields)


def _buffer_from_tensor(index: int, tensor: Tensor, address_offset: int = 0, **fields: Any) -> Any:
    if address_offset or tensor not in allocations:
        raise Unreadable("a buffer that lives inside a tensor")
    form = SimpleNamespace(
        buffer_index=index, data_format=tensor.dtype, page_size=tile_bytes(tensor.dtype)
    )
    return _Descriptor(format_descriptors=[form], backing=tensor, **fields)


class _Descriptor(SimpleNamespace):
    SourceType = ttnn.KernelDescriptor.SourceType
    backing: Tensor | None = None

    def set_buffer_from_cb(self, other: "_Descriptor") -> None:
        self.backing = other.backing


def install(make_host_tensors: bool = False) -> None:
    """`make_host_tensors` spends the time that a script run alone spends on its tensors."""
    real_tensor, real_from_torch = ttnn.Tensor, ttnn.from_torch

    def at_full_cost(tensor: Any, dtype: Any = None, **placement: Any) -> Tensor:
        ttnn.Tensor = real_tensor
        real_from_torch(tensor, dtype, layout=placement.get("layout"))
        ttnn.Tensor = Tensor
        return from_torch(tensor, dtype, **placement)

    ttnn.Tensor = Tensor
    ttnn.Tile = _Tile
    ttnn.TileDescriptor = lambda tile: tile
    ttnn.tile_size = tile_bytes
    ttnn.from_torch = at_full_cost if make_host_tensors else from_torch
    ttnn.empty = ttnn.zeros = _allocate
    ttnn.create_global_semaphore = _create_global_semaphore
    ttnn.get_global_semaphore_address = lambda semaphore: semaphore.address
    ttnn.TensorAccessorArgs = _accessor_arguments
    ttnn.cb_descriptor_from_sharded_tensor = _buffer_from_tensor
    ttnn.generic_op = _generic_op
    ttnn.synchronize_device = lambda *_, **__: None
    ttnn.get_allocator_base_address = lambda *_: 0
    for name in _DESCRIPTORS:
        setattr(ttnn, f"{name}Descriptor", _Descriptor)
    ttnn.SemaphoreDescriptor = _semaphore_descriptor
    # The budget that tt-lang assumes without a device, so that a reproducer compiles alike.
    budget = getattr(ttl.constants, "DEFAULT_L1_CB_BUDGET_BYTES", 1432 * 1024)
    ttnn._ttnn.reports.get_device_info = lambda _: SimpleNamespace(cb_limit=budget)
    ttnn._ttnn.reports.get_buffer_pages = lambda _: []
