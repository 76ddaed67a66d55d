"""A compiler that has moved to the calls of ttnn 0.81, rightly and with one step lost."""

import json

import pytest
from click.testing import CliRunner

from ttfuzz.generators.kernel.fixed.specimens import specimens, storing
from ttfuzz.harness.cli import main
from ttfuzz.harness.compilers.operations import lowered_to
from ttfuzz.harness.target import Setup
from ttfuzz.harness.targets.kernel.lacking_calls import lacking_calls
from ttfuzz.harness.targets.kernel.session import KernelSession
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.oracles.verdict import Verdict
from ttfuzz.reference.kernel.language import model as m

SUM = storing(m.Op("+", (m.Name("a"), m.Name("b"))))
COPY, TRANSPOSE = specimens()["store"], specimens()["op:transpose"]
BLOCK = storing(shape=(1, 2))
SHOWN_BY = {
    "add-init-dropped": SUM,
    "sub-init-for-add": SUM,
    "startup-dropped": SUM,
    "copy-init-dropped": COPY,
    "copy-init-given-a-second-buffer": COPY,
    "transpose-init-dropped": TRANSPOSE,
    "startup-after-transpose-init": TRANSPOSE,
    "pack-block-one-short": BLOCK,
    "pack-block-one-long": BLOCK,
}


@pytest.fixture(scope="module")
def moved(imitate):
    return imitate("_newer_calls", release=f"{DEFAULT_RELEASE}+ttnn0.81.1")


@pytest.fixture(scope="module")
def session(moved):
    spec = str(moved.python)
    session = KernelSession(resolve(spec, print), Setup(spec))
    yield session
    session.close()


@pytest.fixture
def imitation(moved):
    yield moved
    moved.go_wrong(None)


def test_it_passes_the_gate(gate):
    run = gate(12, 0)
    assert run["compiler_version"] == "tt-lang 1.1.6+ttnn0.81.1"
    assert run["compared"] >= 9
    # The release refuses some kernels of its own accord, whatever its calls are named.
    assert run["unjudged_causes"].keys() <= {"a refusal that was not shown to be due"}


@pytest.mark.parametrize("variant", SHOWN_BY)
def test_a_lost_step_is_caught(session, imitation, variant):
    (right,) = session.judge([SHOWN_BY[variant]])
    assert (right.verdict, right.compared) == (Verdict.PASS, True)
    imitation.go_wrong(variant)
    assert session.judge([SHOWN_BY[variant]])[0].verdict.is_miscompile


def test_the_doctor_lists_a_call_that_the_simulator_lacks(imitation):
    imitation.go_wrong("call-of-no-ttnn")
    result = CliRunner().invoke(main, ["doctor", "--json", "--compiler", str(imitation.python)])
    *_, calls = map(json.loads, result.stdout.splitlines())
    assert (calls["name"], calls["ok"]) == ("calls", False)
    assert "lacks 1 call: hyperbolic_tile;" in calls["detail"]


def test_an_operation_counts_once_a_pass_makes_it(session):
    made, are_sifted = lowered_to(session.compiler.inventory)
    unused = {"erf_tile", "experimental.tilize_block"}
    assert are_sifted
    assert made >= {"tanh_tile", "copy_dest_values", "noc_inline_dw_write"}
    assert made.isdisjoint(unused)
    assert lacking_calls(session, made | unused) == (["erf_tile"], ["experimental.tilize_block"])
