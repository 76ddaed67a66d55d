"""Shapes of source that compilers find hard, or may decline, each a predicate with a name.

They describe a kernel and never judge a compiler: a kernel that has one is compiled, run and
compared like any other. Triggers of known bugs are made of them, so each is as narrow as its cause.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import prod

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.operations import MATMULS, REDUCTIONS
from ttfuzz.reference.kernel.outline import Block, Event, Outline, Path, exclusive, within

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
)


def hazard(holds: ThreadHazard) -> ThreadHazard:
    HAZARDS[holds.__name__.replace("_", "-")] = holds
    return holds


def kernel_hazard(holds: KernelHazard) -> KernelHazard:
    KERNEL_HAZARDS[holds.__name__.replace("_", "-")] = holds
    return holds


def overlapping(outline: Outline) -> Iterator[tuple[Block, Block]]:
    """Each pair of blocks that are held at once on one side of one buffer, older first."""
    for older, newer in combinations(outline.blocks, 2):
        same_side = older.buffer is newer.buffer and older.side == newer.side
        if same_side and newer.at < older.end and not exclusive(older.path, newer.path):
            yield older, newer


def _beyond(event: Event) -> list[str]:
    """The kinds of region between an event and the acquisition of its block."""
    assert event.block
    return [region.kind for region in event.path[len(event.block.path) :]]


def _loops(path: Path) -> Path:
    return tuple(region for region in path if region.kind == "for")


@hazard
def held_across_reacquisition(outline: Outline) -> bool:
    return any(older.path != newer.path for older, newer in overlapping(outline))


@hazard
def two_blocks_in_data_movement(outline: Outline) -> bool:
    moving = outline.thread.kind != "compute"
    return moving and any(older.path == newer.path for older, newer in overlapping(outline))


@hazard
def unmerged_held_blocks(outline: Outline) -> bool:
    """Only an unbroken run of acquisitions of one-row blocks is documented to work."""
    if outline.thread.kind != "compute":
        return False
    for older, newer in overlapping(outline):
        between = outline.events[older.at : newer.at]
        if older.path == newer.path and (
            prod(older.type.shape[:-1]) > 1
            or any(
                event.kind in ("if", "for")
                or (event.kind != "acquire" and event.block and event.block.buffer is older.buffer)
                or any(b.buffer is older.buffer for v in event.values for b in v.blocks())
                for event in between
            )
        ):
            return True
    return False


@hazard
def operation_on_two_held_blocks(outline: Outline) -> bool:
    for value in outline.values:
        if value.op in ("add", "sub", "mul") and value.kind == "tiles":
            left, right = (arg.block for arg in value.args)
            if left and right and left is not right and left.buffer is right.buffer:
                return True
    return False


@hazard
def accumulation_outside_loop(outline: Outline) -> bool:
    return any(not _loops(event.path) for event in outline.of("accumulate"))


@hazard
def reserved_inside_accumulation_loop(outline: Outline) -> bool:
    return any(_loops(e.path) and "for" not in _beyond(e) for e in outline.of("accumulate"))


@hazard
def conditional_accumulation(outline: Outline) -> bool:
    for event in outline.of("accumulate"):
        kinds = _beyond(event)
        if _loops(event.path) and event.path[-1].kind != "for":
            return True
        if "for" in kinds and set(kinds[kinds.index("for") :]) != {"for"}:
            return True
    return False


def _accumulation_loops(outline: Outline) -> Iterator[tuple[Event, Path]]:
    """Each `+=`, and the path into the outermost loop around it that its block outlives."""
    for event in outline.of("accumulate"):
        assert event.block
        if "for" in (kinds := _beyond(event)):
            yield event, event.path[: len(event.block.path) + kinds.index("for") + 1]


@hazard
def store_in_accumulation_loop(outline: Outline) -> bool:
    stores = outline.of("store")
    return any(within(s.path, loop) for _, loop in _accumulation_loops(outline) for s in stores)


def _seeds(outline: Outline) -> Iterator[tuple[Path, Path]]:
    """The path of each write before an accumulation loop, and of that loop's statement."""
    for event, loop in _accumulation_loops(outline):
        assert event.block
        for write in event.block.events:
            before = write.kind in ("store", "accumulate") and write.at < loop[-1].opening.at
            if before and not exclusive(write.path, loop):
                yield (write.path[:-1] if write.kind == "accumulate" else write.path), loop[:-1]


@hazard
def seed_outside_branch(outline: Outline) -> bool:
    return any(not within(seed, loop) for seed, loop in _seeds(outline))


@hazard
def conditional_seed(outline: Outline) -> bool:
    return any(not within(loop, seed) for seed, loop in _seeds(outline))


@hazard
def value_used_after_release(outline: Outline) -> bool:
    return any(
        block.end < event.at
        for event in outline.of("store", "accumulate")
        for block in event.values[0].blocks()
        if not any(v.op.endswith("merge") for v in event.values[0].graph())
    )


@hazard
def value_stored_in_two_regions(outline: Outline) -> bool:
    stores = [e for e in outline.of("store", "accumulate") if e.values[0].op != "block"]
    return any(
        one.values[0] is other.values[0] and one.path != other.path
        for one, other in combinations(stores, 2)
    )


@hazard
def unstored_buffer_result(outline: Outline) -> bool:
    """The result of a transpose or a reduction goes straight into elementwise arithmetic."""
    return any(
        arg.op in (*REDUCTIONS, "transpose")
        for value in outline.values
        if value.op not in (*REDUCTIONS, *MATMULS, "transpose", "broadcast")
        for arg in value.args
    )


@hazard
def two_matmuls_in_one_store(outline: Outline) -> bool:
    return any(
        sum(value.op in MATMULS for value in event.values[0].graph()) > 1
        for event in outline.of("store", "accumulate")
    )


@hazard
def name_first_bound_in_both_branches(outline: Outline) -> bool:
    return any(value.op == "first-merge" for value in outline.values)


@hazard
def name_escapes_region(outline: Outline) -> bool:
    return bool(outline.escaped)


@hazard
def rebound_in_loop_without_reading(outline: Outline) -> bool:
    return any(
        value.op == "loop-merge" and value not in value.args[-1].graph() for value in outline.values
    )


@hazard
def index_updated_in_place(outline: Outline) -> bool:
    return any(
        isinstance(event.statement, m.Update) and event.values[0].kind != "tiles"
        for event in outline.of("assign")
    )


@hazard
def float_equality(outline: Outline) -> bool:
    return any(
        v.op in ("==", "!=", "<=", ">=") and v.args[0].kind == "float" for v in outline.values
    )


@hazard
def store_into_waited_block(outline: Outline) -> bool:
    return any(e.block and e.block.side == "wait" for e in outline.of("store", "accumulate"))


@hazard
def copy_waited_in_region(outline: Outline) -> bool:
    return any(event.path != event.values[0].path for event in outline.of("await"))


@hazard
def partial_release_in_region(outline: Outline) -> bool:
    return any(
        isinstance(event.statement, m.Release) and event.statement.tiles and _beyond(event)
        for event in outline.of("release")
    )


@kernel_hazard
def misuse_in_dead_code(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    """What would be illegal if it ran: a compiler may reject it without knowing that it won't."""
    sides = {(b.buffer.name, b.side, o.thread.name) for o in outlines for b in o.blocks}
    threads = Counter((buffer, side) for buffer, side, _ in sides)
    if any(n > 1 or (s == "wait" and not threads[b, "reserve"]) for (b, s), n in threads.items()):
        return True
    for outline in outlines:
        for release in outline.of("release"):
            block, statement = release.block, release.statement
            if not (block and isinstance(statement, m.Release)) or statement.tiles:
                continue
            later = [
                event
                for event in outline.events[release.at + 1 :]
                if (event.block is block and not isinstance(event.statement, m.Settle))
                or any(value.block is block for value in event.values)
            ]
            wrong_kind = statement.action != m.RELEASE_OF[block.side]
            if wrong_kind or any(not exclusive(release.path, event.path) for event in later):
                return True
    return False


@kernel_hazard
def opaque_pipe_guard(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    """The verifier follows only net tests, and coordinates compared with constants."""
    if not kernel.nets:
        return False
    plain = {
        "node",
        "literal",
        "captured",
        "net-test",
        "and",
        "or",
        "==",
        "!=",
        "<",
        "<=",
        ">",
        ">=",
    }
    for outline in outlines:
        for event in outline.of("if"):
            used = {value.op for value in event.values[0].graph()}
            if "node" in used and not used <= plain:
                return True
    return False


@kernel_hazard
def gather_exceeds_buffer(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    nets = {net.name: net for net in kernel.nets}
    for outline in outlines:
        for event in outline.of("receive"):
            callback = event.values[0].path[-1].statement
            assert event.block and isinstance(callback, m.OnPipes)
            arrivals = Counter(n for pipe in nets[callback.net].pipes for n in m.receivers(pipe))
            if max(arrivals.values()) > event.block.buffer.blocks:
                return True
    return False


@kernel_hazard
def over_memory_budget(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    """Leaves room in the 1.4 MB of L1, and among the 32 buffers, for the compiler's own."""
    size = sum(
        prod(buffer.shape)
        * buffer.blocks
        * (4096 if kernel.dtype_of(buffer) == "float32" else 2048)
        for buffer in kernel.buffers
    )
    return size > 1_100_000 or len(kernel.buffers) > 24
