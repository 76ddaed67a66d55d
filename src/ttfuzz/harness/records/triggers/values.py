"""Triggers in block expressions, and in how their values are stored."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterator
from itertools import combinations

from ttfuzz.harness.records.triggers.table import trigger
from ttfuzz.reference.kernel.analysis.outline import Event, Outline, Value, exclusive
from ttfuzz.reference.kernel.analysis.queries import (
    dtypes_of,
    is_product_of_blocks,
    matmul_addend,
    needs_hidden_buffer,
    overlapping,
    wide_reads,
)
from ttfuzz.reference.kernel.features.scopes import (
    COMPUTE,
    CONFIGURED_COMPUTE,
    READING_WIDE,
    threads,
)
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.formats import BLOCK_FLOATS, FORMATS
from ttfuzz.reference.kernel.language.operations import (
    BINARY,
    BUFFER_FUNCTIONS,
    COMPARISONS,
    MATMULS,
)

_MULTIPLYING = threads(lambda outline: outline.applying(*MATMULS))
_NARROWED = threads(lambda outline: outline.kernel.fp32_dest_acc_en is False, varies=True)
_OF_TWO_FORMATS = threads(lambda outline: outline.computes and len(dtypes_of(outline)) > 1)


def _stored_twice(outline: Outline) -> Iterator[tuple[Event, Event]]:
    """Each pair of writes of one computed value."""
    computed = [write for write in outline.writes if write.value.op != "block"]
    return ((one, other) for one, other in combinations(computed, 2) if one.value is other.value)


def _on_matrix_unit(value: Value) -> bool:
    if value.op in ("add", "sub", "mul"):
        return all(arg.op in ("block", "loop-merge") for arg in value.args)
    return value.op in BUFFER_FUNCTIONS


def _has_fpu_binary_ops(outline: Outline) -> bool:
    """Without them, even a sum or a product of two blocks is made in registers."""
    return "--no-ttl-fpu-binary-ops" not in outline.kernel.options


def _may_reuse_a_register(outline: Outline, chosen: Callable[[Value], object]) -> bool:
    """Whether a chosen value may get the register that another part of its expression has left."""
    all_in_registers = not _has_fpu_binary_ops(outline)
    for event in outline.writes if any(map(chosen, outline.values)) else ():
        values = event.value.graph()
        binary = (value for value in values if value.op in BINARY)
        freeing = [value for value in binary if all_in_registers or not _on_matrix_unit(value)]
        # What an earlier trip of a loop computed comes back through a buffer, not a register.
        operands = [set(other.graph(through_merges=False)) for other in freeing]
        if any(value not in own for value in filter(chosen, values) for own in operands):
            return True
    return False


@trigger(_MULTIPLYING, helpful="op:matmul fused-matmul named-value")
def matmul_operand_used_twice(outline: Outline) -> bool:
    """A block of several tiles is an operand of a matmul, and again in the same expression."""
    for event in outline.writes:
        values = event.value.graph()
        uses = Counter(arg for value in values for arg in value.args)
        operands = (arg for value in values if value.op in MATMULS for arg in value.args)
        if any(uses[arg] > 1 and arg.type and arg.type.tiles > 1 for arg in operands):
            return True
    return False


@trigger(COMPUTE, odds=0.8, aim="named-value")
def value_used_after_release(outline: Outline) -> bool:
    """In a store, or in what a loop or a function takes through a hidden buffer."""
    uses = [(write.value, write.at) for write in outline.writes]
    for value in outline.values:
        if value.op == "loop-merge" and value.type:
            uses += [(value.args[0], value.at), (value.args[-1], value.args[-1].at)]
        elif needs_hidden_buffer(value):
            uses.append((value, value.at))
    return any(block.end < at for value, at in uses for block in value.blocks(through_merges=False))


@trigger(COMPUTE, aim="named-value value-stored-twice")
def value_stored_in_unlike_buffers(outline: Outline) -> bool:
    return any(a.target.buffer.blocks != b.target.buffer.blocks for a, b in _stored_twice(outline))


@trigger(_MULTIPLYING, aim="op:matmul op:add fused-matmul")
def matmul_added_to_computed_value(outline: Outline) -> bool:
    """Other than a product of two blocks, for which the compiler has a path of its own."""
    addends = map(matmul_addend, outline.values)
    return any(each and each.op != "block" and not is_product_of_blocks(each) for each in addends)


@trigger(_MULTIPLYING, aim="op:matmul_transposed multi-tile")
def wide_transposed_matmul(outline: Outline) -> bool:
    operands = (v.args[1].type for v in outline.values if v.op == "matmul_transposed")
    return any(operand and min(operand.shape) > 1 for operand in operands)


@trigger(COMPUTE, aim="op:gt op:eq")
def comparison_operator_on_blocks(outline: Outline) -> bool:
    spelt = (value.expr for value in outline.values if value.kind == "tiles")
    return any(isinstance(expr, m.Op) and expr.name in COMPARISONS for expr in spelt)


@trigger(
    CONFIGURED_COMPUTE,
    aim="option:--ttl-subblock-sync multi-tile accumulate",
    brought_by="option:--ttl-subblock-sync multi-tile accumulate",
)
def subblock_sync_of_shared_block(outline: Outline) -> bool:
    """The compiler pushes the parts of a block as one store packs them, but that is not all."""
    return "--ttl-subblock-sync" in outline.kernel.options and any(
        len(block.events) != 3
        or write.path != block.path
        or any(block in pair for pair in overlapping(outline))
        for write in outline.writes
        if (block := write.target).type.tiles > 1
    )


@trigger(READING_WIDE, aim="float32 float32-buffer-read-two-ways")
def float32_buffer_in_arithmetic_and_registers(outline: Outline) -> bool:
    """`+`, `-` or `*` may read it on the matrix unit, and something else reads it otherwise."""
    ways: dict[object, set[tuple[bool, bool]]] = defaultdict(set)
    for value, user in wide_reads(outline):
        buffer = value.block.buffer if value.block else value.op == "loop-merge" and value
        if buffer and not (user and user.op in BUFFER_FUNCTIONS):
            is_addend = bool(user and matmul_addend(user))
            ways[buffer].add((is_addend, bool(user and _on_matrix_unit(user))))
    return any(len(each) > 1 for each in ways.values())


@trigger(CONFIGURED_COMPUTE, aim="op:add op:mul op:gt op:eq")
def product_after_register_operation(outline: Outline) -> bool:
    return _has_fpu_binary_ops(outline) and _may_reuse_a_register(
        outline, lambda value: value.op == "mul" and _on_matrix_unit(value)
    )


@trigger(CONFIGURED_COMPUTE, aim="op:add op:max op:fill")
def fill_after_register_operation(outline: Outline) -> bool:
    return _may_reuse_a_register(outline, lambda value: value.op == "fill")


@trigger(
    CONFIGURED_COMPUTE,
    aim="option:--no-ttl-maximize-dst op:add op:broadcast multi-tile",
    brought_by="option:--no-ttl-maximize-dst broadcast-of-reduction",
)
def unscheduled_broadcast(outline: Outline) -> bool:
    """As an operand that is not moved to the front of its expression.

    The option for that is off, or the block may be too large and other operands come first.
    """

    def is_large(value: Value) -> bool:
        return value.op == "broadcast" and value.type is not None and value.type.tiles > 1

    def has_fill(write: Event) -> bool:
        values = write.value.graph()
        return any(map(is_large, values)) and any(value.op == "fill" for value in values)

    users = outline.values if outline.applying("broadcast") else ()
    return any(arg.op == "broadcast" for value in users for arg in value.args) and (
        "--no-ttl-maximize-dst" in outline.kernel.options
        or _may_reuse_a_register(outline, is_large)
        or any(map(has_fill, outline.writes))
    )


@trigger(
    _NARROWED, aim="float32 fp32_dest_acc_en=False", brought_by="float32 fp32_dest_acc_en=False"
)
def float32_in_narrow_registers(outline: Outline) -> bool:
    """A float32 value goes to the vector unit, although `fp32_dest_acc_en` is off."""
    avoidable = _has_fpu_binary_ops(outline)
    return not all(
        avoidable and (_on_matrix_unit(user or value) or value.op in ("add", "sub", "mul"))
        for value, user in wide_reads(outline)
    )


@trigger(READING_WIDE, helpful="float32 several-carried-values")
def hidden_float32_buffer_reused(outline: Outline) -> bool:
    """One that carries a value through a loop may also have served another loop or a function."""
    wide = [value for value in outline.values if value.wide]
    loops = {value.at for value in wide if value.op == "loop-merge"}
    return len(loops) + any(map(needs_hidden_buffer, wide)) > 1


@trigger(
    CONFIGURED_COMPUTE,
    helpful="float32 several-carried-values op:neg",
    brought_by="float32 several-carried-values",
)
def carried_float32_copied(outline: Outline) -> bool:
    """A float32 enters or leaves a loop's hidden buffer by a plain copy, and is owed all its bits.

    The copy is whole only if the vector unit also reads the buffer that it comes from.
    """

    def home(value: Value) -> object:
        return value.block.buffer if value.block else value

    def on_vector_unit(value: Value) -> bool:
        is_binary = value.op in BINARY and not _has_fpu_binary_ops(outline)
        is_moved = value.op in ("block", "typecast") or value.op.endswith("merge")
        return is_binary or not (is_moved or _on_matrix_unit(value))

    reads = wide_reads(outline)
    whole = {home(value) for value, user in reads if user and on_vector_unit(user)}
    for value, user in reads:
        if home(value) in whole or (user and user.op != "loop-merge"):
            continue
        if value.op == "loop-merge" and any(map(on_vector_unit, value.args)):
            return True
        if user and value.op in ("block", "loop-merge"):
            holders = (v for v in outline.values if v.op == "loop-merge" and user in v.graph())
            if not whole.isdisjoint(holders):
                return True
    return False


@trigger(COMPUTE)
def float32_only_between_casts(outline: Outline) -> bool:
    """Something is computed in float32, and no buffer that compute uses holds that format."""
    if any(FORMATS[block.type.dtype].wide for block in outline.blocks):
        return False
    return any(value.wide and value.op not in ("typecast", "fill") for value in outline.values)


@trigger(_OF_TWO_FORMATS, aim="mixed-dtypes")
def output_format_changes(outline: Outline) -> bool:
    """One node may pack both dtypes, into the kernel's buffers or into hidden ones."""
    packed = {(write.target.type.dtype, write.path) for write in outline.writes}
    for value in outline.values:
        if value.op == "loop-merge" or needs_hidden_buffer(value):
            packed.update((arg.type.dtype, value.path) for arg in value.args if arg.type)
    return any(
        not exclusive(one, other) or any(region.kind == "for" and region in other for region in one)
        for (dtype, one), (other_dtype, other) in combinations(packed, 2)
        if dtype != other_dtype
    )


@trigger(CONFIGURED_COMPUTE, aim="option:--no-ttl-maximize-dst op:reduce_sum overwrite held-blocks")
def reduction_after_other_store(outline: Outline) -> bool:
    """A sum that is not kept in DST is stored while its buffer holds an earlier store unpushed."""
    return "--no-ttl-maximize-dst" in outline.kernel.options and any(
        later.value.op == "reduce_sum"
        and first.target.buffer is later.target.buffer
        and later.target.at < first.target.end
        for first, later in combinations(outline.writes, 2)
    )


@trigger(
    COMPUTE,
    aim="bfloat8_b block-floats-in-compute op:reduce_sum op:reduce_max",
    brought_by="bfloat8_b block-floats-in-compute several-carried-values",
)
def hidden_block_float_buffer(outline: Outline) -> bool:
    buffered = (v for v in outline.values if needs_hidden_buffer(v) or v.op == "loop-merge")
    return any(arg.type and arg.type.dtype in BLOCK_FLOATS for v in buffered for arg in v.args)


@trigger(_OF_TWO_FORMATS, aim="bfloat8_b block-floats-in-compute mixed-dtypes fused-typecast")
def formats_mixed_in_expression(outline: Outline) -> bool:
    """Blocks of two dtypes: one is a block float, or each block is cast, which is not refused."""
    for event in outline.writes:
        dtypes = {block.type.dtype for block in event.value.blocks()}
        readers = {v.op for v in event.value.graph() if any(arg.op == "block" for arg in v.args)}
        if len(dtypes) > 1 and (readers == {"typecast"} or not dtypes.isdisjoint(BLOCK_FLOATS)):
            return True
    return False


@trigger(COMPUTE, odds=0.8, aim="named-value op:transpose")
def stored_value_also_buffered(outline: Outline) -> bool:
    """A computed value goes to a hidden buffer, for a function or a loop, and to another buffer."""
    packs = Counter({event.value for event in outline.writes})
    packs.update({arg for v in outline.values if needs_hidden_buffer(v) for arg in v.args})
    packs.update(arg for v in outline.values if v.op == "loop-merge" and v.type for arg in v.args)
    return any(n > 1 and value.op not in ("block", "loop-merge") for value, n in packs.items())
