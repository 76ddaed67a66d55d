"""What a baseline made of each stored program, kept from gate to gate.

A record is found only by a run in which all that its verdict rests on is the same: the baseline's
build, the program's text, ttfuzz's own files and the libraries that it computes with.
"""

import hashlib
from importlib import metadata
from pathlib import Path

from pydantic import BaseModel

import ttfuzz
from ttfuzz.harness.support import storage
from ttfuzz.harness.toolchains.cache import Cache
from ttfuzz.oracles.verdict import Judgement

_BASELINES_KEPT = 16
_CODE_SUFFIXES = (".py", ".h", ".cpp", ".toml")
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
    files = sorted(p for p in Path(ttfuzz.__file__).parent.rglob("*") if p.suffix in _CODE_SUFFIXES)
    code = hashlib.sha256(b"".join(map(Path.read_bytes, files))).hexdigest()
    return storage.short_hash(code, [*map(metadata.version, _LIBRARIES)])
