"""Steps that use a block, or a tile of a tensor, in another way than once and in passing."""

from functools import partial
from itertools import pairwise

from ttfuzz.generators.kernel.build import control, movement
from ttfuzz.generators.kernel.build.area import Area
from ttfuzz.generators.kernel.build.compute import Compute
from ttfuzz.generators.kernel.build.draft import (
    COMPUTE,
    READER,
    WRITER,
    BufferDraft,
    Build,
    Draft,
    op,
)
from ttfuzz.generators.kernel.build.policy import Odds
from ttfuzz.reference.kernel.language import model as m


def _one_block(draft: Draft, buffer: BufferDraft, side: m.Side, *ends: m.Slice | None) -> None:
    """Copies between each pair of neighbouring ends, of which None is the block."""
    slot = draft.name("slot")
    copies = (m.Copy(one or slot, other or slot) for one, other in pairwise(ends))
    thread = buffer.producer if side == "reserve" else buffer.consumer
    draft.emit(thread, m.With((m.Acquire(slot, buffer.name, side),), tuple(copies)))


def _update_in_place(compute: Compute) -> None:
    """A result goes back to the tiles that its operand came from, and may be read from there."""
    draft = compute.draft
    before, after = (
        draft.private_buffer(compute.type, READER, COMPUTE),
        draft.private_buffer(compute.type, COMPUTE, WRITER),
    )
    after.tensor = draft.tensor(compute.type.dtype, output=True)
    tiles, _ = movement.destination(draft, after)
    _one_block(draft, before, "reserve", tiles, None)
    blocks = compute.lease(before, "wait"), compute.lease(after, "reserve")
    compute.body(partial(compute.combine, *blocks), steps=0)
    _one_block(draft, after, "wait", None, tiles)
    if draft.chance(Odds.read_back):
        again = draft.private_buffer(compute.type, WRITER, COMPUTE)
        _one_block(draft, again, "reserve", tiles, None)
        compute.body(partial(compute.combine, compute.lease(again, "wait")), steps=0)


def _copy_through_reserved_block(compute: Compute) -> None:
    draft, thread = compute.draft, compute.draft.mover(READER)
    buffer = draft.private_buffer(compute.type, thread, thread)

    def trip() -> None:
        buffer.tensor = draft.tensor(compute.type.dtype, output=True)
        tiles, _ = movement.destination(draft, buffer)
        _one_block(draft, buffer, "reserve", movement.source(draft, buffer), None, tiles)

    control.loop(draft, control.bounds(draft), trip)


def _read_reserved_block(compute: Compute) -> None:
    """Compute stores into a block, and uses that as an operand before it pushes it."""
    first = compute.lease(compute.draft.buffer(compute.type, COMPUTE, WRITER), "reserve")
    again = partial(compute.store, op("+", first.name, first.name), compute.type)
    build = partial(compute.body, partial(compute.write, first), again, steps=0)
    compute.body(partial(compute.holding, [first], build), steps=0)


def _carry_block(compute: Compute) -> None:
    """Each trip of a loop uses the block that the one before it waited for."""
    draft, name = compute.draft, compute.draft.name("a")
    buffer = draft.private_buffer(compute.type, READER, COMPUTE)

    def acquire() -> None:
        movement.transfer(draft, [buffer], "reserve")
        draft.emit(COMPUTE, m.Acquire(name, buffer.name, "wait"))

    def use() -> None:
        compute.body(partial(compute.store, m.Name(name), compute.type), steps=0)
        draft.emit(COMPUTE, *[m.Release(name, "pop")] * is_explicit)

    def trip() -> None:
        use()
        acquire()

    is_explicit = not draft.may("omitted-release")
    acquire()
    control.loop(draft, control.bounds(draft), trip)
    use()


def _steps(compute: Compute) -> list[Build]:
    draft = compute.draft
    in_compute = "reserved-block-copied-out" in draft.policy.barred or draft.chance(Odds.use)
    steps = {
        "shared-tile": _update_in_place,
        "reserved-block-read": _read_reserved_block if in_compute else _copy_through_reserved_block,
        "carried-block": _carry_block,
    }
    return [partial(step, compute) for switch, step in steps.items() if switch in draft.policy]


AREA = Area(steps=_steps)
