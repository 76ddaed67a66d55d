from collections import Counter
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings

from ttfuzz.generators.choices import SeededChoices, strategy
from ttfuzz.generators.kernel.generator import construct, generate, understood
from ttfuzz.generators.kernel.mutation import mutate
from ttfuzz.generators.kernel.policy import HARD_SWITCHES, draw_policy
from ttfuzz.generators.steering import Steering
from ttfuzz.reference.kernel.features import ALL_FEATURES, CONSTRUCTS, HARD
from ttfuzz.reference.kernel.meaning import Legality, meaning
from ttfuzz.reference.kernel.printer import script
from ttfuzz.reference.kernel.reader import from_script

ILLEGAL = {name for name in ALL_FEATURES if name.startswith("illegal:")}


@pytest.fixture(scope="module")
def sample():
    """Kernels with their features."""
    kernels = (generate(SeededChoices(index), Steering()) for index in range(700))
    return [(kernel, meaning(kernel).features) for kernel in kernels]


def test_every_construct_arises_at_random(sample):
    reached = Counter(feature for _, features in sample for feature in features)
    assert ALL_FEATURES - HARD - ILLEGAL - reached.keys() == {"extern-release"}


@pytest.mark.parametrize("feature", sorted({*HARD_SWITCHES, *ILLEGAL}))
def test_every_hard_shape_and_near_miss_is_reached(feature):
    kernel = generate(SeededChoices(feature), Steering(wanted=frozenset({feature})))
    found = meaning(from_script(script(kernel)))
    assert feature in found.features
    assert (found.legality == Legality.ILLEGAL) == (feature in ILLEGAL)


def test_every_construct_can_be_asked_for():
    for feature in sorted(CONSTRUCTS - {"extern-release"}):
        kernel = generate(SeededChoices(feature), Steering(wanted=frozenset({feature})))
        assert feature in meaning(kernel).features


def test_kernels_are_valid_by_construction():
    choices = [SeededChoices(index) for index in range(200)]
    drafts = [construct(each, draw_policy(each, Steering(), frozenset())) for each in choices]
    assert sum(understood(kernel) is None for kernel in drafts) <= 6


def test_a_seed_fixes_its_kernel_and_kernels_differ(sample):
    kernels = [kernel for kernel, _ in sample]
    assert [generate(SeededChoices(index), Steering()) for index in range(20)] == kernels[:20]
    assert len(set(kernels)) >= 0.98 * len(kernels)


def test_printing_and_reading_back_gives_the_same_kernel(sample):
    for kernel, _ in sample[:250]:
        assert from_script(script(kernel)) == kernel


def test_partial_releases_are_external_calls_where_the_compiler_has_those():
    steering = Steering(missing=frozenset({"ir-release"}), wanted=frozenset({"partial-pop"}))
    kernel = generate(SeededChoices(0), steering)
    assert "dfb_effects=[ttl.DFBEffect.pop(" in script(kernel)
    assert from_script(script(kernel)) == kernel
    assert "num_tiles" in script(replace(kernel, extern_releases=False))


def test_steering_is_obeyed():
    steering = Steering(frozenset({"op:mul"}), (frozenset({"for", "multi-node"}),))
    for index in range(60):
        found = meaning(generate(SeededChoices(index), steering))
        assert steering.allows(found.features) or found.violation


def test_mutants_are_valid_and_new(sample):
    parents = [kernel for kernel, features in sample[:30] if not features & ILLEGAL]
    mutants = [mutate(parent, SeededChoices(0), Steering()) for parent in parents]
    made = [(p, mutant) for p, mutant in zip(parents, mutants, strict=True) if mutant]
    assert len(made) > len(parents) / 2
    assert all(mutant != p and not meaning(mutant).violation for p, mutant in made)


@given(strategy(lambda choices: generate(choices, Steering())))
@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
def test_hypothesis_can_make_the_choices(kernel):
    assert meaning(from_script(script(kernel))).features == meaning(kernel).features
