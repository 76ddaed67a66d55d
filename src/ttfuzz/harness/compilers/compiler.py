"""A warm tt-lang compiler. Its abort or hang costs one case, and is that case's result."""

import json
import math
import os
import secrets
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any
from zlib import crc32

from pydantic import TypeAdapter

from ttfuzz.harness.compilers.connection import GRACE_SECONDS, WORKER, Connection, Reply
from ttfuzz.harness.compilers.dumps import PassDumps
from ttfuzz.harness.compilers.inventory import FIRST_SCRIPT, Inventory
from ttfuzz.harness.compilers.launches import (
    ScriptLaunch,
    call_of,
    chip_fields,
    compilation_of,
    launch_of,
)
from ttfuzz.harness.compilers.metal import MetalHeaders, metal_headers
from ttfuzz.harness.compilers.options import Offer
from ttfuzz.harness.compilers.worker.channel import Message
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains.toolchain import RUNTIME, Toolchain
from ttfuzz.oracles.chips import CHIPS, Arch
from ttfuzz.oracles.compilation import Compilation, CompileFailure
from ttfuzz.reference.kernel.language.captured_call import OperationCall
from ttfuzz.reference.kernel.language.options import RELEASED
from ttfuzz.reference.kernel.text.top_level import ARCH_MARK, arch_named, arch_spelled, marked_arch

SLOW_SECONDS = 1.0
_HASHING_SECONDS = 600.0
# Each hash seed takes a process, and those of the seeds that were used last are kept.
_PROCESSES_KEPT = 2
# More than a batch takes.
_LATEST_KEPT = 128
_INVENTORY, _OFFER = TypeAdapter(Inventory), TypeAdapter(Offer)


@dataclass(frozen=True)
class CapturedCall:
    call: OperationCall
    # The file and line of the call.
    place: str
    # What the compiler made of it. A call is compiled twice, and this has each distinct result.
    compilations: tuple[Compilation, ...]


@dataclass(frozen=True)
class Capture:
    # Each distinct call of an operation, in the script's order.
    calls: list[CapturedCall]
    # Why the script did not finish: its exception with file and line, or the limit that it passed.
    error: str = ""


@dataclass(frozen=True)
class Timed:
    # Of CPU. Infinite for a failure.
    seconds: float
    # None if the compiler was stopped, and would have taken longer.
    made: Compilation | None


def arch_of_file(path: Path) -> Arch:
    text = path.read_text(encoding="utf-8-sig", errors="replace")
    if (word := marked_arch(text)) is not None and not arch_spelled(word):
        raise SetupError(f"{path}: `{ARCH_MARK}` takes {' or '.join(CHIPS)}, not {word!r}.")
    return arch_named(text)


class Compiler(AbstractContextManager["Compiler"]):
    # What runs under the compiler's interpreter.
    worker = WORKER / "on_host.py"

    def __init__(
        self, toolchain: Toolchain, timeout: float = 60.0, *, hash_seed: int | None = None
    ) -> None:
        self.toolchain = toolchain
        # These two may be changed at any time. The shortcuts are those of worker/speedups.py.
        self.hash_seed = secrets.randbits(32) if hash_seed is None else hash_seed
        self.takes_shortcuts = False
        # The scripts that were compiled last, each with its seconds of CPU.
        self.latest = deque[tuple[str, float]](maxlen=_LATEST_KEPT)
        self._timeout = timeout
        # By hash seed, the one that was used last at the end.
        self._connections: dict[int, Connection] = {}
        self._plan: str | None = None
        self.version, self._started = "", time.time()
        self._connected()

    def compile(self, source: str) -> Compilation:
        """The last call of a script that makes host tensors and calls one operation."""
        return self.compile_calls(source)[-1]

    def compile_quickly(self, source: str) -> Compilation:
        """As `compile`, for a kernel that nothing will run. Only a failure is of the real thing."""
        made = self.compile_calls(source, shortcuts=True)[-1]
        is_suspect = isinstance(made, CompileFailure)
        return self.compile_calls(source, shortcuts=False)[-1] if is_suspect else made

    def compile_calls(self, source: str, **way: Any) -> list[Compilation]:
        """Each call of such a script, up to the first that fails."""
        reply = self._ask("compile", source=source, warm=True, **way)
        self.latest.append((source, reply.cpu_seconds))
        # By position, since a killed fork is tried again from the start.
        launches = {note["position"]: note["launch"] for note in reply.notes}
        calls = [*launches.values(), reply.failure or reply.result]
        metal = self.headers.meanings
        return [compilation_of(self._without_scratch(fields), metal) for fields in calls if fields]

    def cpu_seconds(self, source: str) -> float | None:
        """What compiling such a script takes, in a process that is never altered or traced.

        None if it does not compile. A process is slower at first, so take the least of several.
        """
        reply = self._ask("time", source=source, warm=True, trace=None, shortcuts=False)
        seconds: float | None = reply.result
        return seconds

    def timed(self, source: str, limit: float = 0.0) -> Timed:
        """As `cpu_seconds`, with what was made. It is stopped after `limit` of them, if any."""
        reply = self._ask(
            "time", source=source, warm=True, trace=None, shortcuts=False, limit=limit
        )
        if reply.failure and "SIGPROF" in reply.failure["message"]:
            return Timed(limit, None)
        made = compilation_of(reply.failure or reply.notes[-1], self.headers.meanings)
        return Timed(reply.result or math.inf, made)

    def _without_scratch(self, fields: Message) -> Message:
        """A script writes its headers beside itself, in another folder for each process."""
        if not fields.get("headers"):
            return fields
        folder = json.dumps(f"{self._connected().scratch}/").strip('"')
        return dict(json.loads(json.dumps(fields).replace(folder, "")))

    @cached_property
    def inventory(self) -> Inventory:
        def again() -> Inventory:
            with Compiler(self.toolchain, self._timeout) as other:
                return other._all_files()

        return self._all_files().without_outputs(self._started, again)

    def _all_files(self) -> Inventory:
        ask = partial(self._ask, "inventory", deadline=_HASHING_SECONDS, runtime=str(RUNTIME.path))
        if (reply := ask(source=FIRST_SCRIPT)).failure:
            reply = ask(source="")
        return _INVENTORY.validate_python(reply.result)

    @cached_property
    def headers(self) -> MetalHeaders:
        if (reply := self._ask("tt_metal")).failure:
            return MetalHeaders(
                None, f"its process cannot say where they are: {reply.failure['message']}"
            )
        return metal_headers(reply.result, self.toolchain.spec)

    def identify(self) -> str:
        """A digest of its files, variables and headers, and of any wrapper, which may do more."""
        setting_up = self.toolchain.activate or self.toolchain.python
        digest = self.inventory.digest(self.toolchain.environment(os.environ))
        return storage.short_hash(digest, self.headers.digest, crc32(setting_up.read_bytes()))

    @cached_property
    def checks_assertions(self) -> bool:
        """Whether its MLIR does, which a build can turn off."""
        failure = self._ask("break_assertion").failure
        return bool(failure and "Assertion" in failure["message"])

    @cached_property
    def options(self) -> Offer:
        """As it describes them: nothing is drawn yet."""
        reply = self._ask("options", familiar=RELEASED)
        failure = reply.failure and {"error": reply.failure["message"]}
        return _OFFER.validate_python(failure or reply.result)

    @contextmanager
    def following(self, plan: Path) -> Iterator[None]:
        """Meanwhile the compiler marks the sites that it reaches, as a `Tracer`'s plan says."""
        self._plan = str(plan)
        try:
            yield
        finally:
            self._plan = None

    def tracing_problems(self) -> dict[str, str]:
        """For each kind of site in the plan that cannot be marked, the reason."""
        reply = self._ask("tracing_problems")
        if reply.failure:
            return dict.fromkeys(("native", "python"), str(reply.failure["message"]))
        return dict(reply.result)

    def capture(
        self,
        path: Path,
        max_tiles: int | None = None,
        run: Callable[[ScriptLaunch], bool] = lambda _: False,
        arch: Arch | None = None,
        is_hopeless: Callable[[OperationCall], bool] = lambda _: False,
    ) -> Capture:
        """Execute a user's script. With `max_tiles`, it is stopped at a call that is past that, or
        past the chip's grid. The chip is the one that the script names, unless `arch` is given.

        `run` is given each launch, and says whether the tensors then hold results.
        `is_hopeless` is given each call that is slow to compile, and can make it time out at once.
        """
        calls: list[CapturedCall] = []
        # A call is announced with its trial compilation, and the next note has the real one.
        under_way: list[Message] = []
        metal = self.headers.meanings

        def add_call(real: Message) -> None:
            trial = under_way.pop()
            made = (
                *dict.fromkeys(
                    compilation_of(each, metal) for each in (real, trial["compilation"])
                ),
            )
            call = call_of(trial["call"])
            if all((call, made) != (each.call, each.compilations) for each in calls):
                calls.append(CapturedCall(call, trial["place"], made))

        def hear(note: Message) -> object:
            if "memory" in note:
                with Path(note["memory"]).open("r+b") as file:
                    launch = launch_of(note, file.fileno(), metal)
                return {"has_values": isinstance(launch, ScriptLaunch) and run(launch)}
            if "slow" in note:
                return {"is_hopeless": is_hopeless(call_of(note["slow"]))}
            if "real" in note:
                add_call(note["real"])
            else:
                under_way[:] = [note]
            return None

        reply = self._ask(
            "capture",
            hear,
            path=str(path.absolute()),
            cwd=str(Path.cwd()),
            max_tiles=max_tiles,
            slow=SLOW_SECONDS,
            chip=chip_fields(arch or arch_of_file(path)),
            deadline=self._timeout + GRACE_SECONDS,
        )
        if not reply.failure:
            return Capture(calls, reply.result)
        if under_way:
            add_call(reply.failure)
        return Capture(calls, f"{path}: the script did not finish: {reply.failure['message']}")

    def pass_dumps(self, source: str) -> PassDumps:
        """The IR as the front end made it, and after each pass that ran to its end."""
        reply = self._ask("dump", source=source)
        return PassDumps.from_notes(reply.notes, reply.failure or reply.result)

    def run_passes(self, ir: str, pipeline: str) -> str | CompileFailure:
        """What `ttlang-opt --pass-pipeline` would print; the wheels do not have that tool."""
        reply = self._ask("optimise", ir=ir, pipeline=pipeline)
        result = reply.failure or reply.result
        return result if isinstance(result, str) else CompileFailure(**result)

    def close(self) -> None:
        while self._connections:
            self._connections.popitem()[1].close()

    def __exit__(self, *_: object) -> None:
        self.close()

    def _connected(self) -> Connection:
        kept = self._connections
        if (connection := kept.pop(self.hash_seed, None)) is None:
            if len(kept) == _PROCESSES_KEPT:
                kept.pop(next(iter(kept))).close()
            seed = {"PYTHONHASHSEED": str(self.hash_seed)}
            connection = Connection(self.toolchain, self.worker, in_memory=True, environment=seed)
            self.version = connection.greeting()
        kept[self.hash_seed] = connection
        return connection

    def _ask(
        self,
        action: str,
        hear: Callable[[Message], object] | None = None,
        may_retry: bool = True,
        **details: Any,
    ) -> Reply:
        connection = self._connected()
        request: Message = {"do": action, "timeout": self._timeout, "deadline": self._timeout}
        request |= {"trace": self._plan, "shortcuts": self.takes_shortcuts, **details}
        if "source" in details:
            request["chip"] = chip_fields(arch_named(details["source"]))
        try:
            reply = connection.ask(request, hear)
        except (EOFError, TimeoutError):
            # The server runs no case itself, so this is no verdict on one.
            said = connection.stderr()[-2000:]
            self.close()
            if may_retry:
                return self._ask(action, hear, may_retry=False, **details)
            raise SetupError("the compile worker keeps dying:", *said.splitlines()) from None
        except BaseException:
            self.close()  # Or the late answer would be taken for the next case's.
            raise
        if reply.worker_error:
            raise SetupError(f"the compiler cannot work on this machine: {reply.worker_error}")
        return reply
