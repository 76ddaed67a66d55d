"""Inputs written from public reports on LLVM 21, and what ttfuzz's findings say of them."""

import pytest

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.targets import registry
from ttfuzz.harness.targets.mlir.tools import NEWEST_MLIR, TOSA_TOOLS
from ttfuzz.reference.mlir import reader, tosa

_UNORDERED_STORES = """
func.func @main(%a: i1, %b: i1, %x: i32, %y: i32, %p: !llvm.ptr) {
  scf.if %a {
    llvm.store %x, %p atomic unordered {alignment = 4 : i64} : i32, !llvm.ptr
  }
  scf.if %b {
    llvm.store %y, %p atomic unordered {alignment = 4 : i64} : i32, !llvm.ptr
  }
  func.return
}
"""
_NARROW_STORE = """
func.func @main(%p: !llvm.ptr) {
  %zero = arith.constant 0 : i64
  %seven = arith.constant 7 : i32
  llvm.store %zero, %p : i64, !llvm.ptr
  llvm.store %seven, %p atomic monotonic {alignment = 4 : i64} : i32, !llvm.ptr
  func.return
}
"""


def explained(session, program):
    (judgement,) = session.judge([program])
    return session.explain(program, judgement)


@pytest.mark.parametrize(
    ("name", "faulty"),
    [
        ("order_unordered_stores_merged", "llvm:simplifycfg"),
        ("order_narrow_store_merged", "llvm:dse"),
        ("order_wide_store_split", "llvm:require<profile-summary>,function(codegenprepare)"),
    ],
)
def test_an_atomic_store_that_becomes_plain_is_a_race(open_session, cases, name, faulty):
    for passes, verdict in (((faulty,), "race"), (("llvm:early-cse",), "pass")):
        session = open_session("ordering", NEWEST_MLIR, passes=passes)
        assert [j.verdict for _, j in session.check(cases / f"{name}.ll")] == [verdict]


def test_a_volatile_store_is_left_whole(open_session, cases):
    passes = ("llvm:require<profile-summary>,function(codegenprepare)",)
    session = open_session("ordering", NEWEST_MLIR, passes=passes)
    assert session.check(cases / "order_wide_store_split_control.ll")[0][1].verdict == "pass"


def test_an_unordered_load_that_becomes_plain_is_a_race(open_session, wrapper, check_text):
    text = """func.func @main(%p: !llvm.ptr) -> i32 {
      %x = llvm.load %p atomic unordered {alignment = 4 : i64} : !llvm.ptr -> i32
      return %x : i32
    }"""
    faulty = open_session("ordering", wrapper(NEWEST_MLIR, after="s/ordering = 1/ordering = 0/"))
    assert [judgement.symptom for judgement in check_text(faulty, text)] == ["atomic access lost"]
    assert check_text(open_session("ordering", NEWEST_MLIR), text)[0].verdict == "pass"


def test_a_finding_says_what_the_pass_did_to_which_access(open_session):
    session = open_session("ordering", NEWEST_MLIR, passes=("cse", "llvm:simplifycfg"))
    found = explained(session, reader.read_one(_UNORDERED_STORES))
    assert found.title == "[llvm] `simplifycfg` turns an unordered store into a plain store"
    assert found.first_bad_pass == "llvm:simplifycfg"
    assert "; CHECK-DAG: store{{.*}} unordered" in found.regression_test


def test_the_pass_is_found_inside_a_pipeline_of_llvm(open_session):
    session = open_session("ordering", NEWEST_MLIR, passes=("llvm:default<O2>",))
    found = explained(session, reader.read_one(_NARROW_STORE))
    assert found.first_bad_pass in ("DSEPass", "dse")
    assert "drops a monotonic store beside a plain store of another width" in found.title
    assert "store atomic" in found.ir_before.text
    assert "store atomic" not in found.ir_after.text


def test_a_fault_of_the_printer_is_not_put_down_to_a_pass(open_session, wrapper):
    session = open_session("ordering", wrapper(NEWEST_MLIR, after="s/ordering = 2/ordering = 0/"))
    assert explained(session, reader.read_one(_NARROW_STORE)).first_bad_pass == "front end"


@pytest.mark.parametrize(
    ("name", "verdict", "title", "in_test"),
    [
        ("tosa_cast_constant_to_bool", "wrong-value", "computes a wrong result", "| mlir-runner"),
        ("tosa_select_broadcast_fold", "wrong-reject", "rejects a valid `tosa.select`", "RUN:"),
    ],
)
def test_a_wrong_fold_is_found_in_the_pass_that_folds(
    open_session, first_failure, cases, name, verdict, title, in_test
):
    session = open_session("tosa", NEWEST_MLIR)
    ((program, judgement),) = session.check(cases / f"{name}.mlir")
    assert judgement.verdict == verdict
    found = session.explain(*first_failure("tosa", session, [program], verdict))
    assert found.title.startswith(f"[mlir][tosa] `tosa-to-linalg` {title}")
    assert in_test in found.regression_test
    assert open_session("tosa", TOSA_TOOLS).judge([program])[0].verdict == "pass"


def test_no_pass_is_named_where_the_reference_cannot_follow(open_session, wrapper):
    faulty = wrapper(NEWEST_MLIR, after="s/llvm.sub /llvm.add /")
    program = reader.read_one(
        """func.func @main(%a: tensor<3xi32>, %b: tensor<3xi32>) -> tensor<3xi32> {
          %0 = "tosa.sub"(%a, %b) : (tensor<3xi32>, tensor<3xi32>) -> tensor<3xi32>
          return %0 : tensor<3xi32>
        }"""
    )
    found = explained(open_session("tosa", faulty), program)
    assert not found.first_bad_pass
    assert "convert-arith-to-llvm" in found.passes_in_doubt
    assert "tosa-to-scf" not in found.passes_in_doubt


@pytest.mark.parametrize(
    ("source", "number", "target", "expected"),
    [
        ("i32", "200", "i8", -56),
        ("i32", "98304", "i16", -32768),
        ("i8", "-1", "i32", -1),
        ("i16", "256", "i1", True),
        ("f32", "300.0", "i8", 127),
        ("f32", "-2.5", "i16", -2),
    ],
)
def test_what_a_cast_means(source, number, target, expected):
    source, target = f"tensor<{source}>", f"tensor<{target}>"
    function = reader.read_one(
        f"""func.func @main() -> {target} {{
          %0 = "tosa.const"() {{values = dense<{number}> : {source}}} : () -> {source}
          %1 = "tosa.cast"(%0) : ({source}) -> {target}
          return %1 : {target}
        }}"""
    )
    assert tosa.evaluate(function, []) == [expected]


@pytest.mark.parametrize(("name", "compiler"), [("tosa", TOSA_TOOLS), ("ordering", NEWEST_MLIR)])
def test_mutants_differ_from_their_parents_and_are_valid(open_session, programs, name, compiler):
    target, parents = registry.load(name), programs(name, 48)
    mutants = [target.mutate(p, SeededChoices(k), Steering()) for k, p in enumerate(parents)]
    made = [mutant for mutant in mutants if mutant]
    assert len(made) > len(parents) / 2
    assert not set(made) & set(parents)
    assert [target.loads(target.dumps(mutant)) for mutant in made] == made
    judgements = open_session(name, compiler).judge(made)
    assert not any(j.verdict.is_bug or j.verdict == "invalid" for j in judgements)
    assert sum(judgement.compared for judgement in judgements) > 0.9 * len(made)
