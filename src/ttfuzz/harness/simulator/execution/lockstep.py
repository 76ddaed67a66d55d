"""Checks nodes that make the same calls once, and computes their values as whole arrays.

Such nodes differ only in the tiles that their transfers name. One of them runs for all, and each
of its values is a stack with a tile for each node. The rules are the model's own. This judges
nothing: after a fault, or anything that stacks cannot express, the nodes run one by one.
"""

from collections.abc import Hashable, Sequence

from ttfuzz.harness.simulator.execution.schedules import ANY_TIMING, Machine, Options, Outcome
from ttfuzz.harness.simulator.execution.traces import BuiltKernel, Parted
from ttfuzz.harness.simulator.numerics.pages import FULL_TILE
from ttfuzz.harness.simulator.numerics.tiles import NotForStacks
from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.observation import Contents


def in_lockstep(program: BuiltKernel, contents: Sequence[Contents]) -> Outcome | None:
    """None if the nodes must run one by one, or if that is hardly slower."""
    if any(form.shape != FULL_TILE for form in program.layout.forms.values()):
        return None
    program.start()
    # All that the model asks of a thread, besides its calls.
    traits = [(t.role, t.compile_args, t.settings) for t in program.kernel.threads]
    kinds: dict[Node, Hashable] = {
        node: (
            *program.layout.exceptions(node),
            *(traits[code] for code in program.placement[node]),
            *(reply[:2] for reply in replies),
        )
        for node, replies in program.openings.items()
    }
    while 2 * len(groups := _grouped(kinds)) <= len(kinds):
        try:
            outcome = Machine(program, contents, ANY_TIMING, Options(), groups).run()
            return None if outcome.seen.fault else outcome
        except Parted as parted:
            kinds |= {node: (kinds[node], calls) for node, calls in parted.calls.items()}
        except NotForStacks:
            break
    return None


def _grouped(kinds: dict[Node, Hashable]) -> list[list[Node]]:
    groups: dict[Hashable, list[Node]] = {}
    for node, kind in kinds.items():
        groups.setdefault(kind, []).append(node)
    return list(groups.values())
