"""Adding output folders to a history. To add the same ones again changes nothing."""

from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.records import coverage, known_bugs
from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.history.identity import HoldsTrigger, Identifier
from ttfuzz.harness.records.history.nights import Night, Shard
from ttfuzz.harness.records.history.store import Functions, History, Unreached
from ttfuzz.harness.records.output_folder import OutputFolder, read_finding
from ttfuzz.harness.records.runs import Run


@dataclass
class _Arrival:
    night: Night
    folders: list[Path]


def add(
    history: History,
    folders: Sequence[Path],
    known: Path | None,
    date: datetime | None,
    holds: HoldsTrigger,
) -> None:
    """What cannot be read is left out here, and named by the report."""
    targets, singles = set[str](), []
    for folder in folders:
        with suppress(SetupError):
            if run := OutputFolder(folder).run():
                targets.add(run.target)
                singles.append(_Arrival(_night_of(run, folder), [folder]))
    if len(targets) > 1:
        raise SetupError(f"A history is of one target, and these are {', '.join(sorted(targets))}.")
    if not targets:
        return
    history.require_target(target := targets.pop())
    identifier = Identifier(history, known_bugs.load(target, known), holds)
    history.begin(target)
    functions = history.functions()
    for arrival in _by_night(singles):
        night = _joined(history, arrival.night, date)
        findings, repeats = list[Finding](), dict[str, str]()
        for folder in arrival.folders:
            run = OutputFolder(folder).run()
            assert run
            identifier.note_reruns(night, run)
            findings += _findings_of(run, folder)
            repeats |= {entry.id: entry.same_as for entry in run.known if entry.same_as}
        identifier.note_findings(night, findings, repeats)
        _note_coverage(night, arrival.folders, functions)
        history.save_night(night)
    if functions.measured:
        history.save_functions(functions)


def _night_of(run: Run, folder: Path) -> Night:
    shard = Shard.of(run, (folder / "run.json").stat().st_mtime)
    return Night(
        id=shard.key,
        started=shard.started,
        compiler_version=run.compiler_version,
        commit=run.commit,
        shards=[shard],
    )


def _by_night(singles: Sequence[_Arrival]) -> list[_Arrival]:
    """They are one night, but for other compilers, other days, and a shard that comes twice."""
    arrivals: list[_Arrival] = []
    for single in sorted(singles, key=lambda each: each.night.started):
        (shard,) = single.night.shards
        fitting = [
            each
            for each in arrivals
            if each.night.is_beside(single.night) and not any(map(shard.repeats, each.night.shards))
        ]
        fitting.sort(key=lambda each: each.night.shards[0].seed != shard.seed)
        if fitting:
            fitting[0].night.absorb(single.night)
            fitting[0].folders += single.folders
        else:
            arrivals.append(single)
    return arrivals


def _joined(history: History, new: Night, date: datetime | None) -> Night:
    """The stored night that has one of its runs, or that lacks just those. Else it is its own."""
    nights, keys = history.nights, {shard.key for shard in new.shards}
    new.started = date or new.started
    home = next((each for each in nights if any(s.key in keys for s in each.shards)), None)
    if not home and (near := [each for each in nights if each.is_beside(new)]):
        home = near[-1] if {shard.part for shard in new.shards} <= near[-1].gaps else None
    if home:
        home.absorb(new)
        home.started = date or home.started
        return home
    return new.model_copy(update={"id": f"{new.started:%Y-%m-%d}-{new.id}", "number": len(nights)})


def _findings_of(run: Run, folder: Path) -> Iterator[Finding]:
    """A folder may also hold those of other compilers. A killed run had no time to list all."""
    listed = {line.id for line in run.findings}
    for path in sorted(folder.glob("findings/[!.]*/finding.json")):
        with suppress(SetupError):
            finding = read_finding(path.parent)
            tested = finding.target, finding.compiler_version, finding.build
            is_late = not run.finished and tested == (run.target, run.compiler_version, run.build)
            # A loss of cost is one against a baseline, which a history does not have.
            if (finding.id in listed or is_late) and not finding.loss:
                yield finding


def _note_coverage(night: Night, folders: Sequence[Path], functions: Functions) -> None:
    """Builds of one commit on two machines may differ, and then only the fuller one counts."""
    by_build: dict[str, list[coverage.Coverage]] = {}
    for folder in folders:
        with suppress(SetupError):
            measured = coverage.load(folder)
            by_build.setdefault(measured.build, []).append(measured)
    for measured in map(coverage.union, by_build.values()):
        reached, sites, of_function = Counter[str](), Counter[str](), Counter[tuple[str, str]]()
        ever = set(functions.reached)
        for each in measured.functions:
            reached[each.kind] += len(each.reached)
            sites[each.kind] += (size := len(each.reached) + len(each.missed))
            of_function[each.file, each.name] += size
            if each.reached:
                ever.add(f"{each.file}:{each.name}")
        night.cover({kind: (reached[kind], sites[kind]) for kind in sites})
        if of_function and (functions.measured or night.started) <= night.started:
            functions.measured = night.started
        else:
            of_function = Counter({(f.file, f.name): f.sites for f in functions.unreached})
        functions.reached = sorted(ever)
        functions.unreached = [
            Unreached(file=file, name=name, sites=size)
            for (file, name), size in of_function.most_common()
            if f"{file}:{name}" not in ever
        ]
