"""Work in phases, each with buffers of its own, for compilers that give buffers one memory.

A phase that is fed by the thread that drained the last one starts after that has ended, so their
buffers may share. One that is fed by the other thread only seems to: each thread finishes one phase
before the next, but the feeder runs ahead.
"""

from functools import partial
from itertools import pairwise

from ttfuzz.generators.kernel.build import control, movement
from ttfuzz.generators.kernel.build.compute import Compute
from ttfuzz.generators.kernel.build.draft import COMPUTE, READER, WRITER, BufferDraft
from ttfuzz.generators.kernel.build.policy import Menus, Odds
from ttfuzz.generators.kernel.syntax import op
from ttfuzz.reference.kernel.language.formats import another_dtype
from ttfuzz.reference.kernel.language.shapes import BlockType


def in_phases(compute: Compute) -> None:
    draft, choices = compute.draft, compute.draft.choices
    axes = [(name, size) for name, size in zip("xy", draft.policy.grid, strict=True) if size > 1]
    for number in range(choices.integer(2, 3)):
        feeder = WRITER if number and draft.chance(Odds.phase_waits) else READER
        shape = (1, 1) if draft.chance(Odds.smaller_phase) else compute.type.shape
        if number and draft.may("phase-of-another-dtype"):
            # Compute is left out, since to change its formats would meet other bugs.
            other = BlockType(shape, another_dtype(compute.type.dtype))
            trip = partial(movement.pass_by, draft, draft.private_buffer(other, feeder, WRITER))
        else:
            block_type = BlockType(shape, compute.type.dtype)
            ends = (feeder, *[COMPUTE] * choices.integer(1, 2), WRITER)
            chain = [draft.private_buffer(block_type, *pair) for pair in pairwise(ends)]
            trip = partial(_work_through, compute, chain)
        trips = choices.pick(Menus.phase_trips)
        phase = partial(control.repeat, draft, trips, trip)
        if axes and draft.chance(Odds.phase_on_some_nodes):
            name, size = choices.pick(axes)
            test = op(choices.pick(("==", "!=")), name, choices.integer(0, size - 1))
            control.branch(draft, test, phase)
        else:
            phase()


def _work_through(compute: Compute, chain: list[BufferDraft]) -> None:
    movement.transfer(compute.draft, chain[:1], "reserve")
    for pair in pairwise(chain):
        compute.pass_on(*pair)
    movement.transfer(compute.draft, chain[-1:], "wait")
