"""The commands that work on stored findings: `report` and `confirm`."""

import sys
from pathlib import Path
from typing import Any

import click

from ttfuzz.harness.cli import options
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.support.phrases import counted


@click.command()
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=options.EXISTING)
@click.option(
    "--out", type=options.FOLDER, default="ttfuzz-report", metavar="DIR", help="Where it goes."
)
def report(folders: tuple[Path, ...], out: Path) -> None:
    """Merge runs, drop duplicate findings, and write one HTML page.

    Exit with 2 if a shard is missing, or a run did not finish or had no answer.
    """
    from ttfuzz.harness.reports import exhaustion, page, terminal
    from ttfuzz.harness.reports.merged import Merged

    merged = Merged(folders)
    path = page.write(merged, out)
    for statement in exhaustion.of_shards(merged.runs):
        terminal.say(statement)
    runs, findings = len(merged.runs), len(merged.findings)
    terminal.say(f"{counted(findings, 'finding')} from {counted(runs, 'run')}: {path}")
    for problem in merged.problems:
        terminal.warn(problem, "yellow")
    if merged.problems:
        terminal.say("No answer: the results are incomplete.", "bold yellow")
    sys.exit(merged.status)


@click.command()
@click.argument("folder", metavar="DIR", type=options.EXISTING)
@options.shared("--target", "--compiler", "--config", "--json")
def confirm(folder: Path, as_json: bool, **given: Any) -> None:
    """Run a run's findings on the device, and note the results in them."""
    settings = options.resolve(backend="device", **given)

    from ttfuzz.harness.engine.commands import check_files
    from ttfuzz.harness.records.output_folder import OutputFolder
    from ttfuzz.harness.reports.terminal import follow, say, say_json, warn

    output = OutputFolder(folder)
    if output.run() is None and not output.findings():
        raise SetupError(f"{folder} holds no run of ttfuzz.")
    results = follow(check_files.confirm(settings, output))
    for finding, judgement in results:
        if as_json:
            answer = {"id": finding.id, "verdict": finding.verdict, "device": judgement.verdict}
            say_json(answer | {"detail": judgement.detail})
        else:
            say(f"{finding.id}  {finding.verdict}; on the device: {finding.on_device}")
    if not results:
        warn(f"{folder} has no finding for the {settings.target} target.")
    sys.exit(check_files.status_of([judgement for _, judgement in results]))
