"""Runs a function of the LLVM dialect on memory that other threads may also use."""

import random
from collections.abc import Callable, Iterator, Sequence
from functools import cache
from typing import Any, NamedTuple, TypeAlias

from ttfuzz.reference.mlir import execution, integers
from ttfuzz.reference.mlir.accesses import Access, element_of
from ttfuzz.reference.mlir.ir import Function, Op, Undefined, Unsupported

# Each pointer argument points into the middle of a buffer of this many bytes.
BUFFER = 512


class Event(NamedTuple):
    op: Op
    # As it took effect: a compare-exchange that failed has its failure ordering.
    access: Access
    cells: range
    written: int | None

    @property
    def acquires(self) -> bool:
        return self.access.kind != "store" and self.access.ordering in ACQUIRING

    @property
    def releases(self) -> bool:
        publishes = self.written is not None or self.access.kind == "fence"
        return publishes and self.access.ordering in RELEASING

    @property
    def is_atomic(self) -> bool:
        """Unordered accesses do not count: they may be moved, merged and dropped as plain ones."""
        return self.access.ordering not in ("", "unordered")

    def __str__(self) -> str:
        if not self.cells:
            return str(self.access)
        buffer, offset = divmod(self.cells.start, BUFFER)
        value = "" if self.written is None else f" (writes {self.written})"
        return f"{self.access} at %{buffer}{offset - BUFFER // 2:+}{value}"


ACQUIRING = ("acquire", "acq_rel", "seq_cst")
RELEASING = ("release", "acq_rel", "seq_cst")
Events: TypeAlias = Sequence[Event]


class Inputs(NamedTuple):
    arguments: tuple[int, ...]
    memory: bytes


class Run(NamedTuple):
    events: list[Event]
    results: list[Any]
    memory: bytearray


# Stands for the other threads. Called with the number of events so far, before each and at the end.
Environment: TypeAlias = Callable[[int, bytearray], None]


def inputs_for(function: Function) -> Iterator[Inputs]:
    """Every third time the pointers alias; every other time memory holds few distinct values."""
    pointers = [k for k, value in enumerate(function.arguments) if value.type == "!llvm.ptr"]
    shared = [k for k in pointers if function.arguments[k] not in function.noalias]
    for attempt, arguments in enumerate(execution.scalar_arguments(function)):
        for k in pointers:
            buffer = shared[0] if attempt % 3 == 2 and k in shared else k
            arguments[k] = buffer * BUFFER + BUFFER // 2
        yield Inputs(tuple(arguments), _contents(attempt, len(arguments)))


@cache
def _contents(attempt: int, buffers: int) -> bytes:
    stream, limit = random.Random(attempt).random, 3 if attempt % 2 else 60
    return bytes(0 if k % 4 else int(stream() * limit) for k in range(buffers * BUFFER))


def private_buffers(function: Function) -> set[int]:
    """No other thread may touch what a noalias argument points to."""
    return {k for k, value in enumerate(function.arguments) if value in function.noalias}


def run(
    executable: execution.Executable,
    inputs: Inputs,
    environment: Environment | None = None,
    steps: int = execution.MAX_STEPS,
) -> Run:
    events: list[Event] = []
    memory = bytearray(inputs.memory)

    def perform(op: Op, access: Access, operands: list[Any]) -> Sequence[Any]:
        if environment:
            environment(len(events), memory)
        event, results = _carry_out(op, access, operands, memory)
        events.append(event)
        return results

    results = executable.run(inputs.arguments, perform, steps)
    if environment:
        environment(len(events), memory)
    # Lowering to LLVM packs several results into one struct.
    fields = [field for r in results for field in (r if isinstance(r, tuple) else (r,))]
    return Run(events, fields, memory)


def _carry_out(
    op: Op, access: Access, operands: list[Any], memory: bytearray
) -> tuple[Event, Sequence[Any]]:
    if not op.name.startswith("llvm."):
        raise Unsupported(op.name)
    if access.kind == "fence":
        return Event(op, access, range(0), None), ()
    is_store = access.kind == "store"
    bits = integers.width(element_of(op))
    start = operands[is_store]
    end = start + (bits + 7) // 8
    if not 0 <= start < end <= len(memory):
        raise Undefined("an access is out of bounds")
    old = int.from_bytes(memory[start:end], "little")
    written: int | None = None
    results: Sequence[Any] = (old,)
    if is_store:
        written, results = operands[0], ()
    elif access.kind == "rmw":
        if not (update := integers.arithmetic(access.update, bits, bits)):
            raise Unsupported(f"llvm.atomicrmw with the operation {access.update}")
        written = update(old, operands[1])
    elif access.kind == "cmpxchg":
        results = ((old, int(old == operands[1])),)
        if old == operands[1]:
            written = operands[2]
        else:
            access = access._replace(ordering=access.failure)
    if written is not None:
        memory[start:end] = (written % (1 << bits)).to_bytes(end - start, "little")
    return Event(op, access, range(start, end), written), results
