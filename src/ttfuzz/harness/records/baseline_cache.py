"""What a baseline made of each stored program, kept from gate to gate.

A record is found only by a run in which all that its verdict rests on is the same: the baseline's
build, the program's text, the headers that the output was built against, ttfuzz's own files and
the libraries that it computes with.
"""

from importlib import metadata

from pydantic import BaseModel

from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains.cache import Cache, own_files
from ttfuzz.oracles.verdict import Judgement

_BASELINES_KEPT = 16
_LIBRARIES = ("torch", "numpy")


class Record(BaseModel):
    # The program as it is compiled, which may be spelt otherwise than it is stored.
    source: str
    features: frozenset[str]
    size: int
    output: str
    # Only if that very output was judged, and no fault was found.
    judgement: Judgement | None = None


class BaselineCache(Cache[Record]):
    """By the program's stored text."""

    def __init__(self, *identity: object) -> None:
        """`identity` is the baseline's build, and each setting that can change a verdict."""
        super().__init__("baselines", Record, (identity, own_build()), _BASELINES_KEPT)


def own_build() -> str:
    return storage.short_hash(own_files(), [*map(metadata.version, _LIBRARIES)])
