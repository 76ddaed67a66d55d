"""A launch of a user's program, on the program's own data: what `run` and `check` make of it."""

import gc
from dataclasses import dataclass

from ttfuzz.harness.compilers.launches import ScriptLaunch
from ttfuzz.harness.metal.check import HeaderCheck
from ttfuzz.harness.simulator.emitted_calls import uses_matrix_unit
from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.harness.targets.kernel.reading import Expected
from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.observation import Fault
from ttfuzz.oracles.run import judge_run
from ttfuzz.oracles.verdict import Judgement
from ttfuzz.reference.kernel.language.errors import Site, Undefined, Unsupported
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.text.reader import from_call


@dataclass(frozen=True)
class Outcome:
    judgement: Judgement
    # Whether the launch's arrays now hold results that the program can go on with.
    has_values: bool = False
    printed: str = ""
    # What the reference read from the call, whether or not that has a meaning.
    kernel: Kernel | None = None
    line: str | None = None
    node: Node | None = None
    thread: str | None = None


def judge(launch: ScriptLaunch, simulator: Simulator, check: HeaderCheck | None = None) -> Outcome:
    # A large launch makes millions of objects, which the collector would visit again and again.
    gc.disable()
    try:
        kernel, expected = _read(launch)
        (seen,) = simulator.run([(launch.kernel, launch.tensors)], in_place=True, keep_going=True)
        seen = check.onto(launch.kernel, seen) if check else seen
        judgement, site = judge_run(launch.kernel, seen, expected)
    finally:
        gc.enable()
    place = _place(launch, kernel, site, seen.fault)
    return Outcome(judgement, bool(seen.tensors), seen.printed, kernel, *place)


def _read(launch: ScriptLaunch) -> tuple[Kernel | None, Expected | Undefined | Unsupported]:
    if launch.call is None:
        return None, Unsupported("a launch whose source was not seen")
    kernel, code = None, launch.kernel
    try:
        kernel = from_call(launch.call)
        return kernel, Expected(
            kernel, launch.tensors, code.fp32_dest_acc_en, uses_matrix_unit(code)
        )
    except (Undefined, Unsupported) as error:
        return kernel, error.with_traceback(None)


def _place(
    launch: ScriptLaunch, kernel: Kernel | None, site: Site | None, fault: Fault | None
) -> tuple[str | None, Node | None, str | None]:
    """The line, node and thread: as the reference names them, or else as the simulator does."""
    if site and site.line and kernel:
        file = next(thread.file for thread in kernel.threads if thread.name == site.thread)
        return f"{file}:{site.line}", site.node, site.thread
    if not fault:
        return None, None, None
    for place in fault.places:
        if line := launch.source_of(place):
            return line, fault.node, place.thread
    return None, fault.node, fault.places[0].thread if fault.places else None
