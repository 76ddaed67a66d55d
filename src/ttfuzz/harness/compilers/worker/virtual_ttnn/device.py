"""Opening the device, and the questions that programs and tt-lang's runner ask about it."""

import contextlib
import math
from collections.abc import Iterator
from types import SimpleNamespace
from typing import Any

import ttnn

from . import memory
from .paging import chip
from .patching import AttributeNotModelled, NotModelled, nothing, replace

_WITHOUT_EFFECT = (
    *("synchronize_device", "set_fabric_config", "ReadDeviceProfiler"),
    *("record_event", "wait_for_event", "event_synchronize", "DispatchCoreConfig"),
)
_MOST_CHIPS = 128


class Device:
    """A mesh, which may be of one chip, as in ttnn. All its chips allocate alike."""

    enable_program_cache = clear_program_cache = disable_and_clear_program_cache = nothing
    quiesce_devices = nothing

    def __init__(self, rows: int = 1, columns: int = 1) -> None:
        self._shape = rows, columns

    @property
    def shape(self) -> Any:
        return ttnn.MeshShape(*self._shape)

    def reshape(self, new_shape: Any) -> None:
        if math.prod(new_shape) != self.get_num_devices():
            raise RuntimeError(f"{self} cannot be reshaped to {new_shape}")
        self._shape = tuple(new_shape)

    @property
    def core_grid(self) -> Any:
        return ttnn.CoreGrid(x=chip.grid[0], y=chip.grid[1])

    def id(self) -> int:
        return 0

    def arch(self) -> Any:
        return getattr(ttnn.device.Arch, chip.name.upper())

    def compute_with_storage_grid_size(self) -> Any:
        return ttnn.CoreCoord(*chip.grid)

    def dram_grid_size(self) -> Any:
        return ttnn.CoreCoord(memory.banks["DRAM"], 1)

    def get_num_devices(self) -> int:
        return math.prod(self._shape)

    def get_device_ids(self) -> list[int]:
        return list(range(self.get_num_devices()))

    def get_device_id(self, coord: Any) -> int:
        return int(coord[0] * self._shape[1] + coord[1])

    def __repr__(self) -> str:
        return "MeshDevice({}x{} grid, {} devices)".format(*self._shape, self.get_num_devices())

    def __getattr__(self, name: str) -> Any:
        raise AttributeNotModelled(f"the device's {name}")


DEVICE = Device()
_default: list[Device | None] = [None]


def _unreserved_l1() -> int:
    return int(chip.l1_size - chip.firmware_bytes)


def _open(device_id: int = 0, *_: Any, worker_l1_size: int = 0, **options: Any) -> Device:
    if device_id != 0:
        raise NotModelled(f"device {device_id} on its own; open device 0, or a mesh")
    if worker_l1_size > _unreserved_l1():
        raise RuntimeError(f"worker_l1_size may be at most {_unreserved_l1()}")
    whole = worker_l1_size or _unreserved_l1() - memory.KERNEL_BYTES
    memory.capacity["L1"] = whole - options.get("l1_small_size", 0)
    return DEVICE


def _open_mesh(mesh_shape: Any = None, *_: Any, **options: Any) -> Device:
    shape = tuple(_system().shape if mesh_shape is None else mesh_shape)
    if len(shape) > 2 or math.prod(shape) > _MOST_CHIPS:
        raise NotModelled(f"a mesh of more than two dimensions, or more than {_MOST_CHIPS} chips")
    single = _open(**options)
    return single if math.prod(shape) == 1 else Device(*(1, *shape)[-2:])


def _system() -> Device:
    """What a program is told that the machine has. It may open any mesh all the same."""
    return Device(*getattr(chip, "mesh", ()))


def _close(device: Device) -> None:
    for buffer in memory.allocated():
        buffer.release()


@contextlib.contextmanager
def _managed(device_id: int = 0) -> Iterator[Device]:
    try:
        yield _open(device_id)
    finally:
        _close(DEVICE)


def _set_default(device: Device | None = None) -> None:
    _default[0] = device


def _device_info(_: Device) -> SimpleNamespace:
    size = memory.capacity["L1"]
    return SimpleNamespace(
        cb_limit=size,
        l1_bank_size=size,
        l1_num_banks=memory.banks["L1"],
        num_compute_cores=memory.banks["L1"],
        num_x_compute_cores=chip.grid[0],
        num_y_compute_cores=chip.grid[1],
        worker_l1_size=chip.l1_size,
        address_at_first_l1_cb_buffer=_base_address(DEVICE, ttnn.BufferType.L1),
    )


def _base_address(_: Device, buffer_type: Any) -> int:
    if buffer_type != ttnn.BufferType.L1:
        raise NotModelled(f"the base address of {buffer_type.name}")
    return int(chip.l1_size - memory.capacity["L1"])


def _memory_view(_: Device, buffer_type: Any) -> SimpleNamespace:
    if (name := buffer_type.name) not in memory.banks:
        raise NotModelled(f"a view of {name}")
    return SimpleNamespace(
        num_banks=memory.banks[name],
        total_bytes_per_bank=memory.capacity[name],
        total_bytes_allocated_per_bank=memory.capacity[name] - memory.free(name),
        total_bytes_free_per_bank=memory.free(name),
        largest_contiguous_bytes_free_per_bank=memory.free(name),
    )


def _compute_config(_arch: Any, config: Any = None, **settings: Any) -> Any:
    return config or ttnn.WormholeComputeKernelConfig(**settings)


def install() -> None:
    counts = ("GetNumAvailableDevices", "GetNumPCIeDevices", "get_num_devices")
    replace(
        {
            **dict.fromkeys(_WITHOUT_EFFECT, nothing),
            **dict.fromkeys(("Device", "MeshDevice"), Device),
            **dict.fromkeys(("open_device", "CreateDevice"), _open),
            **dict.fromkeys(("close_device", "CloseDevice", "close_mesh_device"), _close),
            **dict.fromkeys((*counts, "get_num_pcie_devices"), lambda: _system().get_num_devices()),
            **dict.fromkeys(
                ("get_device_ids", "get_pcie_device_ids"), lambda: _system().get_device_ids()
            ),
            **dict.fromkeys(("get_arch_name", "_get_arch_name"), lambda: chip.name),
            "open_mesh_device": _open_mesh,
            "manage_device": _managed,
            # Everything is done at once, so the queues need no telling apart.
            "command_queue": lambda cq_id: contextlib.nullcontext(),
            "SetDefaultDevice": _set_default,
            "GetDefaultDevice": lambda: _default[0],
            "get_dram_alignment": lambda: chip.dram_alignment,
            "get_l1_alignment": lambda: chip.l1_alignment,
            "get_max_worker_l1_unreserved_size": _unreserved_l1,
            "get_allocator_base_address": _base_address,
            "get_memory_view": _memory_view,
            "init_device_compute_kernel_config": _compute_config,
        }
    )
    native = ttnn._ttnn
    native.reports.get_device_info = _device_info
    native.reports.get_buffer_pages = lambda _: list(memory.l1_pages())
    system = SimpleNamespace(shape=lambda: _system().shape, local_shape=lambda: _system().shape)
    native.multi_device.SystemMeshDescriptor = lambda: system
