import json
from dataclasses import replace

import pytest
from click.testing import CliRunner

from ttfuzz.harness.cli import main
from ttfuzz.harness.records import coverage

UNARY = "with src.wait() as x, dst.reserve() as o:\n    o.store(ttl.math.{}(x))"
LOWERING = "LowerUnaryToCompute<{}Op>::matchAndRewrite"


@pytest.fixture(scope="module")
def negate(kernel):
    return kernel(UNARY.format("neg"))


@pytest.fixture(scope="module")
def absolute(kernel):
    return kernel(UNARY.format("abs"))


@pytest.fixture(scope="module")
def reached(session, negate, absolute):
    # The first kernel of a process also fills the front end's caches.
    return session.reach([negate, negate, absolute])[1:]


def names(site_map, sites):
    return {site_map.function(site).name for site in sites}


def test_a_kernel_reaches_its_own_lowering_and_the_front_end(session, reached):
    site_map = session.site_map()
    assert not site_map.gaps
    by_negate, by_absolute = (names(site_map, sites) for sites in reached)
    assert LOWERING.format("Neg") in by_negate - by_absolute
    assert LOWERING.format("Abs") in by_absolute - by_negate
    assert {"TTLAssignDSTPass::runOnOperation", "TTLGenericCompiler.visit_With"} <= by_negate


def test_a_kernel_reaches_its_own_conversion_to_emitc_and_the_printer(session, reached):
    by_negate, by_absolute = (names(session.site_map(), sites) for sites in reached)
    assert "TTKernelToEmitCOpaqueRewriter<AbsTileOp>::matchAndRewrite" in by_absolute - by_negate
    assert {"ensureCBDeclaration", "translateKernelFuncToCpp"} <= by_negate


def test_a_watched_site_is_reported_every_time_and_changes_no_result(
    session, reached, negate, absolute
):
    watched = session.site_map().steady
    plain = session.judge([negate, absolute, negate])
    session.watch(watched)
    try:
        judged = session.judge([negate, absolute, negate])
    finally:
        session.watch(())
    assert judged == plain
    assert [each.reached for each in judged] == [watched & reached[i] for i in (0, 1, 0)]
    assert not session.judge([negate])[0].reached


@pytest.fixture
def traced(session):
    def compile_script(source):
        (output,) = session.outputs([source])
        return output.text, names(session.site_map(), output.reached)

    session.watch(session.site_map().sites)
    yield compile_script
    session.watch(())


def test_what_was_reached_outlives_an_abort(traced, script):
    text, found = traced(script(UNARY.format("abs")) + "os.abort()\n")
    assert "SIGABRT" in text
    assert LOWERING.format("Abs") in found


def test_llvm_cannot_take_the_breakpoints_signal(traced, script):
    claim = "import ctypes; ctypes.CDLL('libTTLangPythonCAPI.so').LLVMEnablePrettyStackTrace()\n"
    text, found = traced(claim + script(UNARY.format("neg")))
    assert "negative_tile" in text
    assert LOWERING.format("Neg") in found


def test_a_trap_of_the_compilers_own_still_ends_it(traced):
    assert "SIGTRAP" in traced("import signal; signal.raise_signal(signal.SIGTRAP)")[0]


@pytest.fixture
def command(session, reached, tmp_path):
    for name, sites in zip("ab", reached, strict=True):
        coverage.save(tmp_path / name, coverage.of(session.site_map(), sites, "1.1.6", "build"))

    def run(*words):
        paths = [str(tmp_path / word) if len(word) == 1 else word for word in words]
        return CliRunner().invoke(main, ["coverage", *paths])

    return run


def test_two_runs_side_by_side(command, reached):
    found = json.loads(command("a", "--against", "b", "--json").output)
    assert sum(total["missed"] for total in found["totals"]) == len(reached[1] - reached[0])
    assert sum(total["only_here"] for total in found["totals"]) == len(reached[0] - reached[1])
    text = command("a", "--against", "b", "--function", "Op>::matchAndRewrite").output
    assert LOWERING.format("Abs") in text
    assert LOWERING.format("Neg") not in text
    assert "libTTLangPythonCAPI.so+0x" in text
    assert "No site was missed" in command("a", "--against", "a", "--function", "Abs").output


def test_runs_add_up(command, reached):
    found = json.loads(command("a", "b", "--json").output)
    assert sum(total["reached"] for total in found["totals"]) == len(reached[0] | reached[1])
    missed = [row["missed"] for row in found["functions"]]
    assert missed == sorted(missed, reverse=True)


def test_other_builds_are_compared_where_they_are_alike(command, session, reached, tmp_path):
    first, *rest = session.site_map().functions.values()
    functions = {each.key: each for each in (replace(first, offsets=(999,)), *rest)}
    other = replace(session.site_map(), functions=functions)
    coverage.save(tmp_path / "c", coverage.of(other, reached[0], "next", "other"))
    assert "Left out: 1 function" in command("a", "--against", "c").output
    result = command("a", "c")
    assert (result.exit_code, "cannot be added up" in result.output) == (2, True)


def test_a_run_with_no_coverage_is_told_how_to_get_it(command, tmp_path):
    (tmp_path / "d").mkdir()
    assert "Make that run with --coverage" in command("d").output
    (tmp_path / "d/coverage.json").write_text('{"version": 2}')
    result = command("d")
    assert (result.exit_code, "version" in result.output) == (2, True)
