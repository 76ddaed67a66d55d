"""What a target's programs add to the generation, mutation and shrinking that all share."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import count

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.steering import Steering
from ttfuzz.reference.mlir.ir import Function, Op, Value

_ATTEMPTS = 200


@dataclass(frozen=True)
class Rules:
    features: Callable[[Function], frozenset[str]]
    # Each attempt draws its own policy, so most lack any given feature.
    attempt: Callable[[Choices, Steering], Function | None]
    # Whether a region may use only its own values.
    isolated: bool

    # An operation that defines the value as this number, if its type has constants.
    constant: Callable[[Value, int], Op | None]
    simplify: Callable[[Function], Iterable[Function]]
    # What `simplify` lowers.
    complexity: Callable[[Function], int]
    # The test of whether a smaller function is still of this one's class.
    class_of: Callable[[Function], Callable[[Function], bool]]

    can_mutate: Callable[[Function], bool]
    # A new statement for the function, which uses these values.
    fresh: Callable[[Function, Sequence[Value], Choices, Steering], Sequence[Op]]
    # Whether another value of its type may take an operand's place.
    is_free: Callable[[Value], bool]
    is_valid_mutant: Callable[[Function], bool]

    def generate(self, choices: Choices, steering: Steering) -> Function:
        """The first attempt that the steering allows, unless its triggers cover nearly all."""
        attempts = count(1)
        while True:
            function, is_last = self.attempt(choices, steering), next(attempts) >= _ATTEMPTS
            if function and (is_last or steering.allows(self.features(function))):
                return function
