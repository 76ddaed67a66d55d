"""Random TOSA functions of arithmetic under `cond_if` and `while_loop`, and their neighbours.

Each is valid and ends by construction. Some then get one operand swapped for a value from outside
its region, or a statement past a limit of the level, which is the only thing wrong with them.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.mlir.policy import TosaOdds as Odds
from ttfuzz.generators.mlir.rules import Rules
from ttfuzz.generators.mlir.tosa_limits import near_a_limit
from ttfuzz.generators.steering import Steering
from ttfuzz.reference.mlir import ir, reader, tosa
from ttfuzz.reference.mlir.ir import Block, Function, Invalid, Op, Region, Unsupported, Value
from ttfuzz.reference.mlir.tosa import ELEMENTWISE, IF, WHILE, Shape, parts, tensor_type
from ttfuzz.reference.mlir.tosa_features import features
from ttfuzz.reference.mlir.tosa_levels import exceeded

_SHIFT = "tensor<1xi8>"
_IDENTITY, _OTHER_ELEMENTS = "tosa.identity", ("f32", "i8", "i16")
_SHAPES: tuple[Shape, ...] = ((), (3,), (1,), (2, 2), (2, 1, 3))
_ELEMENTS = (
    *(("i32",), ("f32",), ("f32",), ("i32", "f32")),
    *(("i32", "i8"), ("i32", "i16", "i8"), ("f32", "i16", "i8")),
)
# Neutral and absorbing elements, and numbers that a narrower type or a rounding changes.
_SPLATS = {
    "i1": (0, 1),
    "i8": (0, 1, -1, 2, 6, 127, -128),
    "i16": (0, 1, -1, 2, 128, 256, -129, 32767),
    "i32": (0, 0, 1, 1, -1, 2, 6, 200, 256, -300, 65536, 98304),
    "f32": (0, 0, 1, 1, -1, 0.5, 1.5, -2.5, 2.75, 300, -40000),
}
_MAX_TRIPS = 3
# Many edits break a loop's counter. After this many trips, a candidate is taken not to end.
_MOST_TRIPS_TRIED = 10


def _attempt(choices: Choices, steering: Steering) -> Function | None:
    function = _Builder(choices, steering.missing, ir.Values()).function()
    if choices.chance(Odds.capture):
        function = _with_capture(function, choices)
    elif choices.chance(Odds.near_limit):
        function = near_a_limit(function, choices)
    function = ir.renumber(ir.without_unused_arguments(function))
    return function if _is_illegal(function) or tosa.examples(function) else None


def _is_illegal(function: Function) -> bool:
    return bool(tosa.captures(function) or exceeded(function))


def _is_valid(function: Function) -> bool:
    return not _is_illegal(function) and _is_runnable(function, if_unsure=False)


def _fresh(
    function: Function, scope: Sequence[Value], choices: Choices, steering: Steering
) -> Sequence[Op]:
    return _Builder(choices, steering.missing, ir.Values(function)).statement_among(scope)


class _Builder:
    def __init__(self, choices: Choices, missing: frozenset[str], values: ir.Values) -> None:
        self._choices, self._values = choices, values
        # A fault in control flow would hide what becomes of the arithmetic.
        self._depth = 0 if choices.chance(Odds.no_control) else choices.integer(1, 3)
        self._length = choices.integer(1, 4)
        self._constants = choices.pick(Odds.new_constant)
        self._broadcasts = choices.pick(Odds.broadcast_axis)
        self._controls = choices.pick([(IF,), (WHILE,), (IF, WHILE), (WHILE, IF)])
        self._controls_left = choices.integer(1, 6)
        self._names = [
            name
            for name in (*ELEMENTWISE, "mul", "select", "select", "cast", "cast", "cast")
            if name not in missing and choices.chance(Odds.operation_allowed)
        ]
        self._elements = choices.pick(_ELEMENTS)
        self._shapes = [(), choices.pick(_SHAPES)]
        self._ranked = choices.pick(Odds.ranked_condition)
        # The block being built.
        self._ops: list[Op] = []
        self._scope: list[Value] = []

    def function(self) -> Function:
        types = [tensor_type(self._one_element(), "i1")]
        types += [self._type() for _ in range(self._choices.integer(1, 4))]
        arguments = [self._values.new(type_) for type_ in types]
        self._scope = list(arguments)
        self._statements(0)
        if not self._depth:
            for _ in range(self._length):
                self._arithmetic()
        elif not any(op.regions for op in self._ops):
            self._control(0)
        # Nearly every result is returned, so that a wrong one shows.
        needed = ir.used((Block((), tuple(self._ops)),))
        loose = [value for op in self._ops for value in op.results if value not in needed]
        return ir.main(arguments, self._ops, loose[-6:])

    def statement_among(self, scope: Sequence[Value]) -> Sequence[Op]:
        self._scope = list(scope)
        if self._depth and self._choices.chance(Odds.control):
            self._control(self._depth - 1)
        else:
            self._arithmetic()
        return self._ops

    def _type(self) -> str:
        element = "i1" if self._choices.chance(Odds.boolean) else self._choices.pick(self._elements)
        return tensor_type(self._choices.pick(self._shapes), element)

    def _add(self, op: Op) -> Value:
        self._ops.append(op)
        self._scope += op.results
        return op.results[0]

    def _emit(self, name: str, type_: str, *operands: Value) -> Value:
        return self._add(Op(f"tosa.{name}", (self._values.new(type_),), operands))

    def _number(self, number: int, shape: Shape) -> Value:
        return self._add(tosa.filled(self._values.new(tensor_type(shape, "i32")), number))

    def _value(self, type_: str) -> Value:
        """A value in scope, more likely a recent one, or a new constant."""
        alike = [value for value in reversed(self._scope) if value.type == type_]
        if alike and not self._choices.chance(self._constants):
            return self._choices.pick(alike[: self._choices.integer(1, len(alike))])
        tensor = tosa.draw_tensor(type_, self._choices.integer)
        if self._choices.chance(Odds.splat):
            tensor = np.full_like(tensor, self._choices.pick(_SPLATS[parts(type_)[1]]))
        return self._add(tosa.constant(self._values.new(type_), tensor))

    def _statements(self, depth: int) -> None:
        for _ in range(self._choices.integer(0, self._length)):
            has_room = depth < self._depth and self._controls_left > 0
            if has_room and self._choices.chance(Odds.control):
                self._control(depth)
            else:
                self._arithmetic()

    def _arithmetic(self) -> None:
        is_new = not self._scope or self._choices.chance(self._constants)
        first = self._value(self._type()) if is_new else self._choices.pick(self._scope)
        shape, element = parts(first.type)
        casts = [to for of, to in tosa.CASTS if of == element and to in (*self._elements, "i1")]
        takes = {"select": True, "cast": bool(casts), "mul": element in ELEMENTWISE["add"].elements}
        takes |= {name: element in rule.elements for name, rule in ELEMENTWISE.items()}
        name = self._choices.pick([name for name in self._names if takes[name]] or ["identity"])
        operands, rule = [first], ELEMENTWISE.get(name)
        if name != "cast" and (not rule or rule.arity == 2):
            operands = self._choices.shuffled([first, self._beside(shape, element)])
        if name == "select":
            operands.insert(0, self._beside(shape, "i1"))
        elif name == "cast":
            element = self._choices.pick(casts)
        elif rule and rule.is_comparison:
            element = "i1"
        shape = np.broadcast_shapes(*(parts(operand.type)[0] for operand in operands))
        if name == "mul":
            operands.append(self._values.new(_SHIFT))
            self._ops.append(tosa.filled(operands[-1], 0))
        self._emit(name, tensor_type(shape, element), *operands)

    def _beside(self, shape: Shape, element: str) -> Value:
        """An operand to go with one of this shape. Either may have an axis to broadcast."""
        whole = self._shapes[-1]
        fits = len(shape) == len(whole) and all(
            n in (1, m) for n, m in zip(shape, whole, strict=True)
        )
        extents = (
            1 if self._choices.chance(self._broadcasts) else n for n in (whole if fits else shape)
        )
        return self._value(tensor_type(tuple(extents), element))

    def _one_element(self) -> Shape:
        """The shape of a condition, which may have any rank."""
        return (1,) * self._choices.pick((1, 1, 2, 3)) if self._choices.chance(self._ranked) else ()

    def _condition(self, shape: Shape) -> Value:
        result = tensor_type(shape, "i1")
        if self._choices.chance(Odds.computed_condition):
            type_ = tensor_type(shape, "f32" if "f32" in self._elements else "i32")
            return self._emit("greater", result, self._value(type_), self._value(type_))
        return self._value(result)

    def _control(self, depth: int) -> None:
        self._controls_left -= 1
        inputs = [
            self._choices.pick(self._scope) if self._scope else self._value(self._type())
            for _ in range(self._choices.integer(0, 3))
        ]
        if self._choices.pick(self._controls) == IF:
            self._if(inputs, depth + 1)
        else:
            self._while(inputs, depth + 1)

    def _enter(self, inputs: Sequence[Value]) -> tuple[Value, ...]:
        self._ops, self._scope = [], [self._values.new(value.type) for value in inputs]
        return tuple(self._scope)

    def _leave(self, arguments: tuple[Value, ...], yielded: Sequence[Value]) -> Region:
        return (Block(arguments, (*self._ops, Op("tosa.yield", operands=tuple(yielded)))),)

    def _if(self, inputs: list[Value], depth: int) -> None:
        condition = self._condition(self._one_element())
        outer, regions = (self._ops, self._scope), []
        types: list[str] = []
        for _ in range(2):
            arguments = self._enter(inputs)
            self._statements(depth)
            recent = self._scope[-self._choices.integer(1, 3) :]
            types = types or ir.types(recent) or [self._type()]
            regions.append(self._leave(arguments, [self._value(type_) for type_ in types]))
        self._ops, self._scope = outer
        results = tuple(map(self._values.new, types))
        self._add(Op(IF, results, (condition, *inputs), regions=tuple(regions)))

    def _while(self, inputs: list[Value], depth: int) -> None:
        """Counts up to a limit, which is a constant in `cond` or is carried along unchanged."""
        start = self._choices.integer(0, 2)
        limit = start + self._choices.pick([2, 1, 0, _MAX_TRIPS])
        counter = self._choices.integer(0, len(inputs))
        shape = self._one_element()
        inputs.insert(counter, self._number(start, shape))
        carries_limit = self._choices.chance(Odds.carried_limit)
        if carries_limit:
            inputs.append(self._number(limit, shape))
        outer = self._ops, self._scope

        arguments = self._enter(inputs)
        bound = arguments[-1] if carries_limit else self._number(limit, shape)
        goes_on = self._emit("greater", tensor_type(shape, "i1"), bound, arguments[counter])
        if self._choices.chance(Odds.second_condition):
            self._statements(depth)
            goes_on = self._emit("logical_and", goes_on.type, goes_on, self._condition(shape))
        cond = self._leave(arguments, [goes_on])

        arguments = self._enter(inputs)
        self._statements(depth)
        yielded = [self._value(value.type) for value in inputs]
        count = arguments[counter]
        yielded[counter] = self._emit("add", count.type, count, self._number(1, shape))
        if carries_limit:
            yielded[-1] = arguments[-1]
        body = self._leave(arguments, yielded)

        self._ops, self._scope = outer
        results = tuple(self._values.new(value.type) for value in inputs)
        self._add(Op(WHILE, results, tuple(inputs), regions=(cond, body)))


def _capture_sites(block: Block, outer: tuple[Value, ...]) -> Iterator[tuple[Op, int, list[Value]]]:
    visible = outer + block.arguments
    for op in block.ops:
        for position, operand in enumerate(op.operands):
            if alike := [value for value in outer if value.type == operand.type]:
                yield op, position, alike
        for region in op.regions:
            yield from _capture_sites(region[0], visible)
        visible += op.results


def _with_capture(function: Function, choices: Choices) -> Function:
    sites = list(_capture_sites(function.body[0], ()))
    if not sites:
        return function
    op, position, values = choices.pick(sites)
    return ir.replaced(function, op, op.with_operand(position, choices.pick(values)))


def _class_of(function: Function) -> Callable[[Function], bool]:
    is_isolated, limits = not tosa.captures(function), exceeded(function)

    def idle(candidate: Function) -> int:
        return sum(not op.results for op in candidate.all_ops if op.regions)

    def keeps_class(candidate: Function) -> bool:
        # Control flow with no result is a corner of its own, which a reproducer should not add.
        if idle(candidate) > idle(function) or exceeded(candidate) != limits:
            return False
        if tosa.captures(candidate) or not is_isolated:
            return bool(tosa.captures(candidate)) and not is_isolated
        # If it is a user's function, the validator can still be tried on it.
        return _is_runnable(candidate, if_unsure=True)

    return keeps_class


def _is_runnable(function: Function, if_unsure: bool) -> bool:
    try:
        tosa.check_types(function)
        return bool(tosa.examples(function, _MOST_TRIPS_TRIED, 1))
    except Invalid:
        return False
    except Unsupported:
        return if_unsure


def _constant(value: Value, number: int) -> Op | None:
    with suppress(Unsupported):
        return tosa.filled(value, number)
    return None


def _is_arithmetic(op: Op) -> bool:
    return len(op.results) == 1 and bool(op.operands) and not op.regions and op.name != _IDENTITY


def _complexity(function: Function) -> int:
    types = sum(sum(map(v.type.count, ("x", *_OTHER_ELEMENTS))) for v in ir.defined(function.body))
    return types + sum(map(_is_arithmetic, function.all_ops))


def _simplify(function: Function) -> Iterator[Function]:
    """Ending earlier, with an identity for an operation, with scalars, or with i32 for a type."""
    *ops, end = function.body[0].ops
    for op in filter(_is_arithmetic, ops):
        yield ir.replaced(function, end, replace(end, operands=op.results))
    for op in filter(_is_arithmetic, function.all_ops):
        type_ = op.results[0].type
        for value in (value for value in op.operands if value.type == type_):
            yield ir.replaced(function, op, Op(_IDENTITY, op.results, (value,)))
        if source := _constant(ir.Values(function).new(type_), 0):
            yield ir.replaced(function, op, source, Op(_IDENTITY, op.results, source.results))
    with suppress(Unsupported):
        tosa.check_types(function)
        shifts = {op.operands[2] for op in function.all_ops if op.name == "tosa.mul"}
        free = ir.defined(function.body) - shifts
        scalars = {v: tensor_type((), parts(v.type)[1]) for v in free}
        plain = ({v: v.type.replace(other, "i32") for v in free} for other in _OTHER_ELEMENTS)
        for new_types in (scalars, *plain):
            values = {old: Value(old.number, type_) for old, type_ in new_types.items()}
            simpler = ir.rewrite(ir.substitute(function, values), _retyped_constant)
            with suppress(ir.Unjudgeable):
                tosa.check_types(simpler)
                yield simpler


def _retyped_constant(op: Op) -> list[Op] | None:
    if op.name != "tosa.const" or op.attribute("values").endswith(op.results[0].type):
        return None
    # A fold may go wrong for one number only.
    return [tosa.filled(op.results[0], int(reader.dense_elements(op.attribute("values"))[0]))]


TOSA = Rules(
    features,
    _attempt,
    isolated=True,
    constant=_constant,
    simplify=_simplify,
    complexity=_complexity,
    class_of=_class_of,
    can_mutate=_is_valid,
    fresh=_fresh,
    is_free=lambda _: True,
    is_valid_mutant=_is_valid,
)
