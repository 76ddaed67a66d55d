import pytest

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.targets.mlir.tools import NEWEST_MLIR, TOSA_TOOLS, locate
from ttfuzz.harness.targets.mlir.tosa import TosaTarget
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.mlir import ir, tosa
from ttfuzz.reference.mlir.tosa_features import CAPTURED, PAST_A_LIMIT, RANKED

TARGET = TosaTarget()
NOT_LOWERED = CAPTURED | PAST_A_LIMIT | RANKED
BUGS_OF_21 = [{"if-in-if"}, {"while-in-while"}, {"if-without-inputs"}, {"pass-through-branch"}]
BUGS_OF_21 += [{"boolean-cast", "constant-operands"}, {"select", "broadcast"}]


def test_tosa_tools_passes_valid_programs_and_captures(open_session, programs):
    judgements = open_session("tosa", TOSA_TOOLS).judge(programs("tosa", 48))
    assert {(j.verdict, j.compared) for j in judgements} == {("pass", True), ("pass", False)}


def test_valid_programs_run_right_on_mlir_runner(open_session, programs):
    valid = programs("tosa", 16, [*BUGS_OF_21, *({feature} for feature in NOT_LOWERED)])
    judgements = open_session("tosa", NEWEST_MLIR).judge(valid)
    assert {(j.verdict, j.compared) for j in judgements} == {("pass", True)}


def test_a_capture_in_a_loop_is_found_and_reduced_on_21(open_session, programs, first_failure):
    session = open_session("tosa", NEWEST_MLIR)
    loops = [p for p in programs("tosa", 30, [{"if"}]) if tosa.captures(p)]
    program, judgement = first_failure("tosa", session, loops, Verdict.WRONG_ACCEPT)
    assert [op.name for op in ir.walk(program.body) if op.regions] == [tosa.WHILE]
    assert TARGET.trigger(program) in ({"capture-in-cond"}, {"capture-in-body"})
    assert "expected-error @+1" in session.explain(program, judgement).regression_test
    assert not open_session("tosa", TOSA_TOOLS).explain(program, judgement).regression_test


@pytest.mark.parametrize(
    ("case", "on_21", "on_tosa_tools"),
    [
        ("if_ok", "pass", "pass"),
        ("if_in_while_ok", "pass", "pass"),
        ("if_cap_then", "wrong-accept", "pass"),
        ("while_cap_cond", "wrong-accept", "pass"),
        ("while_cap_body", "wrong-accept", "pass"),
        ("if_in_while_cap_func", "wrong-accept", "pass"),
        ("bug_21_rejects_valid", "wrong-reject", "pass"),
        ("crash_scalar_add", "invalid", "crash"),
        ("if_on_rank1_condition", "wrong-reject", "pass"),
        ("if_on_rank1_condition_control", "pass", "pass"),
        ("if_nested_seven_deep_control", "wrong-reject", "pass"),
        ("run", "unsupported", "unsupported"),
    ],
)
def test_files(case, on_21, on_tosa_tools, open_session, cases):
    for compiler, expected in ((NEWEST_MLIR, on_21), (TOSA_TOOLS, on_tosa_tools)):
        ((_, judgement),) = open_session("tosa", compiler).check(cases / f"tosa_{case}.mlir")
        assert judgement.verdict == expected, judgement.detail


def test_a_wrong_rejection_does_not_hide_the_nested_if_failure(open_session, cases):
    session = open_session("tosa", NEWEST_MLIR)
    ((program, judgement),) = session.check(cases / "tosa_bug_nested_if.mlir")
    assert judgement.symptom.startswith("lowering rejected: failed to legalize")
    assert TARGET.trigger(program) == {"if-in-if"}


@pytest.mark.parametrize("feature", sorted(RANKED))
def test_a_ranked_condition_is_generated_and_21_cannot_lower_it(feature, open_session, programs):
    others = [*BUGS_OF_21, *({name} for name in NOT_LOWERED - {feature})]
    sample = [p for p in programs("tosa", 200, others) if feature in TARGET.features(p)]
    program, session = min(sample, key=TARGET.size), open_session("tosa", NEWEST_MLIR)
    (judgement,) = session.judge([program])
    assert "tensor.extract" in judgement.detail
    assert feature in TARGET.trigger(program)
    assert open_session("tosa", TOSA_TOOLS).judge([program])[0].verdict == "pass"


CUSTOM = """// Adds until it passes the limit.
func.func @count(%start: tensor<i32>, %limit: tensor<i32>) -> tensor<i32> {
\t%r:2 = tosa.while_loop (%i = %start, %n = %limit)
      : (tensor<i32>, tensor<i32>) -> (tensor<i32>, tensor<i32>) {
    %c = tosa.greater %n, %i : (tensor<i32>, tensor<i32>) -> tensor<i1>
    tosa.yield %c : tensor<i1>
  } do {
  ^bb0(%j: tensor<i32>, %m: tensor<i32>):
    %one = "tosa.const"() <{values = dense<1> : tensor<i32>}> : () -> tensor<i32>
    %k = tosa.add %j, %one : (tensor<i32>, tensor<i32>) -> tensor<i32>
    tosa.yield %k, %m : tensor<i32>, tensor<i32>
  }
  return %r#0 : tensor<i32>
}
"""


def test_a_file_as_users_save_it(open_session, check_text):
    text = f"\ufeff{CUSTOM}// -----\n{CUSTOM.replace('%k, %m', '%k, %limit')}".replace("\n", "\r\n")
    judgements = check_text(open_session("tosa", NEWEST_MLIR), text)
    assert [(j.verdict, j.compared) for j in judgements] == [
        ("pass", True),
        ("wrong-accept", False),
    ]


def test_an_unknown_operation_is_named(open_session, check_text):
    text = CUSTOM.replace("tosa.add", "tosa.logical_left_shift")
    (judgement,) = check_text(open_session("tosa", TOSA_TOOLS), text)
    assert (judgement.verdict, judgement.detail) == ("unsupported", "tosa.logical_left_shift")


def test_a_wrapper_that_changes_the_program_gives_a_wrong_value(open_session, wrapper, programs):
    session = open_session("tosa", wrapper(TOSA_TOOLS, after="s/tosa.maximum/tosa.minimum/"))
    sample = [p for p in programs("tosa", 120) if "maximum" in TARGET.features(p)]
    assert {j.verdict for j in session.judge(sample)} == {"pass", "wrong-value"}


@pytest.mark.parametrize(
    ("tail", "verdict"),
    [
        ("|| true", "wrong-accept"),
        ("2>/dev/null || { echo 'error: no' >&2; exit 1; }", "wrong-reject"),
    ],
)
def test_a_capture_needs_a_failing_status_and_its_reason(
    tail, verdict, open_session, script, programs
):
    session = open_session("tosa", script(f'{locate(TOSA_TOOLS)} "$@" {tail}'))
    captures = [program for program in programs("tosa", 12) if tosa.captures(program)]
    assert {judgement.verdict for judgement in session.judge(captures)} == {verdict}


def test_a_wrapper_is_run_through_its_own_lowering(open_session, wrapper, cases):
    session = open_session(
        "tosa", wrapper(NEWEST_MLIR, after=r"s/llvm.sub (.* : i32)/llvm.add \1/")
    )
    ((_, judgement),) = session.check(cases / "tosa_if_ok.mlir")
    assert judgement.verdict == "wrong-value"
    assert session.version.endswith("run on mlir-runner")


def test_a_crash_is_pinned_on_its_program(open_session, script, programs):
    crash = 'for last; do :; done; grep -qs tosa.while_loop "$last" && kill -ABRT $$'
    session = open_session("tosa", script(f'{crash}\nexec {locate(TOSA_TOOLS)} "$@"'))
    sample = programs("tosa", 10)
    expected = ["crash" if "while" in TARGET.features(p) else "pass" for p in sample]
    assert len(set(expected)) == 2
    assert [judgement.verdict for judgement in session.judge(sample)] == expected


@pytest.mark.parametrize(
    ("body", "cause"), [("exit 0", "printed no program"), ("exit 3", "status 3")]
)
def test_a_program_that_is_no_compiler_is_a_setup_error(body, cause, open_session, script):
    with pytest.raises(SetupError, match=cause):
        open_session("tosa", script(body))
