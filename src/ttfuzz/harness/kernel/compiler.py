"""A warm tt-lang compiler. Its abort or hang costs one case, and is that case's result."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter, ValidationError

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.kernel.connection import Connection
from ttfuzz.harness.kernel.toolchain import Toolchain
from ttfuzz.oracles.compilation import Compilation, CompiledKernel, CompileFailure
from ttfuzz.reference.kernel.call import OperationCall

# A first import also writes the bytecode of torch and ttnn, on a machine that may be busy.
_START_SECONDS = 300.0
# How much longer each process waits than the one below it, so that the lowest gives up first.
_GRACE_SECONDS = 10.0
_KERNEL = TypeAdapter(CompiledKernel)
_CALL = TypeAdapter(OperationCall)


@dataclass(frozen=True)
class Capture:
    # Each distinct call of an operation, in order, with what the compiler made of it.
    calls: list[tuple[OperationCall, Compilation]]
    # How the script ended, if badly: its exception with file and line, or the limit it passed.
    error: str = ""


class Compiler:
    def __init__(self, toolchain: Toolchain, timeout: float = 60.0, *, plain: bool = False) -> None:
        """`plain` leaves in the compiler's repeated work, as a yardstick for speed and output."""
        self.toolchain = toolchain
        self._timeout, self._plain = timeout, plain
        self._connection: Connection | None = None
        self.version = ""
        self._start()

    def compile(self, source: str) -> Compilation:
        """Compile a script that makes host tensors and calls one operation."""
        reply = self._ask("compile", source=source)[-1]
        return _compilation(reply.get("failure") or reply["result"])

    def capture(self, path: Path, max_tiles: int | None = None) -> Capture:
        """Execute a user's script. It is stopped at a call with more than `max_tiles` in all."""
        *notes, last = self._ask(
            "capture",
            path=str(path.absolute()),
            cwd=str(Path.cwd()),
            max_tiles=max_tiles,
            deadline=self._timeout + _GRACE_SECONDS,
        )
        calls = [
            (_CALL.validate_python(note["note"]["call"]), _compilation(note["note"]["compilation"]))
            for note in notes
        ]
        if "failure" in last:
            return Capture(
                calls, f"{path}: the script did not finish: {last['failure']['message']}"
            )
        return Capture(calls, last["result"])

    def close(self) -> None:
        connection, self._connection = self._connection, None
        if connection:
            connection.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _start(self) -> Connection:
        flags = ["plain"] if self._plain else []
        connection = Connection(self.toolchain, "server", *flags, in_memory=True)
        try:
            self.version = connection.receive(_START_SECONDS)["result"]
        except BaseException as error:
            said = connection.stderr().strip().splitlines()
            connection.close(patience=0)
            if not isinstance(error, EOFError | TimeoutError):
                raise
            raise SetupError(
                f"{self.toolchain.python} is not a Python that can import ttl, ttnn and torch: "
                + (said[-1] if said else "it gave no answer")
            ) from None
        self._connection = connection
        return connection

    def _ask(self, action: str, may_retry: bool = True, **details: Any) -> list[dict[str, Any]]:
        """The notes that the worker sent, and last its answer."""
        connection = self._connection or self._start()
        request = {"do": action, "timeout": self._timeout, "deadline": self._timeout, **details}
        replies: list[dict[str, Any]] = []
        try:
            connection.send(request)
            while not replies or "note" in replies[-1]:
                replies.append(connection.receive(request["deadline"] + _GRACE_SECONDS))
        except (EOFError, TimeoutError):
            # The server runs no case itself, so this is no verdict on one.
            said = connection.stderr()[-2000:]
            self.close()
            if may_retry:
                return self._ask(action, may_retry=False, **details)
            raise SetupError(f"the compile worker keeps dying:\n{said}") from None
        except BaseException:
            self.close()  # Or the late answer would be taken for the next case's.
            raise
        if problem := replies[-1].get("worker_error"):
            raise SetupError(f"the compile worker failed: {problem.strip().splitlines()[-1]}")
        return replies


def _compilation(fields: dict[str, Any]) -> Compilation:
    if "kind" in fields:
        return CompileFailure(**fields)
    try:
        return _KERNEL.validate_python(fields)
    except ValidationError as error:
        return CompileFailure("unreadable", "a launch of unknown form", str(error))
