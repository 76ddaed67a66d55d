"""Which of the compiler's sites a run reached, stored as `coverage.json`."""

from collections.abc import Collection, Iterable
from itertools import chain
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ttfuzz.harness.compilers.coverage.sites import Site, SiteMap, site_at
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.support import storage

FILE_NAME = "coverage.json"


class FunctionCoverage(BaseModel):
    key: int
    name: str
    kind: Literal["native", "python"]
    file: str
    start: int
    # The offsets of its sites from its start.
    reached: list[int]
    missed: list[int]

    @property
    def offsets(self) -> list[int]:
        return sorted([*self.reached, *self.missed])


class Coverage(BaseModel):
    version: Literal[1] = 1
    compiler: str
    # A digest of the compiler's content.
    build: str = ""
    gaps: list[str] = []
    functions: list[FunctionCoverage]

    def reached(self) -> set[Site]:
        return {site_at(f.key, offset) for f in self.functions for offset in f.reached}


def of(site_map: SiteMap, reached: Collection[Site], compiler: str, build: str = "") -> Coverage:
    reached = set(reached)
    functions = [
        FunctionCoverage(
            **{field: getattr(f, field) for field in ("key", "name", "kind", "file", "start")},
            reached=[at for at in f.offsets if site_at(f.key, at) in reached],
            missed=[at for at in f.offsets if site_at(f.key, at) not in reached],
        )
        for f in site_map.functions.values()
    ]
    return Coverage(compiler=compiler, build=build, gaps=list(site_map.gaps), functions=functions)


def save(folder: Path, coverage: Coverage) -> None:
    storage.write_file(folder / FILE_NAME, storage.to_json(coverage) + "\n")


def load(path: Path) -> Coverage:
    """From the file, or from the output folder that has it."""
    if path.is_dir() and not (path := path / FILE_NAME).exists():
        raise SetupError(f"{path.parent} has no {FILE_NAME}. Make that run with --coverage.")
    return storage.read_json(path, Coverage)


def union(runs: Iterable[Coverage]) -> Coverage:
    """What any of several runs of one build reached."""
    first = next(others := iter(runs))
    functions, gaps = dict[int, FunctionCoverage](), dict[str, None]()
    for run in chain([first], others):
        if run.build != first.build:
            raise SetupError(
                f"Runs of different builds cannot be added up: {first.compiler} ({first.build}) "
                f"and {run.compiler} ({run.build}). Set them side by side with --against."
            )
        gaps |= dict.fromkeys(run.gaps)
        for f in run.functions:
            if (before := functions.setdefault(f.key, f)).reached != f.reached:
                reached = {*before.reached, *f.reached}
                missed = [at for at in before.missed if at not in reached]
                functions[f.key] = f.model_copy(
                    update={"reached": sorted(reached), "missed": missed}
                )
    return first.model_copy(update={"functions": [*functions.values()], "gaps": [*gaps]})
