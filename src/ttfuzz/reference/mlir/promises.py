"""What a program promises an optimiser about its inputs. Ours are not chosen to keep these."""

import re

from ttfuzz.reference.mlir import ir

_ABOUT_VALUES = ("overflowFlags", "isExact", "isDisjoint", "nonNeg", "fastmath", "fastmathFlags")
_ABOUT_MEMORY = ("tbaa", "alias_scopes", "noalias_scopes", "invariant", "invariantGroup")
ON_CALLEES = ("memory", "memory_effects", "arg_attrs", "res_attrs", "passthrough", "noreturn")
_ABOUT_CALLEES = re.compile(
    r"\b(memory|memory_effects|noreturn|nosync|nocallback|speculatable|allockind|llvm\.(?!noundef"
    r"|signext|zeroext|inreg|elementtype)\w+)\b"
)


def about_a_callee(attributes: ir.Attributes) -> str:
    """What a call or a declaration says that a function will not do, or ""."""
    texts = (f"{name} {text}" for name, text in attributes if name in ON_CALLEES)
    return next((match[1] for text in texts if (match := _ABOUT_CALLEES.search(text))), "")


def that_could_excuse(source: ir.Function, output: ir.Function, is_wrong_value: bool) -> str:
    """The name of a promise that would allow the difference seen, or ""."""
    names = _ABOUT_MEMORY + _ABOUT_VALUES * is_wrong_value
    for op in (op for each in source.with_callees for op in each.all_ops):
        if op.name == "llvm.intr.assume":
            return op.name
        if op.name in ir.CALLS and (promise := about_a_callee(op.attributes)):
            return f"{promise} on {op.name}"
        for name, value in op.attributes:
            if name in names and not value.startswith("0 "):
                return f"{name} on {op.name}"
    for symbol in source.symbols:
        if isinstance(symbol, ir.Function):
            promise = "llvm.noalias" * bool(symbol.noalias)
        elif isinstance(symbol, ir.Global):
            # Passes that see every use of it may do away with it.
            kept = output.globals.get(symbol.name)
            is_free = symbol.is_internal and "constant" not in symbol.marks
            promise = "internal linkage" * (is_free and (not kept or kept.marks != symbol.marks))
        else:
            promise = symbol.promise
        if promise:
            return f"{promise} on @{symbol.name}"
    return ""
