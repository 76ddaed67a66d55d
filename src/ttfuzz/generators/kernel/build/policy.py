"""Which features one kernel may have, and how large it is.

Features suppress each other's bugs, so each kernel switches most of them off (swarm testing).
"""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.triggers import Triggers
from ttfuzz.generators.options import OptionPool
from ttfuzz.generators.steering import Steering
from ttfuzz.reference.kernel.features.catalogue import UNRELEASED
from ttfuzz.reference.kernel.features.table import Table
from ttfuzz.reference.kernel.features.values import OPTION_SHARE
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations
from ttfuzz.reference.kernel.language.chips import CHIP_FEATURES, CHIPS, Arch
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE, OTHER_DTYPES
from ttfuzz.reference.kernel.language.options import RELEASED, feature_of

# Each hard shape is rare, so that most kernels have at most one.
_ODDS_OF_HARD_SHAPE = 0.02
# With these, so long a kernel nearly always outgrows L1 or meets a known bug, and is drawn again.
_TOO_MUCH_FOR_MANY_BUFFERS = frozenset(
    {"large-block", "deep-buffer", "long-expression", "held-blocks", "mixed-dtypes", "nested-4"}
)
_SHAPES = ((1, 2), (2, 1), (2, 2), (1, 3), (1, 4), (3, 1), (2, 3), (3, 3), (2, 5), (4, 4))
_GRIDS = ((2, 1), (1, 2), (2, 2), (3, 1), (1, 3), (3, 2))
_LARGE_SHAPES = ((1, 8), (8, 1), (1, 9), (5, 1), (3, 4), (2, 8), (6, 3), (5, 5), (2, 4), (1, 17))
_WIDE_GRIDS = ((5, 1), (1, 5), (6, 1), (8, 1), (1, 9), (10, 1), (5, 2), (2, 7))
_PIPE_GRIDS = (*_GRIDS, (4, 1), (1, 4), (2, 3), (3, 3), (4, 2), (4, 4))


@dataclass(frozen=True)
class Policy:
    switches: frozenset[str]
    # Those that were turned on for the sake of some feature.
    stressed: frozenset[str]
    # Features that must not appear, whether or not they have a switch.
    barred: frozenset[str]
    # These too, and those that must not appear together with some others.
    risky: frozenset[str]
    grid: tuple[int, int]
    # Most blocks have this shape and dtype, so that they can meet in expressions.
    shape: m.Shape
    dtype: str
    depth: int
    steps: int
    # It has an entry for every switch, but for those of options that only a compiler knows.
    table: Table
    options: OptionPool
    arch: Arch

    def __contains__(self, feature: str) -> bool:
        return feature in self.switches

    @cached_property
    def functions(self) -> dict[str, int]:
        """The weight of each that is switched on."""
        return {
            name: weight * (Weights.stress if f"op:{name}" in self.stressed else 1)
            for name, weight in _FUNCTION_WEIGHTS.items()
            if f"op:{name}" in self.switches
        }

    def without(self, *features: str) -> "Policy":
        return replace(self, switches=self.switches - {*features}, barred=self.barred | {*features})


def draw_policy(
    choices: Choices, steering: Steering, wanted: frozenset[str], triggers: Triggers
) -> Policy:
    """`wanted` are switches to turn on for certain."""
    table, chance, barred = triggers.with_language, choices.chance, steering.barred
    entries, risky = table.entries, barred.union(*steering.combinations)
    asked = (wanted & steering.options.features) - barred
    wanted = (wanted | table.switches(wanted, "needs")).intersection(entries)
    on = {name for name, each in entries.items() if each.share and chance(each.share / 100)}
    hard = [name for name, each in entries.items() if each.aim and name not in barred]
    aimed = wanted.union([name for name in hard if chance(_ODDS_OF_HARD_SHAPE)])
    on.update(stressed := aimed | table.switches(aimed, "aim"))
    if "relay-loop" in on and barred.isdisjoint({"relay-loop", "pipe", "unicast", "pipe-in-loop"}):
        on.add("pipe")
    else:
        on.discard("relay-loop")
    if "mixed-dtypes" in barred:
        on.discard("phase-of-another-dtype")
    barred |= frozenset() if steering.is_probed else UNRELEASED - wanted
    on -= barred.union(CHIP_FEATURES.values())
    if "composition" in on and "single-body" not in barred:
        on.add("single-body")
    if "single-body" in on and not any(entries[name].only_in_threads for name in wanted):
        on = {name for name in on if not entries[name].only_in_threads}
    else:
        on -= {"single-body", "composition"}
    if "exp-options" in on and "op:exp" not in barred:
        on.add("op:exp")
    if "many-buffers" in on:
        on -= _TOO_MUCH_FOR_MANY_BUFFERS - wanted
    _draw_options(choices, steering.options, on, asked, barred)
    wanted |= asked
    for entry in [each for each in entries.values() if each.brought_by]:
        switches = set(entry.brought_by.split())
        unwelcome = entry.declinable or entry.name in barred
        if unwelcome and switches <= on and switches - wanted and not chance(Odds.left_to_chance):
            on.remove(choices.pick(sorted(switches - wanted)))
    arch = draw_arch(choices, steering, wanted)
    for trigger in steering.combinations:
        if (rest := trigger - {CHIP_FEATURES[arch]}) <= on:
            on.remove(choices.pick(sorted(rest - wanted or rest)))
    if "wide-grid" in on:
        (x, y), (columns, rows) = _favouring_first(choices, _WIDE_GRIDS), CHIPS[arch].grid
        grid = min(x, columns), min(y, rows)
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
        stressed,
        barred,
        risky,
        grid,
        shape,
        next((dtype for dtype in OTHER_DTYPES if dtype in on), DEFAULT_DTYPE),
        depth=choices.integer(4, 5) if "nested-4" in on else choices.integer(1, 3),
        steps=9 if "many-buffers" in on else min(choices.integer(1, 7), choices.integer(1, 7)),
        table=table,
        arch=arch,
        options=steering.options,
    )


def _draw_options(
    choices: Choices, pool: OptionPool, on: set[str], asked: frozenset[str], barred: frozenset[str]
) -> None:
    """Those of the releases are drawn by now, as any other feature. Each group keeps one."""
    for shares in _shares(pool):
        drawn = (name for name, share in shares.items() if share and choices.chance(share))
        chosen = [name for name in shares if name in asked] or [
            name for name in (*filter(on.__contains__, shares), *drawn) if name not in barred
        ]
        on.difference_update(shares)
        on.update([choices.pick(chosen)] if chosen[1:] else chosen)


@lru_cache(maxsize=4)
def _shares(pool: OptionPool) -> list[dict[str, float]]:
    def share(spelling: str) -> float:
        return 0 if spelling in RELEASED else OPTION_SHARE / 100 * pool.weight(spelling)

    return [{feature_of(each): share(each) for each in group} for group in pool.groups]


def draw_arch(choices: Choices, steering: Steering, wanted: frozenset[str]) -> Arch:
    allowed = [arch for arch in CHIPS if CHIP_FEATURES[arch] not in steering.barred]
    if not allowed:
        raise ValueError("every chip is ruled out")
    return choices.pick([arch for arch in allowed if CHIP_FEATURES[arch] in wanted] or allowed)


def _favouring_first(choices: Choices, options: tuple[tuple[int, int], ...]) -> tuple[int, int]:
    last = len(options) - 1
    return options[min(choices.integer(0, last), choices.integer(0, last))]


class Odds:
    """The probability of each choice that no switch decides alone."""

    unconstructed = 0.02
    near_miss = 0.04
    # Construction knows a trigger only roughly, and what lies just outside one is worth a draft.
    left_to_chance = 0.15
    over_the_limit = 0.1
    constant_variable = work_in_sum_loop = call_by_name = branching_leaf = 0.1
    detour = second_contribution = other_mover = 0.12
    branching_copy = variable_compared = one_sided_test = other_output_shape = 0.15
    second_sum_loop = shared_wide = shuffled_threads = new_input = nested_release = 0.15
    always_true = deepest_buffer = shuffled_declarations = 0.2
    second_reduction = nested_carrying = another_format = unseeded_sum = new_buffer = 0.25
    repeated_operand = 0.25
    second_output = explicit_dtype = negative_dims = swapped_operands = factor_first = 0.3
    narrowed_element = approximate_exp = rare_exp_option = computed_element = 0.3
    scatter = split_roles = 0.3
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
    sharded_tensor = uniform_branch = counter_beside_values = best_element = 0.7
    update_in_place = kept_in_domain = no_with = 0.7
    held_if_many = 0.95


class Weights:
    """Among the alternatives for a step, a write, an index, a release or an operand."""

    carried_block = write_in_branch = outer_leaf = 2
    inputs = plain_write = rebound_index = explicit_release = release_in_one_arm = 3
    region = named_value = second_write = index = omitted_release = release_in_both_arms = 4
    carried_value = transit = stress = 5
    output = rare_index = 6
    many_inputs = 7
    sum = 8
    exchange = inner_leaf = 10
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


_FUNCTION_WEIGHTS = {
    **dict.fromkeys((*operations.BINARY, "scale", "fill", *operations.EXACT_UNARY), 3),
    **dict.fromkeys((*operations.INEXACT_UNARY, *operations.MATMULS, *operations.REDUCTIONS), 6),
    **dict.fromkeys(("transpose", "broadcast"), 6),
    "typecast": 10,
}
