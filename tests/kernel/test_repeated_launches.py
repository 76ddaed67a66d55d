"""The reference is spared most repeats of a large call, and no fault is."""

from dataclasses import replace

import numpy as np
import pytest

from ttfuzz.harness.compilers.launches import ScriptLaunch
from ttfuzz.harness.targets.kernel import repeated_launches
from ttfuzz.oracles.verdict import REPEATED

DOUBLE = "with src.wait() as a, dst.reserve() as o:\n    o.store(a + a)"


@pytest.fixture
def launch(session, script, tmp_path):
    (path := tmp_path / "double.py").write_text(script(DOUBLE).replace("bfloat16", "float32"))
    (captured,) = session.compiler.capture(path).calls
    launches, code = repeated_launches.Launches(session.simulator), captured.compilations[0]

    def run(value, out=0, edit=("", ""), chip=None):
        tensors = [np.full((16, 32, 32), each, np.float32) for each in (value, out)]
        threads = tuple(replace(each, cpp=each.cpp.replace(*edit)) for each in code.threads)
        given = ScriptLaunch(captured.call, replace(code, threads=threads), tensors)
        return launches.judge(given, session.header_check, chip), tensors[1][0, 0, 0]

    return run


def test_a_costly_call_is_compared_ever_less_often_and_always_run(launch, monkeypatch):
    monkeypatch.setattr(repeated_launches, "SECONDS_A_CALL", 0)
    outcomes, results = zip(*map(launch, range(1, 10)), strict=True)
    assert results == tuple(range(2, 20, 2))
    assert [n for n, each in enumerate(outcomes, 1) if each.judgement.compared] == [1, 2, 4, 8]
    assert outcomes[2].judgement.symptom == REPEATED
    wrong = (launch(value, edit=("add_tiles", "sub_tiles"))[0] for value in range(1, 5))
    assert [each.judgement.verdict for each in wrong] == ["wrong-value"] * 4


def test_each_chip_of_a_mesh_has_its_own_turns(launch, monkeypatch):
    monkeypatch.setattr(repeated_launches, "SECONDS_A_CALL", 0)
    rounds = [[launch(value, chip=chip)[0] for chip in range(4)] for value in range(1, 5)]
    compared = [{each.judgement.compared for each in outcomes} for outcomes in rounds]
    assert compared == [{True}, {True}, {False}, {True}]


def test_a_cheap_call_is_always_compared(launch):
    assert all(launch(value)[0].judgement.compared for value in range(1, 10))


def test_a_launch_that_changed_nothing_is_not_run_again_on_the_same_bits(launch):
    _, second, third = (launch(3, out=6)[0] for _ in range(3))
    assert third is second
    assert launch(3, out=5)[1] == 6
