"""What a kernel means: its class, its features, and the results that it must give."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from enum import StrEnum
from functools import cache, lru_cache, partial
from math import inf, prod
from typing import TYPE_CHECKING

from ttfuzz.reference.kernel import legality
from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.declinable import DECLINABLE
from ttfuzz.reference.kernel.errors import TooLarge, Undefined, Unsupported
from ttfuzz.reference.kernel.executor import execute
from ttfuzz.reference.kernel.features import features
from ttfuzz.reference.kernel.formats import DEFAULT_DTYPE, FORMATS
from ttfuzz.reference.kernel.outline import Outline
from ttfuzz.reference.kernel.outlining import outline
from ttfuzz.reference.kernel.run import Run
from ttfuzz.reference.kernel.tensors import TileIndex
from ttfuzz.reference.kernel.terms import Term

if TYPE_CHECKING:
    from ttfuzz.reference.kernel.evaluation import Evaluator, ExpectedTensor

# All tensors of one call together: eight of 2048x2048.
MAX_TILES = 32_768
# An unharvested Blackhole's.
MAX_GRID = (13, 10)
_NEVER_MERGED = ("unmerged-held-blocks", "held-across-reacquisition", "two-blocks-in-data-movement")


class Legality(StrEnum):
    LEGAL = "legal"
    DECLINABLE = "may be declined"
    ILLEGAL = "illegal"


@dataclass(frozen=True)
class Meaning:
    legality: Legality
    # The rule that an illegal kernel breaks, or "".
    violation: str
    features: frozenset[str]
    outlines: Sequence[Outline]
    run: Run

    @property
    def excuses(self) -> tuple[str, ...]:
        """The features for which a compiler may refuse it, the broken rule first."""
        illegal = [f"illegal:{self.violation}"] if self.violation else []
        return (*illegal, *sorted(legality.declinable(self.features)))

    def tensors(self) -> list["ExpectedTensor"]:
        evaluator = _evaluator(self.run.kernel, self.outlines, self.run.scalers)
        states = self.run.tensors.values()
        return [evaluator.expected(position, state) for position, state in enumerate(states)]

    def carried(self, node: m.Node, buffer: str) -> list[Term | None]:
        """The blocks that a buffer must carry on a node, in order."""
        return self.run.queues[node, buffer].carried

    def leftovers(self) -> dict[tuple[m.Node, str], int]:
        """The tiles that are pushed and never popped, by a node that does wait on their buffer."""
        queues = self.run.queues.items()
        return {
            key: q.pushed - q.popped
            for key, q in queues
            if q.pushed != q.popped and q.threads["wait"]
        }


def _evaluator(
    kernel: m.Kernel, outlines: Sequence[Outline], ones: Collection[tuple[int, TileIndex]] = ()
) -> "Evaluator":
    # Importing torch takes seconds, and a process that only reads or generates never needs it.
    from ttfuzz.reference.kernel.evaluation import Evaluator

    types = {value.type.dtype for each in outlines for value in each.values if value.type}
    narrowed = kernel.fp32_dest_acc_en is False or any("full-fp32" in o for o in kernel.options)
    types.update((tensor.dtype for tensor in kernel.tensors), [DEFAULT_DTYPE] * narrowed)
    return Evaluator(min((FORMATS[dtype].precision for dtype in types), default=0), ones)


def run_draft(kernel: m.Kernel) -> Run:
    outlines = [outline(kernel, thread) for thread in kernel.threads]
    return _run(kernel, outlines, draft=True, merging=False)


def _run(kernel: m.Kernel, outlines: Sequence[Outline], draft: bool, merging: bool) -> Run:
    evaluator = cache(partial(_evaluator, kernel, outlines))

    def peek(term: Term, position: Sequence[int]) -> float:
        return evaluator().element(term, position)

    run = execute(kernel, outlines, peek, draft, merging)
    if run.scalers and evaluator.cache_info().currsize:
        raise Unsupported("raw reads in a kernel that takes a reduction's scaler from a tensor")
    return run


@lru_cache(maxsize=1)
def as_written(kernel: m.Kernel) -> tuple[list[Outline], frozenset[str]]:
    """The outlines, and the features that show without a run. Raises as `meaning` does."""
    _check_declarations(kernel)
    outlines = [outline(kernel, thread) for thread in kernel.threads]
    return outlines, features(kernel, outlines)


@lru_cache(maxsize=96)
def meaning(kernel: m.Kernel) -> Meaning:
    """Raises Undefined for a kernel that has none, and Unsupported if we cannot tell."""
    outlines, written = as_written(kernel)
    run = _run(kernel, outlines, draft=False, merging=False)
    found = written | run.features | DECLINABLE.in_run(run)
    if violation := legality.violation(outlines, run):
        return Meaning(Legality.ILLEGAL, violation, found | {f"illegal:{violation}"}, outlines, run)
    if run.undefined:
        raise run.undefined
    if run.stuck:
        waits = (f"`{name}` on {node} waits for {on.on}" for (node, name), on in run.stuck.items())
        raise Undefined("a deadlock", "; ".join(list(waits)[:4]))
    # Compilers document that they merge a run of acquisitions, and then free none of it early.
    merged = "held-blocks" in found and found.isdisjoint(_NEVER_MERGED)
    if merged and _run(kernel, outlines, draft=False, merging=True).stuck:
        raise Undefined("a deadlock once the blocks that are held together are released together")
    kind = Legality.DECLINABLE if legality.declinable(found) else Legality.LEGAL
    result = Meaning(kind, "", found, outlines, run)
    if run.writes_into_garbage and any(
        tensor.bound is not None and (tensor.bound == inf).any() for tensor in result.tensors()
    ):
        # A backend takes unwritten memory in a tensor for the compiler's fault.
        raise Unsupported("a block that raw writes fill only in part, and that reaches a tensor")
    return result


def meaning_or_none(kernel: m.Kernel) -> Meaning | None:
    try:
        return meaning(kernel)
    except (Undefined, Unsupported):
        return None


def _check_declarations(kernel: m.Kernel) -> None:
    if any(len(tensor.shape) < 2 or min(tensor.shape) < 1 for tensor in kernel.tensors):
        raise Unsupported("a tensor that is empty, or has fewer than two dimensions")
    tiles = sum(prod(m.tile_shape(tensor)) for tensor in kernel.tensors)
    if tiles > MAX_TILES:
        raise TooLarge(f"tensors over the limit of {MAX_TILES:,} tiles in all")
    if len(kernel.grid) != 2 or min(kernel.grid) < 1:
        raise Undefined("a grid that is not two positive numbers", str(kernel.grid))
    if any(size > most for size, most in zip(kernel.grid, MAX_GRID, strict=True)):
        raise TooLarge("a grid over the chip's {}x{} nodes".format(*MAX_GRID))
    for buffer in kernel.buffers:
        if len(buffer.shape) < 2 or min(*buffer.shape, buffer.blocks) < 1:
            raise Undefined("a buffer that holds no tiles", f"`{buffer.name}`")
        if prod(buffer.shape) * buffer.blocks > MAX_TILES:
            raise TooLarge(f"a buffer over the limit of {MAX_TILES:,} tiles")
    if sorted(thread.kind for thread in kernel.threads) != ["compute", *["datamovement"] * 2]:
        raise Unsupported("other threads than one for compute and two for data movement")
    nodes = set(kernel.nodes)
    for net in kernel.nets:
        if any(not nodes >= {pipe.source, pipe.first, pipe.last} for pipe in net.pipes):
            raise Undefined("a pipe that leaves the grid", f"`{net.name}`")
