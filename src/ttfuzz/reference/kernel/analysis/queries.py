"""Questions about an outline that several features ask."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import combinations, product

from ttfuzz.reference.kernel.analysis.outline import (
    Block,
    Event,
    Outline,
    Path,
    Value,
    exclusive,
    within,
)
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations as ops
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.memo import remembered

# With a wide format in the registers, and half of them in use for packing.
FEWEST_REGISTERS = 4


@remembered
def overlapping(outline: Outline) -> list[tuple[Block, Block]]:
    """Each pair of blocks that are held at once on one side of one buffer, older first."""
    pairs, blocks = [], outline.blocks
    for position, older in enumerate(blocks, 1):
        for newer in blocks[position:]:
            if newer.at >= older.end:
                break
            same_side = older.buffer is newer.buffer and older.side == newer.side
            if same_side and not exclusive(older.path, newer.path):
                pairs.append((older, newer))
    return pairs


@remembered
def readers(outline: Outline) -> dict[Block, list[Event]]:
    """The events that use each block, or a value that was computed from it."""
    found: dict[Block, list[Event]] = {}
    reads_data = outline.computes or "raw_element_read" in outline.by_op
    for event in outline.events if reads_data else outline.of("assign"):
        for value in event.values:
            for block in value.blocks(through_merges=False):
                found.setdefault(block, []).append(event)
    return found


def in_two_threads(outlines: Sequence[Outline]) -> Iterator[tuple[Block, Block]]:
    """Each pair of acquisitions on one side of one buffer, by different threads."""
    sides = [{(b.buffer.name, b.side) for b in outline.blocks} for outline in outlines]
    for first, second in combinations(range(len(outlines)), 2):
        if sides[first] & sides[second]:
            for one, other in product(outlines[first].blocks, outlines[second].blocks):
                if (one.buffer, one.side) == (other.buffer, other.side):
                    yield one, other


@remembered
def reserved_blocks_read(outline: Outline) -> list[Block]:
    """Those that are an operand, or the source of a copy to a tensor."""
    operands = [arg for v in outline.typed_values if "merge" not in v.op for arg in v.args]
    operands += [write.value for write in outline.writes]
    blocks = [value.block for value in operands] + [save.block for save in outline.of("save")]
    return [block for block in blocks if block and block.side == "reserve"]


def handles_reused_in_branch(outline: Outline) -> Iterator[tuple[Event, Event]]:
    """A copy, and a later one under an `if` whose handle takes the same name."""
    named = [copy for copy in outline.of("load", "save") if copy.copy.handle]
    for older, newer in combinations(named, 2):
        is_branch = any(region.kind in ("then", "else") for region in newer.path[len(older.path) :])
        if is_branch and older.copy.handle == newer.copy.handle and within(newer.path, older.path):
            yield older, newer


def is_recast(block: Value) -> bool:
    """To its own dtype, which a compiler may notice only after it has added a buffer."""
    return getattr(block.expr, "name", "") == "typecast"


def needs_hidden_buffer(value: Value) -> bool:
    """Some functions read only from a buffer, and a product can be fused only into a sum."""
    if value.op in ops.BUFFER_FUNCTIONS:
        return value.op in ops.REDUCTIONS or any(
            a.op != "block" or is_recast(a) for a in value.args
        )
    return (
        value.kind == "tiles" and value.op != "add" and any(a.op in ops.MATMULS for a in value.args)
    )


def matmul_addend(value: Value) -> Value | None:
    """What is added to a matmul, if the value is such a sum."""
    others = [arg for arg in value.args if arg.op not in ops.MATMULS] if value.op == "add" else []
    return others[0] if len(others) == 1 else None


def is_product_of_blocks(value: Value) -> bool:
    return value.op == "mul" and all(arg.op == "block" for arg in value.args)


def is_of_large_squares(value: Value) -> bool:
    """Whether its operands all have one square shape, of more tiles than half of DST holds."""
    shapes = [arg.type.shape for arg in value.args if arg.type]
    sides = {side for shape in shapes for side in shape}
    return len(sides) == 1 and min(sides) ** 2 > 2 * FEWEST_REGISTERS


def is_same_dtype_cast(value: Value) -> bool:
    return value.op == "typecast" and value.type == value.args[0].type


@remembered
def wide_reads(outline: Outline) -> list[tuple[Value, Value | None]]:
    """Each use of a value of a wide format, and the operation that makes it. None is a store."""
    if not any(FORMATS[dtype].wide for dtype in dtypes_of(outline)):
        return []
    operands = [(arg, value) for value in outline.values for arg in value.args if arg.wide]
    return [*operands, *((write.value, None) for write in outline.writes if write.value.wide)]


def wide_users(outline: Outline, only_buffers: bool = False) -> Iterable[list[Value | None]]:
    """Those of each wide value or buffer. A value that a loop carries has a buffer of its own."""
    users = defaultdict(list)
    for value, user in wide_reads(outline):
        if value.block or value.op == "loop-merge" or not only_buffers:
            users[value.home].append(user)
    return users.values()


@remembered
def dtypes_of(outline: Outline) -> set[str]:
    """Of its blocks, and of what it computes."""
    computed = {value.type.dtype for value in outline.typed_values if value.type}
    return computed.union([block.type.dtype for block in outline.blocks])


def is_negative(value: Value) -> bool:
    return isinstance(value.expr, m.Const) and value.expr.value < 0


def in_loop(event: Event) -> bool:
    return any(region.kind == "for" for region in event.path)


def accumulation_loops(outline: Outline) -> Iterator[tuple[Event, Path]]:
    """Each `+=`, and the path into the outermost loop around it that its block outlives."""
    for event in outline.of("accumulate"):
        if "for" in (kinds := event.regions_since_acquisition()):
            yield event, event.path[: len(event.target.path) + kinds.index("for") + 1]


def seeds(outline: Outline) -> Iterator[tuple[Path, Path]]:
    """The path of each write before an accumulation loop, and of that loop's statement."""
    for event, loop in accumulation_loops(outline):
        for write in event.target.events:
            before = write.kind in ("store", "accumulate") and write.at < loop[-1].opening.at
            if before and not exclusive(write.path, loop):
                yield (write.path[:-1] if write.kind == "accumulate" else write.path), loop[:-1]


def is_truth_value(value: Value) -> bool:
    tests = (*ops.COMPARISONS, "and", "or", "not", "net-test", "literal")
    is_merge = value.op.endswith("merge")
    return not value.ops.isdisjoint(ops.COMPARISONS) if is_merge else value.op in tests
