"""What a kernel means: its class, its features, and the results that it must give."""

from collections.abc import Sequence
from dataclasses import dataclass, field, fields, replace
from enum import StrEnum
from math import inf, prod
from typing import TYPE_CHECKING, TypedDict, Unpack

from ttfuzz.reference.kernel.analysis.outline import Outline
from ttfuzz.reference.kernel.analysis.outlining import outline
from ttfuzz.reference.kernel.execution.executor import execute
from ttfuzz.reference.kernel.execution.run import Element, Peek, Rules, Run
from ttfuzz.reference.kernel.execution.terms import Term, uses
from ttfuzz.reference.kernel.features.catalogue import DECLINABLE, FEATURES
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.call_sequence import each_call, in_turn
from ttfuzz.reference.kernel.language.chips import CHIPS, Arch
from ttfuzz.reference.kernel.language.errors import TooLarge, Undefined, Unsupported
from ttfuzz.reference.kernel.language.formats import BLOCK_FLOATS
from ttfuzz.reference.kernel.language.memo import Remembering, known_of, remembered
from ttfuzz.reference.kernel.language.operations import SETTINGS
from ttfuzz.reference.kernel.numerics.precision import Precision, dtypes_in, precision_of
from ttfuzz.reference.kernel.rules import legality

# Importing torch takes seconds, and a process that only reads or generates never needs it.
if TYPE_CHECKING:
    from ttfuzz.reference.kernel.numerics.evaluation import Evaluator
    from ttfuzz.reference.kernel.numerics.expectation import ExpectedTensor

# All tensors of one call together, if ttfuzz is to make their contents: eight of 4096x4096.
MAX_TILES = 131_072
# A kernel with tensors of so many tiles may use all the work that a run may take. A small one has
# an eighth, so that an edit which makes a loop endless costs a reducer little.
_TILES_FOR_ALL_WORK, _LEAST_ALLOWANCE = 65_536, 1 / 8
_MAX_BUFFER_TILES = 32_768
_MAX_GRID = max((chip.grid for chip in CHIPS.values()), key=prod)
_NEVER_MERGED = ("unmerged-held-blocks", "held-across-reacquisition", "two-blocks-in-data-movement")
_RAW_ACCESSES = {"raw-read", "raw-write"}
_NO_PARTS_OF_A_RUN = ("tensors", "options", "idioms", "arch", *SETTINGS)
_PARTS_OF_A_RUN = [each.name for each in fields(m.Kernel) if each.name not in _NO_PARTS_OF_A_RUN]


class Legality(StrEnum):
    LEGAL = "legal"
    DECLINABLE = "may be declined"
    ILLEGAL = "illegal"


@dataclass(frozen=True)
class Meaning(Remembering):
    # The rule that an illegal kernel breaks, or "".
    violation: str
    features: frozenset[str]
    outlines: Sequence[Outline]
    run: Run
    # Of each earlier call, taken alone.
    earlier: tuple["Meaning", ...] = ()
    _expected: dict[Precision, list["ExpectedTensor"]] = field(default_factory=dict, repr=False)

    @property
    def legality(self) -> Legality:
        if self.violation:
            return Legality.ILLEGAL
        return Legality.DECLINABLE if self.features & DECLINABLE else Legality.LEGAL

    @property
    def excuses(self) -> tuple[str, ...]:
        """The features for which a compiler may refuse it, the broken rule first."""
        illegal = [f"illegal:{self.violation}"] if self.violation else []
        return (*illegal, *sorted(self.features & DECLINABLE))

    @property
    def writes(self) -> bool:
        return any(tensor.written for tensor in self.run.tensors.values())

    def tensors(self, uses_matrix_unit: bool = True) -> list["ExpectedTensor"]:
        """On ttfuzz's own inputs. Code that leaves the matrix unit alone owes more of float32."""
        from ttfuzz.reference.kernel.numerics.expectation import on_own_inputs

        if (precision := precision_of(self.outlines, uses_matrix_unit)) not in self._expected:
            self._expected[precision] = on_own_inputs(self.run, self.outlines, uses_matrix_unit)
        return self._expected[precision]

    def leftovers(self) -> dict[tuple[m.Node, str], int]:
        """The tiles that are pushed and never popped, by a node that does wait on their buffer."""
        queues = self.run.queues.items()
        return {
            key: q.pushed - q.popped
            for key, q in queues
            if q.pushed != q.popped and q.threads["wait"]
        }

    def unawaited(self) -> dict[tuple[m.Node, str], int]:
        """The tiles that are pushed by a node that never waits on their buffer."""
        return {key: q.pushed for key, q in self.run.queues.items() if not q.threads["wait"]}


class _OwnInputs:
    """Raw reads of ttfuzz's own inputs."""

    def __init__(self, outlines: Sequence[Outline]) -> None:
        self._outlines = outlines
        self.evaluator: Evaluator | None = None

    def __call__(self, term: Term, position: Sequence[int]) -> Element:
        from ttfuzz.reference.kernel.numerics.expectation import own_inputs

        self.evaluator = self.evaluator or own_inputs(self._outlines)[1]
        element = self.evaluator.element(term, position)
        if element.error:
            raise Unsupported("a raw read of an element that is not exact")
        return element


def run_draft(kernel: m.Kernel) -> Run:
    outlines = [outline(kernel, thread) for thread in kernel.threads]
    run = execute(outlines, _OwnInputs(outlines), Rules(_LEAST_ALLOWANCE, draft=True))
    if run.unordered:
        raise run.unordered
    return run


@remembered
def outlines_of(kernel: m.Kernel) -> list[Outline]:
    """Raises as `meaning` does."""
    # A copy, or the kernel and its analysis would keep each other alive.
    bare = replace(kernel)
    if kernel.earlier_calls:
        return [each.in_kernel(bare) for each in outlines_of(each_call(kernel)[-1])]
    _check_declarations(kernel)
    return [outline(bare, thread) for thread in kernel.threads]


def meaning(kernel: m.Kernel) -> Meaning:
    """Raises Undefined for a kernel that has none, and Unsupported if we cannot tell."""
    if isinstance(found := _analysed(kernel), Meaning):
        return found
    raise _without_frames(found)


def meaning_or_none(kernel: m.Kernel) -> Meaning | None:
    return found if isinstance(found := _analysed(kernel), Meaning) else None


@remembered
def _analysed(kernel: m.Kernel) -> Meaning | Undefined | Unsupported:
    try:
        if not kernel.earlier_calls:
            return _of_one_call(kernel)
        *earlier, last = each_call(kernel)
        before = (meaning(runs_like(call, last)) for call in earlier)
        return replace(_shared_with(kernel, meaning(last)), earlier=tuple(before))
    except (Undefined, Unsupported) as error:
        return _without_frames(error)


def _without_frames(error: Undefined | Unsupported) -> Undefined | Unsupported:
    """A copy. One that has been raised holds on to all that its callers held."""
    clean = type(error).__new__(type(error), *error.args)
    vars(clean).update(vars(error))
    return clean


def _of_one_call(kernel: m.Kernel) -> Meaning:
    outlines = outlines_of(kernel)
    tiles = sum(prod(m.tile_shape(tensor)) for tensor in kernel.tensors)
    if tiles > MAX_TILES:
        raise TooLarge(f"tensors over the limit of {MAX_TILES:,} tiles in all")
    allowance = min(max(tiles / _TILES_FOR_ALL_WORK, _LEAST_ALLOWANCE), 1)
    run = execute(outlines, peek := _OwnInputs(outlines), Rules(allowance))
    if run.unordered:
        raise run.unordered
    if run.scalers and peek.evaluator:
        raise Unsupported("raw reads in a kernel that takes a reduction's scaler from a tensor")
    result = _classified(outlines, run)
    if (
        run.writes_into_garbage
        and not result.violation
        and any(t.bound is not None and (t.bound == inf).any() for t in result.tensors())
    ):
        # A backend takes unwritten memory in a tensor for the compiler's fault.
        raise Unsupported("a block that raw writes fill only in part, and that reaches a tensor")
    return result


def _shared_with(kernel: m.Kernel, found: Meaning) -> Meaning:
    """For a kernel that runs as another does."""
    bare = replace(kernel)
    outlines = known_of(kernel)[outlines_of] = [each.in_kernel(bare) for each in found.outlines]
    features = found.features - FEATURES.in_source(found.outlines) | FEATURES.in_source(outlines)
    return replace(found, features=features, outlines=outlines, run=replace(found.run, kernel=bare))


def runs_like(kernel: m.Kernel, other: m.Kernel) -> m.Kernel:
    """The first of two single calls, with the other's run and expected values if they must agree.

    They must if the two differ only in options, idioms and chip, and in where their tensors lie.
    """
    is_alike = _analysed not in known_of(kernel) and _as_run(kernel) == _as_run(other)
    found = meaning_or_none(other) if is_alike else None
    # The inputs depend on the precision, and so does the run of a kernel that looks at elements.
    if found and not ("float32" in dtypes_in(found.outlines) and found.features & _RAW_ACCESSES):
        known_of(kernel)[_analysed] = _shared_with(kernel, found)
    return kernel


def _as_run(kernel: m.Kernel) -> tuple[object, ...]:
    tensors = [(t.name, t.shape, t.dtype, t.tile, t.same_as) for t in kernel.tensors]
    return tensors, *(getattr(kernel, name) for name in _PARTS_OF_A_RUN)


class Options(TypedDict, total=False):
    options: tuple[str, ...]
    fp32_dest_acc_en: bool | None
    dst_full_sync_en: bool | None
    arch: Arch


def with_options(kernel: m.Kernel, **options: Unpack[Options]) -> m.Kernel:
    """The two share their run and their expected values. Their features and classes may differ.

    An earlier call that has options of its own keeps them.
    """
    changed = replace(kernel, **options)
    if kernel.earlier_calls:
        pairs = zip(each_call(kernel), each_call(changed), strict=True)
        return in_turn(
            [with_options(old, **options | {"options": new.options}) for old, new in pairs]
        )
    return runs_like(changed, kernel)


def meaning_on_data(outlines: Sequence[Outline], peek: Peek) -> Meaning:
    """For a program's own data. The caller must weigh `run.unordered`, which is not raised."""
    run = execute(outlines, peek, Rules(lenient=True))
    if run.stuck and (violation := legality.violation(outlines, run)) == "pipe-deadlock":
        eager = execute(outlines, peek, Rules(lenient=True, eager_sends=True))
        if not (eager.stuck or any(eager.unreceived.values())):
            eager.excused = Undefined(legality.VIOLATIONS[violation])
            eager.excused.site = legality.telling_wait(run)
            run = eager
    if run.strays:
        reached = uses(term for state in run.tensors.values() for term, _ in state.written.values())
        for term in filter(reached.__contains__, run.strays):
            raise run.strays[term]
    return _classified(outlines, run)


def _classified(outlines: Sequence[Outline], run: Run) -> Meaning:
    found = FEATURES.in_source(outlines) | FEATURES.in_run(run)
    if run.stuck and "omitted-release-of-carried-block" in found:
        raise Unsupported("a wait without end, beside carried blocks whose release is omitted")
    if violation := legality.violation(outlines, run):
        return Meaning(violation, found | {f"illegal:{violation}"}, outlines, run)
    if run.undefined:
        raise run.undefined
    if run.stuck:
        waits = (f"`{name}` on {node} waits for {on.on}" for (node, name), on in run.stuck.items())
        raise _deadlock(run, "a deadlock", "; ".join(list(waits)[:4]))
    # Compilers document that they merge a run of acquisitions, and then free none of it early.
    if "held-blocks" in found and found.isdisjoint(_NEVER_MERGED):
        merged = execute(outlines, run.peek, replace(run.rules, merging=True))
        if merged.stuck:
            why = "a deadlock once the blocks that are held together are released together"
            raise _deadlock(merged, why)
    return Meaning("", found, outlines, run)


def _deadlock(run: Run, reason: str, detail: str = "") -> Undefined:
    error = Undefined(reason, detail)
    error.site = legality.telling_wait(run)
    return error


def _check_declarations(kernel: m.Kernel) -> None:
    if any(min(tensor.shape, default=0) < 1 for tensor in kernel.tensors):
        raise Unsupported("a tensor that is empty, or has no dimensions")
    if len({tensor.tile for tensor in kernel.tensors}) > 1:
        raise Unsupported("tensors that differ in their layout or in the shape of their tiles")
    for tensor in kernel.tensors:
        if tensor.tile == m.ROW_MAJOR and tensor.dtype in BLOCK_FLOATS:
            raise Undefined("a tensor of block floats that is not tiled", f"`{tensor.name}`")
    if len(kernel.grid) != 2 or min(kernel.grid) < 1:
        raise Undefined("a grid that is not two positive numbers", str(kernel.grid))
    if prod(kernel.grid) > prod(_MAX_GRID):
        raise TooLarge("a grid over the chip's {}x{} nodes".format(*_MAX_GRID))
    for buffer in kernel.buffers:
        if not buffer.shape or min(*buffer.shape, buffer.blocks) < 1:
            raise Undefined("a buffer that holds no tiles", f"`{buffer.name}`")
        if prod(buffer.shape) * buffer.blocks > _MAX_BUFFER_TILES:
            raise TooLarge(f"a buffer over the limit of {_MAX_BUFFER_TILES:,} tiles")
    kinds = [thread.kind for thread in kernel.threads]
    if not kinds or kinds.count("compute") > 1 or kinds.count("datamovement") > 2:
        raise Unsupported("no thread, or more than one for compute and two for data movement")
    nodes = set(kernel.nodes)
    for net in kernel.nets:
        if any(not nodes >= {pipe.source, pipe.first, pipe.last} for pipe in net.pipes):
            raise Undefined("a pipe that leaves the grid", f"`{net.name}`")
