"""Which features one kernel may have, and how large it is.

Features suppress each other's bugs, so each kernel switches most of them off (swarm testing).
"""

from dataclasses import dataclass, field, replace

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.triggers import NO_TRIGGERS, Triggers
from ttfuzz.generators.steering import Steering
from ttfuzz.reference.kernel.features.catalogue import OPTIONS, SETTINGS, UNRELEASED
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE, OTHER_DTYPES
from ttfuzz.reference.kernel.rules.legality import VIOLATIONS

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
    **dict.fromkeys(OTHER_DTYPES, 20),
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
    "relay-loop": 10,
    "phases": 14,
    "phase-of-another-dtype": 60,
    **{f"op:{name}": 75 for name in ("add", "sub", "mul")},
    **{f"op:{name}": 12 for name in ("div", "max", "min", "eq", "ne", "gt", "lt", "scale", "fill")},
    **{f"op:{name}": 12 for name in operations.EXACT_UNARY},
    **{f"op:{name}": 4 for name in operations.INEXACT_UNARY},
    **{f"op:{name}": 14 for name in operations.REDUCTIONS},
    **{f"op:{name}": 14 for name in ("broadcast", "transpose")},
    "reduction-shape": 70,
    "exp-options": 9,
    "op:squeeze": 7,
    "single-body": 9,
    "composition": 7,
    "op:matmul": 22,
    "op:matmul_transposed": 9,
    "op:typecast": 100,
    **{f"option:{option}": 7 for option in OPTIONS},
    **{f"{setting}={state}": 8 for setting in SETTINGS for state in (True, False)},
    **{f"illegal:{violation}": 100 for violation in VIOLATIONS},
}

# Each hard shape is rare, so that most kernels have at most one.
_HARD_SHARE = 2
# What a construct needs beside its own switch, if it has one, when it is asked for by name.
_NEEDS = {
    **dict.fromkeys(("unicast", "multicast", "gather", "loopback", "ring", "net-test"), "pipe"),
    **dict.fromkeys(("pipe-in-loop", "pipe-in-if", "several-nets"), "pipe"),
    "relay-loop": "pipe",
    "op:unsqueeze": "op:squeeze",
    "composition": "single-body",
    **dict.fromkeys(("overlapping-phases", "phase-of-another-dtype"), "phases"),
    "buffer-on-some-nodes": "phases multi-node",
    "pipe-feeds-accumulation": "pipe accumulate",
    "raw-condition": "raw-read",
    "value-updated-in-place": "named-value value-rebound-in-loop",
}
# Switches that make a feature likelier, for when nothing but that feature will do.
_HELPFUL = {
    "conditional-beside-plain-contribution": "accumulate conditional-accumulation for if",
    "dead-code-beside-pipes": "pipe if for zero-trips",
    "extern-release": "partial-pop partial-push",
    "fused-matmul": "op:matmul op:add",
    "held-into-reacquiring-region": "held-across-reacquisition for if",
    "matmul-operand-used-twice": "op:matmul fused-matmul named-value",
    "matmul-without-block-matmul": "op:matmul option:--no-ttl-block-matmul",
    "narrow-broadcast-in-wide-destination": "op:broadcast fp32_dest_acc_en=True",
    "op:typecast": "mixed-dtypes",
    "outer-index-bound": "for",
    "reduction-shape": "op:reduce_sum op:reduce_max",
    "release-before-region": "held-blocks explicit-release omitted-release if for",
    "reserved-inside-accumulation-loop": "accumulate for accumulation-outside-loop",
    "roundabout-pipe-deadlock": "illegal:pipe-deadlock",
    "two-blocks-behind-one-pointer": "two-blocks-in-data-movement held-blocks",
    "unpaired-pipe-copies": "pipe pipe-in-loop pipe-in-if for if outer-index-bound",
    "value-stored-again-after-other-work": "named-value value-stored-twice",
    "value-stored-twice": "named-value",
    "wide-buffer-on-both-units": "float32 op:matmul op:transpose op:reduce_sum op:broadcast",
    "wide-value-in-narrow-destination": "float32 fp32_dest_acc_en=False",
    "work-between-accumulation-loops": "accumulate for",
}
# With these, so long a kernel nearly always outgrows L1 or meets a known bug, and is drawn again.
_TOO_MUCH_FOR_MANY_BUFFERS = frozenset(
    {"large-block", "deep-buffer", "long-expression", "held-blocks", "mixed-dtypes", "nested-4"}
)
# A single body cannot say these, or has one data-movement thread too few for them.
_ONLY_IN_THREADS = frozenset(
    {"copy-handle", "copy-waited-in-region", "raw-read", "raw-write", "partial-pop", "partial-push"}
    | {"captured-constant", "unmatched-control-flow", "relay-loop", "copy-waited-on-some-paths"}
)
_SHAPES = ((1, 2), (2, 1), (2, 2), (1, 3), (1, 4), (3, 1), (2, 3), (3, 3), (2, 5), (4, 4))
_GRIDS = ((2, 1), (1, 2), (2, 2), (3, 1), (1, 3), (3, 2))
_LARGE_SHAPES = ((1, 8), (8, 1), (1, 9), (5, 1), (3, 4), (2, 8), (6, 3), (5, 5), (2, 4), (1, 17))
_WIDE_GRIDS = ((5, 1), (1, 5), (6, 1), (8, 1), (1, 9), (10, 1), (5, 2), (2, 7))
_PIPE_GRIDS = (*_GRIDS, (4, 1), (1, 4), (2, 3), (3, 3), (4, 2), (4, 4))


@dataclass(frozen=True)
class Switches:
    """The tables above, or those that an area adds. A string holds names, parted by spaces."""

    shares: dict[str, int] = field(default_factory=dict)
    needs: dict[str, str] = field(default_factory=dict)
    helpful: dict[str, str] = field(default_factory=dict)
    only_in_threads: frozenset[str] = frozenset()

    def __or__(self, other: "Switches") -> "Switches":
        return Switches(
            self.shares | other.shares,
            self.needs | other.needs,
            self.helpful | other.helpful,
            self.only_in_threads | other.only_in_threads,
        )


CORE = Switches(_SWITCHES, _NEEDS, _HELPFUL, _ONLY_IN_THREADS)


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

    def without(self, *features: str) -> "Policy":
        return replace(self, switches=self.switches - {*features}, barred=self.barred | {*features})


def draw_policy(
    choices: Choices,
    steering: Steering,
    wanted: frozenset[str],
    triggers: Triggers = NO_TRIGGERS,
    switches: Switches = CORE,
) -> Policy:
    """`wanted` are switches to turn on for certain."""
    wanted = wanted.union(*(switches.needs.get(name, "").split() for name in wanted))
    on = {
        name
        for name, share in switches.shares.items()
        if name in wanted or choices.chance(share / 100)
    }
    barred = set(steering.missing).union(*(t for t in steering.avoid if len(t) == 1))
    for name, needs in triggers.switches.items():
        if name in wanted or (name not in barred and choices.chance(_HARD_SHARE / 100)):
            on.update((name, *needs.split()))
    if "relay-loop" in on and barred.isdisjoint({"relay-loop", "pipe", "unicast", "pipe-in-loop"}):
        on.add("pipe")
    else:
        on.discard("relay-loop")
    if "mixed-dtypes" in barred:
        on.discard("phase-of-another-dtype")
    barred |= set() if steering.is_probed else UNRELEASED - wanted
    on -= barred
    if "composition" in on and "single-body" not in barred:
        on.add("single-body")
    if "single-body" in on and not wanted & switches.only_in_threads:
        on -= switches.only_in_threads
    else:
        on -= {"single-body", "composition"}
    if "exp-options" in on and "op:exp" not in barred:
        on.add("op:exp")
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
        next((dtype for dtype in OTHER_DTYPES if dtype in on), DEFAULT_DTYPE),
        depth=choices.integer(4, 5) if "nested-4" in on else choices.integer(1, 3),
        steps=9 if "many-buffers" in on else min(choices.integer(1, 7), choices.integer(1, 7)),
    )


def _favouring_first(choices: Choices, options: tuple[tuple[int, int], ...]) -> tuple[int, int]:
    last = len(options) - 1
    return options[min(choices.integer(0, last), choices.integer(0, last))]


# How often a switch that is on is used where it could be. For all others, at `Odds.use`.
_USES = {
    0.15: "zero-trips",
    0.25: "local-buffer",
    0.3: "explicit-release same-dtype-cast",
    0.35: "boolean-operator negative-bound",
    0.4: "broadcast-of-reduction captured-constant index-arithmetic mixed-dtypes raw-read",
    0.6: "loop-crosses-zero nested-accumulation-loops l1-tensor batched-tensor several-nets "
    "index-rebound-in-loop copy-handle pipe-in-loop partial-release-in-region",
    0.7: "nested-4 long-loop conditional-seed seed-outside-branch conditional-accumulation "
    "two-first-contributions value-stored-twice held-blocks reduction-shape exp-options",
    0.8: "rebound-in-loop-without-reading accumulation-outside-loop store-in-accumulation-loop "
    "value-rebound-in-if stored-value-also-buffered value-stored-in-two-regions "
    "value-used-after-release remainder-reacquired",
    0.9: "remainder",
}
ODDS_OF_USE = {switch: odds for odds, switches in _USES.items() for switch in switches.split()}


class Odds:
    """The probability of each choice that no switch decides alone."""

    rarity = 0.02
    near_miss = 0.04
    over_the_limit = 0.14
    constant_variable = work_in_sum_loop = call_by_name = branching_leaf = 0.1
    detour = second_contribution = other_mover = 0.12
    branching_copy = variable_compared = one_sided_test = other_output_shape = 0.15
    second_sum_loop = shared_wide = shuffled_threads = new_input = nested_release = 0.15
    always_true = deepest_buffer = shuffled_declarations = 0.2
    second_reduction = nested_carrying = another_format = unseeded_sum = new_buffer = (
        repeated_operand
    ) = 0.25
    second_output = explicit_dtype = negative_dims = swapped_operands = factor_first = 0.3
    narrowed_element = approximate_exp = rare_exp_option = computed_element = scatter = (
        split_roles
    ) = 0.3
    early_reserve = smaller_phase = 0.35
    phase_on_some_nodes = phase_waits = read_back = 0.5
    inverted_branch = keep_holding = rectangle = summed_arrivals = 0.4
    else_arm = 0.45
    use = recounted_loop = variable_operand = coordinate_test = step_by_counter = 0.5
    held_in_one_expression = named_operand = fine_constant = computed_column = raw_else = 0.5
    detour_by_branch = parts_by_branch = remainder_popped_later = 0.5
    variable_bound = 0.55
    early_sum = second_operand = held_operand = leaf = raw_condition = 0.6
    copied_together = split_both_roles = 0.6
    sharded_tensor = uniform_branch = counter_beside_values = best_element = update_in_place = (
        kept_in_domain
    ) = no_with = 0.7
    avoid_held_operands = 0.9
    held_if_many = 0.95


class Weights:
    """Among the alternatives for a step, a write, an index, a release or an operand."""

    carried_block = write_in_branch = outer_leaf = 2
    inputs = plain_write = rebound_index = explicit_release = release_in_one_arm = 3
    region = named_value = second_write = index = omitted_release = release_in_both_arms = 4
    carried_value = transit = 5
    output = rare_index = 6
    many_inputs = 7
    sum = 8
    exchange = inner_leaf = typecast = 10
    rebinding = release_in_parts = 12
    deep_region = 16


class Menus:
    """Numbers to pick from. One that is repeated is likelier."""

    held = (1, 2, 2, 3, 3, 4, 4, 7)
    loop_steps = (2, 2, 2, 3, 3, 3, 4, 5, 8)
    trips = (1, 2, 2, 3, 3, 4, 5)
    long_trips = (6, 7, 8, 9, 9, 12, 16, 17, 33)
    phase_trips = (1, 1, 2, 3, 4)
    exp_scales = (0.5, -1.0, 2.0, 0.125, 0.3, -0.7)
    view_dims = ((0,), (0,), (1,), (-1,), (-3,), (0, 2), (-1, -3))
    relay_trips = (4, 5, 6, 7, 7, 8, 9, 9)
    loop_starts = (1, 1, 2, 2, 3, 3, 4, 5, 8, 17)
    expression_depths = (0, 1, 1, 1, 2, 2, 3)


FUNCTION_WEIGHTS = {
    **dict.fromkeys((*operations.BINARY, "scale", "fill", *operations.EXACT_UNARY), 3),
    **dict.fromkeys((*operations.INEXACT_UNARY, *operations.MATMULS, *operations.REDUCTIONS), 6),
    **dict.fromkeys(("transpose", "broadcast"), 6),
}
