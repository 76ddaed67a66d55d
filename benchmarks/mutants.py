"""What share of faults that nobody chose does the gate catch, and how soon?

Mutants of the published compiler are tried in an order that the seed gives, and kept if a kernel
shows them to be wrong. Each kept one is gated against the release, with and without steering. Work
on ttfuzz may look at the tuning half; figures come from the untouched half.

    python benchmarks/mutants.py --suite SUITE --count 60

SUITE is a folder where upstream_suite.py kept its calls. Results gather in --out, and the same
command goes on from them. To measure another ttfuzz on the same mutants, delete gated-*.json there.
"""

import argparse
import json
import statistics
import sys
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import closing
from itertools import islice, product
from multiprocessing import get_context
from pathlib import Path

from mutating import branches
from mutating.branches import HALVES, Mutant
from mutating.gating import gate

from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains import toolchain

KINDS = ("miscompile", "crash", "wrong refusal or acceptance")
MODES = ("steered", "unsteered")


class Benchmark:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options, self.out = options, options.out.absolute()
        self.mutants = [m for m in branches.shuffled(options.seed) if m.half == options.half]
        self.sifted, self.gated = self._load("sifted"), self._load("gated")

    def sift(self) -> None:
        if len(self.kept("miscompile")) >= self.options.count:
            return
        from mutating.sifting import Sieve  # Brings in torch.

        options = self.options
        with closing(Sieve(self.out, options.suite, options.generated, options.seed)) as sieve:
            found = 0
            for mutant in islice(self.mutants, options.most_tried):
                if mutant.name not in self.sifted:
                    self.sifted[mutant.name] = {"function": mutant.function, **sieve.sift(mutant)}
                    if self.sifted[mutant.name]["kind"] != "unreached":
                        self._save("sifted", self.sifted)
                found += self.sifted[mutant.name]["kind"] == "miscompile"
                if found == options.count:
                    break
        self._save("sifted", self.sifted)

    def kept(self, kind: str) -> list[Mutant]:
        most = self.options.count if kind == "miscompile" else self.options.others
        return [m for m in self.mutants if self.sifted.get(m.name, {}).get("kind") == kind][:most]

    def gate(self) -> None:
        options = self.options
        # A fork would inherit the sieve's threads.
        with ProcessPoolExecutor(options.jobs, get_context("spawn")) as pool:
            started = {}
            for mutant, mode, to_end in self._due():
                job = pool.submit(gate, mutant, self.out, options.cases, mode == "steered", to_end)
                started[job] = mutant.name, mode
            try:
                for done in as_completed(started):
                    name, mode = started[done]
                    self.gated.setdefault(name, {})[mode] = done.result()
                    self._save("gated", self.gated)
                    note(name, mode, done.result())
            finally:
                pool.shutdown(cancel_futures=True)

    def _due(self) -> Iterator[tuple[Mutant, str, bool]]:
        """Each gate that has yet to run, and whether it is to run to its end."""
        for mode, kind in product(MODES, KINDS):
            most = None if mode == "steered" else self.options.unsteered
            ranked = self.options.suspects if (mode, kind) == ("steered", "miscompile") else 0
            for number, mutant in enumerate(self.kept(kind)[:most]):
                earlier = self.gated.get(mutant.name, {}).get(mode)
                lacks_suspects = earlier and earlier["caught"] and "suspects" not in earlier
                if not earlier or (lacks_suspects and number < ranked):
                    yield mutant, mode, number < ranked

    def figures(self) -> dict[str, object]:
        tried = Counter(self.sifted[m.name]["kind"] for m in self.mutants if m.name in self.sifted)
        groups = {kind: self.kept(kind) for kind in KINDS}
        groups["miscompile that the suite shows"] = [
            m for m in groups["miscompile"] if self.sifted[m.name]["shown_by"] == "suite"
        ]
        rows = [row for name in sorted(groups) for row in self._rows(name, groups[name])]
        return {"half": self.options.half, "tried": tried, "gates": rows}

    def _rows(self, name: str, mutants: list[Mutant]) -> Iterator[dict[str, object]]:
        for mode in MODES:
            gated = {m: r for m in mutants if (r := self.gated.get(m.name, {}).get(mode))}
            # A miss needs more programs than any catch.
            programs = sorted(r["programs"] or self.options.cases + 1 for r in gated.values())
            ranked = {m: r["suspects"] for m, r in gated.items() if "suspects" in r}
            if gated:
                yield {
                    "kind": name,
                    "mode": mode,
                    "gated": len(gated),
                    "caught": sum(number <= self.options.cases for number in programs),
                    "median programs": statistics.median(programs),
                    "function named": sum(result["named"] for result in gated.values()),
                    "reduced": len(ranked),
                    "in five suspects": sum(m.function in s[:5] for m, s in ranked.items()),
                }

    def _load(self, name: str) -> dict[str, dict]:
        path = self.out / f"{name}-{self.options.half}.json"
        return json.loads(path.read_text()) if path.exists() else {}

    def _save(self, name: str, results: dict[str, dict]) -> None:
        storage.write_file(self.out / f"{name}-{self.options.half}.json", json.dumps(results))


def show(figures: dict) -> None:
    counts = ", ".join(f"{number} {kind}" for kind, number in figures["tried"].most_common())
    print(f"Of {figures['tried'].total()} mutants in the {figures['half']} half: {counts}.")
    if rows := figures["gates"]:
        for cells in (rows[0], ["---"] * len(rows[0]), *(row.values() for row in rows)):
            print("|", " | ".join(map(str, cells)), "|")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--out", type=Path, default=Path("ttfuzz-out/mutants"))
    add("--suite", type=Path, help="without it, only generated kernels show a mutant to be wrong")
    add("--half", choices=HALVES, default="untouched")
    add("--seed", type=int, default=0)
    add("--count", type=int, default=60, help="miscompiling mutants to find and gate")
    add("--most-tried", type=int, default=20_000, help="mutants to try in search of them")
    add("--generated", type=int, default=300, help="generated kernels to sift with")
    add("--others", type=int, default=0, help="mutants of each other kind to gate")
    add("--unsteered", type=int, help="how many of each kind to gate without steering too")
    add("--suspects", type=int, default=10, help="gates to run to the end, for their suspects")
    add("--cases", type=int, default=1500, help="programs within which a catch counts")
    add("--jobs", type=int, default=1, help="gates to run at a time")
    add("--only", choices=["sift", "report"])
    add("--build", metavar="MUTANT", help="only put this mutant in --out, and print its Python")
    add("--json", action="store_true")
    options = parser.parse_args()
    if options.suite and not any(options.suite.glob("corpus/kernel/*.py")):
        parser.error(f"{options.suite} has no kernels in corpus/kernel")
    options.out.mkdir(parents=True, exist_ok=True)
    toolchain.resolve(branches.RELEASE, note)
    if options.build:
        mutant = {each.name: each for each in branches.shuffled(0)}.get(options.build)
        if not mutant:
            parser.error(f"there is no mutant {options.build}")
        return print(branches.build(mutant, options.out))
    benchmark = Benchmark(options)
    if options.only != "report":
        benchmark.sift()
    if not options.only:
        benchmark.gate()
    return print(json.dumps(benchmark.figures())) if options.json else show(benchmark.figures())


def note(*words: object) -> None:
    print(*words, file=sys.stderr, flush=True)


if __name__ == "__main__":
    main()
