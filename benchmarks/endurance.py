"""Do memory and the temporary folder stay flat through a long `ttfuzz fuzz`?

Memory is the proportional set size of the run and of every process under it. The table gives the
peak in each sixth of the run. Needs `pip install psutil`.
"""

import json
import os
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import click
import numpy as np
import psutil

PARTS, SAMPLE_SECONDS = 6, 5


def memory_bytes(run: psutil.Process) -> int:
    total = 0
    with suppress(psutil.Error):
        for process in (run, *run.children(recursive=True)):
            with suppress(psutil.Error):
                total += process.memory_full_info().pss
    return total


def folder_bytes(folder: Path) -> int:
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total


@click.command(help=__doc__)
@click.option("--count", default=100_000)
@click.option("--jobs", default=2)
@click.option("--seed", default=1)
@click.option("--out", default="ttfuzz-out/endurance", type=click.Path(path_type=Path))
def main(count: int, jobs: int, seed: int, out: Path) -> None:
    command = [sys.executable, "-m", "ttfuzz", "fuzz", "--json", "--out", str(out), "--time", "24h"]
    command += ["--count", str(count), "--jobs", str(jobs), "--seed", str(seed)]
    samples = []
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        run = psutil.Popen(command, stdout=output, env=os.environ | {"TMPDIR": folder})
        while run.poll() is None:
            samples.append((memory_bytes(run), folder_bytes(Path(folder))))
            with suppress(psutil.TimeoutExpired):
                run.wait(SAMPLE_SECONDS)
        left = folder_bytes(Path(folder))
        output.seek(0)
        result = json.load(output)
    print("| Sixth | Memory (MB) | Temporary folder (MB) |\n|---|---|---|")
    for number, part in enumerate(np.array_split(np.array(samples), PARTS), 1):
        memory, temporary = part.max(axis=0, initial=0)
        print(f"| {number} | {memory / 1e6:.0f} | {temporary / 1e6:.1f} |")
    new = sum(not finding["known"] for finding in result["findings"])
    print(f"\n{result['cases']} cases, {new} new findings, {left} bytes left: {result['verdicts']}")


if __name__ == "__main__":
    main()
