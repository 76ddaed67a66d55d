"""Finds what a compiler lacks, by showing it the simplest kernel that has each feature."""

from collections.abc import Iterable
from dataclasses import replace
from functools import cache

from ttfuzz.generators.kernel.fixed.specimens import idiom_specimens, specimens, storing
from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.oracles.compilation import Compilation, CompiledKernel, CompileFailure
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.language.options import PREFIX, RELEASED, feature_of, flag_of, named_in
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
        self._results: dict[str, Compilation] = {}

    def lacking(self, features: Iterable[str]) -> frozenset[str]:
        """Only a refusal counts. A crash on the simplest use is a bug, and is generated."""
        lacking = {name for name in features if self._lacks(name)}
        # What refuses even the plainest kernel is broken, and no lack excuses that.
        return frozenset() if lacking and self._refuses("store") else frozenset(lacking)

    def not_to_generate(self) -> frozenset[str]:
        missing = with_what_needs_them(self.lacking([*_specimens(), *map(feature_of, RELEASED)]))
        return missing if "extern-release" in missing else missing | {"ir-release"}

    def compiled(self) -> list[CompiledKernel]:
        return [
            each for each in map(self._result, _specimens()) if isinstance(each, CompiledKernel)
        ]

    def _lacks(self, feature: str) -> bool:
        """An option that the compiler says it has is had, however much is refused under it."""
        if not feature.startswith(PREFIX):
            return feature in _specimens() and self._refuses(feature)
        spelling, offer = feature.removeprefix(PREFIX), self._compiler.options
        option = next((each for each in offer.options if flag_of(spelling) in each.flags), None)
        if option and spelling in (*option.values, option.default):
            return False
        return self._refuses(feature) if option or offer.error else True

    def _refuses(self, feature: str) -> bool:
        result = self._result(feature)
        return isinstance(result, CompileFailure) and result.kind in ("diagnostic", "traceback")

    def _result(self, feature: str) -> Compilation:
        if feature not in self._results:
            options = tuple(named_in([feature]))
            specimen = replace(storing(), options=options) if options else _specimens()[feature]
            self._results[feature] = self._compiler.compile_quickly(script(specimen))
        return self._results[feature]
