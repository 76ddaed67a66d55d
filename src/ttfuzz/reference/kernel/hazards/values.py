"""Hazards in block expressions, and in how their values are stored."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import combinations

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.hazards.blocks import FEWEST_REGISTERS
from ttfuzz.reference.kernel.hazards.registry import compute_hazard, kernel_hazard
from ttfuzz.reference.kernel.operations import (
    BINARY,
    BUFFER_FUNCTIONS,
    COMPARISONS,
    MATMULS,
    REDUCTIONS,
)
from ttfuzz.reference.kernel.outline import Block, Outline, Value, exclusive


def needs_hidden_buffer(value: Value) -> bool:
    """Some functions read only from a buffer, and a product can be fused only into a sum."""
    if value.op in BUFFER_FUNCTIONS:
        return any(arg.op != "block" for arg in value.args) or value.op in REDUCTIONS
    return value.kind == "tiles" and value.op != "add" and any(a.op in MATMULS for a in value.args)


def _stored_twice(outline: Outline) -> Iterator[tuple[Block, Block]]:
    """The blocks that receive one computed value, or values with a computed part in common."""
    stores = [event for event in outline.of("store", "accumulate") if event.values[0].op != "block"]
    for one, other in combinations(stores, 2):
        if one.values[0] is other.values[0] and one.block and other.block:
            yield one.block, other.block


def _on_matrix_unit(value: Value) -> bool:
    if value.op in ("add", "sub", "mul"):
        return all(arg.op in ("block", "loop-merge") for arg in value.args)
    return value.op in BUFFER_FUNCTIONS


@compute_hazard
def value_used_after_release(outline: Outline) -> bool:
    return any(
        block.end < event.at
        for event in outline.of("store", "accumulate")
        for block in event.values[0].blocks(through_merges=False)
    )


@compute_hazard
def value_stored_in_two_regions(outline: Outline) -> bool:
    stores = [e for e in outline.of("store", "accumulate") if e.values[0].op != "block"]
    return any(
        one.values[0] is other.values[0] and one.path != other.path
        for one, other in combinations(stores, 2)
    )


@compute_hazard
def value_stored_twice_in_one_buffer(outline: Outline) -> bool:
    """Or stored again after the first store's buffer has been reserved once more."""
    stores = [event for event in outline.of("store", "accumulate") if event.values[0].op != "block"]
    return any(
        one.block and block.buffer is one.block.buffer and one.block.at < block.at < other.at
        for one, other in combinations(stores, 2)
        if one.values[0] is other.values[0]
        for block in outline.blocks
    )


@compute_hazard
def value_stored_in_unlike_buffers(outline: Outline) -> bool:
    return any(one.buffer.blocks != other.buffer.blocks for one, other in _stored_twice(outline))


@compute_hazard
def value_stored_again_after_partial_push(outline: Outline) -> bool:
    return any(
        isinstance(event.statement, m.Release) and event.statement.tiles
        for earlier, _ in _stored_twice(outline)
        for event in earlier.events
    )


@compute_hazard
def unstored_buffer_result(outline: Outline) -> bool:
    """The result of a transpose or a reduction goes straight into elementwise arithmetic."""
    return any(
        arg.op in (*REDUCTIONS, "transpose")
        for value in outline.values
        if value.op not in (*REDUCTIONS, *MATMULS, "transpose", "broadcast")
        for arg in value.args
    )


@compute_hazard
def two_matmuls_in_one_store(outline: Outline) -> bool:
    return any(
        sum(value.op in MATMULS for value in event.values[0].graph()) > 1
        for event in outline.of("store", "accumulate")
    )


@compute_hazard
def matmul_added_to_computed_value(outline: Outline) -> bool:
    for value in outline.values:
        if value.op == "add":
            others = [arg for arg in value.args if arg.op not in MATMULS]
            if len(others) == 1 and others[0].op != "block":
                return True
    return False


@compute_hazard
def wide_transposed_matmul(outline: Outline) -> bool:
    operands = (v.args[1].type for v in outline.values if v.op == "matmul_transposed")
    return any(operand and min(operand.shape) > 1 for operand in operands)


@compute_hazard
def comparison_operator_on_blocks(outline: Outline) -> bool:
    return any(
        value.kind == "tiles" and isinstance(value.expr, m.Op) and value.expr.name in COMPARISONS
        for value in outline.values
    )


@compute_hazard
def fused_typecast(outline: Outline) -> bool:
    return any(
        arg.op == "typecast" or (value.op == "typecast" and arg.op != "block")
        for value in outline.values
        for arg in value.args
    )


def _reads(outline: Outline) -> list[tuple[Value, Value | None]]:
    """Each use of a value, and the operation that makes it. None stands for a store."""
    stored = [(event.values[0], None) for event in outline.of("store", "accumulate")]
    return [*((arg, value) for value in outline.values for arg in value.args), *stored]


@compute_hazard
def float32_buffer_read_two_ways(outline: Outline) -> bool:
    """The matrix unit and the vector unit need a float32 buffer unpacked differently."""
    ways: dict[object, set[object]] = defaultdict(set)
    for value, user in _reads(outline):
        # A value that a loop carries has a hidden buffer of its own.
        buffer = value.block.buffer if value.block else value if value.op == "loop-merge" else None
        if buffer and value.type and value.type.dtype == "float32":
            # Which unit gets an operation is the compiler's choice, so any difference counts.
            ways[buffer].add(user and (user.op, *(arg.op == "block" for arg in user.args)))
    return any(len(each) > 1 for each in ways.values())


@compute_hazard
def broadcast_across_reduction(outline: Outline) -> bool:
    """Along other dimensions than were reduced, which spreads what lies around the result."""

    def dims(value: Value) -> set[int]:
        return {dim % 2 for dim in value.expr.dims} if isinstance(value.expr, m.Op) else set()

    def origins(value: Value) -> list[Value]:
        """The compiler also looks back through a buffer that this thread fills."""
        buffers = {block.buffer for block in value.blocks()}
        stores = (
            e for e in outline.of("store", "accumulate") if e.block and e.block.buffer in buffers
        )
        return [*value.graph(), *(part for event in stores for part in event.values[0].graph())]

    return any(
        source.op in REDUCTIONS and dims(source) != dims(value)
        for value in outline.values
        if value.op == "broadcast"
        for source in origins(value)
    )


@compute_hazard
def stored_value_also_buffered(outline: Outline) -> bool:
    """A computed value is stored, and a function or a loop also takes it through a buffer."""
    stored = {event.values[0] for event in outline.of("store", "accumulate")}
    return any(
        arg in stored and arg.op != "block"
        for value in outline.values
        if needs_hidden_buffer(value) or value.op == "loop-merge"
        for arg in value.args
    )


@compute_hazard
def value_rebound_in_if(outline: Outline) -> bool:
    return any(value.op == "if-merge" and value.kind == "tiles" for value in outline.values)


def _functions_stored_twice(outline: Outline) -> set[str]:
    stored = Counter(event.values[0] for event in outline.of("store", "accumulate"))
    return {value.op for value, count in stored.items() if count > 1}


@compute_hazard
def fill_stored_twice(outline: Outline) -> bool:
    return "fill" in _functions_stored_twice(outline)


@compute_hazard
def reduction_stored_twice(outline: Outline) -> bool:
    return not _functions_stored_twice(outline).isdisjoint(REDUCTIONS)


@kernel_hazard
def matmul_exceeds_registers(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    """With the option off that would split it."""
    products = (v.type for outline in outlines for v in outline.values if v.op in MATMULS)
    return "--no-ttl-maximize-dst" in kernel.options and any(p and p.tiles > 1 for p in products)


def _fewest_registers(kernel: m.Kernel, outlines: Sequence[Outline]) -> int:
    """DST holds 8 tiles, half as many in float32, and twice as many under full sync."""
    widened = kernel.fp32_dest_acc_en or any(
        value.op in (*MATMULS, *REDUCTIONS) or (value.type and value.type.dtype == "float32")
        for outline in outlines
        for value in outline.values
    )
    return FEWEST_REGISTERS * (1 if widened else 2) * (2 if kernel.dst_full_sync_en else 1)


@kernel_hazard
def expression_exceeds_registers(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    """Compilers say that they do not spill. A register for each operand is always enough."""
    events = (event for each in outlines for event in each.of("store", "accumulate", "assign"))
    graphs = (event.values[0].graph(through_merges=False) for event in events)
    operands = max((1 + sum(part.op in BINARY for part in graph) for graph in graphs), default=0)
    return operands > FEWEST_REGISTERS and operands > _fewest_registers(kernel, outlines)


def _may_reuse_a_register(outline: Outline, chosen: Callable[[Value], bool]) -> bool:
    """Whether a chosen value may get the register that another part of its expression has left."""
    for event in outline.of("store", "accumulate"):
        values = list(event.values[0].graph())
        freeing = [v for v in values if v.op in BINARY and not _on_matrix_unit(v)]
        if any(value not in other.graph() for value in filter(chosen, values) for other in freeing):
            return True
    return False


@compute_hazard
def product_after_register_operation(outline: Outline) -> bool:
    return _may_reuse_a_register(outline, lambda v: v.op == "mul" and _on_matrix_unit(v))


@compute_hazard
def fill_after_register_operation(outline: Outline) -> bool:
    return _may_reuse_a_register(outline, lambda value: value.op == "fill")


@kernel_hazard
def matmul_without_block_matmul(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    multiplies = any(value.op in MATMULS for outline in outlines for value in outline.values)
    return multiplies and "--no-ttl-block-matmul" in kernel.options


@compute_hazard
def broadcast_stored_twice(outline: Outline) -> bool:
    return "broadcast" in _functions_stored_twice(outline)


@compute_hazard
def value_stored_again_after_other_work(outline: Outline) -> bool:
    """A third block is acquired between the two stores, and may have to wait for the first."""
    return any(
        one.at < block.at < other.at
        for one, other in _stored_twice(outline)
        for block in outline.blocks
    )


@kernel_hazard
def unscheduled_broadcast(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    """As an operand that is not moved to the front of its expression.

    The option for that is off, or the block may be too large and other operands come first.
    """

    def is_large_broadcast(value: Value) -> bool:
        return value.op == "broadcast" and value.type is not None and value.type.tiles > 1

    operands = (arg for outline in outlines for value in outline.values for arg in value.args)
    return any(operand.op == "broadcast" for operand in operands) and (
        "--no-ttl-maximize-dst" in kernel.options
        or any(_may_reuse_a_register(each, is_large_broadcast) for each in outlines)
    )


@kernel_hazard
def float32_in_narrow_registers(kernel: m.Kernel, outlines: Sequence[Outline]) -> bool:
    """A float32 value goes to the vector unit, although `fp32_dest_acc_en` is off."""
    avoidable = "--no-ttl-fpu-binary-ops" not in kernel.options
    return kernel.fp32_dest_acc_en is False and any(
        value.type
        and value.type.dtype == "float32"
        and not (
            avoidable and (_on_matrix_unit(user or value) or value.op in ("add", "sub", "mul"))
        )
        for outline in outlines
        for value, user in _reads(outline)
    )


@compute_hazard
def unstored_buffer_function(outline: Outline) -> bool:
    """A function that reads from a buffer, in a value that is never stored."""
    functions = {value for value in outline.values if value.op in BUFFER_FUNCTIONS}
    stores = outline.of("store", "accumulate") if functions else []
    return bool(functions.difference(*(event.values[0].graph() for event in stores)))


@compute_hazard
def matmul_operand_used_twice(outline: Outline) -> bool:
    """A block of several tiles is an operand of a matmul, and again in the same expression."""
    for event in outline.of("store", "accumulate"):
        values = list(event.values[0].graph())
        uses = Counter(arg for value in values for arg in value.args)
        operands = (arg for value in values if value.op in MATMULS for arg in value.args)
        if any(uses[arg] > 1 and arg.type and arg.type.tiles > 1 for arg in operands):
            return True
    return False


@compute_hazard
def output_format_changes(outline: Outline) -> bool:
    """One node may pack both dtypes, into the kernel's buffers or into hidden ones."""
    packed = [(e.block.type, e.path) for e in outline.of("store", "accumulate") if e.block]
    for value in outline.values:
        if value.op == "loop-merge" or needs_hidden_buffer(value):
            packed += [(arg.type, value.path) for arg in value.args if arg.type]
    narrow = {path for block_type, path in packed if block_type.dtype == "bfloat16"}
    wide = {path for block_type, path in packed if block_type.dtype != "bfloat16"}
    return any(
        not exclusive(one, other) or any(region.kind == "for" and region in other for region in one)
        for one in narrow
        for other in wide
    )
