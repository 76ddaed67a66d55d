"""`doctor`."""

import dataclasses
import sys
from pathlib import Path

import click

from ttfuzz.harness.cli import options


@click.command()
@options.shared("--compiler", "--arch", "--config", "--json")
def doctor(compiler: str | None, arch: str | None, config: Path | None, as_json: bool) -> None:
    """Say what this machine lacks, and how to get it.

    With a tt-lang compiler, also compile and judge one kernel, say what is in the way, and list
    the calls that it can emit and the simulator lacks.
    """
    from ttfuzz.harness.cli.machine_checks import diagnose
    from ttfuzz.harness.reports.terminal import say, say_json, say_lines, warn

    checks = diagnose(compiler) if compiler else diagnose()
    if compiler and all(check.ok for check in checks if check.required):
        from ttfuzz.harness.cli.compiler_checks import try_compiler
        from ttfuzz.harness.target import Setup

        settings = options.resolve(config, arch=arch)
        checks += try_compiler(Setup(compiler, arch=settings.arch, **settings.for_options), warn)
    for check in checks:
        if as_json:
            say_json(dataclasses.asdict(check) | ({"remedy": ""} if check.ok else {}))
        elif check.ok:
            say(f"ok       {check.name}: {check.detail}")
        else:
            label, style = ("MISSING", "red") if check.required else ("absent ", "yellow")
            first, *rest = check.detail.split("\n")
            say(f"{label}  {check.name}: {first}", style)
            say_lines(f"         {line}" for line in (*rest, check.remedy))
    sys.exit(2 if any(check.required and not check.ok for check in checks) else 0)
