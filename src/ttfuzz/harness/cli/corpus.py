"""`ttfuzz corpus`."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import click

from ttfuzz.harness.cli import options
from ttfuzz.harness.support.phrases import counted


@click.group()
def corpus() -> None:
    """Look after a corpus."""


@corpus.command()
@click.argument("into", type=options.FOLDER)
@click.argument(
    "others", metavar="[OTHER]...", nargs=-1, type=click.Path(True, False, path_type=Path)
)
@options.shared("--compiler", "--target", "--jobs", "--config", "--json")
def merge(into: Path, others: tuple[Path, ...], as_json: bool, **given: Any) -> None:
    """Add other corpora to the corpus INTO, and keep the fewest programs that cover as much.

    Every program is measured anew on the compiler. Your own files are always kept.
    """
    settings = options.resolve(**given).overridden(backend="sim")
    if not (others or into.is_dir()):
        raise click.UsageError(f"There is no corpus at {into}, and no other to add to it.")

    from ttfuzz.harness.engine.commands import merge_corpora
    from ttfuzz.harness.reports import terminal

    merged = terminal.follow(merge_corpora.merge(settings, into, others))
    into.mkdir(parents=True, exist_ok=True)
    if as_json:
        terminal.say_json(asdict(merged))
        return
    sites = f", which reach {counted(merged.sites, 'site')}" if merged.sites else ""
    terminal.say(f"{into} now has {merged.kept:,} of {counted(merged.read, 'program')}{sites}.")
    if merged.own:
        terminal.say(f"Kept as your own: {merged.own:,}.")
    if merged.not_passed:
        terminal.say(f"Kept since this compiler does not pass them: {merged.not_passed:,}.")
