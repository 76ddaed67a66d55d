"""Steering by rejection: each attempt draws its own policy, so most lack any given feature."""

from collections.abc import Callable
from itertools import count

from ttfuzz.generators.steering import Steering
from ttfuzz.reference.mlir.ir import Function

_ATTEMPTS = 200


def steered(
    attempt: Callable[[], Function | None],
    features: Callable[[Function], frozenset[str]],
    steering: Steering,
) -> Function:
    """The first attempt that the steering allows, unless its triggers cover nearly everything."""
    for attempts in count(1):
        function = attempt()
        if function and (attempts >= _ATTEMPTS or steering.allows(features(function))):
            break
    assert function
    return function
