"""Shapes of kernel that have a meaning, but that some compiler documents as rejected."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from functools import partial

from ttfuzz.reference.kernel.analysis.outline import Outline, Value, exclusive, within
from ttfuzz.reference.kernel.analysis.predicates import Predicate, Predicates, Scope
from ttfuzz.reference.kernel.analysis.proofs import is_opaque_guard, may_reach
from ttfuzz.reference.kernel.analysis.queries import (
    accumulation_loops,
    in_loop,
    in_two_threads,
    is_same_dtype_cast,
    is_truth_value,
    overlapping,
    reserved_blocks_read,
    seeds,
    wide_reads,
)
from ttfuzz.reference.kernel.execution.run import Run
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.formats import BLOCK_FLOATS, FORMATS
from ttfuzz.reference.kernel.language.operations import (
    BUFFER_FUNCTIONS,
    MATMULS,
    REDUCTIONS,
    TEMPLATE_POSITION,
)
from ttfuzz.reference.kernel.rules import capacity, destination, lifetimes, pipe_proofs, prints

DECLINABLE = Predicates()
# With these a compiler may refuse what it otherwise compiles.
DECLINABLE_OPTIONS = ("--no-ttl-compiler-dfbs", "--ttl-strict-f32-acc")


def declinable(scope: Scope) -> Callable[[Predicate], str]:
    """A decorator that names a feature, and lets a compiler decline the kernels that have it."""
    return partial(DECLINABLE.add, scope)


@declinable("thread")
def held_across_reacquisition(outline: Outline) -> bool:
    return any(older.path != newer.path for older, newer in overlapping(outline))


@declinable("thread")
def two_blocks_in_data_movement(outline: Outline) -> bool:
    return not outline.computes and any(a.path == b.path for a, b in overlapping(outline))


@declinable("compute")
def unmerged_held_blocks(outline: Outline) -> bool:
    """Only an unbroken run of acquisitions of blocks of shape (1, k) is documented to work."""
    return any(
        older.type.shape[:-1] != (1,)
        or any(
            event.kind in ("if", "for")
            or (event.kind != "acquire" and event.block and event.block.buffer is older.buffer)
            or any(b.buffer is older.buffer for v in event.values for b in v.blocks())
            for event in outline.events[older.at : newer.at]
        )
        for older, newer in overlapping(outline)
        if older.path == newer.path
    )


@declinable("compute")
def store_into_waited_block(outline: Outline) -> bool:
    return any(write.target.side == "wait" for write in outline.writes)


@declinable("thread")
def raw_access_on_the_other_side(outline: Outline) -> bool:
    """A read of a reserved block, or a write into a waited one."""
    read = (value.args[0].block for value in outline.values if value.op == "raw_element_read")
    return any(block and block.side == "reserve" for block in read) or any(
        event.block and event.block.side == "wait" for event in outline.of("raw-write")
    )


@declinable("thread")
def copy_waited_in_region(outline: Outline) -> bool:
    return any(event.path != event.value.path for event in outline.of("await"))


@declinable("thread")
def partial_release_in_region(outline: Outline) -> bool:
    return any(e.released_tiles and e.regions_since_acquisition() for e in outline.of("release"))


@declinable("kernel")
def misuse_in_dead_code(outlines: Sequence[Outline]) -> bool:
    """What would be illegal if it ran: a compiler may reject it without knowing that it won't."""
    sides = {(block.buffer, block.side) for outline in outlines for block in outline.blocks}
    if any((buffer, "reserve") not in sides for buffer, _ in sides):
        return True
    for outline in outlines:
        for release in outline.of("release"):
            block, statement = release.block, release.statement
            if not (block and isinstance(statement, m.Release)) or statement.tiles:
                continue
            later = [
                event
                for event in outline.events[release.at + 1 :]
                if (event.block is block and not isinstance(event.statement, m.ImplicitRelease))
                or any(value.block is block for value in event.values)
            ]
            wrong_kind = statement.action != m.RELEASE_OF[block.side]
            if wrong_kind or any(not exclusive(release.path, event.path) for event in later):
                return True
    return False


@declinable("kernel")
def threads_not_kept_apart(outlines: Sequence[Outline]) -> bool:
    """Two threads have one side of a buffer, and no plain guards put them on different nodes."""
    reach = partial(may_reach, outlines[0].kernel)
    return any(reach(one.path) & reach(other.path) for one, other in in_two_threads(outlines))


@declinable("run")
def remainder_reacquired(run: Run) -> bool:
    return run.remainder_reacquired


@declinable("compute")
def reserved_inside_accumulation_loop(outline: Outline) -> bool:
    sums = outline.of("accumulate")
    return any(in_loop(e) and "for" not in e.regions_since_acquisition() for e in sums)


@declinable("compute")
def conditional_accumulation(outline: Outline) -> bool:
    return any(in_loop(e) and e.path[-1].kind != "for" for e in outline.of("accumulate")) or any(
        region.kind != "for"
        for e, loop in accumulation_loops(outline)
        for region in e.path[len(loop) :]
    )


@declinable("compute")
def store_in_accumulation_loop(outline: Outline) -> bool:
    stores = outline.of("store")
    loops = [loop for _, loop in accumulation_loops(outline)]
    # A `+=` loop for another block, nested in this one, begins with a store too.
    paths = [store.path for store in stores] + [loop[:-1] for loop in loops]
    return any(within(path, loop) for loop in loops for path in paths)


@declinable("compute")
def conditional_seed(outline: Outline) -> bool:
    return any(not within(loop, seed) for seed, loop in seeds(outline))


@declinable("compute")
def fused_typecast(outline: Outline) -> bool:
    real = (value for value in outline.values if not is_same_dtype_cast(value))
    uses = ((value.op, arg.op) for value in real for arg in value.args)
    return any(
        inner == "typecast" or (outer == "typecast" and inner != "block") for outer, inner in uses
    )


@declinable("compute")
def float32_buffer_read_two_ways(outline: Outline) -> bool:
    """The two units need it unpacked differently, and one reader can only use the matrix unit."""
    ways: dict[object, set[object]] = defaultdict(set)
    bound_to_matrix_unit: set[object] = set()
    for value, user in wide_reads(outline):
        # A value that a loop carries has a hidden buffer of its own.
        if buffer := value.block.buffer if value.block else value.op == "loop-merge" and value:
            # Which unit gets an operation is the compiler's choice, so any difference counts.
            kinds = ((arg.op == "block", arg.op in MATMULS) for arg in (user.args if user else ()))
            ways[buffer].add(user and (user.op, *kinds))
            if user and user.op in BUFFER_FUNCTIONS:
                bound_to_matrix_unit.add(buffer)
    return any(len(ways[buffer]) > 1 for buffer in bound_to_matrix_unit)


@declinable("compute")
def broadcast_across_reduction(outline: Outline) -> bool:
    """Along other dimensions than were reduced, which spreads what lies around the result."""

    def dims(value: Value) -> set[int]:
        return {dim % 2 for dim in value.expr.dims} if isinstance(value.expr, m.Op) else set()

    def origins(value: Value) -> list[Value]:
        """The compiler also looks back through a buffer that this thread fills."""
        buffers = {block.buffer for block in value.blocks()}
        stores = (write for write in outline.writes if write.target.buffer in buffers)
        return [*value.graph(), *(part for event in stores for part in event.value.graph())]

    return any(
        source.op in REDUCTIONS and dims(source) != dims(value)
        for value in outline.values
        if value.op == "broadcast"
        for source in origins(value)
    )


@declinable("compute")
def matmul_exceeds_registers(outline: Outline) -> bool:
    """With the option off that would split it."""
    products = (value.type for value in outline.values if value.op in MATMULS)
    unsplit = "--no-ttl-maximize-dst" in outline.kernel.options
    return unsplit and any(product and product.tiles > 1 for product in products)


@declinable("compute")
def matmul_without_block_matmul(outline: Outline) -> bool:
    barred = "--no-ttl-block-matmul" in outline.kernel.options
    return barred and any(value.op in MATMULS for value in outline.values)


@declinable("thread")
def name_escapes_region(outline: Outline) -> bool:
    return bool(outline.escaped)


@declinable("thread")
def index_updated_in_place(outline: Outline) -> bool:
    updates = (e for e in outline.of("assign") if isinstance(e.statement, m.Update))
    return any(update.value.kind != "tiles" for update in updates)


@declinable("thread")
def float_equality(outline: Outline) -> bool:
    tests = (value for value in outline.values if value.op in ("==", "!=", "<=", ">="))
    return any(test.args[0].kind == "float" for test in tests)


@declinable("thread")
def index_as_condition(outline: Outline) -> bool:
    """`if x % 2:`, where the front end asks for a comparison."""
    tested = [event.value for event in outline.of("if")]
    tested += [arg for value in outline.values if value.op in ("and", "or") for arg in value.args]
    return not all(map(is_truth_value, tested))


@declinable("thread")
def grid_size_in_thread(outline: Outline) -> bool:
    statements = tree.statements(outline.body)
    return any(isinstance(each, m.Coordinates) and each.of == "grid_size" for each in statements)


@declinable("thread")
def store_changes_dtype(outline: Outline) -> bool:
    """Or a raw write widens an element: compilers document only that it narrows one."""
    written = (e.value for e in outline.of("raw-write") if e.target.type.dtype == "float32")
    read = (v.args[0] for value in written for v in value.graph() if v.op == "raw_element_read")
    return any(not block.wide for block in read) or any(
        write.value.type != write.target.type for write in outline.writes
    )


@declinable("thread")
def older_signature(outline: Outline) -> bool:
    """A reduction's scaler, or the output block of a broadcast or a fill: gone in tt-lang 1.1.3."""
    calls = (v.expr for v in outline.values if v.op in (*REDUCTIONS, *TEMPLATE_POSITION))
    return any(isinstance(call, m.Op) and len(call.args) == 2 for call in calls)


@declinable("thread")
def dtype_of_block(outline: Outline) -> bool:
    """`dtype=block.dtype`, which is new in tt-lang 1.1.6."""
    return any(isinstance(value.expr, m.Op) and value.expr.dtype_of for value in outline.values)


@declinable("thread")
def opaque_pipe_guard(outline: Outline) -> bool:
    """The verifier follows only net tests, and comparisons of sums and products of coordinates."""
    return bool(outline.kernel.nets) and any(is_opaque_guard(e.value) for e in outline.of("if"))


@declinable("kernel")
def net_without_callback(outlines: Sequence[Outline]) -> bool:
    """The compiler learns of a net from its callbacks, so it cannot test one that has none."""
    callbacks = (event.statement for outline in outlines for event in outline.of("pipes"))
    used = {callback.net for callback in callbacks if isinstance(callback, m.OnPipes)}
    return any(net.name not in used for net in outlines[0].kernel.nets)


@declinable("run")
def dead_code_beside_pipes(run: Run) -> bool:
    """The verifier of pipe kernels may take a wait for live and its push for dead."""
    pushed = {buffer for (_, buffer), queue in run.queues.items() if queue.pushed}
    dead = len(pushed) < len({b.name for b in run.kernel.buffers}) or "zero-trips" in run.features
    return bool(run.kernel.nets) and dead


@declinable("thread")
def reserved_block_read(outline: Outline) -> bool:
    return bool(reserved_blocks_read(outline))


@declinable("thread")
def carried_block(outline: Outline) -> bool:
    """One name for the blocks of several acquisitions, after a branch or from trip to trip."""
    return outline.names_several_blocks or bool(outline.carried_sites)


@declinable("kernel")
def missing_thread(outlines: Sequence[Outline]) -> bool:
    return len(outlines) < 3


@declinable("kernel")
def pipe_outside_callback(outlines: Sequence[Outline]) -> bool:
    return bool(outlines[0].kernel.named_pipes)


@declinable("thread")
def pipe_coordinates(outline: Outline) -> bool:
    statements = tree.statements(outline.body) if outline.kernel.nets else ()
    return any(isinstance(each, m.Coordinates) and each.pipe for each in statements)


@declinable("kernel")
def tiles_that_compute_lacks(outlines: Sequence[Outline]) -> bool:
    """Compilers promise every function only for sides of 16 and 32, and no small block floats."""
    kernel = outlines[0].kernel
    return kernel.tile not in (m.FULL_TILE, m.ROW_MAJOR) and (
        not {*kernel.tile} <= {16, 32} or any(t.dtype in BLOCK_FLOATS for t in kernel.tensors)
    )


@declinable("kernel")
def row_major(outlines: Sequence[Outline]) -> bool:
    return outlines[0].kernel.tile == m.ROW_MAJOR


@declinable("compute")
def integers_in_compute(outline: Outline) -> bool:
    return any(FORMATS[block.type.dtype].limits for block in outline.blocks)


@declinable("kernel")
def rank_1_tensor(outlines: Sequence[Outline]) -> bool:
    """The specification lays it in the first row of a row of tiles."""
    return any(len(tensor.shape) == 1 for tensor in outlines[0].kernel.tensors)


@declinable("kernel")
def rank_1_block(outlines: Sequence[Outline]) -> bool:
    return any(len(buffer.shape) == 1 for buffer in outlines[0].kernel.buffers)


for _of_compute in destination.PREDICATES:
    DECLINABLE.add("compute", _of_compute)
for _of_thread in (*lifetimes.PREDICATES, *prints.PREDICATES, pipe_proofs.receive_posted_twice):
    DECLINABLE.add("thread", _of_thread)
for _of_kernel in (*capacity.PREDICATES, *pipe_proofs.PREDICATES):
    DECLINABLE.add("kernel", _of_kernel)
