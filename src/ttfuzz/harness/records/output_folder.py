"""The output folder. Whenever a run dies, what is in it is whole and the run can go on from it.

run.json        the last run's record
programs.bin    a version, then eight bytes of hash for each of that run's programs
findings/ID/    reproducer, issue.md, regression test, finding.json
pending/        failures that wait for triage
retired/ID/     the folders of earlier findings, for as long as they pass or are known
warnings/       a program for each warning that the baseline's output lacks
costs/          the smallest program for each measure of cost that moved
"""

import hashlib
import os
import re
import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager
from itertools import count
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.records.findings import NAME, Finding
from ttfuzz.harness.records.issue import issue_text, on_baseline
from ttfuzz.harness.records.runs import FindingLine, Run
from ttfuzz.harness.support import storage
from ttfuzz.oracles.costs import Measure

_PROGRAMS_HEADER = b"ttfuzz1\n"
_HASH_BYTES = 8


def save_finding(folder: Path, finding: Finding, extras: Mapping[str, str] | None = None) -> None:
    """A file that is not as ttfuzz left it has been edited, and is set aside before it is lost."""
    files = _files_of(finding)
    before = _files_of(read_finding(folder)) if (folder / "finding.json").exists() else {}
    changed = {name for name in {*files, *before} if files.get(name) != before.get(name)}
    for path in (folder / name for name in changed - {"finding.json"}):
        text = path.read_bytes() if path.is_file() else b""
        ours = (
            each.get(path.name, "").encode(errors="backslashreplace") for each in (before, files)
        )
        if text and text not in ours:
            shutil.copy(path, path.with_stem(f"{path.stem}-edited-{storage.short_hash(text)}"))
    due = {n: text for n, text in files.items() if n in changed or not (folder / n).exists()}
    storage.write_folder(folder, {**(extras or {}), **due})
    for name in before.keys() - files.keys():
        (folder / name).unlink(missing_ok=True)


def _files_of(finding: Finding) -> dict[str, str]:
    files = {finding.reproducer_name: finding.source}
    if finding.twin:
        files[f"twin{finding.suffix}"] = finding.twin.source
    if test := finding.explanation.regression_test:
        files[Path(f"regression{finding.explanation.regression_test_suffix}").name] = test
    if test := finding.explanation.pass_test:
        files["regression.mlir"] = test
    files["issue.md"] = issue_text(finding)
    files["finding.json"] = storage.to_json(finding, indent=2) + "\n"
    return files


def _as_related(finding: Finding) -> dict[str, str]:
    stem, files = f"related-{storage.short_hash(finding.source)}", _files_of(finding)
    del files["finding.json"], files[finding.reproducer_name]
    others = {f"{stem}/{name}": text for name, text in files.items()}
    return {stem + finding.suffix: finding.source, **others}


def read_finding(folder: Path) -> Finding:
    return storage.read_json(folder / "finding.json", Finding)


def finding_of(reproducer: Path) -> Finding | None:
    """None if the file is in no finding's folder."""
    is_stored = reproducer.stem == "reproducer" and reproducer.with_name("finding.json").exists()
    return read_finding(reproducer.parent) if is_stored else None


def hash_seeds_of(path: Path) -> tuple[int, ...]:
    """Those under which a finding's reproducer failed: under others it may pass."""
    finding = finding_of(path)
    return finding.hash_seeds if finding else ()


def _as_named(folder: Path) -> Finding:
    """One whose folder a user has renamed, or copied, goes by that name."""
    return read_finding(folder).model_copy(update={"id": folder.name})


class OutputFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._programs = folder / "programs.bin"

    def locked(self) -> AbstractContextManager[None]:
        busy = f"Another run is writing to {self.folder}. Give this one its own --out."
        return storage.locked(self.folder, busy)

    def run(self) -> Run | None:
        path = self.folder / "run.json"
        return storage.read_json(path, Run) if path.exists() else None

    def save_run(self, run: Run) -> None:
        storage.write_file(self.folder / "run.json", storage.to_json(run) + "\n")

    def findings(self) -> list[Finding]:
        return self._read_all("findings")

    def retired(self) -> list[Finding]:
        return self._read_all("retired")

    def _read_all(self, place: str) -> list[Finding]:
        paths = sorted(self.folder.glob(f"{place}/[!.]*/finding.json"))
        return [_as_named(path.parent) for path in paths if re.match(NAME, path.parent.name)]

    def finding(self, name: str) -> Finding:
        return _as_named(self.folder / "findings" / name)

    def folder_of(self, finding: Finding) -> Path:
        return self.folder / "findings" / finding.id

    def reproducer_of(self, finding: Finding) -> Path:
        return self.folder_of(finding) / finding.reproducer_name

    def save(self, finding: Finding, extras: Mapping[str, str] | None = None) -> None:
        folder, retired = self.folder_of(finding), self.folder / "retired" / finding.id
        if retired.exists() and not folder.exists():
            folder.parent.mkdir(exist_ok=True)
            retired.rename(folder)
        save_finding(folder, finding, extras)

    def replace(self, old: Finding, new: Finding) -> None:
        """That they have one cause is a guess, and the old one may have been filed: it stays."""
        self.save(new, _as_related(old) if old.source != new.source else None)

    def offer(self, finding: Finding) -> Finding:
        """Save it, unless the finding that has its id is further reduced. Gives the better one."""
        places = (self.folder / place / finding.id for place in ("findings", "retired"))
        stored = next((read_finding(p) for p in places if (p / "finding.json").exists()), finding)
        if stored.progress > finding.progress:
            self.save(stored)
            return stored
        self.replace(stored, finding)
        return finding

    def retire(self, finding: Finding) -> Path:
        names = (finding.id + (f"-{turn}" if turn else "") for turn in count())
        places = (self.folder / "retired" / name for name in names)
        destination = next(place for place in places if not place.exists())
        destination.parent.mkdir(exist_ok=True)
        return self.folder_of(finding).rename(destination)

    def line(self, finding: Finding) -> FindingLine:
        return FindingLine(
            **finding.model_dump(include={"id", "verdict", "hits", "reduction"}),
            title=finding.title,
            fails_on=finding.fails_on,
            on_baseline=finding.on_baseline,
            lets_through=finding.lets_through,
            about_baseline=on_baseline(finding),
            known=bool(finding.known_as),
            reproducer=str(self.reproducer_of(finding).absolute()),
            repeated=finding.repeated if finding.is_flaky else None,
        )

    def save_warning(self, name: str, source: str) -> Path:
        storage.write_file(self.folder / "warnings" / name, source)
        return self.folder / "warnings" / name

    def forget_warnings(self) -> None:
        self._forget("warnings", "[0-9a-f]{10}")

    def save_cost_example(self, name: str, source: str) -> Path:
        storage.write_file(self.folder / "costs" / name, source)
        return self.folder / "costs" / name

    def forget_cost_examples(self) -> None:
        self._forget("costs", f"({'|'.join(Measure)})-(worse|better)")

    def _forget(self, place: str, stem: str) -> None:
        """Only the files that a run makes, since a user may have a folder of that name."""
        for path in self.folder.glob(f"{place}/*"):
            if re.fullmatch(stem, path.stem) and path.is_file():
                path.unlink()

    def forget_programs(self) -> None:
        self._programs.write_bytes(_PROGRAMS_HEADER)

    def note_programs(self, sources: Mapping[int, str]) -> None:
        """Each hash goes to its case's place, so the order of arrival does not matter."""
        descriptor = os.open(self._programs, os.O_WRONLY | os.O_CREAT, 0o666)
        try:
            for index, source in sources.items():
                digest = hashlib.sha256(source.encode()).digest()[:_HASH_BYTES]
                os.pwrite(descriptor, digest, len(_PROGRAMS_HEADER) + index * _HASH_BYTES)
        finally:
            os.close(descriptor)

    def program_hashes(self) -> NDArray[np.uint64]:
        if not self._programs.exists():
            return np.zeros(0, dtype=np.uint64)
        hashes = np.fromfile(self._programs, dtype=np.uint64, offset=len(_PROGRAMS_HEADER))
        return hashes.take(np.flatnonzero(hashes))
