"""`ttfuzz file`: a history's bugs as GitHub issues."""

import re
import sys
from pathlib import Path

import click

from ttfuzz.harness.cli import options
from ttfuzz.harness.errors import SetupError

_WORDS = {
    "file": ("Would file", "Filed"),
    "comment": ("Would comment on", "Commented on"),
    "wait": ("Would leave", "Left"),
    "fail": ("", "Could not comment on"),
}


@click.command()
@options.history("The history whose bugs are filed.", required=True)
@click.option(
    "--repo",
    envvar="GITHUB_REPOSITORY",
    required=True,
    metavar="OWNER/NAME",
    help="Where the issues go. Default: $GITHUB_REPOSITORY.",
)
@click.option(
    "--cap",
    type=click.IntRange(0, 100),
    default=5,
    metavar="N",
    help="The most issues for one night. The other bugs wait. Default: 5.",
)
@click.option("--yes", is_flag=True, help="Do it, with the token in $GH_TOKEN or $GITHUB_TOKEN.")
@options.shared("--json")
def file(history: Path, repo: str, cap: int, yes: bool, as_json: bool) -> None:
    """Open a GitHub issue for each new bug of a history, and comment when one is fixed or returns.

    Without --yes it only shows what it would do, and asks GitHub nothing.
    """
    if not re.fullmatch(r"\w[\w-]*/(?!\.+$)[\w.-]+", repo, re.ASCII):
        raise click.BadParameter(f"{repo!r} is not OWNER/NAME.", param_hint="--repo")

    from contextlib import nullcontext

    from ttfuzz.harness.filing import steps, texts
    from ttfuzz.harness.records.history.store import MARKER, History
    from ttfuzz.harness.reports.history.overview import Overview
    from ttfuzz.harness.reports.terminal import say, say_json

    if not (history / MARKER).exists():
        raise SetupError(f"{history} holds no history. `ttfuzz report --history` makes one.")
    taken, repo = [], repo.lower()
    with History.locked(history) if yes else nullcontext(History(history)) as store:
        if not (overview := Overview(store)).nights:
            raise SetupError(f"{history} has no night yet.")
        if yes:
            from ttfuzz.harness.filing.tracker import Tracker

            todo = steps.take(overview, repo, cap, Tracker(repo))
        else:
            todo = iter(steps.due(overview, repo, cap))
        for step in todo:
            taken.append(step.summary())
            bug, where = step.standing.bug.id, step.issue.url if step.issue else ""
            line = f"{_WORDS[step.action][yes]} {bug} ({step.why}): {texts.title(step.standing)}"
            say(f"{line} {where}".rstrip(), stderr=as_json)
    if as_json:
        say_json({"repository": repo, "done": yes, "steps": taken})
    elif not taken:
        say(f"There is nothing to tell {repo}.")
    elif not yes:
        say(f"Nothing was sent to {repo}. Add --yes to do it.", "dim")
    sys.exit(2 if any(step["action"] == "fail" for step in taken) else 0)
