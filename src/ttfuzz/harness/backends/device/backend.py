"""A chip, or ttsim, as a backend."""

from collections.abc import Sequence

from ttfuzz.harness.backends.device.chip import Chip
from ttfuzz.harness.backends.interface import Launch, Setup
from ttfuzz.harness.toolchains.toolchain import Toolchain
from ttfuzz.oracles.observation import Observation


class Device:
    def __init__(self, toolchain: Toolchain, setup: Setup) -> None:
        self._chip = Chip(toolchain, setup)
        self.description = self._chip.description

    def run(self, launches: Sequence[Launch]) -> list[Observation]:
        return [self._chip.run(launch.source, launch.tensors) for launch in launches]

    def close(self) -> None:
        self._chip.close()
