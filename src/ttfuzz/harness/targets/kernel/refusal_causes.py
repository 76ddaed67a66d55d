"""Finds out by experiment whether a refusal goes when the kernel's excuses go.

An excuse is a broken rule or a feature that may be declined. The kernel is shrunk for as long as
it is refused in the same words. If no excuse is left by then, none was the cause.
"""

from collections import Counter, defaultdict
from copy import copy
from dataclasses import dataclass

from ttfuzz.generators.kernel.shrink.shrinking import smaller
from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.records.triggers import TRIGGERS, distinguishing
from ttfuzz.oracles import refusals
from ttfuzz.oracles.compilation import CompileFailure
from ttfuzz.oracles.verdict import Judgement
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.text.printer import script

# A search may compile so many statements. One for a limit that only a large kernel passes would
# take half a minute and tell nothing, so each that runs out halves this for its diagnostic.
_MOST_STATEMENTS, _MOST_HALVINGS = 8_000, 3


@dataclass(frozen=True)
class _Cause:
    """What was left of a kernel that is still refused. It speaks for others that have all this."""

    features: frozenset[str]
    excuses: tuple[str, ...]


class RefusalCauses:
    def __init__(self, compiler: Compiler) -> None:
        self._compiler = compiler
        self._found: dict[object, list[_Cause]] = defaultdict(list)
        self._given_up = Counter[object]()
        # A failure is run again dozens of times, and a search can take many seconds.
        self._searched: dict[tuple[Kernel, object], _Cause | None] = {}

    def judge(self, kernel: Kernel, failure: CompileFailure) -> Judgement:
        found = meaning(kernel)
        if (cause := self._cause(kernel, TRIGGERS.features(found), failure)) is None:
            return refusals.not_judged(failure, refusals.UNEXPLAINED)
        if cause.excuses:
            return refusals.due(failure, cause.excuses[0], "the refusal goes when that goes")
        if found.violation:
            # It had to be refused, but whether the broken rule would be noticed is not known.
            return refusals.not_judged(failure, "an illegal kernel refused for another reason")
        return refusals.undue(failure, f"rejected with or without {', '.join(found.excuses)}")

    def _cause(
        self, kernel: Kernel, features: frozenset[str], failure: CompileFailure
    ) -> _Cause | None:
        said = refusals.signature(failure)
        for cause in self._found[said]:
            if cause.features <= features:
                return cause
        if (kernel, said) not in self._searched:
            self._searched[copy(kernel), said] = result = self._search(kernel, failure)
            if result:
                self._found[said].append(result)
        return self._searched[kernel, said]

    def _search(self, kernel: Kernel, failure: CompileFailure) -> _Cause | None:
        tried: set[Kernel] = set()
        said = refusals.signature(failure)
        effort = _MOST_STATEMENTS >> min(self._given_up[said], _MOST_HALVINGS)
        start, could_lose_excuse = 0, False
        while excuses := meaning(kernel).excuses:
            for position, candidate in smaller(kernel, start, TRIGGERS, may_become_legal=True):
                left = set(meaning(candidate).excuses)
                if not left <= set(excuses):
                    continue
                could_lose_excuse |= left < set(excuses)
                if candidate in tried:
                    continue
                if (effort := effort - sum(1 for _ in tree.all_statements(candidate))) < 0:
                    self._given_up[said] += 1
                    return None
                tried.add(copy(candidate))
                if refusals.is_same_refusal(failure, self._compiler.compile(script(candidate))):
                    kernel, start = candidate, position
                    break
            else:
                if not start:
                    break
                start = 0
        if excuses and not could_lose_excuse:
            return None
        return _Cause(distinguishing(TRIGGERS.features(meaning(kernel))).union(excuses), excuses)
