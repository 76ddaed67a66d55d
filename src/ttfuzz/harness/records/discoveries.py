"""Passing cases that may have shown something new, logged so that a resumed run learns the same."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Literal

from pydantic import BaseModel

from ttfuzz.harness.records import reach
from ttfuzz.harness.records.corpus import Entry


class Discovery(BaseModel):
    version: Literal[1] = 1
    number: int
    source: str
    features: frozenset[str]
    is_compared: bool
    emitted: frozenset[str]
    # Those that it reached of the sites that were new when it was sent out.
    sites: frozenset[int]
    # All that it reaches, if that was measured.
    reached: str = ""

    def entry(self, seed: int) -> Entry:
        sites = reach.reach_of(self.sites.union(reach.from_text(self.reached).tolist()))
        return Entry(self.source, self.emitted, self.features, sites, is_measured=True, seed=seed)


class DiscoveryLog:
    def __init__(self, folder: Path) -> None:
        self._path = folder / "discoveries.jsonl"

    def __iter__(self) -> Iterator[Discovery]:
        with contextlib.suppress(FileNotFoundError), self._path.open("rb") as lines:
            for line in lines:
                # A run that was killed may have left half a line, of a case that it never counted.
                with contextlib.suppress(ValueError):
                    yield Discovery.model_validate_json(line)

    def append(self, discovery: Discovery) -> None:
        with self._path.open("a", encoding="utf-8") as file:
            file.write(f"\n{discovery.model_dump_json()}")

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
