"""Counts the reproducers that prove themselves, over the shipped known bugs that are miscompiles.

Each bug is reduced and written up as `ttfuzz reduce` does it, into OUT/findings/ID. A bug that has
its folder is not done again. All reproducers and twins are then run in one process of `ttfuzz run`,
or with --device in one process of the compiler's Python, on a chip or on ttsim.
"""

import json
import math
import subprocess
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

import click

from ttfuzz.harness.engine.triage import jobs
from ttfuzz.harness.engine.workers.case import case_of
from ttfuzz.harness.engine.workers.context import WorkerContext
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve

# Runs each script, and notes how it ended. One that fails has left its device open.
DRIVER = """
import json, runpy, sys
import ttnn

opened, open_device = [], ttnn.open_device
ttnn.open_device = lambda **options: opened.append(open_device(**options)) or opened[-1]
for path in sys.argv[2:]:
    try:
        runpy.run_path(path, run_name="__main__")
        ending = "passes"
    except Exception as error:
        ending = type(error).__name__
        ttnn.close_device(opened[-1])
    with open(sys.argv[1], "a") as endings:
        print(json.dumps([path, ending]), file=endings)
"""


def write_up(output: OutputFolder, compiler: str, ids: tuple[str, ...]) -> None:
    done = {finding.id for finding in output.findings()}
    with closing(WorkerContext(Settings(compiler=compiler))) as context:
        target = context.target
        under_test = jobs.UnderTest("kernel", ".py", compiler, context.session().version)
        for bug in known_bugs.load("kernel", None):
            name = bug.entry.id
            if name in done or not (name in ids if ids else bug.entry.verdict.is_miscompile):
                continue
            program = target.loads(bug.source)
            (assessment,) = context.assess([program])
            if assessment.is_failure:
                case = case_of(target, program, bug.path.name, assessment)
                finding = jobs.investigate(context, under_test, case, (), (), math.inf)
                output.save(finding.model_copy(update={"id": name}))
                print(f"{name}: {finding.title}", flush=True)


def endings_of(scripts: list[Path], command: list[str], out: Path) -> dict[Path, str]:
    (notes := out / "endings.jsonl").write_text("")
    with (out / "scripts.log").open("w") as log:
        arguments = ["-c", DRIVER, notes, *scripts]
        subprocess.run([*command, *arguments], cwd=out, stdout=log, stderr=log, check=False)
    return {Path(path): end for path, end in map(json.loads, notes.read_text().splitlines())}


@click.command(help=__doc__)
@click.argument("out", type=click.Path(path_type=Path, resolve_path=True))
@click.argument("ids", nargs=-1)
@click.option("--compiler", default=DEFAULT_RELEASE)
@click.option("--device", is_flag=True, help="Name the bugs: a hang or an abort ends the process.")
def main(out: Path, ids: tuple[str, ...], compiler: str, device: bool) -> None:
    write_up(output := OutputFolder(out), compiler, ids)
    findings = [
        f for f in output.findings() if f.verdict.is_miscompile and (not ids or f.id in ids)
    ]
    pairs = [(path, path.with_stem("twin")) for path in map(output.reproducer_of, findings)]
    command = [sys.executable, "-m", "ttfuzz", "run", "--compiler", compiler, "--keep", "kept"]
    endings = endings_of(
        [path for pair in pairs for path in pair if path.exists()],
        [str(resolve(compiler, print).python)] if device else command,
        out,
    )
    counts = Counter()
    for finding, pair in zip(findings, pairs, strict=True):
        reproducer, twin = (endings.get(path, "not run") for path in pair)
        print(f"{finding.id:44} {finding.verdict:12} {reproducer:16} twin: {twin}")
        counts["reproducers fail"] += reproducer in ("DeviceFault", "AssertionError")
        counts["twins pass"] += twin == "passes"
        counts["reports say that the assertion fails"] += "tion fails" in finding.explanation.proof
        counts["reports give the actual result as an expression"] += (
            " got `" in finding.explanation.actual
        )
    for what, count in counts.items():
        print(f"{count} of {len(findings)} {what}")


if __name__ == "__main__":
    main()
