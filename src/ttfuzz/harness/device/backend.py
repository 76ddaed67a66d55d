"""A chip, or ttsim, as a backend: it runs the script, through ttnn and the operation itself.

A hang spins for ever and ttsim exits on an error, so cases run in a child with a deadline. After
either, the device must pass a known-good kernel before another case can be blamed on it.
"""

import contextlib
import shlex
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ttfuzz.harness.backend import Launch, Setup
from ttfuzz.harness.compilers.connection import GRACE_SECONDS, WORKER, Connection, Reply
from ttfuzz.harness.compilers.inventory import FIRST_SCRIPT
from ttfuzz.harness.device import requirements
from ttfuzz.harness.device.faults import fault_of
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.toolchains.toolchain import Toolchain
from ttfuzz.oracles.chips import CHIPS, Arch
from ttfuzz.oracles.observation import Observation, Tiles

# Opening a device builds its firmware, which a short limit on cases must not cut off.
_SETUP_SECONDS = 300.0
# tt-metal keeps every kernel's binaries, in memory and on disk, until its process ends.
_RUNS_PER_PROCESS = 200
_RESET_ADVICE = "It may need a reset: set a reset command, such as `tt-smi -r`."

_holders: dict[int, "Device"] = {}


class Device:
    def __init__(self, toolchain: Toolchain, setup: Setup) -> None:
        requirements.require_device(toolchain)
        self._toolchain, self._setup = toolchain, setup
        self._is_simulated = requirements.simulator() is not None
        # Every process has a ttsim of its own, whose only chip is number 0.
        self._number = 0 if self._is_simulated else setup.device_id
        self._connection: Connection | None = None
        self._runs = 0
        self._needs_reset = False
        self.architecture = ""
        self._prepare()
        found = (arch for arch, chip in CHIPS.items() if chip.name == self.architecture)
        self.arch: Arch = next(found, "blackhole")
        if setup.arch not in (None, self.arch):
            self.close()
            raise SetupError(
                f"The device is a {self.architecture}, so `arch` cannot be {setup.arch}."
            )

    @property
    def description(self) -> str:
        return f"{self.architecture}{' (ttsim)' * self._is_simulated}"

    def run(self, launches: Sequence[Launch]) -> list[Observation]:
        return [self.run_script(launch.source, launch.tensors) for launch in launches]

    def run_script(self, source: str, inputs: Sequence[Tiles]) -> Observation:
        """`inputs` fills every tensor of the script's one call: give outputs a sentinel."""
        if self._runs >= _RUNS_PER_PROCESS:
            self.close()
        if not self._connection or self._needs_reset:
            self._prepare()
        self._runs += 1
        observation = self._run(source, inputs)
        if self._needs_reset:
            # Now and not before the next case, which may never come: others use the chip too.
            self._reset()
        return observation

    def close(self) -> None:
        if self._connection and not self._needs_reset:
            with contextlib.suppress(SetupError):
                self._ask("close", GRACE_SECONDS)
        self._disconnect()

    def _disconnect(self) -> None:
        connection, self._connection, self._runs = self._connection, None, 0
        if connection:
            connection.close()

    def _prepare(self) -> None:
        """Open the device and prove it healthy."""
        if not self._is_simulated:
            # A chip admits one process at a time, and a gate has two compilers.
            if (holder := _holders.get(self._number, self)) is not self:
                holder.close()
            _holders[self._number] = self
        try:
            if not self._connection:
                connection = Connection(
                    self._toolchain, WORKER / "on_device.py", environment=requirements.environment()
                )
                connection.greeting()
                self._connection = connection
                root = self._ask("runtime_root", _SETUP_SECONDS).result
                requirements.require_sfpi(self._toolchain, Path(root))
            self._require_health()
        except BaseException:
            self._disconnect()
            raise

    def _require_health(self) -> None:
        advice = "" if self._is_simulated or self._setup.reset_command else _RESET_ADVICE
        name = "ttsim" if self._is_simulated else f"device {self._number}"
        reply = self._ask("open", _SETUP_SECONDS)
        if reply.failure:
            raise SetupError(f"cannot open {name}: {fault_of(reply.failure).message}. {advice}")
        self.architecture = reply.result
        self._needs_reset = False
        tile = (np.arange(1024, dtype=np.float32) % 61).reshape(1, 32, 32)
        seen = self._run(FIRST_SCRIPT, [tile, np.full_like(tile, -1)])
        if seen.fault or not np.array_equal(seen.tensors[1], 2 * tile):
            problem = seen.fault.message if seen.fault else "wrong values"
            raise SetupError(f"{name} fails a known-good kernel: {problem}. {advice}".strip())

    def _reset(self) -> None:
        command = self._setup.reset_command
        if self._is_simulated or not command:
            return
        failed = f"the reset command `{shlex.join(command)}` failed"
        try:
            result = subprocess.run(
                command,
                stdin=subprocess.DEVNULL,
                capture_output=True,
                text=True,
                errors="replace",
                timeout=_SETUP_SECONDS,
            )
        except (OSError, subprocess.TimeoutExpired) as error:
            raise SetupError(f"{failed}: {error}") from error
        if result.returncode:
            raise SetupError(f"{failed}: {(result.stderr or result.stdout).strip()[-500:]}")

    def _run(self, source: str, inputs: Sequence[Tiles]) -> Observation:
        assert self._connection
        self._connection.put_tensors(inputs)
        reply = self._ask("run", self._setup.device_timeout, source=source)
        # A reply's own failure is the end of the process that held the device.
        self._needs_reset = bool(reply.failure)
        if failure := reply.failure or reply.result:
            return Observation(fault=fault_of(failure))
        return Observation(tuple(self._connection.take_tensors()))

    def _ask(self, action: str, timeout: float, **details: Any) -> Reply:
        assert self._connection
        request = {"do": action, "timeout": timeout, "deadline": timeout, "warm": True}
        try:
            reply = self._connection.ask({**request, "device": self._number, **details})
        except BaseException as error:
            self._disconnect()
            if isinstance(error, EOFError | TimeoutError):
                raise SetupError("the device's worker has stopped answering") from None
            raise
        if problem := reply.worker_error:
            return reply._replace(failure={"kind": "abort", "message": problem, "log": reply.log})
        return reply
