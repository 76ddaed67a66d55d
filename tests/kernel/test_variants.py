from dataclasses import replace
from itertools import islice

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.harness.engine.search.case_source import CaseSource
from ttfuzz.harness.targets.kernel.target import KernelTarget

TARGET = KernelTarget()


def test_variants_avoid_triggers_and_are_judged_as_if_made_afresh(session, around_known_bugs):
    is_other_code = []
    for seed in range(16):
        choices = SeededChoices(seed)
        kernel = TARGET.generate(choices, around_known_bugs)
        variants = [*islice(TARGET.variants(kernel, choices, around_known_bugs), 2)]
        afresh = [TARGET.loads(TARGET.dumps(variant)) for variant in variants]
        assert len({kernel, *variants}) == 1 + len(variants)
        assert [*map(TARGET.features, variants)] == [*map(TARGET.features, afresh)]
        assert all(around_known_bugs.allows(TARGET.features(each)) for each in variants)
        own, *others = session.judge([kernel, *variants])
        assert others == session.judge(afresh)
        is_other_code += [each.output != own.output for each in others if each.compared]
    assert sum(is_other_code) > len(is_other_code) / 2


def test_neighbouring_cases_share_a_program_in_whatever_order_they_are_made():
    source = CaseSource(1, (1, 1))
    kernels = [source.program(TARGET, number)[0] for number in range(30)]
    assert len(set(kernels)) == 30
    assert len({kernel.threads for kernel in kernels}) < 18
    assert replace(source).program(TARGET, 17)[0] == kernels[17]
