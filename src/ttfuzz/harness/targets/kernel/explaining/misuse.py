"""A release at the wrong place, in the terms that a test on IR needs to pin it down."""

from dataclasses import dataclass

import numpy as np

from ttfuzz.harness.compilers.dumps import Dump, Operation, PassDumps
from ttfuzz.harness.targets.kernel.explaining.ir import interpreter
from ttfuzz.harness.targets.kernel.explaining.ir.rules import (
    BrokenError,
    MisuseRule,
    Rules,
    UnsureError,
)
from ttfuzz.harness.targets.kernel.explaining.ir.transfers import Tensor
from ttfuzz.reference.kernel.numerics import inputs
from ttfuzz.reference.kernel.numerics.expectation import ExpectedTensor

_SIDES = {
    "ttl.cb_wait": "consumer",
    "ttl.cb_pop": "consumer",
    "ttl.cb_reserve": "producer",
    "ttl.cb_push": "producer",
}


@dataclass(frozen=True)
class Misuse:
    rule: MisuseRule
    thread: Operation
    # The operation that made the buffer's handle, and the release at fault.
    buffer: Operation
    release: Operation
    # For an early release: the block's acquire, and the use that comes too late.
    acquire: Operation | None = None
    use: Operation | None = None


def misuse_in(dump: Dump, rule: MisuseRule, operations: tuple[Operation, ...]) -> Misuse | None:
    match rule, operations:
        case "extra-release", [release, *_]:
            use = acquire = None
        case "early-release", [use, release, acquire]:
            pass
        case _:
            return None
    thread = next(thread for thread in dump.threads if release in thread.walk())
    buffer = next(op for op in thread.walk() if op.results == release.operands[:1])
    return Misuse(rule, thread, buffer, release, acquire, use)


def illegal_operation(dumps: PassDumps) -> Operation | None:
    """In the front end's IR: a misuse in one thread, or a second thread on one side of a buffer."""
    owners: dict[tuple[str, str], Operation] = {}
    for thread in dumps.dumps[0].threads:
        indices = {op.results: op.attributes.get("cb_index", "") for op in thread.walk()}
        for op in thread.walk():
            side = _SIDES.get(op.name)
            if side and owners.setdefault((indices[op.operands[:1]], side), thread) is not thread:
                return op
    flaws = _flaws(dumps)
    return next((flaw.operations[0] for flaw in flaws if flaw.misuse), None)


def _flaws(dumps: PassDumps) -> list[BrokenError]:
    """The program has no meaning to compare with, so it is run on any inputs."""
    tensors, nowhere = [], np.zeros(0, np.int64)
    for position, form in enumerate(dumps.launch.tensors if dumps.launch else ()):
        shape = (form.tiles,)
        before = inputs.pattern(position, shape, form.dtype, form.page_shape)
        tensors.append(ExpectedTensor("", shape, before, nowhere, before[:0], None, form.dtype))
    try:
        result = interpreter.run(
            dumps.dumps[0], Rules.after(()), dumps.grid, [*map(Tensor, tensors)]
        )
    except BrokenError as broken:
        return [broken]
    except UnsureError:
        return []
    return [tile.flaw for each in result.tensors for tile in each.written.values() if tile.flaw]
