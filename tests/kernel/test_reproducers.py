import codecs
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest
import torch

from ttfuzz.generators.choices import SeededChoices
from ttfuzz.generators.steering import Steering
from ttfuzz.harness.engine.commands.check_files import worst_in
from ttfuzz.harness.targets.kernel.proving import scripts
from ttfuzz.harness.targets.kernel.proving.expectation import Recipe, expectation
from ttfuzz.harness.targets.kernel.proving.tolerance import Tolerance, tolerance
from ttfuzz.harness.targets.kernel.proving.trial import trial
from ttfuzz.harness.targets.kernel.target import KernelTarget
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.language.errors import TooLarge
from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.text.printer import script as stored_form

TARGET = KernelTarget()
HELD = "a = src.wait()\nb = src.wait()\nwith dst.reserve() as o:\n    o.store({})"
ONE = "with src.wait() as a, dst.reserve() as o:\n    o.store({})"


@pytest.fixture(scope="module")
def held(kernel, session):
    wrong, twin = (kernel(HELD.format(value), reads=2) for value in ("a - b", "b"))
    return wrong, session.write_up(wrong, session.judge([wrong])[0], [twin])


def known(bugs, name):
    return TARGET.loads(next(bug.source for bug in bugs if bug.entry.id == name))


def test_a_reproducer_states_its_result_in_torch_and_needs_nothing_of_ours(held):
    _, written = held
    assert "expected[0:32, 0:32] = inp[0:32, 0:32] - inp[0:32, 32:64]\n" in written.source
    assert "assert_close(result, expected, rtol=0, atol=0)" in written.source
    assert "ttfuzz" not in written.source.partition("\n")[2]
    assert written.explanation.proof.startswith("Its assertion fails")


def test_under_run_the_reproducer_and_its_test_fail_and_the_twin_passes(held, tmp_path):
    _, written = held
    (tmp_path / "reproducer.py").write_text(written.source)
    (tmp_path / "twin.py").write_text(written.twin_source)
    (tmp_path / "test_regression.py").write_text(written.explanation.regression_test)
    (tmp_path / "test_scripts.py").write_text(
        "import runpy\n"
        "def test_twin(): runpy.run_path('twin.py')\n"
        "def test_reproducer(): runpy.run_path('reproducer.py')\n"
    )
    # With faults only warned of, it is each script's own assertion that fails.
    command = [sys.executable, "-m", "ttfuzz", "run", "--faults", "warn", "-m", "pytest", "-rA"]
    printed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True).stdout
    assert "PASSED test_scripts.py::test_twin" in printed
    assert "2 failed, 1 passed" in printed
    assert printed.count("E       AssertionError: Tensor-likes are not equal") == 2


def test_with_no_device_it_compiles_and_prints_the_faulty_code(held, session, tmp_path):
    if os.environ.get("TT_METAL_SIMULATOR") or Path("/dev/tenstorrent").exists():
        pytest.skip("there is a device")
    (path := tmp_path / "reproducer.py").write_text(held[1].source)
    command = [session.compiler.toolchain.python, path]
    printed = subprocess.check_output(command, cwd=tmp_path, text=True, stderr=subprocess.DEVNULL)
    assert "No device" in printed
    assert "sub_tiles(" in printed
    assert "The result is right" not in printed


def test_it_is_loaded_and_checked_as_an_editor_on_windows_saves_it(held, session, tmp_path):
    wrong, written = held
    saved = codecs.BOM_UTF8 + written.source.replace("\n", "\r\n").encode()
    (path := tmp_path / "reproducer.py").write_bytes(saved)
    assert TARGET.loads(saved.decode()) == wrong
    _, judgement = worst_in(session, path)
    assert [part.verdict for part in judgement.parts] == [Verdict.WRONG_VALUE]


@pytest.mark.parametrize(
    ("name", "claim"),
    [
        ("copy-waited-in-region", "Values may not show this fault"),
        ("negative-step", "Expect it to hang"),
    ],
)
def test_a_report_does_not_claim_an_assertion_that_was_not_seen_to_fail(bugs, session, name, claim):
    wrong = known(bugs, name)
    assert session.explain(wrong, session.judge([wrong])[0]).proof.startswith(claim)


def test_an_illegal_kernel_fails_its_script_only_if_it_compiles(bugs, session, tmp_path):
    path = tmp_path / "reproducer.py"
    for name, verdict in (("double-release", "wrong-accept"), ("two-threads", "pass")):
        illegal = known(bugs, f"accepts-{name}")
        path.write_text(source := TARGET.reproducer(illegal))
        assert TARGET.loads(source) == illegal
        assert [part.verdict for part in worst_in(session, path)[1].parts] == [verdict]
        command = [session.compiler.toolchain.python, path]
        ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
        assert ("AssertionError: compiled, although" in ended.stderr) == (verdict != "pass")
        assert (ended.returncode == 0) == (verdict == "pass")

    path.write_text(source.replace("ttnn.from_torch(", "ttnn.renamed(", 1))
    ended = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert "renamed" in ended.stderr
    assert ended.returncode


@pytest.mark.parametrize(
    "value", ["ttl.math.log(a)", "ttl.math.tan(a * a)", "ttl.math.reduce_sum(a, dims=[1])"]
)
def test_a_right_result_that_is_inexact_or_partly_undefined_passes(kernel, session, value):
    right = kernel(ONE.format(value))
    assert trial(session.compiler, session.simulator, right, Recipe()).passes


def test_torch_gives_the_result_of_generated_kernels_and_their_scripts_read_back():
    stated = 0
    for index in range(40):
        generated = TARGET.generate(SeededChoices(18, index), Steering())
        assert TARGET.loads(TARGET.reproducer(generated)) == generated
        if not meaning(generated).violation:
            # It raises Unsupported if torch's result is not the reference's.
            with suppress(TooLarge):
                stated += bool(expectation(generated, Recipe()).assertions)
    assert stated >= 32


def test_a_tensor_may_have_a_name_that_the_script_uses(script, session):
    named = TARGET.loads(
        script(ONE.format("a")).replace("inp", "device").replace("out", "expected")
    )
    assert trial(session.compiler, session.simulator, named, Recipe()).passes


def test_a_line_of_the_stored_form_is_found_in_the_reproducer(held):
    wrong, written = held
    line = stored_form(wrong).splitlines().index("            o.store(a - b)") + 1
    moved = scripts.line_in(written.source, wrong, line)
    assert written.source.splitlines()[moved - 1].strip() == "o.store(a - b)"


def test_a_tolerance_admits_the_bounds_and_is_not_widened_by_a_few_elements():
    expected = torch.linspace(1, 9, 1000)
    distance = expected * 0.015
    assert tolerance(expected, distance * 0) == Tolerance()
    for outliers in ([], [50, 900, torch.inf]):
        distance[: len(outliers)] = torch.tensor(outliers)
        found = tolerance(expected, distance)
        allowed = found.atol + found.rtol * expected
        assert (distance > allowed).sum() == found.excused == len(outliers)
        assert allowed.max() < 0.2


def test_a_kernel_whose_result_is_thrown_away_does_not_show_its_work(kernel):
    assert TARGET.shows_its_work(kernel(ONE.format("a")))
    assert not TARGET.shows_its_work(kernel(ONE.format("a"), writer="with dst.wait() as b: pass"))
