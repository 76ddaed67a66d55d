"""The report folder: one static HTML page with no scripts or requests, and the merged findings."""

import json
from collections import Counter
from pathlib import Path

import jinja2

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.escaping import visible
from ttfuzz.harness.records import issue
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.reports import exhaustion, summary
from ttfuzz.harness.reports.merged import Merged
from ttfuzz.harness.support import storage

_PAGE_STATES = {".": "free", "r": "reserved", "w": "written", "f": "full", "h": "held"}
_TIMELINE_EVENTS = 24


def write(merged: Merged, out: Path) -> Path:
    output = OutputFolder(out)
    if (out / "run.json").exists() or (output.findings() and not (out / "report.json").exists()):
        raise SetupError(f"{out} holds results of its own. Give the report another --out.")
    contents = {
        "version": 1,
        "status": merged.status,
        "problems": merged.problems,
        "runs": [run.summary() for run in merged.runs],
        "exhaustion": list(exhaustion.of_shards(merged.runs)),
        "findings": [output.line(finding).model_dump() for finding in merged.findings],
    }
    storage.write_file(out / "report.json", json.dumps(contents, indent=2) + "\n")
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
    features: Counter[str] = Counter()
    known_hits: Counter[str] = Counter()
    for run in merged.runs:
        features.update({name: run.features[name] for name in run.reachable_features})
        known_hits.update({entry.id: entry.hits for entry in run.known})
    emitted = {name for run in merged.runs for name in run.emitted}
    times = sorted(f.found_after for f in merged.findings if f.reduction != "none")
    known = {e.id: e for run in merged.runs for e in run.known if e.hits or e.state == "fixed"}
    return environment.get_template("report.html").render(
        runs=merged.runs,
        problems=merged.problems,
        statements=list(exhaustion.of_shards(merged.runs)),
        findings=merged.findings,
        known=known.values(),
        known_hits=known_hits,
        cases=sum(run.cases for run in merged.runs),
        compared=sum(run.compared for run in merged.runs),
        features=features.most_common(),
        never_emitted=sorted({n for run in merged.runs for n in run.all_emitted} - emitted),
        times=times,
        span=max([1.0, *times, *(run.seconds for run in merged.runs)]),
        page_states=_PAGE_STATES,
        timeline_events=_TIMELINE_EVENTS,
        summary=summary,
        issue=issue,
    )
