"""Finds, installs and runs opt-style programs and their companions."""

import os
import re
import resource
import shlex
import shutil
import signal
import subprocess
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.target import Progress
from ttfuzz.harness.toolchains.environments import Environment
from ttfuzz.oracles.mlir.outcome import Outcome

MLIR_RELEASES = ("mlir:17.0.6", "mlir:19.1.7", "mlir:20.1.8", "mlir:21.1.8")
NEWEST_MLIR = MLIR_RELEASES[-1]
TOSA_TOOLS = "tosa-tools:2026.11.0"
GENERIC = "--mlir-print-op-generic"
EMPTY_FUNCTION = "func.func @main() {\n  return\n}\n"

_MACHINE_FAULT = re.compile(
    "error while loading shared libraries|version `GLIBC.* not found|No space left on device"
    "|File too large|Disk quota exceeded|Too many open files|Resource temporarily unavailable"
)
_OUT_OF_MEMORY = re.compile("out of memory|bad_alloc|Cannot allocate memory|MemoryError")
# How a shell wrapper says that the program inside it cannot be started.
_NOT_STARTED = (126, 127)


def _release(spec: str) -> tuple[Environment, Path] | None:
    match = re.fullmatch(r"(mlir|tosa-tools):(\d[\w.]*)", spec)
    if not match:
        return None
    name, requirement = f"{match[1]}-{match[2]}", f"{match[1]}=={match[2]}"
    if match[1] == "mlir":
        environment = Environment(name, conda=(requirement,))
        return environment, environment.path / "bin" / "mlir-opt"
    # Only the wheel's programs are used, and they need none of its Python dependencies.
    environment = Environment(name, pypi=(requirement,), pypi_options=("--no-deps",))
    return environment, environment.site / "tosa_tools" / "bin" / "tosa-opt"


def is_release(spec: str) -> bool:
    return _release(spec) is not None


def locate(spec: str, progress: Progress = lambda _: None) -> Path:
    """The opt-style program that a SPEC names, installed first if it is a release."""
    if release := _release(spec):
        release[0].install(progress)
        return release[1]
    if found := shutil.which(Path(spec).expanduser()):
        return Path(found).absolute()
    if Path(spec).is_file():
        return Path(spec).absolute()  # Running it will say what is wrong with it.
    raise SetupError(
        f"There is no program {spec!r}. --compiler takes the path of an opt-style program, "
        f"or a release such as {NEWEST_MLIR} or {TOSA_TOOLS}."
    )


def beside(program: Path, *names: str) -> Path | None:
    """A companion from the same build."""
    candidates = (
        folder / n for folder in (program.parent, program.resolve().parent) for n in names
    )
    return next((path for path in candidates if path.is_file()), None)


def _died_of(outcome: Outcome, *signals: int) -> bool:
    """A shell wrapper reports a signal as 128 and its number."""
    return any(outcome.status in (-number, 128 + number) for number in signals)


def _machine_fault(outcome: Outcome) -> str:
    if outcome.succeeded:
        return ""
    if _died_of(outcome, signal.SIGXFSZ, signal.SIGXCPU):
        return "it met a limit on file size or processor time (see ulimit -a)"
    is_capped = resource.getrlimit(resource.RLIMIT_AS)[0] != resource.RLIM_INFINITY
    for line in outcome.stderr.splitlines():
        if _MACHINE_FAULT.search(line) or (is_capped and _OUT_OF_MEMORY.search(line)):
            return line.strip()
    return outcome.message if outcome.status in _NOT_STARTED else ""


@dataclass(frozen=True)
class Tool:
    """A program that is run with a time limit, on files in the folder of its session."""

    path: Path
    folder: Path
    timeout: float

    def __call__(self, arguments: Sequence[str], text: str) -> Outcome:
        file = self.folder / "input.mlir"
        file.write_text(text, encoding="utf-8")
        return self.run([*arguments, str(file)])

    def at(self, path: Path) -> "Tool":
        return replace(self, path=path)

    def beside(self, *names: str) -> "Tool | None":
        path = beside(self.path, *names)
        return self.at(path) if path else None

    def command(self, arguments: Sequence[str]) -> str:
        """For a report, with {file} for the reproducer."""
        return f"{shlex.join([self.path.name, *arguments])} {{file}}"

    def run(self, arguments: Sequence[str], **environment: str) -> Outcome:
        """Raises SetupError if the machine, and not the program, is the cause of a failure."""
        outcome = self._run_once(arguments, environment)
        if _died_of(outcome, signal.SIGKILL, signal.SIGTERM):
            # These come from outside, as when memory runs short, unless they come every time.
            outcome = self._run_once(arguments, environment)
        if fault := _machine_fault(outcome):
            raise SetupError(f"{self.path} cannot do its work on this machine: {fault}")
        return outcome

    def _run_once(self, arguments: Sequence[str], environment: dict[str, str]) -> Outcome:
        try:
            process = subprocess.Popen(
                [self.path, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                encoding="utf-8",
                errors="replace",
                # Symbolising a crash's stack takes seconds.
                env={**os.environ, "LLVM_DISABLE_SYMBOLIZATION": "1", **environment},
                process_group=0,
            )
        except OSError as error:
            raise SetupError(f"{self.path} cannot be run: {error.strerror}.") from error
        with process:
            try:
                stdout, stderr = process.communicate(timeout=self.timeout)
            except subprocess.TimeoutExpired:
                return Outcome(None, "", "")
            finally:
                if process.returncode is None:
                    # The whole group, since the program may be a wrapper.
                    with suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
        return Outcome(process.returncode, stdout, stderr.replace(f"{self.folder}/", ""))
