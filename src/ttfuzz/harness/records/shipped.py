"""The corpus that comes with ttfuzz: generated programs, in one compressed file for each target."""

import lzma
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from ttfuzz.harness.records.corpus import Entry, Shelved, Stock
from ttfuzz.harness.records.reach import Reach, reach_of


class _Program(BaseModel):
    source: str
    features: list[str]
    # In hexadecimal, a bit for each of the file's sites.
    reached: str

    def entry(self, sites: Reach) -> Entry:
        bits = np.unpackbits(np.frombuffer(bytes.fromhex(self.reached), np.uint8))
        reach = sites[bits[: len(sites)].view(bool)]
        return Entry(self.source, features=frozenset(self.features), reach=reach)


class _File(BaseModel):
    version: Literal[1] = 1
    despite: list[str]
    sites: list[int]
    programs: list[_Program]


@dataclass(frozen=True)
class Shipped(Stock):
    """The most useful come first."""

    # The known bugs of the compiler that passed them all. Their triggers need not be avoided.
    despite: frozenset[str] = frozenset()


def path_for(target: str) -> Path:
    return Path(__file__).with_name("shipped_corpora") / f"{target}.json.xz"


def load(path: Path) -> Shipped:
    if not path.exists():
        return Shipped()
    file = _File.model_validate_json(lzma.decompress(path.read_bytes()))
    sites = reach_of(file.sites)
    programs: list[Shelved] = [partial(program.entry, sites) for program in file.programs]
    return Shipped(programs, sites, despite=frozenset(file.despite))


def save(path: Path, entries: Sequence[Entry], despite: Iterable[str]) -> None:
    sites = np.unique(np.concatenate([entry.reach for entry in entries]))
    programs = [
        _Program(
            source=entry.source,
            features=sorted(entry.features),
            reached=np.packbits(np.isin(sites, entry.reach)).tobytes().hex(),
        )
        for entry in entries
    ]
    file = _File(despite=sorted(despite), sites=sites.tolist(), programs=programs)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(lzma.compress(file.model_dump_json().encode()))
