"""`ttfuzz known`: keeping a list of known bugs."""

from pathlib import Path
from typing import TYPE_CHECKING

import click

from ttfuzz.harness.cli import options
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.support.mistakes import suggestion
from ttfuzz.harness.support.phrases import counted
from ttfuzz.reference.kernel.language.chips import CHIP_FEATURES, CHIPS

if TYPE_CHECKING:
    from ttfuzz.harness.engine.commands.new_trigger import Derivation


@click.group()
def known() -> None:
    """Keep a list of known bugs."""


@known.command()
@click.argument("finding_path", metavar="FINDING", type=options.EXISTING)
@click.option(
    "--known",
    "list_path",
    type=click.Path(dir_okay=False, path_type=Path),
    help="The list to add to, which is made if need be. Default: the one in the settings.",
)
@click.option("--id", "name", help="A short name. Default: the finding's id.")
@click.option("--title", help="Default: the finding's title.")
@click.option("--link", default="", help="The upstream issue.")
@click.option(
    "--trigger",
    multiple=True,
    metavar="FEATURE",
    help="A feature of the trigger. Repeatable. Default: derive the trigger.",
)
@click.option("--compiler", metavar="SPEC", help="To derive it with. Default: the finding's.")
@click.option(
    "--count",
    type=click.IntRange(100, 100_000),
    default=400,
    metavar="N",
    help="Check the trigger on N fresh programs. More also derives it better. Default: 400.",
)
@click.option(
    "--arch",
    type=click.Choice([*CHIPS], case_sensitive=False),
    help="Let the entry hold on this chip alone. Default: on those where the finding fails.",
)
@options.shared("--config")
def add(
    finding_path: Path,
    list_path: Path | None,
    name: str | None,
    title: str | None,
    link: str,
    trigger: tuple[str, ...],
    config: Path | None,
    compiler: str | None,
    count: int,
    arch: str | None,
) -> None:
    """Turn a finding (its folder, or a file in it) into an entry."""
    from ttfuzz.harness.engine.commands.new_trigger import Derivation, derive_trigger
    from ttfuzz.harness.records import known_bugs, output_folder
    from ttfuzz.harness.reports.terminal import follow, say, say_lines, warn
    from ttfuzz.oracles.growth import GROWS

    settings = options.resolve(config)
    list_path = list_path or settings.known
    if list_path is None:
        raise SetupError("Name the list to add to: --known FILE, or `known` in the settings.")
    folder = finding_path if finding_path.is_dir() else finding_path.parent
    finding = output_folder.read_finding(folder)
    if finding.loss:
        raise SetupError("A loss against a baseline is no known bug. Set `accepted_costs` for it.")
    name, so_far, interrupt = name or finding.id, Derivation(finding), None
    bugs = known_bugs.before_adding(finding.target, list_path, name)
    if absent := sorted(set(trigger) - set(finding.features)):
        hint = suggestion(absent[0], set(finding.features))
        raise SetupError(f"The reproducer does not have the feature {absent[0]!r}{hint}.")
    if arch and arch not in finding.fails_on:
        raise SetupError(f"The finding was not seen to fail on {arch.title()}.")
    arch = arch or finding.only_on
    if GROWS in finding.symptom:
        trigger = trigger or finding.trigger  # No ordinary program is judged by its growth.
    if not trigger:
        settings = settings.overridden(
            target=finding.target, compiler=compiler or finding.compiler, backend="sim"
        ).model_copy(update={"known": known_bugs.list_joined(list_path), "arch": arch or None})
        try:
            follow(derive_trigger(settings, bugs, count, so_far))
            trigger = so_far.trigger
        except SetupError as error:
            warn(f"Taking the finding's own trigger, unchecked: {error}")
            trigger, so_far = finding.trigger, Derivation(finding)
        except KeyboardInterrupt as stop:
            trigger, interrupt = so_far.trigger, stop
    trigger = tuple({*trigger, CHIP_FEATURES[arch]}) if arch else trigger
    known_bugs.add(list_path, finding, name, title or finding.title, link, trigger)
    say(f"Added {name} to {list_path}, triggered by {' and '.join(sorted(trigger))}.")
    if so_far.derived:
        say_lines(_evidence(so_far))
    elif interrupt:
        say("That trigger is a narrow one. To derive a better, delete the entry and add it again.")
    if interrupt:
        raise interrupt


def _evidence(of: "Derivation") -> list[str]:
    # The reproducer is one of them.
    failures, generated = 1 + sum(each.fails for each in of.seen), of.generated.total()
    lines = [
        f"It matches {1 + of.failures_matched} of the "
        f"{counted(failures, 'failing program')} that it was derived from.",
        f"It removes {of.generated[True] / max(generated, 1):.1%} of generation: "
        f"{of.generated[True]:,} of {generated:,} fresh programs.",
        f"Of those that were judged, {of.failing[True]} of {of.judged[True]} with the trigger fail "
        f"in this way, and {of.failing[False]} of {of.judged[False]} without it.",
    ]
    if of.failing[False]:
        lines.append("The next run will report those: another form of this bug, or another bug.")
    return lines if generated else lines[:1]
