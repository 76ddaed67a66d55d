"""The fork server: imports the compiler once, and lets forks of itself take every risk.

A request is answered by any number of notes, then by one message with "result" or "failure".
A note marked "wants_answer" gets one message back.
Requests marked "warm" share a fork, replaced when it dies or has served its turn; others get one
each, and may change anything in it. Only the forks for requests marked "shortcuts" take any.
"""

import contextlib
import gc
import inspect
import os
import resource
import shutil
import signal
import sys
import time
from collections import Counter
from collections.abc import Callable, Mapping
from functools import partial
from importlib import metadata
from pathlib import Path

import ttl

from . import failures, tracing
from .channel import Abandoned, Channel, Child, Message
from .virtual_ttnn import memory

# Given the request, the scratch folder, and the channel for notes.
Handler = Callable[[Message, Path, Channel], object]
# Whether a fork is warm, whether it takes shortcuts, and whether it is kept for timing.
_Kind = tuple[bool, bool, bool]

# MLIR's context and tt-lang's registries keep a little of every kernel.
_REQUESTS_PER_FORK = 1000
# What outlives a request in the scratch folder.
_KEPT = ("stderr", "tensors.npz", "cache")


def serve(harness: Channel, scratch: Path, handlers: Mapping[str, Handler]) -> None:
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    # Under pytest-xdist, tt-lang would move its files into a subfolder.
    os.environ.pop("PYTEST_XDIST_WORKER", None)
    gc.freeze()  # Or a fork's first collection copies every page.
    gc.enable()
    server = _Server(harness, scratch, handlers)
    with contextlib.suppress(EOFError, BrokenPipeError, Abandoned):
        try:
            version = str(getattr(ttl, "__version__", "unknown"))
            harness.send({"result": [version, _ttnn_version()]})
            while True:
                server.answer(harness.receive())
        finally:
            server.close()


def _ttnn_version() -> str | None:
    """That of the wheel which was imported. A source build of tt-metal has none."""
    places = [str(Path(folder).parent) for folder in getattr(sys.modules["ttnn"], "__path__", ())]
    return next((each.version for each in metadata.distributions(name="ttnn", path=places)), None)


class _Server:
    def __init__(self, harness: Channel, scratch: Path, handlers: Mapping[str, Handler]) -> None:
        self._harness, self._scratch, self._handlers = harness, scratch, handlers
        self._children: dict[_Kind, Child] = {}
        self._served = Counter[_Kind]()

    def answer(self, request: Message, may_retry: bool = True) -> None:
        warm, shortcuts = request.get("warm", False), request.get("shortcuts", False)
        kind = warm, shortcuts, request["do"] == "time"
        if self._served[kind] >= _REQUESTS_PER_FORK:
            self._retire(kind)
        if kind not in self._children:
            if not shortcuts:
                # tt-lang asks for its stack, for which Python first looks up every module's file.
                # Done here, that serves every fork.
                inspect.getmodule(_Server.answer.__code__)
            self._children[kind] = Child(partial(self._serve, shortcuts), self._harness)
        child = self._children[kind]
        self._served[kind] += 1
        failures.clear_stderr()
        try:
            child.channel.send(request)
            while True:
                reply = child.channel.receive(request["deadline"], self._harness.incoming)
                if "note" not in reply:
                    break
                self._harness.send(reply)
                if reply.get("wants_answer"):
                    child.channel.send(self._harness.receive())
        except TimeoutError:
            self._retire(kind)
            stderr = failures.read_stderr(self._scratch)
            reply = {"failure": failures.from_timeout(request["timeout"], stderr)}
        except (EOFError, BrokenPipeError):
            status = self._retire(kind)
            # A SIGKILL comes from outside, as a rule: from a user or from a lack of memory.
            if status == -signal.SIGKILL and warm and may_retry:
                return self.answer(request, may_retry=False)
            reply = {"failure": failures.from_death(status, failures.read_stderr(self._scratch))}
        if not warm or "worker_error" in reply:
            self._retire(kind)
        return self._harness.send(reply)

    def close(self) -> None:
        for kind in list(self._children):
            self._retire(kind)

    def _retire(self, kind: _Kind) -> int:
        self._served[kind] = 0
        return self._children.pop(kind).stop() if kind in self._children else 0

    def _serve(self, shortcuts: bool, server: Channel) -> None:
        if shortcuts:
            from . import speedups  # A worker that takes none needs nothing of MLIR's bindings.

            speedups.apply()
        while True:
            request = server.receive()
            self._sweep()
            if "chip" in request:
                memory.become(request["chip"])
            if request.get("trace"):
                tracing.arm(request["trace"])
            began = time.process_time()
            result = self._handlers[request["do"]](request, self._scratch, server)
            server.send({"result": result, "cpu_seconds": time.process_time() - began})

    def _sweep(self) -> None:
        for entry in os.scandir(self._scratch):
            if entry.name in _KEPT:
                continue
            if entry.is_dir(follow_symlinks=False):
                shutil.rmtree(entry, ignore_errors=True)
            else:
                os.unlink(entry)  # noqa: PTH108
