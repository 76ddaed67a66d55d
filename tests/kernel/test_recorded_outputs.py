"""Our simulator against the outputs that ttsim v1.9.3 gave for some of our own kernels.

`benchmarks/device_agreement.py --record` makes such pairs of files.
"""

from pathlib import Path

import numpy as np
import pytest

from ttfuzz.oracles.kernel import first_difference
from ttfuzz.reference.kernel.reader import from_script

RECORDED = sorted((Path(__file__).parent / "cases" / "ttsim").glob("*.py"))


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem)
def test_the_simulator_gives_what_ttsim_gave(session, path):
    recorded = list(np.load(path.with_suffix(".npz")).values())
    job = session.prepare(from_script(path.read_text()))
    (simulated,) = session.simulator.run([(job.compiled, job.inputs)])
    assert first_difference(job.tensors, recorded) == ""
    assert first_difference(job.tensors, simulated.tensors) == ""
    for expected, ours, theirs in zip(job.tensors, simulated.tensors, recorded, strict=True):
        exact = np.ones(ours.shape, dtype=bool)
        if expected.bound is not None:
            exact[expected.written] = expected.bound == 0
        assert np.array_equal(ours[exact], theirs[exact])
