"""What a compiler must refuse, and what it no longer may. The verdicts are model-labelled."""

from dataclasses import replace
from pathlib import Path

import pytest

from ttfuzz.harness.engine.commands.check_files import status_of, worst_in
from ttfuzz.harness.engine.workers import new_refusals
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles.compilation import CompileFailure
from ttfuzz.oracles.refusals import judge_failure
from ttfuzz.oracles.verdict import Judgement, Verdict
from ttfuzz.reference.kernel.language.errors import Undefined
from ttfuzz.reference.kernel.meaning import meaning

SCRIPTS = Path(__file__).parent / "cases/scripts"
NEGATE = "with src.wait() as a, dst.reserve() as o:\n    o.store(ttl.math.neg(a))"
NODE = "x, y = ttl.node(dims=2)\n"
LOAD = "with src.reserve() as slot:\n    ttl.copy(inp[0, 0], slot).wait()\n"
SAVE = "with src.wait() as done:\n    ttl.copy(done, out[0, x]).wait()\n"


def under(header, body):
    return f"{header}:\n" + "".join(f"    {line}\n" for line in body.splitlines())


@pytest.fixture
def check(session, tmp_path):
    def run(text, using=session):
        (path := tmp_path / "kernel.py").write_text(text)
        return worst_in(using, path)[1]

    return run


@pytest.mark.parametrize(
    ("name", "status", "words"),
    [
        ("more_pushes_than_fit", 1, "waits to reserve"),
        ("more_pushes_than_fit_control", 0, ""),
        ("chained_comparison", 1, "AssertionError"),
        ("chained_comparison_control", 0, ""),
        ("float32_addend", 1, "both FPU and SFPU"),
    ],
)
def test_a_reported_case(session, name, status, words):
    _, judgement = worst_in(session, SCRIPTS / f"{name}.py")
    assert status_of([judgement]) == status
    assert words in judgement.detail


HANGS = {
    "no thread pops": (under("for i in range(3)", LOAD), "pass", "more-pushes-than-fit"),
    "on one node": (
        under("for i in range(2 + x % 2 * 2)", LOAD),
        SAVE,
        "more-pushes-than-fit",
    ),
    "on some trips": (
        under("for i in range(8)", under("if i % 2 == 0", LOAD)),
        SAVE,
        "more-pushes-than-fit",
    ),
    "the consumer waits for what comes after": (
        under("for i in range(4)", LOAD) + LOAD.replace("src", "dst"),
        SAVE.replace("src", "dst") + SAVE,
        "more-pushes-than-fit",
    ),
    "a wait under a guard": (LOAD, SAVE + under("if x == 1", SAVE), "more-waits-than-pushes"),
    "a wait before the thread's own push": (SAVE + LOAD, "pass", "thread-blocks-itself"),
    "a full buffer before the thread's own pop": (LOAD * 3 + SAVE * 3, "", "thread-blocks-itself"),
}


@pytest.mark.parametrize("name", HANGS)
def test_a_hang_that_the_counts_prove_is_illegal(kernel, name):
    reader, writer, rule = HANGS[name]
    program = kernel("pass", reader=NODE + reader, writer=NODE + writer, blocks=2, grid=(2, 1))
    assert meaning(program).violation == rule
    refusal = CompileFailure("diagnostic", "logical DFB 0 has capacity-unsafe transactions")
    assert judge_failure(meaning(program), refusal).verdict == "pass"


def test_no_compiler_owes_a_diagnostic_for_a_hang_that_depends_on_the_data(kernel):
    reads = "with dst.wait() as given:\n    first = ttl.raw_element_read(given, 0, 0)\n"
    reader = LOAD.replace("src", "dst") + reads + under("if first < 9.0", LOAD * 3)
    with pytest.raises(Undefined, match="deadlock"):
        meaning(kernel("pass", reader=reader, writer="pass", blocks=2))


def test_a_traceback_is_a_bug_although_the_kernel_has_no_meaning(check, script):
    outside = NODE + under("if x > -1", LOAD.replace("inp[0, 0]", "inp[9, 0]"))
    judgement = check(script(NEGATE, reader=outside))
    assert (judgement.verdict, status_of([judgement])) == ("wrong-reject", 1)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("    src = ", "    {}['typo']\n    src = "),
        ("like(inp,", "like(None,"),
        ("def operation(inp, out)", "def operation(inp, out, third)"),
        ("grid=(1, 1)", "grid=lambda *_: {}['typo']"),
    ],
)
def test_the_scripts_own_error_is_no_bug(check, script, old, new):
    judgement = check(script("if 0 < 1 < 2:\n    pass").replace(old, new))
    assert status_of([judgement]) == 2


@pytest.mark.parametrize(
    "body",
    [
        NEGATE.replace("as a", "as src").replace("(a)", "(src)"),
        NEGATE.replace("ttl.math.neg(a)", "a * (1e999 - 1e999)"),
        NODE + under("if x < 2147483648", NEGATE),
        NODE + under("if 2147483648 > x", NEGATE),
    ],
)
def test_what_has_no_sure_meaning_is_no_bug(check, script, body):
    assert status_of([check(script(body))]) == 2


def test_the_gate_breaks_every_rule_of_types_and_is_refused(session):
    from ttfuzz.reference.kernel.language.errors import ILL_FORMED

    (path,) = (path for path in KernelTarget.gate_scripts if path.stem == "ill_formed")
    judgements = [judgement for _, judgement in session.check(path)]
    assert {judgement.symptom for judgement in judgements} == {"rightly rejected"}
    assert {j.evidence.rpartition(", and ")[0] for j in judgements} == set(ILL_FORMED.values())


def test_a_compiler_that_has_lost_a_rule_of_types_is_caught(check, script):
    text = script(NEGATE, width=2, reader=LOAD)
    assert check(text).symptom == "rightly rejected"
    lax = (
        "from ttl import operators\nprocess = operators._process_tensor_subscript\n"
        "def lax(subscript, shape):\n"
        "    return process((subscript[0], [(i, True) for i, _ in subscript[1]]), shape)\n"
        "operators._process_tensor_subscript = lax\n"
    )
    judgement = check(text.replace("\n\n\n@ttl.operation", f"\n{lax}@ttl.operation"))
    assert (judgement.verdict, status_of([judgement])) == ("wrong-accept", 1)


def test_a_copy_into_a_waited_block_is_judged(check, script):
    refill = SAVE.replace("    ttl", "    ttl.copy(inp[1, i], done).wait()\n    ttl")
    writer = NODE + under("for i in range(2)", refill)
    judgement = check(script("pass", reads=2, writer=writer))
    assert (judgement.verdict, judgement.blame) == ("protocol", "compiler")


@pytest.mark.parametrize(
    ("guard", "release", "verdict"),
    [("x", "1.1.1", "wrong-reject"), ("x", "1.1.6", "pass"), ("x % 2", "1.1.6", "pass")],
)
def test_two_threads_may_read_one_buffer_on_different_nodes(
    check, script, session_of, guard, release, verdict
):
    reader, writer = (NODE + under(f"if {guard} == {node}", SAVE) for node in (0, 1))
    text = script("pass", reader=LOAD + reader, writer=writer, grid=(2, 1))
    judgement = check(text, session_of(release))
    assert (judgement.verdict, judgement.compared) == (verdict, (guard, release) == ("x", "1.1.6"))


@pytest.mark.parametrize(
    "name", ["float32-buffer-in-arithmetic", "more-than-32-buffers", "over-semaphore-budget"]
)
def test_a_refusal_that_upstream_has_fixed_is_a_bug(check, name):
    known = Path(__file__).parents[2] / "src/ttfuzz/harness/records/known/kernel"
    assert check((known / f"{name}.py").read_text()).verdict == "wrong-reject"


@pytest.mark.parametrize(
    ("script", "verdict", "trigger"),
    [
        ("float32_times_matmul", "wrong-reject", "float32-buffer-in-arithmetic-and-registers"),
        ("print_beside_dead_function", "crash", "print-registers-without-header"),
    ],
)
def test_a_known_bug_in_another_form_meets_its_trigger(session_of, script, verdict, trigger):
    path = Path(__file__).parent / f"cases/scripts/{script}.py"
    ((kernel, judgement),) = session_of("1.1.6").check(path)
    assert judgement.verdict == verdict
    assert trigger in KernelTarget().features(kernel)


@pytest.mark.parametrize(("tile", "verdict"), [((16, 32), "wrong-reject"), ((8, 16), "pass")])
def test_small_tiles_may_be_declined_only_if_compute_lacks_them(kernel, tile, verdict):
    plain = kernel(NEGATE)
    small = replace(plain, tensors=tuple(replace(tensor, tile=tile) for tensor in plain.tensors))
    refusal = CompileFailure("diagnostic", "tile shape {}x{} is not supported".format(*tile))
    assert judge_failure(meaning(small), refusal).verdict == verdict


@pytest.mark.parametrize(("forgets", "symptom"), [(True, "stale-code"), (False, "")])
def test_check_sees_a_cache_that_ignores_options(check, script, forgets, symptom):
    head, call = script(NEGATE.replace("ttl.math.neg(a)", "a + a")).split("\n\n\noperation(")
    forgetting = (
        "key = ttl_api._make_cache_key\n"
        "ttl_api._make_cache_key = lambda *a, **k: key(*a, **k | {'compiler_options': ()})\n"
    )
    # The last changes nothing in this kernel, so to get the first call's code is right for it.
    options = ("", "--no-ttl-fpu-binary-ops", "--no-ttl-block-matmul")
    tensors = call.rstrip(")\n")
    calls = (f"operation({tensors}\n options={each!r})\n" for each in options)
    judgement = check(f"{head}\n{forgetting * forgets}{''.join(calls)}")
    assert [part.symptom for part in judgement.parts] == ["", symptom, ""]


def accepts(line, said):
    refused = Judgement(Verdict.WRONG_REJECT, said, "refused")
    return new_refusals.revised(refused, None, [line]).verdict == "pass"


RAISED = "a Python traceback in place of a diagnostic: "


@pytest.mark.parametrize(
    ("said", "same", "other"),
    [
        (
            "failed to legalize operation 'arith.xori' that was explicitly marked illegal",
            "failed to legalize operation 'arith.xori' that was explicitly marked illegal",
            "failed to legalize operation 'ttl.exp' that was explicitly marked illegal",
        ),
        (
            f"{RAISED}AttributeError: 'Block' object has no attribute 'dtype'",
            f"{RAISED}AttributeError: 'Block' object has no attribute 'dtype'",
            f"{RAISED}AttributeError: 'Block' object has no attribute 'shape'",
        ),
        (
            "'ttl.exp2' op takes at most 4 tiles, and got 2x3",
            "'ttl.exp2' op takes at most 4 tiles, and got 1x12x2",
            "'ttl.expm1' op takes at most 4 tiles, and got 2x3",
        ),
        (
            "float32 is refused in a block of type ('tensor<1x1x!ttcore.tile<32x32, f32>>') here",
            "float32 is refused in a block of type ('tensor<4x!ttcore.tile<32x32, f32>>') here",
            "float16 is refused in a block of type ('tensor<1x1x!ttcore.tile<32x32, f32>>') here",
        ),
    ],
)
def test_a_suggested_line_accepts_its_own_refusal_and_no_other(said, same, other):
    line = new_refusals.fragment(said)
    assert [accepts(line, each) for each in (said, same, other)] == [True, True, False]


def test_a_suggested_line_leaves_the_programs_names_open_and_its_functions_whole():
    source = "v0 = ttl.math.sin(block)\nshape = 1"
    line = new_refusals.fragment("Variable 'v0' has no attribute 'shape' for sin", source)
    assert accepts(line, "Variable 'other' has no attribute 'shape' for sin")
    assert not accepts(line, "Variable 'v0' has no attribute 'dtype' for sin")
    assert not accepts(line, "Variable 'v0' has no attribute 'shape' for sinh")
    line = new_refusals.fragment("sin is no longer offered", source)
    assert accepts(line, "sin is no longer offered")
    assert not accepts(line, "asin is no longer offered")


def test_a_line_for_a_bare_assertion_names_where_it_failed(session):
    _, judgement = worst_in(session, SCRIPTS / "chained_comparison.py")
    assert "visit_Compare" in new_refusals.fragment(new_refusals.diagnostic(judgement))


def test_a_line_of_an_earlier_release_accepts_what_it_did():
    assert accepts("failed to legal", "error: failed to legalize operation 'ttl.exp'")
