import pickle
import weakref
from collections import Counter
from copy import copy
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.build.draft import Draft
from ttfuzz.generators.kernel.generator import construct, generate, policy_for
from ttfuzz.generators.kernel.triggers import Triggers
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.records.triggers import TRIGGERS
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.reference.kernel.features.catalogue import ALL_FEATURES, CONSTRUCTS, UNRELEASED
from ttfuzz.reference.kernel.features.table import RUN
from ttfuzz.reference.kernel.language.operations import SETTINGS
from ttfuzz.reference.kernel.language.options import RELEASED
from ttfuzz.reference.kernel.meaning import Legality, meaning, meaning_or_none, with_options
from ttfuzz.reference.kernel.text.printer import script
from ttfuzz.reference.kernel.text.reader import from_script
from ttfuzz.testing import kernels

TARGET = KernelTarget()
AIMED_AT = TRIGGERS.with_language.where(lambda feature: feature.aim)
ILLEGAL = {name for name in ALL_FEATURES if name.startswith("illegal:")}


@pytest.fixture(scope="module")
def sample():
    """Kernels with their features."""
    kernels = (TARGET.generate(SeededChoices(index), Steering()) for index in range(700))
    return [(kernel, TARGET.features(kernel)) for kernel in kernels]


def test_every_construct_arises_at_random(sample):
    due = ALL_FEATURES - TRIGGERS.hard - ILLEGAL - UNRELEASED - {"extern-release"}
    reached = {feature for _, features in sample for feature in features}
    assert reached.isdisjoint({"extern-release", *UNRELEASED})
    for index in range(len(sample), 2500):
        if due <= reached:
            break
        reached |= TARGET.features(TARGET.generate(SeededChoices(index), Steering()))
    assert due - reached == set()


def test_what_decides_the_use_of_memory_is_common(sample):
    reached = Counter(feature for _, features in sample for feature in features)
    phases = ("phases", "overlapping-phases", "phase-of-another-dtype", "buffer-on-some-nodes")
    assert min(reached[name] for name in (*phases, "relay-loop")) >= 0.03 * len(sample)


def test_a_compiler_gets_the_unreleased_language_that_it_has():
    steering = Steering(missing=frozenset({"exp-options"}), is_probed=True)
    kernels, found = [], []
    while len(kernels) < 150 or (len(kernels) < 800 and len(UNRELEASED.difference(*found)) > 1):
        kernels.append(TARGET.generate(SeededChoices(len(kernels)), steering))
        found.append(TARGET.features(kernels[-1]))
    assert UNRELEASED - frozenset().union(*found) == {"exp-options"}
    assert any("op:reduce_sum" in each and "reduction-shape" not in each for each in found)
    assert [from_script(script(kernel)) for kernel in kernels] == kernels


@pytest.mark.parametrize("feature", sorted(AIMED_AT | ILLEGAL))
def test_every_hard_shape_and_near_miss_is_reached(feature):
    kernel = TARGET.generate(SeededChoices(feature), Steering(wanted=frozenset({feature})))
    found = meaning(from_script(script(kernel)))
    assert feature in TRIGGERS.features(found)
    assert (found.legality == Legality.ILLEGAL) == (feature in ILLEGAL)


def test_every_trigger_is_that_of_a_known_bug(bugs):
    named = known_bugs.features_named(bugs)
    assert named >= TRIGGERS.entries.keys()
    assert named <= TARGET.all_features | TARGET.knowing(named).ungenerated_features


def test_a_list_s_pattern_is_a_feature_only_to_a_target_that_knows_the_list(sample):
    pattern = frozenset({"pattern: store is looped"})
    knowing = TARGET.knowing(pattern)
    assert any(pattern <= knowing.features(kernel) for kernel, _ in sample)
    assert not any(pattern <= TARGET.features(kernel) for kernel, _ in sample)
    avoiding = (TARGET.generate(SeededChoices(n), Steering(avoid=(pattern,))) for n in range(10))
    assert not any(pattern <= knowing.features(each) for each in avoiding)


def test_every_switch_that_an_entry_names_exists():
    table = TRIGGERS.with_language
    for kind in ("needs", "helpful", "aim"):
        assert table.switches(table.entries, kind) <= TARGET.all_features


def test_other_options_share_the_run_and_give_the_features_of_a_fresh_kernel(sample):
    shared = 0
    for number, (kernel, _) in enumerate(sample[:150]):
        choices = SeededChoices(number)
        other = with_options(
            kernel,
            options=tuple(option for option in RELEASED if choices.chance(0.5)),
            **{setting: choices.pick((None, True, False)) for setting in SETTINGS},
        )
        assert TARGET.features(other) == TARGET.features(copy(other))
        assert meaning(other).excuses == meaning(copy(other)).excuses
        shared += meaning(other).run.tensors is meaning(kernel).run.tensors
    assert shared > 120


def test_an_analysis_is_neither_copied_nor_kept_beyond_its_kernel(sample):
    for kernel in (copy(kernel) for kernel, _ in sample[:20]):
        stored = pickle.dumps(kernel)
        run = weakref.ref(meaning(kernel).run)
        assert meaning(kernel).run is run() is not meaning(copy(kernel)).run
        assert pickle.dumps(kernel) == stored
        del kernel
        assert run() is None


def test_triggers_without_switches_arise_by_accident(sample):
    reached = {feature for _, features in sample for feature in features}
    unreached = set()
    for feature in (TRIGGERS.entries.keys() & TARGET.all_features) - AIMED_AT - reached:
        try:
            TARGET.generate(SeededChoices(feature), Steering(wanted=frozenset({feature})))
        except ValueError:
            unreached.add(feature)
    # These are too rare to ask for.
    assert unreached <= {
        "conditional-beside-plain-contribution",
        "print-after-fused-store",
        "unstored-buffer-function",
    }


def test_one_predicate_is_all_that_a_new_trigger_takes():
    triggers = Triggers()

    @triggers.define(RUN, aim="for loop-step")
    def step_of_three(run):
        return any(step == 3 for _, _, step in run.loops)

    def steps(steering):
        kernels = (generate(SeededChoices(seed), steering, triggers) for seed in range(12))
        return [{step for _, _, step in meaning(kernel).run.loops} for kernel in kernels]

    feature = frozenset({"step-of-three"})
    assert all(3 in each for each in steps(Steering(wanted=feature)))
    avoiding = Steering(wanted=frozenset({"loop-step"}), avoid=(feature,))
    assert not any(3 in each for each in steps(avoiding))


def test_every_construct_can_be_asked_for():
    for feature in sorted(CONSTRUCTS - {"extern-release"}):
        kernel = TARGET.generate(SeededChoices(feature), Steering(wanted=frozenset({feature})))
        assert feature in TARGET.features(kernel)


def test_kernels_are_valid_by_construction():
    choices = [SeededChoices(index) for index in range(200)]
    drafts = [
        construct(each, policy_for(each, Steering(), frozenset(), TRIGGERS)) for each in choices
    ]
    assert sum(meaning_or_none(kernel) is None for kernel in drafts) <= 6


def test_a_seed_fixes_its_kernel_and_kernels_differ(sample):
    kernels = [kernel for kernel, _ in sample]
    assert [TARGET.generate(SeededChoices(index), Steering()) for index in range(20)] == kernels[
        :20
    ]
    assert len(set(kernels)) >= 0.98 * len(kernels)


def test_printing_and_reading_back_gives_the_same_kernel(sample):
    for kernel, _ in sample[:250]:
        assert from_script(script(kernel)) == kernel


def test_partial_releases_are_external_calls_where_the_compiler_has_those():
    steering = Steering(missing=frozenset({"ir-release"}), wanted=frozenset({"partial-pop"}))
    kernel = TARGET.generate(SeededChoices(0), steering)
    assert "dfb_effects=[ttl.DFBEffect.pop(" in script(kernel)
    assert from_script(script(kernel)) == kernel
    assert "num_tiles" in script(replace(kernel, extern_releases=False))


def test_steering_is_obeyed():
    steering = Steering(frozenset({"op:mul"}), (frozenset({"for", "multi-node"}),))
    for index in range(60):
        found = meaning(TARGET.generate(SeededChoices(index), steering))
        assert steering.allows(TRIGGERS.features(found)) or found.violation


def test_mutants_are_valid_and_new(sample):
    parents = [kernel for kernel, features in sample[:30] if not features & ILLEGAL]
    mutants = [TARGET.mutate(parent, SeededChoices(0), Steering()) for parent in parents]
    made = [(p, mutant) for p, mutant in zip(parents, mutants, strict=True) if mutant]
    assert len(made) > len(parents) / 2
    assert all(mutant != p and not meaning(mutant).violation for p, mutant in made)


@given(kernels(known=False))
@settings(max_examples=15, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
def test_hypothesis_can_make_the_choices(kernel):
    assert TARGET.features(from_script(kernel.source)) == kernel.features


def test_local_buffers_do_not_nest_without_end(monkeypatch):
    monkeypatch.setattr(Draft, "may", lambda _, feature, *__: feature == "local-buffer")
    choices = SeededChoices(1)
    policy = policy_for(choices, Steering(), frozenset({"local-buffer"}), TRIGGERS)
    kernel = construct(choices, policy)
    assert 6 < len(kernel.buffers) < 200
