"""How many significant bits each step of a kernel owes.

The matrix unit cuts float32 to tf32. The vector unit keeps all of it, and compilers promise to
bring it there whole: they refuse a buffer that both units read, for that reason.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from ttfuzz.reference.kernel.analysis.outline import Outline
from ttfuzz.reference.kernel.analysis.queries import dtypes_of
from ttfuzz.reference.kernel.execution.terms import Term
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE, FORMATS
from ttfuzz.reference.kernel.language.operations import BUFFER_FUNCTIONS, MATMULS, REDUCTIONS, VIEWS

_ALL_BITS = 24
# The vector unit's last place is not IEEE's.
ROUNDED_BITS = 22
# A block that is only stored or cast passes through the matrix unit's registers too.
_ON_MATRIX_UNIT = frozenset({*BUFFER_FUNCTIONS, "copy", "typecast"})
_ON_EITHER_UNIT = frozenset({"add", "sub", "mul", "scale"})
_NEVER_ROUND = frozenset(
    {"neg", "abs", "relu", "sign", "signbit", "floor", "ceil", "trunc", "fill", *VIEWS}
    | {"max", "min", "eq", "ne", "gt", "lt"}
)
_NARROW_BITS = FORMATS[DEFAULT_DTYPE].precision


@dataclass(frozen=True)
class Precision:
    # Whether an option lets all of compute work in 16-bit registers.
    is_narrowed: bool
    # Whether the compiled kernel does any arithmetic on the matrix unit, which it is free to.
    uses_matrix_unit: bool

    def bits(self, term: Term) -> int:
        bits = min(FORMATS[each.dtype].precision for each in (term, *term.args))
        if self.is_narrowed or bits <= _NARROW_BITS or FORMATS[term.dtype].limits:
            return _NARROW_BITS
        function = term.function
        if function in _ON_MATRIX_UNIT or (function in _ON_EITHER_UNIT and self.uses_matrix_unit):
            return bits
        return _ALL_BITS if function in _NEVER_ROUND else ROUNDED_BITS

    def exceeds_bfloat16(self, dtype: str) -> bool:
        return FORMATS[dtype].wide and not (FORMATS[dtype].limits or self.is_narrowed)


def dtypes_in(outlines: Sequence[Outline]) -> set[str]:
    return {tensor.dtype for tensor in outlines[0].kernel.tensors}.union(*map(dtypes_of, outlines))


def precision_of(outlines: Sequence[Outline], uses_matrix_unit: bool = True) -> Precision:
    kernel = outlines[0].kernel
    if "float32" not in dtypes_in(outlines):
        return Precision(is_narrowed=True, uses_matrix_unit=True)
    waived = any(o.startswith("--no-") and "full-fp32" in o for o in kernel.options) and any(
        each.applying(*MATMULS, *REDUCTIONS) for each in outlines
    )
    return Precision(kernel.fp32_dest_acc_en is False or waived, uses_matrix_unit)
