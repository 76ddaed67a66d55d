"""Says now and then how a long run is going. The program's own output shares the terminal."""

import json
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

SECONDS_BETWEEN_LINES = 20.0


def line(folder: Path, journal: Path, began: float) -> str:
    """Nothing if ttfuzz is idle, as while the program waits at a prompt."""
    under_way = [*_under_way(folder)]
    if not under_way and time.time() - journal.stat().st_mtime > SECONDS_BETWEEN_LINES:
        return ""
    with journal.open("rb") as entries:
        count = sum(1 for _ in entries)
    done = f"{count:,} launch{'es' * (count != 1)} done after {time.monotonic() - began:.0f} s"
    return f"ttfuzz: {'; '.join([done, *under_way])}"


def _under_way(folder: Path) -> Iterator[str]:
    for prefix, doing in (("compiling", "compiling"), ("launching", "running")):
        for path in sorted(folder.glob(f"{prefix}-*")):
            with suppress(OSError, ValueError):  # It has just ended, or just begun.
                seconds, note = time.time() - path.stat().st_mtime, json.loads(path.read_bytes())
                yield f"{note['operation']} has been {doing} for {seconds:.0f} s"
