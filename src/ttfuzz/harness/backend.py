"""What every backend does. tests/backends/test_conformance.py holds each to it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, Protocol

from ttfuzz.oracles.chips import Arch
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Observation, Tiles


@dataclass(frozen=True)
class Setup:
    """Which compiler to test, and how to run its output."""

    compiler: str
    backend: Literal["sim", "device"] = "sim"
    # Seconds that one program may spend in the compiler.
    compile_timeout: float = 60.0
    # Emitted calls that may stay unmodelled; cases that use one count as not compared:
    # they are `unsupported`, with a symptom that starts with "waived".
    waived_calls: frozenset[str] = frozenset()
    # As the settings of these names.
    draw_options: tuple[str, ...] = ()
    skip_options: tuple[str, ...] = ()
    declinable_options: tuple[str, ...] = ()
    # The optimiser passes under test, for targets that let the user choose them.
    passes: tuple[str, ...] = ()
    # Which device this session owns, how long one case may run on it, and how to reset it.
    device_id: int = 0
    device_timeout: float = 120.0
    reset_command: tuple[str, ...] = ()
    # For a compiler in Python, the PYTHONHASHSEED to start with. None is a random one.
    hash_seed: int | None = None
    # The only chip to test for, where a target has several.
    arch: Arch | None = None
    # Whether judgements are to have their `costs`, where a target can count them.
    counts_costs: bool = False


class Launch(NamedTuple):
    kernel: CompiledKernel
    # What each tensor holds beforehand. A backend leaves these arrays as they are.
    tensors: Sequence[Tiles]
    # The script that gave the kernel, for a backend that goes through the compiler's own runner.
    source: str


class Backend(Protocol):
    def run(self, launches: Sequence[Launch]) -> list[Observation]:
        """One for each, in order. Whatever a kernel does is its own fault, and harms no other."""

    def close(self) -> None: ...
