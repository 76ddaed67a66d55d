"""The simulator's time and memory for a kernel of the usual size, and for ten times it.

A kernel can grow in three ways: more trips of its loop, more nodes, and more statements. Linear
growth is a ratio of 10 or less. Times are medians of rounds that take the kernels in turn, with the
library already built. Memory is the model's peak, by tracemalloc.
"""

import argparse
import tempfile
import time
import tracemalloc
from contextlib import closing
from pathlib import Path
from statistics import median

from common import open_session
from faults.witnesses import kernel

from ttfuzz.harness.targets.kernel.job import Job
from ttfuzz.harness.targets.kernel.session import KernelSession
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.text.reader import from_call

# About as much C++, and as long a simulation, as a generated kernel.
USUAL = {"trips": 2, "nodes": 2, "statements": 6}
STORE = "    with a.wait() as p, b.wait() as q, c.reserve() as o:\n        o.store(p * q + p)\n"


def source(trips: int, nodes: int, statements: int) -> str:
    """Each node has a row of the output to itself."""
    grid, blocks = (min(nodes, 10), -(-nodes // 10)), trips * statements
    text = kernel(
        f"for i in range({trips}):\n" + STORE * statements,
        loop=f"range({blocks})",
        grid=grid,
        size=(32 * (nodes + 1), 32 * blocks),
    )
    return text.replace("[x", f"[y * {grid[0]} + x")


def prepare(session: KernelSession, text: str) -> Job:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "kernel.py"
        path.write_text(text)
        (captured,) = session.compiler.capture(path).calls
    job = session.prepare(from_call(captured.call), captured.compilations[0])
    if not isinstance(job, Job):
        raise SystemExit(f"the kernel cannot be run: {job.detail}")
    return job


def seconds_to_run(session: KernelSession, job: Job) -> float:
    started = time.perf_counter()
    (observation,) = session.simulator.run([(job.compiled, job.inputs)])
    seconds = time.perf_counter() - started
    if (judgement := job.judge(observation)).verdict != Verdict.PASS:
        raise SystemExit(f"a run that fails measures nothing: {judgement.detail}")
    return seconds


def peak_bytes(session: KernelSession, job: Job) -> int:
    tracemalloc.start()
    session.simulator.run([(job.compiled, job.inputs)])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=15)
    rounds = parser.parse_args().rounds
    sizes = {"Usual": USUAL} | {f"10 x {way}": USUAL | {way: 10 * n} for way, n in USUAL.items()}
    with closing(open_session()) as session:
        jobs = [prepare(session, source(**size)) for size in sizes.values()]
        for job in jobs:
            seconds_to_run(session, job)
        samples = [[seconds_to_run(session, job) for job in jobs] for _ in range(rounds)]
        peaks = [peak_bytes(session, job) for job in jobs]
    times = [median(column) for column in zip(*samples, strict=True)]
    print("| Kernel | Lines of C++ | Simulation (ms) | Ratio | Peak (MB) | Ratio |")
    print("|---|---|---|---|---|---|")
    for name, job, warm, peak in zip(sizes, jobs, times, peaks, strict=True):
        lines = sum(thread.cpp.count("\n") for thread in job.compiled.threads)
        print(
            f"| {name} | {lines} | {1000 * warm:.1f} "
            f"| {warm / times[0]:.1f} | {peak / 1e6:.2f} | {peak / peaks[0]:.1f} |"
        )


if __name__ == "__main__":
    main()
