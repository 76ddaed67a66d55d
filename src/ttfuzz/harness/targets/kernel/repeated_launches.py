"""A model calls one operation hundreds of times, and the reference need not follow them all."""

import hashlib
from dataclasses import dataclass

from ttfuzz.harness.compilers.launches import ScriptLaunch
from ttfuzz.harness.metal.check import HeaderCheck
from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.harness.targets.kernel.launches import Outcome, judge
from ttfuzz.oracles.compilation import CompiledKernel

# Once the reference has taken this long on one call, it follows only launches 2, 4, 8 and so on.
SECONDS_A_CALL = 2.0
_CALLS_REMEMBERED = 256


@dataclass
class _Record:
    launches: int = 0
    reference_seconds: float = 0.0
    # By their digest, tensors that a launch left as they were, as in a benchmark's loop.
    settled: tuple[bytes, Outcome] | None = None


class Launches:
    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        # For calls that have shown no fault, the latest last.
        self._records: dict[tuple[str, CompiledKernel, int | None], _Record] = {}

    def judge(self, launch: ScriptLaunch, check: HeaderCheck, chip: int | None = None) -> Outcome:
        key = repr(launch.call), launch.kernel, chip
        record = self._records.pop(key, _Record())
        record.launches += 1
        outcome = self._outcome(launch, check, record)
        if outcome.has_values and not outcome.judgement.verdict.is_bug:
            self._records[key] = record
        if len(self._records) > _CALLS_REMEMBERED:
            del self._records[next(iter(self._records))]
        return outcome

    def _outcome(self, launch: ScriptLaunch, check: HeaderCheck, record: _Record) -> Outcome:
        before = _digest(launch) if record.launches > 1 else b""
        if record.settled and record.settled[0] == before:
            return record.settled[1]
        is_due = record.reference_seconds < SECONDS_A_CALL or record.launches.bit_count() == 1
        # Other data may take such a kernel another way.
        is_due |= launch.call is None or launch.call.reads_elements
        outcome = judge(launch, self._simulator, check, is_repeat=not is_due)
        record.reference_seconds += outcome.reference_seconds
        if before and before == _digest(launch):
            record.settled = before, outcome
        return outcome


def _digest(launch: ScriptLaunch) -> bytes:
    return b"".join(hashlib.sha256(tensor.data).digest() for tensor in launch.tensors)
