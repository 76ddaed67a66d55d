"""Turns off the report of leaks with which ttnn's bindings end every program, in some 50 lines.

Merely importing ttnn brings it on, so it says nothing of the program. nanobind has a switch for it,
which ttnn neither sets nor exports, but which its library's table of symbols names.
"""

import contextlib
import ctypes
import mmap
import struct
from pathlib import Path

import numpy as np
import ttnn

_SWITCH, _EXPORTED = "_ZN8nanobind6detail17set_leak_warningsEb", "PyInit__ttnn"
_SYMBOL_TABLE = 2
_SECTION = struct.Struct("<4xI16xQQI20x")  # Its type, offset, size and linked section.
_SYMBOL = np.dtype([("name", "<u4"), ("kind", "<u4"), ("address", "<u8"), ("size", "<u8")])


def install() -> None:
    # A library that was stripped, or built in another way, keeps its report.
    with contextlib.suppress(AttributeError, OSError, ValueError, struct.error):
        path = ttnn._ttnn.__file__
        switch, exported = _addresses(Path(path), _SWITCH, _EXPORTED)
        loaded_at = ctypes.cast(ctypes.PyDLL(path)[_EXPORTED], ctypes.c_void_p).value or 0
        ctypes.PYFUNCTYPE(None, ctypes.c_bool)(loaded_at - exported + switch)(False)


def _addresses(library: Path, *functions: str) -> list[int]:
    """In a 64-bit ELF file. Raises ValueError unless each is defined there once."""
    with library.open("rb") as file:
        image = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
    first, count = struct.unpack_from("<40xQ12xH", image)
    sections = [_SECTION.unpack_from(image, first + n * _SECTION.size) for n in range(count)]
    ((_, start, size, link),) = (section for section in sections if section[0] == _SYMBOL_TABLE)
    symbols = np.frombuffer(image, _SYMBOL, size // _SYMBOL.itemsize, start)
    symbols, (_, names, length, _) = symbols[symbols["address"] != 0], sections[link]
    places = (image.find(f"\0{name}\0".encode(), names, names + length) for name in functions)
    return [symbols["address"][symbols["name"] == place + 1 - names].item() for place in places]
