"""Finds out by experiment whether a refusal goes when the kernel's excuses go.

An excuse is a broken rule or a feature that may be declined. The kernel is shrunk for as long as
it is refused in the same words. If no excuse is left by then, none was the cause. One that is left
is the cause only if the refusal went with an edit that took nothing else of note: an edit that
removes a pipe, say, also removes whatever the compiler really objects to in that pipe.

The answer depends on the kernel and the compiler alone, and never on what was searched before.
"""

from copy import copy
from functools import lru_cache
from typing import TypeAlias

from ttfuzz.generators.kernel.shrink.shrinking import smaller
from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.records.triggers import TRIGGERS
from ttfuzz.oracles import refusals
from ttfuzz.oracles.compilation import CompileFailure
from ttfuzz.oracles.verdict import Judgement
from ttfuzz.reference.kernel.features.catalogue import ORDINARY
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.text.printer import script

# A search may try so many statements. One for a limit that only a large kernel passes would take
# half a minute and tell nothing.
_MOST_STATEMENTS = 8_000
_KEPT = 512
_Signature: TypeAlias = tuple[str, str]


class RefusalCauses:
    def __init__(self, compiler: Compiler) -> None:
        self._compiler = compiler
        # A failure is run again dozens of times, and searches meet in the same small kernels.
        self._cause = lru_cache(_KEPT)(self._search)
        self._refusal = lru_cache(_KEPT)(self._compile)

    def judge(self, kernel: Kernel, failure: CompileFailure) -> Judgement:
        found, excuse = meaning(kernel), self._cause(copy(kernel), refusals.signature(failure))
        if excuse is None:
            return refusals.not_judged(failure, refusals.UNEXPLAINED)
        if excuse:
            return refusals.due(failure, excuse, "the refusal goes when that goes")
        if found.violation:
            # It had to be refused, but whether the broken rule would be noticed is not known.
            return refusals.not_judged(failure, "an illegal kernel refused for another reason")
        return refusals.undue(failure, f"rejected with or without {', '.join(found.excuses)}")

    def _compile(self, source: str) -> _Signature | None:
        result = self._compiler.compile(source)
        return refusals.signature(result) if isinstance(result, CompileFailure) else None

    def _search(self, original: Kernel, said: _Signature) -> str | None:
        """The excuse that the refusal goes with, or "" if it needs none. None if it is not told."""
        kernel, start, effort = copy(original), 0, _MOST_STATEMENTS
        tried: set[Kernel] = set()
        # The features of each that compiled. A refusal in other words may have the same cause.
        accepted: list[frozenset[str]] = []
        while excuses := meaning(kernel).excuses:
            for position, candidate in smaller(kernel, start, TRIGGERS, may_become_legal=True):
                if candidate in tried or not {*meaning(candidate).excuses} <= {*excuses}:
                    continue
                if (effort := effort - sum(1 for _ in tree.all_statements(candidate))) < 0:
                    return None
                tried.add(copy(candidate))
                if (refusal := self._refusal(script(candidate))) == said:
                    kernel, start = candidate, position
                    break
                if refusal is None:
                    accepted.append(_features(candidate))
            else:
                if not start:
                    break
                start = 0
        if not excuses:
            return ""
        others = _features(kernel).difference(ORDINARY, excuses)
        without = [each for each in accepted if others <= each]
        return next((e for e in excuses if any(e not in each for each in without)), None)


def _features(kernel: Kernel) -> frozenset[str]:
    return TRIGGERS.features(meaning(kernel))
