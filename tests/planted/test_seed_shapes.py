"""Random generation finds a bug that is in no wheel: an extra pop for a block that is waited under
an `if`, and popped in both arms of a further `if`."""

import ast
from contextlib import closing
from itertools import islice

import pytest

from ttfuzz.harness.toolchains.toolchain import resolve
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.text.printer import script

FAULT = "extra-pop-for-guarded-block"
BUDGET = 3000


def has_shape(source):
    from faults.shapes import guarded_waits_popped_in_both_arms

    return any(guarded_waits_popped_in_both_arms(ast.parse(source)))


@pytest.mark.parametrize(
    ("guard", "other_arm", "expected"),
    [("if x:", "b.pop()", True), ("if x:", "c.pop()", False), ("for i in r:", "b.pop()", False)],
)
def test_the_fault_fires_on_that_shape_alone(guard, other_arm, expected):
    source = f"{guard}\n b = a.wait()\n if y:\n  b.pop()\n else:\n  {other_arm}"
    assert has_shape(source) == expected


def test_random_generation_finds_the_extra_pop(tmp_path):
    from common import around_known_bugs, kernels, open_session
    from faults.planting import faulty_compiler

    compiler = faulty_compiler(resolve("1.1.6", print).python, FAULT, tmp_path)
    with closing(open_session("1.1.6")) as real, closing(open_session(str(compiler))) as faulty:
        steering = around_known_bugs(real)
        for seed in range(3):
            for case, kernel in enumerate(islice(kernels(seed, steering), BUDGET), 1):
                # The fault leaves other kernels alone, so compiling them would show nothing.
                if has_shape(script(kernel)):
                    (judgement,) = faulty.judge([kernel])
                    (without,) = real.judge([kernel])
                    assert not without.verdict.is_bug
                    if judgement.verdict.is_miscompile and without.verdict == Verdict.PASS:
                        print(f"seed {seed}: {judgement.verdict} in case {case}")
                        break
            else:
                pytest.fail(f"seed {seed} did not find it in {BUDGET} cases")
