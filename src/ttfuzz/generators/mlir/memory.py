"""Random functions of plain, volatile and atomic accesses under ifs and loops, and smaller ones.

The same rules give a `func.func` on pointers in the LLVM dialect, or a `dataflow.graph` on memrefs.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Literal, TypeAlias

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.mlir.policy import MemoryOdds as Odds
from ttfuzz.generators.mlir.rules import Rules
from ttfuzz.generators.steering import Steering
from ttfuzz.reference.mlir import accesses, execution, integers, ir, machines, sequencing
from ttfuzz.reference.mlir.accesses import FAILURE_ORDERINGS, ORDERINGS, UPDATES, Access, access_of
from ttfuzz.reference.mlir.ir import Block, Function, Op, Region, Value

Dialect: TypeAlias = Literal["llvm", "dataflow"]

_DATA, _COUNTER, _POINTER, _MEMREF = "i32", "i64", "!llvm.ptr", "memref<16xi32>"
_WIDTHS = ("i8", "i16", "i32", "i64")
_ALL_ORDERINGS = ("unordered", "monotonic", "acquire", "release", "acq_rel", "seq_cst")
# An unordered access is a trigger of its own, so one is kept only if a monotonic one will not do.
_SIMPLEST_FIRST = ("", "monotonic", "unordered", *_ALL_ORDERINGS[2:])
_FLOAT = "f32"
# A name always means the same, so that many programs can share a module.
_GLOBALS = tuple(
    ir.Global(name, "!llvm.array<8 x i64>", value="dense<0> : tensor<8xi64>", alignment="8 : i64")
    for name in ("first", "second")
)
# By name, the types of their arguments and of their results.
_EXTERNALS = {"poll": ((), (_DATA,)), "notify": ((_DATA,), ()), "visit": ((_POINTER,), ())}


def _attempt(dialect: Dialect, choices: Choices, steering: Steering) -> Function | None:
    function = _Builder(choices, dialect, ir.Values()).function()
    found = accesses.accesses_in(function)
    must_stay = (a.may_write or a.volatile or a.has("acquire", "seq_cst") for a in found)
    if not (function.returned or any(must_stay)):
        return None
    usable = [each for name, each in machines.MACHINES.items() if name not in steering.barred]
    if usable and dialect == "llvm":
        function = machines.placed_on(function, choices.pick(usable))
    return ir.renumber(ir.without_unused_arguments(function))


def _can_mutate(function: Function) -> bool:
    is_plain = len(function.body) == 1 and function.kind == "func.func"
    return is_plain and _POINTER in ir.types(function.arguments)


def _fresh(function: Function, scope: Sequence[Value], choices: Choices, _: Steering) -> list[Op]:
    pointers = [value for value in function.arguments if value.type == _POINTER]
    return _Builder(choices, "llvm", ir.Values(function)).statement_among(scope, pointers)


def _constant(value: Value, number: int) -> Op | None:
    if value.type == "i1":
        text = "true" if number else "false"
    elif value.type in ("i8", "i16", "i32", "i64", "index"):
        text = f"{number} : {value.type}"
    else:
        return None
    return Op("arith.constant", (value,), attributes=ir.attributes(value=text))


def _access_op(
    access: Access,
    address: Sequence[Value],
    data: Sequence[Value],
    start: Value | None,
    element: str,
    new: Callable[[str], Value],
) -> Op:
    """In the dataflow dialect if there is a start token, which the lowering has to replace."""
    operands = [] if access.kind == "fence" else [*address, *data]
    types, size = [element] * access.reads, integers.width(element) // 8
    if start:
        types += ["i1"] * (access.kind == "cmpxchg") + ["none"]
        operands.append(start)
        attributes = accesses.dataflow_attributes(access, size)
    else:
        if access.kind == "cmpxchg":
            types = [f"!llvm.struct<({element}, i1)>"]
        if access.kind == "store":
            operands.reverse()
        attributes = accesses.llvm_attributes(access, size)
    name = accesses.OP_NAMES["dataflow" if start else "llvm"][access.kind]
    return Op(name, tuple(map(new, types)), tuple(operands), attributes)


def _callee_for(op: Op, access: Access, element: str) -> Function:
    """A function that makes just this access, like a method of `std::atomic`."""
    arguments = [Value(k, value.type) for k, value in enumerate(op.operands)]
    results = tuple(Value(len(arguments), value.type) for value in op.results)
    inner = replace(op, operands=tuple(arguments), results=results)
    words = [*str(access).split(), access.update, access.failure, element]
    name = "_".join(filter(None, [*words, "local" * access.single_thread]))
    return replace(ir.main(arguments, [inner], results), name=name)


def _call(name: str, operands: Sequence[Value], results: Sequence[Value]) -> Op:
    return Op("func.call", tuple(results), tuple(operands), ir.attributes(callee=f"@{name}"))


class _Builder:
    def __init__(self, choices: Choices, dialect: Dialect, values: ir.Values) -> None:
        self._choices, self._new = choices, values.new
        self._start = self._new("none") if dialect == "dataflow" else None
        self._weights = {kind: choices.integer(0, 2) for kind in ORDERINGS}
        self._weights["load"] += 1
        self._orderings = [name for name in _ALL_ORDERINGS if choices.chance(Odds.ordering_allowed)]
        is_mixed = not self._start and choices.chance(Odds.mixed_widths)
        self._elements = choices.shuffled(_WIDTHS)[:2] if is_mixed else [_DATA]
        self._repeats = choices.pick(Odds.as_before)
        self._offsets = choices.pick(Odds.address_with_offset)
        self._control, self._else_arm = choices.pick(Odds.control), choices.pick(Odds.else_arm)
        self._deepest, self._longest = choices.pick((3, 3, 1)), choices.pick((3, 3, 1))
        self._volatile = choices.pick(Odds.volatile)
        self._plain = choices.pick(Odds.plain)
        self._single_thread = choices.pick(Odds.single_thread)
        self._controls = [
            name for name in ("if", "for", "while") if choices.chance(Odds.control_allowed)
        ]
        if choices.chance(Odds.one_kind):
            # Passes merge, sink and hoist only accesses that are alike, and none that is volatile.
            self._weights = {choices.pick(("load", "store", "store")): 1}
            self._orderings = [choices.pick(("unordered", "monotonic"))]
            self._volatile, self._controls = 0, choices.pick((self._controls, ["if"]))
        self._left = choices.integer(2, 10)
        self._ops: list[Op] = []
        self._scope = [self._new(type_) for type_ in ("i1", "i1", _COUNTER, _DATA, _DATA)]
        self._scope += [self._new("index") for _ in range(2 if self._start else 0)]
        memory = _MEMREF if self._start else _POINTER
        self._memories = [self._new(memory) for _ in range(choices.integer(1, 3))]
        self._trips = self._scope[2]
        self._symbols: dict[str, ir.Symbol] = {}
        self._packs, self._in_callee, self._external_call = False, 0.0, 0.0

    def _widen(self) -> None:
        """With what only a whole module of the LLVM dialect can have."""
        choices = self._choices
        self._in_callee = choices.pick(Odds.in_callee)
        self._external_call = choices.pick(Odds.external_call)
        if choices.chance(Odds.packs_halves):
            self._packs, self._elements = True, ["i64", *self._elements[1:]]
            self._scope.append(self._new(_FLOAT))
        if choices.chance(Odds.has_globals):
            for each in _GLOBALS[: choices.integer(1, len(_GLOBALS))]:
                self._symbols[each.name] = each
                name = ir.attributes(global_name=f"@{each.name}")
                self._ops.append(Op(ir.ADDRESS_OF, (self._new(_POINTER),), attributes=name))

    def function(self) -> Function:
        start = (self._start,) if self._start else ()
        if not start:
            self._widen()
        arguments = (*start, *self._scope, *self._memories)
        # Only with noalias does Loom have several partitions, and only the six rules cross them.
        likelihood = self._choices.pick(Odds.graph_noalias if self._start else Odds.noalias)
        noalias = frozenset(m for m in self._memories if self._choices.chance(likelihood))
        self._memories = [*(op.results[0] for op in self._ops), *self._memories]
        while self._left > 0:
            self._statement(0)
        if self._start:
            block = Block(arguments, (*self._ops, Op("dataflow.graph.return", operands=start)))
            return Function("dataflow.graph", "main", (block,), noalias)
        data = [v for op in self._ops if op.operands for v in op.results if v.type == _DATA]
        kept = [value for value in data if not self._choices.chance(Odds.result_dropped)]
        function = replace(ir.main(arguments, self._ops, kept), noalias=noalias)
        return ir.linked(function, self._symbols) if self._symbols else function

    def statement_among(self, scope: Sequence[Value], pointers: list[Value]) -> list[Op]:
        self._memories, self._trips = pointers, self._number(2, _COUNTER)
        self._scope = [self._number(1, "i1"), self._number(5, _DATA), self._trips]
        self._scope += [value for value in scope if value.type in ("i1", _DATA)]
        self._statement(self._deepest - 1)
        return self._ops

    def _add(self, op: Op) -> tuple[Value, ...]:
        self._ops.append(op)
        # An i64 in scope is a loop's counter, and small enough to be an index.
        self._scope += [value for value in op.results if value.type != _COUNTER]
        return op.results

    def _emit(self, name: str, type_: str, *operands: Value, **attributes: str) -> Value:
        return self._add(Op(name, (self._new(type_),), operands, ir.attributes(**attributes)))[0]

    def _number(self, number: int, type_: str) -> Value:
        op = _constant(self._new(type_), number)
        assert op
        self._ops.append(op)
        return op.results[0]

    def _value(self, type_: str) -> Value:
        alike = [value for value in reversed(self._scope) if value.type == type_]
        return self._choices.pick(alike[: self._choices.integer(1, len(alike))])

    def _data(self, element: str) -> Value:
        if self._packs and element == "i64" and self._choices.chance(Odds.packed):
            return self._packed()
        form = self._choices.integer(0, 5)
        if form < 3:
            return self._as(element, self._value(_DATA))
        if form < 5:
            return self._number(self._choices.integer(0, 9), element)
        name = self._choices.pick(["arith.addi", "arith.xori", "arith.subi"])
        return self._as(element, self._emit(name, _DATA, self._value(_DATA), self._value(_DATA)))

    def _packed(self) -> Value:
        """Two halves in one number, which a target may find cheaper to store one by one."""
        halves = [self._value(_DATA), self._value(_DATA)]
        if self._choices.chance(Odds.float_half):
            bits = self._emit("arith.bitcast", _DATA, self._value(_FLOAT))
            halves[self._choices.integer(0, 1)] = bits
        low, high = (self._as("i64", half) for half in halves)
        shifted = self._emit("arith.shli", "i64", high, self._number(32, "i64"))
        return self._emit("arith.ori", "i64", low, shifted)

    def _as(self, type_: str, value: Value) -> Value:
        if value.type == type_:
            return value
        is_wider = integers.width(type_) > integers.width(value.type)
        return self._emit("arith.extui" if is_wider else "arith.trunci", type_, value)

    def _compare(self, predicate: str, one: Value, other: Value) -> Value:
        number = integers.PREDICATES.index(predicate)
        return self._emit("arith.cmpi", "i1", one, other, predicate=f"{number} : i64")

    def _address(self, element: str) -> list[Value]:
        if not self._choices.chance(self._repeats):
            self._memories = self._choices.shuffled(self._memories)
        memory, counter = self._memories[0], self._value(_COUNTER)
        by_counter = counter != self._trips and self._choices.chance(Odds.address_by_counter)
        if self._start:
            if by_counter:
                return [memory, self._emit("arith.index_cast", "index", counter)]
            return [memory, self._value("index")]
        if not by_counter and not self._choices.chance(self._offsets):
            return [memory]
        indices = f"array<i32: {integers.DYNAMIC_INDEX if by_counter else 1}>"
        operands = [memory, counter] if by_counter else [memory]
        name = "llvm.getelementptr"
        return [
            self._emit(name, _POINTER, *operands, elem_type=element, rawConstantIndices=indices)
        ]

    def _access(self) -> None:
        choices, kind = self._choices, self._choices.weighted(self._weights)
        orderings = [name for name in ORDERINGS[kind] if name in self._orderings]
        if kind in ("load", "store") and choices.chance(self._plain):
            orderings = []
        ordering = choices.pick(orderings or ORDERINGS[kind][:1])
        access = Access(
            kind,
            ordering,
            kind != "fence" and choices.chance(self._volatile),
            choices.pick(UPDATES) if kind == "rmw" else "",
            choices.pick(FAILURE_ORDERINGS[: choices.integer(1, 3)]) if kind == "cmpxchg" else "",
            bool(ordering) and choices.chance(self._single_thread),
        )
        element = choices.pick(self._elements)
        data = [self._data(element) for _ in range(access.may_write + (kind == "cmpxchg"))]
        address = [] if kind == "fence" else self._address(element)
        op = _access_op(access, address, data, self._start, element, self._new)
        if self._in_callee and choices.chance(self._in_callee):
            callee = _callee_for(op, access, element)
            self._symbols[callee.name] = callee
            op = _call(callee.name, op.operands, op.results)
        results = self._add(op)
        if kind == "cmpxchg" and not self._start:
            results = tuple(
                self._emit("llvm.extractvalue", type_, *results, position=f"array<i64: {k}>")
                for k, type_ in enumerate((element, "i1"))
            )
        if access.reads:
            self._as(_DATA, results[0])

    def _statement(self, depth: int) -> None:
        if depth < self._deepest and self._controls and self._choices.chance(self._control):
            build = {"if": self._if, "for": self._for, "while": self._while}
            region = build[self._choices.pick(self._controls)]
            region(depth + 1)
            if self._choices.chance(self._repeats):
                region(depth + 1)
        elif self._external_call and self._choices.chance(self._external_call):
            name = self._choices.pick([*_EXTERNALS])
            takes, gives = _EXTERNALS[name]
            given = [self._address(_DATA)[0] if t == _POINTER else self._data(t) for t in takes]
            self._symbols[name] = ir.Declaration(name)
            self._add(_call(name, given, [*map(self._new, gives)]))
        else:
            self._left -= 1
            self._access()

    def _region(
        self, depth: int, types: Sequence[str], least: int, end: Callable[[tuple[Value, ...]], Op]
    ) -> Region:
        outer = self._ops, self._scope
        arguments = tuple(map(self._new, types))
        self._ops, self._scope = [], [*self._scope, *arguments]
        for _ in range(self._choices.integer(least, max(least, min(self._longest, self._left)))):
            self._statement(depth)
        terminator = end(arguments)
        block = Block(arguments, (*self._ops, terminator))
        self._ops, self._scope = outer
        return (block,)

    def _yield(self, types: Sequence[str]) -> Callable[[tuple[Value, ...]], Op]:
        return lambda _: Op("scf.yield", operands=tuple(map(self._value, types)))

    def _if(self, depth: int) -> None:
        condition = self._value("i1")
        if self._choices.chance(Odds.compared_data):
            predicate = self._choices.pick(["ne", "eq", "slt"])
            condition = self._compare(predicate, self._value(_DATA), self._number(1, _DATA))
        types = [_DATA] * self._choices.chance(Odds.if_result)
        then = self._region(depth, [], 1, self._yield(types))
        has_else = types or self._choices.chance(self._else_arm)
        otherwise = self._region(depth, [], 0, self._yield(types)) if has_else else ()
        self._add(Op("scf.if", tuple(map(self._new, types)), (condition,), (), (then, otherwise)))

    def _limit(self) -> Value:
        if self._choices.chance(Odds.trips_from_argument):
            return self._trips
        return self._number(self._choices.pick([2, 3, 1, 0]), _COUNTER)

    def _for(self, depth: int) -> None:
        bounds = self._number(0, _COUNTER), self._limit(), self._number(1, _COUNTER)
        types = [_DATA] * self._choices.chance(Odds.loop_result)
        operands = (*bounds, *map(self._value, types))
        body = self._region(depth, [_COUNTER, *types], 1, self._yield(types))
        self._add(Op("scf.for", tuple(map(self._new, types)), operands, (), (body,)))

    def _while(self, depth: int) -> None:
        def test(counter: tuple[Value, ...]) -> Op:
            goes_on = self._compare("slt", counter[0], self._limit())
            return Op("scf.condition", operands=(goes_on, *counter))

        def advance(counter: tuple[Value, ...]) -> Op:
            following = self._emit("arith.addi", _COUNTER, counter[0], self._number(1, _COUNTER))
            return Op("scf.yield", operands=(following,))

        first = self._number(0, _COUNTER)
        regions = (
            self._region(depth, [_COUNTER], 0, test),
            self._region(depth, [_COUNTER], 1, advance),
        )
        self._ops.append(Op("scf.while", (self._new(_COUNTER),), (first,), (), regions))


def _class_of(function: Function) -> Callable[[Function], bool]:
    allowed = _nonpositive_steps(function)
    return lambda smaller: _nonpositive_steps(smaller) <= allowed and execution.terminates(smaller)


def _nonpositive_steps(function: Function) -> int:
    """A loop whose step is not positive is invalid, even where it never runs."""
    constants = (op for op in function.all_ops if op.name == "arith.constant")
    positive = {op.results[0] for op in constants if op.attribute("value")[0] in "123456789"}
    return sum(op.name == "scf.for" and op.operands[2] not in positive for op in function.all_ops)


def _complexity(function: Function) -> int:
    strength = sum(
        20 * list(ORDERINGS).index(access.kind)
        + 2 * _SIMPLEST_FIRST.index(access.ordering)
        + ("", *FAILURE_ORDERINGS).index(access.failure)
        + access.volatile
        + access.single_thread
        + (access.update not in ("", "xchg"))
        for access in accesses.accesses_in(function)
    )
    other_widths = sum(type_ != _DATA for type_ in accesses.elements(function))
    is_unusual = machines.triple_of(function) not in ("", machines.USUAL.triple)
    links = sum(bool(ir.symbol_of(op)) for op in function.all_ops)
    return strength + other_widths + len(function.noalias) + is_unusual + links


def _weaker(access: Access) -> Iterator[Access]:
    """Towards a plain load, so that one bug ends in one form whichever access first showed it."""
    for kind in ("load", "store"):
        if kind != access.kind:
            orderings = [o for o in ORDERINGS[kind] if access.ordering and o != "unordered"]
            yield from (Access(kind, ordering, access.volatile) for ordering in orderings or [""])
    yield from (access._replace(ordering=ordering) for ordering in ORDERINGS[access.kind])
    yield access._replace(volatile=False)
    yield access._replace(single_thread=False)
    yield access._replace(update=access.update and "xchg", failure=access.failure and "monotonic")


def _unlinked(function: Function) -> Iterator[Function]:
    """For the usual machine, with a callee's body for a call, or with an argument for a global."""
    if function.machine:
        yield machines.placed_on(function, machines.USUAL)
    callees = {each.name: each for each in function.with_callees[1:] if len(each.body) == 1}
    for op in function.all_ops if function.symbols else ():
        if op.name == ir.ADDRESS_OF:
            entry, *rest = ir.replaced(function, op).body
            yield replace(function, body=(Block((*entry.arguments, *op.results), entry.ops), *rest))
        elif callee := callees.get(ir.symbol_of(op)):
            (body,) = ir.renumber(callee, ir.Values(function).new("").number).body
            values = dict(zip(body.arguments, op.operands, strict=True))
            returned = (values.get(value, value) for value in body.ops[-1].operands)
            values |= zip(op.results, returned, strict=True)
            yield ir.substitute(ir.replaced(function, op, *body.ops[:-1]), values)


def _simplify(function: Function) -> Iterator[Function]:
    yield from _unlinked(function)
    for memory in sorted(function.noalias):
        yield replace(function, noalias=function.noalias - {memory})
    new, needed = ir.Values(function).new, ir.used(function.body)
    for op in function.all_ops:
        access = access_of(op)
        if not access or op.name.startswith("memref."):
            continue
        start = op.operands[-1] if op.name.startswith("dataflow.") else None
        operands = [value for value in op.operands if value != start]
        if access.kind == "store" and not start:
            operands.reverse()
        address, data = operands[: 2 if start else 1], operands[2 if start else 1 :]
        element = (*data, *op.results, Value(0, _DATA))[0].type if address else _DATA
        if element != _DATA and not start and access.kind in ("load", "store"):
            sevens = [new(_DATA) for _ in data]
            lost = [_constant(v, 7) for v in (*sevens, *op.results) if v in (*sevens, *needed)]
            usual = _access_op(access, [function.arguments[-1]], sevens, start, _DATA, new)
            if function.arguments[-1].type == _POINTER:
                yield ir.replaced(function, op, *filter(None, lost), usual)
        for weaker in _weaker(access):
            if weaker.kind == access.kind:
                changed = _access_op(weaker, address, data, start, element, new)
                yield ir.replaced(function, op, replace(changed, results=op.results))
            elif address and (data or weaker.kind == "load"):
                stored = data[-1:] if weaker.kind == "store" else []
                changed = _access_op(weaker, address, stored, start, element, new)
                lost = [_constant(value, 0) for value in op.results if value in needed]
                yield ir.replaced(function, op, *filter(None, lost), changed)


LLVM = Rules(
    accesses.features,
    partial(_attempt, "llvm"),
    isolated=False,
    constant=_constant,
    simplify=_simplify,
    complexity=_complexity,
    class_of=_class_of,
    can_mutate=_can_mutate,
    fresh=_fresh,
    # Another pointer or counter could break an alignment, or make a loop endless.
    is_free=lambda value: value.type == _DATA,
    is_valid_mutant=lambda mutant: not _nonpositive_steps(mutant) and execution.terminates(mutant),
)
DATAFLOW = replace(LLVM, features=sequencing.features, attempt=partial(_attempt, "dataflow"))
