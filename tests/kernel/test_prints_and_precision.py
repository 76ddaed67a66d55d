"""All that a kernel prints is compared, and float32 keeps the bits that its path owes."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.harness.compilers.launches import ScriptLaunch
from ttfuzz.harness.simulator.machine import printing
from ttfuzz.harness.targets.kernel import launches
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles.verdict import Verdict

THROUGH_A_BUFFER = Path(__file__).parent / "cases/float32_through_a_buffer.py"
PLAIN = THROUGH_A_BUFFER.read_text().replace("dtype=ttnn.float32", "dtype=ttnn.bfloat16")
PRINTING = PLAIN.replace(
    "            o.store(ttl.math.neg(m))\n",
    """\
            print("in compute", 7)
            print(mid)
            print(m, thread="unpack")
            print(_dump_dst_registers=True, label="before")
            o.store(ttl.math.neg(m))
""",
).replace(
    "            ttl.copy(done, out[0, 0]).wait()\n",
    """\
            print("first")
            print(42)
            print(done)
            print(done, num_pages=1)
            ttl.copy(done, out[0, 0]).wait()
""",
)
# A pattern in the emitted C++, and what takes its place.
MISPRINTS = {
    "spurious": (r'DPRINT\("first', r'DPRINT("debug\\n"); \g<0>'),
    "spurious in a silent thread": (r"\w+\.async_read_barrier\(\);", r'\g<0> DPRINT("1\\n");'),
    "spurious mark of a cut": (r'DPRINT\("42.*', r'\g<0> DPRINT("(more was printed)\\n");'),
    "missing number": (r'DPRINT\("42.*', ""),
    "missing buffer": (r"ttmlir::dprint\(ttmlir::CBPrinter.*", ""),
    "missing registers": (r'DPRINT\("=== before.*', ""),
    "missing block": (r'(?s)UNPACK\(\{\s*\{\s*DPRINT\("======.*?\}\);', ""),
    "repeated number": (r'DPRINT\("42.*', r"\g<0>\g<0>"),
    "repeated block": (r'(?s)UNPACK\(\{\s*\{\s*DPRINT\("======.*?\}\);', r"\g<0>\g<0>"),
    "reordered": (r'(DPRINT\("first.*)(\s*)(DPRINT\("42.*)', r"\3\2\1"),
    "on another part": (r'MATH(\(\{\s*DPRINT\("in compute)', r"PACK\1"),
    "wrong number": (r'"42', '"43'),
    "wrong tile": (r"(TSLICE\(\S+), 0,", r"\1, 1,"),
    "rows lost": (r"r < 32", "r < 31"),
    "wrong page": (r"\*ptr\b", "ptr[1]"),
}


def edited(pattern, replacement):
    def edit(kernel):
        threads = [replace(t, cpp=re.sub(pattern, replacement, t.cpp)) for t in kernel.threads]
        assert threads != list(kernel.threads), pattern
        return replace(kernel, threads=tuple(threads))

    return edit


@pytest.fixture
def judged(session, tmp_path):
    """For a script's code, then each edit of it: its judgements on our inputs and on random."""

    def judge(text, *edits):
        (path := tmp_path / "script.py").write_text(text)
        ((kernel, _),) = session.check(path)
        job, call = session.prepare(kernel), session.compiler.capture(path).calls[0].call
        compiled = [job.compiled, *(edit(job.compiled) for edit in edits)]
        on_ours = session.finish([replace(job, compiled=each) for each in compiled])
        data = np.random.default_rng(0).normal(size=(2, 1, 32, 32)).astype(np.float32)
        if kernel.tensors[0].dtype == "bfloat16":
            data = (data.view(np.uint32) & 0xFFFF0000).view(np.float32)
        given = (ScriptLaunch(call, k, list(data.copy())) for k in compiled)
        on_random = [launches.judge(launch, session.simulator).judgement for launch in given]
        return list(zip(on_ours, on_random, strict=True))

    return judge


def test_each_kind_of_misprint_is_caught(judged):
    right, *wrong = judged(PRINTING, *(edited(*edit) for edit in MISPRINTS.values()))
    symptoms = {
        name: {j.symptom for j in pair} for name, pair in zip(MISPRINTS, wrong, strict=True)
    }
    assert symptoms == {name: {"misprint"} for name in MISPRINTS}
    told = (
        "8 prints are as in the source, with 2,048 elements (what 3 of them show was not compared)"
    )
    assert [judgement.evidence.partition("; ")[2] for judgement in right] == [told] * 2


def test_a_print_in_a_kernel_that_has_none_is_caught(judged):
    right, wrong = judged(PLAIN, edited(r"tile_regs_commit\(\);", r'\g<0> DPRINT("here\\n");'))
    assert [j.verdict for j in (*right, *wrong)] == [Verdict.PASS] * 2 + [Verdict.WRONG_VALUE] * 2


def test_prints_that_cannot_be_read_are_no_pass_and_no_bug(judged, monkeypatch):
    _, other_form = judged(PRINTING, edited('"======', '"tile:'))
    monkeypatch.setattr(printing, "MAX_CHARACTERS", 6000)
    (cut_short,) = judged(PRINTING)
    assert {j.verdict for j in (*other_form, *cut_short)} == {Verdict.UNSUPPORTED}


def test_float32_through_a_buffer_is_cut_by_the_release_that_had_the_bug(session_of):
    sessions = map(session_of, ("1.1.1", "1.1.3", "1.1.6"))
    verdicts = [each.check(THROUGH_A_BUFFER)[0][1].verdict for each in sessions]
    assert verdicts == [Verdict.WRONG_VALUE, Verdict.PASS, Verdict.PASS]


@pytest.mark.parametrize(
    "value", ["ttl.math.abs(m)", "m * 0.3", "ttl.math.abs(m) + m", "ttl.math.square(m)"]
)
def test_float32_must_reach_the_vector_unit_whole(judged, value):
    text = THROUGH_A_BUFFER.read_text().replace("ttl.math.neg(m)", value)
    right, cut = judged(text, lambda kernel: replace(kernel, unpack_to_dest=(0,)))
    assert [j.verdict for j in (*right, *cut)] == [Verdict.PASS] * 2 + [Verdict.WRONG_VALUE] * 2


@pytest.mark.parametrize("value", ["m", "m + m", "m @ m", "ttl.math.transpose(m)"])
def test_float32_that_meets_the_matrix_unit_may_be_cut(judged, value):
    (pair,) = judged(THROUGH_A_BUFFER.read_text().replace("ttl.math.neg(m)", value))
    assert {judgement.verdict for judgement in pair} == {Verdict.PASS}


def test_generated_kernels_show_a_cut_to_tf32(session, around_known_bugs):
    steering = replace(around_known_bugs, wanted=frozenset({"float32"}))
    jobs = [session.prepare(KernelTarget().generate(SeededChoices(n), steering)) for n in range(64)]
    whole = [job for job in jobs if hasattr(job, "compiled") and job.compiled.unpack_to_dest]
    cut = [replace(job, compiled=replace(job.compiled, unpack_to_dest=())) for job in whole]
    assert not any(judgement.verdict.is_bug for judgement in session.finish(whole))
    assert sum(judgement.verdict is Verdict.WRONG_VALUE for judgement in session.finish(cut)) >= 3
