"""`ttfuzz coverage`: what runs reached of the compiler."""

from dataclasses import asdict
from pathlib import Path

import click

from ttfuzz.harness.cli import options
from ttfuzz.harness.errors import SetupError


@click.command()
@click.argument("runs", metavar="RUN...", nargs=-1, required=True, type=options.EXISTING)
@click.option(
    "--against",
    multiple=True,
    type=options.EXISTING,
    metavar="RUN",
    help="Count as missed only what this other run reached. Repeatable.",
)
@click.option(
    "--function", metavar="TEXT", help="List each missed site of the functions with this in a name."
)
@click.option(
    "--top", type=click.IntRange(0), default=30, metavar="N", help="How many functions to list."
)
@options.shared("--json")
def coverage(
    runs: tuple[Path, ...], against: tuple[Path, ...], function: str | None, top: int, as_json: bool
) -> None:
    """List the compiler's functions that runs with --coverage reached least."""
    from ttfuzz.harness.records.coverage import FILE_NAME, load, union
    from ttfuzz.harness.reports import terminal
    from ttfuzz.harness.reports.coverage import lines, report
    from ttfuzz.harness.reports.merged import outputs_in

    unmeasured: list[Path] = []

    def measured(given: tuple[Path, ...]) -> list[Path]:
        """A shard that was killed has none."""
        paths = [*dict.fromkeys(each for path in given for each in outputs_in(path) or [path])]
        having = [path for path in paths if path.is_file() or (path / FILE_NAME).exists()]
        unmeasured.extend(path for path in paths if path not in having)
        return having or paths

    other = union(map(load, measured(against))) if against else None
    found = report(union(map(load, measured(runs))), other)
    found.gaps += [f"Left out: {path}, which has no {FILE_NAME}." for path in unmeasured]
    if not found.totals:
        raise SetupError(" ".join(["There is no coverage to report.", *found.gaps]))
    if function is not None:
        found.functions = [row for row in found.functions if function in row.name]
        if not found.functions:
            raise SetupError(f"No measured function has {function!r} in its name.")
    if as_json:
        terminal.say_json(asdict(found))
    else:
        terminal.say_lines(lines(found, top, with_places=function is not None))
