"""`ttfuzz keep`."""

from pathlib import Path

import click

from ttfuzz.harness.support.phrases import first_few


@click.command()
@click.argument("build")
@click.argument("folder", metavar="DIR", type=click.Path(path_type=Path))
def keep(build: str, folder: Path) -> None:
    """Copy a build of tt-lang, or an opt-style program, into the new folder DIR, as a baseline.

    Unlike a plain copy, it does not change when the checkout is edited or rebuilt.
    """
    from ttfuzz.harness.compilers import keeping
    from ttfuzz.harness.reports.terminal import say, warn
    from ttfuzz.harness.targets.mlir import builds, tools
    from ttfuzz.harness.toolchains.toolchain import resolve

    if tools.is_release(build) or (build.endswith("-opt") and not Path(build).is_dir()):
        program = builds.keep(tools.locate(build, warn), folder)
        say(f"Kept {build} with its libraries. Give it to the gate: --baseline {program}")
        return
    kept = keeping.keep(resolve(build, warn), folder)
    say(f"Kept tt-lang {kept.version} in {folder}. It loads its own copy of each compiler file.")
    if kept.shared:
        say(f"It still needs the Python, torch and ttnn under {', '.join(kept.shared)}.")
    if kept.withheld:
        say(f"Not written down, as they look like secrets: {first_few(kept.withheld)}.")
    say(f"Give it to the gate: --baseline {folder}")
