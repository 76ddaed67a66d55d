"""The words in which compilers say that they refuse a kernel for a given feature.

A refusal in other words may still be due, which then takes an experiment to show.
"""

import re

_NEVER_FILLED = "no other thread fills|no thread pushes data to the buffer"
_ONE_THREAD_A_SIDE = "multiple (consumer|producer) threads"
_STILL_HELD = "still acquired|used after its release|more execution paths"
_TWO_BLOCKS = "cannot hold two|two acquired blocks|first of the blocks|one (write|read) pointer"
_UNPAIRED = "one-to-one|definition for each static"
_DOCUMENTED = {
    "illegal:two-consumers": "multiple consumer threads",
    "illegal:two-producers": "multiple producer threads",
    "illegal:wait-without-producer": f"{_NEVER_FILLED}|capacity-unsafe",
    "illegal:bystander-waits": f"{_NEVER_FILLED}|capacity-unsafe",
    "illegal:more-waits-than-pushes": "capacity-unsafe",
    "illegal:run-exceeds-capacity": "exceeds DFB capacity",
    "illegal:read-after-partial-pop": "still acquired",
    "illegal:write-after-release": "must follow all uses",
    "illegal:read-after-release": "must follow all uses",
    "illegal:copy-between-dtypes": "element type .*must match",
    "illegal:pipe-count-mismatch": f"{_UNPAIRED}|wait-for cycle",
    "illegal:pipe-deadlock": "wait-for cycle|before the receiver publishes|before the send that",
    "illegal:pipe-end-on-wrong-node": "node that is not a (source|destination)",
    "misuse-in-dead-code": f"{_ONE_THREAD_A_SIDE}|no other thread fills",
    "dead-code-beside-pipes": _NEVER_FILLED,
    "held-across-reacquisition": _STILL_HELD,
    "held-into-reacquiring-region": _STILL_HELD,
    "remainder-reacquired": "still acquired",
    "two-blocks-in-data-movement": _TWO_BLOCKS,
    "two-blocks-behind-one-pointer": _TWO_BLOCKS,
    "conditional-block-outlived": "under the acquiring condition|in its acquiring region",
    "reserved-block-copied-out": r"acquired from wait\(\)",
    "partial-release-in-region": "same block as its acquisition",
    "conditional-accumulation": r"\+= inside a conditional",
    "store-in-accumulation-loop": "#648",
    "conditional-seed": "initial mode",
    "store-into-waited-block": "view must come from ttl.cb_reserve",
    "float32-buffer-read-two-ways": "both FPU and SFPU|incompatible unpack modes",
    "wide-buffer-on-both-units": "incompatible unpack modes",
    "wide-value-in-narrow-destination": "requires 32-bit destination elements|explicitly disabled",
    "narrow-broadcast-in-wide-destination": "explicit 32-bit destination elements",
    "narrow-broadcast-beside-wide-value": "no kernel-wide destination width",
    "fused-typecast": "mixed f32 and non-f32 tile arguments",
    "expression-exceeds-registers": "insufficient DST registers",
    "matmul-exceeds-registers": "exceeds DST capacity|DST slots but DST capacity",
    "matmul-without-block-matmul": "failed to legalize operation 'ttl.tile_matmul_block'",
    "over-memory-budget": "exceeds L1 budget|DFB indices but (hardware supports|exceeds)",
    "too-many-blocks": "block_count must be in range",
    "grid-exceeds-chip": "exceeds device compute grid",
    "rank-1-tensor": "Tensors must have at least 2 dimensions",
    "rank-1-block": "shape must have at least 2 dimensions",
    "callback-inside-with": "this region exchanges data on PipeNet",
    "opaque-pipe-guard": (
        f"could not statically analyze|unknown launch-node domain|one-to-one|{_NEVER_FILLED}"
    ),
    "gather-exceeds-buffer": "(gather|collective overlap) pipe receiver",
    "pipe-into-two-buffers": "conflicting receiver DFBs|publish different|not proven equal",
    "over-semaphore-budget": "hardware semaphore ids",
    "older-signature": "is not available; use",
    "broadcast-across-reduction": "broadcast dims are incompatible with the producing reduce",
    "raw-access-on-the-other-side": r"block must be acquired from ttl\.cb_\w+, but traces to",
    "index-as-condition": "Cannot Compare Non-Integer Values",
    "store-changes-dtype": "must match (view element type|block element dtype)",
    "missing-thread": "requires exactly 3 kernels",
    "float-equality": "Float compare operator .* not implemented",
    "row-major": "requires tilized tensors",
    "unpaired-pipe-copies": f"{_UNPAIRED}|unknown launch-node domain",
    "receive-posted-twice": "outstanding post|queue depth",
    "multicast-to-unequal-addresses": "not proven equal|publish different",
    "print-of-computed-value": "variable in scalar dprint|trace tile value|mode supports",
    "print-that-thread-lacks": r"print\(.*\) is only supported in",
    "print-of-unprintable-format": "print is not supported for f32|data type for tensor print",
    "parameter-with-default": "default values",
    "variadic-parameters": r"\*args or \*\*kwargs",
    "operation-returns": "cannot return",
    "option:--no-ttl-compiler-dfbs": "compiler-allocated DFBs are disabled",
    "option:--ttl-strict-f32-acc": "accumulation loop reduces precision",
}


def is_documented(feature: str, diagnostic: str) -> bool:
    return feature in _DOCUMENTED and bool(re.search(_DOCUMENTED[feature], diagnostic))
