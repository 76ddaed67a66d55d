"""Motifs, and the oracle for how their costs grow. tests/planted has a gate that catches one."""

from math import log2

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.fixed.motifs import MOTIFS, resized
from ttfuzz.harness.compilers.compiler import Timed
from ttfuzz.harness.engine.search.growing import turn_at
from ttfuzz.harness.targets.kernel.growing import judge_growth
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles import growth
from ttfuzz.oracles.compilation import CompiledKernel, CompileFailure
from ttfuzz.oracles.verdict import Series
from ttfuzz.reference.kernel.language.repetition import repetition
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.text.printer import GROWN_MARK, script
from ttfuzz.reference.kernel.text.reader import from_script

TARGET = KernelTarget()
TIME, CODE = "compile-time", "code-size"


def motif(turn, seed=0):
    return TARGET.motif(turn, SeededChoices(turn, seed), TARGET.chips)


def judged(measure, cost, sizes=(4, 8, 16, 32, 64)):
    return growth.judge([Series(measure, tuple((n, cost(n)) for n in sizes))], "links")


@pytest.mark.parametrize("turn", range(len(MOTIFS)), ids=[each.__name__ for each in MOTIFS])
def test_a_motif_varies_and_is_valid_at_each_size(turn):
    kernels = {motif(turn, seed) for seed in range(4)}
    assert len({kernel.threads for kernel in kernels}) > 1
    for kernel in kernels:
        kind, whole = repetition(kernel)
        assert whole >= 16
        assert f"grown:{kind}" in TARGET.features(kernel)
        assert from_script(script(kernel)) == kernel
        for size in (whole, 7, 4):
            smaller = resized(kernel, size)
            assert repetition(smaller) == (kind, size)
            assert meaning(smaller).writes
            # The reference counts a register for each link, as if none were ever freed.
            assert set(meaning(smaller).excuses) <= {"expression-exceeds-registers"}


def test_a_gate_comes_to_each_motif_soon_and_then_seldom_as_fuzz_does():
    early = [turn for number in range(400) if (turn := turn_at(number, True)) is not None]
    assert early == [*range(len(MOTIFS))]
    later = [turn for number in range(4000) if (turn := turn_at(number, False)) is not None]
    assert later == [*range(10)]
    assert {repetition(motif(turn)).kind for turn in early} == {
        name.removeprefix("grown:") for name in TARGET.ungenerated_features if "grown:" in name
    }


def test_what_follows_a_cut_chain_reads_its_last_value(kernel):
    links = "".join(f"    v{n + 1} = v{n} + v{n}\n" for n in range(12))
    chain = kernel(f"with src.wait() as v0, dst.reserve() as o:\n{links}    o.store(v12)")
    assert "deep-reuse" in TARGET.features(chain)
    assert "o.store(v3)" in script(resized(chain, 3))
    assert "deep-reuse" not in TARGET.features(resized(chain, 3))


@pytest.mark.parametrize(
    ("measure", "cost", "verdict"),
    [
        (TIME, lambda n: 20 + 1.2**n, "costlier"),
        (TIME, lambda n: 20 + n**3, "costlier"),
        # Even with half as much again, from a busy machine.
        (TIME, lambda n: n * n * (1.5 if n == 64 else 1), "pass"),
        (CODE, lambda n: 2000 + 200 * n + 40 * n * n, "costlier"),
        (CODE, lambda n: 10**6 + n * n, "pass"),
        (CODE, lambda n: n * log2(n), "pass"),
        (CODE, lambda n: n + 50 * max(n - 24, 0), "pass"),
        (CODE, lambda n: 1000 * (n > 40), "pass"),
    ],
)
def test_only_growth_that_is_clearly_faster_than_the_size_fails(measure, cost, verdict):
    assert judged(measure, cost).verdict == verdict


@pytest.mark.parametrize(
    ("new", "old", "is_regression"),
    [
        (lambda n: 20 + n * n / 8, lambda n: 20 + n, True),
        (lambda n: 20 + 1.2**n, lambda n: 20 + n, True),
        (lambda n: 20 + n * n / 8, lambda n: 20 + n * n / 12, False),
        (lambda n: 10 * (20 + n * n), lambda n: 20 + n * n, False),
        (lambda n: n**2.7, lambda n: n**2.5, False),
        (lambda n: 20 + 1.3**n, lambda n: 20 + 1.2**n, False),
    ],
)
def test_only_growth_that_the_baseline_lacks_is_a_regression(new, old, is_regression):
    judgement, baseline = growth.against(judged(TIME, new), judged(TIME, old))
    assert (judgement.verdict == "costlier" and baseline.is_sound) == is_regression
    assert ("on the baseline" in judgement.detail) == is_regression


def test_mildly_quadratic_code_fails_only_against_a_baseline_and_can_be_accepted():
    alone, baseline = judged(CODE, lambda n: 80 * n + n * n), judged(CODE, lambda n: 80 * n)
    failure, _ = growth.against(alone, baseline)
    assert (alone.verdict, failure.verdict) == ("pass", "costlier")
    accepted = growth.accepting(alone, {failure.symptom})
    assert growth.against(accepted, baseline)[0].verdict == "pass"


class MadeUpCompiler:
    """Takes `seconds(links, how often it has been asked about so many)`."""

    def __init__(self, seconds):
        self.seconds, self.asked = seconds, []

    def timed(self, source, limit=0):
        self.asked.append(links := source.count(" v = "))
        if (seconds := self.seconds(links, self.asked.count(links))) is None:
            return Timed(0, CompileFailure("diagnostic", "too long"))
        made = CompiledKernel((1, 1), (), (), ())
        return Timed(limit, None) if 0 < limit < seconds else Timed(seconds, made)


@pytest.mark.parametrize(
    ("seconds", "verdict", "largest"),
    [
        (lambda n, _: 1 + 2**n / 10**4, "costlier", 20),
        (lambda n, time: 100 if (n, time) == (20, 1) else 1, "pass", 80),
        (lambda n, _: 1 if n < 40 else None, "pass", 40),
        (lambda n, _: None, "unsupported", 5),
    ],
)
def test_growing_stops_at_its_answer_and_believes_no_single_time(seconds, verdict, largest):
    compiler = MadeUpCompiler(seconds)
    assert judge_growth(compiler, motif(0)).verdict == verdict
    assert max(compiler.asked) == largest


def test_check_tells_why_a_chain_that_would_take_days_is_slow(session, bugs, tmp_path):
    (bug,) = (each for each in bugs if each.entry.id == "reused-values-compile-time")
    link = next(line for line in bug.source.splitlines(keepends=True) if "neg(v)" in line)
    (path := tmp_path / "chain.py").write_text(
        bug.source.replace(GROWN_MARK, "").replace(link, link * 2)
    )
    ((kernel, judgement),) = session.check(path)
    assert (judgement.verdict, judgement.symptom) == ("costlier", bug.entry.symptom)
    assert "deep-reuse" in TARGET.features(kernel)
