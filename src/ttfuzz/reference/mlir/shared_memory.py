"""Runs a function of the LLVM dialect on memory that other threads may also use."""

import random
import re
import struct
import zlib
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial
from typing import Any, NamedTuple, TypeAlias

from ttfuzz.reference.mlir import execution, integers, ir, machines, reader, runtime
from ttfuzz.reference.mlir.accesses import CALL, Access, element_of
from ttfuzz.reference.mlir.execution import Executable
from ttfuzz.reference.mlir.ir import Function, Global, Op, Undefined, Unsupported
from ttfuzz.reference.mlir.machines import Layout

# Each pointer argument, and each global, is in the middle of a buffer of this many bytes.
BUFFER = 512
# Far from the buffers, and unlike any number that a program would come up with.
_STACK, _MAX_STACK = 0x5A3C_0000, 1 << 16
# A function of another module changes this many bytes of each buffer that it can reach.
_CHANGED_BY_A_CALL = 32


class Event(NamedTuple):
    op: Op
    # As it took effect: a compare-exchange that failed has its failure ordering.
    access: Access
    cells: range
    written: int | None
    # What was there before. For a call, a digest of all the memory that it can reach.
    found: int = 0
    # The global that it accesses, or a call with its arguments.
    label: str = ""

    @property
    def acquires(self) -> bool:
        return self.access.kind != "store" and self.access.ordering in ACQUIRING

    @property
    def releases(self) -> bool:
        publishes = self.written is not None or not self.cells
        return publishes and self.access.ordering in RELEASING

    @property
    def is_atomic(self) -> bool:
        """Unordered accesses do not count: they may be moved, merged and dropped as plain ones."""
        return self.access.ordering not in ("", "unordered")

    @property
    def is_routine(self) -> bool:
        """Made by a call, which has no way to say `volatile` and which no pass drops."""
        return self.op.name in execution.LINKED

    def __str__(self) -> str:
        if not self.cells:
            return f"call {self.label}" if self.label else str(self.access)
        value = "" if self.written is None else f" (writes {self.written})"
        return f"{self.access} at {_place(self.cells.start, self.label)}{value}"


def _place(address: int, label: str) -> str:
    buffer, offset = divmod(address, BUFFER)
    return f"{label or f'%{buffer}'}{offset - BUFFER // 2:+}"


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
# If it returns true, a weak compare-exchange fails.
Environment: TypeAlias = Callable[[int, bytearray], bool | None]


class World:
    """The memory on which a function, and what some passes made of it, both run."""

    def __init__(self, source: Function, output: Function) -> None:
        self._source = source
        # LLVM fills in the layout that goes with a triple.
        layouts = (machines.layout_of(function.machine) for function in (source, output))
        self.layout = next(filter(None, layouts), Layout())
        every = {**output.globals, **source.globals}
        self.globals = dict(enumerate(every.values(), len(source.arguments)))
        self.labels = {k: f"@{each.name}" for k, each in self.globals.items()}
        self.sizes = {k: self._size(each) for k, each in self.globals.items()}
        self._initial = {k: self._initial_bytes(each) for k, each in self.globals.items()}
        for k, each in self.globals.items():
            if self._initial_bytes(output.globals.get(each.name, each)) != self._initial[k]:
                raise Unsupported("the passes changed a global's definition")
        self.constant = {k for k, each in self.globals.items() if "constant" in each.marks}
        pointers = [k for k, value in enumerate(source.arguments) if value.type == "!llvm.ptr"]
        self._pointers = pointers
        self._shared = [k for k in pointers if source.arguments[k] not in source.noalias]
        # No other thread may write to a constant, or touch what a noalias argument points to.
        self.private = self.constant | set(pointers) - set(self._shared)
        self.public = {*self._shared, *(k for k, g in self.globals.items() if not g.is_internal)}

    def place(self, address: int) -> str:
        return _place(address, self.labels.get(address // BUFFER, ""))

    def _size(self, each: Global) -> int:
        if "thread_local" in each.marks:
            raise Unsupported("a thread-local global")
        size = machines.shape_of(each.type, self.layout.pointer_bytes).size
        if size > BUFFER // 2:
            raise Unsupported(f"a global of more than {BUFFER // 2} bytes")
        return size

    def _initial_bytes(self, each: Global) -> bytes:
        """Empty if another module may have put anything there."""
        is_defined = each.value or each.initialiser
        if not (each.is_internal or ("constant" in each.marks and is_defined)):
            return b""
        size, made = self._size(each), {op.name for op in ir.walk(each.initialiser)}
        if made == {"llvm.mlir.zero", "llvm.return"} or each.value == "#llvm.zero":
            return bytes(size)
        if not each.value:
            raise Unsupported("a global whose initial value is computed")
        numbers = reader.numbers_in(each.value)
        step, order = size // max(1, len(numbers)), self.layout.order
        if floats := re.search(r"[ x](b?f\d+)>?$", each.value):
            if not (code := {"f16": "<e", "f32": "<f", "f64": "<d"}.get(floats[1])):
                raise Unsupported(f"a global of {floats[1]}")
            numbers = [int.from_bytes(struct.pack(code, n), "little") for n in numbers]
        modulus = 2 if each.type == "i1" else 1 << 8 * step
        return b"".join((int(n) % modulus).to_bytes(step, order) for n in numbers)

    def inputs(self) -> Iterator[Inputs]:
        """Every third time the pointers alias; every other time memory has few distinct values."""
        buffers = len(self._source.arguments) + len(self.globals)
        for attempt, arguments in enumerate(execution.scalar_arguments(self._source)):
            for k in self._pointers:
                buffer = self._shared[0] if attempt % 3 == 2 and k in self._shared else k
                arguments[k] = _middle(buffer)
            memory = _contents(attempt, buffers, self.layout.order == "big")
            for k, data in self._initial.items():
                memory = memory[: _middle(k)] + data + memory[_middle(k) + len(data) :]
            yield Inputs(tuple(arguments), memory)


def _middle(buffer: int) -> int:
    return buffer * BUFFER + BUFFER // 2


@cache
def _contents(attempt: int, buffers: int, is_big_endian: bool) -> bytes:
    stream, limit, low = random.Random(attempt).random, 3 if attempt % 2 else 60, 3 * is_big_endian
    return bytes(int(stream() * limit) if k % 4 == low else 0 for k in range(buffers * BUFFER))


_Handler: TypeAlias = Callable[["_State", Op, list[Any]], Sequence[Any]]


class Program:
    """Raises Unsupported at once for an operation that it could not run on some path."""

    def __init__(self, function: Function, world: World) -> None:
        self.world, self.handlers = world, dict[int, _Handler]()
        self._symbols = {symbol.name: symbol for symbol in function.symbols}
        self._callees: dict[str, Executable] = {}
        self._main = self._prepare(function, ())

    def _prepare(self, function: Function, callers: tuple[str, ...]) -> Executable:
        for op in function.all_ops:
            if op.name in execution.LINKED:
                self.handlers[id(op)] = self._handler(op, (*callers, function.name))
        return Executable(function, is_linked=True, pointer_bytes=self.world.layout.pointer_bytes)

    def _handler(self, op: Op, callers: tuple[str, ...]) -> _Handler:
        name = ir.symbol_of(op) or op.attribute("intrin").strip('"')
        symbol = self._symbols.get(name)
        if op.name == "llvm.alloca":
            shape = machines.shape_of(op.attribute("elem_type"), self.world.layout.pointer_bytes)
            return lambda state, _, operands: (state.allocate(shape.size * operands[0]),)
        if op.name == ir.ADDRESS_OF:
            if not isinstance(symbol, Global) or op.results[0].type != "!llvm.ptr":
                raise Unsupported("the address of a function, an alias or another address space")
            buffer = next(k for k, each in self.world.globals.items() if each.name == name)
            return lambda *_: (_middle(buffer),)
        if not name or op.attribute("var_callee_type"):
            raise Unsupported(f"an indirect or variadic {op.name}")
        if name in callers or len(callers) > reader.MAX_NESTING:
            raise Unsupported(f"a {op.name} that is recursive or nested too deeply")
        if isinstance(symbol, Function):
            if name not in self._callees:
                self._callees[name] = self._prepare(symbol, callers)
            return lambda state, _, operands: state.enter(self._callees[name], operands)
        if routine := runtime.routine(name):
            return partial(_with_its_signature, routine)
        if not all(re.fullmatch(r"i\d+", value.type) for value in op.results):
            raise Unsupported(f"a call of another module that returns {op.results[0].type}")
        return _State.call_out

    def run(
        self,
        inputs: Inputs,
        environment: Environment | None = None,
        steps: int = execution.MAX_STEPS,
    ) -> Run:
        state = _State(self, bytearray(inputs.memory), environment, steps)
        results = self._main.run(inputs.arguments, state.perform, steps)
        state.let_others_run()
        # Lowering to LLVM packs several results into one struct.
        fields = [field for r in results for field in (r if isinstance(r, tuple) else (r,))]
        state.keep_stack_from(fields)
        return Run(state.events, fields, state.memory)


def _with_its_signature(
    routine: runtime.Routine, state: "_State", op: Op, operands: list[Any]
) -> Sequence[Any]:
    try:
        results = routine(state, op, operands)
    except ir.Unjudgeable:
        raise
    except (ValueError, IndexError):
        results = None
    if results is None or len(results) != len(op.results):
        raise Unsupported(f"a call of {ir.symbol_of(op)} with an unusual signature")
    return results


class _State:
    """One run. What happens on the stack makes no event, since nothing else can see it."""

    def __init__(
        self, program: Program, memory: bytearray, environment: Environment | None, steps: int
    ) -> None:
        self._handlers, self._world = program.handlers, program.world
        self._environment, self._steps_for_callees = environment, steps
        self.layout, self.memory, self.events = program.world.layout, memory, list[Event]()
        self.reserved: tuple[int, int] | None = None
        self._stack, self._initialised, self._calls = bytearray(), set[int](), 0

    def let_others_run(self) -> None:
        if self._environment:
            self._environment(len(self.events), self.memory)

    def perform(self, op: Op, access: Access, operands: list[Any]) -> Sequence[Any]:
        if access is CALL:
            return self._handlers[id(op)](self, op, operands)
        if not op.name.startswith("llvm."):
            raise Unsupported(op.name)
        kind = access.kind
        if kind == "fence":
            self.carry_out(op, access, 0, 0)
            return ()
        element = element_of(op)
        bits = 8 * self.layout.pointer_bytes if element == "!llvm.ptr" else integers.width(element)
        size = (bits + 7) // 8
        if kind == "load":
            return self.carry_out(op, access, operands[0], size)[:1]
        if kind == "store":
            self.carry_out(op, access, operands[1], size, lambda _: operands[0])
            return ()
        if kind == "rmw":
            update = runtime.updating(access.update, bits, operands[1])
            return self.carry_out(op, access, operands[0], size, update)[:1]
        exchange = runtime.exchange_if(*operands[1:])
        old, wrote = self.carry_out(op, access, operands[0], size, exchange)
        return ((old, int(wrote)),)

    def carry_out(
        self, op: Op, access: Access, start: int, size: int, change: runtime.Change | None = None
    ) -> tuple[int, bool]:
        if start >= _STACK:
            return self._on_stack(access, range(start - _STACK, start - _STACK + size), change)
        if self._environment and self._environment(len(self.events), self.memory) and access.weak:
            change = None
        if not size:
            self.events.append(Event(op, access, range(0), None))
            return 0, False
        end, buffer, world = start + size, start // BUFFER, self._world
        if not 0 <= start < end <= len(self.memory):
            raise Undefined("an access is out of bounds")
        # A narrow atomic access may take in the rest of its word.
        if label := world.labels.get(buffer, ""):
            room = -(-world.sizes[buffer] // 4) * 4 if change is None or access.ordering else 0
            if not 0 <= start - _middle(buffer) <= (room or world.sizes[buffer]) - size:
                raise Undefined("an access is outside its global")
        old = int.from_bytes(self.memory[start:end], self.layout.order)
        written = self._write(self.memory, start, size, change(old)) if change else None
        if written is None and access.kind == "cmpxchg":
            access = access._replace(ordering=access.failure)
        elif written is not None and (label or self._stack):
            self.keep_stack_from([written])
            if buffer in world.constant:
                raise Undefined("it writes to a constant")
        self.events.append(Event(op, access, range(start, end), written, old, label))
        return old, written is not None

    def _write(self, memory: bytearray, start: int, size: int, value: int | None) -> int | None:
        if value is not None:
            value %= 1 << 8 * size
            memory[start : start + size] = value.to_bytes(size, self.layout.order)
        return value

    def _on_stack(
        self, access: Access, cells: range, change: runtime.Change | None
    ) -> tuple[int, bool]:
        if access.volatile:
            raise Unsupported("a volatile access to the stack")
        if cells.stop > len(self._stack):
            raise Undefined("an access is out of bounds")
        if access.reads and not self._initialised.issuperset(cells):
            raise Undefined("it reads a part of the stack that it has not written")
        self._initialised.update(cells)
        old = int.from_bytes(self._stack[cells.start : cells.stop], self.layout.order)
        written = self._write(self._stack, cells.start, len(cells), change(old)) if change else None
        return old, written is not None

    def allocate(self, size: int) -> int:
        start = len(self._stack)
        if start + size > _MAX_STACK:
            raise Undefined("its stack overflows")
        self._stack += bytes(size + 16 - size % 16)
        return _STACK + start

    def keep_stack_from(self, values: Sequence[Any]) -> None:
        """Passes may lay the stack out anew, so its addresses cannot be compared."""
        if self._stack and any(value in range(_STACK, _STACK + _MAX_STACK) for value in values):
            raise Unsupported("an address on the stack that leaves the function")

    def enter(self, callee: Executable, arguments: list[Any]) -> Sequence[Any]:
        given = self._steps_for_callees
        results = callee.run(arguments, self.perform, given)
        self._steps_for_callees -= given - callee.steps_left
        return results

    def call_out(self, op: Op, operands: list[Any]) -> Sequence[Any]:
        """Another module's function reads all the memory that it can reach, and changes some."""
        self.let_others_run()
        self.keep_stack_from(operands)
        world, memory, digest = self._world, self.memory, 0
        pointers = {k for k, value in enumerate(op.operands) if value.type == "!llvm.ptr"}
        given = {operands[k] // BUFFER for k in pointers if 0 < operands[k] < len(memory)}
        for buffer in sorted((world.public | given) - world.constant):
            digest = zlib.crc32(memory[buffer * BUFFER : (buffer + 1) * BUFFER], digest)
            low = _middle(buffer) + 3 * (self.layout.order == "big")
            for cell in range(low, low + _CHANGED_BY_A_CALL, 4):
                memory[cell] = (memory[cell] + 1) % 256
        words = (world.place(n) if k in pointers else str(n) for k, n in enumerate(operands))
        label = f"@{ir.symbol_of(op)}({', '.join(words)})"
        self.events.append(Event(op, CALL, range(0), None, digest, label))
        self._calls += 1
        return [self._calls % min(4, 1 << integers.width(value.type)) for value in op.results]
