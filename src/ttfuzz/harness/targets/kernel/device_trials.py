"""Judge kernels three ways: by the reference, on the host simulator, and on a device.

Device time is scarce, so the simulator goes first and decides what is worth sending. A failure that
only the device shows is a finding, though the compiler, the chip or the simulator may be at fault.
"""

import itertools
import math
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from ttfuzz.harness.backends.device.device import Device
from ttfuzz.harness.records.triggers import TRIGGERS
from ttfuzz.harness.targets.interface import Explanation, Session, Setup
from ttfuzz.harness.targets.kernel.explaining.titles import expectation, title
from ttfuzz.harness.targets.kernel.session import Job, KernelSession
from ttfuzz.harness.toolchains.toolchain import Toolchain
from ttfuzz.oracles.verdict import Judgement, Verdict, on_evidence
from ttfuzz.reference.kernel.model import Kernel
from ttfuzz.reference.kernel.printer import script

DISAGREEMENT = "the device and the simulator disagree"
ONLY_ON_DEVICE = "it fails on the device, and the simulator passes it"
NOT_SHOWN = "a race or broken protocol that the device did not show"
NOT_SENT = "passed on the simulator, and not sent to the device"

_RUNS_OF_A_FAILURE = 3
# Each costs the whole deadline and a reset.
_RUNS_OF_A_HANG = 2
# Of the kernels that pass on the simulator and bring no new feature.
_SHARE_SENT = 0.25


class DeviceSession(Session[Kernel]):
    def __init__(self, host_session: KernelSession, toolchain: Toolchain, setup: Setup) -> None:
        self._host = host_session
        try:
            self._device = Device(toolchain, setup)
        except BaseException:
            host_session.close()
            raise
        self._sends_hangs = os.environ.get("TTFUZZ_SEND_HANGS") == "1"
        self._features_sent: set[str] = set()
        self._pairs_sent: set[tuple[str, str]] = set()

    @property
    def version(self) -> str:
        return f"{self._host.version} on {self._device.description}"

    @property
    def build(self) -> str:
        return self._host.build

    def missing_features(self) -> frozenset[str]:
        return self._host.missing_features()

    def judge(self, programs: Sequence[Kernel]) -> list[Judgement]:
        prepared = [self._host.prepare(kernel) for kernel in programs]
        judgements = self._host.finish(prepared)
        jobs = {place: job for place, job in enumerate(prepared) if isinstance(job, Job)}
        passing = {p: job for p, job in jobs.items() if judgements[p].verdict is Verdict.PASS}
        left_out = self._least_novel({p: TRIGGERS.features(j.meaning) for p, j in passing.items()})
        for place, job in jobs.items():
            simulated = judgements[place]
            if place in left_out:
                judgements[place] = replace(
                    on_evidence(simulated), detail=NOT_SENT, symptom=NOT_SENT, compared=False
                )
            else:
                judgements[place] = self._on_device(programs[place], job, simulated)
        return judgements

    def check(self, path: Path) -> list[tuple[Kernel | None, Judgement]]:
        results = []
        for kernel, judgement in self._host.check(path):
            if kernel and isinstance(job := self._host.prepare(kernel), Job):
                judgement = self._on_device(kernel, job, judgement)
            results.append((kernel, judgement))
        return results

    def explain(self, program: Kernel, judgement: Judgement) -> Explanation:
        if judgement.detail.startswith(ONLY_ON_DEVICE):
            # The simulator has no fault to trace to a line or a pass.
            heading = f"{title(program, judgement)} (on the device only)"
            return Explanation(heading, expectation(program, judgement), "python {file}")
        return self._host.explain(program, judgement)

    def close(self) -> None:
        try:
            self._device.close()
        finally:
            self._host.close()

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

    def _on_device(self, kernel: Kernel, job: Job, simulated: Judgement) -> Judgement:
        if simulated.verdict is Verdict.HANG and not self._sends_hangs:
            return replace(simulated, detail=f"{simulated.detail} [not sent to the device]")

        def run() -> Judgement:
            return job.judge(self._device.run(script(kernel), job.inputs))

        runs = [run()]
        if runs[0].verdict.is_bug or (simulated.verdict.is_bug and runs[0].compared):
            total = _RUNS_OF_A_HANG if runs[0].verdict is Verdict.HANG else _RUNS_OF_A_FAILURE
            runs += [run() for _ in range(total - 1)]
        return replace(three_way(simulated, runs), output=simulated.output)


def three_way(simulated: Judgement, runs: Sequence[Judgement]) -> Judgement:
    """One verdict from the simulator's, and from those of each run on the device."""
    failures = [run for run in runs if run.verdict.is_bug]
    seen = failures[0] if failures else runs[0]
    if failures:
        on_device = f"{seen.verdict} in {len(failures)} of {len(runs)} runs: {seen.detail}"
    else:
        on_device = seen.detail or f"right in {len(runs)} of {len(runs)} runs"
    on_host = ": ".join(filter(None, (simulated.verdict, simulated.detail)))
    both = f"on the device, {on_device}; on the simulator, {on_host}"

    if failures and simulated.is_sound:
        return replace(seen, detail=f"{ONLY_ON_DEVICE}: {both}", cause_unknown=True)
    if seen.verdict is Verdict.UNSUPPORTED or simulated.verdict is Verdict.UNSUPPORTED:
        return seen if seen.verdict is Verdict.PASS else replace(seen, detail=both)
    if simulated.verdict.is_bug == seen.verdict.is_bug:
        # The simulator's account names the line at fault, and stays the same in a reduction.
        detail = f"{simulated.detail} [on the device, {on_device}]"
        return replace(simulated, detail=detail) if failures else simulated
    need_not_show = simulated.verdict in (Verdict.RACE, Verdict.PROTOCOL)
    symptom = NOT_SHOWN if need_not_show else DISAGREEMENT
    return Judgement(
        Verdict.UNSUPPORTED,
        f"{symptom}: {both}",
        symptom,
        emitted=simulated.emitted,
        listings=simulated.listings or seen.listings,
    )
