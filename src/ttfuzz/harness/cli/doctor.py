"""`doctor`."""

import dataclasses
import json
import sys

import click

from ttfuzz.harness.cli import options


@click.command()
@options.as_json
def doctor(as_json: bool) -> None:
    """Say what this machine lacks, and how to get it."""
    from ttfuzz.harness.cli.machine_checks import diagnose
    from ttfuzz.harness.reports.terminal import say

    checks = diagnose()
    for check in checks:
        if as_json:
            click.echo(json.dumps(dataclasses.asdict(check) | ({"remedy": ""} if check.ok else {})))
        elif check.ok:
            say(f"ok       {check.name}: {check.detail}")
        else:
            label, style = ("MISSING", "red") if check.required else ("absent ", "yellow")
            say(f"{label}  {check.name}: {check.detail}", style)
            say(f"         {check.remedy}")
    sys.exit(2 if any(check.required and not check.ok for check in checks) else 0)
