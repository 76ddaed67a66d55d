"""The toy target, with coverage and with output that can be compared.

Each word is a function, with a site for each word that can follow it. The function `length` has a
site for each length of a program, and only mutants are longer than 24 words.
"""

import random
from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from toy_target import WORDS, ToySession, ToyTarget

from ttfuzz.harness.compilers.coverage.sites import Change, ChangedFunction, Function, SiteMap
from ttfuzz.oracles.output import Output
from ttfuzz.oracles.verdict import Judgement, Verdict


def function(key, name, sites, unsteady=()):
    return Function(key, name, "python", "toy.py", 100 * key, tuple(range(sites)), unsteady)


FUNCTIONS = {word: function(key, word, 1 + len(WORDS)) for key, word in enumerate(WORDS, 1)}
FUNCTIONS["length"] = LENGTH = function(20, "length", 60)
FUNCTIONS["hashing"] = HASHING = function(21, "hashing", 200, tuple(range(200)))
FUNCTIONS["dead"] = function(22, "dead", 1)
# For each fault, the function that it is in and the offset of its site.
CHANGES = {"too-long": ("length", 28), "renames": ("pop", 0), "dead-code": ("dead", 0)}
CHANGES["exp-then-if"] = "exp", 1 + WORDS.index("if")


def sites_of(program):
    sites = {FUNCTIONS[word].sites[0] for word in program if word in WORDS}
    pairs = [(a, b) for a, b in pairwise(program) if {a, b} <= {*WORDS}]
    sites.update(FUNCTIONS[a].sites[1 + WORDS.index(b)] for a, b in pairs)
    return frozenset({*sites, *LENGTH.sites[: len(program) + 1], random.choice(HASHING.sites)})


class TracedSession(ToySession):
    watched = frozenset()

    @property
    def build(self):
        return self.setup.compiler + super().build

    def site_map(self):
        return SiteMap({each.key: each for each in FUNCTIONS.values()})

    def watch(self, sites, including=()):
        self.watched = frozenset(sites)

    def reach(self, programs):
        return list(map(sites_of, programs))

    def change_from(self, baseline):
        places = [CHANGES[name] for name in self.faults if name in {*CHANGES} - {*baseline.faults}]
        changed = (ChangedFunction(f := FUNCTIONS[n], "changed", (f.sites[i],)) for n, i in places)
        return Change(tuple(changed), is_sweeping="sweeping" in self.faults)

    def outputs(self, sources):
        return [self._output(tuple(source.split())) for source in sources]

    def _output(self, program):
        words = ["POP" if w == "pop" and "renames" in self.faults else w for w in program]
        words += ["wrong"] * self._is_wrong(program)
        if "once-other" in self.faults and program[:1] == ("fill",) and not self.seen:
            self.seen.add(program)
            words.append("other")
        return Output(" ".join(["=", *words]), "\n".join(words), sites_of(program) & self.watched)

    def _is_wrong(self, program):
        too_long = "too-long" in self.faults and len(program) >= 28
        return too_long or ("exp-then-if" in self.faults and ("exp", "if") in pairwise(program))

    def _judge(self, program):
        with Path("judged").open("a") as log:
            print(*program, file=log)
        judgement, output = super()._judge(program), self._output(program)
        if self._is_wrong(program):
            judgement = Judgement(Verdict.WRONG_VALUE, "off", "values differ", compared=True)
        return replace(judgement, output=output.digest, reached=output.reached)


class TracedTarget(ToyTarget):
    def open(self, setup):
        return TracedSession(self, setup)
