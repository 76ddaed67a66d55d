"""Output folders for as many nights as a benchmark wants, made from those of one real run."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from pathlib import Path

from ttfuzz.harness.records.output_folder import OutputFolder, read_finding
from ttfuzz.harness.records.runs import KnownState, Run
from ttfuzz.harness.support.storage import short_hash

FIRST_NIGHT = datetime(2026, 1, 1, 2, 17, tzinfo=UTC)
SHARDS = 2
# A bug is fixed after so many nights, but for one in five, which stays.
LIFETIME, LASTING_ONE_IN = 10, 5


def write(folder: Path, real: Path, findings: Sequence[Path], nights: int) -> None:
    run = Run.model_validate(json.loads((real / "run.json").read_text()))
    models, earlier = [*map(read_finding, findings)], list[KnownState]()
    for night in range(nights):
        model, name = models[night % len(models)], short_hash(night)
        own = {"id": name, "trigger": (f"feature-{night}",), "source": f"{model.source}# {night}\n"}
        finding = model.model_copy(update=own | {"reduction": "complete", "known_as": ""})
        for age, entry in enumerate(reversed(earlier), 1):
            if age == LIFETIME and (night - age) % LASTING_ONE_IN:
                entry.state = "fixed"
        for shard in range(1, SHARDS + 1):
            output = OutputFolder(folder / f"{night:03}/{shard}")
            output.save(finding)
            now = {"started": FIRST_NIGHT + timedelta(days=night), "commit": name * 4}
            now |= {"seed": night, "shard": (shard, SHARDS), "known": [*run.known, *earlier]}
            output.save_run(run.model_copy(update=now | {"findings": [output.line(finding)]}))
            (output.folder / "coverage.json").hardlink_to(real / "coverage.json")
        said = {"title": finding.title, "verdict": finding.verdict, "reproducer": ""}
        earlier.append(KnownState(id=name, state="live", **said))
