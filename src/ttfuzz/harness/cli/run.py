"""`ttfuzz run`: a program on a virtual chip."""

import re
import sys
from functools import partial
from pathlib import Path

import click

from ttfuzz.harness.cli import options

_COMPILE_ONLY = (
    "It called an operation with TTLANG_COMPILE_ONLY=1, which makes tt-lang stop before the "
    "launch. tt-lang's own tests need TTLANG_HAS_DEVICE=1. For a script, use:"
)


def _mesh(_: click.Context, __: click.Parameter, text: str) -> tuple[int, int]:
    if not (sizes := re.fullmatch(r"([1-9]\d?)x([1-9]\d?)", text)):
        raise click.BadParameter("give rows and columns, such as 1x4")
    return int(sizes[1]), int(sizes[2])


# Python's own -m and -c are left among the arguments, and end our options as a script does.
@click.command(
    context_settings={"allow_interspersed_args": False, "ignore_unknown_options": True},
    add_help_option=False,
    epilog="Exit status: the program's own. If that is 0: 1 after a fault that no xfail expected, "
    "and 2 if no kernel ran, or a call could not be run.",
)
@click.help_option("--help")
@options.shared("--compiler", "--arch")
@click.option(
    "--faults",
    type=click.Choice(["raise", "warn"]),
    default="raise",
    help="Whether a fault is raised in the program, or only reported at the end.",
)
@click.option(
    "--keep",
    type=options.FOLDER,
    metavar="DIR",
    help="Where to keep a list of the launches, a corpus of their kernels, and findings.",
)
@click.option(
    "--mesh",
    default="1x1",
    metavar="RxC",
    callback=_mesh,
    help="The chips that the program finds, if it asks. It may open any mesh all the same.",
)
@options.shared("--coverage", "--config")
@click.argument(
    "words",
    nargs=-1,
    required=True,
    type=click.UNPROCESSED,
    metavar="(SCRIPT | -m MODULE | -c CODE) [ARG]...",
)
def run(
    compiler: str | None,
    arch: str | None,
    faults: str,
    keep: Path | None,
    mesh: tuple[int, int],
    coverage: bool,
    config: Path | None,
    words: tuple[str, ...],
) -> None:
    """Run a tt-lang program, or its tests, on a virtual Blackhole or Wormhole."""
    from ttfuzz.harness.reports import coverage as coverage_report
    from ttfuzz.harness.reports.terminal import warn
    from ttfuzz.harness.running import journal, program, signals
    from ttfuzz.harness.running.options import Options
    from ttfuzz.harness.toolchains import toolchain

    if words[0] == "-h":
        print(click.get_current_context().get_help(), file=sys.stderr)
        return
    if words[0].startswith("--"):
        raise click.NoSuchOption(words[0])
    settings = options.resolve(config, compiler=compiler, arch=arch)
    from_settings = settings.compiler if compiler or settings.target == "kernel" else None
    chosen = toolchain.resolve(from_settings or toolchain.DEFAULT_RELEASE, warn)
    toolchain.PYTEST.install(warn)
    folder, chip = (keep or settings.out).absolute(), settings.arch or program.arch_of(words)
    asked = Options(chosen.spec, folder, bool(keep), faults == "raise", chip, mesh)
    if coverage:
        ending, measured = program.measure(chosen, words, asked)
    else:
        ending, measured = program.run(chosen, words, asked), None
    status = ending.status
    again = partial(options.command_line, settings=settings, config=config, compiler=chosen.spec)
    lines = [*journal.summary(ending.entries, partial(again, "reduce"))]
    if status == 0 and (objected := ending.objection(asked.raises)):
        status, why = objected
        lines.append(f"ttfuzz: {why}")
        if ending.was_compile_only and not ending.entries:
            script = Path(words[0]).absolute() if Path(words[0]).is_file() else "SCRIPT"
            lines.append(f"{_COMPILE_ONLY} {again('check', script)}")
    if measured:
        lines += coverage_report.lines(coverage_report.report(measured))
    for line in ["", *lines] if lines else ():  # ttnn leaves its last line open.
        warn(line)
    if status < 0:
        signals.die_of(-status)
    sys.exit(status)
