"""Runs the C++ that tt-lang emits on a model of the chip. See docs/simulator.md."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from ttfuzz.harness.backends.interface import Launch
from ttfuzz.harness.backends.simulator.build import Builder, Entry, unit_of
from ttfuzz.harness.backends.simulator.call_names import MODELLED_CALLS, emitted_calls
from ttfuzz.harness.backends.simulator.limits import refusal
from ttfuzz.harness.backends.simulator.machine import SCHEDULES, Machine
from ttfuzz.harness.backends.simulator.runner import Runner
from ttfuzz.harness.backends.simulator.streams import Violation, unsupported
from ttfuzz.harness.backends.simulator.traces import BuiltKernel
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Fault, Observation, Place, Tiles

__all__ = ["MODELLED_CALLS", "Simulator", "emitted_calls"]


class Simulator:
    """Whatever a kernel does is that job's fault: it harms neither the caller nor other jobs."""

    def __init__(self) -> None:
        self._builder = Builder()
        self._runner: Runner | None = None

    def run(
        self,
        jobs: Sequence[Launch | tuple[CompiledKernel, Sequence[Tiles]]],
        *,
        timeline: bool = False,
    ) -> list[Observation]:
        """Run each kernel on the given contents of its tensors. One g++ call serves them all."""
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
                observations.append(_simulate(runner, kernel, entries, contents, timeline))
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


def _simulate(
    runner: Runner,
    kernel: CompiledKernel,
    entries: Sequence[Entry],
    contents: Sequence[Tiles],
    timeline: bool,
) -> Observation:
    contents = [np.ascontiguousarray(tensor, np.float32) for tensor in contents]
    if [tensor.shape for tensor in contents] != [(t.tiles, 32, 32) for t in kernel.tensors]:
        raise unsupported("tensor-shape", "the tensors given are not those of the kernel")
    program = BuiltKernel(runner, kernel, entries)
    try:
        with np.errstate(all="ignore"):
            return _run_schedules(program, contents, timeline)
    finally:
        if program.crashed:
            runner.close()


def _run_schedules(program: BuiltKernel, contents: Sequence[Tiles], timeline: bool) -> Observation:
    """Without signals every schedule gives the same, so one is enough."""
    first = None
    for schedule in SCHEDULES:
        machine = Machine(program, contents, schedule, timeline=timeline)
        observation = machine.run()
        if not machine.signalled and first is None:
            return observation
        first = first or observation
        fault = observation.fault or _difference(first, observation)
        if fault:
            if fault.kind != "unsupported":
                fault = replace(fault, message=f"{fault.message} [schedule: {schedule.name}]")
            return replace(observation, tensors=(), fault=fault)
        first = replace(first, warnings=_merged(first.warnings, observation.warnings))
    assert first
    return first


def _merged(*warnings: Sequence[str]) -> tuple[str, ...]:
    by_rule = {text.partition(":")[0]: text for texts in warnings[::-1] for text in texts}
    return tuple(sorted(by_rule.values()))


def _difference(first: Observation, other: Observation) -> Fault | None:
    for number, (one, two) in enumerate(zip(first.tensors, other.tensors, strict=True)):
        if one is not two and one.tobytes() != two.tobytes():
            message = f"tensor {number} differs from what the schedule '{SCHEDULES[0].name}' gave"
            return Fault("race", "schedule-dependent-result", message)
    return None
