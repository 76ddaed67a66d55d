"""Makes ttfuzz transparent to signals: the program gets each once, and its end is ours."""

import contextlib
import os
import resource
import signal
from collections.abc import Callable, Iterator
from multiprocessing import Pipe

from ttfuzz.harness.running.pool import fork

_RELAYED = (
    *(signal.SIGINT, signal.SIGTERM, signal.SIGHUP),
    *(signal.SIGQUIT, signal.SIGUSR1, signal.SIGUSR2),
)
_WITNESS_SECONDS = 0.05


@contextlib.contextmanager
def relayed(send: Callable[[int], None]) -> Iterator[None]:
    """A signal to the whole process group, as Ctrl-C is, has reached the program already.

    To tell it from one sent to us alone, another process of the group says whether it got it too.
    """
    ours, theirs = Pipe()

    def witness() -> None:
        ours.close()
        with contextlib.suppress(EOFError, ConnectionError):
            while True:
                theirs.send(bool(signal.sigtimedwait([theirs.recv()], _WITNESS_SECONDS)))

    def relay(number: int, _: object) -> None:
        mask = signal.pthread_sigmask(signal.SIG_BLOCK, _RELAYED)
        ours.send(number)
        if not ours.recv():
            send(number)
        signal.pthread_sigmask(signal.SIG_SETMASK, mask)

    mask = signal.pthread_sigmask(signal.SIG_BLOCK, _RELAYED)
    pid = fork(witness)
    theirs.close()
    # Even those that we were told to ignore: the program was too, but may have set a handler.
    before = {number: signal.signal(number, relay) for number in _RELAYED}
    signal.pthread_sigmask(signal.SIG_SETMASK, mask)
    try:
        yield
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        ours.close()
        os.waitpid(pid, 0)


def die_of(number: int) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if number != signal.SIGKILL:
        signal.signal(number, signal.SIG_DFL)
    signal.raise_signal(number)
