"""The names of what a kernel contains. Coverage, steering and known bugs' triggers use them."""

from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import combinations
from math import prod

from ttfuzz.reference.kernel.analysis.outline import Event, Outline, Value, exclusive
from ttfuzz.reference.kernel.analysis.queries import (
    in_loop,
    is_product_of_blocks,
    matmul_addend,
    needs_hidden_buffer,
    overlapping,
)
from ttfuzz.reference.kernel.features import idioms, phases, pipes, types
from ttfuzz.reference.kernel.features.vocabulary import holding
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.rules.declinable import DECLINABLE
from ttfuzz.reference.kernel.rules.legality import VIOLATIONS

_VOCABULARIES = (types.VOCABULARY, idioms.VOCABULARY, pipes.VOCABULARY)
OPTIONS = (
    "--no-ttl-maximize-dst",
    "--no-ttl-fpu-binary-ops",
    "--no-ttl-block-matmul",
    "--ttl-subblock-sync",
    "--no-ttl-combine-pack-tiles",
    "--no-ttl-reduce-full-fp32",
    "--no-ttl-matmul-full-fp32",
    "--ttl-strict-f32-acc",
    "--no-ttl-compiler-dfbs",
)
SETTINGS = ("fp32_dest_acc_en", "dst_full_sync_en")
FUNCTIONS = (
    *operations.UNARY,
    *operations.BINARY,
    *operations.REDUCTIONS,
    *operations.MATMULS,
    *("scale", "fill", "typecast", "broadcast", "transpose", *operations.VIEWS),
)
MOVING = ("transpose", "broadcast", *operations.VIEWS)

# In nearly any kernel, however far it is reduced: they say nothing about a bug.
ORDINARY = frozenset(
    {"store", "with", "explicit-release", "omitted-release", "several-buffers", "several-tensors"}
    | {"single-block-buffer", "control-flow-in-data-movement", "control-flow-in-every-thread"}
    | {"index-arithmetic", "buffer-wraps", "divergent-nodes", "node-condition", "index-condition"}
    | {"if", "for", "copy-handle", "unmatched-control-flow", "elementwise", "reused-name"}
    | {"phases", "overlapping-phases", "buffer-on-some-nodes"}
).union(*(each.ordinary for each in _VOCABULARIES))
CONSTRUCTS = ORDINARY | {
    *("branch-in-compute", "else", "loop-in-compute", "loop-start", "loop-step", "zero-trips"),
    *("node-bound", "outer-index-bound", "nested-2", "nested-3", "nested-4", "boolean-operator"),
    *("else-if", "wide-grid", "large-block", "long-loop", "long-expression", "many-buffers"),
    *("multi-node", "multi-tile", "deep-buffer", "local-buffer", "transit-buffer"),
    *("per-branch-release", "release-on-one-branch", "held-blocks", "used-out-of-order"),
    *("named-value", "accumulate", "overwrite", "hidden-buffer", "fused-matmul"),
    *("recomputed-index", "negative-bound"),
    *("index-rebound-in-if", "index-rebound-in-loop", "captured-constant"),
    *("value-used-twice", "several-carried-values", "broadcast-of-reduction"),
    "matmul-added-to-product",
    *("value-rebound-in-loop", "value-updated-in-place", "value-stored-twice"),
    *("copy-waited-late", "copy-never-waited", "raw-read", "raw-write", "raw-condition"),
    *("mixed-dtypes", "integer-arithmetic", "omitted-release-of-carried-block"),
    *("partial-pop", "partial-push", "remainder", "release-before-region"),
    *("ir-release", "extern-release"),
    *("several-nets", "net-test"),
    *("pipe-in-loop", "pipe-in-if", "pipe-feeds-accumulation", "relay-loop"),
    "phase-of-another-dtype",
    *(name for each in _VOCABULARIES for name in each.constructs),
}
# No release has these, so they are generated only for a compiler that is seen to have them.
UNRELEASED = frozenset(
    {"single-body", "composition", "reduction-shape", "exp-options", "op:squeeze", "op:unsqueeze"}
).union(*(each.unreleased for each in _VOCABULARIES))
# Only in kernels that people write. No campaign is expected to reach them.
UNGENERATED = frozenset[str]().union(*(each.ungenerated for each in _VOCABULARIES))
ALL_FEATURES = frozenset(
    CONSTRUCTS
    | UNRELEASED
    | (DECLINABLE.names - UNGENERATED)
    | {f"op:{function}" for function in FUNCTIONS}
    | {f"option:{option}" for option in OPTIONS}
    | {f"{setting}={state}" for setting in SETTINGS for state in (True, False)}
    | {f"illegal:{violation}" for violation in VIOLATIONS}
)


def features(kernel: m.Kernel, outlines: Sequence[Outline]) -> frozenset[str]:
    found = {*_of_declarations(kernel), *_across_threads(kernel, outlines)}
    found.update(*(each.find(kernel, outlines) for each in _VOCABULARIES))
    found |= DECLINABLE.in_source(outlines)
    found.update(phases.of_phases(kernel, outlines))
    for outline in outlines:
        loops = (event.statement for event in outline.of("for") if not in_loop(event))
        if any(isinstance(loop, m.For) and phases.is_relay(kernel, loop) for loop in loops):
            found.add("relay-loop")
        found.update(_of_blocks(outline), _of_names(outline))
        for event in outline.events:
            found.update(_of_event(event))
        for value in outline.values:
            found.update(_of_value(value))
    if found & {"partial-pop", "partial-push"}:
        found.add("extern-release" if kernel.extern_releases else "ir-release")
    return frozenset(found)


def _of_declarations(kernel: m.Kernel) -> Iterator[str]:
    dtypes = {kernel.dtype_of(buffer) for buffer in kernel.buffers}
    yield from (f"option:{option}" for option in kernel.options if option in OPTIONS)
    yield from (f"{s}={getattr(kernel, s)}" for s in SETTINGS if getattr(kernel, s) is not None)
    yield from holding(
        {
            "multi-node": kernel.grid != (1, 1),
            "wide-grid": max(kernel.grid) > 4,
            "several-buffers": len(kernel.buffers) > 2,
            "many-buffers": len(kernel.buffers) > 16,
            "large-block": any(prod(b.shape) > 16 or max(b.shape) > 5 for b in kernel.buffers),
            "several-tensors": len(kernel.tensors) > 2,
            "multi-tile": any(prod(buffer.shape) > 1 for buffer in kernel.buffers),
            "single-block-buffer": any(buffer.blocks == 1 for buffer in kernel.buffers),
            "deep-buffer": any(buffer.blocks > 4 for buffer in kernel.buffers),
            "mixed-dtypes": len(dtypes) > 1,
            "several-nets": len(kernel.nets) > 1,
            "single-body": kernel.form != "threads",
            "composition": kernel.form == "composition",
        }
    )


def _across_threads(kernel: m.Kernel, outlines: Sequence[Outline]) -> Iterator[str]:
    headers = [
        [(event.kind, event.value.expr) for event in outline.of("if", "for")]
        for outline in outlines
    ]
    moving = [h for h, o in zip(headers, outlines, strict=True) if not o.computes]
    computing = [h for h, o in zip(headers, outlines, strict=True) if o.computes] or [[]]
    kinds = {(b.buffer.name, b.side): o.thread.kind for o in outlines for b in o.blocks}
    ends = {(kinds.get((b.name, "reserve")), kinds.get((b.name, "wait"))) for b in kernel.buffers}
    received = {e.block.buffer for o in outlines for e in o.of("receive") if e.block}
    summed = [b for o in outlines for e in o.of("accumulate") for b in e.value.blocks()]
    yield from holding(
        {
            "branch-in-compute": any(kind == "if" for kind, _ in computing[0]),
            "loop-in-compute": any(kind == "for" for kind, _ in computing[0]),
            "control-flow-in-data-movement": any(moving),
            "control-flow-in-every-thread": all(headers),
            "unmatched-control-flow": any(set(h) - set(computing[0]) for h in moving),
            "local-buffer": ("compute", "compute") in ends,
            "transit-buffer": ("datamovement", "datamovement") in ends and not kernel.nets,
            "pipe-feeds-accumulation": any(block.buffer in received for block in summed),
        }
    )


def _of_blocks(outline: Outline) -> Iterator[str]:
    regions = outline.of("if", "for")
    for block in outline.blocks:
        releases = [e for e in block.events if isinstance(e.statement, m.Release)]
        nested = [event for event in releases if event.path != block.path]
        parts = [e for e in releases if e.released_tiles]
        tiles = sum(e.released_tiles for e in parts)
        in_both = len(nested) > 1 and exclusive(nested[0].path, nested[-1].path)
        yield from holding(
            {
                "with": block.in_with,
                "omitted-release": not block.in_with and not releases,
                "explicit-release": len(releases) > len(nested),
                "per-branch-release": in_both,
                "release-on-one-branch": nested and not in_both,
                "partial-pop" if block.side == "wait" else "partial-push": parts,
                "remainder": 0 < tiles < block.type.tiles,
                "release-before-region": parts
                and any(parts[0].at < region.at < parts[-1].at for region in regions),
                "overwrite": any(e.kind == "store" for e in block.events[2:]),
            }
        )
    stored = Counter(e.value for e in outline.writes)
    if any(count > 1 and value.op != "block" for value, count in stored.items()):
        yield "value-stored-twice"
    operands = Counter(a for v in outline.values if v.op in FUNCTIONS for a in v.args if a.type)
    if any(count > 1 and value.op in FUNCTIONS for value, count in operands.items()):
        yield "value-used-twice"
    carried = Counter(v.at for v in outline.values if v.op == "loop-merge" and v.type)
    if any(count > 1 for count in carried.values()):
        yield "several-carried-values"
    for older, newer in overlapping(outline):
        yield "held-blocks"
        reads = [b for e in outline.writes for b in _leaves(e.value)]
        if older in reads and newer in reads[: reads.index(older)]:
            yield "used-out-of-order"
    for copy in outline.of("load", "save"):
        assert copy.block and isinstance(copy.statement, m.Copy)
        waits = [e for e in copy.block.events if e.kind == "await" and e.at > copy.at]
        yield from holding(
            {
                "copy-handle": waits,
                "copy-waited-late": waits and waits[0].at > copy.at + 1,
                "copy-never-waited": not waits and not copy.statement.waited,
            }
        )


def _of_names(outline: Outline) -> Iterator[str]:
    opened = [e.statement.name for e in outline.of("acquire") if isinstance(e.statement, m.Acquire)]
    opened += [e.statement.index for e in outline.of("for") if isinstance(e.statement, m.For)]
    if len(set(opened)) < len(opened):
        yield "reused-name"
    named = [e.value for e in outline.of("assign") if e.value.kind == "int"]
    if any(
        part.expr == earlier.expr and part.args[0] in named and part.args[0] is not earlier.args[0]
        for earlier, later in combinations(named, 2)
        for part in later.args
        if part.args and earlier.args
    ):
        yield "recomputed-index"


def _leaves(value: Value) -> list[object]:
    if value.op.endswith("merge") or not value.args:
        return [value.block]
    return [leaf for arg in value.args for leaf in _leaves(arg)]


def _of_event(event: Event) -> Iterator[str]:
    statement = event.statement
    if event.kind in ("store", "accumulate", "raw-write"):
        yield event.kind
        if sum(value.op in operations.BINARY for value in event.value.graph()) > 4:
            yield "long-expression"
    elif event.kind == "assign" and event.value.kind == "tiles":
        yield "named-value"
        if isinstance(statement, m.Update):
            yield "value-updated-in-place"
    elif event.kind in ("send", "receive"):
        kinds = {region.kind for region in event.path}
        yield from holding({"pipe-in-loop": "for" in kinds, "pipe-in-if": kinds & {"then", "else"}})
    elif isinstance(statement, m.If | m.For):
        used = {value.op for bound in event.values for value in bound.graph()}
        depth = 1 + sum(region.kind in ("for", "then", "else") for region in event.path)
        yield from (f"nested-{level}" for level in range(2, min(depth, 4) + 1))
        yield event.kind
        if isinstance(statement, m.If):
            facts: dict[str, object] = {
                "else": statement.otherwise,
                "else-if": [type(inner) for inner in statement.otherwise] == [m.If],
                "node-condition": "node" in used,
                "index-condition": "index" in used,
                "raw-condition": "raw_element_read" in used,
            }
        else:
            facts = {
                "loop-start": statement.start != m.Const(0),
                "loop-step": statement.step != m.Const(1),
                "node-bound": "node" in used,
                "outer-index-bound": "index" in used,
            }
        yield from holding(facts)


def _of_value(value: Value) -> Iterator[str]:
    op = value.op
    if op in ("if-merge", "loop-merge") and value.kind in ("int", "tiles"):
        yield f"{'index' if value.kind == 'int' else 'value'}-rebound-in-{op.split('-')[0]}"
    elif value.kind == "tiles" and op in FUNCTIONS:
        yield f"op:{op}"
        if isinstance(value.expr, m.Op):
            shaped = op in operations.REDUCTIONS and value.expr.shape
            yield from holding({"reduction-shape": shaped, "exp-options": value.expr.options})
        if value.type and FORMATS[value.type.dtype].limits and op not in MOVING:
            yield "integer-arithmetic"
        if op in operations.UNARY or op in operations.BINARY:
            yield "elementwise"
            if any(arg.op in operations.MATMULS for arg in value.args):
                yield "fused-matmul"
        if op == "broadcast" and value.args[0].op in operations.REDUCTIONS:
            yield "broadcast-of-reduction"
        if (addend := matmul_addend(value)) and is_product_of_blocks(addend):
            yield "matmul-added-to-product"
        if needs_hidden_buffer(value):
            yield "hidden-buffer"
    elif op in ("and", "or", "not"):
        yield "boolean-operator"
    elif op in operations.SCALAR_OPERATORS and op not in operations.COMPARISONS:
        yield "index-arithmetic"
    elif op in ("captured", "raw_element_read", "net-test"):
        yield {"captured": "captured-constant", "raw_element_read": "raw-read"}.get(op, op)
