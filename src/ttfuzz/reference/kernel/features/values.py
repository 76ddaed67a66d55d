"""The features of block expressions, of `+=`, and of the options that they are compiled under."""

from collections import Counter
from collections.abc import Iterable
from itertools import product

from ttfuzz.reference.kernel.analysis import queries
from ttfuzz.reference.kernel.analysis.outline import Outline, Value, within
from ttfuzz.reference.kernel.features import scopes
from ttfuzz.reference.kernel.features.scopes import COMPUTE, SUMMING, THREAD, events, values
from ttfuzz.reference.kernel.features.table import FEATURES, Outlines, Scope, define, feature
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations as ops
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.options import RELEASED, feature_of

_APPLIED = COMPUTE.each(lambda outline: [f"op:{op}" for op in outline.by_op])
_ELEMENTWISE = values(*ops.UNARY, *ops.BINARY)
CALL, ASSIGNMENT = values(*ops.FUNCTIONS), events("assign")
_SHARES = {
    **dict.fromkeys((*ops.BINARY, "scale", "fill", *ops.EXACT_UNARY), 12),
    **dict.fromkeys(("add", "sub", "mul"), 75),
    **dict.fromkeys(ops.INEXACT_UNARY, 4),
    **dict.fromkeys((*ops.REDUCTIONS, "broadcast", "transpose"), 14),
    "matmul": 22,
    "matmul_transposed": 9,
}


def _call(value: Value) -> m.Op:
    assert isinstance(value.expr, m.Op)
    return value.expr


def _settings(outlines: Outlines) -> set[str]:
    return {f"{setting}={getattr(outlines[0].kernel, setting)}" for setting in ops.SETTINGS}


_SETTINGS = Scope(_settings, varies=True)
_OPTIONS = scopes.DECLARED.each(lambda kernel: map(feature_of, kernel.options))
# With these a compiler may refuse what it otherwise compiles.
_DECLINABLE_OPTIONS = ("--no-ttl-compiler-dfbs", "--ttl-strict-f32-acc")
OPTION_SHARE = 7

FEATURES.open_scopes.append(_OPTIONS)
for _option in RELEASED:
    _declinable = _option in _DECLINABLE_OPTIONS
    feature(feature_of(_option), _OPTIONS, declinable=_declinable, share=OPTION_SHARE)
for _setting, _state in product(ops.SETTINGS, (True, False)):
    feature(f"{_setting}={_state}", _SETTINGS, share=8)
for _function, _share in _SHARES.items():
    feature(f"op:{_function}", _APPLIED, share=_share)
# fmt: off
feature("op:typecast", _APPLIED, share=100, helpful="mixed-dtypes")
feature("op:squeeze", _APPLIED, unreleased=True, share=7)
feature("op:unsqueeze", _APPLIED, unreleased=True, needs="op:squeeze")
feature("store", events("store"), bool, ordinary=True)
feature("accumulate", SUMMING, bool, share=40)
feature("elementwise", _ELEMENTWISE, bool, ordinary=True)
feature("fused-matmul", _ELEMENTWISE, lambda v: any(arg.op in ops.MATMULS for arg in v.args),
        share=60, helpful="op:matmul op:add")
feature("hidden-buffer", CALL, queries.needs_hidden_buffer, share=45)
feature("reduction-shape", values(*ops.REDUCTIONS), lambda value: _call(value).shape,
        unreleased=True, share=70, odds=0.7, helpful="op:reduce_sum op:reduce_max")
feature("exp-options", CALL, lambda value: getattr(value.expr, "options", ()),
        unreleased=True, share=9, odds=0.7)
feature("same-dtype-cast", values("typecast"), queries.is_same_dtype_cast, share=6, odds=0.3)
feature("integer-arithmetic", CALL,
        lambda v: v.type and FORMATS[v.type.dtype].limits and v.op not in ops.MOVING, share=35,
        needs="integers-in-compute", helpful="int32")
feature("broadcast-of-reduction", values("broadcast"), lambda v: v.args[0].op in ops.REDUCTIONS,
        share=20, odds=0.4, helpful="value-used-twice")
feature("matmul-added-to-product", values("add"),
        lambda v: (addend := queries.matmul_addend(v)) and queries.is_product_of_blocks(addend),
        share=5)
# Where all extents are equal, a compiler can take one for another and pass every check of shape.
feature("large-square-matmul", values(*ops.MATMULS), queries.is_of_large_squares,
        share=5, helpful="op:matmul", words=("size", "a matmul's blocks are large and square"))
feature("named-value", ASSIGNMENT, lambda event: event.value.kind == "tiles", share=35)
feature("value-updated-in-place", ASSIGNMENT,
        lambda e: e.value.kind == "tiles" and isinstance(e.statement, m.Update),
        needs="named-value value-rebound-in-loop")
feature("long-expression", events("store", "accumulate", "raw-write"),
        lambda event: sum(value.op in ops.BINARY for value in event.value.graph()) > 4, share=12)
feature("value-stored-twice", COMPUTE,
        lambda o: _has_repeats(e.value for e in o.writes if e.value.op != "block"), share=35,
        odds=0.7, helpful="named-value")
feature("value-used-twice", COMPUTE,
        lambda o: _has_repeats(a for v in o.applying(*ops.FUNCTIONS) for a in v.args
                               if a.op in ops.FUNCTIONS),
        share=9)
feature("several-carried-values", THREAD,
        lambda o: _has_repeats(v.at for v in o.applying("loop-merge") if v.type), share=7)
# A reduction's scaler, or the output block of a broadcast or a fill: gone in tt-lang 1.1.3.
feature("older-signature", values(*ops.REDUCTIONS, *ops.TEMPLATE_POSITION),
        lambda value: len(_call(value).args) == 2, declinable=True)
# `dtype=block.dtype`, which is new in tt-lang 1.1.6.
feature("dtype-of-block", COMPUTE, lambda o: any(getattr(v.expr, "dtype_of", "") for v in o.values),
        declinable=True)
feature("reserved-inside-accumulation-loop", events("accumulate"),
        lambda event: queries.in_loop(event) and "for" not in event.regions_since_acquisition(),
        declinable=True, helpful="accumulate for accumulation-outside-loop")
# fmt: on


def _has_repeats(items: Iterable[object]) -> bool:
    return max(Counter(items).values(), default=0) > 1


@define(SUMMING, declinable=True, odds=0.7, aim="accumulate")
def conditional_accumulation(outline: Outline) -> bool:
    regions = [e.path[-1] for e in outline.of("accumulate") if queries.in_loop(e)]
    regions += [r for e, loop in queries.accumulation_loops(outline) for r in e.path[len(loop) :]]
    return any(region.kind != "for" for region in regions)


@define(SUMMING, declinable=True, odds=0.8, aim="accumulate")
def store_in_accumulation_loop(outline: Outline) -> bool:
    loops = [loop for _, loop in queries.accumulation_loops(outline)]
    # A `+=` loop for another block, nested in this one, begins with a store too.
    paths = [store.path for store in outline.of("store")] + [loop[:-1] for loop in loops]
    return any(within(path, loop) for loop in loops for path in paths)


@define(SUMMING, declinable=True, odds=0.7, aim="accumulate")
def conditional_seed(outline: Outline) -> bool:
    return any(not within(loop, seed) for seed, loop in queries.seeds(outline))


@define(scopes.applying("typecast"), declinable=True, aim="mixed-dtypes")
def fused_typecast(outline: Outline) -> bool:
    real = (value for value in outline.values if not queries.is_same_dtype_cast(value))
    uses = ((value.op, arg.op) for value in real for arg in value.args)
    return any("typecast" in (outer, inner) and inner != "block" for outer, inner in uses)


@define(THREAD, declinable=True)
def store_changes_dtype(outline: Outline) -> bool:
    """Or a raw write widens an element: compilers document only that it narrows one."""
    written = (e.value for e in outline.of("raw-write") if e.target.type.dtype == "float32")
    read = (v.args[0] for value in written for v in value.graph() if v.op == "raw_element_read")
    converts = (write.value.type != write.target.type for write in outline.writes)
    return any(not block.wide for block in read) or any(converts)


@define(scopes.applying("broadcast"), declinable=True)
def broadcast_across_reduction(outline: Outline) -> bool:
    """Along other dimensions than were reduced, which spreads what lies around the result."""

    def dims(value: Value) -> set[int]:
        return {dim % 2 for dim in _call(value).dims}

    def origins(value: Value) -> list[Value]:
        """The compiler also looks back through a buffer that this thread fills."""
        buffers = {block.buffer for block in value.blocks()}
        stores = (write for write in outline.writes if write.target.buffer in buffers)
        return [*value.graph(), *(part for event in stores for part in event.value.graph())]

    return any(
        source.op in ops.REDUCTIONS and dims(source) != dims(value)
        for value in outline.applying("broadcast")
        for source in origins(value)
    )


# fmt: off
# With the option off that would split it.
feature("matmul-exceeds-registers", scopes.under("--no-ttl-maximize-dst"),
        lambda o: any(product.tiles > 1 for product in o.applying(*ops.MATMULS)), declinable=True)
feature("matmul-without-block-matmul", scopes.under("--no-ttl-block-matmul"),
        lambda outline: outline.applying(*ops.MATMULS),
        declinable=True, helpful="op:matmul option:--no-ttl-block-matmul",
        brought_by="op:matmul option:--no-ttl-block-matmul")
# fmt: on


# The whole compute thread shares one configuration: DST, the destination registers, has one width,
# and each buffer is unpacked in one way.


@define(scopes.WIDE_BUFFER, declinable=True, aim="float32")
def float32_buffer_read_two_ways(users: list[Value | None]) -> bool:
    """The two units need it unpacked differently, and one reader can only use the matrix unit."""
    # Which unit gets an operation is the compiler's choice, so any difference counts.
    users = [None if user and _repeats_whole_tiles(user) else user for user in users]
    ways = {u and (u.op, *((a.op == "block", a.op in ops.MATMULS) for a in u.args)) for u in users}
    return len(ways) > 1 and any(user and user.op in ops.BUFFER_FUNCTIONS for user in users)


def _repeats_whole_tiles(value: Value) -> bool:
    """A broadcast along outer dimensions alone, which reads its buffer as a plain store does."""
    rank = len(value.type.shape) if value.op == "broadcast" and value.type else 0
    return rank > 2 and all(dim % rank < rank - 2 for dim in _call(value).dims)


@define(scopes.READING_WIDE.each(queries.wide_users), declinable=True,
        helpful="float32 op:matmul op:transpose op:reduce_sum op:broadcast")  # fmt: skip
def wide_buffer_on_both_units(users: list[Value | None]) -> bool:
    """It is read by a function of the matrix unit, and by an operation of another kind."""
    kinds = {user.op if user else "store" for user in users}
    return len(kinds) > 1 and not kinds.isdisjoint(ops.BUFFER_FUNCTIONS)


# fmt: off
feature("wide-value-in-narrow-destination", scopes.CONFIGURED_COMPUTE,
        lambda outline: outline.kernel.fp32_dest_acc_en is False and _has_wide_value(outline),
        declinable=True, helpful="float32 fp32_dest_acc_en=False")
feature("narrow-broadcast-in-wide-destination", scopes.CONFIGURED_COMPUTE,
        lambda outline: outline.kernel.fp32_dest_acc_en is True and _has_narrow_broadcast(outline),
        declinable=True, helpful="op:broadcast fp32_dest_acc_en=True")
feature("narrow-broadcast-beside-wide-value", COMPUTE,
        lambda o: _has_narrow_broadcast(o) and _has_wide_value(o), declinable=True)
# fmt: on


def _has_wide_value(outline: Outline) -> bool:
    results = (value.wide for value in outline.values if value.op != "block")
    targets = (FORMATS[write.target.type.dtype].wide for write in outline.writes)
    return bool(queries.wide_reads(outline)) or any(results) or any(targets)


def _has_narrow_broadcast(outline: Outline) -> bool:
    return any(
        value.type and not (value.wide or _repeats_whole_tiles(value))
        for value in outline.applying("broadcast")
    )
