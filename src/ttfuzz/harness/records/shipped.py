"""The corpus that comes with ttfuzz: generated programs, in one compressed file for each target.

benchmarks/shipped_corpus.py makes it.
"""

import lzma
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

import numpy as np
from pydantic import BaseModel

from ttfuzz.harness.records.corpus import Entry, Shelved, Stock
from ttfuzz.harness.records.reach import Reach, reach_of


class Program(BaseModel):
    source: str
    features: list[str]
    # In hexadecimal, a bit for each of the file's sites.
    reached: str

    def entry(self, sites: Reach) -> Entry:
        bits = np.unpackbits(np.frombuffer(bytes.fromhex(self.reached), np.uint8))
        reach = sites[bits[: len(sites)].view(bool)]
        return Entry(self.source, features=frozenset(self.features), reach=reach)


class File(BaseModel):
    version: Literal[1] = 1
    despite: list[str]
    sites: list[int]
    programs: list[Program]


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
    file = File.model_validate_json(lzma.decompress(path.read_bytes()))
    sites = reach_of(file.sites)
    programs: list[Shelved] = [partial(program.entry, sites) for program in file.programs]
    return Shipped(programs, sites, despite=frozenset(file.despite))
