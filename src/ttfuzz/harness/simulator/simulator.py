"""Runs the C++ that tt-lang emits on a model of the chip. See docs/simulator.md."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from ttfuzz.harness.simulator import layout
from ttfuzz.harness.simulator.build import Builder, Entry, unit_of
from ttfuzz.harness.simulator.calls import MODELLED_CALLS, emitted_calls
from ttfuzz.harness.simulator.machine import SCHEDULES, Machine
from ttfuzz.harness.simulator.runner import Runner
from ttfuzz.harness.simulator.streams import Violation, unsupported
from ttfuzz.harness.simulator.tiles import FORMATS
from ttfuzz.harness.simulator.traces import Program
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Fault, Observation, Place, Tiles

__all__ = ["MODELLED_CALLS", "Simulator", "emitted_calls"]

# Compute is built once for its three streams, so its code must not ask which of them it is.
_PER_STREAM_CODE = re.compile(r"TRISC_(?:UNPACK|MATH|PACK)|UCK_CHLKC|COMPILE_FOR_TRISC\s*[=!<>]")


class Simulator:
    """Whatever a kernel does is that job's fault: it harms neither the caller nor other jobs."""

    def __init__(self) -> None:
        self._builder = Builder()
        self._runner: Runner | None = None

    def run(
        self, jobs: Sequence[tuple[CompiledKernel, Sequence[Tiles]]], *, timeline: bool = False
    ) -> list[Observation]:
        """Run each kernel on the given contents of its tensors. One g++ call serves them all."""
        units = [[unit_of(thread, kernel) for thread in kernel.threads] for kernel, _ in jobs]
        built = self._builder.build(chain.from_iterable(units))
        runner = self._runner = self._runner or Runner(self._builder.runner())
        observations = []
        for (kernel, contents), own in zip(jobs, units, strict=True):
            try:
                _check_limits(kernel)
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


def _check_limits(kernel: CompiledKernel) -> None:
    dtypes = {buffer.dtype for buffer in kernel.buffers} | {t.dtype for t in kernel.tensors}
    if unknown := sorted(dtype for dtype in dtypes if dtype.lower() not in FORMATS):
        raise unsupported("dtype", f"only bfloat16 and float32 are modelled, not {unknown[0]}")
    if not 0 < kernel.grid[0] * kernel.grid[1] <= layout.MAX_NODES or max(kernel.grid) > 32:
        raise unsupported("size-limit", f"a grid may have {layout.MAX_NODES} nodes, 32 to a side")
    roles = [thread.role for thread in kernel.threads]
    if len(set(roles)) < len(roles):
        raise unsupported("threads", "a node has one compute, one reader and one writer thread")
    if len(kernel.tensors) + kernel.global_semaphores >= layout.MAX_ARGUMENTS:
        raise unsupported("size-limit", f"a thread may have {layout.MAX_ARGUMENTS} arguments")
    for buffer in kernel.buffers:
        size = buffer.pages * FORMATS[buffer.dtype.lower()]
        if buffer.index >= layout.MAX_BUFFERS or not 0 < size <= layout.BUFFER_STRIDE // 2:
            raise unsupported("size-limit", f"buffer {buffer.index} does not fit the chip")
        owner = buffer.shares_memory_with
        if owner is not None and not any(
            (other.index, other.dtype) == (owner, buffer.dtype) for other in kernel.buffers
        ):
            raise unsupported("shared-memory", "buffers of different formats share their memory")
    texts = [t.cpp for t in kernel.threads if t.role == "compute"] + [h for _, h in kernel.headers]
    for text in texts:
        if ("TRISC" in text or "UCK" in text) and (match := _PER_STREAM_CODE.search(text)):
            raise unsupported("per-stream-code", f"the C++ depends on {match[0]}")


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
    formats = {buffer.index: FORMATS[buffer.dtype.lower()] for buffer in kernel.buffers}
    program = Program(runner, kernel, entries, formats)
    try:
        with np.errstate(all="ignore"):
            return _run_schedules(program, contents, timeline)
    finally:
        if program.crashed:
            runner.close()


def _run_schedules(program: Program, contents: Sequence[Tiles], timeline: bool) -> Observation:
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
