"""Gates finished builds of tt-lang: fixes that were undone, and commits against their parents.

    history.py results.jsonl --base base --undone undo-* --half tuning
    history.py results.jsonl --chain oldest newer newest

Each folder is a build, or a checkout that holds `build/`, and the name of an undone fix ends in its
commit. A gate that the results have is not run again. With no builds, it only prints the tables.

FOLDER.expected.toml may say what a right report has. Each key is a list, of which any will do:
`symptoms` are patterns for "VERDICT: TITLE SYMPTOM DETAIL", and `passes` and `functions` are names.
`passes = ["none"]` says that no pass may be blamed, only the front end or the runner.
"""

import argparse
import hashlib
import json
import os
import re
import subprocess
import sys
import time
import tomllib
from collections.abc import Iterable, Sequence
from itertools import pairwise
from pathlib import Path
from statistics import median
from typing import Any

from metering import adopt_orphans, wait_for_all, waited_seconds

from ttfuzz.harness.records.findings import FRONT_END, RUNNER
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.support import storage

Result = dict[str, Any]

HALVES = "tuning", "untouched"
# These two were studied before the others were split.
ALWAYS_TUNING = "25614bd", "b2932f1"
# As many as a report prints.
SUSPECTS_NAMED = 3


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("results", type=Path, help="each gate's output goes in a folder beside it")
    parser.add_argument("--base", type=folder, help="the build that has all the fixes")
    parser.add_argument("--undone", type=folder, nargs="+", default=[], metavar="BUILD")
    parser.add_argument("--half", choices=HALVES, help="gate and show only these fixes")
    pair = {"type": folder, "action": "append", "default": []}
    parser.add_argument("--pair", nargs=2, metavar=("COMMIT", "PARENT"), **pair)
    parser.add_argument("--chain", nargs="+", metavar="BUILD", help="parents first", **pair)
    for name in ("--count", "--time", "--jobs", "--seed"):
        parser.add_argument(name, help="as for the gate")
    given = parser.parse_args()
    if given.undone and not given.base:
        parser.error("--undone needs --base")
    halves = [given.half] if given.half else HALVES
    # A pattern such as undo-* also gives the files that lie beside the builds.
    undone = [each for each in given.undone if not each.is_file()]
    gates = [(half_of(each), each, given.base) for each in undone if half_of(each) in halves]
    gates += [("commits", *each) for each in given.pair]
    gates += [("commits", new, old) for chain in given.chain for old, new in pairwise(chain)]
    if absent := [str(path) for _, *paths in gates for path in paths if not path.is_dir()]:
        parser.error(f"no such folder: {', '.join(dict.fromkeys(absent))}")
    limits = {name: getattr(given, name) for name in ("count", "time", "jobs", "seed")}
    options = [f"--{name}={value}" for name, value in limits.items() if value]

    lines = given.results.read_text().splitlines() if given.results.exists() else []
    results = [*map(json.loads, lines)]
    for group, build, baseline in gates:
        asked = {"group": group, "build": str(build), "baseline": str(baseline)}
        if not any(asked.items() <= each.items() for each in results):
            print(f"Gating {build} against {baseline}.", file=sys.stderr)
            out = given.results.with_suffix(".out") / f"{build.name}-{len(results)}"
            results.append(asked | gate(asked["build"], asked["baseline"], out, options))
            storage.write_file(given.results, "".join(f"{json.dumps(r)}\n" for r in results))
    for group in (*halves, "commits"):
        if chosen := [each for each in results if each["group"] == group]:
            print(f"\n## {group.title()}\n")
            (show_commits if group == "commits" else show_fixes)(chosen)


def folder(text: str) -> Path:
    """The one whose name tells a build from the others, which `build` does not."""
    path = Path(os.path.abspath(text))  # noqa: PTH100 - a link may be what has the name
    return path.parent if path.name == "build" else path


def half_of(build: Path) -> str:
    """By the commit alone, so that neither its result nor the other fixes have a say."""
    commit = re.split(r"[-_.]", build.name)[-1][:7]
    return HALVES[commit not in ALWAYS_TUNING and hashlib.sha256(commit.encode()).digest()[0] % 2]


def gate(build: str, baseline: str, out: Path, options: Sequence[str]) -> Result:
    # What a gate that was broken off has found would give this one a head start.
    storage.remove_folder(out)
    out.mkdir(parents=True)
    command = [sys.executable, "-m", "ttfuzz", "gate", "--compiler", build, "--baseline", baseline]
    adopt_orphans()
    cpu, began = waited_seconds(), time.monotonic()
    with (out / "output.txt").open("w") as log:
        # In that folder, where no ttfuzz.toml changes the defaults.
        done = subprocess.run([*command, "--out=.", *options], cwd=out, stdout=log, stderr=log)
    seconds = time.monotonic() - began
    wait_for_all()
    result = {
        "options": options,
        "status": done.returncode,
        "seconds": round(seconds, 1),
        "cpu_seconds": round(waited_seconds() - cpu, 1),
        "out": str(out),
    }
    if (run := OutputFolder(out).run()) is None:
        return result | {"problems": (out / "output.txt").read_text().splitlines()[-1:]}
    measures = (run.summary().get("costs") or {}).get("measures", {})
    # A function whose last call was taken out is truly gone from the build, though not edited.
    changed = run.change.functions if run.change else []
    result |= {
        "seed": run.seed,
        "programs": run.cases + run.replayed,
        "first_failure": run.first_failure,
        "problems": run.problems,
        "changed": [each.name for each in changed if each.how != "removed"],
        "outputs_changed": run.outputs and run.outputs.changed,
        "costs": {
            f"{name} {way}": round(measure[way]["ratio"], 2)
            for name, measure in measures.items()
            for way in ("worse", "better")
            if measure[way]
        },
    }
    if run.new_findings:
        finding = OutputFolder(out).finding(run.new_findings[0].id)
        said = {"verdict", "symptom", "detail", "on_baseline", "lets_through"}
        result |= finding.model_dump(mode="json", include=said) | {
            "title": finding.title,
            "pass": finding.explanation.first_bad_pass,
            "passes_in_doubt": finding.explanation.passes_in_doubt,
            "suspects": finding.explanation.suspects[:SUSPECTS_NAMED],
        }
    return result


def expected_of(result: Result) -> dict[str, list[str]]:
    path = Path(f"{result['build']}.expected.toml")
    return tomllib.loads(path.read_text()) if path.exists() else {}


def has_own_symptom(result: Result) -> bool | None:
    """None if it was caught, and nothing says by what it should be."""
    if result["status"] != 1 or result.get("lets_through"):
        return False
    said = "{verdict}: {title} {symptom} {detail}".format_map(result)
    patterns = expected_of(result).get("symptoms")
    return any(re.search(pattern, said) for pattern in patterns) if patterns else None


def wrong_names(result: Result) -> list[str] | None:
    """Of the pass, the first lead and the changed functions. None if no name is expected."""
    passes, functions = map(expected_of(result).get, ("passes", "functions"))
    named = [result["pass"]] if result.get("pass") else result.get("passes_in_doubt")
    passes = [FRONT_END, RUNNER] if passes == ["none"] else passes
    wrong = [*named] if named and passes and {*named}.isdisjoint(passes) else []
    if functions:
        listed = dict.fromkeys([*result.get("suspects", ())[:1], *result.get("changed", ())])
        pattern = rf"(?<!\w)(?:{'|'.join(map(re.escape, functions))})(?!\w)"
        wrong += [name for name in listed if not re.search(pattern, name)]
    return wrong if passes or functions else None


def show_fixes(results: Sequence[Result]) -> None:
    own, wrong = [*map(has_own_symptom, results)], [*map(wrong_names, results)]
    words = {True: "yes", False: "no", None: "?"}
    more = (
        [r.get("first_failure"), words[o], r.get("pass"), "?" if w is None else ", ".join(w)]
        for r, o, w in zip(results, own, wrong, strict=True)
    )
    show(results, ["First failure", "Own symptom", "Pass", "Wrong names"], more)
    caught = [each for each in results if each["status"] == 1]
    print(f"Caught: {len(caught)} of {len(results)} ({len(caught) / len(results):.0%}).")
    share = own.count(True) / len(own)
    print(f"By their own symptom: {own.count(True)} ({share:.0%}); not known: {own.count(None)}.")
    print(f"With a wrong name: {sum(map(bool, wrong))}; not known: {wrong.count(None)}.")
    if caught:
        wall, cpu = (median(each[key] for each in caught) for key in ("seconds", "cpu_seconds"))
        print(f"Median of those caught: {wall:.0f} s, and {cpu:.0f} s of CPU.")


def show_commits(results: Sequence[Result]) -> None:
    more = ([r.get("programs"), r.get("outputs_changed")] for r in results)
    show(results, ["Programs", "Other output"], more)
    statuses = [each["status"] for each in results]
    green, red = statuses.count(0), statuses.count(1)
    print(f"Of {len(results)}: {green} green, {red} red, {len(results) - green - red} no answer.")


def show(results: Sequence[Result], headings: list[str], more: Iterable[list[object]]) -> None:
    rows = [["Build", "Exit", "Seconds", "CPU", *headings, "Changed", "Costs", "Answer"]]
    rows.append(["---"] * len(rows[0]))
    for each, cells in zip(results, more, strict=True):
        costs = ", ".join(f"{name} {ratio}" for name, ratio in each.get("costs", {}).items())
        answer = f"{each['verdict']}: {each['title']}" if "title" in each else ""
        start = [Path(each["build"]).name, each["status"], each["seconds"], each["cpu_seconds"]]
        end = [len(each.get("changed", ())), costs, answer or " ".join(each["problems"])[:120]]
        rows.append([*start, *cells, *end])
    for row in rows:
        print("|", " | ".join("" if c is None else str(c).replace("|", r"\|") for c in row), "|")
    print()


if __name__ == "__main__":
    main()
