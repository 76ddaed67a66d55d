"""Which planted faults does the gate catch, and how soon?

Each fault is a compiler of its own, gated against the release that it was planted in, with an empty
corpus. It counts as caught only if the gate exits 1. Seconds run to the end of the gate, so they
include start-up and reduction. `--witnesses` runs no gate: it judges, with and without each fault,
a hand-written kernel that the fault breaks.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Sequence
from contextlib import closing
from pathlib import Path

from common import open_session
from faults.catalogue import FAULTS
from faults.planting import choose, faulty_compiler
from faults.witnesses import WITNESSES

from ttfuzz.harness.toolchains.toolchain import resolve
from ttfuzz.oracles.verdict import Verdict

# The faults are written against this release's Python and C++.
RELEASE = "1.1.6"


def row(*cells: object) -> None:
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def heading(*cells: str) -> None:
    row(*cells)
    row(*["---"] * len(cells))


def witness_verdicts(names: Sequence[str], folder: Path) -> Iterator[tuple[str, Verdict, Verdict]]:
    """For each fault, its witness's verdict without it and with it."""
    compiler = faulty_compiler(resolve(RELEASE, print).python, "", folder)
    path = folder / "witness.py"
    with closing(open_session(str(compiler))) as session:

        def verdict(witness: str, fault: str) -> Verdict:
            path.write_text(witness)
            choose(fault, folder)
            ((_, judgement),) = session.check(path)
            return judgement.verdict

        for name in names:
            witness = WITNESSES[FAULTS[name].witness]
            yield name, verdict(witness, ""), verdict(witness, name)


def show_witnesses(names: Sequence[str], folder: Path) -> int:
    heading("Fault", "Kind", "Witness", "Without the fault", "With it")
    real = 0
    for name, without, planted in witness_verdicts(names, folder):
        row(name, FAULTS[name].kind, FAULTS[name].witness, without, planted)
        real += without == Verdict.PASS and planted.is_bug
    print(f"\n{real} of {len(names)} faults are seen in their witness.")
    return int(real < len(names))


def first_case(origin: str) -> str:
    """A generated case by its number, a replayed one by its file's name."""
    return Path(origin).name.rpartition(", ")[2]


def gate(name: str, folder: Path, options: argparse.Namespace) -> bool:
    compiler = faulty_compiler(resolve(RELEASE, print).python, name, folder)
    command = [sys.executable, "-m", "ttfuzz", "gate", "--json", "--out", "out"]
    command += ["--compiler", str(compiler), "--baseline", RELEASE, "--time", options.time]
    command += ["--jobs", str(options.jobs), "--seed", str(options.seed)]
    started = time.monotonic()
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, check=False)
    seconds = time.monotonic() - started
    (folder / "gate.log").write_text(done.stderr)
    result = json.loads(done.stdout or "{}")
    stored = (json.loads(path.read_text()) for path in folder.glob("out/findings/*/finding.json"))
    first = min(stored, key=lambda finding: finding["found_after"], default=None)
    caught = done.returncode == 1 and first is not None
    if done.returncode and not caught:
        print(f"{name}: {result.get('problems') or done.stderr[-2000:]}", file=sys.stderr)
    outcome = ("missed", "", "")
    if caught:
        outcome = (first["verdict"], first_case(first["origin"]), first["size"])
    row(
        name,
        FAULTS[name].kind,
        done.returncode,
        *outcome,
        f"{seconds:.0f}",
        result.get("cases", ""),
    )
    return caught


def show_gates(names: Sequence[str], folder: Path, options: argparse.Namespace) -> int:
    heading(
        *("Fault", "Kind", "Exit status", "Verdict", "Found in"),
        *("Statements", "Seconds", "Cases generated"),
    )
    caught = 0
    for name in names:
        (folder / name).mkdir()
        caught += gate(name, folder / name, options)
    print(
        f"\nCaught {caught} of {len(names)} ({caught / len(names):.0%}), "
        f"with --time {options.time} --jobs {options.jobs} --seed {options.seed}."
    )
    return 0


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=FAULTS, default=list(FAULTS), metavar="FAULT")
    parser.add_argument("--time", default="5m", help="for each gate")
    parser.add_argument("--jobs", type=int, default=2)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument(
        "--keep", type=Path, help="a new folder for each fault's compiler and output"
    )
    parser.add_argument("--witnesses", action="store_true")
    options = parser.parse_args()
    if options.keep and options.keep.exists():
        parser.error(f"{options.keep} exists, and a gate would resume from what it holds")
    names = list(dict.fromkeys(options.only))
    with tempfile.TemporaryDirectory(prefix="ttfuzz-power-") as scratch:
        folder = (options.keep or Path(scratch)).absolute()
        folder.mkdir(parents=True, exist_ok=True)
        if options.witnesses:
            return show_witnesses(names, folder)
        return show_gates(names, folder, options)


if __name__ == "__main__":
    sys.exit(main())
