"""The report folder: one static HTML page with no scripts or requests, and the merged findings."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records import issue
from ttfuzz.harness.records.history.store import MARKER
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.reports import exhaustion, templating
from ttfuzz.harness.reports.merged import Merged
from ttfuzz.harness.support import storage
from ttfuzz.harness.support.phrases import first_few


def require_free(out: Path) -> None:
    is_report = (out / "report.json").exists()
    if (out / "run.json").exists() or (any(out.glob("findings/*/finding.json")) and not is_report):
        raise SetupError(f"{out} holds results of its own. Give the report another --out.")
    if (out / MARKER).exists():
        raise SetupError(f"{out} holds a history. Give the report another --out.")


def write(merged: Merged, out: Path, name: str, more: Mapping[str, object]) -> dict[str, object]:
    """Gives what report.json has besides the runs, which includes `more`."""
    output = OutputFolder(out)
    with storage.writing(out / "report.json") as file:
        # One run at a time, before what is known only after them all.
        file.write('{\n  "version": 1,\n  "runs": [')
        for position, run in enumerate(merged.read()):
            file.write(f"{',' * bool(position)}\n    {json.dumps(run.summary())}")
        rest = {
            "status": merged.status,
            "problems": merged.problems,
            "exhaustion": list(exhaustion.of_shards(merged.runs)),
            "findings": [output.line(finding).model_dump() for finding in merged.findings],
            **more,
        }
        file.write(f"\n  ],{json.dumps(rest, indent=2).removeprefix('{')}\n")
    for finding in merged.findings:
        output.save(finding)
    current = {finding.id for finding in merged.findings}
    for finding in output.findings():
        if finding.id not in current:
            output.retire(finding)
    storage.write_file(out / name, render(merged))
    return rest


def render(merged: Merged) -> str:
    times = sorted(f.found_after for f in merged.findings if f.reduction != "none")
    return templating.render(
        "report.html",
        tested=_tested(merged.runs),
        **vars(merged),
        statements=list(exhaustion.of_shards(merged.runs)),
        cases=sum(run.cases for run in merged.runs),
        compared=sum(run.compared for run in merged.runs),
        never_emitted=sorted(merged.all_emitted - merged.emitted),
        times=times,
        span=max([1.0, *times, *(run.seconds for run in merged.runs)]),
    )


def _tested(runs: Sequence[Run]) -> str:
    compilers = [*dict.fromkeys(map(issue.compiler_of, runs))]
    days = sorted({f"{run.started:%Y-%m-%d}" for run in runs if run.started})
    when = " to ".join(dict.fromkeys(days[:1] + days[-1:]))
    return ": ".join(filter(None, [when, first_few(compilers, 3)]))
