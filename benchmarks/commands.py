"""What each command costs, on small and on large inputs.

- cpu_seconds: of the command and every process under it. seconds: elapsed.
- parent_mb: the peak resident size of the command's own process.
- tree_mb: the peak of the proportional sizes of all those processes, sampled twice a second.
- ratio: the CPU time of a warm loop that only compiles the same kernels, over the command's.

Only the command line is driven, so --python can name an installation of any version of ttfuzz.
"""

import argparse
import json
import random
import shutil
import sys
import tempfile
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from itertools import cycle, islice
from pathlib import Path

import made_up_nights
from iced_x86 import Code, OpKind
from metering import cost, waited_seconds
from mutating import branches
from yardsticks import PlainCompiler

from ttfuzz.harness.compilers.coverage import names
from ttfuzz.harness.compilers.coverage.blocks import blocks_of
from ttfuzz.harness.compilers.library import Library
from ttfuzz.harness.records import reach, shipped
from ttfuzz.harness.support.storage import short_hash
from ttfuzz.harness.toolchains.toolchain import resolve

HERE = Path(__file__).resolve().parent
UNREDUCED = HERE / "inputs/unreduced.py"
FINDINGS = HERE.parent / "tests/released/version_1/out/findings"
REDUCED = min(FINDINGS.glob("*/reproducer.py"))
MANY_FILES = 64

Figures = dict[str, float]


class Bench:
    """Makes each input when it is first needed, and keeps it in `work`."""

    def __init__(self, python: str, jobs: int, work: Path) -> None:
        self._python, self._jobs, self._work = python, f"--jobs={jobs}", work

    def ttfuzz(self, *words: object, until: Path | None = None, **variables: object) -> Figures:
        """In a new folder. `until` is an output folder: the first verdict there ends the run."""
        command = [self._python, "-m", "ttfuzz", *map(str, words)]
        variables = {f"BENCHMARK_{name}": str(value) for name, value in variables.items()}
        return cost(command, self._fresh(), variables, until and partial(_has_a_case, until))

    def _fresh(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self._work))

    @cached_property
    def _shipped(self) -> Sequence:
        return shipped.load(shipped.path_for("kernel")).programs

    @cached_property
    def _night(self) -> Path:
        """The output of a run. Making it also leaves the release's survey in the cache."""
        out = self._work / "night"
        if not (out / "junit.xml").exists():
            self.ttfuzz("fuzz", "--count=128", "--seed=1", "--coverage", "--out", out, self._jobs)
        return out

    def _warm_up(self) -> None:
        self.ttfuzz("fuzz", "--count=1", "--out", out := self._fresh(), self._jobs, until=out)

    def _corpus(self, size: int) -> Path:
        """As `corpus merge` leaves one: each is measured, and emits something of its own."""
        folder = self._fresh() / "kernel"
        folder.mkdir()
        for number, program in enumerate(islice(cycle(self._shipped), size)):
            entry = program()
            source = entry.source + "\n" * (number // len(self._shipped))
            emitted = [f"only {number}", *(f"call {n}" for n in range(number % 9, 800, 10))]
            note = {"version": 1, "seed": 0, "emitted": emitted, "features": [*entry.features]}
            note["reached"] = reach.to_text(entry.reach)
            (folder / f"{short_hash(source)}.py").write_text(source)
            (folder / f"{short_hash(source)}.json").write_text(json.dumps(note))
        return folder.parent

    def doctor(self) -> Figures:
        return self.ttfuzz("doctor", "--compiler", branches.RELEASE)

    def check(self, size: int) -> Figures:
        scripts = sorted(self._corpus(size).glob("*/*.py"))
        figures = self.ttfuzz("check", *scripts, self._jobs)
        return _with_ratio(figures, scripts) if size > 1 else figures

    def run(self, program: str, size: int) -> Figures:
        script, log = HERE / "device_programs.py", self._work / "log"
        return self.ttfuzz("run", script, PROGRAM=program, SIZE=size, LOG=log)

    def reduce(self, file: Path) -> Figures:
        figures = self.ttfuzz("reduce", file, "--no-known", "--out", out := self._fresh())
        if not any(out.glob("findings/*")):
            sys.exit(f"{file} gave no finding.")
        return figures

    def known_add(self) -> Figures:
        self._warm_up()
        return self.ttfuzz("known", "add", REDUCED.parent, "--known=known.toml")

    def gate_start(self, has_new_baseline: bool) -> Figures:
        """Up to the first verdict on a case, on a build that no cache has met."""
        if not has_new_baseline:
            self._warm_up()
        baseline = _new_build(self._fresh()) if has_new_baseline else branches.RELEASE
        compilers = "--compiler", _new_build(self._fresh()), "--baseline", baseline
        out = self._fresh()
        return self.ttfuzz("gate", *compilers, "--count=1", "--out", out, self._jobs, until=out)

    def fuzz(self, size: int) -> Figures:
        """A short run, of which the start and the corpus are most."""
        self._warm_up()
        corpus = self._corpus(size)
        return self.ttfuzz("fuzz", "--count=32", "--seed=1", "--corpus", corpus, self._jobs)

    def corpus_merge(self, size: int) -> Figures:
        other = self._corpus(size)
        figures = self.ttfuzz("corpus", "merge", self._fresh(), other, self._jobs)
        return _with_ratio(figures, sorted(other.glob("*/*.py"))) if size > 1 else figures

    def report(self, size: int) -> Figures:
        """Each folder has a run with its own seed, and the same three findings."""
        nights, run = self._fresh(), json.loads((self._night / "run.json").read_text())
        for seed in range(size):
            shutil.copytree(FINDINGS, nights / f"{seed}/findings")
            (nights / f"{seed}/run.json").write_text(json.dumps(run | {"seed": seed}))
        return self.ttfuzz("report", nights)

    def report_year(self, at_once: bool) -> Figures:
        """365 nights of two shards. Each brings a bug, and most of those are fixed again."""
        year, history = self._work / "year", self._work / "history"
        if not year.exists():
            made_up_nights.write(year, self._night, sorted(FINDINGS.iterdir()), 366)
        *earlier, last = sorted(year.iterdir())
        if at_once or not history.exists():
            shutil.rmtree(history, ignore_errors=True)
            figures = self.ttfuzz("report", *earlier, "--history", history)
        return figures if at_once else self.ttfuzz("report", last, "--history", history)

    def coverage(self, size: int) -> Figures:
        return self.ttfuzz("coverage", *[self._night] * size)


def _with_ratio(figures: Figures, scripts: Sequence[Path]) -> Figures:
    def seconds(some: Sequence[Path]) -> float:
        before = waited_seconds()
        with PlainCompiler(resolve(branches.RELEASE, print)) as compiler:
            for path in some:
                compiler.compile(path.read_text())
        return waited_seconds() - before

    return figures | {"ratio": (seconds(scripts) - seconds(())) / figures["cpu_seconds"]}


def _has_a_case(out: Path) -> bool:
    """That file has a header of eight bytes, and a hash for each case that was judged."""
    return (out / "programs.bin").exists() and (out / "programs.bin").stat().st_size > 8


def _new_build(folder: Path) -> Path:
    """A copy of the release with a harmless change to a pass, and another to the front end."""
    library = Library(branches.library_path())
    # Every kernel reaches it, so the gate has a first case to steer to.
    name = "TTLInsertCBSyncPass::runOnOperation"
    (symbol,) = (each for each, text in names.own_among(library.functions) if text == name)
    move = next(
        each
        for each in blocks_of(library, symbol)[0].instructions
        if each.code == Code.MOV_RM64_R64 and each.op0_kind == OpKind.REGISTER and each.len == 3
    )
    # x86 has a second encoding of this move, in which the two registers change places.
    prefix, _, operands = library.read(move.ip, move.len)
    prefix = 0x48 | (prefix & 1) << 2 | prefix >> 2 & 1
    operands = 0xC0 | (operands & 7) << 3 | operands >> 3 & 7
    mutant = branches.Mutant("same", name, move.ip, bytes([prefix, 0x8B, operands]), (0, 0))
    python, module = branches.build(mutant, folder), folder / "site/ttl/ttl_api.py"
    with (folder / "site/ttl/_mlir_libs" / library.name).open("ab") as file:
        file.write(random.randbytes(8))  # No two builds are to have one digest.
    text = module.read_text()
    module.unlink()  # It may be a link to the release's own.
    module.write_text(
        f"{text}\n\ndef _should_execute(before=_should_execute):\n"
        f"    return {random.getrandbits(64) + 1} and before()\n"
    )
    return python


COMMANDS: dict[str, Callable[[Bench], Figures]] = {
    "doctor": Bench.doctor,
    "check_small": partial(Bench.check, size=1),
    "check_large": partial(Bench.check, size=MANY_FILES),
    "run_small": partial(Bench.run, program="small", size=0),
    "run_large": partial(Bench.run, program="add", size=2048),
    "run_multicast_2048": partial(Bench.run, program="multicast_matmul", size=2048),
    "run_multicast_4096": partial(Bench.run, program="multicast_matmul", size=4096),
    "run_one_node_add": partial(Bench.run, program="one_node_add", size=4096),
    "run_one_node_matmul": partial(Bench.run, program="one_node_matmul", size=32768),
    "reduce_small": partial(Bench.reduce, file=REDUCED),
    "reduce_large": partial(Bench.reduce, file=UNREDUCED),
    "known_add": Bench.known_add,
    "gate_start_one_new": partial(Bench.gate_start, has_new_baseline=False),
    "gate_start_two_new": partial(Bench.gate_start, has_new_baseline=True),
    "fuzz_small": partial(Bench.fuzz, size=100),
    "fuzz_large": partial(Bench.fuzz, size=8000),
    "corpus_merge_small": partial(Bench.corpus_merge, size=1),
    "corpus_merge_large": partial(Bench.corpus_merge, size=MANY_FILES),
    "report_small": partial(Bench.report, size=2),
    "report_large": partial(Bench.report, size=200),
    "report_year_at_once": partial(Bench.report_year, at_once=True),
    "report_year_one_more": partial(Bench.report_year, at_once=False),
    "coverage_small": partial(Bench.coverage, size=1),
    "coverage_large": partial(Bench.coverage, size=200),
}


def measure(
    chosen: Sequence[str] = (),
    jobs: int = 2,
    python: str = sys.executable,
    work: Path | None = None,
) -> Figures:
    """Such as "report_large_tree_mb". A name also picks each command that starts with it."""
    if unknown := [name for name in chosen if not any(c.startswith(name) for c in COMMANDS)]:
        sys.exit(f"There is no {unknown[0]}. Choose from {', '.join(COMMANDS)}.")
    figures = {}
    with tempfile.TemporaryDirectory(prefix="ttfuzz-commands-") as temporary:
        bench = Bench(python, jobs, (work or Path(temporary)).absolute())
        for name, command in COMMANDS.items():
            if name.startswith(tuple(chosen) or ""):
                found = {f"{name}_{key}": round(value, 2) for key, value in command(bench).items()}
                print(json.dumps(found), file=sys.stderr)
                figures |= found
    return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(COMMANDS))
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--python", default=sys.executable, help="whose ttfuzz is measured")
    parser.add_argument("--work", type=Path, help="a folder in which inputs and outputs stay")
    options = parser.parse_args()
    if options.work:
        options.work.mkdir(parents=True, exist_ok=True)
    print(json.dumps(measure(options.names, options.jobs, options.python, options.work)))


if __name__ == "__main__":
    main()
