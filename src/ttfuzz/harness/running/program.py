"""Runs a program to its end, with the virtual device beside it."""

import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

from ttfuzz.harness.compilers.compiler import Compiler, arch_of_file
from ttfuzz.harness.compilers.connection import WORKER
from ttfuzz.harness.compilers.launches import call_of, chip_fields
from ttfuzz.harness.compilers.worker.channel import die_with_parent, remove_openmp_file
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.escaping import log_line
from ttfuzz.harness.records import coverage
from ttfuzz.harness.running import journal, pool, progress, signals
from ttfuzz.harness.running.options import Options
from ttfuzz.harness.support.phrases import counted
from ttfuzz.harness.toolchains.toolchain import PYTEST, Toolchain
from ttfuzz.oracles.chips import Arch
from ttfuzz.oracles.verdict import Judgement, Verdict

_ENTER = WORKER / "program" / "enter.py"
_CRASHES = (signal.SIGABRT, signal.SIGSEGV, signal.SIGBUS, signal.SIGILL, signal.SIGFPE)


@dataclass(frozen=True)
class Ending:
    # The program's exit status, or minus the signal that ended it.
    status: int
    entries: list[journal.Entry]
    # Whether an operation was called while tt-lang was told to launch nothing.
    was_compile_only: bool
    # The phases of tests that pytest expected to fail, and that did.
    expected: frozenset[str]

    def objection(self, raises: bool) -> tuple[int, str] | None:
        """A status in place of 0, and why. No chip raises what we do, so catching it is no cure."""
        unexpected = [e for e in self.entries if raises and self.expected.isdisjoint(e.phases)]
        if faults := [entry for entry in unexpected if entry.is_fault and entry.ran]:
            return 1, (
                f"the program ended with status 0 after {counted(len(faults), 'fault')}. To expect "
                "one, mark its test with pytest.mark.xfail, or use --faults warn."
            )
        if not any(entry.ran for entry in self.entries):
            return 2, "the program ran no kernel, so nothing was tested."
        if lost := [entry for entry in unexpected if not entry.ran]:
            return 2, f"the program went on past {counted(len(lost), 'call')} that did not run."
        return None


def arch_of(arguments: Sequence[str]) -> Arch:
    """The chip that the script names, or the first file of tests. See `arch_named`."""
    paths = (word.partition("::")[0] for word in arguments)
    scripts = (Path(path) for path in paths if path.endswith(".py") and os.path.isfile(path))  # noqa: PTH113
    return next(map(arch_of_file, scripts), "blackhole")


def measure(
    toolchain: Toolchain, arguments: Sequence[str], options: Options
) -> tuple[Ending, coverage.Coverage]:
    """With the coverage of the compiler, added up over all of the program's processes."""
    from ttfuzz.harness.compilers.coverage.tracer import Tracer

    _require_gxx()
    options.folder.mkdir(parents=True, exist_ok=True)
    with Compiler(toolchain) as compiler:
        tracer, build = Tracer(compiler), compiler.identify()
    with closing(tracer):
        work = partial(run, toolchain, arguments, options, tracer.folder)
        ending, reached = tracer.trace_all(work)
    measured = coverage.of(tracer.map, reached, toolchain.spec, build)
    coverage.save(options.folder, measured)
    return ending, measured


def run(
    toolchain: Toolchain, arguments: Sequence[str], options: Options, plan: Path | None = None
) -> Ending:
    """`plan` is a `Tracer`'s. A Python that has no pytest is lent ours."""
    _require_gxx()
    if options.keeps_all:
        options.folder.mkdir(parents=True, exist_ok=True)
    with pool.serving(options) as folder:
        path = options.journal_path(folder)
        path.write_bytes(b"")
        (folder / "chip").write_text(json.dumps(chip_fields(options.arch) | {"mesh": options.mesh}))
        if plan:
            (folder / "trace").symlink_to(plan)
        python, variables = toolchain.python, toolchain.environment(os.environ)
        command = [str(python), "-S", str(_ENTER), str(folder), str(PYTEST.site), *arguments]
        # With any further descriptors that the user gave us; ours close by themselves.
        process = subprocess.Popen(
            command, env=variables, preexec_fn=die_with_parent, close_fds=False
        )
        with signals.relayed(process.send_signal):
            began = time.monotonic()
            while (status := _status_within(process, progress.SECONDS_BETWEEN_LINES)) is None:
                if text := progress.line(folder, path, began):
                    print(log_line(text), file=sys.stderr, flush=True)
        remove_openmp_file(process.pid)
        if status >= 0 and not (folder / "bin").exists():
            raise SetupError(f"{python} is not a Python of version 3.10 or later that can be run")
        for entry in _unfinished_calls(folder, process.pid, status, options):
            journal.append(path, entry)
        expected = frozenset(mark.name.partition("-")[2] for mark in folder.glob("expected-*"))
        return Ending(status, journal.read(path), (folder / "compile-only").exists(), expected)


def _status_within(process: subprocess.Popen[bytes], seconds: float) -> int | None:
    with suppress(subprocess.TimeoutExpired):
        return process.wait(seconds)
    return None


def _require_gxx() -> None:
    if not shutil.which("g++"):
        raise SetupError("The simulator needs g++. Install it, as in: apt-get install g++")


def _unfinished_calls(
    folder: Path, pid: int, status: int, options: Options
) -> Iterator[journal.Entry]:
    for path in sorted([*folder.glob("compiling-*"), *folder.glob("launching-*")]):
        try:
            note = json.loads(path.read_bytes())
        except (OSError, ValueError):  # Its process is still at work.
            continue
        known = {name: note.get(name) for name in ("operation", "line", "test", "phases")}
        entry = partial(journal.Entry, verdict=Verdict.CRASH, blame="unknown", **known)
        if path.name.startswith("launching") or (path.name == f"compiling-{pid}" and status == 0):
            detail = "the call was cut off before it had a verdict"
            yield entry(detail=detail, verdict=Verdict.UNSUPPORTED)
        elif path.name != f"compiling-{pid}":
            detail = "a subprocess ended while this compiled, as it does when the compiler aborts"
            yield entry(detail=detail)
        elif -status in _CRASHES:
            detail = f"the compiler aborted, with {signal.Signals(-status).name}"
            yield entry(detail=detail, blame="compiler", finding=_keep_abort(options, note, detail))


def _keep_abort(options: Options, note: dict[str, Any], detail: str) -> str | None:
    """A finding is a stored kernel, so there is none for a call that the reference cannot read."""
    # Slow to import, and seldom needed here.
    from ttfuzz.harness.running.keeping import keep
    from ttfuzz.reference.kernel.text.reader import from_call

    try:
        kernel = from_call(call_of(note.get("call")))
    except ValueError:
        return None
    judgement = Judgement(Verdict.CRASH, detail, detail)
    return keep(options, kernel, judgement, note["line"], note)
