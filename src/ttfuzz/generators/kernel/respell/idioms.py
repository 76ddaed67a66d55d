"""Kernels spelt as people write them."""

from dataclasses import replace
from typing import get_args

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build.policy import Policy
from ttfuzz.generators.kernel.respell import debugging, earlier_calls
from ttfuzz.generators.kernel.respell.captures import with_captures
from ttfuzz.generators.kernel.respell.inlining import with_inline_acquisitions
from ttfuzz.generators.kernel.respell.sharing_out import shared_out
from ttfuzz.generators.kernel.respell.unit_ranges import with_unit_ranges
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import origins, tree
from ttfuzz.reference.kernel.text.printer import idioms_shown

_GRIDS = ("full-grid", "auto-grid")
# An item of shared-out work is for one node, leaves its buffers empty, and is done many times.
_NOT_IN_AN_ITEM = frozenset(
    {"phases", "remainder", "partial-pop", "partial-push", "nested-4"}
    | {"long-loop", "wide-grid", "multi-node", "l1-tensor"}
)
_TOO_MUCH_TO_SHARE_OUT = frozenset(
    {"pipe", "many-buffers", "large-block", "full-l1", "all-buffers", "all-blocks", "all-nodes"}
)
_NEEDED_TO_SHARE_OUT = frozenset({"tensor-shape", "grid-size", "captured-constant", "for"})
_TIED_TO_A_DTYPE = frozenset({"op:fill", "op:typecast", "mixed-dtypes", "phase-of-another-dtype"})
_SMALL_GRIDS = ((2, 2), (3, 2), (2, 1), (1, 3), (4, 2), (3, 3), (5, 1))


def adjust(policy: Policy, _: Choices) -> Policy:
    switches = set(policy.switches)
    if switches & _TOO_MUCH_TO_SHARE_OUT or policy.barred & _NEEDED_TO_SHARE_OUT:
        switches.discard("shared-out-work")
    if {"several-calls", "call-with-other-capture"} <= switches:
        switches |= {"factory"} - policy.barred
    if "call-after-repeated-argument" in switches:
        switches.add(earlier_calls.REPEATS)
    if {"several-calls", "call-with-other-dtype"} <= switches:
        switches -= _TIED_TO_A_DTYPE
    if "shared-out-work" in switches:
        switches -= _NOT_IN_AN_ITEM
        policy = replace(policy, grid=(1, 1), depth=1, steps=1)
    return replace(policy, switches=frozenset(switches))


def rewrite(kernel: m.Kernel, choices: Choices, policy: Policy) -> m.Kernel:
    whole = [idiom for idiom in _GRIDS if idiom in policy]
    if "shared-out-work" in policy and kernel.grid == (1, 1) and _are_plain(kernel.tensors):
        kernel = shared_out(
            kernel, kernel.chip.grid if whole else choices.pick(_SMALL_GRIDS), choices
        )
        # Such a kernel gives the same result on a chip of any size, and must stay so.
        policy = replace(policy, switches=policy.switches - {"grid-size", *whole[1:]})
    else:
        policy = replace(policy, switches=policy.switches.difference(whole))
    if {"several-calls", earlier_calls.REPEATS} <= policy.switches:
        kernel = earlier_calls.with_like_tensors(kernel, choices)
    kernel = with_captures(kernel, choices, policy)
    if "range-of-one-tile" in policy:
        kernel = with_unit_ranges(kernel, choices)
    if "print" in policy:
        kernel = debugging.with_prints(kernel, choices, policy)
    if "acquire-in-expression" in policy:
        kernel = tree.map_threads(kernel, lambda body: with_inline_acquisitions(body, choices))
    if "signpost" in policy:
        kernel = debugging.with_signposts(kernel, choices, policy)
    if "single-body" not in policy:
        idioms = {idiom for idiom in get_args(m.Idiom) if idiom in policy}
        kernel = replace(kernel, idioms=frozenset(idioms))
        in_force = tuple(origins.in_force(kernel).items())
        kernel = replace(kernel, idioms=idioms_shown(kernel), origins=in_force)
    return kernel


def _are_plain(tensors: tuple[m.Tensor, ...]) -> bool:
    return all(len(t.shape) > 1 and not t.sharding and t.same_as is None for t in tensors)
