"""When a launch for another chip must end as the same launch does on a Blackhole."""

import re
from collections.abc import Container
from dataclasses import replace

from ttfuzz.harness.simulator.numerics.pages import tensor_form
from ttfuzz.oracles.compilation import CompiledKernel

# The chip's macros, the coordinates of nodes, the size of a packet, and the calls with a defect on
# one chip. A rule that depends on the chip must add what shows it in the C++.
_DEPENDS_ON_CHIP = re.compile(
    r"ARCH_|NOC_MAX|my_[xy]|_virtual_|noc_(addr|[xy])|Endpoint|emaphore"
    r"|multicast|packet|_state|async_\w+\s*<|bcast|reduce_tile"
)
# Far from the least room that any chip has for a thread's code.
_SHORT_CPP = 16_000


def blackhole_twin(
    kernel: CompiledKernel, among: Container[CompiledKernel]
) -> CompiledKernel | None:
    """If that has no fault, nor has this. Not the reverse: its alignment is the stricter."""
    if kernel.arch == "blackhole" or (twin := replace(kernel, arch="blackhole")) not in among:
        return None
    is_alike = (
        not (kernel.headers or kernel.allocations)
        and all(tensor_form(t, kernel.chip) is tensor_form(t, twin.chip) for t in kernel.tensors)
        and not any(
            t.defines or len(t.cpp) > _SHORT_CPP or _DEPENDS_ON_CHIP.search(t.cpp)
            for t in kernel.threads
        )
    )
    return twin if is_alike else None
