"""Runs a program to its end, with the virtual device beside it."""

import ctypes
import json
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ttfuzz.harness import compilers
from ttfuzz.harness.running import journal, pool, signals
from ttfuzz.harness.support.errors import SetupError
from ttfuzz.harness.toolchains.toolchain import Toolchain
from ttfuzz.oracles.verdict import Verdict

_ENTER = Path(compilers.__file__).with_name("worker") / "program" / "enter.py"
_PR_SET_PDEATHSIG = 1
_CRASHES = (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)


@dataclass(frozen=True)
class Ending:
    # The program's exit status, or minus the signal that ended it.
    status: int
    entries: list[journal.Entry]
    # Whether an operation was called while tt-lang was told to launch nothing.
    was_compile_only: bool


def run(
    toolchain: Toolchain, arguments: Sequence[str], tools: Path, keep: Path | None, raises: bool
) -> Ending:
    """`tools` is a folder with pytest, for a Python that has none."""
    if not shutil.which("g++"):
        raise SetupError("The simulator needs g++. Install it, as in: apt-get install g++")
    if keep:
        keep = keep.absolute()
        keep.mkdir(parents=True, exist_ok=True)
    with pool.serving(keep, journal.FILE_NAME, raises) as folder:
        path = (keep or folder) / journal.FILE_NAME
        path.write_bytes(b"")
        python, variables = toolchain.python, toolchain.environment(os.environ)
        command = [str(python), "-S", str(_ENTER), str(folder), str(tools), *arguments]
        # With any further descriptors that the user gave us; ours close by themselves.
        process = subprocess.Popen(
            command, env=variables, preexec_fn=_die_with_parent, close_fds=False
        )
        with signals.relayed(process.send_signal):
            status = process.wait()
        # torch's OpenMP removes this only on an orderly exit.
        Path(f"/dev/shm/__KMP_REGISTERED_LIB_{process.pid}_{os.getuid()}").unlink(missing_ok=True)
        if status >= 0 and not (folder / "bin").exists():
            raise SetupError(f"{python} is not a Python of version 3.10 or later that can be run")
        for entry in _unfinished_compilations(folder, process.pid, status):
            journal.append(path, entry)
        return Ending(status, journal.read(path), (folder / "compile-only").exists())


def _die_with_parent() -> None:
    ctypes.CDLL(None).prctl(_PR_SET_PDEATHSIG, signal.SIGKILL)


def _unfinished_compilations(folder: Path, pid: int, status: int) -> Iterator[journal.Entry]:
    for path in sorted(folder.glob("compiling-*")):
        try:
            note = json.loads(path.read_bytes())
        except (OSError, ValueError):  # Its process is still at work.
            continue
        known = {name: note[name] for name in ("operation", "line", "test")}
        if path.name != f"compiling-{pid}":
            detail = "a subprocess ended while this compiled, as it does when the compiler aborts"
            yield journal.Entry(verdict=Verdict.CRASH, detail=detail, blame="unknown", **known)
        elif -status in _CRASHES:
            detail = f"the compiler aborted, with {signal.Signals(-status).name}"
            yield journal.Entry(verdict=Verdict.CRASH, detail=detail, blame="compiler", **known)
