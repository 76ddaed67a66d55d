"""Puts the virtual chip behind ttnn.

tt-lang's own runner launches each kernel on it, so what we read is what a chip would be sent.
"""

from .virtual_ttnn import device, guards, mapping, operations, placing, programs


def install_for_programs() -> None:
    """All of it, for a program that was written for a chip."""
    for part in (device, mapping, placing, programs, operations, guards):
        part.install()


def install() -> None:
    """What compiling and launching need."""
    for part in (device, mapping, placing, programs):
        part.install()
