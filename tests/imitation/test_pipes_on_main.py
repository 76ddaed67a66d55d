from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.records import known_bugs
from ttfuzz.harness.targets.kernel.target import KernelTarget

TARGET = KernelTarget()
LIVE = [bug.entry for bug in known_bugs.load("kernel", None) if not bug.entry.fixed_in]
AVOID = tuple(trigger for entry in LIVE for trigger in entry.triggers)


def test_wrong_coordinates_of_a_pipe_are_caught(session, imitation):
    steering = Steering(avoid=AVOID, wanted=frozenset({"pipe-coordinates"}))
    kernels = [TARGET.generate(SeededChoices(seed), steering) for seed in range(5)]
    judgements = session.judge(kernels)
    assert [judgement.detail for judgement in judgements if judgement.verdict.is_bug] == []
    assert sum(judgement.compared for judgement in judgements) >= 3
    imitation.go_wrong("coordinates-swapped")
    assert any(judgement.verdict.is_bug for judgement in session.judge(kernels))
