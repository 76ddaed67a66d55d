"""Marks the sites of the compiler that this process reaches. Only its memory is changed.

The harness's `Tracer` writes a plan into a folder, beside a file of two flags for each site:
whether the site is wanted, and whether it was reached.
"""

import atexit
import ctypes
import json
import mmap
import os
import struct
import sys
from pathlib import Path
from types import CodeType
from typing import Any

from .channel import Message

# `Site` in breakpoints.cpp.
_SITE = struct.Struct("PIxxxx")
# sys.monitoring has six, and coverage.py in the user's own tests takes number 1.
_TOOL = 4
_monitoring: Any = getattr(sys, "monitoring", None)


class _Blocks:
    def __init__(self, plan: Message, flags: mmap.mmap) -> None:
        self._runtime = ctypes.CDLL(plan["runtime"], use_errno=True)
        self._runtime.prepare.restype = self._runtime.guard_handler.restype = ctypes.c_bool
        sites, slots = [], []
        for library in plan["libraries"]:
            path = library["path"]
            if Path(path).stat().st_mtime_ns != library["modified"]:
                raise OSError(f"{path} has changed during the run")
            # The handle is glibc's record of the library, which begins with its load address.
            base = ctypes.c_size_t.from_address(ctypes.CDLL(path, os.RTLD_NOLOAD)._handle).value
            sites += [(base + address, flag) for address, flag in library["sites"]]
            slots += [ctypes.c_void_p(base + slot) for slot in library["sigaction_slots"]]
        self._sites = ctypes.create_string_buffer(b"".join(_SITE.pack(*s) for s in sorted(sites)))
        self._flags = (ctypes.c_char * len(flags)).from_buffer(flags)
        counts = ctypes.c_size_t(len(sites)), ctypes.c_size_t(len(flags) // 2)
        if not (
            all(map(self._runtime.guard_handler, slots))
            and self._runtime.prepare(self._sites, counts[0], self._flags, counts[1])
        ):
            raise OSError(f"this system forbids breakpoints: {os.strerror(ctypes.get_errno())}")

    def arm(self) -> None:
        self._runtime.arm()

    def stop(self) -> None:
        self._runtime.prepare(None, ctypes.c_size_t(0), None, ctypes.c_size_t(0))


class _Lines:
    """Like a breakpoint, the event of a line is switched off once it has come."""

    def __init__(self, plan: Message, flags: mmap.mmap) -> None:
        if not _monitoring:
            raise OSError("the compiler's Python is older than 3.12")
        self._flags, self._count = flags, len(flags) // 2
        self._modules = {path: dict(lines) for path, lines in plan["modules"].items()}
        # By the identity of each function's code: that code, and the flags that it has set.
        self._spent: dict[int, tuple[CodeType, list[int]]] = {}
        if not _monitoring.get_tool(_TOOL):
            _monitoring.use_tool_id(_TOOL, "ttfuzz")
        _monitoring.register_callback(_TOOL, _monitoring.events.PY_START, self._on_start)
        _monitoring.register_callback(_TOOL, _monitoring.events.LINE, self._on_line)
        _monitoring.set_events(_TOOL, _monitoring.events.PY_START)
        _monitoring.restart_events()

    def arm(self) -> None:
        for code, spent in self._spent.values():
            if any(map(self._flags.__getitem__, spent)):
                spent.clear()
                _monitoring.set_local_events(_TOOL, code, 0)
                _monitoring.set_local_events(_TOOL, code, _monitoring.events.LINE)

    def stop(self) -> None:
        for event in (_monitoring.events.PY_START, _monitoring.events.LINE):
            _monitoring.register_callback(_TOOL, event, None)

    def _on_start(self, code: CodeType, _: int) -> Any:
        if code.co_filename in self._modules:
            _monitoring.set_local_events(_TOOL, code, _monitoring.events.LINE)
        return _monitoring.DISABLE

    def _on_line(self, code: CodeType, line: int) -> Any:
        if (flag := self._modules.get(code.co_filename, {}).get(line)) is not None:
            self._flags[self._count + flag] = 1
            self._spent.setdefault(id(code), (code, []))[1].append(flag)
        return _monitoring.DISABLE


class _Plan:
    def __init__(self, folder: Path) -> None:
        plan = json.loads((folder / "plan.json").read_bytes())
        with (folder / "flags").open("r+b") as file:
            flags = mmap.mmap(file.fileno(), 0)
        self.parts: list[_Blocks | _Lines] = []
        self.problems: dict[str, str] = {}
        for kind, part, files in (("native", _Blocks, "libraries"), ("python", _Lines, "modules")):
            try:
                self.parts += [part(plan, flags)] if plan[files] else []
            except OSError as error:
                self.problems[kind] = str(error)
        for started in self.parts:
            # The compiler's destructors still run when Python has freed what the parts use.
            atexit.register(started.stop)


# The harness never goes back to an earlier plan, whose memory the next one's start still reads.
_plans: dict[str, _Plan] = {}


def arm(folder: str) -> None:
    """Mark each wanted site when it is next reached."""
    if folder not in _plans:
        _plans[folder] = _Plan(Path(folder))
    for part in _plans[folder].parts:
        part.arm()


def problems(request: Message, *_: object) -> dict[str, str]:
    """For each kind of site that cannot be marked in this process, the reason."""
    return _plans[request["trace"]].problems
