"""One operator or function, applied to the scalars or blocks that a thread has evaluated."""

from math import prod
from typing import Any

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.errors import Undefined, Unsupported
from ttfuzz.reference.kernel.operations import BLOCK_OPERATORS, REDUCTIONS, SCALAR_OPERATORS
from ttfuzz.reference.kernel.run import Run
from ttfuzz.reference.kernel.shapes import BlockType, result_type
from ttfuzz.reference.kernel.terms import Term


def on_scalars(run: Run, name: str, args: list[Any]) -> Any:
    if name in ("//", "%"):
        if args[1] == 0:
            raise Undefined("a division by zero")
        run.least_division_operand = min(run.least_division_operand, *args)
    if name in ("<<", ">>") and not 0 <= args[1] < 31:
        raise Undefined("a shift by a negative or huge amount")
    result = SCALAR_OPERATORS[name](*args)
    if abs(result) >= 2**31:
        raise Undefined("an index that overflows 32 bits")
    return result


def on_blocks(run: Run, op: m.Op, terms: tuple[Term, ...], scalars: list[Any]) -> Term:
    if scalars:
        function, shape = "fill" if op.name == "fill" else "scale", op.shape or terms[0].shape
        return Term(function, terms if function == "scale" else (), shape, float(scalars[0]))
    # Dtypes were checked in the outline; only the shape matters here.
    result = result_type(op, [BlockType(term.shape, "") for term in terms])
    assert result
    function = BLOCK_OPERATORS.get(op.name, op.name)
    if function == "broadcast":
        terms = terms[:1]
    elif function in REDUCTIONS and len(terms) == 2:
        terms = (_scaled(run, op, *terms),)
    run.spend(prod(result.shape) * (terms[0].shape[-1] if "matmul" in function else 1))
    return Term(function, terms, result.shape, op.dims)


def _scaled(run: Run, op: m.Op, operand: Term, scaler: Term) -> Term:
    """The chip wants one factor all over a scaler, so one that comes from a tensor is given 1."""
    if scaler.function == "input":
        position, tiles = scaler.detail
        run.scalers.update((position, tile) for tile in tiles)
        return operand
    if scaler.function != "fill":
        raise Unsupported("a reduction's scaler that is neither read from a tensor nor a fill")
    if scaler.detail == 1:
        return operand
    if len({dim % 2 for dim in op.dims}) == 2:
        raise Unsupported("a scaler other than 1 over both dimensions, which is applied twice")
    if op.name == "reduce_max":
        raise Unsupported("a maximum with a scaler other than 1")
    return Term("scale", (operand,), operand.shape, scaler.detail)
