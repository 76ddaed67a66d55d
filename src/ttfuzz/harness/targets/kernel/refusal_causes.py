"""Finds out by experiment whether a refusal goes when the kernel's excuses go.

An excuse is a broken rule or a feature that may be declined. The kernel is shrunk for as long as
it is refused in the same words. If no excuse is left by then, none was the cause. One that is left
is the cause only if the refusal went with an edit that took nothing else of note: an edit that
removes a pipe, say, also removes whatever the compiler really objects to in that pipe.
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
from ttfuzz.reference.kernel.features.catalogue import ORDINARY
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
    # The one that the refusal goes with, or "" if it needs none. None if that cannot be told.
    excuse: str | None = None


class RefusalCauses:
    def __init__(self, compiler: Compiler) -> None:
        self._compiler = compiler
        self._found: dict[object, list[_Cause]] = defaultdict(list)
        self._given_up = Counter[object]()

    def judge(self, kernel: Kernel, failure: CompileFailure) -> Judgement:
        found, features = meaning(kernel), _features(kernel)
        causes = self._found[refusals.signature(failure)]
        if not (cause := next((each for each in causes if each.features <= features), None)):
            causes.append(cause := self._search(kernel, failure))
            # It may lack what its remainder has gained, and a failure is run again dozens of times.
            causes.append(_Cause(features, cause.excuse))
        if cause.excuse is None:
            return refusals.not_judged(failure, refusals.UNEXPLAINED)
        if cause.excuse:
            return refusals.due(failure, cause.excuse, "the refusal goes when that goes")
        if found.violation:
            # It had to be refused, but whether the broken rule would be noticed is not known.
            return refusals.not_judged(failure, "an illegal kernel refused for another reason")
        return refusals.undue(failure, f"rejected with or without {', '.join(found.excuses)}")

    def _search(self, kernel: Kernel, failure: CompileFailure) -> _Cause:
        said, start, original = refusals.signature(failure), 0, kernel
        effort = _MOST_STATEMENTS >> min(self._given_up[said], _MOST_HALVINGS)
        tried: set[Kernel] = set()
        # The features of each that compiled. A refusal in other words may have the same cause.
        accepted: list[frozenset[str]] = []
        while excuses := meaning(kernel).excuses:
            for position, candidate in smaller(kernel, start, TRIGGERS, may_become_legal=True):
                if candidate in tried or not {*meaning(candidate).excuses} <= {*excuses}:
                    continue
                if (effort := effort - sum(1 for _ in tree.all_statements(candidate))) < 0:
                    self._given_up[said] += 1
                    return _Cause(_features(original))
                tried.add(copy(candidate))
                result = self._compiler.compile(script(candidate))
                if refusals.is_same_refusal(failure, result):
                    kernel, start = candidate, position
                    break
                if not isinstance(result, CompileFailure):
                    accepted.append(_features(candidate))
            else:
                if not start:
                    break
                start = 0
        features = _features(kernel)
        if not excuses:
            return _Cause(distinguishing(features), "")
        others = features.difference(ORDINARY, excuses)
        for excuse in excuses:
            if any(others <= each and excuse not in each for each in accepted):
                return _Cause(distinguishing(features).union(excuses), excuse)
        return _Cause(features)


def _features(kernel: Kernel) -> frozenset[str]:
    return TRIGGERS.features(meaning(kernel))
