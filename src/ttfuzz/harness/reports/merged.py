"""Several output folders as one: their runs, a finding for each cause, and what is missing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import reduce
from pathlib import Path

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records.findings import Finding, absorb, by_cause
from ttfuzz.harness.records.history.store import MARKER
from ttfuzz.harness.records.output_folder import OutputFolder, read_finding
from ttfuzz.harness.records.runs import KnownState, Run
from ttfuzz.harness.reports import ci, shards, summary
from ttfuzz.harness.support.phrases import counted

# Any of these shows that a run began in a folder.
_TRACES = ("run.json", "findings", "programs.bin", "pending", "junit.xml", ".lock")
# What is kept of a run: what it tested, and how that ended.
_OUTLINE = (
    *("command", "target", "compiler", "compiler_version", "build", "passes", "baseline"),
    *("backend", "arch", "chips", "seed", "shard", "started", "commit"),
    *("finished", "seconds", "cases", "compared", "exhaustion", "problems"),
)


class Merged:
    """It keeps little of each folder, since there may be a year of them."""

    def __init__(self, folders: Sequence[Path]) -> None:
        inside = {folder: outputs_in(folder) for folder in folders}
        # Why the report is not the whole answer.
        self.problems = [
            f"{each} holds no output of ttfuzz." for each in inside if not inside[each]
        ]
        if not any(inside.values()):
            raise SetupError(*self.problems)
        self._folders = {f.resolve(): f for each in inside.values() for f in each}
        # In outline, and the sentences on each.
        self.runs: list[Run] = []
        self.statistics: list[list[str]] = []
        # The best for each cause, with the hits and the first sighting of them all.
        self.findings: list[Finding] = []
        # Over all runs.
        self.features, self.known_hits = Counter[str](), Counter[str]()
        self.known: dict[str, KnownState] = {}
        self.emitted, self.all_emitted = set[str](), set[str]()

    @property
    def folders(self) -> list[Path]:
        return [*self._folders.values()]

    @property
    def status(self) -> int:
        return 2 if self.problems else 0

    def outcome(self) -> str:
        return f"{counted(len(self.findings), 'finding')} from {counted(len(self.runs), 'run')}"

    def read(self) -> Iterator[Run]:
        """Gives each run whole as it is added up. After the last, all is complete."""
        places, found = [], list[tuple[Finding, Path]]()
        for place, folder in self._folders.items():
            run = None
            with self._noting_errors():
                run = OutputFolder(folder).run()
                self.problems += (f"{folder}: {cause}" for cause in _why_no_answer(folder, run))
            for path in sorted(folder.glob("findings/[!.]*/finding.json")):
                with self._noting_errors():
                    found.append((read_finding(path.parent).outline(), path.parent))
            if run:
                places.append(place)
                self._add(run)
                yield run
        folder_of = {id(outline): folder for outline, folder in found}
        for best, *repeats in by_cause(outline for outline, _ in found):
            with self._noting_errors():
                self.findings.append(reduce(absorb, repeats, read_finding(folder_of[id(best)])))
        self.findings.sort(key=lambda finding: (finding.precedence, finding.found_after))
        self.problems += shards.missing(dict(zip(places, self.runs, strict=True)))

    def _add(self, run: Run) -> None:
        self.features.update({name: run.features[name] for name in run.reachable_features})
        self.known_hits.update({entry.id: entry.hits for entry in run.known})
        self.known |= {e.id: e for e in run.known if e.hits or e.state == "fixed"}
        self.emitted |= run.emitted
        self.all_emitted.update(run.all_emitted)
        self.statistics.append([*summary.statistics(run)])
        outline = {name: getattr(run, name) for name in _OUTLINE}
        self.runs.append(Run(**outline, findings=run.new_findings))

    @contextmanager
    def _noting_errors(self) -> Iterator[None]:
        try:
            yield
        except SetupError as error:
            self.problems.append(error.args[0])


def outputs_in(folder: Path) -> list[Path]:
    """It is an output folder, or has some directly inside it, as shards do."""

    def is_output(candidate: Path) -> bool:
        return any((candidate / name).exists() for name in _TRACES)

    inner = [each for each in sorted(folder.glob("*/")) if not (each / "report.json").exists()]
    outputs = [e for e in (folder, *inner) if is_output(e) and not (e / MARKER).exists()]
    if outputs and not is_output(folder):
        # That is all that a shard leaves which was killed at once.
        outputs += [each for each in inner if each.is_dir() and not any(each.iterdir())]
    return outputs


def _why_no_answer(folder: Path, run: Run | None) -> Iterator[str]:
    error = ci.error_in_junit(folder / "junit.xml")
    if error and error != ci.UNENDED:
        yield f"The last run here could not start: {error}"
    elif run is None:
        yield "There is no run.json, so no run is known to have finished here."
    elif not run.finished:
        yield f"The run did not finish: it was killed or interrupted after {run.cases:,} cases."
    elif error:
        yield error
    elif run.status == 2:
        yield from (f"The run had no answer. {problem}" for problem in run.problems)
