"""Pipes as collectives use them. The verdicts on written kernels are model-labelled."""

from dataclasses import replace
from pathlib import Path

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles.compilation import CompileFailure
from ttfuzz.oracles.refusals import judge_failure
from ttfuzz.reference.kernel.analysis.pipe_sites import semaphores_wanted
from ttfuzz.reference.kernel.features.catalogue import CONSTRUCTS, FEATURES
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.text.reader import from_script

TARGET = KernelTarget()
CASES = Path(__file__).parent / "cases"


def generated(features, steering=Steering(), seed=0):  # noqa: B008 - it is immutable
    wanted = frozenset(features.split())
    avoid = tuple(trigger for trigger in steering.avoid if not trigger <= wanted)
    return TARGET.generate(
        SeededChoices(features, seed), replace(steering, wanted=wanted, avoid=avoid)
    )


@pytest.fixture(scope="module")
def reproducer(bugs):
    return lambda name: next(bug.source for bug in bugs if bug.entry.id == name)


@pytest.mark.parametrize(
    ("name", "release", "verdict", "trigger"),
    [
        ("pipes/one_pipe_two_rounds", "1.1.6", "wrong-reject", "pipe-received-in-rounds"),
        ("pipes/multicast_to_unequal_slots", "1.1.6", "miscompiled", "multicast-to-unequal-slots"),
        ("pipes/multicast_to_unequal_slots", "1.0.4", "miscompiled", "multicast-to-unequal-slots"),
        ("pipes/multicast_to_unequal_slots_control", "1.1.6", "pass", "multicast-to-unequal-slots"),
        (
            "pipes/net_received_in_two_threads",
            "1.1.6",
            "miscompiled",
            "net-received-in-two-threads",
        ),
        (
            "scripts/pipe_cycle_through_full_buffer",
            "1.1.6",
            "wrong-accept",
            "roundabout-pipe-deadlock",
        ),
        (
            "scripts/pipe_cycle_through_full_buffer_control",
            "1.1.6",
            "pass",
            "roundabout-pipe-deadlock",
        ),
    ],
)
def test_reported_kernels_get_their_verdicts(session_of, name, release, verdict, trigger):
    ((kernel, judgement),) = session_of(release).check(CASES / f"{name}.py")
    assert ("miscompiled" if judgement.verdict.is_miscompile else judgement.verdict) == verdict
    assert (trigger in TARGET.features(kernel)) == (verdict != "pass")


def test_each_construct_is_compared_with_no_false_alarm(session, around_known_bugs):
    piped = FEATURES.where(lambda feature: "pipe" in feature.needs.split())
    features = sorted(piped & CONSTRUCTS | {"pipe", "coordinate-guard", "pipe-outside-callback"})
    for seed in range(4):
        judgements = session.judge([generated(each, around_known_bugs, seed) for each in features])
        assert [each.detail for each in judgements if each.verdict.is_bug] == []
        features = [f for f, each in zip(features, judgements, strict=True) if not each.compared]
    assert features == []


def test_the_limit_of_semaphores_is_met_from_both_sides(session, around_known_bugs):
    sides = {}
    for seed in range(60):
        kernel = generated("semaphore-limit", around_known_bugs, seed)
        if (wanted := semaphores_wanted(kernel)) not in sides and len(kernel.nets) < 16:
            if not isinstance(
                launch := session.compiler.compile(TARGET.dumps(kernel)), CompileFailure
            ):
                sides[wanted] = launch
            if sides.keys() >= {16, 17}:
                break
    assert (sides[16].semaphores, sides[16].global_semaphores) == (16, 0)
    assert sides[17].global_semaphores


@pytest.mark.parametrize(
    ("old", "new", "violation"),
    [
        ("if x == 0:", "if x < 2:", "pipe-end-on-wrong-node"),
        ("if x == 1:", "if x > 0:", "pipe-end-on-wrong-node"),
        ("ttl.copy(ready2, second).wait()", "pass", "pipe-count-mismatch"),
    ],
)
def test_a_named_pipe_must_be_used_at_its_own_ends(reproducer, old, new, violation):
    source = reproducer("shared-arrival-counter")
    assert old in source
    assert meaning(from_script(source.replace(old, new))).violation == violation


def test_a_plain_cycle_is_rightly_refused_and_not_avoided(session, reproducer):
    source = reproducer("negated-net-test").replace("not net.is_src()", "net.is_dst()")
    kernel = from_script(source)
    ring = (m.Pipe((x, 0), (1 - x, 0), (1 - x, 0), multicast=False) for x in range(2))
    kernel = replace(kernel, nets=(m.Net("net", tuple(ring)),))
    assert TARGET.features(kernel) & {"illegal:pipe-deadlock", "roundabout-pipe-deadlock"} == {
        "illegal:pipe-deadlock"
    }
    assert session.judge([kernel])[0].symptom == "rightly rejected"


@pytest.mark.parametrize(("condition", "is_undue"), [("i == 0", True), ("i == 5", False)])
def test_a_claimed_cycle_is_disproved_only_if_every_copy_runs(reproducer, condition, is_undue):
    kernel = from_script(reproducer("pipe-received-in-both-arms").replace("i == 0", condition))
    judgement = judge_failure(meaning(kernel), CompileFailure("diagnostic", "a wait-for cycle"))
    assert (judgement.verdict == "wrong-reject") == is_undue


@pytest.mark.parametrize(
    ("guard", "is_declinable"), [("net.is_dst()", False), ("x > 0", False), ("x >= 0", True)]
)
def test_a_callback_in_a_with_may_be_declined_only_on_other_nodes(reproducer, guard, is_declinable):
    source = reproducer("negated-net-test").replace("not net.is_src()", "net.is_dst()")
    old = source[
        source.index("        def receive") : source.index("\n    @ttl.datamovement()\n    def w")
    ]
    new = f"""\
        x, y = ttl.node(dims=2)
        if {guard}:
            with landed.reserve() as block:
                def receive(pipe):
                    ttl.copy(pipe, block).wait()
                net.if_dst(receive)
"""
    features = TARGET.features(from_script(source.replace(old, new)))
    assert ("callback-inside-with" in features) == is_declinable


def reduced(kernel):
    """For as long as a block still goes through a pipe."""
    start = 0
    while True:
        smaller = TARGET.smaller_from(kernel, start)
        if step := next(((at, k) for at, k in smaller if meaning(k).run.working_nets), None):
            start, kernel = step
        elif start:
            start = 0
        else:
            return kernel


@pytest.mark.parametrize(
    "feature",
    [
        "many-nets",
        "guard-arithmetic",
        "pipe-in-both-arms",
        "uneven-slots",
        "receives-posted-together",
        "forwarded-block",
        "computed-block-sent",
    ],
)
def test_what_does_not_matter_can_be_reduced_away(feature, around_known_bugs):
    """The reducer is greedy, and may stop short on one kernel."""
    kernels = sorted((generated(feature, around_known_bugs, n) for n in range(8)), key=TARGET.size)
    results = map(reduced, kernels[:3])
    assert any(feature not in TARGET.features(k) and len(k.nodes) <= 2 for k in results)


def test_named_pipes_are_reduced_to_callbacks(reproducer):
    kernel = reduced(from_script(reproducer("unnamed-net")))
    assert (kernel.named_pipes, len(kernel.nets), len(kernel.nodes)) == ((), 1, 2)
