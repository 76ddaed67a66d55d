"""An immutable MLIR function: the program of every MLIR target, and what its compiler returns.

Types and attributes are kept as their text. A value's number is unique in its function, so an
operation can move between regions without renaming.
"""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import count
from typing import NamedTuple, TypeAlias


class Unjudgeable(ValueError):
    """No verdict on the compiler can rest on this program."""


class Unsupported(Unjudgeable):
    """The program uses a construct that the reference has no meaning for; names the construct."""


class TooLarge(Unsupported):
    """The program is past a stated limit, so no more work is to be done on it."""


class Invalid(Unjudgeable):
    """The program is at fault."""


class Undefined(Exception):
    """On these inputs the program has no defined result, or does not end."""


class Value(NamedTuple):
    number: int
    type: str


Attributes: TypeAlias = tuple[tuple[str, str], ...]
Region: TypeAlias = tuple["Block", ...]


@dataclass(frozen=True)
class Op:
    name: str
    results: tuple[Value, ...] = ()
    operands: tuple[Value, ...] = ()
    attributes: Attributes = ()
    regions: tuple[Region, ...] = ()
    # Positions of blocks in the enclosing region.
    successors: tuple[int, ...] = ()
    # Where the reader found it; 0 if it was never text.
    line: int = field(default=0, compare=False)

    def attribute(self, name: str, default: str = "") -> str:
        for key, text in self.attributes:
            if key == name:
                return text
        return default

    def integer(self, name: str, default: int = 0) -> int:
        return int(self.attribute(name, str(default)).partition(":")[0])

    def integers(self, name: str) -> list[int]:
        """Of `array<i64: 1, 2>` or `dense<[1, 2]> : ...`."""
        inside = re.match(r"(?:array<\w+:|dense<)([-\d\s,\[\]]*)>", self.attribute(name))
        return [int(number) for number in re.findall(r"-?\d+", inside[1])] if inside else []

    def with_operand(self, position: int, value: Value) -> "Op":
        operands = (*self.operands[:position], value, *self.operands[position + 1 :])
        return replace(self, operands=operands)


@dataclass(frozen=True)
class Block:
    arguments: tuple[Value, ...]
    ops: tuple[Op, ...]


class Global(NamedTuple):
    name: str
    type: str
    # As the custom syntax has them: a linkage, then perhaps thread_local and constant.
    marks: tuple[str, ...] = ("external",)
    value: str = ""
    alignment: str = ""
    initialiser: Region = ()

    @property
    def is_internal(self) -> bool:
        return self.marks[0] in ("internal", "private")


class Declaration(NamedTuple):
    """A function of another module. Its calls give its type."""

    name: str
    # An attribute that tells an optimiser something of what it does.
    promise: str = ""


@dataclass(frozen=True)
class Function:
    # func.func, llvm.func or dataflow.graph.
    kind: str
    name: str
    body: Region
    noalias: frozenset[Value] = frozenset()
    # What it refers to, directly or through a callee, in the order of their names.
    symbols: tuple["Symbol", ...] = ()
    # The triple and data layout of its module, and its own choice of processor.
    machine: Attributes = ()
    processor: Attributes = ()

    @property
    def arguments(self) -> tuple[Value, ...]:
        return self.body[0].arguments

    @property
    def returned(self) -> tuple[Value, ...]:
        ends = (block.ops[-1] for block in self.body)
        return next((op.operands for op in ends if op.name.endswith(".return")), ())

    @cached_property
    def all_ops(self) -> tuple[Op, ...]:
        return tuple(walk(self.body))

    @property
    def with_callees(self) -> list["Function"]:
        return [self, *(symbol for symbol in self.symbols if isinstance(symbol, Function))]

    @property
    def globals(self) -> dict[str, Global]:
        return {symbol.name: symbol for symbol in self.symbols if isinstance(symbol, Global)}


Symbol: TypeAlias = Global | Declaration | Function
CALLS, ADDRESS_OF = ("func.call", "llvm.call"), "llvm.mlir.addressof"


def symbol_of(op: Op) -> str:
    """The name of what an operation calls or takes the address of, or ""."""
    if op.name not in CALLS and op.name != ADDRESS_OF:
        return ""
    return (op.attribute("callee") or op.attribute("global_name"))[1:].strip('"')


def linked(function: Function, available: Mapping[str, Symbol]) -> Function:
    """With just those symbols that it needs."""
    found: dict[str, Symbol] = {}
    users = [function]
    for user in users:
        for name in filter(None, map(symbol_of, user.all_ops)):
            if name in available and name not in found and name != function.name:
                found[name] = symbol = available[name]
                if isinstance(symbol, Function):
                    users.append(symbol)
    symbols = tuple(found[name] for name in sorted(found))
    return function if symbols == function.symbols else replace(function, symbols=symbols)


def main(arguments: Iterable[Value], ops: Iterable[Op], returned: Iterable[Value]) -> Function:
    end = Op("func.return", operands=tuple(returned))
    return Function("func.func", "main", (Block(tuple(arguments), (*ops, end)),))


def types(values: Iterable[Value]) -> list[str]:
    return [value.type for value in values]


def attributes(**texts: str) -> Attributes:
    return tuple(sorted((key, text) for key, text in texts.items() if text))


def walk(*regions: Region) -> Iterator[Op]:
    """Every operation in the order of the text."""
    for region in regions:
        for block in region:
            for op in block.ops:
                yield op
                if op.regions:
                    yield from walk(*op.regions)


def blocks(*regions: Region) -> Iterator[Block]:
    for region in regions:
        for block in region:
            yield block
            for op in block.ops:
                yield from blocks(*op.regions)


def defined(*regions: Region) -> set[Value]:
    values = {value for block in blocks(*regions) for value in block.arguments}
    return values.union(*(op.results for op in walk(*regions)))


def used(*regions: Region) -> set[Value]:
    return {value for op in walk(*regions) for value in op.operands}


def op_names(function: Function) -> frozenset[str]:
    return frozenset(op.name for op in function.all_ops)


def size(function: Function) -> int:
    """The number of operations, without terminators."""
    return sum(len(block.ops) - 1 for block in blocks(function.body))


class Values:
    """Hands out values that a function does not have yet."""

    def __init__(self, function: Function | None = None) -> None:
        self._numbers = count(max(defined(function.body), default=(0,))[0] + 1 if function else 0)

    def new(self, type_: str) -> Value:
        return Value(next(self._numbers), type_)


def rewrite(function: Function, change: Callable[[Op], Iterable[Op] | None]) -> Function:
    """Replace each operation by what `change` returns for it; None keeps it and looks inside."""

    def in_region(region: Region) -> Region:
        return tuple(
            Block(block.arguments, tuple(new for op in block.ops for new in in_op(op)))
            for block in region
        )

    def in_op(op: Op) -> Iterable[Op]:
        if (changed := change(op)) is not None:
            return changed
        return [replace(op, regions=tuple(map(in_region, op.regions))) if op.regions else op]

    return replace(function, body=in_region(function.body))


def replaced(function: Function, old: Op, *new: Op) -> Function:
    return rewrite(function, lambda op: new if op is old else None)


def _map_values(function: Function, new: Callable[[Value], Value]) -> Function:
    def in_region(region: Region) -> Region:
        return tuple(
            Block(tuple(map(new, block.arguments)), tuple(map(in_op, block.ops)))
            for block in region
        )

    def in_op(op: Op) -> Op:
        results, operands = tuple(map(new, op.results)), tuple(map(new, op.operands))
        regions = tuple(map(in_region, op.regions))
        return Op(op.name, results, operands, op.attributes, regions, op.successors, op.line)

    body = in_region(function.body)
    return replace(function, body=body, noalias=frozenset(map(new, function.noalias)))


def substitute(function: Function, values: Mapping[Value, Value]) -> Function:
    return _map_values(function, lambda value: values.get(value, value))


def renumber(function: Function, first: int = 0) -> Function:
    """Number the values in the order of the text, so that equal programs compare equal."""
    seen: dict[Value, Value] = {}
    if function.symbols:
        function = linked(function, {symbol.name: symbol for symbol in function.symbols})
    return _map_values(
        function, lambda value: seen.setdefault(value, Value(first + len(seen), value.type))
    )


def without_unused_arguments(function: Function) -> Function:
    needed = used(function.body)
    kept = tuple(value for value in function.arguments if value in needed)
    body = (Block(kept, function.body[0].ops), *function.body[1:])
    return replace(function, body=body, noalias=function.noalias & needed)
