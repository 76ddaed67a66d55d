"""A campaign's shard as a test. Its results travel in test reports, so no disk is shared."""

import json
import tempfile
from collections.abc import Callable
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ttfuzz.harness.engine.commands.campaign import run_campaign
from ttfuzz.harness.engine.events import Event, Found, Started, result_of
from ttfuzz.harness.engine.plan import Plan
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.support import storage


class _ShardResults(BaseModel):
    version: Literal[1] = 1
    shard: int
    findings: list[Finding]
    run: Run | None = None


def run_shard(
    settings: Settings,
    shard: tuple[int, int],
    seconds: float | None,
    count: int | None,
    seed: int | None,
    send: Callable[[str], None],
) -> Run:
    """Each finding is sent at once, so a worker that is killed later does not take it along."""
    with tempfile.TemporaryDirectory(prefix="ttfuzz-shard-") as folder:
        output = OutputFolder(Path(folder))
        settings = settings.overridden(out=output.folder, jobs=settings.jobs or 1)
        seconds = seconds or (None if count else settings.fuzz.time)

        def on_event(event: Event) -> None:
            if isinstance(event, Started):
                # Or an earlier run's record would vouch for a shard that is then killed.
                send(storage.to_json(_ShardResults(shard=shard[0], findings=[], run=event.run)))
            elif isinstance(event, Found):
                send(storage.to_json(_ShardResults(shard=shard[0], findings=output.findings())))

        run = result_of(run_campaign(Plan("fuzz", settings, seconds, count, seed, shard)), on_event)
        send(storage.to_json(_ShardResults(shard=shard[0], findings=output.findings(), run=run)))
        return run


def receive(text: str, out: Path) -> None:
    results = _ShardResults.model_validate(json.loads(text))
    output = OutputFolder(out / f"shard-{results.shard}")
    for finding in results.findings:
        output.save(finding)
    if results.run:
        known = [line for line in results.run.findings if line.known]
        results.run.findings = [*map(output.line, results.findings), *known]
        output.save_run(results.run)
