"""A worker process: runs each job that the pool sends, and ends when the pool's process does."""

import gc
import os
import shutil
import signal
import sys
import tempfile
import threading
import time
import traceback
from multiprocessing.connection import Connection

from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.errors import SetupError

# The collector counts objects, and the few that a failed run leaves in cycles hold large arrays.
_SECONDS_BETWEEN_COLLECTIONS = 10.0


def serve(connection: Connection) -> None:
    settings, baseline, slot, seeds, patterns = connection.recv()
    context = WorkerContext(
        settings, baseline, slot, lambda value: connection.send(("report", value)), seeds, patterns
    )
    due = time.monotonic() + _SECONDS_BETWEEN_COLLECTIONS
    try:
        while job := connection.recv():
            try:
                connection.send(("done", job(context)))
            except (SetupError, OSError) as error:
                connection.send(("refused", str(error)))
            except Exception:
                connection.send(("failed", traceback.format_exc()))
            if not gc.get_freeze_count():
                # The first job has loaded the target. No collection need walk torch's objects.
                gc.freeze()
            if time.monotonic() > due:
                gc.collect()
                due = time.monotonic() + _SECONDS_BETWEEN_COLLECTIONS
    finally:
        context.close()


def _die_with_parent(lifeline: int, scratch: str) -> None:
    # Nothing is ever written to the lifeline: it closes when the parent is killed.
    os.read(lifeline, 1)
    shutil.rmtree(scratch, ignore_errors=True)
    os.killpg(0, signal.SIGKILL)


def collect_rarely() -> None:
    """Programs are many small objects with few cycles, and a batch of them is under this many."""
    # What outlives one collection is looked at again soon, or memory would grow for an hour.
    gc.set_threshold(1_000_000, 1, 1)


def main() -> None:
    collect_rarely()
    channel, lifeline, scratch = int(sys.argv[1]), int(sys.argv[2]), sys.argv[3]
    tempfile.tempdir = os.environ["TMPDIR"] = scratch
    for descriptor in (channel, lifeline):
        os.set_inheritable(descriptor, False)
    watcher = threading.Thread(target=_die_with_parent, args=(lifeline, scratch), daemon=True)
    watcher.start()
    # As an exception, so that the sessions are closed and their compilers stopped.
    signal.signal(signal.SIGTERM, lambda *_: sys.exit(1))
    try:
        serve(Connection(channel))
    except (EOFError, ConnectionError):
        watcher.join()
    # Tearing torch down takes most of a second and achieves nothing.
    os._exit(0)


if __name__ == "__main__":
    main()
