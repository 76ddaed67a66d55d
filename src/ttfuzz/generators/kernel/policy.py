"""Which features one kernel may have, and how large it is.

Features suppress each other's bugs, so each kernel switches most of them off (swarm testing).
"""

from dataclasses import dataclass

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.steering import Steering
from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel import operations
from ttfuzz.reference.kernel.features import OPTIONS, SETTINGS
from ttfuzz.reference.kernel.legality import VIOLATIONS

# How many kernels in a hundred have each switch on. A switch is named after the feature that it
# lets in, which is how steering finds it.
_SWITCHES = {
    "if": 70,
    "for": 80,
    "nested-4": 22,
    "else-if": 25,
    "multi-node": 55,
    "multi-tile": 45,
    "deep-buffer": 30,
    # Sizes past the usual, where a mask, a cap or a fixed table would first show.
    "wide-grid": 7,
    "large-block": 6,
    "long-loop": 14,
    "long-expression": 12,
    "many-buffers": 3,
    "loop-start": 40,
    "loop-step": 35,
    "zero-trips": 30,
    "negative-bound": 25,
    "node-bound": 40,
    "outer-index-bound": 65,
    "boolean-operator": 35,
    "index-arithmetic": 50,
    "captured-constant": 20,
    "reused-name": 18,
    "recomputed-index": 20,
    "index-rebound-in-if": 28,
    "index-rebound-in-loop": 15,
    "unmatched-control-flow": 50,
    "explicit-release": 65,
    "omitted-release": 60,
    "per-branch-release": 40,
    "release-on-one-branch": 20,
    "held-blocks": 45,
    "operation-on-held-blocks": 12,
    "named-value": 35,
    "value-stored-twice": 35,
    "value-rebound-in-loop": 15,
    "accumulate": 40,
    "accumulation-outside-loop": 12,
    "overwrite": 15,
    "local-buffer": 20,
    "transit-buffer": 12,
    "hidden-buffer": 45,
    "fused-matmul": 60,
    "copy-handle": 40,
    "copy-never-waited": 20,
    "raw-read": 9,
    "raw-write": 9,
    "float32": 20,
    "mixed-dtypes": 10,
    "l1-tensor": 15,
    "batched-tensor": 8,
    "partial-pop": 10,
    "partial-push": 8,
    "remainder": 40,
    "pipe": 18,
    "unicast": 100,
    "multicast": 100,
    "gather": 100,
    "loopback": 100,
    "ring": 100,
    "net-test": 60,
    "pipe-in-loop": 60,
    "pipe-in-if": 50,
    "several-nets": 40,
    **{f"op:{name}": 75 for name in ("add", "sub", "mul")},
    **{f"op:{name}": 12 for name in ("div", "max", "min", "eq", "ne", "gt", "lt", "scale", "fill")},
    **{f"op:{name}": 12 for name in operations.EXACT_UNARY},
    **{f"op:{name}": 4 for name in operations.INEXACT_UNARY},
    **{f"op:{name}": 14 for name in operations.REDUCTIONS},
    **{f"op:{name}": 14 for name in ("broadcast", "transpose")},
    "op:matmul": 22,
    "op:matmul_transposed": 9,
    "op:typecast": 100,
    **{f"option:{option}": 7 for option in OPTIONS},
    **{f"{setting}={state}": 8 for setting in SETTINGS for state in (True, False)},
    **{f"illegal:{violation}": 100 for violation in VIOLATIONS},
}

# The hard shapes, each with the switches that it turns on as well. They are rare, so that most
# kernels have at most one.
_HARD_SHARE = 2
HARD_SWITCHES = {
    "operation-on-held-blocks": "held-blocks op:sub",
    "unmerged-held-blocks": "held-blocks",
    "held-blocks-straddle-end": "held-blocks for",
    "mixed-releases-of-held-blocks": "held-blocks explicit-release omitted-release",
    "held-block-in-large-expression": "held-blocks multi-tile",
    "held-across-reacquisition": "for if",
    "two-blocks-in-data-movement": "held-blocks",
    "multi-tile-overwrite": "overwrite multi-tile",
    "copy-waited-in-region": "multi-node",
    "partial-release-in-region": "partial-pop partial-push",
    "remainder-reacquired": "partial-pop remainder",
    "accumulation-outside-loop": "accumulate",
    "conditional-accumulation": "accumulate",
    "store-in-accumulation-loop": "accumulate",
    "hidden-buffer-in-accumulation-loop": "accumulate hidden-buffer op:matmul op:reduce_sum",
    "rearrangement-in-accumulation-loop": "accumulate op:transpose op:broadcast",
    "seed-outside-branch": "accumulate",
    "conditional-seed": "accumulate",
    "nested-accumulation-loops": "accumulate",
    "two-first-contributions": "accumulate",
    "accumulation-into-held-blocks": "accumulate held-blocks",
    "mixed-formats-in-accumulation-loop": "accumulate mixed-dtypes",
    "fill-stored-twice": "named-value value-stored-twice op:fill",
    "value-stored-again-after-partial-push": "named-value value-stored-twice partial-push",
    "value-used-after-release": "named-value",
    "value-stored-in-two-regions": "named-value",
    "value-stored-twice-in-one-buffer": "named-value value-stored-twice",
    "value-stored-in-unlike-buffers": "named-value value-stored-twice",
    "stored-value-also-buffered": "named-value op:transpose",
    "value-rebound-in-if": "named-value",
    "unstored-buffer-result": "op:transpose op:reduce_max",
    "two-matmuls-in-one-store": "op:matmul op:add fused-matmul",
    "matmul-added-to-computed-value": "op:matmul op:add fused-matmul",
    "wide-transposed-matmul": "op:matmul_transposed multi-tile",
    "comparison-operator-on-blocks": "op:gt op:eq",
    "reduction-stored-twice": "named-value value-stored-twice op:reduce_sum",
    "subblock-sync-of-shared-block": "option:--ttl-subblock-sync multi-tile accumulate",
    "float32-buffer-read-two-ways": "float32",
    "product-after-register-operation": "op:add op:mul op:gt op:eq",
    "broadcast-stored-twice": "named-value value-stored-twice op:broadcast",
    "fill-after-register-operation": "op:add op:max op:fill",
    "unscheduled-broadcast": "option:--no-ttl-maximize-dst op:add op:broadcast multi-tile",
    "float32-in-narrow-registers": "float32 fp32_dest_acc_en=False",
    "fused-typecast": "mixed-dtypes",
    "output-format-changes": "mixed-dtypes",
    "name-first-bound-in-both-branches": "index-rebound-in-if",
    "rebound-in-loop-without-reading": "index-rebound-in-loop value-rebound-in-loop",
    "negative-literal": "for negative-bound",
    "bitwise-index": "index-arithmetic",
    "loop-crosses-zero": "for",
    "negative-step": "for",
    "negative-division": "index-arithmetic if",
}
# What a construct needs beside its own switch, if it has one, when it is asked for by name.
_NEEDS = {
    **dict.fromkeys(("unicast", "multicast", "gather", "loopback", "ring", "net-test"), "pipe"),
    **dict.fromkeys(("pipe-in-loop", "pipe-in-if", "several-nets"), "pipe"),
    "pipe-feeds-accumulation": "pipe accumulate",
    "raw-condition": "raw-read",
    "value-updated-in-place": "named-value value-rebound-in-loop",
}
# Switches that make a feature likelier, for when nothing but that feature will do.
HELPFUL = {
    "conditional-beside-plain-contribution": "accumulate conditional-accumulation for if",
    "dead-code-beside-pipes": "pipe if for zero-trips",
    "expression-exceeds-registers": "long-expression float32",
    "extern-release": "partial-pop partial-push",
    "fused-matmul": "op:matmul op:add",
    "matmul-operand-used-twice": "op:matmul fused-matmul named-value",
    "matmul-without-block-matmul": "op:matmul option:--no-ttl-block-matmul",
    "op:typecast": "mixed-dtypes",
    "outer-index-bound": "for",
    "release-before-region": "held-blocks explicit-release omitted-release if for",
    "reserved-inside-accumulation-loop": "accumulate for store-in-accumulation-loop",
    "value-stored-again-after-other-work": "named-value value-stored-twice",
    "value-stored-twice": "named-value",
    "work-between-accumulation-loops": "accumulate for",
}
# With these, so long a kernel nearly always outgrows L1 or meets a known bug, and is drawn again.
_TOO_MUCH_FOR_MANY_BUFFERS = frozenset(
    {"large-block", "deep-buffer", "long-expression", "held-blocks", "mixed-dtypes", "nested-4"}
)
_SHAPES = ((1, 2), (2, 1), (2, 2), (1, 3), (1, 4), (3, 1), (2, 3), (3, 3), (2, 5), (4, 4))
_GRIDS = ((2, 1), (1, 2), (2, 2), (3, 1), (1, 3), (3, 2))
_LARGE_SHAPES = ((1, 8), (8, 1), (1, 9), (5, 1), (3, 4), (2, 8), (6, 3), (5, 5))
_WIDE_GRIDS = ((5, 1), (1, 5), (6, 1), (8, 1), (1, 9), (10, 1), (5, 2), (2, 7))
_PIPE_GRIDS = (*_GRIDS, (4, 1), (1, 4), (2, 3), (3, 3), (4, 2), (4, 4))


@dataclass(frozen=True)
class Policy:
    switches: frozenset[str]
    # Features that must not appear, whether or not they have a switch.
    barred: frozenset[str]
    grid: tuple[int, int]
    # Most blocks have this shape and dtype, so that they can meet in expressions.
    shape: m.Shape
    dtype: str
    depth: int
    steps: int

    def __contains__(self, feature: str) -> bool:
        return feature in self.switches


def draw_policy(choices: Choices, steering: Steering, wanted: frozenset[str]) -> Policy:
    """`wanted` are switches to turn on for certain."""
    wanted = wanted.union(*(_NEEDS.get(name, "").split() for name in wanted))
    on = {
        name for name, share in _SWITCHES.items() if name in wanted or choices.chance(share / 100)
    }
    barred = set(steering.missing).union(*(t for t in steering.avoid if len(t) == 1))
    for name, needs in HARD_SWITCHES.items():
        if name in wanted or (name not in barred and choices.chance(_HARD_SHARE / 100)):
            on.update((name, *needs.split()))
    on -= barred
    if "many-buffers" in on:
        on -= _TOO_MUCH_FOR_MANY_BUFFERS - wanted
    for trigger in steering.avoid:
        if trigger <= on:
            on.remove(choices.pick(sorted(trigger - wanted or trigger)))
    if "wide-grid" in on:
        grid = _favouring_first(choices, _WIDE_GRIDS)
    elif "pipe" in on:
        grid = _favouring_first(choices, _PIPE_GRIDS)
    else:
        grid = _favouring_first(choices, _GRIDS) if "multi-node" in on else (1, 1)
    several_tiles = on & {"multi-tile", "partial-pop", "partial-push"}
    shape = _favouring_first(choices, _SHAPES) if several_tiles else (1, 1)
    if "large-block" in on:
        shape = choices.pick(_LARGE_SHAPES)
    elif "held-blocks" in on and "unmerged-held-blocks" not in on:
        shape = (1, max(shape))
    return Policy(
        frozenset(on),
        frozenset(barred),
        grid,
        shape,
        "float32" if "float32" in on else "bfloat16",
        depth=choices.integer(4, 5) if "nested-4" in on else choices.integer(1, 3),
        steps=9 if "many-buffers" in on else min(choices.integer(1, 7), choices.integer(1, 7)),
    )


def _favouring_first(choices: Choices, options: tuple[tuple[int, int], ...]) -> tuple[int, int]:
    last = len(options) - 1
    return options[min(choices.integer(0, last), choices.integer(0, last))]
