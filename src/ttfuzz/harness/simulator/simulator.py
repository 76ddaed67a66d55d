"""Runs the C++ that tt-lang emits on a model of the chip. See docs/semantics.md."""

from collections.abc import Sequence
from ctypes import CDLL
from dataclasses import replace
from itertools import chain
from typing import NamedTuple

import numpy as np

from ttfuzz.harness.backend import Launch
from ttfuzz.harness.simulator import fast_path
from ttfuzz.harness.simulator.emitted_calls import MODELLED_CALLS, emitted_calls
from ttfuzz.harness.simulator.execution.limits import refusal
from ttfuzz.harness.simulator.execution.schedules import SCHEDULES, Machine
from ttfuzz.harness.simulator.execution.traces import BuiltKernel
from ttfuzz.harness.simulator.host.build import Builder, Entry, unit_of
from ttfuzz.harness.simulator.host.runner import Runner
from ttfuzz.harness.simulator.machine.streams import Violation
from ttfuzz.harness.simulator.noc.tensors import Changes, checked_contents, with_changes
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Contents, Fault, Observation, Place

__all__ = ["MODELLED_CALLS", "Simulator", "emitted_calls"]


class _Options(NamedTuple):
    timeline: bool
    in_place: bool
    keep_going: bool


class Simulator:
    """Whatever a kernel does is that job's fault: it harms neither the caller nor other jobs."""

    def __init__(self) -> None:
        self._builder = Builder()
        self._runner: Runner | None = None
        self._fast_path: CDLL | None = None

    def run(
        self,
        jobs: Sequence[Launch | tuple[CompiledKernel, Sequence[Contents]]],
        *,
        timeline: bool = False,
        in_place: bool = False,
        keep_going: bool = False,
    ) -> list[Observation]:
        """Run each kernel on the given contents of its tensors. One g++ call serves them all.

        `in_place` puts the results into the arrays given, which must be contiguous and writable.
        With `keep_going`, a run goes on after a fault that leaves values to go on with. It then
        gives both its first fault and its tensors.
        """
        options = _Options(timeline, in_place, keep_going)
        refusals = [refusal(kernel) for kernel, *_ in jobs]
        units = [
            [unit_of(thread, kernel) for thread in kernel.threads if not refused]
            for (kernel, *_), refused in zip(jobs, refusals, strict=True)
        ]
        built = self._builder.build(chain.from_iterable(units))
        runner = self._runner = self._runner or Runner(self._builder.runner())
        observations = []
        for (kernel, contents, *_), own, refused in zip(jobs, units, refusals, strict=True):
            try:
                if refused:
                    raise Violation(refused)
                entries = _entries(kernel, [built[unit] for unit in own])
                observations.append(self._simulate(runner, kernel, entries, contents, options))
            except Violation as violation:
                observations.append(Observation(fault=violation.fault))
            except (ArithmeticError, LookupError, TypeError, ValueError) as error:
                # Arguments that the model did not foresee: our shortcoming, and this job's alone.
                runner.close()
                fault = Fault("unsupported", "simulator-error", repr(error))
                observations.append(Observation(fault=fault))
            except BaseException:
                # An interrupt may have left half a conversation in the pipes.
                runner.close()
                raise
        return observations

    def close(self) -> None:
        if self._runner:
            self._runner.close()
        self._builder.close()

    def _simulate(
        self,
        runner: Runner,
        kernel: CompiledKernel,
        entries: Sequence[Entry],
        given: Sequence[Contents],
        options: _Options,
    ) -> Observation:
        contents = checked_contents(kernel, given)
        program, outcome = BuiltKernel(runner, kernel, entries), None
        try:
            with np.errstate(all="ignore"):
                if not options.timeline and fast_path.suits(kernel):
                    self._fast_path = self._fast_path or fast_path.load(self._builder)
                    outcome = fast_path.run(self._fast_path, program, contents)
                    if outcome is None:
                        # A thread may have trapped, and harmed the runner's memory.
                        runner.close()
                        program = BuiltKernel(runner, kernel, entries)
                observation, changes = outcome or _run_schedules(program, contents, options)
        finally:
            program.close()
            if program.crashed:
                runner.close()
        if changes is None or (observation.fault and not options.keep_going):
            return observation
        tensors = with_changes(kernel, contents, changes, in_place=options.in_place)
        return replace(observation, tensors=tensors)


def _entries(kernel: CompiledKernel, built: Sequence[Entry | Fault]) -> list[Entry]:
    entries, faults = [], []
    for thread, result in zip(kernel.threads, built, strict=True):
        if isinstance(result, Entry):
            entries.append(result)
        else:
            places = tuple(Place(thread.name, place.line) for place in result.places)
            faults.append(replace(result, places=places))
    if unmodelled := [fault for fault in faults if fault.rule == "unmodelled-call"]:
        names = dict.fromkeys(name for fault in unmodelled for name in fault.message.split(", "))
        places = tuple(place for fault in unmodelled for place in fault.places)
        raise Violation(Fault("unsupported", "unmodelled-call", ", ".join(names), places))
    if faults:
        raise Violation(min(faults, key=lambda fault: fault.kind != "crash"))
    return entries


def _run_schedules(
    program: BuiltKernel, contents: Sequence[Contents], options: _Options
) -> tuple[Observation, Changes | None]:
    """Without signals every schedule gives the same, so one is enough. The first gives values."""
    first: Observation | None = None
    kept: Changes | None = None
    for schedule in SCHEDULES:
        machine = Machine(
            program, contents, schedule, timeline=options.timeline, keep_going=options.keep_going
        )
        seen, changes = machine.run()
        if first is None:
            first, kept = seen, changes
            if not machine.signalled:
                break
        if fault := seen.fault or _difference(contents, kept, changes):
            if fault.kind != "unsupported":
                fault = replace(fault, message=f"{fault.message} [schedule: {schedule.name}]")
            return replace(seen, fault=fault), kept
        first = replace(first, warnings=_merged(first.warnings, seen.warnings))
    assert first
    return first, kept


def _merged(*warnings: Sequence[str]) -> tuple[str, ...]:
    by_rule = {text.partition(":")[0]: text for texts in warnings[::-1] for text in texts}
    return tuple(sorted(by_rule.values()))


def _difference(
    contents: Sequence[Contents], first: Changes | None, other: Changes | None
) -> Fault | None:
    if first is None or other is None or first is other:
        return None
    for number, (before, one, two) in enumerate(zip(contents, first, other, strict=True)):
        pairs = ((one.get(at, before[at]), two.get(at, before[at])) for at in one | two)
        if any(left.tobytes() != right.tobytes() for left, right in pairs):
            message = f"tensor {number} differs from what the schedule '{SCHEDULES[0].name}' gave"
            return Fault("race", "schedule-dependent-result", message)
    return None
