"""What the start of a run has learnt of one build: what it lacks, and which known bugs it has.

It is only ever a saving, so an entry that cannot be read or written is one that is not there.
"""

import contextlib
import os

from pydantic import BaseModel

from ttfuzz.harness.records.baseline_cache import own_build
from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains import variables
from ttfuzz.harness.toolchains.environments import cache_folder
from ttfuzz.oracles.verdict import Judgement

_KEPT = 64


class Learnt(BaseModel):
    missing: frozenset[str]
    # One for each known reproducer; None where it needs a missing feature.
    judgements: tuple[Judgement | None, ...]


class SurveyCache:
    def __init__(self, *identity: object) -> None:
        """`identity` is the build, the reproducers, and each setting that can change a verdict."""
        name = storage.short_hash(identity, variables.ambient(os.environ), own_build())
        self._path = cache_folder() / "surveys" / f"{name}.json"

    def get(self) -> Learnt | None:
        try:
            return Learnt.model_validate_json(self._path.read_bytes())
        except (OSError, ValueError):
            return None

    def put(self, learnt: Learnt) -> None:
        with contextlib.suppress(OSError, ValueError):
            storage.write_file(self._path, learnt.model_dump_json())
            by_age = sorted(self._path.parent.iterdir(), key=lambda path: -path.stat().st_mtime)
            for path in by_age[_KEPT:]:
                path.unlink()
