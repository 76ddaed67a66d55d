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
from multiprocessing import Pipe
from multiprocessing.connection import Connection, wait
from pathlib import Path

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.running.options import Options, journal_path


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
        null = os.open(os.devnull, os.O_RDWR)
        os.dup2(null, 0)
        os.dup2(null, 1)
        tempfile.tempdir = str(folder)
        try:
            _Pool(listener, journal_path(options, folder), options).run(lifeline)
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


class _Pool:
    def __init__(self, listener: socket.socket, journal: Path, options: Options) -> None:
        self._listener, self._journal_path, self._options = listener, journal, options
        # Each worker says on its pipe whether it is free.
        self._workers: dict[Connection, int] = {}
        self._free: set[Connection] = set()

    def run(self, lifeline: Connection) -> None:
        try:
            # The first gets ready while the program is still importing torch.
            self._add_worker()
            while lifeline not in (
                ready := wait([lifeline, *self._workers, *[self._listener] * (not self._free)])
            ):
                for pipe in self._workers.keys() & ready:
                    self._hear(pipe)
                if self._listener in ready and not self._free:
                    self._add_worker()
        finally:
            for pipe in list(self._workers):
                self._remove(pipe)

    def _add_worker(self) -> None:
        pipe, inside = Pipe(duplex=False)
        pid = self._workers[pipe] = fork(lambda: self._work(inside))
        os.setpgid(pid, pid)
        inside.close()
        self._free.add(pipe)

    def _hear(self, pipe: Connection) -> None:
        try:
            (self._free.add if pipe.recv() else self._free.discard)(pipe)
        except EOFError:
            self._remove(pipe)

    def _remove(self, pipe: Connection) -> None:
        self._free.discard(pipe)
        pid = self._workers.pop(pipe)
        os.killpg(pid, signal.SIGKILL)
        os.waitpid(pid, 0)

    def _work(self, supervisor: Connection) -> None:
        os.environ.update(OMP_NUM_THREADS="1", OPENBLAS_NUM_THREADS="1", MKL_NUM_THREADS="1")
        try:
            from ttfuzz.harness.running.serving import Server
            from ttfuzz.harness.simulator.simulator import Simulator

            server = Server(Simulator(), self._journal_path, self._options)
        except BaseException:
            # Turn one client away, or it would wait while workers failed without end.
            self._listener.accept()
            raise
        with contextlib.suppress(SetupError, OSError):  # It comes again at the first launch.
            server.simulator.run([])
        while True:
            with Connection(self._listener.accept()[0].detach()) as client:
                supervisor.send(False)
                server.serve(client)
            supervisor.send(True)
