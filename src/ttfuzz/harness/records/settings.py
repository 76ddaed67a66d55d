"""The settings file, `ttfuzz.toml`. Options on the command line override it."""

import math
import re
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, PositiveFloat, PositiveInt

from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains.builds import activate_file
from ttfuzz.harness.toolchains.toolchain import release_named
from ttfuzz.oracles.chips import Arch
from ttfuzz.oracles.costs import Measure

FILE_NAME = "ttfuzz.toml"
DEFAULT_TARGET = "kernel"
BUILT_IN_TARGETS = {
    "kernel": "ttfuzz.harness.targets.kernel.target:KernelTarget",
    "tosa": "ttfuzz.harness.targets.mlir.tosa:TosaTarget",
    "ordering": "ttfuzz.harness.targets.mlir.ordering:OrderingTarget",
    "loom": "ttfuzz.harness.targets.mlir.loom:LoomTarget",
}
_UNITS = {"h": 3600, "m": 60, "s": 1, "": 1}
_PART = r"(\d+(?:\.\d+)?)([hms]|$)"


def parse_duration(value: object) -> float:
    """Seconds, from a number of them or from text such as `90s`, `10m` or `1h30m`."""
    text = str(value).strip()
    if re.fullmatch(f"(?:{_PART})+", text):
        seconds = sum(float(number) * _UNITS[unit] for number, unit in re.findall(_PART, text))
        if 0 < seconds < math.inf:
            return seconds
    raise ValueError(f"{text!r} is not a length of time such as 90s, 10m or 1h30m")


Duration = Annotated[PositiveFloat, BeforeValidator(parse_duration)]


# A blank one would be part of every diagnostic.
Fragment = Annotated[str, Field(pattern=r"\S")]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", frozen=True)


class FuzzSettings(_Table):
    # How long `fuzz` runs.
    time: Duration = 600.0
    # How many cases must be compared and right, for the run to have an answer.
    min_compared: PositiveInt = 10


class GateSettings(_Table):
    # The compiler to compare with.
    baseline: str | None = None
    # As for `fuzz`.
    time: Duration = 300.0
    min_compared: PositiveInt = 50
    # As the options of these names.
    steering: bool = True
    require_reach: bool = False
    # Further refusals to accept, in the gate alone.
    accepted_refusals: tuple[Fragment, ...] = ()


class DeviceSettings(_Table):
    # The chips to use, with one worker for each.
    ids: Annotated[frozenset[Annotated[int, Field(ge=0)]], Field(min_length=1)] = frozenset({0})
    # How long one kernel may take, with its RISC-V build.
    timeout: Duration = 120.0
    # What resets a chip after a hang.
    reset_command: tuple[str, ...] = ()


class Settings(_Table):
    version: Literal[1] = 1
    # As the options of these names.
    target: str = DEFAULT_TARGET
    compiler: str | None = None
    backend: Literal["sim", "device"] = "sim"
    arch: Arch | None = None
    jobs: PositiveInt | None = None
    out: Path = Path("ttfuzz-out")
    known: Path | None = None
    corpus: Path | None = None
    coverage: bool = False
    # Whether to use the kernels that come with ttfuzz too.
    shipped_corpus: bool = True
    # The `symptom` of each cost that may grow faster than a kernel does.
    accepted_growth: frozenset[str] = frozenset()
    # A compilation that takes longer is a `crash`.
    compile_timeout: Duration = 60.0
    # Causes of `unsupported`, emitted calls and features that may stay untested.
    waived_causes: frozenset[str] = frozenset()
    waived_calls: frozenset[str] = frozenset()
    waived_features: frozenset[str] = frozenset()
    # Patterns of changed functions that the gate need not reach.
    waived_functions: frozenset[str] = frozenset()
    # Parts of the diagnostics of deliberate refusals.
    accepted_refusals: tuple[Fragment, ...] = ()
    # For a measure of cost, the ratio to the baseline below which a loss is accepted.
    accepted_costs: dict[Measure, Annotated[float, Field(gt=1, allow_inf_nan=False)]] = {}
    # Whether to accept what tt-lang's main refuses on purpose.
    shipped_acceptances: bool = True
    # Compiler options to draw although their meaning cannot be assumed, or the only values to draw.
    draw_options: frozenset[str] = frozenset()
    # Compiler options, or single values of them, that are never drawn.
    skip_options: frozenset[str] = frozenset()
    # Compiler options, or single values, that are drawn and for which a kernel may be refused.
    declinable_options: frozenset[str] = frozenset()
    # As `--pass`.
    passes: tuple[str, ...] = ()
    fuzz: FuzzSettings = FuzzSettings()
    gate: GateSettings = GateSettings()
    device: DeviceSettings = DeviceSettings()

    @property
    def for_options(self) -> dict[str, Any]:
        keys = ("draw_options", "skip_options", "declinable_options")
        return {key: tuple(sorted(getattr(self, key))) for key in keys}

    def overridden(self, **options: object) -> "Settings":
        """With each option that was given. A compiler goes with the target it was set for."""
        given = {key: value for key, value in options.items() if value not in (None, ())}
        is_other_target = given.get("target", self.target) != self.target
        if is_other_target and self.target == DEFAULT_TARGET:
            given = {"arch": None} | given
        if is_other_target and "target" in self.model_fields_set:
            gate = self.gate.model_copy(update={"baseline": None})
            given = {"compiler": None, "known": None, "passes": (), "gate": gate} | given
        return self.model_copy(update=given)


def load(path: Path | None, folder: Path = Path()) -> Settings:
    """The named file, or else the folder's own if it has one. Its paths are relative to it."""
    if path is None:
        path = folder / FILE_NAME
        if not path.exists():
            return Settings()
    settings = storage.read_toml(path, Settings)
    base = path.parent.absolute()

    def compiler(spec: str | None) -> str | None:
        is_path = spec and ("/" in spec or (not release_named(spec) and activate_file(base / spec)))
        return str(base / Path(spec).expanduser()) if spec and is_path else spec

    update: dict[str, object] = {
        key: base / getattr(settings, key).expanduser()
        for key in {"out", "known", "corpus"} & settings.model_fields_set
    }
    update["compiler"] = compiler(settings.compiler)
    update["gate"] = settings.gate.model_copy(update={"baseline": compiler(settings.gate.baseline)})
    return settings.model_copy(update=update)
