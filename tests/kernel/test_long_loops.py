"""A loop that is merely long is no hang."""

from pathlib import Path

import numpy as np

from ttfuzz.harness.compilers.launches import ScriptLaunch
from ttfuzz.harness.targets.kernel import launches
from ttfuzz.oracles.verdict import Verdict

SHORT = (Path(__file__).parent / "cases/float32_through_a_buffer.py").read_text()
LOOP = """\
    def compute():
        for i in range(100_000_000):
            if i == 99_999_999:
                print("done")
"""


def test_a_source_with_more_work_than_the_budgets_is_not_judged(session, tmp_path):
    (path := tmp_path / "long.py").write_text(SHORT.replace("    def compute():\n", LOOP))
    (captured,) = session.compiler.capture(path).calls
    tensors = list(np.ones((2, 1, 32, 32), np.float32))
    launch = ScriptLaunch(captured.call, captured.compilations[0], tensors)
    judgement = launches.judge(launch, session.simulator).judgement
    assert judgement.verdict is Verdict.UNSUPPORTED
    assert "its loops may end" in judgement.detail
