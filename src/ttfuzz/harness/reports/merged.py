"""Several output folders as one: their runs, a finding for each cause, and what is missing."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records import findings
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.output_folder import OutputFolder, read_finding
from ttfuzz.harness.records.runs import Run
from ttfuzz.harness.reports import ci, shards

# Any of these shows that a run began in a folder.
_TRACES = ("run.json", "findings", "programs.bin", "pending", "junit.xml", ".lock")


@dataclass(frozen=True)
class Merged:
    runs: list[Run]
    findings: list[Finding]
    # Why the report is not the whole answer.
    problems: list[str]

    @property
    def status(self) -> int:
        return 2 if self.problems else 0


def collect(folders: Sequence[Path]) -> Merged:
    """Each folder is an output folder, or has some directly inside it, as shards do."""
    inside = {folder: _outputs_in(folder) for folder in folders}
    problems = [f"{folder} holds no output of ttfuzz." for folder in inside if not inside[folder]]
    if not any(inside.values()):
        raise SetupError(*problems)
    runs: dict[Path, Run] = {}
    found: list[Finding] = []
    for place, folder in {f.resolve(): f for each in inside.values() for f in each}.items():
        try:
            if run := OutputFolder(folder).run():
                runs[place] = run
            problems += (f"{folder}: {cause}" for cause in _why_no_answer(folder, run))
        except SetupError as error:
            problems.append(error.args[0])
        for path in sorted(folder.glob("findings/[!.]*/finding.json")):
            try:
                found.append(read_finding(path.parent))
            except SetupError as error:
                problems.append(error.args[0])
    return Merged([*runs.values()], findings.merge(found), [*problems, *shards.missing(runs)])


def _outputs_in(folder: Path) -> list[Path]:
    def is_output(candidate: Path) -> bool:
        return any((candidate / name).exists() for name in _TRACES)

    inner = [each for each in sorted(folder.glob("*/")) if not (each / "report.json").exists()]
    outputs = [*filter(is_output, (folder, *inner))]
    if outputs and not is_output(folder):
        # That is all that a shard leaves which was killed at once.
        outputs += [each for each in inner if each.is_dir() and not any(each.iterdir())]
    return outputs


def _why_no_answer(folder: Path, run: Run | None) -> Iterator[str]:
    if error := ci.error_in_junit(folder / "junit.xml"):
        yield f"The last run here could not start: {error}"
    elif run is None:
        yield "There is no run.json, so no run is known to have finished here."
    elif not run.finished:
        yield f"The run did not finish: it was killed or interrupted after {run.cases:,} cases."
    elif run.status == 2:
        yield from (f"The run had no answer. {problem}" for problem in run.problems)
