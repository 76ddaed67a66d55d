"""Data movement: filling buffers from tensors and draining them into tensors."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from ttfuzz.generators.kernel.build import control, releasing
from ttfuzz.generators.kernel.build.draft import BufferDraft, Draft, TensorDraft, evaluate
from ttfuzz.generators.kernel.build.policy import Odds
from ttfuzz.generators.kernel.syntax import (
    block_slice,
    copied,
    for_in,
    held,
    node_number,
    op,
    plus,
    times,
    total,
)
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.formats import FORMATS, OTHER_DTYPES, RARE_DTYPES

_INPUT_COLUMNS = (5, 7, 11)


def _placed(
    draft: Draft, tensor: TensorDraft, row: m.Expr, column: m.Expr, shape: m.Shape
) -> m.Slice:
    tensor.rows = max(tensor.rows, max(draft.values(row)) + shape[0])
    if not tensor.counter:
        tensor.columns = max(tensor.columns, max(draft.values(column)) + shape[1])
    found = block_slice(tensor.name, row, column, shape)
    if tensor.batched:
        return m.Slice(tensor.name, (m.Const(1), *found.starts), (None, *found.stops))
    return found


def _iteration_number(draft: Draft) -> m.Expr:
    """Differs between any two iterations on one node, and is never negative."""
    terms, stride, offset = [], 1, 0
    for name in reversed(draft.loop_indices):
        values = [point[name] for point in draft.points]
        if len(set(values)) > 1:
            terms.append(times(m.Name(name), stride))
            offset -= min(values) * stride
            stride *= max(values) - min(values) + 1
    return plus(total(terms[::-1]), offset)


def source(draft: Draft, buffer: BufferDraft) -> m.Slice:
    choices, dtype = draft.choices, buffer.type.dtype
    fitting = [tensor for tensor in draft.inputs if tensor.dtype == dtype]
    if not fitting or (len(fitting) < 3 and choices.chance(Odds.new_input)):
        fitting = [draft.tensor(dtype, output=False)]
    tensor, width = choices.pick(fitting), choices.pick(_INPUT_COLUMNS)
    buffer.tensor = buffer.tensor or tensor
    column = plus(_iteration_number(draft), choices.integer(0, width - 1))
    if len(draft.indices) > 2 and choices.chance(Odds.computed_column):
        extra = control.index(draft)
        column = op("+", column, plus(extra, -min(draft.values(extra))))
    if max(draft.values(column)) >= width:
        column = op("%", column, width)
    row = plus(node_number(draft.policy.grid), choices.integer(0, 1))
    return _placed(draft, tensor, row, column, buffer.type.shape)


def shared_source(draft: Draft, buffer: BufferDraft) -> m.Slice:
    """The same tiles on every node."""
    source(draft, buffer)
    assert buffer.tensor
    return _placed(draft, buffer.tensor, m.Const(0), _iteration_number(draft), buffer.type.shape)


def destination(draft: Draft, buffer: BufferDraft) -> tuple[m.Slice, m.Body]:
    """Tiles that nothing else writes, and the statements that follow the copy."""
    rows, columns = shape = buffer.type.shape
    if not buffer.tensor or buffer.tensor not in draft.outputs:
        buffer.tensor = draft.tensor(buffer.type.dtype, output=True)
        if draft.may("index-rebound-in-loop"):
            buffer.tensor.counter = draft.name("column")
            draft.openings[buffer.consumer].append(m.Assign(buffer.tensor.counter, m.Const(0)))
    tensor, row = buffer.tensor, times(node_number(draft.policy.grid), rows)
    nodes = [(point["x"], point["y"]) for point in draft.points]
    count = max(Counter(nodes).values(), default=1)
    if tensor.counter:
        tensor.columns = tensor.free_column = tensor.free_column + count * columns
        advance = m.Assign(tensor.counter, op("+", tensor.counter, columns))
        return _placed(draft, tensor, row, m.Name(tensor.counter), shape), (advance,)
    number = _iteration_number(draft)
    numbers = [evaluate(number, point) for point in draft.points]
    while len({(node, n % count) for node, n in zip(nodes, numbers, strict=True)}) < len(nodes):
        count += 1
    if any(n >= count for n in numbers):
        number = op("%", number, count)
    column = plus(times(number, columns), tensor.free_column)
    tensor.free_column += count * columns
    return _placed(draft, tensor, row, column, shape), ()


def _element(draft: Draft, buffer: BufferDraft) -> tuple[m.Expr, ...]:
    """Any face of any tile, by a constant or by an index."""
    position: list[m.Expr] = []
    for tiles in buffer.type.shape:
        place: m.Expr = m.Const(draft.choices.integer(0, tiles * m.TILE - 1))
        if draft.chance(Odds.computed_element):
            place = op("%", op("+", times(_iteration_number(draft), 7), place), tiles * m.TILE)
        position.append(place)
    return tuple(position)


def _raw_read(draft: Draft, block: str, buffer: BufferDraft) -> m.Expr:
    return m.Op("raw_element_read", (m.Name(block), *_element(draft, buffer)))


def _raw_writes(draft: Draft, slot: str, buffer: BufferDraft) -> m.Body:
    """Sets an element to a constant, or as some elements of another block decide."""
    number = draft.number(buffer.type.dtype, (4.0, -5.0, 0.5, 0.0))
    if "raw-read" not in draft.policy:
        return (m.RawWrite(slot, _element(draft, buffer), number),)
    # Only a waited block can be read, so the thread passes one to itself.
    narrows = "mixed-dtypes" not in draft.policy.barred and draft.chance(Odds.narrowed_element)
    dtype = OTHER_DTYPES[0] if narrows else buffer.type.dtype
    thread = buffer.producer
    scratch = draft.private_buffer(replace(buffer.type, dtype=dtype), thread, thread)
    filled, ready, name = draft.name("slot"), draft.name("slot"), draft.name("element")
    write: m.Statement = m.RawWrite(slot, _element(draft, buffer), m.Name(name))
    if draft.chance(Odds.raw_condition):
        other = _raw_read(draft, ready, scratch)
        with_literal = FORMATS[dtype].wide or "element-compared-with-literal" in draft.policy
        if with_literal and draft.chance(Odds.use):
            other = m.Const(draft.choices.pick((0.0, 1.5, -1.5)))
        test = op(draft.choices.pick("<>"), name, other)
        otherwise = (m.RawWrite(slot, _element(draft, buffer), number),)
        write = m.If(test, (write,), otherwise * draft.chance(Odds.raw_else))
    reads: m.Body = (m.Assign(name, _raw_read(draft, ready, scratch)),)
    if draft.may("index-rebound-in-loop", Odds.best_element):
        reads += (_search(draft, ready, scratch, name),)
    load = copied(filled, scratch.name, "reserve", source(draft, scratch))
    return load, held(ready, scratch.name, "wait", *reads, write)


def _search(draft: Draft, block: str, buffer: BufferDraft, best: str) -> m.For:
    """For the greatest or the least of some elements in a row."""
    index, name, (row, _) = draft.name("j"), draft.name("element"), _element(draft, buffer)
    better = m.If(op(draft.choices.pick("<>"), name, best), (m.Assign(best, m.Name(name)),))
    body = m.Assign(name, op("raw_element_read", block, row, index)), better
    return for_in(index, range(13, draft.choices.integer(15, 19)), *body)


def _copies(draft: Draft, slot: str, buffer: BufferDraft, side: m.Side) -> tuple[m.Body, m.Body]:
    """The statements that start a block's copy, and those that finish it."""
    after: m.Body = ()
    addressable = buffer.type.dtype not in RARE_DTYPES
    raw = side == "reserve" and addressable and (draft.may("raw-read") or draft.may("raw-write"))
    if side == "reserve":
        ends: tuple[str | m.Slice, str | m.Slice] = (source(draft, buffer), slot)
        after = _raw_writes(draft, slot, buffer) if raw else ()
    else:
        tiles, after = destination(draft, buffer)
        ends = (slot, tiles)
    if side == "reserve" and draft.may("unmatched-control-flow", Odds.branching_copy):
        other = m.Copy(source(draft, buffer), slot)
        return (m.If(control.condition(draft), (m.Copy(*ends),), (other,)),), after
    handle = draft.name("tx")
    started = (m.Copy(*ends, waited=False, handle=handle),)
    if not raw and draft.may("copy-waited-in-region"):
        return started, (wait_in_region(draft, handle), *after)
    if not raw and draft.may("copy-never-waited"):
        return (m.Copy(*ends, waited=False),), after
    if draft.may("copy-handle"):
        return started, (m.Await(handle), *after)
    return (m.Copy(*ends),), after


def wait_in_region(draft: Draft, handle: str) -> m.If:
    """In both arms, or on some nodes and trips alone."""
    wait = (m.Await(handle),)
    otherwise = () if "copy-waited-on-some-paths" in draft.policy else wait
    return m.If(control.condition(draft), wait, otherwise)


def transfer(draft: Draft, buffers: Sequence[BufferDraft], side: m.Side) -> None:
    """Fill, or drain, one block of each buffer, in order."""
    pending = list(buffers)
    while pending:
        thread, group = pending[0].thread(side), [pending.pop(0)]
        while (
            pending
            and pending[0].thread(side) == thread
            and (pending[0] not in group or "two-blocks-in-data-movement" in draft.policy)
            and draft.chance(Odds.copied_together)
        ):
            group.append(pending.pop(0))
        draft.emit(thread, *_in_idle_control_flow(draft, _together(draft, group, side)))


def pass_by(draft: Draft, *buffers: BufferDraft) -> None:
    """One block of each goes from a tensor to a tensor, past compute."""
    transfer(draft, buffers, "reserve")
    transfer(draft, buffers, "wait")


def _together(draft: Draft, buffers: list[BufferDraft], side: m.Side) -> m.Body:
    items = [m.Acquire(draft.name("slot"), buffer.name, side) for buffer in buffers]
    pairs = list(zip(items, buffers, strict=True))
    copies = [_copies(draft, item.name, buffer, side) for item, buffer in pairs]
    body = [statement for start, _ in copies for statement in start]
    body += [statement for _, end in draft.choices.shuffled(copies) for statement in end]
    if releasing.prefers_with(draft):
        return (m.With(tuple(items), tuple(body)),)
    for item, buffer in pairs:
        body += releasing.release(draft, item.name, buffer, side, buffers.count(buffer) > 1)
    return (*items, *body)


def _in_idle_control_flow(draft: Draft, body: m.Body) -> m.Body:
    """Control flow that compute does not share, and that runs the body exactly once."""
    if not draft.may("unmatched-control-flow", Odds.detour):
        return body
    if draft.chance(Odds.detour_by_branch):
        return (m.If(control.condition(draft, always=True), body),)
    name, trips = draft.name("j"), draft.choices.integer(2, 3)
    once = m.If(op("==", name, draft.choices.integer(0, trips - 1)), body)
    return (for_in(name, range(trips), once),)
