"""The report folder: one static HTML page with no scripts or requests, and the merged findings."""

import json
from pathlib import Path

import jinja2

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.escaping import visible
from ttfuzz.harness.records import issue
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.reports import exhaustion, summary
from ttfuzz.harness.reports.merged import Merged
from ttfuzz.harness.support import storage


def write(merged: Merged, out: Path) -> Path:
    output = OutputFolder(out)
    if (out / "run.json").exists() or (output.findings() and not (out / "report.json").exists()):
        raise SetupError(f"{out} holds results of its own. Give the report another --out.")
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
        }
        file.write(f"\n  ],{json.dumps(rest, indent=2).removeprefix('{')}\n")
    for finding in merged.findings:
        output.save(finding)
    current = {finding.id for finding in merged.findings}
    for finding in output.findings():
        if finding.id not in current:
            output.retire(finding)
    storage.write_file(out / "index.html", visible(render(merged)))
    return out / "index.html"


def render(merged: Merged) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("ttfuzz.harness.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    times = sorted(f.found_after for f in merged.findings if f.reduction != "none")
    return environment.get_template("report.html").render(
        **vars(merged),
        statements=list(exhaustion.of_shards(merged.runs)),
        cases=sum(run.cases for run in merged.runs),
        compared=sum(run.compared for run in merged.runs),
        never_emitted=sorted(merged.all_emitted - merged.emitted),
        times=times,
        span=max([1.0, *times, *(run.seconds for run in merged.runs)]),
        summary=summary,
        issue=issue,
    )
