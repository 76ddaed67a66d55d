import pytest

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.targets.mlir.ordering import OrderingTarget
from ttfuzz.harness.targets.mlir.tools import NEWEST_MLIR, locate

TARGET = OrderingTarget()


@pytest.mark.parametrize("passes", [(), ("llvm:default<O2>",)])
def test_21_passes(passes, open_session, programs):
    session = open_session("ordering", NEWEST_MLIR, passes=passes)
    judgements = session.judge(programs("ordering", 64))
    assert {(j.verdict, j.compared) for j in judgements} == {("pass", True)}


def test_a_lost_volatile_load_is_found_and_reduced_on_17(open_session, programs, first_failure):
    session = open_session("ordering", "mlir:17.0.6")
    sample = programs("ordering", 100, [{"atomic-read"}])
    program, judgement = first_failure("ordering", session, sample)
    assert (TARGET.size(program), TARGET.trigger(program)) == (1, {"volatile-read"})
    explanation = session.explain(program, judgement)
    assert explanation.first_bad_pass == "canonicalize"
    assert "CHECK: llvm.load volatile" in explanation.regression_test
    assert not open_session("ordering", NEWEST_MLIR).explain(program, judgement).regression_test


@pytest.mark.parametrize(
    ("case", "compiler", "passes", "verdict"),
    [
        ("order_volatile_cse.mlir", "mlir:17.0.6", ("cse",), "wrong-value"),
        ("order_volatile_cse.mlir", "mlir:17.0.6", ("--sccp",), "pass"),
        ("order_volatile_cse.mlir", NEWEST_MLIR, (), "pass"),
        ("order_rmw_volatile.ll", NEWEST_MLIR, (), "pass"),
        ("order_rmw_volatile.ll", NEWEST_MLIR, ("llvm:lower-atomic",), "wrong-value"),
        ("tosa_if_ok.mlir", NEWEST_MLIR, (), "unsupported"),
    ],
)
def test_files(case, compiler, passes, verdict, open_session, cases):
    ((_, judgement),) = open_session("ordering", compiler, passes=passes).check(cases / case)
    assert judgement.verdict == verdict, judgement.detail


@pytest.mark.parametrize(
    ("fault", "symptom"),
    [
        ("s/store volatile/store/", "volatile accesses changed"),
        ("s/atomic acquire/atomic monotonic/", "ordering weakened"),
        ("/llvm.fence release/d", "fence lost"),
    ],
)
def test_a_faulty_wrapper_is_caught(fault, symptom, open_session, wrapper, programs):
    session = open_session("ordering", wrapper(NEWEST_MLIR, before=fault))
    assert symptom in {judgement.symptom for judgement in session.judge(programs("ordering", 48))}


def test_a_file_is_not_read_through_the_compiler_under_test(open_session, wrapper, cases):
    session = open_session("ordering", wrapper(NEWEST_MLIR, before="s/load volatile/load/"))
    ((_, judgement),) = session.check(cases / "order_volatile_cse.mlir")
    assert judgement.verdict == "wrong-value"


@pytest.mark.parametrize(
    ("text", "verdict", "detail"),
    [
        ("func.func @f() {\n  func.call @f() : () -> ()\n  return\n}", "unsupported", "func.call"),
        ("func.func @f() {\n  return %missing : i32\n}", "invalid", "cannot parse"),
        ("not MLIR at all", "invalid", "cannot parse"),
        ("// padding\n" * 100_000, "unsupported", "1,000,000 bytes"),
    ],
    ids=["call", "undefined value", "prose", "huge"],
)
def test_what_cannot_be_judged_says_why(text, verdict, detail, open_session, check_text):
    (judgement,) = check_text(open_session("ordering", NEWEST_MLIR), text)
    assert judgement.verdict == verdict
    assert detail in judgement.detail


def test_a_compiler_that_hangs_costs_one_case(open_session, script, programs):
    hang = 'for last; do :; done; grep -qs llvm.load "$last" && sleep 600'
    compiler = script(f'{hang}\nexec {locate(NEWEST_MLIR)} "$@"')
    session = open_session("ordering", compiler, compile_timeout=3)
    program = next(p for p in programs("ordering", 9) if "llvm.load" in TARGET.dumps(p))
    assert session.judge([program])[0].verdict == "crash"


def test_an_unknown_pass_is_a_setup_error(open_session):
    with pytest.raises(SetupError, match="no-such-pass"):
        open_session("ordering", NEWEST_MLIR, passes=("no-such-pass",))
