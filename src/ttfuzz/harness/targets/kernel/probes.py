"""Finds what a compiler lacks, by showing it the simplest kernel that has each feature."""

from collections.abc import Iterable
from functools import cache

from ttfuzz.generators.kernel.fixed.specimens import idiom_specimens, specimens
from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.oracles.compilation import CompileFailure
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.text.printer import script

RELEASE_ROUTES = frozenset({"ir-release", "extern-release"})


@cache
def _specimens() -> dict[str, Kernel]:
    return specimens() | idiom_specimens()


def with_what_needs_them(missing: frozenset[str]) -> frozenset[str]:
    if missing >= RELEASE_ROUTES:
        return missing | {"partial-pop", "partial-push", "illegal:read-after-partial-pop"}
    return missing


class Probes:
    def __init__(self, compiler: Compiler) -> None:
        self._compiler = compiler
        self._refused: dict[str, bool] = {}

    def lacking(self, features: Iterable[str]) -> frozenset[str]:
        """Only a refusal counts. A crash on the simplest use is a bug, and is generated."""
        lacking = {name for name in features if name in _specimens() and self._refuses(name)}
        # What refuses even the plainest kernel is broken, and no lack excuses that.
        return frozenset() if lacking and self._refuses("store") else frozenset(lacking)

    def not_to_generate(self) -> frozenset[str]:
        missing = with_what_needs_them(self.lacking(_specimens()))
        return missing if "extern-release" in missing else missing | {"ir-release"}

    def _refuses(self, feature: str) -> bool:
        if feature not in self._refused:
            result = self._compiler.compile(script(_specimens()[feature]))
            refusals = ("diagnostic", "traceback")
            self._refused[feature] = isinstance(result, CompileFailure) and result.kind in refusals
        return self._refused[feature]
