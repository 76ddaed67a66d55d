"""Runs the C++ that tt-lang emits on a model of the chip. See docs/semantics.md."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import chain

import numpy as np

from ttfuzz.harness.backend import Launch
from ttfuzz.harness.simulator.emitted_calls import MODELLED_CALLS, emitted_calls
from ttfuzz.harness.simulator.execution.counting import costs_of
from ttfuzz.harness.simulator.execution.limits import doubts, refusal
from ttfuzz.harness.simulator.execution.lockstep import in_lockstep
from ttfuzz.harness.simulator.execution.schedules import Options, Outcome, under_every_schedule
from ttfuzz.harness.simulator.execution.traces import BuiltKernel
from ttfuzz.harness.simulator.execution.twins import blackhole_twin
from ttfuzz.harness.simulator.fast.launch import FastPath
from ttfuzz.harness.simulator.host.build import Builder
from ttfuzz.harness.simulator.host.runner import Runner
from ttfuzz.harness.simulator.host.units import unit_of
from ttfuzz.harness.simulator.machine.streams import Violation
from ttfuzz.harness.simulator.noc.tensors import checked_contents, with_changes
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.observation import Contents, Fault, Observation, Place

__all__ = ["MODELLED_CALLS", "Simulator", "emitted_calls"]


class Simulator:
    """Whatever a kernel does is that job's fault: it harms neither the caller nor other jobs."""

    def __init__(self) -> None:
        self._open()

    def run(
        self,
        jobs: Sequence[Launch | tuple[CompiledKernel, Sequence[Contents]]],
        *,
        timeline: bool = False,
        in_place: bool = False,
        keep_going: bool = False,
        counting: bool = False,
    ) -> list[Observation]:
        """Run each kernel on the given contents of its tensors. One g++ call serves them all.

        Identical jobs run once, and share their observation, also across chips if the chip cannot
        matter. A tensor that no thread writes may be the very array that was given.

        `in_place` puts the results into the arrays given, which must be contiguous and writable.
        With `keep_going`, a run goes on after a fault that leaves values to go on with. It then
        gives both its first fault and its tensors. `counting` gives each run's costs too.
        """
        if self._builder.is_full:
            self.close()
            self._open()
        options = Options(timeline, keep_going, counting)
        refusals = {kernel: refusal(kernel) for kernel in dict.fromkeys(job[0] for job in jobs)}
        units = {
            kernel: [unit_of(thread, kernel) for thread in kernel.threads]
            for kernel, refused in refusals.items()
            if not refused
        }
        built = self._builder.build(chain.from_iterable(units.values()))
        earlier: dict[CompiledKernel, list[tuple[Sequence[Contents], Observation]]] = {}

        def observe(kernel: CompiledKernel, given: Sequence[Contents]) -> Observation:
            twin = None if in_place or refusals[kernel] else blackhole_twin(kernel, units)
            if twin and not (seen_there := observe(twin, given)).fault:
                return seen_there
            runs = [] if in_place else earlier.setdefault(kernel, [])
            seen = next((seen for other, seen in runs if _are_same(given, other)), None)
            if seen is None:
                codes = refusals[kernel] or _codes(kernel, [built[unit] for unit in units[kernel]])
                seen = self._observe(kernel, codes, given, options, in_place=in_place)
                runs.append((given, seen))
            return seen

        return [observe(kernel, given) for kernel, given, *_ in jobs]

    def unmodelled_calls(self, kernels: Sequence[CompiledKernel]) -> set[str]:
        built = self._builder.build(
            unit_of(t, kernel) for kernel in kernels for t in kernel.threads
        )
        return {name for fault in _unmodelled(built.values()) for name in fault.message.split(", ")}

    def close(self) -> None:
        self._runner.close()
        self._builder.close()

    def _open(self) -> None:
        self._builder = Builder()
        self._runner = Runner(self._builder.runner)
        self._fast_path = FastPath(self._builder)

    def _observe(
        self,
        kernel: CompiledKernel,
        codes: Sequence[bytes] | Fault,
        given: Sequence[Contents],
        options: Options,
        *,
        in_place: bool,
    ) -> Observation:
        if isinstance(codes, Fault):
            return Observation(fault=codes)
        try:
            contents = checked_contents(kernel, given)
            program = BuiltKernel(self._runner, kernel, codes, options.counting)
            seen, changes = self._simulate(program, contents, options)
            if options.counting:
                seen = replace(seen, costs=costs_of(kernel, program.counts))
            seen = replace(seen, warnings=seen.warnings + doubts(kernel))
            if changes is None or (seen.fault and not options.keep_going):
                return seen
            return replace(seen, tensors=with_changes(kernel, contents, changes, in_place=in_place))
        except Violation as violation:
            return Observation(fault=violation.fault)
        except (ArithmeticError, LookupError, TypeError, ValueError) as error:
            # Arguments that the model did not foresee: our shortcoming, and this job's alone.
            self._runner.close()
            return Observation(fault=Fault("unsupported", "simulator-error", repr(error)))
        except BaseException:
            # An interrupt may have left half a conversation in the pipes.
            self._runner.close()
            raise

    def _simulate(
        self, program: BuiltKernel, contents: Sequence[Contents], options: Options
    ) -> Outcome:
        try:
            with np.errstate(all="ignore"):
                outcome = None
                # Lockstep is as quick as the fast path only on a grid of many nodes.
                if not (options.timeline or options.counting):
                    outcome = self._fast_path.run(program, contents)
                if not options.timeline:
                    outcome = outcome or in_lockstep(program, contents)
                return outcome or under_every_schedule(program, contents, options)
        finally:
            if program.crashed:
                self._runner.close()


def _are_same(first: Sequence[Contents], second: Sequence[Contents]) -> bool:
    """Bit for bit, since -0 is not 0 here, and a NaN is itself."""
    return len(first) == len(second) and all(
        one is two
        or ((one.dtype, one.shape, one.tobytes()) == (two.dtype, two.shape, two.tobytes()))
        for one, two in zip(map(np.asarray, first), map(np.asarray, second), strict=True)
    )


def _unmodelled(built: Iterable[bytes | Fault]) -> list[Fault]:
    return [each for each in built if isinstance(each, Fault) and each.rule == "unmodelled-call"]


def _codes(kernel: CompiledKernel, built: Sequence[bytes | Fault]) -> list[bytes] | Fault:
    codes, faults = [], []
    for thread, result in zip(kernel.threads, built, strict=True):
        if isinstance(result, Fault):
            places = tuple(Place(thread.name, place.line) for place in result.places)
            faults.append(replace(result, places=places))
        else:
            codes.append(result)
    if unmodelled := _unmodelled(faults):
        names = dict.fromkeys(name for fault in unmodelled for name in fault.message.split(", "))
        places = tuple(place for fault in unmodelled for place in fault.places)
        return Fault("unsupported", "unmodelled-call", ", ".join(names), places)
    return min(faults, key=lambda fault: fault.kind != "crash") if faults else codes
