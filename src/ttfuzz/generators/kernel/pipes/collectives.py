"""The steps of a kernel that uses pipes."""

from dataclasses import replace
from functools import partial

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build.compute import Compute
from ttfuzz.generators.kernel.build.draft import Build
from ttfuzz.generators.kernel.build.policy import Policy
from ttfuzz.generators.kernel.pipes import exchanges, relays

_CROWDED_GRIDS = ((3, 2), (2, 3), (4, 2), (3, 3), (4, 4))
_GRIDS_OF_THREE = ((3, 1), (1, 3), (2, 2), (4, 1), (3, 2))
_NEED_THREE_NODES = {
    "receives-posted-together",
    "multicast-to-unequal-slots",
    "net-received-in-two-threads",
}
_WORK_BY_ROLE = 0.5


def adjust(policy: Policy, choices: Choices) -> Policy:
    if "pipe" not in policy:
        return policy
    if "many-nets" in policy or "semaphore-limit" in policy:
        # So many transfers are work enough.
        switches = policy.switches - {"pipe-in-loop", "relay-loop", "large-block"}
        grid, shape = choices.pick(_CROWDED_GRIDS), choices.pick(((1, 1), (1, 1), (1, 2)))
        return replace(policy, switches=switches, grid=grid, shape=shape, steps=1)
    if policy.switches & _NEED_THREE_NODES and policy.grid[0] * policy.grid[1] < 3:
        return replace(policy, grid=choices.pick(_GRIDS_OF_THREE))
    return policy


def steps(compute: Compute) -> list[Build]:
    draft, exchange = compute.draft, partial(exchanges.exchange, compute)
    compute.extra_steps[exchange] = weight = partial(exchanges.exchange_weight, draft)
    if "pipe" not in draft.policy:
        return []
    required: list[Build] = [partial(exchange, each) for each in exchanges.schemes(draft)]
    required = required[:1] + draft.choices.shuffled(required[1:])[: "several-nets" in draft.policy]
    if "relay-loop" in draft.policy:
        required[1:] = [partial(relays.relay, draft)]
    if "pipe-coordinates" in draft.policy:
        required.append(partial(relays.addressed, draft))
    if not required or (len(required) == 1 and weight() and draft.may("several-nets")):
        required.append(partial(exchange, exchanges.plain))
    if draft.may("net-test", _WORK_BY_ROLE):
        required.append(partial(exchanges.work_by_role, compute))
    return required
