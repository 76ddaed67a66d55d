"""The processes that stand for the device: one for each of the program's that launches at a time.

Their supervisor has a session of its own, so that it outlives Ctrl-C and `kill -9` long enough to
end them and to remove the run's folder.
"""

import contextlib
import os
import shutil
import signal
import socket
import tempfile
import traceback
from collections.abc import Callable, Iterator
from functools import partial
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path

from ttfuzz.harness.compilers.worker.channel import silence_standard_streams
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.running.options import Options
from ttfuzz.harness.support.processes import ONE_THREAD


def fork(body: Callable[[], None]) -> int:
    if pid := os.fork():
        return pid
    try:
        body()
    except BaseException:
        traceback.print_exc()
    finally:
        os._exit(0)


@contextlib.contextmanager
def serving(options: Options) -> Iterator[Path]:
    """Gives the run's folder, in which a socket takes launches."""
    folder = Path(tempfile.mkdtemp(prefix="ttfuzz-run-")).absolute()
    listener = socket.socket(socket.AF_UNIX)
    # The folder's own path may be too long for a socket's address.
    descriptor = os.open(folder, os.O_PATH)
    listener.bind(f"/proc/self/fd/{descriptor}/socket")
    os.close(descriptor)
    listener.listen()
    lifeline, held = Pipe(duplex=False)

    def supervise() -> None:
        held.close()
        os.setsid()
        silence_standard_streams()
        tempfile.tempdir = str(folder)
        try:
            _supervise(listener, lifeline, partial(_work, listener, folder, options))
        finally:
            shutil.rmtree(folder, ignore_errors=True)

    supervisor = fork(supervise)
    listener.close()
    lifeline.close()
    try:
        yield folder
    finally:
        held.close()
        os.waitpid(supervisor, 0)


def _supervise(listener: socket.socket, lifeline: Connection, work: Callable[..., None]) -> None:
    # Each worker says on its pipe whether it is free.
    workers, free = dict[Connection, int](), set[Connection]()

    def add() -> None:
        pipe, inside = Pipe(duplex=False)
        pid = workers[pipe] = fork(partial(work, inside))
        os.setpgid(pid, pid)
        inside.close()
        free.add(pipe)

    def remove(pipe: Connection) -> None:
        free.discard(pipe)
        os.killpg(pid := workers.pop(pipe), signal.SIGKILL)
        os.waitpid(pid, 0)

    try:
        add()  # The first gets ready while the program is still importing torch.
        while lifeline not in (ready := wait([lifeline, *workers, *[listener] * (not free)])):
            for pipe in workers.keys() & ready:
                try:
                    (free.add if pipe.recv() else free.discard)(pipe)
                except EOFError:
                    remove(pipe)
            if listener in ready and not free:
                add()
    finally:
        for pipe in list(workers):
            remove(pipe)


def _work(listener: socket.socket, folder: Path, options: Options, supervisor: Connection) -> None:
    os.environ.update(ONE_THREAD)
    try:
        from ttfuzz.harness.running.serving import Server

        server = Server(options.journal_path(folder), options)
    except BaseException:
        # Turn one client away, or it would wait while workers failed without end.
        listener.accept()
        raise
    with contextlib.suppress(SetupError, OSError):  # It comes again at the first launch.
        server.simulator.run([])
    while True:
        with Connection(listener.accept()[0].detach()) as client:
            supervisor.send(False)
            server.serve(client)
        supervisor.send(True)
