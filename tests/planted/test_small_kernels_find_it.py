"""The small kernels hold a bug that is in no wheel: an extra pop for a block that is waited under
an `if`, and popped in both arms of a further `if`."""

from contextlib import closing

from ttfuzz.generators.kernel.fixed.arrangements import Step, arrangements
from ttfuzz.generators.kernel.fixed.small import kernel_of
from ttfuzz.harness.toolchains.toolchain import resolve
from ttfuzz.oracles.verdict import Verdict


def test_the_extra_pop_lies_at_size_six(tmp_path):
    from common import open_session
    from faults.planting import faulty_compiler

    pop = (Step("release"),)
    steps = (Step("if", 0, (Step("acquire"), Step("use"), Step("if", 0, pop, pop))),)
    assert steps in iter(arrangements("wait", 6))
    kernel = kernel_of(steps, "compute", "wait")
    fault = "extra-pop-for-guarded-block"
    compiler = faulty_compiler(resolve("1.1.6", print).python, fault, tmp_path)
    with closing(open_session("1.1.6")) as real, closing(open_session(str(compiler))) as faulty:
        assert real.judge([kernel])[0].verdict is Verdict.PASS
        assert faulty.judge([kernel])[0].verdict.is_miscompile
