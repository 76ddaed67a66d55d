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

_MESH = "a mesh of several devices"
_WITHOUT_EFFECT = (
    *("synchronize_device", "set_fabric_config", "ReadDeviceProfiler"),
    *("record_event", "wait_for_event", "event_synchronize", "DispatchCoreConfig"),
)
_MAPPERS = (
    *("ReplicateTensorToMesh", "ShardTensorToMesh", "ShardTensor2dMesh", "ConcatMeshToTensor"),
    *("ConcatMesh2dToTensor", "create_mesh_mapper", "create_mesh_composer"),
    *("replicate_tensor_to_mesh_mapper", "shard_tensor_to_mesh_mapper"),
    "concat_mesh_to_tensor_composer",
)


class Device:
    """Also a mesh of one device, as in ttnn."""

    enable_program_cache = clear_program_cache = disable_and_clear_program_cache = nothing
    quiesce_devices = nothing

    @property
    def shape(self) -> Any:
        return ttnn.MeshShape(1, 1)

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
        return 1

    def get_device_ids(self) -> list[int]:
        return [0]

    def __repr__(self) -> str:
        return "MeshDevice(1x1 grid, 1 devices)"

    def __getattr__(self, name: str) -> Any:
        raise AttributeNotModelled(f"the device's {name}")


DEVICE = Device()
_default: list[Device | None] = [None]


def _unreserved_l1() -> int:
    return int(chip.l1_size - chip.firmware_bytes)


def _open(device_id: int = 0, *_: Any, worker_l1_size: int = 0, **options: Any) -> Device:
    if device_id != 0:
        raise NotModelled(f"device {device_id}, since there is only device 0")
    if worker_l1_size > _unreserved_l1():
        raise RuntimeError(f"worker_l1_size may be at most {_unreserved_l1()}")
    whole = worker_l1_size or _unreserved_l1() - memory.KERNEL_BYTES
    memory.capacity["L1"] = whole - options.get("l1_small_size", 0)
    return DEVICE


def _open_mesh(mesh_shape: Any = None, *_: Any, **options: Any) -> Device:
    if mesh_shape is not None and math.prod(mesh_shape) != 1:
        raise NotModelled(_MESH)
    return _open(**options)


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
            # On one device, every way of spreading a tensor leaves it whole.
            **dict.fromkeys(_MAPPERS, nothing),
            **dict.fromkeys(("Device", "MeshDevice"), Device),
            **dict.fromkeys(("open_device", "CreateDevice"), _open),
            **dict.fromkeys(("close_device", "CloseDevice", "close_mesh_device"), _close),
            **dict.fromkeys((*counts, "get_num_pcie_devices"), lambda: 1),
            **dict.fromkeys(("get_device_ids", "get_pcie_device_ids"), lambda: [0]),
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
    system = SimpleNamespace(shape=lambda: DEVICE.shape, local_shape=lambda: DEVICE.shape)
    native.multi_device.SystemMeshDescriptor = lambda: system
