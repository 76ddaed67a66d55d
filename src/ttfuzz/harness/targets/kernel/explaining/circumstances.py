"""What is notable in a kernel, as clauses that can follow "when" in a title.

They describe constructs of the language, and know nothing of any compiler's bugs.
"""

from collections import defaultdict
from collections.abc import Iterator
from itertools import permutations
from math import prod

from ttfuzz.reference.kernel.analysis.outline import Event, Outline, Value
from ttfuzz.reference.kernel.analysis.queries import overlapping
from ttfuzz.reference.kernel.features.catalogue import FEATURES, ORDINARY, SETTINGS
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations as ops
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.call_sequence import repeats_of
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE
from ttfuzz.reference.kernel.language.options import RELEASED
from ttfuzz.reference.kernel.meaning import Meaning

_SIGNS = {name: sign for sign, name in ops.BLOCK_OPERATORS.items() if sign in "+-*/@"}
_REGIONS = {"for": "a loop", "then": "an `if`", "else": "an `if`"}
# Those that say most come first.
_TOPICS = (
    *("calls", "options", "spelling", "holding", "releases", "accumulation", "values", "names"),
    *("copies", "indices", "formats", "trips", "layout", "pipes", "transfer", "expression"),
    *("operands", "captures", "size", "functions", "buffers", "control", "unworded"),
)
_WORDED_FEATURES = FEATURES.where(lambda feature: feature.words)


def circumstances(found: Meaning) -> dict[str, list[str]]:
    """By topic, the topics that say most first."""
    clauses: dict[str, list[str]] = {topic: [] for topic in _TOPICS}
    present = (feature for name, feature in FEATURES.entries.items() if name in found.features)
    for topic, clause in (*(each.words for each in present if each.words), *_of_kernel(found)):
        clauses[topic].append(clause)
    for outline in found.outlines:
        clauses["holding"] += _holding(outline)
        clauses["accumulation"] += _accumulation(outline)
        clauses["values"] += _values(outline)
        clauses["names"] += _names(outline)
        clauses["indices"] += _indices(outline)
        clauses["layout"] += _unlike_buffers(outline)
        clauses["expression"] += _expressions(outline)
        clauses["operands"] += _operands(outline)
        clauses["functions"] += _functions(outline)
    rest = sorted(found.features - ORDINARY - _WORDED_FEATURES)
    clauses["unworded"] = [f"the kernel has `{name}`" for name in rest if not {*":="} & {*name}]
    return clauses


def narrowed(clause: str, kernel: m.Kernel) -> str:
    """Without the kind of region that the kernel does not have."""
    kinds = set(map(type, tree.all_statements(kernel))) & {m.If, m.For}
    if len(kinds) != 1:
        return clause
    one, many = ("branch", "branches") if m.If in kinds else ("loop", "loops")
    return clause.replace("branch or loop", one).replace("branches or loops", many)


def spelled(function: str) -> str:
    if function == "matmul_transposed":
        return "`matmul` with `transpose_rhs`"
    return f"`{_SIGNS.get(function, function)}`"


def _of_kernel(found: Meaning) -> Iterator[tuple[str, str]]:
    kernel = found.run.kernel
    for call in kernel.earlier_calls:
        differences = {
            "one tensor passed twice": call.repeats and call.repeats != repeats_of(kernel),
            "distinct tensors": not call.repeats and repeats_of(kernel),
            "other tensors": call.tensors,
            "another grid": call.grid,
            "other options": call.options is not None,
            "other arguments of its factory": call.constants,
            "the same arguments": True,
        }
        earlier = (what for what, holds in differences.items() if holds)
        yield "calls", f"the operation was called before with {next(earlier)}"
    options = sorted(kernel.options, key=RELEASED.__contains__)
    given = [f"{s}={getattr(kernel, s)}" for s in SETTINGS if getattr(kernel, s) is not None]
    yield from (("options", f"`{option}` is set") for option in (*options, *given))
    dtypes = sorted({kernel.dtype_of(buffer) for buffer in kernel.buffers})
    if len(dtypes) > 1:
        yield "formats", f"{' and '.join(dtypes)} are mixed"
    yield from (("formats", f"the data is {each}") for each in dtypes if each != DEFAULT_DTYPE)
    for trips in (range(*loop) for loop in sorted(found.run.loops)):
        facts = {
            "a loop counts down": trips.step < 0,
            "a loop's range crosses zero": ops.crosses_zero(trips),
        }
        yield from (("indices", clause) for clause, holds in facts.items() if holds)
    if found.run.least_division_operand < 0:
        yield "indices", "`//` or `%` has a negative operand"


def _holding(outline: Outline) -> Iterator[str]:
    read = {block for event in outline.events for v in event.values for block in v.blocks()}
    for older, newer in overlapping(outline):
        held = f"two blocks of one buffer are {'held' if older.side == 'wait' else 'reserved'}"
        if inner := newer.path[len(older.path) :]:
            region = _REGIONS.get(inner[0].kind, "a callback")
            yield f"a block is held across {region} that acquires its buffer again"
        if not outline.computes:
            yield "a data-movement thread holds two blocks of one buffer"
        elif older.side == "wait" and not read.issuperset((older, newer)):
            yield f"{held} and not both are used"
        if older.omits_release != newer.omits_release:
            yield f"{held} and only one has its release written"
        if older.buffer.shape[-2:-1] > (1,):
            yield f"{held} at once, each of several rows of tiles"
        yield f"{held} at once"


def _accumulation(outline: Outline) -> Iterator[str]:
    sums = outline.of("accumulate")
    for event in sums:
        around = [_REGIONS.get(kind) for kind in event.regions_since_acquisition()]
        if around.count("a loop") > 1:
            yield "`+=` is in nested loops"
        elif around[:2] == ["an `if`", "a loop"]:
            yield "`+=` is in a loop under an `if`"
        elif around[:2] == ["a loop", "an `if`"]:
            yield "`+=` is under an `if` in a loop"
        elif "a loop" not in around:
            in_loop = any(region.kind == "for" for region in event.path)
            place = "at the loop depth of its `reserve`" if in_loop else "outside a loop"
            yield f"`+=` is {place}"
    for event in (event for event in sums if "for" in event.regions_since_acquisition()):
        beside = [
            other for other in outline.writes if other.path == event.path and other is not event
        ]
        if any(other.kind == "store" for other in beside):
            yield "a loop has both `+=` and a plain store"
        if any(other.kind == "accumulate" for other in beside):
            yield "one loop has two `+=`"
        if _is_computed(event.value):
            yield f"a loop accumulates the result of {spelled(event.value.op)}"
    if any("for" in event.regions_since_acquisition() for event in sums):
        yield "`+=` is in a loop"


def _is_computed(value: Value) -> bool:
    return value.kind == "tiles" and value.op != "block" and not value.op.endswith("merge")


def _values(outline: Outline) -> Iterator[str]:
    stores: dict[Value, list[Event]] = defaultdict(list)
    for write in outline.writes:
        stores[write.value].append(write)
        if any(block.end < write.at for block in write.value.blocks(through_merges=False)):
            yield "a value is stored after its source block was popped"
    for value, (first, *others) in stores.items():
        result = f"one result of {spelled(value.op)}"
        for other in others if _is_computed(value) else ():
            if other.path != first.path:
                yield f"{result} is stored in two regions"
            elif other.target.buffer is first.target.buffer:
                yield f"{result} is stored twice into one buffer"
            elif other.target.buffer.blocks != first.target.buffer.blocks:
                yield f"{result} is stored into buffers of different block counts"
            yield f"{result} is stored twice"
        for user in outline.values if _is_computed(value) else ():
            if value in user.args and _is_computed(user):
                yield f"a stored value also feeds {spelled(user.op)}"
    used = {part for value in stores for part in value.graph()}
    for event in outline.of("assign"):
        if _is_computed(event.value) and event.value not in used:
            yield f"the result of {spelled(event.value.op)} is never stored"
    for block in outline.blocks:
        if sum(event.kind == "store" for event in block.events) > 1:
            size = " of several tiles" * (prod(block.buffer.shape) > 1)
            yield f"a block{size} is stored into twice"


def _names(outline: Outline) -> Iterator[str]:
    if any(value.op == "first-merge" for value in outline.values):
        yield "a name is first bound in both arms of an `if`"
    rebindings = (e for e in outline.of("assign") if e.value.kind == "tiles" and e.path)
    merged = [arg for value in outline.values if value.op == "if-merge" for arg in value.args]
    if any(event.value in merged for event in rebindings):
        yield "a value is rebound under an `if`"


def _indices(outline: Outline) -> Iterator[str]:
    indices = [value for value in outline.values if value.kind == "int"]
    used = {value.op for value in indices}
    if any(isinstance(value.expr, m.Const) and value.expr.value < 0 for value in indices):
        yield "an index or a bound is a negative literal"
    sums = (value for value in indices if value.op in ("+", "-", "*"))
    if any(arg.op in ops.COMPARISONS for value in sums for arg in value.args):
        yield "a comparison is used as a number"
    if "minus" in used:
        yield "an index is negated"
    rare = ("^", "|", "&", "<<", ">>", "~", "//", "%", "and", "or", "not")
    yield from (f"an index or a condition uses `{op}`" for op in rare if op in used)


def _unlike_buffers(outline: Outline) -> Iterator[str]:
    for value in filter(_is_computed, outline.values):
        if len({arg.block.buffer.blocks for arg in value.args if arg.block}) > 1:
            yield f"the operands of {spelled(value.op)} are in buffers of different block counts"


def _expressions(outline: Outline) -> Iterator[str]:
    computed = list(filter(_is_computed, outline.values))
    for value in computed:
        inner = [spelled(arg.op) for arg in value.args if _is_computed(arg)]
        if len(inner) > 1:
            yield f"{spelled(value.op)} combines the results of {' and '.join(inner)}"
    for value in computed:
        for arg in filter(_is_computed, value.args):
            yield f"the result of {spelled(arg.op)} feeds {spelled(value.op)}"


def _operands(outline: Outline) -> Iterator[str]:
    """Functions that read from a buffer take a block's tiles in an order of their own."""
    for one, other in permutations(filter(_is_computed, outline.values), 2):
        shared = (arg.block for arg in one.args if arg.op == "block" and arg in other.args)
        is_mixed = one.op in ops.BUFFER_FUNCTIONS and one.op != other.op
        if is_mixed and any(block and block.type.tiles > 1 for block in shared):
            users = f"{spelled(one.op)} and {spelled(other.op)}"
            yield f"a block of several tiles is an operand of both {users}"


def _functions(outline: Outline) -> Iterator[str]:
    for value in filter(_is_computed, outline.values):
        written = value.expr.name if isinstance(value.expr, m.Op) else value.op
        yield f"{spelled(written)} is used"
