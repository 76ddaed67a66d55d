"""What the side-effect-free scalar operations of the arith and LLVM dialects compute.

A value is an unsigned number of its type's width. Pointers and indices have 64 bits, and a
struct is a tuple.
"""

import operator
import re
import zlib
from collections.abc import Callable
from functools import cache, lru_cache
from typing import Any, TypeAlias

from ttfuzz.reference.mlir.ir import Attributes, Op, Undefined, Unsupported, types
from ttfuzz.reference.mlir.machines import shape_of

Scalar: TypeAlias = Callable[..., Any]

# In the order of MLIR's enumerations.
PREDICATES = ("eq", "ne", "slt", "sle", "sgt", "sge", "ult", "ule", "ugt", "uge")
STREAM_STEPS = ("add", "sub", "mul", "sdiv", "udiv", "shl", "ashr", "lshr")
# In llvm.getelementptr's list of indices, one that is an operand.
DYNAMIC_INDEX = -(2**31)

_SPELLINGS = {
    "addi": "add", "subi": "sub", "muli": "mul", "andi": "and", "ori": "or", "xori": "xor",
    "divsi": "sdiv", "divui": "udiv", "remsi": "srem", "remui": "urem",
    "shli": "shl", "shrsi": "ashr", "shrui": "lshr",
    "maxsi": "smax", "minsi": "smin", "maxui": "umax", "minui": "umin",
    "extsi": "sext", "index_cast": "sext", "extui": "zext", "index_castui": "zext",
    "trunci": "zext", "trunc": "zext", "freeze": "zext", "bitcast": "zext", "cmpi": "icmp",
    "ptrtoint": "zext", "inttoptr": "zext", "ptrmask": "and",
    "_and": "and", "_or": "or", "_xor": "xor", "max": "smax", "min": "smin",
}  # fmt: skip
_UNSIGNED: dict[str, Scalar] = {
    "add": operator.add,
    "sub": operator.sub,
    "mul": operator.mul,
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "nand": lambda a, b: ~(a & b),
    "xchg": lambda _, b: b,
    "udiv": operator.floordiv,
    "urem": operator.mod,
    "umax": max,
    "umin": min,
    "zext": lambda a: a,
}
_SIGNED: dict[str, Scalar] = {
    "smax": max,
    "smin": min,
    "sext": lambda a: a,
    "sdiv": lambda a, b: abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1),
    "srem": lambda a, b: abs(a) % abs(b) * (-1 if a < 0 else 1),
}


@cache
def width(type_: str) -> int:
    if type_ in ("index", "!llvm.ptr"):
        return 64
    if match := re.fullmatch(r"(?:i|f|bf)(\d+)", type_):
        return int(match[1])
    raise Unsupported(f"the type {type_}")


def signed(value: int, bits: int) -> int:
    return value - (value >> (bits - 1) << bits)


def arithmetic(name: str, bits: int, result_bits: int) -> Scalar | None:
    name, mask = _SPELLINGS.get(name, name), (1 << result_bits) - 1
    if plain := _UNSIGNED.get(name):
        return lambda *values: plain(*values) & mask
    if on_signed := _SIGNED.get(name):
        return lambda *values: on_signed(*(signed(value, bits) for value in values)) & mask
    if name == "fshl":
        return lambda high, low, by: (high << bits | low) << by % bits >> bits & mask
    if name == "fshr":
        return lambda high, low, by: (high << bits | low) >> by % bits & mask
    if name not in ("shl", "lshr", "ashr"):
        return None

    def shift(value: int, by: int) -> int:
        if by >= bits:
            raise Undefined("a shift by the whole width")
        if name == "shl":
            return value << by & mask
        return (signed(value, bits) if name == "ashr" else value) >> by & mask

    return shift


def comparison(predicate: int, bits: int) -> Scalar:
    name = PREDICATES[predicate]
    compare = getattr(operator, name[-2:])
    if name.startswith("s"):
        sign = 1 << bits - 1
        return lambda a, b: int(compare(a ^ sign, b ^ sign))
    return lambda a, b: int(compare(a, b))


def meaning(op: Op, *, uninterpreted: bool = False, pointer_bytes: int = 8) -> Scalar:
    """The function from an operation's operands to its one result.

    With `uninterpreted`, other arithmetic (on floats, say) is some fixed function of its operands.
    That is sound only for a compiler that leaves it as it is.
    """
    if op.name == "llvm.getelementptr":
        return _address(op.attributes, tuple(types(op.operands[1:])), pointer_bytes)
    if len(op.results) == 1 and not op.regions:
        operand = op.operands[-1].type if op.operands else op.results[0].type
        if found := _meaning(op.name, op.attributes, operand, op.results[0].type, uninterpreted):
            return found
    raise Unsupported(op.name)


@lru_cache(maxsize=4096)
def _meaning(
    full_name: str, attributes: Attributes, operand: str, result: str, uninterpreted: bool
) -> Scalar | None:
    op = Op(full_name, attributes=attributes)
    dialect, name = full_name.partition(".")[0], full_name.rpartition(".")[2]
    if dialect not in ("arith", "llvm", "math") and full_name != "dataflow.constant":
        return None
    if name in ("undef", "poison", "zero") and result.startswith("!llvm.struct"):
        return lambda: (0,) * (result.count(",") + 1)
    if name in ("constant", "undef", "poison", "zero"):
        text = op.attribute("value", op.attribute("const_value", "0")).partition(" :")[0]
        text = {"true": "1", "false": "0"}.get(text, text)
        if re.fullmatch(r"-?\d+", text):
            constant = int(text) % (1 << width(result))
        elif uninterpreted:
            constant = zlib.crc32(text.encode())
        else:
            raise Unsupported(f"a constant of type {result}")
        return lambda *_: constant
    if name == "select":
        return lambda condition, a, b: a if condition else b
    if name in ("extractvalue", "insertvalue"):
        field, *deeper = op.integers("position")
        if deeper:
            raise Unsupported("a nested aggregate")
        if name == "extractvalue":
            return operator.itemgetter(field)
        return lambda struct, value: (*struct[:field], value, *struct[field + 1 :])
    if match := re.fullmatch(r"llvm\.intr\.([su])(add|sub|mul)\.with\.overflow", full_name):
        return _with_overflow(_UNSIGNED[match[2]], width(operand), is_signed=match[1] == "s")
    if name in ("cmpi", "icmp"):
        return comparison(op.integer("predicate"), width(operand))
    found = arithmetic(name, width(operand), width(result))
    if found or not uninterpreted or dialect == "llvm":
        return found
    return lambda *values: zlib.crc32(repr((name, values)).encode()) % (1 << min(2, width(result)))


def _with_overflow(compute: Scalar, bits: int, *, is_signed: bool) -> Scalar:
    def checked(*values: int) -> tuple[int, int]:
        exact = compute(*(signed(value, bits) if is_signed else value for value in values))
        kept = exact % (1 << bits)
        return kept, int(exact != (signed(kept, bits) if is_signed else kept))

    return checked


@lru_cache(maxsize=1024)
def _address(attributes: Attributes, index_types: tuple[str, ...], pointer_bytes: int) -> Scalar:
    op = Op("llvm.getelementptr", attributes=attributes)
    shape, offset, strides = shape_of(op.attribute("elem_type"), pointer_bytes), 0, []
    for depth, index in enumerate(op.integers("rawConstantIndices")):
        if depth and not 0 <= (index if shape.is_struct else 0) < len(shape.parts):
            raise Unsupported("llvm.getelementptr with an index that its type has no place for")
        if depth and shape.is_struct:
            offset += sum(field.size for field in shape.parts[:index])
            shape = shape.parts[index]
            continue
        shape = shape.parts[0] if depth else shape
        if index == DYNAMIC_INDEX:
            strides.append(shape.size)
        else:
            offset += shape.size * index
    steps = list(zip(strides, map(width, index_types), strict=False))

    def address(base: int, *indices: int) -> int:
        for (stride, bits), index in zip(steps, indices, strict=True):
            base += stride * signed(index, bits)
        return base + offset

    return address
