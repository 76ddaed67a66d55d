"""`check` and `reduce`."""

import sys
from contextlib import closing
from pathlib import Path
from typing import Any

import click

from ttfuzz.harness.cli import options
from ttfuzz.oracles.verdict import Judgement


@click.command()
@click.argument("paths", metavar="FILE...", nargs=-1, required=True, type=options.FILE)
@options.shared("--target", "--compiler", "--baseline", "--arch", "--backend")
@options.shared("--jobs", "--pass", "--config", "--json")
def check(paths: tuple[Path, ...], baseline: str | None, as_json: bool, **given: Any) -> None:
    """Give a verdict on each file. A tt-lang script is executed."""
    settings = options.for_files(paths, given)

    from ttfuzz.harness.engine.commands import check_files
    from ttfuzz.harness.reports import terminal, verdicts

    judgements = []
    events = check_files.check(settings, paths, baseline)
    with terminal.Display() as display, closing(events):
        for event in events:
            if isinstance(event, check_files.Checked):
                judgements.append(event.judgement)
                with display.paused():
                    verdicts.show(str(event.path), event.judgement, as_json)
            else:
                display.show(event)
    sys.exit(check_files.status_of(judgements))


@click.command()
@click.argument("path", metavar="FILE", type=options.EXISTING)
@options.shared("--target", "--compiler", "--baseline", "--arch", "--backend")
@options.time("Stop reducing after this long. Default: no limit.")
@options.shared("--out", "--known", "--no-known", "--pass", "--config", "--json")
def reduce(
    path: Path, baseline: str | None, seconds: float | None, as_json: bool, **given: Any
) -> None:
    """Shrink a failing file, or a finding's folder, and write it up as an issue."""
    from ttfuzz.harness.records.output_folder import OutputFolder, finding_of, read_finding

    if path.is_dir():
        path /= read_finding(path).reproducer_name
    settings = options.for_files([path], given)
    if (found := finding_of(path)) and found.target == settings.target and not settings.compiler:
        settings = settings.overridden(compiler=found.compiler)
    if found and found.loss:
        baseline = baseline or found.baseline

    from ttfuzz.harness.engine.commands import check_files, reduce_file
    from ttfuzz.harness.records import issue
    from ttfuzz.harness.reports import terminal, verdicts

    with options.gentle_interrupts() as interrupted:
        use_known = not given["no_known"]
        events = reduce_file.reduce(settings, path, use_known, seconds, interrupted, baseline)
        result = terminal.follow(events)
    if isinstance(result, Judgement):
        verdicts.show(str(path), result, as_json)
        terminal.warn("There is no bug to reduce.")
        sys.exit(check_files.status_of([result]))
    line = OutputFolder(settings.out).line(result)
    twin = Path(line.reproducer).with_stem("twin") if result.twin else None
    if as_json:
        more = {"detail", "trigger", "cures", "size", "original_size", "known_as", "chips"}
        told = {"expected", "actual", "proof", "first_bad_pass", "passes_in_doubt", "pass_fault"}
        told |= {"source_line", "suspects", "mend"}
        explained = result.model_dump(include={"explanation": told})["explanation"]
        explained |= {"summary": issue.summary(result), "twin": twin and str(twin)}
        terminal.say_json(line.model_dump() | result.model_dump(include=more) | explained)
    else:
        for text, style in terminal.finding_lines(line):
            terminal.say(text, style)
        for text in (
            issue.summary(result),
            issue.on_chips(result),
            issue.place_of_fault(result),
            issue.proof(result),
        ):
            terminal.say_lines(text.splitlines())
        terminal.say(f"Size {result.size}, from {result.original_size}. issue.md is beside it.")
        if result.known_as:
            terminal.say(f"It has the trigger of the known bug {result.known_as}.")
    sys.exit(1)
