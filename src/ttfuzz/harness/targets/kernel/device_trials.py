"""Which kernels go to a device, and how often. Its time is scarce, so the simulator goes first."""

import itertools
import math
import os
from collections.abc import Sequence
from dataclasses import replace

from ttfuzz.harness.backend import Backend
from ttfuzz.harness.records.triggers import TRIGGERS
from ttfuzz.harness.targets.kernel.job import Job
from ttfuzz.oracles.device import three_way
from ttfuzz.oracles.verdict import Judgement, Verdict

NOT_SENT = "passed on the simulator, and not sent to the device"

_RUNS_OF_A_FAILURE = 3
# Each costs the whole deadline and a reset.
_RUNS_OF_A_HANG = 2
# Of the kernels that pass on the simulator and bring no new feature.
_SHARE_SENT = 0.25


class DeviceTrials:
    def __init__(self, device: Backend) -> None:
        self._device = device
        self._sends_hangs = os.environ.get("TTFUZZ_SEND_HANGS") == "1"
        self._features_sent: set[str] = set()
        self._pairs_sent: set[tuple[str, str]] = set()

    def revise(self, jobs: Sequence[Job], simulated: Sequence[Judgement]) -> list[Judgement]:
        passing = [place for place, each in enumerate(simulated) if each.verdict is Verdict.PASS]
        left_out = self._least_novel({p: TRIGGERS.features(jobs[p].meaning) for p in passing})
        return [
            replace(judgement, detail=NOT_SENT, symptom=NOT_SENT, compared=False)
            if place in left_out
            else self._on_device(jobs[place], judgement)
            for place, judgement in enumerate(simulated)
        ]

    def _least_novel(self, features: dict[int, frozenset[str]]) -> set[int]:
        """The cases to leave out, once those that show the device most that is new are taken."""
        pairs = {p: set(itertools.combinations(sorted(own), 2)) for p, own in features.items()}
        rest, quota = set(features), math.ceil(_SHARE_SENT * len(features))

        def novelty(place: int) -> tuple[int, int]:
            return len(features[place] - self._features_sent), len(pairs[place] - self._pairs_sent)

        while rest:
            best = max(sorted(rest), key=novelty)
            if quota <= 0 and not novelty(best)[0]:
                break
            rest.remove(best)
            quota -= 1
            self._features_sent |= features[best]
            self._pairs_sent |= pairs[best]
        return rest

    def _on_device(self, job: Job, simulated: Judgement) -> Judgement:
        if simulated.verdict is Verdict.HANG and not self._sends_hangs:
            return replace(simulated, detail=f"{simulated.detail} [not sent to the device]")

        def run() -> Judgement:
            return job.judge(*self._device.run([job.launch]))

        runs = [run()]
        if runs[0].verdict.is_bug or (simulated.verdict.is_bug and runs[0].compared):
            total = _RUNS_OF_A_HANG if runs[0].verdict is Verdict.HANG else _RUNS_OF_A_FAILURE
            runs += [run() for _ in range(total - 1)]
        return replace(three_way(simulated, runs), output=simulated.output)
