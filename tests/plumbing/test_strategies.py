import pytest
from hypothesis import HealthCheck, Phase, find, given, settings

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.fixed.unconstructed import unconstructed
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.plugin.trial import Trial
from ttfuzz.harness.targets import registry
from ttfuzz.testing import kernels, programs

KERNEL = registry.load("kernel")


@pytest.mark.parametrize(
    ("target", "feature"),
    [
        *(("kernel", f) for f in ("if", "for", "nested-3", "accumulate", "partial-pop")),
        *(("kernel", f) for f in ("extern-release", "float-equality")),
        ("tosa", "capture-in-body"),
        ("ordering", "volatile-read"),
        ("loom", "needs-acquire"),
    ],
)
def test_a_feature_passes_the_health_checks(target, feature):
    seen = set()

    # How long it takes depends on the machine; every other check is in force.
    @settings(max_examples=15, suppress_health_check=[HealthCheck.too_slow])
    @given(programs(target, having=[feature]))
    def has_it(program):
        assert feature in program.features
        seen.add(program.source)

    has_it()
    assert len(seen) >= 4


@pytest.mark.parametrize("name", registry.BUILT_IN_TARGETS)
def test_every_feature_can_be_asked_for(name):
    target = registry.load(name)
    # This trigger arises only by accident, too seldom to ask for.
    for feature in sorted(target.all_features - {"print-after-fused-store"}):
        choices, steering = SeededChoices(feature), Steering(wanted=frozenset({feature}))
        attempts = (target.generate(choices, steering) for _ in range(400))
        assert any(feature in target.features(program) for program in attempts), feature


def test_rare_kernels_read_back():
    for kernel in unconstructed(SeededChoices(0)).values():
        assert KERNEL.loads(KERNEL.dumps(kernel)) == kernel


def test_hypothesis_shrinks_a_kernel_and_keeps_the_feature():
    sizes = []

    def fails(kernel):
        # The first failure is a large one, so that there is something to shrink.
        if failed := "if" in kernel.features and (sizes or kernel.size >= 40):
            sizes.append(kernel.size)
        return bool(failed)

    phases = settings(phases=[Phase.generate, Phase.shrink])
    least = find(kernels(having=["op:matmul"]), fails, settings=phases)
    assert "op:matmul" in least.features
    assert least.size <= sizes[0] // 2


def test_the_reducer_goes_below_what_is_generated_and_keeps_the_feature(tmp_path):
    ordering, sizes = registry.load("ordering"), []

    def has_no_fence(program):
        sizes.extend([program.size] * ("llvm.fence" in program.source))
        assert "llvm.fence" not in program.source

    test = given(program=programs("ordering", having=["volatile-read"]))(has_no_fence)
    with pytest.raises(AssertionError, match="Saved at size"), Trial().watching(test, tmp_path):
        settings(phases=[Phase.generate])(test)()
    (least,) = (ordering.loads(path.read_text()) for path in tmp_path.iterdir())
    assert "volatile-read" in ordering.features(least)
    assert ordering.size(least) <= sizes[0] // 2


def test_what_cannot_be_had_is_an_error_at_once():
    with pytest.raises(ValueError, match="known=False"):
        kernels(having=["negative-step"])
    with pytest.raises(ValueError, match="finds no program that has float-equality, pipe"):
        kernels(having=["float-equality", "pipe"])
