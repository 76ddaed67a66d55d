"""`ttfuzz confirm`: stored findings, put to the device."""

import sys
from pathlib import Path
from typing import Any

import click

from ttfuzz.harness.cli import options
from ttfuzz.harness.errors import SetupError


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
