"""How do `ttfuzz run`, ttsim and ttl.sim compare in time and memory on the same programs?

The programs are in device_programs.py: five small tests, an add and a matmul on 8x8 nodes, sums of
1,024 terms, 200 launches of one normalisation, and an empty one that only opens the device.
ttsim runs where TT_METAL_SIMULATOR is set.

Wall and CPU time cover every process. Time in launches is spent inside the operations' calls,
compiling included. A ratio is a runner's time over that of `ttfuzz run`. Memory is the peak
proportional set size of all processes, sampled ten times a second; its excess over the empty
program's is also given as a multiple of the size of a launch's tensors, if they are large. The
programs' own torch copies are part of that excess. Other processes that have torch loaded lower
the proportional size, so use an idle machine.

A run that was stopped at the bound gives lower bounds, marked with ">". The exit status is 1 if a
run failed. Needs `pip install psutil`.
"""

import json
import os
import resource
import sys
import tempfile
import threading
import time
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path
from subprocess import DEVNULL, STDOUT, Popen, TimeoutExpired
from typing import Literal

import click
import psutil
from endurance import memory_bytes

from ttfuzz.harness.device import requirements
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve

SCRIPT = str(Path(__file__).with_name("device_programs.py").absolute())
OURS = "ttfuzz"
RUNNERS = (OURS, "ttsim", "ttl.sim")
PROGRAMS = ("small", "add", "matmul", "reduction", "normalisation")
TIMES = ("wall", "cpu", "launches")
SAMPLE_SECONDS = 0.1
# Below this, the compilers' memory is all that a multiple of the tensors' size would show.
LARGE_TENSOR_BYTES = 4_000_000
# What `ttfuzz run` makes of a program that launches nothing.
NO_LAUNCH_STATUS = 2


@dataclass
class Run:
    program: str
    size: int
    runner: str
    outcome: Literal["passed", "failed", "stopped"]
    seconds: dict[str, float]
    peak_bytes: int
    tensor_bytes: int
    ratios: dict[str, float] = field(default_factory=dict)
    bytes_over_empty: int | None = None
    tensor_multiple: float | None = None


class Watcher(threading.Thread):
    """Samples a process and all under it. Leaving the context kills any that are still there."""

    def __init__(self, pid: int) -> None:
        super().__init__()
        self.root = psutil.Process(pid)
        self.peak_bytes = 0
        self.cpu_seconds: dict[psutil.Process, float] = {self.root: 0}
        self.done = threading.Event()

    def sample(self) -> None:
        self.peak_bytes = max(self.peak_bytes, memory_bytes(self.root))
        with suppress(psutil.Error):
            for process in (self.root, *self.root.children(recursive=True)):
                with suppress(psutil.Error):
                    self.cpu_seconds[process] = sum(process.cpu_times()[:2])

    def run(self) -> None:
        while not self.done.wait(SAMPLE_SECONDS):
            self.sample()

    def __enter__(self) -> "Watcher":
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.done.set()
        self.join()
        self.sample()
        for process in self.cpu_seconds:
            with suppress(psutil.Error):
                process.kill()


def waited_cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


@dataclass(frozen=True)
class Runner:
    name: str
    command: list[str]
    environment: dict[str, str]
    bound: float

    def measure(self, program: str, size: int = 0) -> Run:
        with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
            log = Path(folder, "log.jsonl")
            log.touch()
            chosen = {"PROGRAM": program, "SIZE": str(size), "LOG": str(log)}
            env = self.environment | {f"BENCHMARK_{name}": text for name, text in chosen.items()}
            status, cpu_before, started = None, waited_cpu_seconds(), time.monotonic()
            with (
                Popen(
                    self.command, cwd=folder, env=env, stdin=DEVNULL, stdout=output, stderr=STDOUT
                ) as process,
                Watcher(process.pid) as watcher,
            ):
                with suppress(TimeoutExpired):
                    status = process.wait(self.bound)
                ended = time.monotonic()
            entries = [json.loads(line) for line in log.read_text().splitlines()]
            expected = NO_LAUNCH_STATUS if (self.name, program) == (OURS, "empty") else 0
            passed = status == expected and {"passed": True} in entries
            if status is not None and not passed:
                output.seek(0)
                click.echo(output.read(), err=True)
                click.echo(f"{program} failed on {self.name}, with status {status}.", err=True)
        starts = [entry["started"] for entry in entries if "started" in entry]
        ends = [entry["ended"] for entry in entries if "ended" in entry]
        seconds = {
            "wall": ended - started,
            # The system's count misses processes that nobody waited for, and ours brief ones.
            "cpu": max(waited_cpu_seconds() - cpu_before, sum(watcher.cpu_seconds.values())),
            "launches": sum(
                end - start for start, end in zip(starts, [*ends, ended], strict=False)
            ),
        }
        return Run(
            program,
            size,
            self.name,
            "passed" if passed else "stopped" if status is None else "failed",
            seconds,
            watcher.peak_bytes,
            max((entry.get("tensor_bytes", 0) for entry in entries), default=0),
        )


def make_runner(name: str, compiler: str, bound: float, cache: str) -> Runner:
    environment = dict(os.environ)
    python = str(resolve(compiler, lambda *words: click.echo(words[0], err=True)).python)
    if name == "ttsim":
        # A cache of this run's own, so that kernels which an earlier run built are built again.
        environment |= requirements.environment() | {"TT_METAL_CACHE": cache}
        return Runner(name, [python, SCRIPT], environment, bound)
    environment.pop("TT_METAL_SIMULATOR", None)
    if name == OURS:
        command = [sys.executable, "-m", "ttfuzz", "run", "--compiler", compiler, SCRIPT]
    else:
        command = [python, "-m", "ttl.sim.ttlang_sim", SCRIPT]
    return Runner(name, command, environment, bound)


def compare(runs: list[Run]) -> None:
    """Fills in what needs two runs. Only a run that passed serves as the measure of another."""
    passed = {(run.program, run.runner): run for run in runs if run.outcome == "passed"}
    for run in runs:
        if run.outcome == "failed":
            continue
        if run.runner != OURS and (ours := passed.get((run.program, OURS))):
            run.ratios = {k: run.seconds[k] / ours.seconds[k] for k in TIMES if ours.seconds[k]}
        if run.program != "empty" and (empty := passed.get(("empty", run.runner))):
            run.bytes_over_empty = run.peak_bytes - empty.peak_bytes
            if run.tensor_bytes >= LARGE_TENSOR_BYTES:
                run.tensor_multiple = run.bytes_over_empty / run.tensor_bytes


def table(runs: list[Run]) -> str:
    heads = ["Program", "Runner", "Outcome", "Wall (s)", "Ratio", "CPU (s)", "Ratio"]
    heads += [
        "In launches (s)",
        "Ratio",
        "Peak (MB)",
        "Over empty (MB)",
        "Tensors (MB)",
        "Multiple",
    ]
    rows = [heads, ["---"] * len(heads)]
    for run in runs:

        def cell(value: float | None, unit: float = 1, run: Run = run) -> str:
            mark = ">" if run.outcome == "stopped" else ""
            return "" if value is None else f"{mark}{value / unit:.1f}"

        row = [f"{run.program} {run.size}" if run.size else run.program, run.runner, run.outcome]
        for kind in TIMES:
            row += [cell(run.seconds[kind]), cell(run.ratios.get(kind))]
        row += [cell(run.peak_bytes, 1e6), cell(run.bytes_over_empty, 1e6)]
        rows.append([*row, f"{run.tensor_bytes / 1e6:.1f}", cell(run.tensor_multiple)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


@click.command(help=__doc__)
@click.option("--program", "programs", type=click.Choice(PROGRAMS), multiple=True, default=PROGRAMS)
@click.option("--runner", "names", type=click.Choice(RUNNERS), multiple=True)
@click.option("--add-size", type=click.Choice([256, 512, 1024, 2048, 4096, 8192]), default=4096)
@click.option("--matmul-size", type=click.Choice([256, 512, 1024, 2048]), default=1024)
@click.option("--bound", default=1800.0, help="Seconds after which one run is stopped.")
@click.option("--warm", is_flag=True, help="Run each program twice and measure the second run.")
@click.option("--compiler", default=DEFAULT_RELEASE)
@click.option("--json", "as_json", is_flag=True)
def main(
    programs: tuple[str, ...],
    names: tuple[str, ...],
    add_size: int,
    matmul_size: int,
    bound: float,
    warm: bool,
    compiler: str,
    as_json: bool,
) -> None:
    if not names:
        names = tuple(name for name in RUNNERS if name != "ttsim" or requirements.simulator())
    if "ttsim" in names and not requirements.simulator():
        raise click.UsageError("ttsim needs TT_METAL_SIMULATOR; see docs/programs.md.")
    sizes = {"add": add_size, "matmul": matmul_size, "reduction": 1024, "normalisation": 200}
    runs = []
    with tempfile.TemporaryDirectory() as cache:
        runners = [make_runner(name, compiler, bound, cache) for name in names]
        for program in ("empty", *programs):
            for runner in runners:
                # The empty program's first run builds what is built once, such as firmware.
                if warm or program == "empty":
                    runner.measure(program, sizes.get(program, 0))
                runs.append(run := runner.measure(program, sizes.get(program, 0)))
                wall = run.seconds["wall"]
                click.echo(f"{program} on {runner.name}: {run.outcome}, {wall:.0f} s", err=True)
    compare(runs)
    click.echo(json.dumps([asdict(run) for run in runs], indent=2) if as_json else table(runs))
    sys.exit(any(run.outcome == "failed" for run in runs))


if __name__ == "__main__":
    main()
