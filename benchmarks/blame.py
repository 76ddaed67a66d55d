"""How often is the pass or stage at fault named, and is a wrong one ever?

known: the reproducer of each shipped miscompile and crash, against the passes that its entry lists.
planted: the witness of each planted fault, against the stage that the fault was planted in.
passing: generated kernels that the compiler gets right, whose IR must be right after every pass.
"""

import argparse
import sys
import tempfile
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from itertools import islice
from pathlib import Path

from common import around_known_bugs, kernels, open_session
from faults.catalogue import FAULTS
from faults.planting import choose, faulty_compiler
from faults.witnesses import WITNESSES

from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.targets.kernel.explaining.trials import Trials
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.language.call_sequence import each_call
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.text.printer import script
from ttfuzz.reference.kernel.text.reader import from_script

STAGES = {"source": "front end", "cpp": "C++ writer", "buffers": "runner", "config": "runner"}
# The name of a bug, the pass that was named, and those that are right.
Row = tuple[str, str, frozenset[str]]


def known(compiler: str) -> Iterator[Row]:
    with closing(open_session(compiler)) as session:
        for bug in known_bugs.load("kernel", None):
            if bug.entry.verdict.is_miscompile or bug.entry.verdict is Verdict.CRASH:
                kernel = from_script(bug.source)
                verdict = session.judge([kernel])[0].verdict
                if verdict.is_miscompile or verdict is Verdict.CRASH:
                    named = session.first_bad_pass(kernel)
                    yield bug.entry.id, named, bug.entry.passes


def planted(names: list[str], folder: Path) -> Iterator[Row]:
    compiler = faulty_compiler(resolve(DEFAULT_RELEASE, print).python, "", folder)
    with closing(open_session(str(compiler))) as session:
        for fault in (FAULTS[name] for name in names if FAULTS[name].stage in STAGES):
            (path := folder / "witness.py").write_text(WITNESSES[fault.witness])
            choose(fault.name, folder)
            ((kernel, _),) = session.check(path)
            # A fault in the source may go by its spelling, which reading it does not keep.
            if kernel and session.judge([kernel])[0].verdict.is_bug:
                named = session.first_bad_pass(kernel)
                yield fault.name, named, frozenset([STAGES[fault.stage]])


def show(rows: Iterator[Row]) -> int:
    counts = Counter[str]()
    for name, named, right in rows:
        grade = "unlisted" if not right else "right" if named in right else "wrong"
        counts[grade := grade if named else "unnamed"] += 1
        print(f"{name}: {named or '-'} ({grade})", flush=True)
    print(f"Of {counts.total()}:", ", ".join(f"{n} {grade}" for grade, n in counts.most_common()))
    return counts["wrong"]


def passing(compiler: str, seed: int, count: int) -> int:
    counts = Counter[str]()
    with closing(open_session(compiler)) as session:
        # A call that the compiler's cache answers runs no pass.
        stream = (each_call(each)[-1] for each in kernels(seed, around_known_bugs(session)))
        batch = list(islice(stream, count))
        for number, (kernel, judged) in enumerate(zip(batch, session.judge(batch), strict=True)):
            if judged.verdict is not Verdict.PASS or not judged.compared:
                continue
            dumps = session.compiler.pass_dumps(script(kernel))
            trials, worst = Trials(dumps, meaning(kernel), session.simulator), "right"
            # EmitC has no meaning but that of the C++ which is printed from it.
            for position in range(dumps.names.index("convert-ttkernel-to-emitc") + 1):
                if (trial := trials[position]).outcome not in ("right", worst) and worst != "wrong":
                    worst, after = trial.outcome, ("the front end", *dumps.names)[position]
                    print(f"Kernel {number} is {worst} after {after}: {trial.text}", flush=True)
            counts[worst] += 1
    print(f"Of {counts.total()} kernels that pass, {counts['right']} are right after every pass,")
    print(f"{counts['unsure']} cannot be told after some, and {counts['wrong']} seem wrong.")
    return counts["wrong"]


def main() -> None:
    formatter = argparse.RawDescriptionHelpFormatter
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=formatter)
    parser.add_argument("which", choices=["known", "planted", "passing"])
    parser.add_argument("--compiler", default=DEFAULT_RELEASE)
    parser.add_argument("--count", type=int, default=200, help="kernels, for `passing`")
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory(prefix="ttfuzz-blame-") as folder:
        match options.which:
            case "known":
                wrong = show(known(options.compiler))
            case "planted":
                wrong = show(planted(list(FAULTS), Path(folder)))
            case _:
                wrong = passing(options.compiler, options.seed, options.count)
    sys.exit(bool(wrong))


if __name__ == "__main__":
    main()
