"""The tables of hazards. A predicate's name, with hyphens, is the name of its feature."""

from collections.abc import Callable, Sequence
from functools import wraps

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.outline import Outline

ThreadHazard = Callable[[Outline], bool]
KernelHazard = Callable[[m.Kernel, Sequence[Outline]], bool]

HAZARDS: dict[str, ThreadHazard] = {}
KERNEL_HAZARDS: dict[str, KernelHazard] = {}
# Those that only running the kernel shows.
RUN_HAZARDS = (
    "loop-crosses-zero",
    "negative-step",
    "negative-division",
    "held-blocks-straddle-end",
    "remainder-reacquired",
    "dead-code-beside-pipes",
)


def hazard(holds: ThreadHazard) -> ThreadHazard:
    HAZARDS[holds.__name__.replace("_", "-")] = holds
    return holds


def compute_hazard(holds: ThreadHazard) -> ThreadHazard:
    """One about block values, which spares it the many indices of data movement."""
    hazard(wraps(holds)(lambda outline: outline.thread.kind == "compute" and holds(outline)))
    return holds


def kernel_hazard(holds: KernelHazard) -> KernelHazard:
    KERNEL_HAZARDS[holds.__name__.replace("_", "-")] = holds
    return holds
