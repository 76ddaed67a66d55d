"""What a launch costs: from the calls that its threads make, on all nodes, and from its layout."""

import inspect
import math
from collections import Counter
from collections.abc import Iterable

from ttfuzz.harness.simulator.compute import tile_calls
from ttfuzz.harness.simulator.execution.records import Record
from ttfuzz.harness.simulator.machine.layout import Layout
from ttfuzz.oracles.code_size import own_code
from ttfuzz.oracles.compilation import CompiledKernel
from ttfuzz.oracles.costs import Costs, Measure

_WORD = 4
# Where each transfer has its size among its arguments. A multicast is sent once.
_SIZE_AT = {"read_tensor": 2, "write_tensor": 2, "read_node": -1, "write_nodes": -1}
_OF_A_WORD = ("write_word", "increment")
_BARRIERS = ("read_barrier", "writes_flushed", "write_barrier", "atomic_barrier")


def _measure_of(call: str) -> Measure | None:
    if call.startswith("tile_regs_"):
        return Measure.DST_SECTIONS if call == "tile_regs_acquire" else None
    is_init = any(word in call for word in ("init", "reconfig", "startup"))
    return Measure.INITS if is_init else Measure.TILE_OPERATIONS


def _extents_of(call: str) -> list[int]:
    """Where a call on a block has the arguments whose product is its tiles."""
    _, *names = inspect.signature(tile_calls.CALLS[call]).parameters
    return [at for at, name in enumerate(names) if name in ("count", "columns", "rows")]


_MEASURES = {
    **{call: measure for call in tile_calls.CALLS if (measure := _measure_of(call))},
    **dict.fromkeys((*_SIZE_AT, *_OF_A_WORD), Measure.NOC_TRANSFERS),
    **dict.fromkeys(_BARRIERS, Measure.BARRIERS),
}
_EXTENTS = {c: _extents_of(c) for c, m in _MEASURES.items() if m is Measure.TILE_OPERATIONS}


def count_calls(records: Iterable[Record]) -> Counter[Measure]:
    counts = Counter[Measure]()
    for name, _, arguments in records:
        if measure := _MEASURES.get(name):
            counts[measure] += math.prod(arguments[at] for at in _EXTENTS.get(name, ()))
        if measure is Measure.NOC_TRANSFERS:
            counts[Measure.NOC_BYTES] += arguments[_SIZE_AT[name]] if name in _SIZE_AT else _WORD
    return counts


def l1_bytes(kernel: CompiledKernel) -> int:
    return Layout(kernel).most_bytes + kernel.scratch_bytes


def costs_of(kernel: CompiledKernel, calls: Counter[Measure]) -> Costs:
    """L1 and code are those of the fullest node, since that is where they run out."""
    sizes = [*map(own_code, kernel.threads)]
    return {measure: calls[measure] for measure in Measure if measure.is_counted} | {
        Measure.L1: l1_bytes(kernel),
        Measure.CODE_SIZE: max(sum(sizes[at] for at in on) for on in kernel.placement().values()),
    }
