"""What one command costs, with every process under it."""

import ctypes
import os
import re
import resource
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from itertools import count
from pathlib import Path

_TICK_SECONDS, _TICKS_A_SAMPLE = 0.05, 10
_PR_SET_CHILD_SUBREAPER = 36


def cost(
    command: Sequence[str],
    folder: Path,
    variables: Mapping[str, str],
    until: Callable[[], bool] | None = None,
) -> dict[str, float]:
    """The command is killed once `until` holds. This process may have no other child meanwhile."""
    adopt_orphans()
    before, began, parent, tree = waited_seconds(), time.monotonic(), 0, 0
    with tempfile.TemporaryFile("w+", errors="replace") as log:
        streams = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        process = subprocess.Popen(command, cwd=folder, env={**os.environ, **variables}, **streams)
        for tick in count():
            parent = max(parent, _kilobytes(process.pid, "status", "VmHWM"))
            if tick % _TICKS_A_SAMPLE == 0:
                shares = (_kilobytes(pid, "smaps_rollup", "Pss") for pid in _under(os.getpid()))
                tree = max(tree, sum(shares))
            if (has_arrived := bool(until and until())) or process.poll() is not None:
                break
            time.sleep(_TICK_SECONDS)
        seconds = time.monotonic() - began
        process.kill()
        has_answered = process.wait() in (0, 1)
        if not (has_arrived if until else has_answered):
            log.seek(0)
            sys.exit(f"{' '.join(command)} gave no answer:\n{log.read()[-3000:]}")
    wait_for_all()
    return {
        "cpu_seconds": waited_seconds() - before,
        "seconds": seconds,
        "parent_mb": parent / 1000,
        "tree_mb": max(parent, tree) / 1000,
    }


def adopt_orphans() -> None:
    """They then become our children, so that their time is counted too."""
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)


def wait_for_all() -> None:
    with suppress(ChildProcessError):
        while True:
            os.wait()


def waited_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _under(pid: int) -> Iterator[int]:
    with suppress(OSError):
        for file in Path(f"/proc/{pid}/task").glob("*/children"):
            for child in map(int, file.read_text().split()):
                yield child
                yield from _under(child)


def _kilobytes(pid: int, file: str, name: str) -> int:
    with suppress(OSError):
        if line := re.search(rf"^{name}:\s*(\d+)", Path(f"/proc/{pid}/{file}").read_text(), re.M):
            return int(line[1])
    return 0
