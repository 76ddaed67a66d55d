"""Our simulator against what ttsim v1.9.3 gave in the shared-exponent and integer formats.

The arithmetic of every case is exact until the result is packed, so the bits must be the same.
"""

import runpy
from pathlib import Path

import numpy as np
import pytest

FOLDER = Path(__file__).parent / "cases" / "formats"
KERNELS = runpy.run_path(str(FOLDER / "record.py"))
RECORDED = dict(np.load(FOLDER / "recorded.npz"))


@pytest.fixture
def simulate(tt_lang, simulator):
    def run(case):
        dtypes = (case.source, case.source, case.target)
        kernel = tt_lang.of(case.body, (32, 32), dtypes=dtypes, options=case.options)
        tiles = [RECORDED.get(name, RECORDED[f"probe-{case.source}"]) for name in case.inputs]
        tiles.append(np.ones_like(RECORDED[f"probe-{case.target}"]))
        return simulator.run([(kernel, [tile[None].copy() for tile in tiles])])[0]

    return run


def bits(values):
    return values.view(f"u{values.itemsize}")


@pytest.mark.parametrize("case", KERNELS["CASES"], ids=lambda case: case.name)
def test_the_simulator_gives_the_bits_that_ttsim_gave(simulate, case):
    observation = simulate(case)
    assert observation.fault is None
    np.testing.assert_array_equal(bits(observation.tensors[2][0]), bits(RECORDED[case.name]))


@pytest.mark.parametrize("case", KERNELS["REFUSED"], ids=lambda case: case.name)
def test_what_ttsim_refuses_does_not_run_cleanly(simulate, case):
    fault = simulate(case).fault
    assert fault is not None
    assert fault.kind in ("unsupported", "protocol")
