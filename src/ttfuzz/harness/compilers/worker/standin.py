"""Puts the virtual Blackhole behind ttnn.

tt-lang's own runner launches each kernel on it, so what we read is what a chip would be sent.
"""

import importlib

from .virtual_ttnn import device, guards, memory, operations, placing, programs


def install_for_programs() -> None:
    """All of it, for a program that was written for a chip."""
    for part in (device, placing, programs, operations, guards):
        part.install()


def install() -> None:
    """What compiling and launching need."""
    for part in (device, placing, programs):
        part.install()
    # The budget that tt-lang assumes without a device, so that a reproducer compiles alike.
    constants = importlib.import_module("ttl.constants")
    memory.capacity["L1"] = getattr(constants, "DEFAULT_L1_CB_BUDGET_BYTES", 1432 * 1024)
