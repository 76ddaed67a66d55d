"""Several output folders as one: their runs, and one finding for each cause among them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ttfuzz.harness.records import findings
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.output_folder import OutputFolder
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.support.errors import SetupError


@dataclass(frozen=True)
class Merged:
    runs: list[Run]
    findings: list[Finding]


def collect(folders: Sequence[Path]) -> Merged:
    """Each folder is an output folder, or has some directly inside it, as shards do."""
    outputs: dict[Path, OutputFolder] = {}
    for folder in folders:
        inside = [
            candidate
            for candidate in (folder, *sorted(folder.glob("*/")))
            if (candidate / "run.json").exists() or (candidate / "findings").is_dir()
        ]
        if not inside:
            raise SetupError(f"{folder} holds no output of ttfuzz.")
        outputs |= {candidate.resolve(): OutputFolder(candidate) for candidate in inside}
    runs = [run for output in outputs.values() if (run := output.run())]
    return Merged(runs, findings.merge(f for output in outputs.values() for f in output.findings()))
