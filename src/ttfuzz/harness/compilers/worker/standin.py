"""Puts the virtual Blackhole behind ttnn.

tt-lang's own runner launches each kernel on it, so what we read is what a chip would be sent.
"""

import importlib
from typing import Any

import ttnn

from .virtual_ttnn import device, guards, memory, operations, placing, programs
from .virtual_ttnn.device import DEVICE, Device
from .virtual_ttnn.formats import dtype_name
from .virtual_ttnn.memory import GRID
from .virtual_ttnn.tensor import Tensor

__all__ = ["DEVICE", "GRID", "Device", "Tensor", "dtype_name"]


def install_for_programs() -> None:
    """All of it, for a program that was written for a chip."""
    for part in (device, placing, programs, operations, guards):
        part.install()


def install(make_host_tensors: bool = False) -> None:
    """What compiling and launching need.

    `make_host_tensors` spends the time that a script run alone spends on its tensors.
    """
    real_tensor = ttnn.Tensor

    def at_full_cost(tensor: Any, dtype: Any = None, **form: Any) -> Any:
        if dtype in (ttnn.bfloat16, ttnn.float32):
            real_tensor(tensor=tensor, data_type=dtype, layout=form.get("layout"))
        return placing.from_torch(tensor, dtype, **form)

    for part in (device, placing, programs):
        part.install()
    if make_host_tensors:
        ttnn.from_torch = at_full_cost
    # The budget that tt-lang assumes without a device, so that a reproducer compiles alike.
    constants = importlib.import_module("ttl.constants")
    memory.capacity["L1"] = getattr(constants, "DEFAULT_L1_CB_BUDGET_BYTES", 1432 * 1024)
