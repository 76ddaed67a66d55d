"""A launch of a user's program, on the program's own data: what `run` and `check` make of it."""

import gc
import time
from dataclasses import dataclass, replace

from ttfuzz.harness.compilers.launches import ScriptLaunch
from ttfuzz.harness.metal.check import HeaderCheck
from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.harness.targets.kernel.reading import Expected, units_of
from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.observation import Fault
from ttfuzz.oracles.run import judge_run
from ttfuzz.oracles.verdict import REPEATED, Judgement
from ttfuzz.reference.kernel.language.errors import Site, Undefined, Unsupported
from ttfuzz.reference.kernel.language.model import Kernel
from ttfuzz.reference.kernel.rules.capacity import buffer_bytes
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
    reference_seconds: float = 0.0


def judge(
    launch: ScriptLaunch,
    simulator: Simulator,
    check: HeaderCheck | None = None,
    is_repeat: bool = False,
) -> Outcome:
    """A repeat is simulated, and not compared."""
    # A large launch makes millions of objects, which the collector would visit again and again.
    gc.disable()
    try:
        began = time.monotonic()
        kernel, expected = (None, Unsupported(REPEATED)) if is_repeat else _read(launch)
        read = time.monotonic()
        (seen,) = simulator.run([(launch.kernel, launch.tensors)], in_place=True, keep_going=True)
        seen = check.onto(launch.kernel, seen) if check else seen
        simulated = time.monotonic()
        judgement, site = judge_run(launch.kernel, seen, expected)
    finally:
        gc.enable()
    seconds = read - began + time.monotonic() - simulated
    if kernel and judgement.symptom == "l1-exceeded":
        judgement = _with_owner_of_buffers(judgement, kernel)
    place = _place(launch, kernel, site, seen.fault)
    return Outcome(judgement, bool(seen.tensors), seen.printed, kernel, *place, seconds)


def _with_owner_of_buffers(judgement: Judgement, kernel: Kernel) -> Judgement:
    """A compiler should refuse them, but it cannot make them fit."""
    if (size := buffer_bytes(kernel)) <= kernel.chip.l1_bytes:
        return judgement
    detail = f"the source's own buffers take {size:,} bytes. On the simulator, {judgement.detail}"
    return replace(judgement, detail=detail, compared=False, own_fault=True)


def _read(launch: ScriptLaunch) -> tuple[Kernel | None, Expected | Undefined | Unsupported]:
    if launch.call is None:
        return None, Unsupported("a launch whose source was not seen")
    kernel = None
    try:
        kernel = from_call(launch.call)
        return kernel, Expected(kernel, launch.tensors, units_of(launch.kernel))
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
