"""Values that are used several times, as in a softmax, or carried together through a loop."""

from dataclasses import replace
from functools import partial

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build import control
from ttfuzz.generators.kernel.build.compute import Compute
from ttfuzz.generators.kernel.build.draft import COMPUTE, Build
from ttfuzz.generators.kernel.build.holding import NamedValue
from ttfuzz.generators.kernel.build.policy import Odds, Policy
from ttfuzz.generators.kernel.syntax import op
from ttfuzz.reference.kernel.language import model as m


def _reuse_values(compute: Compute, count: int) -> None:
    """Each value builds on the earlier ones, and the result uses the last in several places."""

    def then(named: NamedValue) -> None:
        if count > 1:
            compute.body(partial(_reuse_values, compute, count - 1), steps=0)
        else:
            compute.store_drawn(lambda expressions: expressions.around(named.operand, named.type))

    compute.name(then, on_earlier=True)


def _carry_values(compute: Compute, count: int, carried: tuple[NamedValue, ...] = ()) -> None:
    if len(carried) < count:
        compute.name(lambda named: _carry_values(compute, count, (*carried, named)))
        return
    draft, counter = compute.draft, compute.draft.name("k")
    counts = "pipe" not in draft.policy
    counts = counts and draft.may("index-rebound-in-loop", Odds.counter_beside_values)

    def trip() -> None:
        steps = [partial(compute.rebind, named) for named in draft.choices.shuffled(carried)]
        compute.body(*steps, steps=0)
        draft.emit(COMPUTE, *[m.Assign(counter, op("+", counter, 1))] * counts)

    def inner_loop() -> None:
        control.loop(draft, control.bounds(draft), trip)

    inner = inner_loop if draft.chance(Odds.nested_carrying) else trip
    draft.emit(COMPUTE, *[m.Assign(counter, m.Const(0))] * counts)
    control.loop(draft, control.bounds(draft), inner)
    if counts:
        # Always true, but only the carried index says so.
        store = compute.alone(compute.store_named, carried[0])
        draft.enclose(store, partial(m.If, op(">=", counter, 0)))


def _multiplies_squares(policy: Policy) -> bool:
    has_room = policy.switches.isdisjoint(("pipe", "held-blocks"))
    return "large-square-matmul" in policy and has_room and "op:matmul" not in policy.barred


def adjust(policy: Policy, choices: Choices) -> Policy:
    """Any one of these steps makes a kernel of the usual size."""
    if _multiplies_squares(policy):
        side, policy = choices.pick((3, 4, 4, 5)), policy.without("many-buffers", "phases")
        switches = policy.switches | ({"fused-matmul"} - policy.barred)
        return replace(policy, switches=switches, shape=(side, side), steps=1)
    if policy.switches.isdisjoint(("value-used-twice", "several-carried-values")):
        return policy
    return replace(policy.without("long-expression", "many-buffers", "phases"), steps=1)


def steps(compute: Compute) -> list[Build]:
    policy, choices = compute.draft.policy, compute.draft.choices
    if _multiplies_squares(policy):
        return [partial(compute.store_drawn, lambda each: each.product(compute.type))]
    if "several-carried-values" in policy:
        return [partial(_carry_values, compute, choices.pick((2, 2, 2, 3, 3, 5)))]
    if "value-used-twice" in policy:
        return [partial(_reuse_values, compute, choices.pick((1, 1, 2, 3, 4)))]
    has_matmul = "matmul-added-to-product" in policy and "op:matmul" not in policy.barred
    return [partial(compute.store_drawn, lambda each: each.rescaled_sum(compute.type))] * has_matmul
