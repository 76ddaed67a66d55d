"""A validator is held to the limits of level 8K: no more, and no less."""

import pytest

from ttfuzz.harness.targets.mlir.tools import NEWEST_MLIR, TOSA_TOOLS, locate
from ttfuzz.harness.targets.mlir.tosa import TosaTarget

TARGET = TosaTarget()
PAST = {"too-deep", "rank-too-high", "list-too-long", "tensor-too-large"}


def function(operation, inputs, result, attributes="", before=""):
    names = [f"%a{k}" for k in range(len(inputs))]
    arguments = ", ".join(f"{n}: tensor<{t}>" for n, t in zip(names, inputs, strict=True))
    types = ", ".join(f"tensor<{t}>" for t in inputs)
    return f"""func.func @f({arguments}) -> tensor<{result}> {{ {before}
      %r = "tosa.{operation}"({", ".join(names)}) {{{attributes}}} : ({types}) -> tensor<{result}>
      return %r : tensor<{result}>
    }}"""


def pooling(kernel, stride):
    window = f"kernel = array<i64: {kernel}, 1>, stride = array<i64: {stride}, 1>"
    attributes = f"{window}, pad = array<i64: 0, 0, 0, 0>"
    return function("max_pool2d", [f"1x{kernel}x1x1xf32"], "1x1x1x1xf32", attributes)


def resizing(scale):
    shapes = {"s": [scale, 1, 1, 1], "z": [0, 0]}
    lines = [
        f'%{name} = "tosa.const_shape"() {{values = dense<{values}> : tensor<{len(values)}xindex>}}'
        f" : () -> !tosa.shape<{len(values)}>"
        for name, values in shapes.items()
    ]
    text = function("resize", ["1x2x1x1xf32"], f"1x{scale + 1}x1x1xf32", "", "\n".join(lines))
    mode = "{mode = #tosa.resize_mode<BILINEAR>}"
    types = "(tensor<1x2x1x1xf32>, !tosa.shape<4>, !tosa.shape<2>, !tosa.shape<2>)"
    return text.replace("(%a0) {} : (tensor<1x2x1x1xf32>)", f"(%a0, %s, %z, %z) {mode} : {types}")


PROGRAMS = {
    "MAX_RANK": lambda k: function("abs", ["1x" * (6 + k) + "i32"], "1x" * (6 + k) + "i32"),
    "MAX_LOG2_SIZE": lambda k: function("abs", [t := f"{2**29 - 1 + k}xi32"], t),
    "MAX_TENSOR_LIST_SIZE": lambda k: function(
        "concat", ["1xf32"] * (64 + k), f"{64 + k}xf32", "axis = 0 : i32"
    ),
    "MAX_KERNEL": lambda k: pooling(8192 + k, 1),
    "MAX_STRIDE": lambda k: pooling(1, 8192 + k),
    "MAX_SCALE": lambda k: resizing(256 + k),
}


@pytest.fixture
def lax(open_session, script):
    """A real validator that checks no limit."""
    arguments = 'for a; do shift; set -- "$@" "$(echo "$a" | sed s/level=8k/level=none/)"; done'
    return open_session("tosa", script(f'{arguments}\nexec {locate(NEWEST_MLIR)} "$@"'))


@pytest.mark.parametrize("compiler", [TOSA_TOOLS, NEWEST_MLIR])
def test_nesting_seven_deep_is_rightly_refused(open_session, cases, compiler):
    ((_, judgement),) = open_session("tosa", compiler).check(
        cases / "tosa_if_nested_seven_deep.mlir"
    )
    assert (judgement.verdict, judgement.symptom) == ("pass", "rightly rejected")
    assert "MAX_NESTING" in judgement.refusal


@pytest.mark.parametrize("limit", PROGRAMS)
def test_each_limit_lies_where_the_validator_has_it(open_session, check_text, limit):
    text = "\n// -----\n".join(map(PROGRAMS[limit], (0, 1)))
    within, past = check_text(open_session("tosa", TOSA_TOOLS), text)
    assert (within.verdict.is_bug, within.refusal) == (False, ""), within.detail
    assert (past.verdict, limit in past.refusal) == ("pass", True), past.detail


def test_every_limit_is_generated_and_a_lax_validator_is_caught(
    open_session, programs, lax, first_failure
):
    past = [p for p in programs("tosa", 300) if TARGET.features(p) & PAST]
    assert {j.verdict for j in open_session("tosa", TOSA_TOOLS).judge(past)} == {"pass"}
    accepted = [
        p for p, j in zip(past, lax.judge(past), strict=True) if j.verdict == "wrong-accept"
    ]
    assert {feature for p in accepted for feature in TARGET.trigger(p)} == PAST
    ranked = [p for p in accepted if "rank-too-high" in TARGET.features(p)]
    program, judgement = first_failure("tosa", lax, ranked[:1], "wrong-accept")
    assert TARGET.size(program) == 1
    assert lax.explain(program, judgement).title.endswith("is past MAX_RANK")


def test_a_validator_that_stops_short_of_a_limit_is_caught(open_session, script, check_text):
    refuse = "grep -qs 1x1x1x1x1x1x \"$last\" && { echo 'error: MAX_RANK' >&2; exit 1; }"
    strict = script(
        f'for last; do :; done\ncase "$*" in *validate*) {refuse};; esac\n'
        f'exec {locate(TOSA_TOOLS)} "$@"'
    )
    (judgement,) = check_text(open_session("tosa", strict), PROGRAMS["MAX_RANK"](0))
    assert judgement.verdict == "wrong-reject"
