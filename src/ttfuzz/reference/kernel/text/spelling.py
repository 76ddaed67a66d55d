"""How operators, functions and constants are written in a thread's source."""

import ast
import math
from operator import truediv

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations as ops

# From those that bind least to those that bind most.
_LEVELS: tuple[dict[type[ast.AST], str], ...] = (
    {ast.Or: "or"},
    {ast.And: "and"},
    {ast.Not: "not"},
    {ast.Eq: "==", ast.NotEq: "!=", ast.Lt: "<", ast.LtE: "<=", ast.Gt: ">", ast.GtE: ">="},
    {ast.BitOr: "|"},
    {ast.BitXor: "^"},
    {ast.BitAnd: "&"},
    {ast.LShift: "<<", ast.RShift: ">>"},
    {ast.Add: "+", ast.Sub: "-"},
    {ast.Mult: "*", ast.Div: "/", ast.FloorDiv: "//", ast.Mod: "%", ast.MatMult: "@"},
    {ast.USub: "minus", ast.Invert: "~"},
)
OPERATORS = {node: name for level in _LEVELS for node, name in level.items()}
PRECEDENCE = {name: level for level, names in enumerate(_LEVELS) for name in names.values()}
_FOLDING = {name: ops.SCALAR_OPERATORS[name] for name in "+-*"} | {"/": truediv}

# The functions that only `ttl.block` has, unless a call has their older signature.
IN_BLOCK = ("fill", "broadcast", *ops.VIEWS)
OPERANDS = ("input", "lhs", "rhs", "value", "output", "scaler")
# The parameters of each function, and those that it may be given besides.
_SIGNATURES: dict[str, tuple[tuple[str, ...], tuple[str, ...]]] = {
    **dict.fromkeys((*ops.UNARY, "transpose"), (("input",), ())),
    **dict.fromkeys(ops.BINARY, (("lhs", "rhs"), ())),
    **dict.fromkeys(ops.VIEWS, (("input", "dims"), ())),
    **dict.fromkeys(ops.REDUCTIONS, (("input", "dims"), ("shape",))),
    "exp": (("input",), ops.EXP_OPTIONS),
    "matmul": (("lhs", "rhs"), ("transpose_rhs",)),
    "broadcast": (("input", "dims", "shape"), ()),
    "fill": (("value", "shape"), ("dtype",)),
    "typecast": (("input", "dtype"), ()),
}
# Up to tt-lang 1.1.1 these took a second block.
_OLDER_SIGNATURES = {
    **dict.fromkeys(ops.REDUCTIONS, ("input", "scaler", "dims")),
    "broadcast": ("input", "output", "dims"),
    "fill": ("output", "value"),
}


def ttl_function(node: ast.expr) -> str:
    """The name of the `ttl` function called, or "". The compiler also takes bare names."""
    match node.func if isinstance(node, ast.Call) else None:
        case ast.Name(name) | ast.Attribute(
            ast.Name("ttl") | ast.Attribute(ast.Name("ttl"), "math" | "block"), name
        ):
            return name
    return ""


def parameters_of(call: ast.Call) -> tuple[str, ...]:
    """Those that this call of a function on blocks must pass. Empty if it is no such call."""
    name, given = ttl_function(call), {keyword.arg for keyword in call.keywords}
    written = ast.unparse(call.func) if name in IN_BLOCK else ""
    has_two = len(call.args) + len(given - {"dims"}) == 2 and "shape" not in given
    if name in _OLDER_SIGNATURES and has_two and not written.startswith("ttl.block."):
        return _OLDER_SIGNATURES[name]
    if name not in _SIGNATURES or written not in ("", name, f"ttl.block.{name}"):
        return ()
    if name in ops.REDUCTIONS and len(call.args) > 2:
        given.add("shape")
    required, optional = _SIGNATURES[name]
    return (*required, *filter(given.__contains__, optional))


def folded(node: ast.expr) -> m.Const | None:
    """A factor such as `1 / 64`, which the compiler works out. Integers stay index arithmetic."""
    value = _literal_value(node)
    return m.Const(value) if isinstance(value, float) and not math.isnan(value) else None


def _literal_value(node: ast.expr) -> float | None:
    match node:
        case ast.Constant(int(value) | float(value)):
            return value
        case ast.UnaryOp(ast.USub(), operand) if (inner := _literal_value(operand)) is not None:
            return -inner
        case ast.BinOp(left, op, right) if (symbol := OPERATORS.get(type(op), "")) in _FOLDING:
            first, second = _literal_value(left), _literal_value(right)
            if first is not None and second is not None and (second or symbol != "/"):
                result: float = _FOLDING[symbol](first, second)
                return result
    return None
