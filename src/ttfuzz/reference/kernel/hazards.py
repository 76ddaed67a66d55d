"""Shapes of source that compilers find hard, or may decline, each a predicate with a name.

They describe a kernel and never judge a compiler: a kernel that has one is compiled, run and
compared like any other. Triggers of known bugs are made of them, so each is as narrow as its cause.
"""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations
from math import prod

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.operations import BUFFER_FUNCTIONS, COMPARISONS, MATMULS, REDUCTIONS
from ttfuzz.reference.kernel.outline import Block, Event, Outline, Path, Value, exclusive, within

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
def operation_on_held_blocks(outline: Outline) -> bool:
    """`+`, `-` or `*` straight on two blocks that lie at different depths in their buffers."""
    depth = Counter(newer for older, newer in overlapping(outline) if older.path == newer.path)
    for value in outline.values:
        if value.op in ("add", "sub", "mul"):
            left, right = (arg.block for arg in value.args)
            if left and right and depth[left] != depth[right]:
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


@hazard
def negative_literal(outline: Outline) -> bool:
    """One that stands alone or is compared, not one that takes part in arithmetic."""
    alone = [value for event in outline.events for value in event.values]
    alone += [arg for value in outline.values if value.op in COMPARISONS for arg in value.args]
    return any(v.kind == "int" and isinstance(v.expr, m.Const) and v.expr.value < 0 for v in alone)


@hazard
def bitwise_index(outline: Outline) -> bool:
    return any(value.op in ("&", "|", "^") for value in outline.values)


@hazard
def comparison_operator_on_blocks(outline: Outline) -> bool:
    return any(
        value.kind == "tiles" and isinstance(value.expr, m.Op) and value.expr.name in COMPARISONS
        for value in outline.values
    )


@hazard
def wide_transposed_matmul(outline: Outline) -> bool:
    operands = (v.args[1].type for v in outline.values if v.op == "matmul_transposed")
    return any(operand and min(operand.shape) > 1 for operand in operands)


@hazard
def fused_typecast(outline: Outline) -> bool:
    return any(
        arg.op == "typecast" or (value.op == "typecast" and arg.op != "block")
        for value in outline.values
        for arg in value.args
    )


def _on_matrix_unit(value: Value) -> bool:
    if value.op in ("add", "sub", "mul"):
        return all(arg.op in ("block", "loop-merge") for arg in value.args)
    return value.op in BUFFER_FUNCTIONS


@hazard
def float32_buffer_read_two_ways(outline: Outline) -> bool:
    """The matrix unit and the vector unit need a float32 buffer unpacked differently."""
    reads = [(arg, _on_matrix_unit(value)) for value in outline.values for arg in value.args]
    reads += [(event.values[0], False) for event in outline.of("store", "accumulate")]
    # A value that a loop carries has a hidden buffer of its own.
    carried = {
        (v, way)
        for v, way in reads
        if v.op == "loop-merge" and v.type and v.type.dtype == "float32"
    }
    ways: set[tuple[object, bool]] = {*carried}
    ways |= {
        (v.block.buffer, way) for v, way in reads if v.block and v.block.type.dtype == "float32"
    }
    return len(ways) > len({buffer for buffer, _ in ways})


def needs_hidden_buffer(value: Value) -> bool:
    """Some functions read only from a buffer, and a product can be fused only into a sum."""
    if value.op in BUFFER_FUNCTIONS:
        return any(arg.op != "block" for arg in value.args) or value.op in REDUCTIONS
    return value.op != "add" and any(arg.op in MATMULS for arg in value.args)


@hazard
def hidden_buffer_in_accumulation_loop(outline: Outline) -> bool:
    hidden = [value for value in outline.values if needs_hidden_buffer(value)]
    return any(within(v.path, loop) for _, loop in _accumulation_loops(outline) for v in hidden)


@hazard
def unused_held_block(outline: Outline) -> bool:
    used = {
        block
        for event in outline.of("store", "accumulate")
        for block in (event.block, *event.values[0].blocks())
    }
    return outline.thread.kind == "compute" and any(
        not used.issuperset(pair) for pair in overlapping(outline)
    )


@hazard
def raw_access_on_the_other_side(outline: Outline) -> bool:
    """A read of a reserved block, or a write into a waited one."""
    read = (value.args[0].block for value in outline.values if value.op == "raw_element_read")
    return any(block and block.side == "reserve" for block in read) or any(
        event.block and event.block.side == "wait" for event in outline.of("raw-write")
    )


@hazard
def nested_accumulation_loops(outline: Outline) -> bool:
    return any(_beyond(event).count("for") > 1 for event in outline.of("accumulate"))


def _stored_twice(outline: Outline) -> Iterator[tuple[Block, Block]]:
    """The blocks that receive one computed value, or values with a computed part in common."""
    stores = [event for event in outline.of("store", "accumulate") if event.values[0].op != "block"]
    for one, other in combinations(stores, 2):
        if one.values[0] is other.values[0] and one.block and other.block:
            yield one.block, other.block


@hazard
def value_stored_twice_in_one_buffer(outline: Outline) -> bool:
    return any(one.buffer is other.buffer for one, other in _stored_twice(outline))


@hazard
def value_stored_in_unlike_buffers(outline: Outline) -> bool:
    return any(one.buffer.blocks != other.buffer.blocks for one, other in _stored_twice(outline))


@hazard
def multi_tile_overwrite(outline: Outline) -> bool:
    for block in outline.blocks:
        stores = [event for event in block.events if event.kind == "store"]
        if block.type.tiles > 1 and (
            any("for" in _beyond(store) for store in stores)
            or any(not exclusive(one.path, other.path) for one, other in combinations(stores, 2))
        ):
            return True
    return False


@hazard
def accumulation_into_held_blocks(outline: Outline) -> bool:
    summed = {event.block for event in outline.of("accumulate")}
    return any(not summed.isdisjoint(pair) for pair in overlapping(outline))


@hazard
def mixed_releases_of_held_blocks(outline: Outline) -> bool:
    def omitted(block: Block) -> bool:
        return isinstance(outline.events[block.end].statement, m.Settle)

    return any(omitted(older) != omitted(newer) for older, newer in overlapping(outline))


@hazard
def broadcast_across_reduction(outline: Outline) -> bool:
    """Along other dimensions than were reduced, which spreads the zeros around the result."""

    def dims(value: Value) -> set[int]:
        return {dim % 2 for dim in value.expr.dims} if isinstance(value.expr, m.Op) else set()

    return any(
        source.op in REDUCTIONS and dims(source) != dims(value)
        for value in outline.values
        if value.op == "broadcast"
        for source in value.graph()
    )


@kernel_hazard
def callback_inside_with(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    """The verifier wants such a `with` on the callback's own nodes only, which a ring ensures."""
    ends = (
        ({pipe.source for pipe in net.pipes}, {n for pipe in net.pipes for n in m.receivers(pipe)})
        for net in kernel.nets
    )
    rings = {
        net.name
        for net, (sources, receivers) in zip(kernel.nets, ends, strict=True)
        if sources == receivers
    }
    return any(
        block.in_with
        and block.at < event.at < block.end
        and not (block.path and event.statement.net in rings)
        for outline in outlines
        for event in outline.of("pipes")
        if isinstance(event.statement, m.OnPipes)
        for block in outline.blocks
    )


@hazard
def two_first_contributions(outline: Outline) -> bool:
    """Two `+=` in the loop that is the first to write their block."""
    for block in outline.blocks:
        first, second = [
            *(e for e in block.events if e.kind in ("store", "accumulate")),
            None,
            None,
        ][:2]
        if first and second and first.kind == "accumulate" and first.path == second.path:
            return True
    return False


@hazard
def transpose_in_accumulation_loop(outline: Outline) -> bool:
    return any(event.values[0].op == "transpose" for event in outline.of("accumulate"))


@hazard
def value_stored_again_after_partial_push(outline: Outline) -> bool:
    return any(
        isinstance(event.statement, m.Release) and event.statement.tiles
        for earlier, _ in _stored_twice(outline)
        for event in earlier.events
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
