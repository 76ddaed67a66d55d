"""Blocks that are popped in part, while other work goes on or for good."""

from functools import partial

from ttfuzz.generators.kernel.build import control, movement
from ttfuzz.generators.kernel.build.compute import Compute
from ttfuzz.generators.kernel.build.draft import COMPUTE, READER, Draft
from ttfuzz.generators.kernel.build.policy import Odds
from ttfuzz.reference.kernel.language import model as m


def fits(draft: Draft) -> bool:
    return "partial-pop" in draft.policy and draft.may("remainder")


def leave_remainder(compute: Compute) -> None:
    """Only where it runs once: what is left of the block stays at the front of its buffer."""
    draft, choices, tiles = compute.draft, compute.draft.choices, compute.type.tiles
    buffer = draft.buffer(compute.type, READER, COMPUTE)
    buffer.private, buffer.needed = True, 3

    def use_and_pop(count: int) -> str:
        movement.transfer(draft, [buffer], "reserve")
        block = draft.name("a")
        draft.emit(COMPUTE, m.Acquire(block, buffer.name, "wait"))
        compute.body(partial(compute.store, m.Name(block), compute.type), steps=0)
        draft.emit(COMPUTE, m.Release(block, "pop", count))
        return block

    first = choices.integer(1, tiles - 1)
    block = use_and_pop(first)
    if draft.may("remainder-reacquired"):
        use_and_pop(choices.integer(1, tiles))
    elif choices.chance(Odds.remainder_popped_later):
        control.loop(draft, control.bounds(draft), partial(compute.body, compute.produce))
        draft.emit(COMPUTE, m.Release(block, "pop", tiles - first))
