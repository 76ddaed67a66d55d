"""What a program promises an optimiser about its inputs. Ours are not chosen to keep these."""

from ttfuzz.reference.mlir import ir

_ABOUT_VALUES = ("overflowFlags", "isExact", "isDisjoint", "nonNeg", "fastmath", "fastmathFlags")
_ABOUT_MEMORY = ("tbaa", "alias_scopes", "noalias_scopes", "invariant", "invariantGroup")


def that_could_excuse(function: ir.Function, is_wrong_value: bool) -> str:
    """The name of a promise that would allow the difference seen, or ""."""
    names = _ABOUT_MEMORY + _ABOUT_VALUES * is_wrong_value
    for op in function.all_ops:
        if op.name == "llvm.intr.assume":
            return op.name
        for name, value in op.attributes:
            if name in names and not value.startswith("0 "):
                return f"{name} on {op.name}"
    return ""
