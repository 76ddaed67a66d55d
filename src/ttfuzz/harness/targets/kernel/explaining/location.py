"""Where in the compiler a finding arises, and a test that pins it there."""

import re
from collections.abc import Collection
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.compilers.coverage.sites import Site, sites_of
from ttfuzz.harness.compilers.coverage.tracer import Tracer
from ttfuzz.harness.compilers.dumps import PassDumps
from ttfuzz.harness.records.findings import Explanation
from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.harness.targets.kernel.explaining.blame import Blame, blame
from ttfuzz.harness.targets.kernel.explaining.excerpts import excerpts
from ttfuzz.harness.targets.kernel.explaining.regression import regression_test
from ttfuzz.harness.targets.kernel.explaining.trials import Trials
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.language.call_sequence import each_call
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.meaning import meaning_or_none
from ttfuzz.reference.kernel.text.printer import script

# Running one pass by itself also sets it up, and reads, checks and prints its IR.
_AROUND_A_PASS = re.compile(r"(Op|Type|Attr)::(verify|parse|print)|^create(TT|Convert)|^populate")
# This module only words the errors that others raise.
_WORDING = "diagnostics.py"


class Search(NamedTuple):
    found: Blame
    # Of the kernel, or else of the one among its calls that is miscompiled by itself.
    source: str
    dumps: PassDumps


class Locator:
    def __init__(self, compiler: Compiler, simulator: Simulator) -> None:
        self._compiler, self._simulator = compiler, simulator
        # A finding is asked for its pass, then for its report, then for its suspects.
        self._last: dict[tuple[str, int], Search] = {}

    def first_bad_pass(self, kernel: Kernel, likely: Collection[str]) -> str:
        self._last = {}
        self._last[script(kernel), self._compiler.hash_seed] = search = self.search(kernel, likely)
        return search.found.name

    def search(self, kernel: Kernel, likely: Collection[str] = ()) -> Search:
        if last := self._last.get((script(kernel), self._compiler.hash_seed)):
            return last
        # The compiler's cache only hands on what it made of such a call.
        for call in dict.fromkeys(each_call(kernel)) if kernel.earlier_calls else ():
            if (alone := self.search(call, likely)).found.among and not alone.dumps.failure:
                return alone
        dumps, meaning = self._compiler.pass_dumps(script(kernel)), meaning_or_none(kernel)
        if not meaning or meaning.violation:
            return Search(Blame(), script(kernel), dumps)
        return Search(blame(Trials(dumps, meaning, self._simulator), likely), script(kernel), dumps)

    def locate(self, kernel: Kernel, judgement: Judgement) -> Explanation:
        """It has no title, and each part is empty where it could not be established."""
        if not judgement.verdict.is_bug:
            return Explanation("")
        found, source, dumps = self.search(kernel)
        if judgement.verdict is Verdict.WRONG_ACCEPT:
            found = Blame()
        if source != script(kernel):
            # Its IR and its lines are another script's.
            return found.explanation()
        test, suffix = regression_test(self._compiler, source, judgement, dumps, found)
        return replace(excerpts(dumps, found), regression_test=test, regression_test_suffix=suffix)

    def sites_in(self, kernel: Kernel, names: Collection[str], tracer: Tracer) -> frozenset[Site]:
        """Those that the passes reach. The stages around them are all of the compiler's Python."""
        dumps, functions = self.search(kernel).dumps, tracer.map.functions.values()
        reached: set[Site] = set()
        for name, pipeline, given in zip(dumps.names, dumps.passes, dumps.dumps, strict=False):
            if name in names:
                run = partial(self._compiler.run_passes, given.generic, pipeline)
                reached |= tracer.trace_all(run)[1]
        reached -= sites_of(each for each in functions if _AROUND_A_PASS.search(each.name))
        if not set(dumps.names).issuperset(names):
            python = (each for each in functions if each.kind == "python")
            reached |= sites_of(each for each in python if not each.file.endswith(_WORDING))
        return frozenset(reached)
