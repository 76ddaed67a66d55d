"""Kernels spelt as people write them."""

from dataclasses import replace
from typing import get_args

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build.area import Area
from ttfuzz.generators.kernel.build.policy import Policy, Switches
from ttfuzz.generators.kernel.respell import debugging, earlier_calls
from ttfuzz.generators.kernel.respell.captures import with_captures
from ttfuzz.generators.kernel.respell.inlining import with_inline_acquisitions
from ttfuzz.generators.kernel.respell.sharing_out import shared_out
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import origins, tree
from ttfuzz.reference.kernel.text.printer import idioms_shown

_PRINTS = {
    **{f"print-{subject}": 70 for subject in ("text", "block", "pages", "buffer", "registers")},
    "print-tensor": 50,
    "print-index": 80,
    "print-on-thread": 65,
    "print-of-computed-value": 4,
    "print-that-thread-lacks": 2,
}
_SIGNPOSTS = {"signpost-in-compute": 85, "nested-signposts": 60}
_CALLS = dict.fromkeys(earlier_calls.VARIATIONS, 35) | {
    "call-with-other-dtype": 60,
    "call-with-other-capture": 50,
    "call-with-other-grid": 50,
}
# A kernel on the whole chip takes as long to judge as five others.
_GRIDS = {"full-grid": 36, "auto-grid": 62}
_SHARES = {
    "shared-out-work": 17,
    "print": 9,
    "signpost": 9,
    "several-calls": 13,
    "factory": 7,
    "captured-list": 5,
    "captured-tuple": 4,
    "global-constant": 5,
    "tensor-shape": 4,
    "grid-size": 2,
    "grid-function": 2,
    "acquire-in-expression": 12,
    "block-shape": 60,
    "lambda-callback": 50,
    "global-net": 20,
    "multicast-to-line": 60,
    "torch-dtype": 60,
}
_SWITCHES = Switches(
    _SHARES | _PRINTS | _SIGNPOSTS | _CALLS | _GRIDS,
    needs={
        **dict.fromkeys((*_PRINTS, "print-in-compute", "print-in-data-movement"), "print"),
        **dict.fromkeys(_SIGNPOSTS, "signpost"),
        **dict.fromkeys(_CALLS, "several-calls"),
        **dict.fromkeys(_GRIDS, "shared-out-work"),
        **dict.fromkeys(("global-net", "lambda-callback", "multicast-to-line"), "pipe"),
        **dict.fromkeys(("is-src", "is-dst", "is-active"), "pipe net-test"),
    },
    helpful={
        "block-shape": "op:fill op:broadcast",
        "torch-dtype": "op:fill mixed-dtypes",
        "lambda-callback": "acquire-in-expression",
        "call-with-other-capture": "factory",
    },
    only_in_threads=frozenset(_SHARES),
)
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


def _adjust(policy: Policy, _: Choices) -> Policy:
    switches = set(policy.switches)
    if switches & _TOO_MUCH_TO_SHARE_OUT or policy.barred & _NEEDED_TO_SHARE_OUT:
        switches.discard("shared-out-work")
    if {"several-calls", "call-with-other-capture"} <= switches:
        switches |= {"factory"} - policy.barred
    if {"several-calls", "call-with-other-dtype"} <= switches:
        switches -= _TIED_TO_A_DTYPE
    if "shared-out-work" not in switches:
        return replace(policy, switches=frozenset(switches))
    return replace(
        policy, switches=frozenset(switches - _NOT_IN_AN_ITEM), grid=(1, 1), depth=1, steps=1
    )


def _rewrite(kernel: m.Kernel, choices: Choices, policy: Policy) -> m.Kernel:
    whole = [idiom for idiom in _GRIDS if idiom in policy]
    if "shared-out-work" in policy and kernel.grid == (1, 1) and _are_plain(kernel.tensors):
        kernel = shared_out(kernel, m.FULL_GRID if whole else choices.pick(_SMALL_GRIDS), choices)
        # Such a kernel gives the same result on a chip of any size, and must stay so.
        policy = replace(policy, switches=policy.switches - {"grid-size", *whole[1:]})
    else:
        policy = replace(policy, switches=policy.switches.difference(whole))
    kernel = with_captures(kernel, choices, policy)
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
    if "several-calls" in policy:
        kernel = earlier_calls.with_earlier_calls(kernel, choices, policy)
    return kernel


def _are_plain(tensors: tuple[m.Tensor, ...]) -> bool:
    return all(len(t.shape) > 1 and not t.sharding and t.same_as is None for t in tensors)


AREA = Area(_SWITCHES, _adjust, rewrite=_rewrite)
