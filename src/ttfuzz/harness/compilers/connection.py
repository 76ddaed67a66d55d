"""A process under the compiler's interpreter, and the messages to and from it.

The process leaves, and removes its scratch folder, when its standard input closes: so also when
we are killed. The other end is the `worker` folder.
"""

import contextlib
import os
import subprocess
from collections.abc import Callable, Mapping, Sequence
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ttfuzz.harness.compilers.worker.channel import Channel, Message
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.support.processes import ONE_THREAD, Helper
from ttfuzz.harness.toolchains.toolchain import Toolchain, release_named, with_ttnn
from ttfuzz.oracles.observation import Tiles

WORKER = Path(__file__).with_name("worker")
# A first import also writes the bytecode of torch and ttnn, on a machine that may be busy.
_START_SECONDS = 300.0
# How much longer each process waits than the one below it, so that the lowest gives up first.
GRACE_SECONDS = 10.0
_MEMORY_DISK = Path("/dev/shm")


class Reply(NamedTuple):
    notes: list[Message]
    result: Any = None
    # The fields of a `CompileFailure`, if the fork that served the request died or hung.
    failure: Message | None = None
    # What went wrong in our own code or in the machine, and its traceback.
    worker_error: str = ""
    log: str = ""
    # What the fork spent on the result.
    cpu_seconds: float = 0.0


class Connection(Helper):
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
        # Our own workers have a fixed seed, which the compiler's users do not.
        variables = {**os.environ, **ONE_THREAD, "PYTHONHASHSEED": "random", **environment}
        if release_named(toolchain.spec):
            # The cache is ours, and compiling its modules afresh doubles every start.
            variables.pop("PYTHONDONTWRITEBYTECODE", None)
        self._name = toolchain.activate or toolchain.python
        try:
            super().__init__(
                [toolchain.python, WORKER / "start.py", worker],
                _MEMORY_DISK if in_memory else None,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                env=toolchain.environment(variables),
            )
        except OSError as error:
            raise SetupError(f"cannot run {toolchain.python}: {error.strerror}") from error
        assert self.process.stdin and self.process.stdout
        self._requests = self.process.stdin
        self._channel = Channel(self.process.stdout.fileno(), self._requests.fileno())

    def ask(self, request: Message, hear: Callable[[Message], object] | None = None) -> Reply:
        """Raises TimeoutError, or EOFError if the process has ended.

        `hear` takes the notes in place of the reply, and answers those that want it.
        """
        notes: list[Message] = []
        self._send(request)
        while "note" in (message := self._channel.receive(request["deadline"] + GRACE_SECONDS)):
            answer = (hear or notes.append)(message["note"])
            if message.get("wants_answer"):
                self._send(answer)
        return Reply(notes, **message)

    def _send(self, message: object) -> None:
        # The death of the process shows when its reply is awaited.
        with contextlib.suppress(BrokenPipeError):
            self._channel.send(message)

    def put_tensors(self, tensors: Sequence[Tiles]) -> None:
        np.savez(self.scratch / "tensors.npz", *tensors)

    def take_tensors(self) -> list[Tiles]:
        with np.load(self.scratch / "tensors.npz") as stored:
            return list(stored.values())

    def greeting(self) -> str:
        """Wait for the imports, and return tt-lang's version. Closes if that fails."""
        try:
            version, ttnn = self._channel.receive(_START_SECONDS)["result"]
        except BaseException as error:
            said = self.end(patience=0).strip().splitlines()
            if not isinstance(error, EOFError | TimeoutError):
                raise
            # What came before Python's traceback is a build's own word on what it lacks.
            before = list(takewhile(lambda line: not line.startswith("Traceback"), said[:-1]))
            raise SetupError(
                f"{self._name} gives no Python that can import ttl, ttnn and torch: "
                + ("; ".join([*before[-3:], *said[-1:]]) or "it gave no answer")
            ) from None
        return with_ttnn(version, ttnn)

    def close(self, patience: float = 2.0) -> None:
        self._requests.close()
        self.end(patience)
