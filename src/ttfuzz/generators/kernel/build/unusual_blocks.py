"""Steps that use a block, or a tile of a tensor, in another way than once and in passing."""

from functools import partial

from ttfuzz.generators.kernel.build import control, movement
from ttfuzz.generators.kernel.build.compute import Compute
from ttfuzz.generators.kernel.build.draft import COMPUTE, READER, WRITER, BufferDraft, Build, Draft
from ttfuzz.generators.kernel.build.policy import Odds
from ttfuzz.generators.kernel.syntax import copied, op
from ttfuzz.reference.kernel.language import model as m


def _one_block(draft: Draft, buffer: BufferDraft, side: m.Side, tiles: m.Slice) -> None:
    draft.emit(buffer.thread(side), copied(draft.name("slot"), buffer.name, side, tiles))


def _own_tiles(draft: Draft, buffer: BufferDraft) -> m.Slice:
    buffer.tensor = draft.tensor(buffer.type.dtype, output=True)
    return movement.destination(draft, buffer)[0]


def _update_in_place(compute: Compute) -> None:
    """A result goes back to the tiles that its operand came from, and may be read from there."""
    draft = compute.draft
    before = draft.private_buffer(compute.type, READER, COMPUTE)
    after = draft.private_buffer(compute.type, COMPUTE, WRITER)
    _one_block(draft, before, "reserve", tiles := _own_tiles(draft, after))
    compute.pass_on(before, after)
    _one_block(draft, after, "wait", tiles)
    if draft.chance(Odds.read_back):
        again = draft.private_buffer(compute.type, WRITER, COMPUTE)
        _one_block(draft, again, "reserve", tiles)
        compute.pass_on(again)


def _copy_through_reserved_block(compute: Compute) -> None:
    draft, thread = compute.draft, compute.draft.mover(READER)
    buffer = draft.private_buffer(compute.type, thread, thread)

    def trip() -> None:
        saved, loaded = _own_tiles(draft, buffer), movement.source(draft, buffer)
        save = m.Copy(slot := draft.name("slot"), saved)
        draft.emit(buffer.producer, copied(slot, buffer.name, "reserve", loaded, save))

    control.loop(draft, control.bounds(draft), trip)


def _read_reserved_block(compute: Compute) -> None:
    """Compute stores into a block, and uses that as an operand before it pushes it."""
    first = compute.lease(compute.draft.buffer(compute.type, COMPUTE, WRITER), "reserve")
    again = partial(compute.store, op("+", first.name, first.name), compute.type)
    build = partial(compute.body, partial(compute.write, first), again, steps=0)
    compute.body(partial(compute.holding, [first], build), steps=0)


def _fed_and_waited(draft: Draft, buffer: BufferDraft, block: str) -> None:
    movement.transfer(draft, [buffer], "reserve")
    draft.emit(COMPUTE, m.Acquire(block, buffer.name, "wait"))


def _stored(compute: Compute, block: str, *then: m.Statement) -> None:
    compute.body(partial(compute.store, m.Name(block), compute.type), steps=0)
    compute.draft.emit(COMPUTE, *then)


def _carry_block(compute: Compute) -> None:
    """Each trip of a loop uses the block that the one before it waited for."""
    draft, block = compute.draft, compute.draft.name("a")
    buffer = draft.private_buffer(compute.type, READER, COMPUTE)
    release = () if draft.may("omitted-release") else (m.Release(block, "pop"),)

    def trip() -> None:
        _stored(compute, block, *release)
        _fed_and_waited(draft, buffer, block)

    _fed_and_waited(draft, buffer, block)
    control.loop(draft, control.bounds(draft), trip)
    _stored(compute, block, *release)


def leave_remainder(compute: Compute) -> None:
    """A block is popped in part, while other work goes on or for good.

    Only where it runs once: what is left of the block stays at the front of its buffer.
    """
    draft, choices, tiles = compute.draft, compute.draft.choices, compute.type.tiles
    buffer = draft.private_buffer(compute.type, READER, COMPUTE, needed=3)

    def use_and_pop(count: int) -> str:
        _fed_and_waited(draft, buffer, block := draft.name("a"))
        _stored(compute, block, m.Release(block, "pop", count))
        return block

    block = use_and_pop(first := choices.integer(1, tiles - 1))
    if draft.may("remainder-reacquired"):
        use_and_pop(choices.integer(1, tiles))
    elif choices.chance(Odds.remainder_popped_later):
        control.loop(draft, control.bounds(draft), partial(compute.body, compute.produce))
        draft.emit(COMPUTE, m.Release(block, "pop", tiles - first))


def steps(compute: Compute) -> list[Build]:
    draft = compute.draft
    in_compute = "reserved-block-copied-out" in draft.policy.barred or draft.chance(Odds.use)
    steps = {
        "shared-tile": _update_in_place,
        "reserved-block-read": _read_reserved_block if in_compute else _copy_through_reserved_block,
        "carried-block": _carry_block,
    }
    return [partial(step, compute) for switch, step in steps.items() if switch in draft.policy]
