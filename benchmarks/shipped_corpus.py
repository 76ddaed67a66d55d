"""Rebuild the corpus that ttfuzz ships, from kernels that its own generator makes.

Each of several runs of `fuzz` grows a corpus from nothing. Of all their kernels and those shipped
so far, the fewest are kept that reach each site of the default release several times: one kernel
for a branch seldom shows every way in which that branch can be wrong. The kernels that lie
just on the right side of each known bug are all kept.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
from dataclasses import replace
from functools import partial
from itertools import zip_longest
from pathlib import Path

from right_sides import beside
from shipping import save

from ttfuzz.harness.engine.commands import merge_corpora
from ttfuzz.harness.engine.search import survey
from ttfuzz.harness.engine.workers.pool import Pool, default_size
from ttfuzz.harness.records import known_bugs, shipped
from ttfuzz.harness.records.corpus import Corpus, Entry
from ttfuzz.harness.records.reach import cover
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.reports.terminal import follow
from ttfuzz.harness.targets.kernel.target import KernelTarget

TARGET = KernelTarget().knowing(known_bugs.features_named(known_bugs.load("kernel", None)))


def grown(options: argparse.Namespace, seed: int) -> list[Entry]:
    with tempfile.TemporaryDirectory(prefix="ttfuzz-corpus-") as folder:
        Path(folder, "ttfuzz.toml").write_text("shipped_corpus = false")
        command = [sys.executable, "-m", "ttfuzz", "fuzz", "--json", f"--seed={seed}"]
        command += [f"--count={options.count}", *[f"--jobs={options.jobs}"] * bool(options.jobs)]
        done = subprocess.run(command, cwd=folder, stdout=subprocess.PIPE, text=True, check=False)
        if json.loads(done.stdout or "{}").get("cases") != options.count:
            sys.exit(f"The run with seed {seed} did not get through its cases.")
        return [*Corpus(Path(folder, "ttfuzz-out"), TARGET.name, TARGET.suffix).entries]


def in_turn(*lists: list) -> list:
    return [each for turn in zip_longest(*lists) for each in turn if each is not None]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--count", type=int, default=3000, help="cases in each run")
    parser.add_argument("--seed", type=int, default=1001, help="of the first run")
    parser.add_argument("--times", type=int, default=3, help="kernels to keep for each site")
    parser.add_argument("--also", type=Path, action="append", default=[], help="a run's folder")
    parser.add_argument("--jobs", type=int)
    parser.add_argument("--fresh", action="store_true", help="drop the kernels shipped so far")
    options = parser.parse_args()

    path, settings = shipped.path_for(TARGET.name), Settings(jobs=options.jobs)
    old = [] if options.fresh else shipped.load(path).entries
    entries = [replace(entry, source=TARGET.dumps(TARGET.loads(entry.source))) for entry in old]
    entries += [e for run in range(options.runs) for e in grown(options, options.seed + run)]
    entries += [e for out in options.also for e in Corpus(out, TARGET.name, TARGET.suffix).entries]
    entries = [*{entry.source: entry for entry in entries}.values()]
    # The workers must find right_sides.py.
    os.environ["PYTHONPATH"] = str(Path(__file__).resolve().parent)
    with Pool(settings, default_size(settings)) as pool:
        bugs = known_bugs.load(TARGET.name, None)
        live = follow(survey.survey(pool, bugs, has_baseline=False)).live
        ids = {cause.id for cause in live}
        jobs = [partial(beside, bug=bug, live=live) for bug in bugs if bug.entry.id in ids]
        sides = dict.fromkeys(in_turn(*follow(pool.gather(jobs))))
        near, passed = (
            [*filter(None, follow(merge_corpora.measured(pool, group)))]
            for group in ([*map(Entry, sides)], [e for e in entries if e.source not in sides])
        )
    needed = cover(((len(entry.source), entry.marks) for entry in passed), options.times)
    kept = in_turn([passed[position] for position in needed], near)
    save(path, kept, despite=(cause.id for cause in live))
    sites = len(shipped.load(path).reach)
    print(f"{len(kept)} kernels reach {sites} sites, in {path.stat().st_size // 1024} KiB.")
    print(f"{len(near)} of them lie beside {len(jobs)} known bugs.")


if __name__ == "__main__":
    main()
