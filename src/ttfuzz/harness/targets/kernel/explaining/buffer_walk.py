"""Follow one dump's threads along the paths that each node takes, and watch their buffers.

Each thread is walked alone, with integers evaluated and everything else left unknown. It reports
only what is wrong whatever the other threads do, and gives up rather than guess.
"""

import itertools
import math
import operator
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from ttfuzz.harness.compilers.dumps import Block, Operation
from ttfuzz.oracles.observation import Node

_STEP_BUDGET = 200_000
# A buffer's consumer waits and pops, and its producer reserves and pushes.
ACQUIRES = {
    "ttl.cb_wait": "consumer",
    "ttl.cb_reserve": "producer",
    "ttkernel.cb_wait_front": "consumer",
    "ttkernel.cb_reserve_back": "producer",
}
RELEASES = {
    "ttl.cb_pop": "consumer",
    "ttl.cb_push": "producer",
    "ttkernel.cb_pop_front": "consumer",
    "ttkernel.cb_push_back": "producer",
}
# These pass their first operand on, and touch no memory.
_VIEWS = {
    *("ttl.attach_cb", "tensor.extract_slice", "tensor.extract", "tensor.cast"),
    *("tensor.expand_shape", "tensor.collapse_shape", "builtin.unrealized_conversion_cast"),
    *("arith.index_cast", "arith.extsi", "arith.extui", "arith.trunci"),
}
_COORDINATES = {
    "ttl.core_x": 0,
    "ttl.core_y": 1,
    "ttkernel.my_logical_x_": 0,
    "ttkernel.my_logical_y_": 1,
}
_ARITHMETIC: dict[str, Callable[[int, int], int]] = {
    "arith.addi": operator.add,
    "arith.subi": operator.sub,
    "arith.muli": operator.mul,
    "arith.andi": operator.and_,
    "arith.ori": operator.or_,
    "arith.xori": operator.xor,
    "arith.floordivsi": operator.floordiv,
    "arith.divsi": lambda a, b: int(a / b),
    "arith.remsi": lambda a, b: int(math.fmod(a, b)),
    "arith.minsi": min,
    "arith.maxsi": max,
}
# In the order of arith.cmpi's signed predicates.
_COMPARISONS = (operator.eq, operator.ne, operator.lt, operator.le, operator.gt, operator.ge)
_RUN_ONCE = ("ttl.dst_section", "ttl.pipenet_scope", "ttl.compute")


class UnsureError(Exception):
    """The path that a node takes cannot be told from the IR."""


@dataclass(frozen=True)
class Misuse:
    rule: Literal["extra-release", "early-release"]
    thread: Operation
    # The operation that made the buffer's handle, and the release at fault.
    buffer: Operation
    release: Operation
    # For an early release: the block's acquire, and the use that comes too late.
    acquire: Operation | None = None
    use: Operation | None = None


@dataclass
class Walk:
    misuses: list[Misuse] = field(default_factory=list)
    # Tiles, by thread, node and side.
    released: Counter[tuple[int, Node, str]] = field(default_factory=Counter)
    # Whether some thread ends with tiles that it acquired and never released.
    ends_holding: bool = False


@dataclass
class _Side:
    acquired: int = 0
    released: int = 0
    last_acquire: Operation | None = None
    last_release: Operation | None = None


@dataclass(frozen=True)
class _Buffer:
    index: int
    block_tiles: int
    made_by: Operation


@dataclass(frozen=True)
class _Held:
    buffer: _Buffer
    side: _Side
    end: int
    acquire: Operation


def walk(module: Operation, grid: tuple[int, int]) -> Walk:
    """Raises UnsureError."""
    result, steps = Walk(), itertools.count()
    threads = [op for op in module.blocks[0].operations if op.name == "func.func"]
    columns, rows = range(grid[0]), range(grid[1])
    for (number, thread), x, y in itertools.product(enumerate(threads), columns, rows):
        walker = _Walker(thread, (x, y), steps.__next__)
        walker.run(thread.blocks[0], [])
        result.misuses += walker.misuses[:1]
        for (_, role), side in walker.sides.items():
            result.released[number, (x, y), role] += side.released
            result.ends_holding |= side.acquired > side.released
    return result


def _numbers(text: str) -> list[int]:
    return [int(digits) for digits in re.findall(r"(?<!\w)-?\d+", text)]


def _touches_buffers(operation: Operation) -> bool:
    return any(op.name in ACQUIRES or op.name in RELEASES for op in operation.walk())


class _Walker:
    def __init__(self, thread: Operation, node: Node, count_step: Callable[[], int]) -> None:
        self._thread, self._node, self._count_step = thread, node, count_step
        self._values: dict[int, object] = {}
        self.sides: dict[tuple[int, str], _Side] = {}
        self.misuses: list[Misuse] = []

    def run(self, block: Block, arguments: list[object]) -> list[object]:
        """Returns what the block yields."""
        self._bind(block.arguments, arguments)
        for operation in block.operations:
            if self._count_step() > _STEP_BUDGET:
                raise UnsureError
            operands = [self._values.get(value) for value in operation.operands]
            if operation.name == "scf.yield":
                return operands
            self._bind(operation.results, self._step(operation, operands))
        return []

    def _bind(self, names: tuple[int, ...], values: list[object]) -> None:
        self._values.update(zip(names, [*values, *[None] * len(names)], strict=False))

    def _step(self, op: Operation, operands: list[object]) -> list[object]:
        if op.name in _VIEWS:
            return operands[:1]
        if op.name in ACQUIRES or op.name in RELEASES:
            return self._buffer_call(op, operands)
        if op.name not in ("scf.for", "scf.if"):
            self._use(op, operands)
        return self._enter(op, operands) if op.blocks else [self._evaluate(op, operands)]

    def _evaluate(self, op: Operation, operands: list[object]) -> object:
        match op.name, operands:
            case "arith.constant", _:
                text = {"true": "1", "false": "0"}.get(
                    op.attributes["value"], op.attributes["value"]
                )
                return int(found[0]) if (found := re.match(r"-?\d+(?= |$)", text)) else None
            case "ttl.bind_cb", _:
                shape = _numbers(op.types[0].partition("]")[0])
                return _Buffer(_numbers(op.attributes["cb_index"])[0], math.prod(shape), op)
            case "ttkernel.get_compile_time_arg_val", _ if "ttkernel.cb" in op.types[0]:
                return _Buffer(_numbers(op.attributes["arg_index"])[0], 0, op)
            case "ttl.create_pipe", _:
                return op
            case "arith.select", [int(condition), chosen, other]:
                return chosen if condition else other
            case "arith.cmpi", [int(a), int(b)]:
                predicate = _numbers(op.attributes["predicate"])[0]
                return int(_COMPARISONS[predicate](a, b)) if predicate < len(_COMPARISONS) else None
            case name, [int(a), int(b)] if name in _ARITHMETIC:
                divides = "div" in name or "rem" in name
                return None if divides and not b else _ARITHMETIC[name](a, b)
            case name, _ if name in _COORDINATES:
                return self._node[_COORDINATES[name]]
        return None

    def _enter(self, op: Operation, operands: list[object]) -> list[object]:
        match op.name, operands:
            case "scf.if", [int(condition)]:
                taken = op.blocks[:1] if condition else op.blocks[1:]
                return self.run(taken[0], []) if taken else []
            case "scf.for", [int(start), int(stop), int(step), *carried] if step > 0:
                for index in range(start, stop, step):
                    carried = self.run(op.blocks[0], [index, *carried])
                return carried
            case "ttl.if_src" | "ttl.if_dst", [Operation() as pipe]:
                return self.run(op.blocks[0], []) if self._is_end_of(pipe, op.name) else []
            case name, _ if name in _RUN_ONCE:
                return self.run(op.blocks[0], [])
        if _touches_buffers(op):
            raise UnsureError
        return []

    def _is_end_of(self, pipe: Operation, question: str) -> bool:
        (x, y), (source_x, source_y, x0, y0, x1, y1) = self._node, _numbers(pipe.types[0])[:6]
        if question == "ttl.if_src":
            return (x, y) == (source_x, source_y)
        return x0 <= x <= x1 and y0 <= y <= y1

    def _buffer_call(self, op: Operation, operands: list[object]) -> list[object]:
        buffer, *count = operands
        if not isinstance(buffer, _Buffer):
            raise UnsureError
        tiles = [*count, *_numbers(op.attributes.get("num_tiles", "")), buffer.block_tiles][0]
        if not isinstance(tiles, int):
            raise UnsureError
        side = self.sides.setdefault((buffer.index, (ACQUIRES | RELEASES)[op.name]), _Side())
        if op.name in ACQUIRES:
            side.acquired = max(side.acquired, side.released) + tiles
            side.last_acquire = op
            return [_Held(buffer, side, side.acquired, op)]
        side.released += tiles
        side.last_release = op
        if side.released > side.acquired:
            self.misuses.append(Misuse("extra-release", self._thread, buffer.made_by, op))
        return []

    def _use(self, op: Operation, operands: list[object]) -> None:
        blocks = [operand for operand in operands if isinstance(operand, _Held)]
        if op.name == "ttl.copy":
            # A copy names the buffer, and means the newest block at least.
            for operand, role in zip(operands, ("consumer", "producer"), strict=False):
                if isinstance(operand, _Buffer):
                    side = self.sides.get((operand.index, role))
                    if side and side.last_acquire:
                        blocks.append(_Held(operand, side, side.acquired, side.last_acquire))
        for block in blocks:
            if (release := block.side.last_release) and block.side.released >= block.end:
                handle = block.buffer.made_by
                self.misuses.append(
                    Misuse("early-release", self._thread, handle, release, block.acquire, op)
                )
