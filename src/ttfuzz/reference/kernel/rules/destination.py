"""Kernels that may be declined because the whole compute thread shares one configuration.

DST, the destination registers, has one width, and each buffer is unpacked in one way.
"""

from collections import defaultdict

from ttfuzz.reference.kernel.analysis.outline import Outline, Value
from ttfuzz.reference.kernel.analysis.queries import wide_reads
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.operations import BUFFER_FUNCTIONS


def wide_value_in_narrow_destination(outline: Outline) -> bool:
    return outline.kernel.fp32_dest_acc_en is False and _has_wide_value(outline)


def narrow_broadcast_in_wide_destination(outline: Outline) -> bool:
    return outline.kernel.fp32_dest_acc_en is True and any(
        map(_is_narrow_broadcast, outline.values)
    )


def narrow_broadcast_beside_wide_value(outline: Outline) -> bool:
    return any(map(_is_narrow_broadcast, outline.values)) and _has_wide_value(outline)


def wide_buffer_on_both_units(outline: Outline) -> bool:
    """It is read by a function of the matrix unit, and by an operation of another kind."""
    users: dict[object, set[str]] = defaultdict(set)
    for value, user in wide_reads(outline):
        # A computed value reaches such a function through a hidden buffer.
        users[value.block.buffer if value.block else value].add(user.op if user else "store")
    return any(len(ops) > 1 and not ops.isdisjoint(BUFFER_FUNCTIONS) for ops in users.values())


def _has_wide_value(outline: Outline) -> bool:
    results = (value for value in outline.values if value.op != "block")
    return (
        bool(wide_reads(outline))
        or any(value.wide for value in results)
        or any(FORMATS[write.target.type.dtype].wide for write in outline.writes)
    )


def _is_narrow_broadcast(value: Value) -> bool:
    """Along rows or columns. One along an outer dimension only repeats whole tiles."""
    if value.op != "broadcast" or value.wide or not value.type or not isinstance(value.expr, m.Op):
        return False
    rank = len(value.type.shape)
    return any(dim % rank >= rank - 2 for dim in value.expr.dims)


PREDICATES = (
    wide_value_in_narrow_destination,
    narrow_broadcast_in_wide_destination,
    narrow_broadcast_beside_wide_value,
    wide_buffer_on_both_units,
)
