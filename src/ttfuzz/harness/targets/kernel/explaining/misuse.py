"""The operation of an illegal kernel's IR at which a diagnostic is due."""

import numpy as np

from ttfuzz.harness.compilers.dumps import Operation, PassDumps
from ttfuzz.harness.targets.kernel.explaining.ir import interpreter
from ttfuzz.harness.targets.kernel.explaining.ir.rules import BrokenError, Rules, UnsureError
from ttfuzz.harness.targets.kernel.explaining.ir.transfers import Tensor
from ttfuzz.reference.kernel.numerics import inputs
from ttfuzz.reference.kernel.numerics.expectation import ExpectedTensor

_SIDES = {"ttl.cb_wait": "out", "ttl.cb_pop": "out", "ttl.cb_reserve": "in", "ttl.cb_push": "in"}


def illegal_operation(dumps: PassDumps) -> Operation | None:
    """In the front end's IR: a misuse in one thread, or a second thread on one side of a buffer."""
    owners: dict[tuple[str, str], Operation] = {}
    for thread in dumps.dumps[0].threads:
        indices = {op.results: op.attributes.get("cb_index", "") for op in thread.walk()}
        for op in thread.walk():
            side = _SIDES.get(op.name)
            if side and owners.setdefault((indices[op.operands[:1]], side), thread) is not thread:
                return op
    return next((flaw.operations[0] for flaw in _flaws(dumps) if "release" in flaw.kind), None)


def _flaws(dumps: PassDumps) -> list[BrokenError]:
    """The program has no meaning to compare with, so it is run on any inputs."""
    tensors, nowhere = [], np.zeros(0, np.int64)
    for position, form in enumerate(dumps.launch.tensors if dumps.launch else ()):
        shape = (form.tiles,)
        before = inputs.pattern(position, shape, form.dtype, form.page_shape)
        expected = ExpectedTensor("", shape, before, nowhere, before[:0], None, form.dtype)
        tensors.append(Tensor(expected))
    try:
        interpreter.run(dumps.dumps[0], Rules.after(()), dumps.grid, tensors)
    except BrokenError as broken:
        return [broken]
    except UnsureError:
        return []
    return [tile.flaw for each in tensors for tile in each.written.values() if tile.flaw]
