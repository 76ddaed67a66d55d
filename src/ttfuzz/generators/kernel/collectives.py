"""The steps of a kernel that use pipes."""

from functools import partial

from ttfuzz.generators.kernel import pipes, relays
from ttfuzz.generators.kernel.area import Area
from ttfuzz.generators.kernel.compute import Compute
from ttfuzz.generators.kernel.draft import Build


def _steps(compute: Compute) -> list[Build]:
    draft = compute.draft
    exchange: Build = partial(pipes.exchange, compute)
    compute.extra_steps[exchange] = partial(pipes.exchange_weight, draft)
    required = [exchange] * ("pipe" in draft.policy) * (1 + draft.may("several-nets"))
    if required and "relay-loop" in draft.policy:
        required[0] = partial(relays.relay, draft)
    return required


AREA = Area(steps=_steps)
