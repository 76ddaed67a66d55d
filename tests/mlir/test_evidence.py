"""No pass without evidence, no bug without a bug, and no work on input past a limit."""

import re
from contextlib import closing

import pytest

from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets import registry
from ttfuzz.harness.targets.mlir.tools import NEWEST_MLIR, TOSA_TOOLS, locate
from ttfuzz.reference.mlir import tosa

LAST = "for last; do :; done\n"
ON_LOADS = LAST + 'grep -qs llvm.load "$last" && '
LOAD = """func.func @f(%p: !llvm.ptr) {
  %0 = llvm.load volatile %p : !llvm.ptr -> i32
  return
}"""


@pytest.mark.parametrize("name", ["tosa", "ordering", "loom"])
def test_a_pass_names_its_evidence_and_its_output(name, open_session, programs, stand_in):
    compiler = registry.load(name).default_compiler or stand_in()
    session, sample = open_session(name, compiler), programs(name, 16)
    judgements = session.judge(sample)
    assert all(j.verdict == "pass" and j.evidence for j in judgements)
    refusals = [j for j in judgements if not j.compared]
    assert all(j.output for j in judgements if j.compared)
    assert all(re.search("isolat|level", j.refusal) and j.refusal in j.detail for j in refusals)
    outputs = [j.output for j in judgements]
    assert len(set(outputs)) > 3
    assert [j.output for j in session.judge(sample[::-1])] == outputs[::-1]


@pytest.mark.parametrize("name", ["tosa", "ordering", "loom"])
def test_a_program_with_no_effect_is_no_pass(name, open_session, check_text, stand_in):
    text = {
        "tosa": "func.func @f(%a: tensor<i32>) {\n  return\n}",
        "ordering": LOAD.replace("volatile ", ""),
        "loom": "dataflow.graph private @g(%s: none) -> () {\n dataflow.graph.return %s : none\n}",
    }[name]
    compiler = registry.load(name).default_compiler or stand_in()
    (judgement,) = check_text(open_session(name, compiler), text)
    assert (judgement.verdict, judgement.symptom) == ("unsupported", "nothing to compare")


@pytest.mark.parametrize("name", ["tosa", "ordering"])
def test_a_tool_that_copies_its_input_passes_nothing(name, open_session, script, programs):
    session = open_session(name, script(LAST + 'cat "$last"'))
    verdicts = {j.verdict for j in session.judge(programs(name, 6))}
    assert "unsupported" in verdicts and "pass" not in verdicts


def test_a_refusal_that_the_twin_gets_too_is_no_pass(open_session, script, programs):
    refuse = "grep -qs tosa.yield \"$last\" && { echo 'error: not isolated' >&2; exit 1; }"
    session = open_session("tosa", script(f'{LAST}{refuse}\nexec {locate(TOSA_TOOLS)} "$@"'))
    captures = [program for program in programs("tosa", 12) if tosa.captures(program)]
    assert {j.verdict for j in session.judge(captures)} == {"unsupported"}


@pytest.mark.parametrize(
    ("fault", "said"),
    [
        ("kill -XFSZ $$", "limit on file size"),
        ("exec /absent/mlir-opt", "not found"),
        ("{ echo 'error while loading shared libraries: libz.so' >&2; exit 127; }", "libz.so"),
        ("{ echo 'LLVM ERROR: IO failure: No space left on device' >&2; exit 1; }", "No space"),
    ],
)
def test_a_fault_of_the_machine_is_no_bug(fault, said, open_session, script, check_text):
    session = open_session(
        "ordering", script(f'{ON_LOADS}{fault}\nexec {locate(NEWEST_MLIR)} "$@"')
    )
    with pytest.raises(SetupError, match=said):
        check_text(session, LOAD)


@pytest.mark.parametrize(("when", "verdict"), [('mkdir "$0.once" &&', "pass"), ("", "crash")])
def test_a_kill_is_a_crash_only_if_it_recurs(when, verdict, open_session, script, programs):
    compiler = script(f'{ON_LOADS}{when} kill -KILL $$\nexec {locate(NEWEST_MLIR)} "$@"')
    program = registry.load("ordering").loads(LOAD)
    assert open_session("ordering", compiler).judge([program])[0].verdict == verdict


def test_what_cannot_be_lowered_to_llvm_is_no_wrong_rejection(open_session, check_text):
    text = "func.func @f(%m: memref<i32>) -> i32 {\n %0 = memref.load %m[] : memref<i32>\n"
    session = open_session("ordering", NEWEST_MLIR, passes=("llvm:default<O2>",))
    assert check_text(session, text + " return %0 : i32\n}")[0].verdict == "unsupported"


def test_a_build_is_known_by_its_content_behind_a_wrapper_too(script):
    inner = script("echo one")
    outer = script(f'exec {inner} "$@"')

    def build():
        with closing(registry.load("ordering").open(Setup(str(outer)))) as session:
            return session.build

    before = build()
    inner.touch()
    assert build() == before
    inner.write_text("#!/bin/sh\necho two\n")
    assert build() != before


def test_a_path_of_too_many_accesses_is_not_judged(open_session, check_text):
    text = "func.func @f() {\n" + "llvm.fence acquire\n" * 601 + "return\n}"
    (judgement,) = check_text(open_session("ordering", NEWEST_MLIR), text)
    assert (judgement.verdict, "600 accesses" in judgement.detail) == ("unsupported", True)


SPLAT = """!big = tensor<4096x4096xi32>
func.func @main() -> !big {
  %0 = "tosa.const"() <{values = dense<1> : !big}> : () -> !big
  return %0 : !big
}"""


@pytest.mark.parametrize(
    ("text", "said"),
    [
        (SPLAT, "500,000 elements"),
        ("func.func @f(%c: i1) {\n" + "scf.if %c {\n" * 90 + "}\n" * 90 + "return\n}", "40 deep"),
        ("func.func @f() attributes {a = " + "[" * 9000 + "]" * 9000 + "} {\nreturn\n}", "deeply"),
        (f"func.func @f({', '.join(f'%{k}: i1' for k in range(257))}) {{\nreturn\n}}", "256"),
    ],
    ids=["splat", "regions", "attribute", "arguments"],
)
def test_input_past_a_limit_never_reaches_the_compiler(text, said, script, check_text):
    with closing(registry.load("tosa").open(Setup(str(script("kill -ABRT $$"))))) as session:
        (judgement,) = check_text(session, text)
    assert judgement.verdict == "unsupported"
    assert said in judgement.detail
