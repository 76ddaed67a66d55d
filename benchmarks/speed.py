"""The rates of ttfuzz against a plain warm loop that only compiles the same kernels.

All run on one CPU, with their child processes.

- The cycle generates, compiles, simulates and compares. It takes turns with the plain loop batch by
  batch, so that noise hits both alike.
- The command is `ttfuzz fuzz` itself, with its triage and its corpus. It takes turns with the plain
  loop too, which compiles each of its cases: mutants, shipped kernels and a kernel under other
  options. Its rate is taken from the end of its first cases to the end of the command.
- The gate replays some of those kernels from a corpus, once the baseline's output is cached. Its
  rate is the slope between a run with a few of them and a run with all.

What is left out is long enough to hold the start of a run's first hash seeds, and by default the
rest of `fuzz` holds a later one.
"""

import argparse
import io
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import chdir, closing, redirect_stdout, suppress
from pathlib import Path
from typing import Any
from unittest.mock import patch

import commands
from common import live_bugs, open_session
from yardsticks import PlainCompiler

from ttfuzz.harness import cli
from ttfuzz.harness.engine.commands.schedule import LARGEST_BATCH as BATCH
from ttfuzz.harness.engine.search.case_source import CaseSource
from ttfuzz.harness.records.causes import Cause
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.reference.kernel.text.printer import script

SHORT_RUN = 2 * BATCH
STAGES = ("generate", "reference", "compile", "simulate", "compare")


def cpu_seconds(process: str = "self") -> float:
    """Of a process and all its descendants, running or ended."""
    folder = Path("/proc", process)
    ticks = sum(map(int, (folder / "stat").read_text().rpartition(")")[2].split()[11:15]))
    children = [pid for file in folder.glob("task/*/children") for pid in file.read_text().split()]
    return ticks / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


class Stopwatch:
    """Seconds in each stage, less those of the stages inside it."""

    def __init__(self, clock: Callable[[], float]) -> None:
        self.seconds: Counter[str] = Counter()
        self._clock = clock

    def timed(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **keywords: Any) -> Any:
            counted, started = self.seconds.total(), self._clock()
            result = function(*arguments, **keywords)
            inner = self.seconds.total() - counted
            self.seconds[stage] += self._clock() - started - inner
            return result

        return run

    def watch(self, stage: str, owner: object, method: str) -> None:
        setattr(owner, method, self.timed(stage, getattr(owner, method)))


def side_by_side(options: argparse.Namespace) -> tuple[dict[str, float], list[tuple[str, float]]]:
    """Milliseconds a kernel by stage, and each script that passed with its plain loop's time."""
    watch, target, passed = Stopwatch(options.clock), KernelTarget(), []
    with (
        closing(open_session(options.compiler)) as session,
        PlainCompiler(session.compiler.toolchain) as plain,
    ):
        entries = [bug.entry for bug in live_bugs(session)]
        known = tuple(Cause(e.id, e.verdict, "", e.triggers, known=True) for e in entries)
        target = target.knowing(frozenset().union(*(t for e in entries for t in e.triggers)))
        source = CaseSource(options.seed, (1, 1), session.missing_features(), known)
        generate = watch.timed("generate", lambda cases: [source.program(target, n) for n in cases])
        watch.watch("reference", session, "judge")
        watch.watch("compile", session.compiler, "compile_calls")
        watch.watch("simulate", session.simulator, "run")
        watch.watch("compare", session, "finish")
        watch.watch("plain", plain, "compile")
        for first in range(0, options.count, BATCH):
            if first == SHORT_RUN:
                watch.seconds.clear()
            batch = [kernel for kernel, _ in generate(range(first, first + BATCH))]
            judgements = session.judge(batch)
            for text, judgement in zip(map(script, batch), judgements, strict=True):
                before = watch.seconds["plain"]
                plain.compile(text)
                if first >= SHORT_RUN and judgement.is_sound:
                    passed.append((text, watch.seconds["plain"] - before))
    count = options.count - SHORT_RUN
    return {stage: 1000 * watch.seconds[stage] / count for stage in (*STAGES, "plain")}, passed


def arguments_of(options: argparse.Namespace, folder: Path, *arguments: object) -> list[str]:
    """For a command with one job, in a new output folder."""
    usual = ("--json", "--compiler", options.compiler, "--seed", options.seed, "--jobs", 1)
    return [*map(str, (*arguments, *usual, "--out", tempfile.mkdtemp(dir=folder)))]


def finished(record: str, errors: str = "") -> dict[str, Any]:
    if not (run := json.loads(record or "{}")).get("finished"):
        sys.exit(f"ttfuzz did not finish.\n{errors[-2000:]}")
    return run


def timed_run(
    options: argparse.Namespace, folder: Path, *arguments: object
) -> tuple[float, dict[str, Any]]:
    """The seconds that a command takes, and its record."""
    command = [sys.executable, "-m", "ttfuzz", *arguments_of(options, folder, *arguments)]
    started = options.clock()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    return options.clock() - started, finished(done.stdout, done.stderr)


def command_figures(options: argparse.Namespace, folder: Path) -> dict[str, float]:
    """The plain loop has its turn whenever the command notes a batch, while the worker waits."""
    # The first run leaves in the cache what the start of a run learns of the compiler.
    timed_run(options, folder, "fuzz", "--count", 1)
    watch, note_programs = Stopwatch(options.clock), OutputFolder.note_programs
    # The cases so far and the command's own seconds, after each batch.
    marks = [(0, options.clock())]

    def take_turn(output: OutputFolder, sources: Mapping[int, str]) -> None:
        note_programs(output, sources)
        for text in sources.values():
            watch.timed("plain" if marks[-1][0] >= SHORT_RUN else "early", plain.compile)(text)
        marks.append((marks[-1][0] + len(sources), options.clock() - watch.seconds.total()))

    with (
        PlainCompiler(resolve(options.compiler, print)) as plain,
        patch.object(OutputFolder, "note_programs", take_turn),
        redirect_stdout(io.StringIO()) as said,
        chdir(folder),
        suppress(SystemExit),
    ):
        marks[0] = 0, options.clock()
        cli.main(arguments_of(options, folder, "fuzz", "--count", options.count))
    ended, run = options.clock() - watch.seconds.total(), finished(said.getvalue())
    early, warm = next(mark for mark in marks if mark[0] >= SHORT_RUN)
    each = (ended - warm) / (run["cases"] - early)
    return {
        "command_ratio": watch.seconds["plain"] / (ended - warm),
        "command_ms": 1000 * each,
        "start_up_seconds": warm - marks[0][1] - early * each,
        # Their reduction counts as well.
        "new_findings": sum(not finding["known"] for finding in run["findings"]),
    }


def gate_seconds(options: argparse.Namespace, folder: Path, scripts: Sequence[str]) -> float:
    """For replaying all the scripts but the first few."""
    (folder / "ttfuzz.toml").write_text("shipped_corpus = false\n")
    for name, texts in (("all", scripts), ("few", scripts[:SHORT_RUN])):
        (folder / name).mkdir()
        for number, text in enumerate(texts):
            (folder / name / f"{number}.py").write_text(text)
    gate = ("gate", "--baseline", options.compiler, "--count", 1, "--corpus")
    _, (short, few), (long, many) = (
        timed_run(options, folder, *gate, name) for name in ("all", "few", "all")
    )
    if (replayed := many["replayed"] - few["replayed"]) != len(scripts) - SHORT_RUN:
        sys.exit(f"The gate replayed {replayed} of {len(scripts) - SHORT_RUN} kernels.")
    return long - short


def measure(options: argparse.Namespace) -> dict[str, float]:
    # The processes that are started inherit it.
    os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
    figures: dict[str, float] = {}
    with tempfile.TemporaryDirectory(prefix="ttfuzz-speed-") as name:
        if options.only != "cycle":
            figures |= command_figures(options, Path(name))
        if options.only != "command":
            stages, passed = side_by_side(options)
            figures["cycle_ratio"] = stages["plain"] / sum(stages[stage] for stage in STAGES)
            figures |= {f"{stage}_ms": ms for stage, ms in stages.items()}
        if not options.only and len(stored := dict(passed[: options.stored])) > SHORT_RUN:
            plain = sum([*stored.values()][SHORT_RUN:])
            figures["gate_ratio"] = plain / gate_seconds(options, Path(name), list(stored))
    return {name: round(value, 2) for name, value in figures.items()}


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--compiler", default=DEFAULT_RELEASE)
    add("--seed", type=int, default=1)
    add("--count", type=int, default=35 * BATCH, help="cases in the cycle and in the command")
    add("--stored", type=int, default=512, help="kernels for the gate; 0 leaves it out")
    add("--only", choices=("cycle", "command"), help="and neither the other nor the gate")
    add("--cpu-time", action="store_true", help="in place of elapsed time, on a busy machine")
    add("--commands", nargs="*", metavar="NAME", help="instead, what each command costs")
    add("--json", action="store_true")
    options = parser.parse_args()
    if options.count <= SHORT_RUN or options.count % BATCH:
        parser.error(f"the count must be a multiple of {BATCH}, and over {SHORT_RUN}")
    if options.stored < 0:
        parser.error("--stored cannot be negative")
    options.clock = cpu_seconds if options.cpu_time else time.perf_counter
    figures = measure(options) if options.commands is None else commands.measure(options.commands)
    if options.json:
        print(json.dumps(figures))
    else:
        rows = (f"| {name} | {value} |" for name, value in figures.items() if value is not None)
        print("| Figure | Value |", "|---|---|", *rows, sep="\n")


if __name__ == "__main__":
    main()
