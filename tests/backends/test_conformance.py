"""What every backend must do. The device's turn needs a chip or ttsim, and is skipped without."""

from contextlib import closing

import numpy as np
import pytest

from ttfuzz.generators.kernel.fixed.specimens import storing
from ttfuzz.generators.kernel.syntax import op
from ttfuzz.harness.backend import Launch, Setup
from ttfuzz.harness.compilers.compiler import Compiler
from ttfuzz.harness.device.backend import Device
from ttfuzz.harness.errors import SetupError
from ttfuzz.harness.simulator.simulator import Simulator
from ttfuzz.harness.toolchains.toolchain import DEFAULT_RELEASE, resolve
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.text.printer import script

BACKENDS = {
    "simulator": lambda _: Simulator(),
    "device": lambda release: Device(release, Setup(release.spec, "device", device_timeout=40)),
}
INPUT = np.arange(3 * 1024, dtype=np.float32).reshape(3, 32, 32) % 61
BLANK = np.full((2, 32, 32), -1, dtype=np.float32)


@pytest.fixture(scope="module")
def release():
    return resolve(DEFAULT_RELEASE, print)


@pytest.fixture(scope="module", params=BACKENDS)
def backend(request, release):
    try:
        opened = BACKENDS[request.param](release)
    except SetupError as missing:
        if request.param == "simulator":
            raise
        pytest.skip(str(missing))
    with closing(opened):
        yield opened


@pytest.fixture(scope="module")
def launch(release):
    def make(operator, **changes):
        source = script(storing(op(operator, "a", "b"), **changes))
        return Launch(compiler.compile(source), [INPUT.copy(), BLANK.copy()], source)

    with Compiler(release) as compiler:
        yield make


def test_each_launch_gets_its_own_observation_in_order(backend, launch):
    added, subtracted = backend.run([launch("+"), launch("-")])
    assert (added.fault, subtracted.fault) == (None, None)
    assert np.array_equal(added.tensors[1][0], INPUT[0] + INPUT[1])
    assert np.array_equal(subtracted.tensors[1][0], INPUT[0] - INPUT[1])
    assert backend.run([]) == []


def test_what_a_kernel_does_not_write_stays_and_so_do_the_arrays_given(backend, launch):
    (seen,) = backend.run([given := launch("+")])
    assert np.array_equal(seen.tensors[0], INPUT)
    assert np.array_equal(seen.tensors[1][1], BLANK[1])
    assert np.array_equal(given.tensors[1], BLANK)


def test_a_hang_is_a_fault_that_costs_only_its_own_launch(backend, launch):
    one_wait_more = (m.Release("a", "pop"), m.Acquire("c", "left", "wait"))
    hung, added = backend.run([launch("+", after_store=one_wait_more), launch("+")])
    assert (hung.fault.kind, hung.tensors) == ("hang", ())
    assert np.array_equal(added.tensors[1][0], INPUT[0] + INPUT[1])
