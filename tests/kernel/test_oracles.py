"""Each oracle catches a fault that is planted in the real compiler's output."""

import re
from dataclasses import replace

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles.compilation import CompileFailure
from ttfuzz.oracles.kernel import judge_compilation
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.meaning import meaning

TARGET = KernelTarget()
BODY = """
for i in range(2):
    with src.wait() as a, dst.reserve() as o:
        o.store(ttl.math.exp(a) + a)
"""


@pytest.fixture(scope="module")
def job(session, kernel):
    return session.prepare(kernel(BODY, reads=2, writes=2))


WITH_EXPM1 = r'#include "api/compute/compute_kernel_api.h"\n\1expm1\2expm1\3'


def planted(job, role, pattern, replacement):
    threads = [
        replace(t, cpp=re.sub(pattern, replacement, t.cpp)) if t.role == role else t
        for t in job.compiled.threads
    ]
    assert tuple(threads) != job.compiled.threads
    return replace(job, compiled=replace(job.compiled, threads=tuple(threads)))


def test_the_untouched_output_passes(session, job):
    (judgement,) = session.finish([job])
    assert (judgement.verdict, judgement.compared) == (Verdict.PASS, True)


@pytest.mark.parametrize(
    ("role", "pattern", "replacement", "verdict", "words"),
    [
        ("compute", "add_binary", "sub_binary", "wrong-value", "belongs"),
        ("compute", r"(?s)(.*)\bexp(_tile_init.*)\bexp(_tile\b)", WITH_EXPM1, "wrong-value", "±"),
        ("writer", r"\.page_id = ", ".page_id = 2 + ", "wrong-value", "never written"),
        ("writer", r"(.*)\.page_id = (.*)", r"\g<0>\n\1.page_id = 4 + \2", "wrong-value", "not be"),
        ("compute", r".*pop_front.*", r"\g<0>\g<0>", "protocol", "calls pop"),
        ("compute", r"(.*pop_front)", r"if (LOOP == 0) \1", "protocol", "not popped"),
        ("compute", r"(.*push_back)", r"if (false) \1", "hang", "waits to read"),
        ("reader", r".*async_read_barrier.*", "", "race", "barrier"),
        ("compute", r"tile_regs_commit\(\);", r"\g<0> new_call();", "crash", "new_call"),
        ("compute", r"tile_regs_commit\(\);", r"\g<0> pack_init(0);", "unsupported", "pack_init"),
    ],
)
def test_a_planted_fault_is_caught(session, job, role, pattern, replacement, verdict, words):
    loop = re.search(r"for \(size_t (\w+)", job.compiled.threads[0].cpp)[1]
    replacement = replacement.replace("LOOP", loop)
    (judgement,) = session.finish([planted(job, role, pattern, replacement)])
    assert judgement.verdict == verdict
    assert words in judgement.detail


LEGAL = "a = src.wait()\nwith dst.reserve() as o:\n    o.store(a)\n"
DECLINABLE = LEGAL.replace("with", "for i in range(1):\n    b = src.wait()\nwith")
ILLEGAL = LEGAL + "a.pop()\na.pop()"


@pytest.mark.parametrize(
    ("body", "failure", "verdict"),
    [
        (LEGAL, "diagnostic", "wrong-reject"),
        (DECLINABLE, "diagnostic", "unsupported"),
        (ILLEGAL, "diagnostic", "unsupported"),
        (DECLINABLE, "traceback", "wrong-reject"),
        (ILLEGAL, "traceback", "wrong-reject"),
        (ILLEGAL, "abort", "crash"),
        (LEGAL, "timeout", "crash"),
        (LEGAL, "unreadable", "unsupported"),
    ],
)
def test_a_refusal_is_judged_by_the_class_of_the_kernel(kernel, body, failure, verdict):
    judgement = judge_compilation(meaning(kernel(body, reads=2)), CompileFailure(failure, "no"))
    assert (judgement.verdict, judgement.compared) == (verdict, False)


def test_an_illegal_kernel_that_compiles_is_wrongly_accepted(session, kernel):
    assert session.judge([kernel(ILLEGAL)])[0].verdict == Verdict.WRONG_ACCEPT


def test_no_false_alarm_around_the_known_bugs(session, around_known_bugs):
    kernels = [TARGET.generate(SeededChoices(index), around_known_bugs) for index in range(240)]
    judgements = session.judge(kernels)
    assert [j.detail for j in judgements if j.verdict.is_bug] == []
    assert sum(judgement.is_sound for judgement in judgements) > 0.97 * len(kernels)
    assert sum(judgement.compared for judgement in judgements) > 0.9 * len(kernels)


def test_every_race_on_the_output_format_has_its_trigger(session, around_known_bugs):
    others = tuple(each for each in around_known_bugs.avoid if each != {"output-format-changes"})
    mixed = replace(around_known_bugs, wanted=frozenset({"mixed-dtypes"}), avoid=others)
    kernels = [TARGET.generate(SeededChoices(index), mixed) for index in range(24)]
    seen = {
        ("output-format-changes" in TARGET.features(kernel), judgement.verdict)
        for kernel, judgement in zip(kernels, session.judge(kernels), strict=True)
        if judgement.compared or judgement.verdict.is_bug
    }
    assert seen - {(True, Verdict.PASS)} == {(True, Verdict.RACE), (False, Verdict.PASS)}
