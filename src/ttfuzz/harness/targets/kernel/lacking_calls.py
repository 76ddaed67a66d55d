"""The calls that a build can emit and the simulator lacks, found from the build itself."""

import re
from collections.abc import Set
from typing import NamedTuple

from ttfuzz.harness.simulator.host.declarations import declared_names
from ttfuzz.harness.targets.kernel.explaining.ir.spelling import NOT_PLAIN_CALLS
from ttfuzz.harness.targets.kernel.judging import KernelJudge


class Lacking(NamedTuple):
    calls: list[str]
    # The compiler pastes their C++ into a kernel, so only a kernel that has one would tell.
    untried_helpers: list[str]


def lacking_calls(judge: KernelJudge, operations: Set[str]) -> Lacking:
    """g++ decides for what the specimens emit. Any other operation must be one that we know."""
    kernels = judge.probes.compiled()
    tried = {word for k in kernels for t in k.threads for word in re.findall(r"\w+", t.cpp)}
    known = {name.lower() for name in declared_names() | tried}
    # Early releases name an operation as C++ would.
    names = {name.partition("<")[0].replace("::", ".") for name in operations}
    unknown = {
        name
        for name in names
        if f"ttkernel.{name}" not in NOT_PLAIN_CALLS and name.split(".")[-1].lower() not in known
    }
    helpers = {name for name in unknown if name.startswith("experimental.")}
    return Lacking(
        sorted(unknown - helpers | judge.simulator.unmodelled_calls(kernels)), sorted(helpers)
    )
