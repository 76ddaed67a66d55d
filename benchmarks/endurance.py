"""Do memory and the temporary folder stay flat through a long `ttfuzz fuzz`?

Memory is the proportional set size of the run and of every process under it. The table gives the
peak in each sixth of the time. Needs `pip install psutil`.
"""

import json
import os
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import click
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
@click.option("--minutes", default=60)
@click.option("--jobs", default=1)
@click.option("--seed", default=1)
@click.option("--out", default="ttfuzz-out/endurance", type=click.Path(path_type=Path))
def main(minutes: int, jobs: int, seed: int, out: Path) -> None:
    command = [sys.executable, "-m", "ttfuzz", "fuzz", "--json", "--out", str(out)]
    command += ["--time", f"{minutes}m", "--jobs", str(jobs), "--seed", str(seed)]
    peaks = [(0, 0)] * PARTS
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile() as output:
        run = psutil.Popen(command, stdout=output, env=os.environ | {"TMPDIR": folder})
        started = time.monotonic()
        while run.poll() is None:
            part = min(int((time.monotonic() - started) / (60 * minutes) * PARTS), PARTS - 1)
            now = memory_bytes(run), folder_bytes(Path(folder))
            peaks[part] = tuple(map(max, peaks[part], now))
            with suppress(psutil.TimeoutExpired):
                run.wait(SAMPLE_SECONDS)
        left = folder_bytes(Path(folder))
        output.seek(0)
        result = json.load(output)
    print("| Up to minute | Memory (MB) | Temporary folder (MB) |\n|---|---|---|")
    for part, (memory, temporary) in enumerate(peaks, 1):
        print(f"| {minutes * part / PARTS:.0f} | {memory / 1e6:.0f} | {temporary / 1e6:.1f} |")
    new = sum(not finding["known"] for finding in result["findings"])
    print(f"\n{result['cases']} cases, {new} new findings, {left} bytes left: {result['verdicts']}")


if __name__ == "__main__":
    main()
