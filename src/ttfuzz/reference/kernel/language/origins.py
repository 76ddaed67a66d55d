"""Where the constants that threads capture come from.

A constant's value is always the one in `Kernel.constants`. A formula is written with whatever must
be added to give that value, so no edit of a tensor or of the grid can make it false.
"""

from collections.abc import Mapping
from contextlib import suppress

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.memo import remembered
from ttfuzz.reference.kernel.language.operations import SCALAR_OPERATORS

GRID_NAMES = ("grid_x", "grid_y")


def size_of(tensor: str, axis: int) -> m.Name:
    return m.Name(f"{tensor}.shape[{axis}]")


def sizes(grid: tuple[int, int], tensors: tuple[m.Tensor, ...]) -> dict[str, int]:
    """All that a formula can name."""
    return dict(zip(GRID_NAMES, grid, strict=True)) | {
        size_of(tensor.name, axis).id: size
        for tensor in tensors
        for axis, size in enumerate(tensor.shape)
    }


def value_of(formula: m.Expr, known: Mapping[str, int]) -> int:
    """Raises LookupError for a name that is not known."""
    match formula:
        case m.Name(name):
            return known[name]
        case m.Const(int(value)):
            return value
        case m.Op(name, args):
            return int(SCALAR_OPERATORS[name](*(value_of(arg, known) for arg in args)))
    raise LookupError(formula)


@remembered
def in_force(kernel: m.Kernel) -> dict[str, m.Origin]:
    """Without those whose constant or tensor an edit has removed."""
    constants, found = dict(kernel.constants), dict[str, m.Origin]()
    known = sizes(kernel.grid, kernel.tensors) if kernel.origins else {}
    for name, origin in kernel.origins:
        with suppress(LookupError, ZeroDivisionError):
            if not isinstance(origin, str):
                value_of(origin, known)
            if name in constants:
                found[name] = origin
    return found


def exact(kernel: m.Kernel, name: str, formula: m.Expr) -> m.Expr:
    rest = dict(kernel.constants)[name] - value_of(formula, sizes(kernel.grid, kernel.tensors))
    return m.Op("+" if rest > 0 else "-", (formula, m.Const(abs(rest)))) if rest else formula


def inexact(formula: m.Expr) -> m.Expr:
    """The inverse of `exact`."""
    match formula:
        case m.Op("+" | "-", (rest, m.Const())):
            return rest
    return formula
