from itertools import islice

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.shrink.naming import with_plain_names
from ttfuzz.generators.kernel.shrink.shrinking import complexity
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.records.triggers import TRIGGERS
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.meaning import Legality, meaning
from ttfuzz.reference.kernel.text.printer import operation

TARGET = KernelTarget()


def having(feature, seed=0):
    return TARGET.generate(SeededChoices(feature, seed), Steering(wanted=frozenset({feature})))


def shrink(kernel, feature):
    """The smallest kernel that still has the feature, and the number of candidates tried."""
    tried = 0
    while True:
        for _, candidate in TARGET.smaller_from(kernel, 0):
            tried += 1
            if feature in TARGET.features(candidate):
                kernel = candidate
                break
        else:
            return with_plain_names(kernel), tried


@pytest.mark.parametrize("feature", ["accumulate", "pipe", "illegal:double-release", "nested-3"])
def test_candidates_are_simpler_and_stay_in_their_class(feature):
    kernel = having(feature)
    original = meaning(kernel)
    candidates = [candidate for _, candidate in islice(TARGET.smaller_from(kernel, 0), 25)]
    assert len(candidates) > 5
    for candidate in candidates:
        found = meaning(candidate)
        assert complexity(candidate) < complexity(kernel)
        assert found.violation == original.violation
        assert found.legality in (original.legality, Legality.LEGAL)
        assert TRIGGERS.features(found) & TRIGGERS.hard <= TRIGGERS.features(original)


@pytest.mark.parametrize(
    ("feature", "most"),
    [("operation-on-held-blocks", 9), ("op:matmul", 9), ("gather", 16), ("raw-write", 6)],
)
def test_feeding_threads_shrink_with_the_thread_that_matters(feature, most):
    kernel, tried = shrink(having(feature), feature)
    assert len(list(tree.all_statements(kernel))) <= most, operation(kernel)
    assert tried < 500


@pytest.mark.parametrize("chip", TARGET.chips)
def test_plain_names_change_nothing_else(chip):
    kernel = TARGET.on_chip(having("pipe"), chip)
    renamed = with_plain_names(kernel)
    assert {"inp", "out"} <= {tensor.name for tensor in renamed.tensors}
    assert TARGET.features(renamed) == TARGET.features(kernel)
    assert complexity(renamed) == complexity(kernel)
