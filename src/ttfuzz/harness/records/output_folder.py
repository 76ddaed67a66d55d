"""The output folder. Whenever a run dies, what is in it is whole and the run can go on from it.

run.json        the last run's record
programs.bin    a version, then eight bytes of hash for each of that run's programs
findings/ID/    reproducer, issue.md, regression test, finding.json
pending/        failures that wait for triage
retired/ID/     earlier findings that now pass or are known
warnings/       a program for each warning that the baseline's output lacks
"""

import hashlib
import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

import filelock
import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.records.findings import Finding
from ttfuzz.harness.records.issue import issue_text
from ttfuzz.harness.records.runs import FindingLine, Run
from ttfuzz.harness.support import storage
from ttfuzz.harness.support.errors import SetupError

_PROGRAMS_HEADER = b"ttfuzz1\n"
_HASH_BYTES = 8


def save_finding(folder: Path, finding: Finding, extras: Mapping[str, str] | None = None) -> None:
    files = {finding.reproducer_name: finding.source, **(extras or {})}
    if finding.twin:
        files[f"twin{finding.suffix}"] = finding.twin.source
    if test := finding.explanation.regression_test:
        files[Path(f"regression{finding.explanation.regression_test_suffix}").name] = test
    if test := finding.explanation.pass_test:
        files["regression.mlir"] = test
    files["issue.md"] = issue_text(finding)
    files["finding.json"] = storage.to_json(finding, indent=2) + "\n"
    storage.write_folder(folder, files)


def read_finding(folder: Path) -> Finding:
    return storage.read_json(folder / "finding.json", Finding)


class OutputFolder:
    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._programs = folder / "programs.bin"

    @contextmanager
    def locked(self) -> Iterator[None]:
        self.folder.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.folder / ".lock", timeout=0)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise SetupError(
                f"Another run is writing to {self.folder}. Give this one its own --out."
            ) from None
        try:
            storage.sweep(self.folder)
            yield
        finally:
            lock.release()

    def run(self) -> Run | None:
        path = self.folder / "run.json"
        return storage.read_json(path, Run) if path.exists() else None

    def save_run(self, run: Run) -> None:
        storage.write_file(self.folder / "run.json", storage.to_json(run) + "\n")

    def findings(self) -> list[Finding]:
        paths = sorted(self.folder.glob("findings/[!.]*/finding.json"))
        return [read_finding(path.parent) for path in paths]

    def folder_of(self, finding: Finding) -> Path:
        return self.folder / "findings" / finding.id

    def reproducer_of(self, finding: Finding) -> Path:
        return self.folder_of(finding) / finding.reproducer_name

    def save(self, finding: Finding, extras: Mapping[str, str] | None = None) -> None:
        save_finding(self.folder_of(finding), finding, extras)

    def remove(self, finding: Finding) -> None:
        storage.remove_folder(self.folder_of(finding))

    def retire(self, finding: Finding) -> None:
        destination = self.folder / "retired" / finding.id
        destination.parent.mkdir(exist_ok=True)
        storage.remove_folder(destination)
        self.folder_of(finding).rename(destination)

    def line(self, finding: Finding) -> FindingLine:
        return FindingLine(
            id=finding.id,
            verdict=finding.verdict,
            title=finding.title,
            known=bool(finding.known_as),
            reproducer=str(self.reproducer_of(finding).absolute()),
            hits=finding.hits,
            reduction=finding.reduction,
            repeated=finding.repeated if finding.is_flaky else None,
        )

    def save_warning(self, name: str, source: str) -> Path:
        storage.write_file(self.folder / "warnings" / name, source)
        return self.folder / "warnings" / name

    def forget_warnings(self) -> None:
        storage.remove_folder(self.folder / "warnings")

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
