"""One operator or function, applied to the scalars or blocks that a thread has evaluated."""

from math import frexp, isnan, prod
from typing import Any

from ttfuzz.reference.kernel.execution.run import Element, Run
from ttfuzz.reference.kernel.execution.terms import MOVES, Term
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations as ops
from ttfuzz.reference.kernel.language.errors import Undefined, Unsupported
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE
from ttfuzz.reference.kernel.language.shapes import BlockType, result_type


def on_scalars(run: Run, name: str, args: list[Any]) -> Any:
    if name in ("//", "%"):
        if args[1] == 0:
            raise Undefined("a division by zero")
        if args[0] < 0 or args[1] < 0:
            run.least_division_operand = min(run.least_division_operand, *args)
    elif name in ("<<", ">>") and not 0 <= args[1] < 31:
        raise Undefined("a shift by a negative or huge amount")
    elif isinstance(args[0], float):
        _check_decided(*args)
    result = ops.SCALAR_OPERATORS[name](*args)
    if abs(result) >= 2**31 or any(type(arg) is int and abs(arg) >= 2**31 for arg in args):
        raise Undefined("an index that overflows 32 bits")
    return result


def _check_decided(left: float, right: float) -> None:
    """A constant is rounded to the format of the element that it is compared with."""
    doubt = 0.0
    for number in (left, right):
        if isinstance(number, Element):
            doubt += number.error
        elif not (frexp(number)[0] * 2**8).is_integer():
            doubt += abs(number) * 2**-7
    if isnan(left) or isnan(right) or (doubt and not abs(left - right) > doubt):
        raise Unsupported("a comparison of elements that is too close to call")


def on_blocks(
    run: Run, op: m.Op, terms: tuple[Term, ...], scalars: list[Any], in_buffers: tuple[bool, ...]
) -> Term:
    if op.name == "fill":
        dtype = terms[0].dtype if terms else op.dtype or DEFAULT_DTYPE
        return Term("fill", (), op.shape or terms[0].shape, dtype, float(scalars[0]))
    first = terms[0]
    if scalars:
        return Term("scale", terms, first.shape, first.dtype, float(scalars[0]))
    if op.options:
        given = dict(op.options)
        approximate = bool(given.get("approx"))
        is_unclamped = approximate and bool(given.get("skip_clamp_check"))
        options = float(given.get("scale", 1)), approximate, is_unclamped
        run.tile_operations += prod(first.shape)
        return Term("exp", terms, first.shape, first.dtype, options)
    # The outline has checked the types.
    function, shape, depth = ops.FUNCTION_OF.get(op.name, op.name), first.shape, 1
    if function == "matmul":
        shape, depth = (shape[0], terms[1].shape[1]), shape[1]
    elif function in ops.BUFFER_FUNCTIONS or function in ops.VIEWS:
        result = result_type(op, [BlockType(term.shape, "") for term in terms])
        assert result
        shape, depth = result.shape, shape[1] if function in ops.MATMULS else 1
        if function == "broadcast":
            terms = terms[:1]
        elif function in ops.REDUCTIONS and len(terms) == 2:
            terms = (_scaled(run, op, *terms),)
    run.tile_operations += prod(shape) * depth
    detail = in_buffers if function in ("add", "sub") else op.dims
    return Term(function, terms, shape, op.dtype or first.dtype, detail)


def unpacked(term: Term) -> Term:
    """A block on its way from its buffer to a store, which only float32 loses digits on."""
    return Term("copy", (term,), term.shape, term.dtype) if term.dtype == "float32" else term


def stored(term: Term, dtype: str) -> Term:
    """What a buffer of this dtype holds after a store."""
    if term.function in MOVES or term.dtype != dtype:
        return Term("copy", (term,), term.shape, dtype)
    return term


def _scaled(run: Run, op: m.Op, operand: Term, scaler: Term) -> Term:
    """The chip wants one factor all over a scaler, so one that comes from a tensor is given 1."""
    while scaler.function == "copy":
        (scaler,) = scaler.args
    if scaler.function == "input":
        run.scalers.add(scaler.detail)
        return operand
    if scaler.function != "fill":
        raise Unsupported("a reduction's scaler that is neither read from a tensor nor a fill")
    if scaler.detail == 1:
        return operand
    if len({dim % 2 for dim in op.dims}) == 2:
        raise Unsupported("a scaler other than 1 over both dimensions, which is applied twice")
    if op.name == "reduce_max":
        raise Unsupported("a maximum with a scaler other than 1")
    return Term("scale", (operand,), operand.shape, operand.dtype, scaler.detail)
