"""Triggers in block expressions, and in how their values are stored."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import combinations, permutations

from ttfuzz.harness.records.triggers.table import entry, trigger
from ttfuzz.reference.kernel.analysis import queries
from ttfuzz.reference.kernel.analysis.outline import Event, Outline, Value, exclusive, within
from ttfuzz.reference.kernel.features import scopes
from ttfuzz.reference.kernel.features.scopes import COMPUTE, CONFIGURED_COMPUTE, threads
from ttfuzz.reference.kernel.language import operations as ops
from ttfuzz.reference.kernel.language.formats import BLOCK_FLOATS, FORMATS

_MULTIPLYING = scopes.applying(*ops.MATMULS)
_WRITE_BESIDE_MATMUL = _MULTIPLYING.each(lambda outline: outline.writes)
_ADDEND = _MULTIPLYING.each(lambda outline: map(queries.matmul_addend, outline.applying("add")))
_NARROWED = threads(lambda outline: outline.kernel.fp32_dest_acc_en is False, varies=True)
_OF_TWO_FORMATS = threads(lambda outline: outline.computes and len(queries.dtypes_of(outline)) > 1)
_WRITE_AMONG_FORMATS = _OF_TWO_FORMATS.each(lambda outline: outline.writes)


_ARITHMETIC = ("add", "sub", "mul")


def _on_matrix_unit(value: Value) -> bool:
    if value.op in _ARITHMETIC:
        return all(arg.op in ("block", "loop-merge") for arg in value.args)
    return value.op in ops.BUFFER_FUNCTIONS


def _has_fpu_binary_ops(outline: Outline) -> bool:
    """Without them, even a sum or a product of two blocks is made in registers."""
    return "--no-ttl-fpu-binary-ops" not in outline.kernel.options


def _may_reuse_a_register(outline: Outline, chosen: Callable[[Value], object]) -> bool:
    """Whether a chosen value may get the register that another part of its expression has left."""
    all_in_registers = not _has_fpu_binary_ops(outline)
    for event in outline.writes if any(map(chosen, outline.values)) else ():
        values = event.value.graph()
        binary = (value for value in values if value.op in ops.BINARY)
        freeing = [value for value in binary if all_in_registers or not _on_matrix_unit(value)]
        # What an earlier trip of a loop computed comes back through a buffer, not a register.
        operands = [set(other.graph(through_merges=False)) for other in freeing]
        if any(value not in own for value in filter(chosen, values) for own in operands):
            return True
    return False


@trigger(_WRITE_BESIDE_MATMUL, helpful="op:matmul fused-matmul named-value")
def matmul_operand_used_twice(write: Event) -> bool:
    """A block of several tiles is an operand of a matmul, and again in the same expression."""
    parts = write.value.graph()
    uses = Counter(arg for value in parts for arg in value.args)
    operands = (arg for value in parts if value.op in ops.MATMULS for arg in value.args)
    return any(uses[arg] > 1 and arg.tiles > 1 for arg in operands)


@trigger(_WRITE_BESIDE_MATMUL)
def matmul_addend_used_again(write: Event) -> bool:
    parts = write.value.graph(through_merges=False)
    uses = Counter(arg for value in parts if value.op != "loop-merge" for arg in value.args)
    addends = filter(None, map(queries.matmul_addend, parts))
    return any(each.op not in ("block", "loop-merge") and uses[each] > 1 for each in addends)


@trigger(scopes.applying("matmul_transposed").each(lambda outline: outline.writes))
def broadcast_beside_deep_transposed_matmul(write: Event) -> bool:
    """Its depth is more than its columns."""
    rights = (v.args[1].type for v in write.value.graph() if v.op == "matmul_transposed")
    return "broadcast" in write.value.ops and any(r and r.shape[1] > r.shape[0] for r in rights)


entry("minus-on-block", scopes.values("neg"), lambda v: getattr(v.expr, "name", "") == "minus")


@trigger(COMPUTE, odds=0.8, aim="named-value")
def value_used_after_release(outline: Outline) -> bool:
    """In a store, or in what a loop or a function takes through a hidden buffer."""
    uses = [(write.value, write.at) for write in outline.writes]
    for value in outline.values:
        if value.op == "loop-merge" and value.type:
            uses += [(value.args[0], value.at), (value.args[-1], value.args[-1].at)]
        elif queries.needs_hidden_buffer(value):
            uses.append((value, value.at))
    return any(_outlives_its_tiles(value, at) for value, at in uses)


def _outlives_its_tiles(value: Value, at: int) -> bool:
    """Releasing a part of a block is enough, once something was computed from it."""
    return any(block.end < at for block in value.blocks(through_merges=False)) or any(
        getattr(release.statement, "tiles", None) and part.at < release.at < at
        for part in value.graph(through_merges=False)
        for operand in part.args
        if operand.op == "block" and operand.block
        for release in operand.block.releases
    )


@trigger(COMPUTE, aim="named-value value-stored-twice")
def value_stored_in_unlike_buffers(outline: Outline) -> bool:
    depths = {(e.value, e.target.buffer.blocks) for e in outline.writes if e.value.op != "block"}
    return len(dict(depths)) < len(depths)


# fmt: off
# Other than a product of two blocks, for which the compiler has a path of its own.
entry("matmul-added-to-computed-value", _ADDEND,
      lambda addend: addend and addend.op != "block" and not queries.is_product_of_blocks(addend),
      aim="op:matmul op:add fused-matmul")
entry("wide-transposed-matmul", _MULTIPLYING.each(lambda o: o.applying("matmul_transposed")),
      lambda product: (right := product.args[1].type) and min(right.shape) > 1,
      aim="op:matmul_transposed multi-tile")
entry("comparison-operator-on-blocks", COMPUTE.each(lambda outline: outline.typed_values),
      lambda v: v.kind == "tiles" and getattr(v.expr, "name", "") in ops.COMPARISONS,
      aim="op:gt op:eq")
# fmt: on


@trigger(
    scopes.under("--ttl-subblock-sync"),
    aim="option:--ttl-subblock-sync multi-tile accumulate",
    brought_by="option:--ttl-subblock-sync multi-tile accumulate",
)
def subblock_sync_of_shared_block(outline: Outline) -> bool:
    """The compiler pushes the parts of a block as one store packs them, but that is not all."""
    return any(
        len(block.events) != 3
        or write.path != block.path
        or any(block in pair for pair in queries.overlapping(outline))
        for write in outline.writes
        if (block := write.target).type.tiles > 1
    )


@trigger(scopes.WIDE_BUFFER, aim="float32 float32-buffer-read-two-ways")
def float32_buffer_in_arithmetic_and_registers(users: list[Value | None]) -> bool:
    """`+`, `-` or `*` may read it on the matrix unit, and something else reads it otherwise."""

    def way(user: Value | None) -> str:
        if user and queries.matmul_addend(user):
            return "added to a matmul"
        # The result of a function of buffers reaches arithmetic through a buffer.
        stored = ("block", "loop-merge", *ops.BUFFER_FUNCTIONS)
        if user and user.op in _ARITHMETIC and all(arg.op in stored for arg in user.args):
            return "on the matrix unit" if _on_matrix_unit(user) else "beside a stored result"
        return "in registers"

    return len({way(u) for u in users if not (u and u.op in ops.BUFFER_FUNCTIONS)}) > 1


# fmt: off
entry("product-after-register-operation", CONFIGURED_COMPUTE,
      lambda outline: _has_fpu_binary_ops(outline)
      and _may_reuse_a_register(outline, lambda v: v.op == "mul" and _on_matrix_unit(v)),
      aim="op:add op:mul op:gt op:eq")
entry("fill-after-register-operation", CONFIGURED_COMPUTE,
      lambda o: _may_reuse_a_register(o, lambda v: v.op == "fill"), aim="op:add op:max op:fill")
# fmt: on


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
        return value.op == "broadcast" and value.tiles > 1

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
        for value, user in queries.wide_reads(outline)
    )


@trigger(CONFIGURED_COMPUTE, helpful="float32 op:add op:mul op:neg")
def float32_buffer_in_vector_arithmetic(outline: Outline) -> bool:
    """`+`, `-` or `*` reads it from a buffer, and not on the matrix unit."""
    return any(
        user.op in ("add", "sub", "mul")
        and value.op in ("block", "loop-merge", *ops.BUFFER_FUNCTIONS)
        and not (_has_fpu_binary_ops(outline) and _on_matrix_unit(user))
        for value, user in queries.wide_reads(outline)
        if user
    )


def _after_unpacking_whole(outline: Outline) -> Iterator[tuple[Event, Event, bool]]:
    """Of float32 in `+=` loops: a write that may unpack to DST, another, and if they share one."""
    loops = {loop for _, loop in queries.accumulation_loops(outline)}
    writes = [(w, each) for w in outline.writes for each in loops if within(w.path, each)]
    for (first, one), (second, other) in permutations(writes, 2):
        is_matrix = _has_fpu_binary_ops(outline) and _on_matrix_unit(first.value)
        if first is not second and first.value.wide and second.value.wide and not is_matrix:
            yield first, second, one == other


@trigger(scopes.SUMMING, helpful="float32 accumulate op:neg op:mul")
def unpack_modes_in_accumulation_loop(outline: Outline) -> bool:
    """One `+=` loop may unpack float32 both straight to DST and in the default mode."""
    return any(
        is_together and (e.value.op == "block" or any(map(_on_matrix_unit, e.value.graph())))
        for _, e, is_together in _after_unpacking_whole(outline)
    )


@trigger(scopes.SUMMING, helpful="float32 accumulate op:neg op:matmul")
def matmul_loop_after_vector_loop(outline: Outline) -> bool:
    """Both add float32 to one buffer."""
    return any(
        first.at < second.at
        and first.target.buffer is second.target.buffer
        and any(value.op in ops.MATMULS for value in second.value.graph())
        for first, second, is_together in _after_unpacking_whole(outline)
        if not is_together
    )


@trigger(scopes.READING_WIDE, helpful="float32 several-carried-values")
def hidden_float32_buffer_reused(outline: Outline) -> bool:
    """One that carries a value through a loop may also have served another loop or a function."""
    wide = [value for value in outline.values if value.wide]
    loops = {value.at for value in wide if value.op == "loop-merge"}
    return len(loops) + any(map(queries.needs_hidden_buffer, wide)) > 1


@trigger(
    CONFIGURED_COMPUTE,
    helpful="float32 several-carried-values op:neg",
    brought_by="float32 several-carried-values",
)
def carried_float32_copied(outline: Outline) -> bool:
    """A float32 enters or leaves a loop's hidden buffer by a plain copy, and is owed all its bits.

    The copy is whole only if the vector unit also reads the buffer that it comes from.
    """

    def on_vector_unit(value: Value) -> bool:
        is_binary = value.op in ops.BINARY and not _has_fpu_binary_ops(outline)
        is_moved = value.op in ("block", "typecast") or value.op.endswith("merge")
        return is_binary or not (is_moved or _on_matrix_unit(value))

    reads = queries.wide_reads(outline)
    whole = {value.home for value, user in reads if user and on_vector_unit(user)}
    for value, user in reads:
        if value.home in whole or (user and user.op != "loop-merge"):
            continue
        if value.op == "loop-merge" and any(map(on_vector_unit, value.args)):
            return True
        if user and value.op in ("block", "loop-merge"):
            holders = (v for v in outline.applying("loop-merge") if user in v.graph())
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
        if value.op == "loop-merge" or queries.needs_hidden_buffer(value):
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
    buffered = (v for v in outline.values if queries.needs_hidden_buffer(v) or v.op == "loop-merge")
    return any(arg.type and arg.type.dtype in BLOCK_FLOATS for v in buffered for arg in v.args)


@trigger(_WRITE_AMONG_FORMATS, aim="bfloat8_b block-floats-in-compute mixed-dtypes fused-typecast")
def formats_mixed_in_expression(write: Event) -> bool:
    """Blocks of two dtypes: one is a block float, or each block is cast, which is not refused."""
    dtypes = {block.type.dtype for block in write.value.blocks()}
    readers = {v.op for v in write.value.graph() if any(arg.op == "block" for arg in v.args)}
    return len(dtypes) > 1 and (readers == {"typecast"} or not dtypes.isdisjoint(BLOCK_FLOATS))


@trigger(COMPUTE, odds=0.8, aim="named-value op:transpose")
def stored_value_also_buffered(outline: Outline) -> bool:
    """A computed value goes to a hidden buffer, for a function or a loop, and to another buffer."""
    packs = Counter({event.value for event in outline.writes})
    packs.update({arg for v in outline.values if queries.needs_hidden_buffer(v) for arg in v.args})
    packs.update(arg for v in outline.values if v.op == "loop-merge" and v.type for arg in v.args)
    return any(n > 1 and value.op not in ("block", "loop-merge") for value, n in packs.items())


@trigger(threads(lambda outline: len(outline.typed_values) > 10))
def deep_reuse(outline: Outline) -> bool:
    """A thousand paths lead from one value down to its blocks, since values are read twice."""
    paths: dict[Value, int] = {}
    for value in outline.typed_values:  # Operands come first.
        paths[value] = sum(paths.get(arg, 0) for arg in value.args) or 1
    return max(paths.values()) >= 1000
