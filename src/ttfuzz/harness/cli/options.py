"""The options that commands share, and how they turn into settings."""

import re
import signal
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, TypeVar

import click

from ttfuzz.harness.escaping import shell_line
from ttfuzz.harness.records import settings
from ttfuzz.harness.records.settings import FILE_NAME, Settings
from ttfuzz.harness.targets import registry
from ttfuzz.harness.toolchains.toolchain import release_named
from ttfuzz.oracles.chips import CHIPS

F = TypeVar("F", bound=Callable[..., Any])

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
FOLDER = click.Path(file_okay=False, path_type=Path)
EXISTING = click.Path(exists=True, path_type=Path)


def _parsed_by(parse: Callable[[str], object]) -> Callable[[str], object]:
    """Older versions of click show only the value, and not what a ValueError says of it."""

    def convert(text: str) -> object:
        try:
            return parse(text)
        except ValueError as error:
            raise click.BadParameter(str(error)) from error

    return convert


def _shard(text: str) -> tuple[int, int]:
    # CI systems count their jobs from 0 or from 1, and either way the streams differ.
    match = re.fullmatch(r"(\d+)/([1-9]\d*)", text)
    if not match or int(match[1]) > int(match[2]):
        raise ValueError(f"{text!r} is not a shard such as 2/8, the second of eight")
    return int(match[1]), int(match[2])


def _spec(text: str) -> str:
    if not text.strip():
        raise ValueError("it is empty")
    return text


_SPEC = {"type": _parsed_by(_spec), "metavar": "SPEC"}
_NUMBER = {"type": click.IntRange(1), "metavar": "N"}
_DIR = {"type": FOLDER, "metavar": "DIR"}
_FLAG = {"is_flag": True, "default": None}
# Each one's help, and the rest of what click is told of it.
_SHARED: dict[str, tuple[str, dict[str, Any]]] = {
    "--target": (
        "What kind of program to test with.",
        {"metavar": f"[{'|'.join(settings.BUILT_IN_TARGETS)}]"},
    ),
    "--compiler": (
        "A tt-lang release, RELEASE+ttnnVERSION, a build folder or its env/activate, a Python that "
        "can import ttl, mlir:VERSION, tosa-tools:VERSION, or an opt-style program.",
        _SPEC,
    ),
    "--baseline": ("The compiler to compare with. For a file, only costs are compared.", _SPEC),
    "--backend": ("What runs the compiler's output.", {"type": click.Choice(["sim", "device"])}),
    "--arch": (
        "The chip. Default: both for fuzz and gate; else the one that a file names, or Blackhole.",
        {"type": click.Choice([*CHIPS], case_sensitive=False)},
    ),
    "--pass": ("A pass to test (ordering). Repeatable.", {"multiple": True, "metavar": "NAME"}),
    "--count": ("Stop after N cases.", _NUMBER),
    "--seed": ("Repeat a run's programs. Default: a fresh seed.", {"type": int}),
    "--jobs": ("Workers. Default: one for each core.", _NUMBER),
    "--shard": (
        "This machine's part of the run.",
        {"type": _parsed_by(_shard), "default": "1/1", "metavar": "I/N"},
    ),
    "--reduce/--no-reduce": (
        "Whether to reduce failures now. If not, a later run in the same folder does.",
        {"default": True},
    ),
    "--out": ("Where results go. Default: ttfuzz-out.", _DIR),
    "--corpus": ("The corpus. Default: corpus/ in the output.", _DIR),
    "--known": ("A list of known bugs, in place of the shipped one.", {"type": FILE}),
    "--no-known": ("Use an empty list of known bugs.", _FLAG),
    "--coverage": ("Record which of the compiler's own code is reached.", _FLAG),
    "--commit": ("The compiler's commit. Default: that of a build's checkout.", {"metavar": "ID"}),
    "--json": ("Print only JSON.", _FLAG),
    "--config": (f"Settings. Default: ./{FILE_NAME}.", {"type": FILE}),
}
_PARAMETERS = {"--pass": ["passes"], "--json": ["as_json"], "--reduce/--no-reduce": ["reduces"]}


def shared(*names: str) -> Callable[[F], F]:
    """Gives a command these options, in this order."""

    def decorate(command: F) -> F:
        for name in reversed(names):
            text, rest = _SHARED[name]
            command = click.option(name, *_PARAMETERS.get(name, ()), help=text, **rest)(command)
        return command

    return decorate


def time(text: str) -> Callable[[Any], Any]:
    return click.option(
        "--time", "seconds", type=_parsed_by(settings.parse_duration), metavar="DURATION", help=text
    )


def history(text: str, required: bool = False) -> Callable[[Any], Any]:
    return click.option("--history", type=FOLDER, metavar="DIR", required=required, help=text)


def resolve(config: Path | None, no_known: bool | None = None, **given: Any) -> settings.Settings:
    if no_known and given.get("known"):
        raise click.UsageError("--known and --no-known exclude each other.")
    resolved = settings.load(config).overridden(**given)
    registry.validate_name(resolved.target)
    return resolved


def for_files(paths: Sequence[Path], given: dict[str, Any]) -> Settings:
    """Where neither an option nor the settings name a target, the files do."""
    resolved = resolve(**given)
    named = resolved.target if "target" in resolved.model_fields_set else None

    from ttfuzz.harness.targets.detection import target_of

    return resolved.overridden(target=target_of(paths, named), arch=given["arch"])


def command_line(
    command: str, file: Path | str, *, settings: Settings, config: Path | None, compiler: str
) -> str:
    """Judges a kernel as `run` did, from whichever folder it is given in."""
    is_path = not release_named(compiler) and Path(compiler).expanduser().exists()
    words = ["--compiler", Path(compiler).expanduser().absolute() if is_path else compiler]
    if (config := config or Path(FILE_NAME)).exists():
        words += ["--config", config.absolute()]
    words += ["--target", "kernel"] * (settings.target != "kernel")
    words += ["--arch", settings.arch] if settings.arch else []
    words += ["--backend", "sim"] * (settings.backend != "sim")
    return shell_line("ttfuzz", command, *words, file)


@contextmanager
def gentle_interrupts() -> Iterator[Callable[[], bool]]:
    """Ctrl-C and SIGTERM only raise a flag, so that work stops where it can be resumed."""
    flag = threading.Event()
    signals = (signal.SIGINT, signal.SIGTERM)
    before = [signal.signal(number, lambda *_: flag.set()) for number in signals]
    try:
        yield flag.is_set
    finally:
        for number, handler in zip(signals, before, strict=True):
            signal.signal(number, handler)
