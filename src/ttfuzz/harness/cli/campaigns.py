"""`fuzz` and `gate`."""

import contextlib
import sys
from typing import Any, Literal

import click

from ttfuzz.harness.cli import options
from ttfuzz.harness.errors import SetupError

_shared_options = options.shared(
    *("--count", "--seed", "--jobs", "--reduce/--no-reduce", "--target", "--arch", "--backend"),
    *(
        "--pass",
        "--out",
        "--corpus",
        "--known",
        "--no-known",
        "--config",
        "--coverage",
        "--commit",
        "--json",
    ),
)


@click.command()
@options.shared("--compiler")
@options.time("How long to run, such as 90s or 8h. Default: 10m.")
@options.shared("--shard")
@click.option(
    "--exhaust",
    type=click.IntRange(1),
    metavar="K",
    help="Test every small kernel up to size K, and no random one. It has no default time.",
)
@options.history("Take the open bugs of this history for known, and fail if a fixed one is back.")
@_shared_options
def fuzz(**given: Any) -> None:
    """Test random programs, and reduce each new failure.

    An interrupted run goes on when the command is given again.
    """
    _run("fuzz", **given)


@click.command()
@options.shared("--compiler", "--baseline")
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


def _take(given: dict[str, Any], *names: str) -> dict[str, Any]:
    """Removes those options, and returns the ones that are set."""
    return {name: value for name in names if (value := given.pop(name, None)) is not None}


def _run(command: Literal["fuzz", "gate"], as_json: bool, **given: Any) -> None:
    asked = _take(
        given, "seconds", "count", "seed", "shard", "exhaust", "reduces", "history", "commit"
    )
    given["coverage"] = given["coverage"] or ("history" in asked or None)
    of_gate = _take(given, "baseline", "steering", "require_reach")
    settings = options.resolve(**given)
    settings = settings.overridden(gate=settings.gate.model_copy(update=of_gate))

    from ttfuzz.harness.engine.commands.campaign import run_campaign
    from ttfuzz.harness.engine.plan import Plan
    from ttfuzz.harness.records import coverage
    from ttfuzz.harness.reports import ci, terminal
    from ttfuzz.harness.reports.coverage import lines, report
    from ttfuzz.harness.support import storage

    if command == "gate":
        asked["baseline"] = settings.gate.baseline
    if asked.keys().isdisjoint({"seconds", "count", "exhaust"}):
        asked["seconds"] = settings.gate.time if command == "gate" else settings.fuzz.time
    # However this run ends, an earlier one's green report must not stand in for it.
    with contextlib.suppress(OSError):
        storage.write_file(settings.out / "junit.xml", ci.junit_for_error(command, ci.UNENDED))
    try:
        with options.gentle_interrupts() as interrupted:
            asked |= {"use_known": not given["no_known"], "interrupted": interrupted}
            run = terminal.follow(run_campaign(Plan(command, settings, **asked)))
    except (SetupError, OSError) as error:
        with contextlib.suppress(OSError):
            storage.write_file(settings.out / "junit.xml", ci.junit_for_error(command, str(error)))
            ci.add_step_summary(ci.step_summary_for_error(command, str(error)))
        raise
    storage.write_file(settings.out / "junit.xml", ci.junit(run))
    reached = report(coverage.load(settings.out)) if settings.coverage else None
    ci.add_step_summary(ci.step_summary(run, "\n".join(lines(reached)) if reached else ""))
    if as_json:
        terminal.print_problems(run)
        terminal.say_json(run.summary())
    else:
        terminal.print_run(run, settings.out, [*lines(reached, most=0)] if reached else [])
    sys.exit(run.status)
