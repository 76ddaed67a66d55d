"""Several calls of one operation, against the real compile cache and against forgetful ones."""

from dataclasses import replace

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.kernel.fixed.specimens import storing
from ttfuzz.generators.kernel.respell.earlier_calls import VARIATIONS
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.engine.search.outputs import OutputCheck
from ttfuzz.harness.engine.workers.case import case_of
from ttfuzz.harness.engine.workers.context import Assessment, WorkerContext
from ttfuzz.harness.records.baseline_cache import BaselineCache
from ttfuzz.harness.records.settings import Settings
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.language import call_sequence, tree
from ttfuzz.reference.kernel.language import model as m

TARGET = KernelTarget()
# These run inside the compiler, before a script, and replace what the last of them left there.
PLANTING = """
from ttl import ttl_api
names = ("_get_tensor_cache_info", "_make_cache_key", "_compile_kernel")
if not hasattr(ttl_api, "sound"):
    ttl_api.sound = {name: getattr(ttl_api, name) for name in names}
vars(ttl_api).update(ttl_api.sound)
info, key, compile_kernel = map(ttl_api.sound.get, names)
"""
OF_TENSORS = "ttl_api._get_tensor_cache_info = lambda t: info(t)[:{0}] + info(t)[{0} + 1 :]"
OF_CALLS = "ttl_api._make_cache_key = lambda *a, **k: key(*a, **k | {{{0!r}: ()}})"
FORGETTING = {
    "shape": OF_TENSORS.format(0),
    "dtype": OF_TENSORS.format(1),
    "memory": OF_TENSORS.format(2),
    "layout": OF_TENSORS.format(3),
    "grid": OF_CALLS.format("resolved_grid"),
    "options": OF_CALLS.format("compiler_options"),
    "capture": """
compiled = {}
def by_code(function, tensors, keywords, grid, *rest, **settings):
    mark = function.__code__, key(tensors, grid, None, None, None, settings["compiler_options"])
    if mark not in compiled:
        compiled[mark] = compile_kernel(function, tensors, keywords, grid, *rest, **settings)
    return compiled[mark]
ttl_api._compile_kernel = by_code
""",
}


def generated(steering, *wanted, count=1):
    steering = replace(steering, wanted=frozenset(wanted))
    return (TARGET.generate(SeededChoices(*wanted, seed), steering) for seed in range(count))


@pytest.fixture(scope="module")
def forgetting(session):
    """Judges a kernel with a compiler whose cache forgets one thing."""
    sound = session.compiler.compile_calls

    def judge(what, kernel):
        planting = PLANTING + FORGETTING[what]
        session.compiler.compile_calls = lambda source: sound(f"{planting}\n{source}")
        try:
            return session.judge([kernel])[0]
        finally:
            del session.compiler.compile_calls
            sound(PLANTING)

    return judge


@pytest.mark.parametrize("what", ["shape", "dtype", "grid", "options", "capture"])
def test_a_cache_that_forgets_is_caught(session, around_known_bugs, forgetting, what):
    for kernel in generated(around_known_bugs, f"call-with-other-{what}", count=16):
        if (seen := forgetting(what, kernel)).verdict.is_bug:
            assert seen.detail.startswith("call ") and not seen.detail.startswith("call 1")
            assert session.judge([kernel])[0].verdict == Verdict.PASS
            return
    pytest.fail("no kernel showed the fault")


def test_a_cache_that_forgets_the_layout_is_caught(session, around_known_bugs, forgetting):
    kernels = generated(around_known_bugs, "call-with-other-layout", count=60)
    kernel = next(k for k in kernels if k.tile == m.ROW_MAJOR != call_sequence.each_call(k)[0].tile)
    assert session.judge([kernel])[0].verdict == Verdict.PASS
    assert forgetting("layout", kernel).verdict.is_bug


def test_a_cache_that_forgets_the_memory_gives_the_same_launch(session, forgetting):
    """The runner describes each tensor anew for each launch, so this fault is harmless."""
    plain = storing()
    kernel = replace(plain, earlier_calls=(m.Call((replace(plain.tensors[0], memory="L1"),)),))
    (sound,), faulty = session.judge([kernel]), forgetting("memory", kernel)
    assert (sound.verdict, sound.output) == (Verdict.PASS, faulty.output)


def test_the_baselines_cache_does_not_let_the_last_call_vouch_for_an_earlier_one(
    session, monkeypatch, tmp_path
):
    plain = storing()
    kernel = replace(plain, earlier_calls=(m.Call((replace(plain.tensors[0], memory="L1"),)),))
    context = WorkerContext(Settings())
    context.session = lambda on_baseline=False: session
    monkeypatch.setenv("TTFUZZ_CACHE", str(tmp_path))
    check = OutputCheck(context, BaselineCache())

    for program in (plain, kernel):
        case = case_of(TARGET, program, "", Assessment(*session.judge([program])))
        assert case.judgement.verdict == Verdict.PASS
        assert check.against_baseline(case, program, case.source).output_diff == ""
        assert check.unchanged(case.source, check.cache.get(case.source), "")

    sound = session.compiler.compile_calls

    def other_first_launch(source):
        first, *rest = sound(source)
        return [replace(first, math_approx_mode=not first.math_approx_mode), *rest]

    monkeypatch.setattr(session.compiler, "compile_calls", other_first_launch)
    assert not check.unchanged(case.source, check.cache.get(case.source), "")


def test_a_crash_is_put_down_to_its_call(session):
    plain = storing()
    kernel = replace(plain, earlier_calls=(m.Call(), m.Call()))
    *before, last = TARGET.dumps(kernel).split("\nkernel(\n")
    dying = "\nkernel(__import__('os').abort(),\n"
    source = "\nkernel(\n".join(before) + dying + last
    *launched, failure = session.compiler.compile_calls(source)
    assert launched == [session.compiler.compile(TARGET.dumps(plain))] * 2
    assert failure.kind == "abort"


@pytest.mark.parametrize("kind", VARIATIONS)
def test_calls_are_stored(kind):
    (kernel,) = generated(Steering(), kind)
    assert TARGET.loads(TARGET.dumps(kernel)) == kernel
    assert call_sequence.in_turn(call_sequence.each_call(kernel)) == kernel
    assert TARGET.dumps(kernel).count("\nkernel(\n") == len(kernel.earlier_calls) + 1


def test_mutants_keep_calls_and_gain_others():
    kernel = replace(storing(), earlier_calls=(m.Call(),))
    mutants = (TARGET.mutate(kernel, SeededChoices(seed), Steering()) for seed in range(150))
    assert {len(mutant.earlier_calls) for mutant in mutants if mutant} >= {1, 2}


def test_a_wrong_call_is_named_and_reduced_to_the_two_that_matter(session, around_known_bugs):
    bug = frozenset({"call-after-repeated-argument"})
    steering = replace(around_known_bugs, avoid=tuple(set(around_known_bugs.avoid) - {bug}))
    for kernel in generated(steering, *bug, "call-with-other-memory", count=6):
        if (seen := session.judge([kernel])[0]).verdict == Verdict.WRONG_VALUE:
            break
    total = len(kernel.earlier_calls) + 1
    assert total > 2 and f" of {total}: tile " in seen.detail
    while smaller := next(
        (k for k in TARGET.smaller(kernel) if session.judge([k])[0].symptom == seen.symptom), None
    ):
        kernel = smaller
    kernel = TARGET.tidy(kernel)
    assert TARGET.trigger(kernel) == bug
    assert [(len(call.repeats), call.tensors) for call in kernel.earlier_calls] == [(1, ())]
    assert len(list(tree.all_statements(kernel))) <= 8
    assert session.judge([kernel])[0].detail.startswith("call 2 of 2")


def test_a_script_with_several_calls_is_read_only_if_it_is_in_the_stored_form():
    text = TARGET.dumps(replace(storing(), earlier_calls=(m.Call(),)))
    with pytest.raises(ValueError, match="needs the script to be run"):
        TARGET.loads(text.partition("\n")[2])
