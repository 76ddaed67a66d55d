"""The features of block expressions, of `+=`, and of the options that they are compiled under."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from itertools import product

from ttfuzz.reference.kernel.analysis.outline import Outline, Value, within
from ttfuzz.reference.kernel.analysis.queries import (
    accumulation_loops,
    in_loop,
    is_product_of_blocks,
    is_same_dtype_cast,
    matmul_addend,
    needs_hidden_buffer,
    seeds,
    wide_reads,
)
from ttfuzz.reference.kernel.features.scopes import (
    COMPUTE,
    CONFIGURED_COMPUTE,
    READING_WIDE,
    SUMMING,
    THREAD,
    events,
    threads,
    values,
)
from ttfuzz.reference.kernel.features.table import Outlines, Scope, define, feature
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.operations import (
    BINARY,
    BUFFER_FUNCTIONS,
    EXACT_UNARY,
    FUNCTIONS,
    INEXACT_UNARY,
    MATMULS,
    MOVING,
    OPTIONS,
    REDUCTIONS,
    SETTINGS,
    TEMPLATE_POSITION,
    UNARY,
)

_APPLIED: Scope[str] = Scope(
    lambda each: {f"op:{v.op}" for o in each for v in o.applying(*FUNCTIONS)}
)
_ELEMENTWISE = values(*UNARY, *BINARY)
CALL, ASSIGNMENT = values(*FUNCTIONS), events("assign")
_SHARES = {
    **dict.fromkeys((*BINARY, "scale", "fill", *EXACT_UNARY), 12),
    **dict.fromkeys(("add", "sub", "mul"), 75),
    **dict.fromkeys(INEXACT_UNARY, 4),
    **dict.fromkeys((*REDUCTIONS, "broadcast", "transpose"), 14),
    "matmul": 22,
    "matmul_transposed": 9,
}


def _call(value: Value) -> m.Op:
    assert isinstance(value.expr, m.Op)
    return value.expr


def _options(outlines: Outlines) -> set[str]:
    kernel = outlines[0].kernel
    settings = {f"{setting}={getattr(kernel, setting)}" for setting in SETTINGS}
    return settings.union(f"option:{option}" for option in kernel.options)


_OPTIONS = Scope(_options, varies=True)
# With these a compiler may refuse what it otherwise compiles.
_DECLINABLE_OPTIONS = ("--no-ttl-compiler-dfbs", "--ttl-strict-f32-acc")

for _option in OPTIONS:
    feature(f"option:{_option}", _OPTIONS, declinable=_option in _DECLINABLE_OPTIONS, share=7)
for _setting, _state in product(SETTINGS, (True, False)):
    feature(f"{_setting}={_state}", _OPTIONS, share=8)
for _function, _share in _SHARES.items():
    feature(f"op:{_function}", _APPLIED, share=_share)
# fmt: off
feature("op:typecast", _APPLIED, share=100, helpful="mixed-dtypes")
feature("op:squeeze", _APPLIED, unreleased=True, share=7)
feature("op:unsqueeze", _APPLIED, unreleased=True, needs="op:squeeze")
feature("store", events("store"), bool, ordinary=True)
feature("accumulate", SUMMING, bool, share=40)
feature("elementwise", _ELEMENTWISE, bool, ordinary=True)
feature("fused-matmul", _ELEMENTWISE, lambda value: any(arg.op in MATMULS for arg in value.args),
        share=60, helpful="op:matmul op:add")
feature("hidden-buffer", CALL, needs_hidden_buffer, share=45)
feature("reduction-shape", values(*REDUCTIONS), lambda value: _call(value).shape,
        unreleased=True, share=70, odds=0.7, helpful="op:reduce_sum op:reduce_max")
feature("exp-options", CALL, lambda value: getattr(value.expr, "options", ()),
        unreleased=True, share=9, odds=0.7)
feature("same-dtype-cast", values("typecast"), is_same_dtype_cast, share=6, odds=0.3)
feature("integer-arithmetic", CALL,
        lambda v: v.type and FORMATS[v.type.dtype].limits and v.op not in MOVING, share=35,
        needs="integers-in-compute", helpful="int32")
feature("broadcast-of-reduction", values("broadcast"), lambda v: v.args[0].op in REDUCTIONS,
        share=20, odds=0.4, helpful="value-used-twice")
feature("matmul-added-to-product", values("add"),
        lambda value: (addend := matmul_addend(value)) and is_product_of_blocks(addend), share=5)
feature("named-value", ASSIGNMENT, lambda event: event.value.kind == "tiles", share=35)
feature("value-updated-in-place", ASSIGNMENT,
        lambda e: e.value.kind == "tiles" and isinstance(e.statement, m.Update),
        needs="named-value value-rebound-in-loop")
feature("long-expression", events("store", "accumulate", "raw-write"),
        lambda event: sum(value.op in BINARY for value in event.value.graph()) > 4, share=12)
feature("value-stored-twice", COMPUTE,
        lambda o: _has_repeats(e.value for e in o.writes if e.value.op != "block"), share=35,
        odds=0.7, helpful="named-value")
feature("value-used-twice", COMPUTE,
        lambda o: _has_repeats(a for v in o.applying(*FUNCTIONS) for a in v.args
                               if a.op in FUNCTIONS),
        share=9)
feature("several-carried-values", THREAD,
        lambda o: _has_repeats(v.at for v in o.applying("loop-merge") if v.type), share=7)
# A reduction's scaler, or the output block of a broadcast or a fill: gone in tt-lang 1.1.3.
feature("older-signature", values(*REDUCTIONS, *TEMPLATE_POSITION),
        lambda value: len(_call(value).args) == 2, declinable=True)
# `dtype=block.dtype`, which is new in tt-lang 1.1.6.
feature("dtype-of-block", COMPUTE, lambda o: any(getattr(v.expr, "dtype_of", "") for v in o.values),
        declinable=True)
# fmt: on


def _has_repeats(items: Iterable[object]) -> bool:
    return max(Counter(items).values(), default=0) > 1


@define(SUMMING, declinable=True, helpful="accumulate for accumulation-outside-loop")
def reserved_inside_accumulation_loop(outline: Outline) -> bool:
    sums = outline.of("accumulate")
    return any(in_loop(e) and "for" not in e.regions_since_acquisition() for e in sums)


@define(SUMMING, declinable=True, odds=0.7, aim="accumulate")
def conditional_accumulation(outline: Outline) -> bool:
    return any(in_loop(e) and e.path[-1].kind != "for" for e in outline.of("accumulate")) or any(
        region.kind != "for"
        for e, loop in accumulation_loops(outline)
        for region in e.path[len(loop) :]
    )


@define(SUMMING, declinable=True, odds=0.8, aim="accumulate")
def store_in_accumulation_loop(outline: Outline) -> bool:
    stores = outline.of("store")
    loops = [loop for _, loop in accumulation_loops(outline)]
    # A `+=` loop for another block, nested in this one, begins with a store too.
    paths = [store.path for store in stores] + [loop[:-1] for loop in loops]
    return any(within(path, loop) for loop in loops for path in paths)


@define(SUMMING, declinable=True, odds=0.7, aim="accumulate")
def conditional_seed(outline: Outline) -> bool:
    return any(not within(loop, seed) for seed, loop in seeds(outline))


@define(threads(lambda outline: outline.applying("typecast")), declinable=True, aim="mixed-dtypes")
def fused_typecast(outline: Outline) -> bool:
    real = (value for value in outline.values if not is_same_dtype_cast(value))
    uses = ((value.op, arg.op) for value in real for arg in value.args)
    return any(
        inner == "typecast" or (outer == "typecast" and inner != "block") for outer, inner in uses
    )


@define(THREAD, declinable=True)
def store_changes_dtype(outline: Outline) -> bool:
    """Or a raw write widens an element: compilers document only that it narrows one."""
    written = (e.value for e in outline.of("raw-write") if e.target.type.dtype == "float32")
    read = (v.args[0] for value in written for v in value.graph() if v.op == "raw_element_read")
    return any(not block.wide for block in read) or any(
        write.value.type != write.target.type for write in outline.writes
    )


@define(threads(lambda outline: outline.applying("broadcast")), declinable=True)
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
        for value in outline.applying("broadcast")
        for source in origins(value)
    )


@define(CONFIGURED_COMPUTE, declinable=True)
def matmul_exceeds_registers(outline: Outline) -> bool:
    """With the option off that would split it."""
    products = (value.type for value in outline.applying(*MATMULS))
    unsplit = "--no-ttl-maximize-dst" in outline.kernel.options
    return unsplit and any(product and product.tiles > 1 for product in products)


@define(
    CONFIGURED_COMPUTE,
    declinable=True,
    helpful="op:matmul option:--no-ttl-block-matmul",
    brought_by="op:matmul option:--no-ttl-block-matmul",
)
def matmul_without_block_matmul(outline: Outline) -> object:
    return "--no-ttl-block-matmul" in outline.kernel.options and outline.applying(*MATMULS)


# The whole compute thread shares one configuration: DST, the destination registers, has one width,
# and each buffer is unpacked in one way.


@define(READING_WIDE, declinable=True, aim="float32")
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


@define(
    READING_WIDE,
    declinable=True,
    helpful="float32 op:matmul op:transpose op:reduce_sum op:broadcast",
)
def wide_buffer_on_both_units(outline: Outline) -> bool:
    """It is read by a function of the matrix unit, and by an operation of another kind."""
    users: dict[object, set[str]] = defaultdict(set)
    for value, user in wide_reads(outline):
        # A computed value reaches such a function through a hidden buffer.
        users[value.block.buffer if value.block else value].add(user.op if user else "store")
    return any(len(ops) > 1 and not ops.isdisjoint(BUFFER_FUNCTIONS) for ops in users.values())


@define(CONFIGURED_COMPUTE, declinable=True, helpful="float32 fp32_dest_acc_en=False")
def wide_value_in_narrow_destination(outline: Outline) -> bool:
    return outline.kernel.fp32_dest_acc_en is False and _has_wide_value(outline)


@define(CONFIGURED_COMPUTE, declinable=True, helpful="op:broadcast fp32_dest_acc_en=True")
def narrow_broadcast_in_wide_destination(outline: Outline) -> bool:
    return outline.kernel.fp32_dest_acc_en is True and _has_narrow_broadcast(outline)


@define(COMPUTE, declinable=True)
def narrow_broadcast_beside_wide_value(outline: Outline) -> bool:
    return _has_narrow_broadcast(outline) and _has_wide_value(outline)


def _has_wide_value(outline: Outline) -> bool:
    results = (value for value in outline.values if value.op != "block")
    return (
        bool(wide_reads(outline))
        or any(value.wide for value in results)
        or any(FORMATS[write.target.type.dtype].wide for write in outline.writes)
    )


def _has_narrow_broadcast(outline: Outline) -> bool:
    """Along rows or columns. One along an outer dimension only repeats whole tiles."""
    return any(
        dim % len(value.type.shape) >= len(value.type.shape) - 2
        for value in outline.applying("broadcast")
        if value.type and not value.wide
        for dim in _call(value).dims
    )
