"""Replays ten nights on two shards over the releases, with a step back and a killed shard.

Each night is fuzzed with the history, added to it, and filed twice with a stand-in for GitHub.
Every night's states are then held to `check` on its release, and each change of a found bug's
state to `bisect`. Last come the found bugs that no release tells apart, which are to be read.
A night that the folder has is not run again.
"""

import argparse
import json
import os
import subprocess
import sys
import time
from collections import Counter, defaultdict
from pathlib import Path
from typing import Any

from github_stand_in import serving

RELEASES = (
    "1.0.1",
    "1.0.3",
    "1.0.4",
    "1.0.6",
    "1.1.0",
    "1.1.1",
    "1.1.3",
    "1.1.1",
    "1.1.5",
    "1.1.6",
)
KILLED = 5, 2
MISCOMPILES = {"wrong-value", "hang", "protocol", "race"}
TTFUZZ = sys.executable, "-m", "ttfuzz"

Bug = dict[str, Any]


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("folder", type=Path)
    parser.add_argument("--count", type=int, default=150, help="of each shard")
    parser.add_argument("--seed", type=int, default=0, help="is added to the night's number")
    given, options = parser.parse_known_args()
    given.folder.mkdir(parents=True, exist_ok=True)
    os.chdir(given.folder)
    nights = []
    with serving() as github:
        os.environ.update(github.variables)
        for number in range(1, len(RELEASES) + 1):
            if not (path := Path(f"night-{number}.json")).exists():
                more = f"--count={given.count}", f"--seed={given.seed + number}", *options
                path.write_text(json.dumps(night(number, more) | {"issues": github.issues}))
            nights.append(json.loads(path.read_text()))
            github.issues[:] = nights[-1]["issues"]
            states = Counter(bug["state"] for bug in nights[-1]["bugs"])
            print(number, RELEASES[number - 1], nights[-1]["statuses"], dict(states), flush=True)
    filed = Counter(
        issue["body"].rpartition("ttfuzz bug ")[2].split()[0] for issue in github.issues
    )
    print(f"{filed.total()} issues for {len(filed)} bugs.")
    confirm([each["bugs"] for each in nights])


def answers(*words: object) -> list[Any]:
    done = subprocess.run([*TTFUZZ, *map(str, words), "--json"], stdout=subprocess.PIPE, text=True)
    return [*map(json.loads, done.stdout.splitlines())]


def night(number: int, options: tuple[str, ...]) -> dict[str, Any]:
    statuses = []
    for shard in (1, 2):
        out = Path(f"runs/{number}/{shard}")
        out.parent.mkdir(parents=True, exist_ok=True)
        own = f"--compiler={RELEASES[number - 1]}", f"--shard={shard}/2", f"--out={out}"
        with out.with_suffix(".log").open("w") as log:
            command = *TTFUZZ, "fuzz", "--history=history", *own, *options
            process = subprocess.Popen(command, stdout=log, stderr=log)
        while (number, shard) == KILLED and process.poll() is None:
            if (out / "run.json").exists() and json.loads((out / "run.json").read_text())["cases"]:
                process.kill()
            time.sleep(0.1)
        statuses.append(process.wait())
    (report,) = answers("report", out.parent, "--history=history", f"--date=2026-12-{number:02}")
    for _ in range(2):
        answers("file", "--history=history", "--yes")
    return {"statuses": statuses, "bugs": report["bugs"]}


def shows(bug: Bug, verdict: str) -> bool:
    return verdict == bug["verdict"] or {verdict, bug["verdict"]} <= MISCOMPILES


def confirm(nights: list[list[Bug]]) -> None:
    files = sorted({bug["reproducer"] for bugs in nights for bug in bugs})
    verdicts = defaultdict(dict)
    for release in dict.fromkeys(RELEASES):
        if not (path := Path(f"checked-{release}.json")).exists():
            path.write_text(json.dumps(answers("check", *files, "--compiler", release)))
        for each in json.loads(path.read_text()):
            verdicts[each["file"]][release] = each
    tally = Counter[str]()
    for release, bugs in zip(RELEASES, nights, strict=True):
        for bug in bugs:
            seen = verdicts[bug["reproducer"]][release]
            passes = seen["verdict"] == "pass" and (
                seen["compared"] or bug["verdict"] == "wrong-accept"
            )
            said = "fails" if shows(bug, seen["verdict"]) else "passes" if passes else "cannot tell"
            is_wrong = said == ("fails" if bug["state"] == "fixed" else "passes")
            tally[
                "contradicted" if is_wrong else "confirmed" * (said != "cannot tell") or said
            ] += 1
            if is_wrong:
                print(bug["id"], bug["state"], release, seen["verdict"], seen["symptom"])
    print(f"States, by check: {dict(tally)}")

    found, alike = [bug for bug in nights[-1] if not bug["known"]], defaultdict(list)
    tally.clear()
    for bug in found:
        changes = [(each["compiler_version"].split()[-1], each["state"]) for each in bug["changes"]]
        tried = [f"--release={release}" for release in dict(changes)]
        (answer,) = answers("bisect", bug["reproducer"], *tried)
        for release, state in changes:
            verdict = answer["releases"][release]
            agrees = verdict == "pass" if state == "fixed" else shows(bug, verdict)
            tally["confirmed" if agrees else f"{bug['id']} {state} on {release}: {verdict}"] += 1
        by_release = verdicts[bug["reproducer"]].values()
        alike["".join("x" if shows(bug, each["verdict"]) else "." for each in by_release)].append(
            bug
        )
    print(f"Changes, by bisect: {dict(tally)}. {len(nights[-1])} ids, {len(found)} of found bugs:")
    for releases, bugs in sorted(alike.items()):
        for bug in bugs:
            print(releases, bug["id"], bug["verdict"], bug["pass"], bug["title"], sep="  ")


if __name__ == "__main__":
    main()
