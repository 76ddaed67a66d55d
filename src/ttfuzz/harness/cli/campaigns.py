"""`fuzz` and `gate`."""

import contextlib
import os
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, Literal

import click

from ttfuzz.harness.cli import options
from ttfuzz.harness.cli.coverage import option as coverage_option
from ttfuzz.harness.errors import SetupError


def _shared_options(command: Callable[..., None]) -> Callable[..., None]:
    limits = (options.count, options.seed, options.jobs)
    subject = (options.target, options.backend, options.passes)
    folders = (options.out, options.corpus, options.known, options.no_known, options.config)
    reduces = click.option(
        "--reduce/--no-reduce",
        "reduces",
        default=True,
        help="Whether to reduce failures now. If not, a later run in the same folder does.",
    )
    for option in reversed(
        (*limits, reduces, *subject, *folders, coverage_option, options.as_json)
    ):
        command = option(command)
    return command


@click.command()
@options.compiler
@options.time("How long to run, such as 90s or 8h. Default: 10m.")
@options.shard
@click.option(
    "--exhaust",
    type=click.IntRange(1),
    metavar="K",
    help="Test every small kernel up to size K, and no random one. It has no default time.",
)
@_shared_options
def fuzz(**given: Any) -> None:
    """Test random programs, and reduce each new failure.

    An interrupted run goes on when the command is given again.
    """
    _run("fuzz", **given)


@click.command()
@options.compiler
@options.baseline
@options.time("How long the whole gate may take. Default: 5m.")
@click.option(
    "--steering/--no-steering",
    default=None,
    help="Whether to aim at the code that differs from the baseline's. Default: yes.",
)
@click.option(
    "--require-reach",
    is_flag=True,
    default=None,
    help="Exit with 2 if a changed function is never reached.",
)
@_shared_options
def gate(**given: Any) -> None:
    """Fail if the compiler gets wrong what a baseline gets right.

    Without a baseline, fail for any bug that is not in the known list.
    """
    _run("gate", **given)


def _run(
    command: Literal["fuzz", "gate"],
    seconds: float | None,
    count: int | None,
    seed: int | None,
    reduces: bool,
    as_json: bool,
    shard: tuple[int, int] = (1, 1),
    baseline: str | None = None,
    exhaust: int | None = None,
    coverage: bool = False,
    steering: bool | None = None,
    require_reach: bool | None = None,
    **given: Any,
) -> None:
    settings = options.resolve(**given, coverage=coverage or None)
    flags = {"steering": steering, "require_reach": require_reach}
    chosen = {name: value for name, value in flags.items() if value is not None}
    settings = settings.overridden(gate=settings.gate.model_copy(update=chosen))

    from ttfuzz.harness.engine.commands.campaign import run_campaign
    from ttfuzz.harness.engine.plan import Plan
    from ttfuzz.harness.reports import ci, terminal
    from ttfuzz.harness.support import storage

    if command == "gate":
        baseline = baseline or settings.gate.baseline
    if seconds is None and count is None and not exhaust:
        seconds = settings.gate.time if command == "gate" else settings.fuzz.time
    # However this run ends, an earlier one's green report must not stand in for it.
    with contextlib.suppress(OSError):
        (settings.out / "junit.xml").unlink()
    try:
        with options.gentle_interrupts() as interrupted, terminal.Display() as display:
            use_known = not given["no_known"]
            plan = Plan(
                command,
                settings,
                seconds,
                count,
                seed,
                shard,
                baseline,
                use_known,
                interrupted,
                exhaust,
                reduces,
            )
            run = display.follow(run_campaign(plan))
    except (SetupError, OSError) as error:
        with contextlib.suppress(OSError):
            storage.write_file(settings.out / "junit.xml", ci.junit_for_error(command, str(error)))
            _add_step_summary(ci.step_summary_for_error(command, str(error)))
        raise
    storage.write_file(settings.out / "junit.xml", ci.junit(run))
    totals, functions = _coverage_report(settings.out) if settings.coverage else ([], [])
    _add_step_summary(ci.step_summary(run, "\n".join(functions)))
    if as_json:
        terminal.print_problems(run)
        terminal.say_json(run.summary())
    else:
        terminal.print_run(run, settings.out, totals)
    sys.exit(run.status)


def _coverage_report(out: Path) -> tuple[list[str], list[str]]:
    """In short, and with the functions that were reached least."""
    from ttfuzz.harness.records.coverage import load
    from ttfuzz.harness.reports.coverage import lines, report

    found = report(load(out))
    return [*lines(found, most=0)], [*lines(found)]


def _add_step_summary(text: str) -> None:
    if path := os.environ.get("GITHUB_STEP_SUMMARY"):
        with Path(path).open("a", encoding="utf-8", errors="backslashreplace") as file:
            file.write(text)
