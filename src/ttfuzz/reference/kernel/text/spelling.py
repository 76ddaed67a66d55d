"""How operators, functions and constants are written in a thread's source."""

import ast
import operator
from collections.abc import Callable

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.operations import REDUCTIONS

OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "+",
    ast.Sub: "-",
    ast.Mult: "*",
    ast.Div: "/",
    ast.FloorDiv: "//",
    ast.Mod: "%",
    ast.MatMult: "@",
    ast.LShift: "<<",
    ast.RShift: ">>",
    ast.BitAnd: "&",
    ast.BitOr: "|",
    ast.BitXor: "^",
    ast.Eq: "==",
    ast.NotEq: "!=",
    ast.Lt: "<",
    ast.LtE: "<=",
    ast.Gt: ">",
    ast.GtE: ">=",
    ast.And: "and",
    ast.Or: "or",
    ast.Not: "not",
    ast.USub: "minus",
    ast.Invert: "~",
}
_FOLDING: dict[str | None, Callable[[float, float], float]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
}


def ttl_function(call: ast.Call) -> str:
    """The name of the `ttl` function called, or "". The compiler also takes bare names."""
    match call.func:
        case ast.Name(name) | ast.Attribute(
            ast.Name("ttl") | ast.Attribute(ast.Name("ttl"), "math" | "block"), name
        ):
            return name
    return ""


def older_parameter(name: str, call: ast.Call) -> str:
    """The block that this function also took up to tt-lang 1.1.1, if this call passes one."""
    keywords = {keyword.arg for keyword in call.keywords} - {"dims"}
    if len(call.args) + len(keywords) != 2 or "shape" in keywords:
        return ""
    if name in ("fill", "broadcast"):
        return "" if ast.unparse(call.func).startswith("ttl.block.") else "output"
    return "scaler" if name in REDUCTIONS else ""


def folded(node: ast.expr) -> m.Const | None:
    """A factor such as `1 / 64`, which the compiler works out. Integers stay index arithmetic."""
    value = _literal_value(node)
    return m.Const(value) if isinstance(value, float) else None


def _literal_value(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int(value) | float(value)):
            return value
        case ast.UnaryOp(ast.USub(), operand) if (inner := _literal_value(operand)) is not None:
            return -inner
        case ast.BinOp(left, op, right) if (symbol := OPERATORS.get(type(op))) in _FOLDING:
            first, second = _literal_value(left), _literal_value(right)
            if first is not None and second is not None and (second or symbol != "/"):
                return _FOLDING[symbol](first, second)
    return None
