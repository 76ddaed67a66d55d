"""The whole cycle's rate against a plain warm loop that only compiles the same kernels.

Both run on one CPU, with all their child processes, and take turns batch by batch, so that noise
hits them alike. Then `ttfuzz fuzz` itself runs with one job on one CPU, and two jobs on two. Its
rate after start-up is the slope between a short run and a long one.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing, contextmanager
from itertools import islice
from statistics import median
from typing import Any

from common import around_known_bugs, kernels, open_session

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.engine.schedule import LARGEST_BATCH as BATCH
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE
from ttfuzz.reference.kernel.printer import script

WARM_UP_BATCHES = 1
SHORT_RUN = 64
STAGES = ("generate", "reference", "compile", "g++", "simulate", "compare")


class Stopwatch:
    """Seconds in each stage, less those of the stages inside it."""

    def __init__(self) -> None:
        self.seconds: Counter[str] = Counter()

    def timed(self, stage: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def run(*arguments: Any, **keywords: Any) -> Any:
            counted, started = self.seconds.total(), time.perf_counter()
            result = function(*arguments, **keywords)
            inner = self.seconds.total() - counted
            self.seconds[stage] += time.perf_counter() - started - inner
            return result

        return run

    def watch(self, stage: str, owner: object, method: str) -> None:
        setattr(owner, method, self.timed(stage, getattr(owner, method)))


@contextmanager
def pinned(cpus: Sequence[int]) -> Iterator[None]:
    """Processes started meanwhile inherit it."""
    before = os.sched_getaffinity(0)
    os.sched_setaffinity(0, cpus)
    try:
        yield
    finally:
        os.sched_setaffinity(0, before)


def side_by_side(options: argparse.Namespace) -> float:
    """Returns the plain loop's rate."""
    watch, ratios, compared = Stopwatch(), [], 0
    with (
        closing(open_session(options.compiler)) as session,
        Compiler(session.compiler.toolchain, plain=True) as plain,
    ):
        stream = kernels(options.seed, around_known_bugs(session))
        generate = watch.timed("generate", lambda: list(islice(stream, BATCH)))
        watch.watch("reference", session, "judge")
        watch.watch("compile", session.compiler, "compile")
        watch.watch("g++", session.simulator._builder, "build")
        watch.watch("simulate", session.simulator, "run")
        watch.watch("compare", session, "finish")
        watch.watch("plain", plain, "compile")
        totals: Counter[str] = Counter()
        for turn in range(-WARM_UP_BATCHES, options.batches):
            watch.seconds.clear()
            batch = generate()
            judgements = session.judge(batch)
            for kernel in batch:
                plain.compile(script(kernel))
            if turn >= 0:
                totals += watch.seconds
                compared += sum(judgement.compared for judgement in judgements)
                ratios.append(watch.seconds["plain"] / sum(watch.seconds[s] for s in STAGES))
    count, cycle = BATCH * options.batches, sum(totals[stage] for stage in STAGES)
    print(f"{count} kernels on one CPU, of which {compared} were compared.\n")
    print("| Loop | Kernels a second | Against the plain loop |\n|---|---|---|")
    for name, seconds in (("Plain, compiling only", totals["plain"]), ("Whole cycle", cycle)):
        print(f"| {name} | {count / seconds:.1f} | {totals['plain'] / seconds:.2f} |")
    print(f"\nBy batch: {min(ratios):.2f} to {max(ratios):.2f}, median {median(ratios):.2f}.\n")
    print("| Stage | ms a kernel | Share |\n|---|---|---|")
    for stage in STAGES:
        print(f"| {stage} | {1000 * totals[stage] / count:.1f} | {totals[stage] / cycle:.0%} |")
    return count / totals["plain"]


def fuzz_seconds(options: argparse.Namespace, cpus: Sequence[int], count: int) -> float:
    command = [sys.executable, "-m", "ttfuzz", "fuzz", "--json", "--compiler", options.compiler]
    command += ["--seed", str(options.seed), "--count", str(count), "--jobs", str(len(cpus))]
    with tempfile.TemporaryDirectory(prefix="ttfuzz-speed-") as folder, pinned(cpus):
        started = time.perf_counter()
        done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
        seconds = time.perf_counter() - started
    if done.returncode not in (0, 1) or json.loads(done.stdout or "{}").get("cases") != count:
        sys.exit(f"ttfuzz fuzz did not get through {count} cases:\n{done.stderr[-2000:]}")
    if done.returncode:
        print(f"(A run of {count} cases also spent time on a new finding.)", file=sys.stderr)
    return seconds


def command_rates(options: argparse.Namespace, cpus: Sequence[int], plain_rate: float) -> None:
    short: Counter[int] = Counter()
    long: Counter[int] = Counter()
    for turn in range(options.rounds):
        for jobs in (2, 1) if turn % 2 else (1, 2):
            short[jobs] += fuzz_seconds(options, cpus[:jobs], SHORT_RUN) / options.rounds
            long[jobs] += fuzz_seconds(options, cpus[:jobs], options.count) / options.rounds
    rates = {jobs: (options.count - SHORT_RUN) / (long[jobs] - short[jobs]) for jobs in (1, 2)}
    print(f"\n`ttfuzz fuzz --count {options.count}`, with its triage of known bugs.\n")
    print("| Jobs | Start-up (s) | Cases a second | Against one job | Against the plain loop |")
    print("|---|---|---|---|---|")
    for jobs, rate in rates.items():
        start_up = short[jobs] - SHORT_RUN / rate
        ratios = f"{rate / rates[1]:.2f} | {rate / plain_rate:.2f}"
        print(f"| {jobs} | {start_up:.0f} | {rate:.1f} | {ratios} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--compiler", default=DEFAULT_RELEASE)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--batches", type=int, default=25, help=f"of {BATCH}, side by side")
    parser.add_argument("--count", type=int, default=800, help="cases in a long run of fuzz")
    parser.add_argument("--rounds", type=int, default=2, help="of fuzz runs; 0 leaves them out")
    options = parser.parse_args()
    cpus = sorted(os.sched_getaffinity(0))
    if options.batches < 1 or options.count < 2 * SHORT_RUN:
        parser.error(f"it takes at least one batch, and a count of {2 * SHORT_RUN}")
    if options.rounds and len(cpus) < 2:
        parser.error("two jobs need two CPUs: give --rounds 0")
    with pinned(cpus[:1]):
        plain_rate = side_by_side(options)
    if options.rounds:
        command_rates(options, cpus, plain_rate)


if __name__ == "__main__":
    main()
