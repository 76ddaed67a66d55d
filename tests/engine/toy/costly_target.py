"""The traced toy, with costs. Its clock is made up, so no test depends on this machine's."""

import random
from dataclasses import replace

from traced_target import TracedSession, TracedTarget

from ttfuzz.oracles.costs import Measure

# For each of these compilers: the words that a program needs, and the factors of its costs.
WASTE = {
    "reads-again": ({"copy", "pipe"}, {Measure.NOC_TRANSFERS: 10, Measure.BARRIERS: 10}),
    "doubles": (set(), {Measure.L1: 2}),
    "doubles-a-few": ({"copy", "pipe", "exp"}, {Measure.L1: 2}),
    "thrifty": ({"add"}, {Measure.INITS: 0.5}),
    "cheap-sub-loop": ({"sub", "loop"}, {Measure.INITS: 0.01}),
    "cheap-pipe-copy": ({"pipe", "copy"}, {Measure.BARRIERS: 0.01}),
}
SLOWNESS = {"debug": (set(), 10), "slow-on-a-few": ({"push", "fill", "if", "mul"}, 10)}


class CostlySession(TracedSession):
    def __init__(self, target, setup):
        super().__init__(target, setup)
        self.load, self.latest = random.Random(setup.compiler), {}

    def change_from(self, baseline):
        return replace(super().change_from(baseline), elsewhere=("Its data differs.",))

    def _waste(self, program):
        rules = (WASTE[name] for name in self.faults if name in WASTE)
        return {m: f for needs, by in rules if needs <= {*program} for m, f in by.items()}

    def _output(self, program):
        self.latest[self.target.dumps(program)] = self._seconds(program)
        output, extra = super()._output(program), [*self._waste(program)]
        return replace(
            output, digest=" ".join([output.digest, *extra]), text="\n".join([output.text, *extra])
        )

    def _judge(self, program):
        waste, usual = self._waste(program), 4096 * len(program)
        costs = {m: usual * waste.get(m, 1) for m in Measure if m.is_counted}
        # What is thrifty in one measure pays a little in another.
        costs[Measure.DST_SECTIONS] = int(waste.get(Measure.INITS) == 0.5)
        return replace(super()._judge(program), costs=costs if self.setup.counts_costs else {})

    def _seconds(self, program):
        seconds = 0.02 * len(program)
        for needs, factor in (SLOWNESS[name] for name in self.faults if name in SLOWNESS):
            seconds *= factor if needs <= {*program} else 1
        is_disturbed = "noisy" in self.faults and self.load.random() < 0.3
        return seconds * (6 if is_disturbed else 1)

    def cpu_seconds(self, source):
        return self._seconds(source.split())

    def rough_seconds(self):
        return self.latest


class CostlyTarget(TracedTarget):
    def open(self, setup):
        return CostlySession(self, setup)
