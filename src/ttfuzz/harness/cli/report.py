"""`ttfuzz report`: runs as one page, and as one more night of a history."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ttfuzz.harness.cli import options
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.settings import BUILT_IN_TARGETS

if TYPE_CHECKING:
    from ttfuzz.harness.records.findings import Finding
    from ttfuzz.harness.reports.history.overview import Overview


@click.command()
@click.argument("folders", metavar="RUN...", nargs=-1, type=options.EXISTING)
@click.option(
    "--out", type=options.FOLDER, default="ttfuzz-report", metavar="DIR", help="Where it goes."
)
@options.history("Add the runs to this history as a night. With no RUN, only write its pages.")
@click.option(
    "--date",
    type=click.DateTime(),
    metavar="DATE",
    help="The night's date, or date and time, in UTC. Default: when its first run began.",
)
@options.shared("--known", "--config", "--json")
def report(
    folders: tuple[Path, ...],
    out: Path,
    history: Path | None,
    date: datetime | None,
    as_json: bool,
    **given: Any,
) -> None:
    """Merge runs, drop duplicate findings, and write HTML pages.

    Exit with 2 if a shard is missing, or a run did not finish or had no answer.
    """
    from ttfuzz.harness.reports import ci, exhaustion, page, terminal
    from ttfuzz.harness.reports.merged import Merged

    if not folders and not history:
        raise click.UsageError("Name the runs' folders, or a --history.")
    if date and not (folders and history):
        raise click.UsageError("--date is for runs that are added to a --history.")
    if history and history.resolve() == out.resolve():
        raise click.UsageError("The history and the report each need a folder of their own.")
    page.require_free(out)
    merged = Merged(folders) if folders else None
    overview = history and _added(history, merged.folders if merged else [], date, given)
    overview = overview if overview and overview.nights else None
    told = overview.summary() if overview else {"bugs": []} if history else {}
    name = "runs.html" if overview else "index.html"
    told = page.write(merged, out, name, told) if merged else {"status": 0, "problems": [], **told}
    problems = merged.problems if merged else []
    if overview:
        from ttfuzz.harness.reports.history import pages

        pages.write(overview, out, problems, name if merged else "")
        ci.add_step_summary(overview.step_summary(problems))

    if as_json:
        terminal.say_json(told | {"page": str(out / "index.html")})
    else:
        terminal.say_lines(overview.lines() if overview else ())
        terminal.say_lines(exhaustion.of_shards(merged.runs) if merged else ())
        terminal.say(f"{merged.outcome() if merged else 'The page'}: {out / 'index.html'}")
    for problem in problems:
        terminal.warn(problem, "yellow")
    if problems:
        terminal.say("No answer: the results are incomplete.", "bold yellow", stderr=as_json)
    sys.exit(merged.status if merged else 0)


def _added(
    folder: Path, runs: list[Path], date: datetime | None, given: dict[str, Any]
) -> "Overview":
    from ttfuzz.harness.records.history import adding
    from ttfuzz.harness.records.history.store import History
    from ttfuzz.harness.reports.history.overview import Overview

    if not runs:
        if not (history := History(folder)).nights:
            raise SetupError(f"{folder} has no night yet. Name the runs to add.")
        return Overview(history)
    settings = options.resolve(**given)
    with History.locked(folder) as history:
        adding.add(history, runs, settings.known, date and date.replace(tzinfo=UTC), _holds)
        return Overview(history)


def _holds(finding: "Finding", trigger: Sequence[str]) -> bool:
    """A run may name any module as its target, so only those of ttfuzz are loaded."""
    from ttfuzz.harness.targets import registry
    from ttfuzz.reference.kernel.analysis.pattern import PREFIX

    lacking = set(trigger).difference(finding.features)
    # A run knows only the patterns of its own list.
    can_tell = not all(name.startswith(PREFIX) for name in lacking)
    if not lacking or can_tell or finding.target not in BUILT_IN_TARGETS:
        return not lacking
    return registry.load(finding.target).has_trigger(finding.source, trigger)
