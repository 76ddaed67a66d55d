"""The morning's page, and one for each bug: static files that need no server."""

import base64
import hashlib
from collections import Counter
from pathlib import Path

from ttfuzz.harness.records import issue
from ttfuzz.harness.reports import templating
from ttfuzz.harness.reports.history.overview import Overview
from ttfuzz.harness.reports.history.plots import plots
from ttfuzz.harness.support import storage

_NIGHTS_SHOWN, _FUNCTIONS_SHOWN = 14, 25


def write(overview: Overview, out: Path, problems: list[str], runs_page: str) -> None:
    for each in overview.bugs:
        folder, finding = out / "bugs" / each.bug.id, each.write_up()
        files = {"index.html": templating.render("bug.html", standing=each, f=finding)}
        files |= {"issue.md": issue.issue_text(finding), finding.reproducer_name: finding.source}
        if finding.twin:
            files[f"twin{finding.suffix}"] = finding.twin.source
        storage.write_folder(folder, files)
    script = templating.source("search.js")
    unfixed = sorted(
        (b for b in overview.bugs if b.state != "fixed"), key=lambda b: b.first_seen.started
    )
    fixed = (each for each in overview.bugs if each.state == "fixed")
    page = templating.render(
        "morning.html",
        overview=overview,
        night=overview.nights[-1],
        problems=problems,
        unfixed=unfixed,
        passes=Counter(each.finding.first_bad_pass for each in unfixed).most_common(),
        fixed=sorted(fixed, key=lambda each: each.course.changes[-1][0].started, reverse=True),
        plots=[*plots(overview)],
        recent=overview.nights[: -_NIGHTS_SHOWN - 1 : -1],
        functions=overview.history.functions(),
        functions_shown=_FUNCTIONS_SHOWN,
        runs_page=runs_page,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )
    # Or GitHub Pages, given a branch, would take each issue.md for a template.
    storage.write_file(out / ".nojekyll", "")
    storage.write_file(out / "index.html", page)
