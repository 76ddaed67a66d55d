"""`ttfuzz bisect`: which release, or which commit, brought a bug or fixed it."""

import sys
from itertools import pairwise
from pathlib import Path
from typing import Any

import click

from ttfuzz.harness.cli import options
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.support.phrases import counted

_OF_COMMITS = ("repo", "good", "bad", "build")


@click.command()
@click.argument("path", metavar="FILE", type=options.FILE)
@options.shared("--target", "--arch")
@click.option(
    "--release",
    "releases",
    multiple=True,
    metavar="SPEC",
    help="Try only these compilers, oldest first. Repeatable.",
)
@click.option(
    "--repo",
    type=click.Path(exists=True, file_okay=False, path_type=Path),
    metavar="CHECKOUT",
    help="Search the commits of this repository, in a work tree of its own.",
)
@click.option("--good", metavar="REV", help="A commit without the bug.")
@click.option(
    "--bad", metavar="REV", help="A commit with it. If it is the older, the fix is found."
)
@click.option("--build", metavar="COMMAND", help="What a shell runs in the work tree, to build it.")
@click.option(
    "--compiler",
    metavar="PATH",
    help="What that builds, from the work tree. Default: the tree, which then holds build/.",
)
@options.shared("--jobs", "--pass", "--config", "--json")
def bisect(
    path: Path, releases: tuple[str, ...], compiler: str | None, as_json: bool, **given: Any
) -> None:
    """Give a file's verdict on every release, or find the commit that brought or fixed its bug.

    For a finding's reproducer, the result is added to its report.
    """
    search = {name: given.pop(name) for name in _OF_COMMITS}
    if not (compiler or any(search.values())):
        _by_release(options.for_files([path], given), path, releases, as_json)
    elif releases:
        raise click.UsageError("--release and a search of commits exclude each other.")
    elif lacking := [f"--{name}" for name, value in search.items() if not value]:
        raise click.UsageError(f"A search of commits also needs {', '.join(lacking)}.")
    else:
        _by_commit(
            options.for_files([path], given), path, search | {"compiler": compiler or "."}, as_json
        )


def _by_commit(settings: Settings, path: Path, search: dict[str, Any], as_json: bool) -> None:
    from ttfuzz.harness.engine.commands.bisect_commits import Search, bisect
    from ttfuzz.harness.reports.terminal import follow, say, say_json

    answer = follow(bisect(settings, path, Search(**search)))
    found = answer.candidates[0] if len(answer.candidates) == 1 else None
    if as_json:
        told = {"file": str(path), "commit": found and found.id}
        say_json(told | answer.model_dump(mode="json"))
    else:
        did = {"brought": "brought the bug", "fixed": "fixed the bug"}
        did["refused"] = "made the compiler refuse the file, which mends nothing"
        if found:
            say(f"This commit {did[answer.change]}:", "bold")
        else:
            among = counted(len(answer.candidates), "commit")
            say(f"No answer. One of these {among} {did[answer.change]}:", "bold yellow")
        for commit in answer.candidates:
            trial = answer.trials.get(commit.id)
            why = f" ({trial})" if trial and not found else ""
            say(f"{commit.id}  {commit.date[:10]}  {commit.subject}{why}")
    sys.exit(1 if found else 2)


def _by_release(settings: Settings, path: Path, releases: tuple[str, ...], as_json: bool) -> None:
    from ttfuzz.harness.engine.commands import bisect_releases
    from ttfuzz.harness.records import output_folder
    from ttfuzz.harness.reports.terminal import follow, say, say_json
    from ttfuzz.harness.support import storage

    finding = output_folder.finding_of(path)
    results = follow(bisect_releases.bisect(settings, path, releases))
    verdicts = {release: judgement.verdict for release, judgement in results.items()}
    is_own_chip = finding and not finding.loss and settings.arch in (None, finding.arch)
    if finding and is_own_chip and finding.source == storage.read_text(path):
        output_folder.save_finding(path.parent, finding.model_copy(update={"releases": verdicts}))

    judged = {r: v.is_bug for r, v in verdicts.items() if v.is_judged}
    broken = [new for old, new in pairwise(judged) if judged[new] and not judged[old]]
    fixed = [new for old, new in pairwise(judged) if judged[old] and not judged[new]]
    if as_json:
        details = {release: judgement.detail for release, judgement in results.items()}
        answer = {"file": str(path), "releases": verdicts, "details": details}
        say_json(answer | {"broken_in": broken, "fixed_in": fixed})
    else:
        width = max(map(len, results))
        remarks = dict.fromkeys(broken, "broken here") | dict.fromkeys(fixed, "fixed here")
        for release, judgement in results.items():
            said = remarks.get(release), judgement.detail.partition("\n")[0]
            detail = ": ".join(filter(None, said))
            line = f"{release:{width}}  {judgement.verdict:12}  {detail}".rstrip()
            say(line, "red" if judgement.verdict.is_bug else "")
    not_set_up = any(j.symptom in bisect_releases.UNANSWERED for j in results.values())
    sys.exit(1 if any(judged.values()) else 2 if not_set_up or not judged else 0)
