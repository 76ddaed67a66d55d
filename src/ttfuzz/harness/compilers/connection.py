"""A process under the compiler's interpreter, and the messages to and from it.

The process leaves, and removes its scratch folder, when its standard input closes: so also when
we are killed. The other end is the `worker` folder.
"""

import contextlib
import json
import os
import selectors
import shutil
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.toolchains.toolchain import RELEASES, Toolchain
from ttfuzz.oracles.observation import Tiles

WORKER = Path(__file__).with_name("worker")
_MARK = b"\x1ettfuzz "
# A first import also writes the bytecode of torch and ttnn, on a machine that may be busy.
_START_SECONDS = 300.0
# How much longer each process waits than the one below it, so that the lowest gives up first.
GRACE_SECONDS = 10.0
_MEMORY_DISK = Path("/dev/shm")
# Threads gain nothing on tensors this small, and a process that has them cannot fork safely.
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS"), "1")


Message: TypeAlias = dict[str, Any]


class Reply(NamedTuple):
    notes: list[Message]
    result: Any = None
    # The fields of a `CompileFailure`, if the fork that served the request died or hung.
    failure: Message | None = None
    # What went wrong in our own code or in the machine, and its traceback.
    worker_error: str = ""
    log: str = ""


class Connection:
    def __init__(
        self,
        toolchain: Toolchain,
        worker: Path,
        *,
        in_memory: bool = False,
        environment: Mapping[str, str] = {},
    ) -> None:
        """`worker` is the file to run. `in_memory` suits one whose files are small and brief."""
        in_memory = in_memory and "TMPDIR" not in os.environ and os.access(_MEMORY_DISK, os.W_OK)
        self.scratch = Path(
            tempfile.mkdtemp(prefix="ttfuzz-", dir=_MEMORY_DISK if in_memory else None)
        ).absolute()
        # Our own workers have a fixed seed, which the compiler's users do not.
        variables = {**os.environ, **_ONE_THREAD, "PYTHONHASHSEED": "random", **environment}
        if toolchain.spec in RELEASES:
            # The cache is ours, and compiling its modules afresh doubles every start.
            variables.pop("PYTHONDONTWRITEBYTECODE", None)
        self._name = toolchain.activate or toolchain.python
        self._unread = bytearray()
        try:
            with (self.scratch / "stderr").open("ab") as stderr:
                self._process = subprocess.Popen(
                    [toolchain.python, WORKER / "start.py", worker, self.scratch],
                    stdin=subprocess.PIPE,
                    stdout=subprocess.PIPE,
                    stderr=stderr,
                    env=toolchain.environment(variables),
                    # Ctrl-C is ours to handle: in the compiler it would read as an abort.
                    start_new_session=True,
                )
            # Stays readable after a process that fails has removed its folder.
            self._stderr = (self.scratch / "stderr").open(encoding="utf-8", errors="replace")
        except OSError as error:
            shutil.rmtree(self.scratch)
            raise SetupError(f"cannot run {toolchain.python}: {error.strerror}") from error
        assert self._process.stdin and self._process.stdout
        self._requests, self._replies = self._process.stdin, self._process.stdout
        self._selector = selectors.DefaultSelector()
        self._selector.register(self._replies, selectors.EVENT_READ)

    def ask(self, request: Message, hear: Callable[[Message], object] | None = None) -> Reply:
        """Raises TimeoutError, or EOFError if the process has ended.

        `hear` takes the notes in place of the reply, and answers those that want it.
        """
        notes: list[Message] = []
        self._send(request)
        while "note" in (message := self._receive(request["deadline"] + GRACE_SECONDS)):
            answer = (hear or notes.append)(message["note"])
            if message.get("wants_answer"):
                self._send(answer)
        return Reply(notes, **message)

    def _send(self, message: object) -> None:
        # The death of the process shows in the next `_receive`.
        with contextlib.suppress(BrokenPipeError):
            self._requests.write(_MARK + json.dumps(message).encode() + b"\n")
            self._requests.flush()

    def _receive(self, timeout: float) -> Message:
        deadline = time.monotonic() + timeout
        while True:
            while (end := self._unread.find(b"\n")) >= 0:
                _, marked, text = self._unread[:end].partition(_MARK)
                del self._unread[: end + 1]
                if marked:
                    message: Message = json.loads(text)
                    return message
            if not self._selector.select(deadline - time.monotonic()):
                raise TimeoutError
            if not (data := os.read(self._replies.fileno(), 1 << 16)):
                raise EOFError
            self._unread += data

    def put_tensors(self, tensors: Sequence[Tiles]) -> None:
        np.savez(self.scratch / "tensors.npz", *tensors)

    def take_tensors(self) -> list[Tiles]:
        with np.load(self.scratch / "tensors.npz") as stored:
            return list(stored.values())

    def greeting(self) -> str:
        """Wait for the imports, and return tt-lang's version. Closes if that fails."""
        try:
            version: str = self._receive(_START_SECONDS)["result"]
        except BaseException as error:
            said = self.stderr().strip().splitlines()
            self.close(patience=0)
            if not isinstance(error, EOFError | TimeoutError):
                raise
            # What came before Python's traceback is a build's own word on what it lacks.
            before = list(takewhile(lambda line: not line.startswith("Traceback"), said[:-1]))
            raise SetupError(
                f"{self._name} gives no Python that can import ttl, ttnn and torch: "
                + ("; ".join([*before[-3:], *said[-1:]]) or "it gave no answer")
            ) from None
        return version

    def stderr(self) -> str:
        self._stderr.seek(0)
        return self._stderr.read()

    def close(self, patience: float = 2.0) -> None:
        with contextlib.suppress(BrokenPipeError):
            self._requests.close()
        try:
            self._process.wait(patience)
        except subprocess.TimeoutExpired:
            os.killpg(self._process.pid, signal.SIGKILL)
        self._selector.close()
        self._replies.close()
        self._stderr.close()
        shutil.rmtree(self.scratch, ignore_errors=True)
        self._process.wait()
