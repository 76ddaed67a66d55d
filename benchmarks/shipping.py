"""Writes the file of a shipped corpus."""

import lzma
from collections.abc import Iterable, Sequence
from pathlib import Path

import numpy as np

from ttfuzz.harness.records.corpus import Entry
from ttfuzz.harness.records.shipped import File, Program


def save(path: Path, entries: Sequence[Entry], despite: Iterable[str]) -> None:
    sites = np.unique(np.concatenate([entry.reach for entry in entries]))
    programs = [
        Program(
            source=entry.source,
            features=sorted(entry.features),
            reached=np.packbits(np.isin(sites, entry.reach)).tobytes().hex(),
        )
        for entry in entries
    ]
    file = File(despite=sorted(despite), sites=sites.tolist(), programs=programs)
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(lzma.compress(file.model_dump_json().encode()))
