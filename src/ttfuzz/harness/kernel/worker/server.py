"""The fork server: imports the compiler once, and lets forks of itself take every risk.

A request is answered by any number of notes, then by one message with "result". Generated scripts
share a warm fork, replaced when it dies or has served its turn; the rest get a fork each.
"""

import contextlib
import gc
import os
import resource
import shutil
import signal
from collections.abc import Callable
from pathlib import Path

import ttl
import ttnn

from . import capture, compiling, failures, scripts, standin
from .channel import Abandoned, Channel, Child, Message

# MLIR and tt-lang's registries keep a little of every kernel.
REQUESTS_PER_FORK = 500
_SHARED = "compile"


def main(harness: Channel, scratch: Path, flags: list[str]) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Pytest's workers would each move tt-lang's files into a subfolder.
    os.environ.pop("PYTEST_XDIST_WORKER", None)
    real_from_torch = ttnn.from_torch
    standin.install()
    scripts.intercept_operations()
    gc.freeze()  # Or a fork's first collection copies every page.
    server = _Server(harness, scratch)
    with contextlib.suppress(EOFError, BrokenPipeError, Abandoned):
        try:
            harness.send({"result": str(getattr(ttl, "__version__", "unknown"))})
            while True:
                server.answer(harness.receive())
        finally:
            server.retire()


class _Server:
    def __init__(self, harness: Channel, scratch: Path) -> None:
        self._harness, self._scratch = harness, scratch
        self._child: Child | None = None
        self._served = 0

    def answer(self, request: Message, may_retry: bool = True) -> None:
        shared = request["do"] == _SHARED
        if not shared or self._served >= REQUESTS_PER_FORK:
            self.retire()
        child = self._child = self._child or Child(self._serve, self._harness)
        self._served += 1
        failures.clear_stderr()
        try:
            child.channel.send(request)
            while True:
                reply = child.channel.receive(request["deadline"], self._harness.incoming)
                if "note" not in reply:
                    break
                self._harness.send(reply)
        except TimeoutError:
            self.retire()
            stderr = failures.read_stderr(self._scratch)
            reply = {"failure": failures.from_timeout(request["timeout"], stderr)}
        except (EOFError, BrokenPipeError):
            status = self.retire()
            # A SIGKILL comes from outside, as a rule: from a user or from a lack of memory.
            if status == -signal.SIGKILL and shared and may_retry:
                return self.answer(request, may_retry=False)
            reply = {"failure": failures.from_death(status, failures.read_stderr(self._scratch))}
        if not shared or "worker_error" in reply:
            self.retire()
        return self._harness.send(reply)

    def retire(self) -> int:
        child, self._child, self._served = self._child, None, 0
        return child.stop() if child else 0

    def _serve(self, server: Channel) -> None:
        handlers: dict[str, Callable[[Message, Path], object]] = {
            "compile": compiling.compile_script,
            "capture": lambda request, _: capture.capture(request, self._scratch, server),
        }
        while True:
            request = server.receive()
            self._sweep()
            server.send({"result": handlers[request["do"]](request, self._scratch)})

    def _sweep(self) -> None:
        for entry in os.scandir(self._scratch):
            if entry.is_dir(follow_symlinks=False):
                shutil.rmtree(entry, ignore_errors=True)
            elif entry.name != "stderr":
                Path(entry).unlink()
