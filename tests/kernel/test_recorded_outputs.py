"""Our simulator against the outputs that ttsim v1.9.3 gave for some of our own kernels.

`benchmarks/device_agreement.py --record` makes such pairs of files.
"""

from pathlib import Path

import numpy as np
import pytest

from ttfuzz.reference.kernel.meaning import meaning
from ttfuzz.reference.kernel.numerics import inputs
from ttfuzz.reference.kernel.text.reader import from_script

RECORDED = sorted((Path(__file__).parent / "cases" / "ttsim").glob("*.py"))


@pytest.mark.parametrize("path", RECORDED, ids=lambda path: path.stem)
def test_the_simulator_gives_what_ttsim_gave(session, path, monkeypatch):
    recorded = list(np.load(path.with_suffix(".npz")).values())
    kernel, pattern = from_script(path.read_text()), inputs.pattern
    # What a kernel only reads is in the recording as ttsim was given it.
    unwritten = {s.position for s in meaning(kernel).run.tensors.values() if not s.written}
    monkeypatch.setattr(
        inputs, "pattern", lambda at, *rest: recorded[at] if at in unwritten else pattern(at, *rest)
    )
    job = session.prepare(kernel)
    (simulated,) = session.simulator.run([(job.compiled, job.inputs)])
    assert job.compare(recorded).difference == ""
    assert job.compare(simulated.tensors).difference == ""
    for expected, ours, theirs in zip(job.tensors, simulated.tensors, recorded, strict=True):
        exact = np.ones(ours.shape, dtype=bool)
        if expected.bound is not None:
            exact[expected.written] = expected.bound == 0
        assert np.array_equal(ours[exact], theirs[exact])
