import re

from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.compilers.dumps import PassDumps
from ttfuzz.harness.targets.kernel.explaining.locate import Location, locate
from ttfuzz.harness.targets.kernel.explaining.passes import first_bad_pass, pass_name
from ttfuzz.harness.targets.kernel.explaining.regression import checks_hold
from ttfuzz.harness.toolchains.toolchain import resolve
from ttfuzz.oracles.verdict import Judgement, Verdict

USED_AFTER_POP = """
with dst.reserve() as o:
    a = src.wait()
    value = ttl.math.neg(a)
    a.pop()
    o.store(value)
"""
TWO_HELD = """
a = src.wait()
b = src.wait()
with dst.reserve() as o:
    o.store(ttl.math.abs(a) - ttl.math.abs(b))
"""
POPPED_TWICE = "a = src.wait()\nwith dst.reserve() as o:\n    o.store(a)\na.pop()\na.pop()"
POPPED_IN_BOTH = """
x, y = ttl.node(dims=2)
a = src.wait()
with dst.reserve() as o:
    o.store(a)
if x == 0:
    a.pop()
else:
    a.pop()
"""
WRONG = Judgement(Verdict.WRONG_VALUE)


def passes_on(compiler, test):
    result = compiler.run_passes(test, re.search(r"--pass-pipeline='(.*?)'", test)[1])
    return isinstance(result, str) and checks_hold(test, result)


def test_a_test_from_a_faulty_release_fails_there_and_passes_on_a_mended_one(published, script):
    with Compiler(resolve("1.0.4", print)) as old:
        location = locate(old, script(TWO_HELD, tiles=2), WRONG)
        assert (location.first_bad_pass, location.suffix) == ("ttl-insert-cb-sync", ".mlir")
        assert not passes_on(old, location.regression_test)
    assert passes_on(published, location.regression_test)


def test_a_read_that_is_moved_past_its_pop_is_pinned_on_the_pass_that_moved_it(published, script):
    location = locate(published, script(USED_AFTER_POP), WRONG)
    assert location.first_bad_pass == "convert-ttl-to-compute"
    assert "CHECK-NOT: ttl.cb_pop" in location.regression_test


def test_a_planted_release_is_pinned_on_its_pass(published, script):
    right = published.pass_dumps(script(POPPED_IN_BOTH, grid="(2, 1)"))
    extra = published.pass_dumps(script(POPPED_TWICE, grid="(2, 1)"))
    assert first_bad_pass(right) is None
    bad = first_bad_pass(PassDumps(right.passes, right.dumps[:5] + extra.dumps[5:], right.grid))
    assert (bad.position, bad.misuse.rule) == (4, "extra-release")


def test_a_dropped_release_is_pinned_on_its_pass(published, script):
    right = published.pass_dumps(script(TWO_HELD, tiles=2))
    bad = first_bad_pass(PassDumps(right.passes, right.dumps[:7] + right.dumps[:1], right.grid))
    assert pass_name(right.passes[bad.position]) == "convert-ttl-to-compute"


def test_an_abort_gets_a_test_of_the_pass_that_died(published, script, aborting_body):
    location = locate(published, script(aborting_body), Judgement(Verdict.CRASH))
    assert location.first_bad_pass == "convert-ttl-to-compute"
    assert not passes_on(published, location.regression_test)


def test_an_accepted_illegal_program_gets_an_expected_error(published, script):
    location = locate(published, script(POPPED_TWICE), Judgement(Verdict.WRONG_ACCEPT))
    assert location.first_bad_pass == ""
    assert re.search(
        r"cb_pop.*\n *// expected-error @below.*\n *ttl.cb_pop", location.regression_test
    )


def test_ir_from_late_in_the_pipeline_can_be_run_again(published, script):
    dumps = published.pass_dumps(script(TWO_HELD, tiles=2))
    assert "tensor.extract" in dumps.dumps[12].text
    assert published.run_passes(dumps.dumps[12].text, dumps.passes[12]) == dumps.dumps[13].text


def test_a_pass_is_not_located(published, script):
    assert locate(published, script(), Judgement(Verdict.PASS)) == Location()
