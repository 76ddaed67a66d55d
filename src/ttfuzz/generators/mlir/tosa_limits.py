"""Gives a TOSA function one more statement, which lies on a limit of its level or just past it."""

from collections.abc import Sequence

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.mlir.policy import TosaOdds
from ttfuzz.reference.mlir import ir
from ttfuzz.reference.mlir.ir import Block, Function, Op, Region, Value
from ttfuzz.reference.mlir.tosa import IF, WHILE, filled, tensor_type
from ttfuzz.reference.mlir.tosa_levels import LIMITS

_CONDITION, _NUMBER = "tensor<i1>", "tensor<i32>"


def near_a_limit(function: Function, choices: Choices) -> Function:
    builder = _Builder(choices, ir.Values(function))
    make = choices.pick([builder.nested, builder.ranked, builder.listed, builder.large])
    op = make(choices.chance(TosaOdds.past_limit))
    arguments = (*function.arguments, *dict.fromkeys(op.operands))
    ops = (*function.body[0].ops[:-1], op)
    return ir.main(arguments, ops, (*function.returned, op.results[-1]))


class _Builder:
    """Each operation's operands are new, and become arguments of the function."""

    def __init__(self, choices: Choices, values: ir.Values) -> None:
        self._choices, self._new = choices, values.new

    def nested(self, is_past: bool) -> Op:
        depth = LIMITS["MAX_NESTING"] + (1 if is_past else self._choices.pick([-1, -1, 0]))
        return self._control((self._new(_CONDITION), self._new(_NUMBER)), depth)

    def listed(self, is_past: bool) -> Op:
        name = self._choices.pick([IF, WHILE])
        # Within the limit even for a tool that counts the condition.
        length = LIMITS["MAX_TENSOR_LIST_SIZE"] + (1 if is_past else -(name == IF))
        return self._control((self._new(_CONDITION), *[self._new(_NUMBER)] * (length - 1)), 1, name)

    def ranked(self, is_past: bool) -> Op:
        shape = tuple(self._choices.pick([1, 1, 2]) for _ in range(LIMITS["MAX_RANK"] + is_past))
        return self._unary(self._new(tensor_type(shape, "i32")))

    def large(self, _: bool) -> Op:
        """Always past the limit, since a tensor just within it is too large to run."""
        rows = 1 << self._choices.integer(0, 16)
        shape = (rows, (1 << LIMITS["MAX_LOG2_SIZE"]) // 4 // rows)
        return self._unary(self._new(tensor_type(shape, "i32")))

    def _unary(self, operand: Value) -> Op:
        name = self._choices.pick(["bitwise_not", "abs", "identity"])
        return Op(f"tosa.{name}", (self._new(operand.type),), (operand,))

    def _like(self, values: Sequence[Value]) -> tuple[Value, ...]:
        return tuple(self._new(value.type) for value in values)

    def _control(self, inputs: tuple[Value, ...], depth: int, name: str = "") -> Op:
        """It is entered if its first input is true, and changes its last."""
        results, body = self._like(inputs), self._body(inputs, depth - 1)
        if (name or self._choices.pick([IF, WHILE])) == IF:
            return Op(IF, results, (inputs[0], *inputs), regions=(body, self._body(inputs, 0)))
        arguments = self._like(inputs)
        cond = (Block(arguments, (Op("tosa.yield", operands=arguments[:1]),)),)
        return Op(WHILE, results, inputs, regions=(cond, body))

    def _body(self, inputs: Sequence[Value], depth: int) -> Region:
        arguments = self._like(inputs)
        inner = self._control(arguments, depth) if depth else self._unary(arguments[-1])
        stop = filled(self._new(_CONDITION), 0)
        end = Op("tosa.yield", operands=(*stop.results, *arguments[1:-1], inner.results[-1]))
        return (Block(arguments, (inner, stop, end)),)
