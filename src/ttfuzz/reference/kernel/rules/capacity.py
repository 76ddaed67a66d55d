"""What one node can hold, and how much of it a kernel needs."""

from collections.abc import Sequence
from math import prod

from ttfuzz.reference.kernel.analysis.outline import Outline, Value
from ttfuzz.reference.kernel.analysis.queries import FEWEST_REGISTERS
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations as ops
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.memo import remembered

# The limits that every compiler has at least.
MOST_BUFFERS, MOST_BLOCKS = 32, 32
# These leave room for the buffers that a compiler adds.
_SPARE_BYTES, _SPARE_BUFFERS = 361_504, 8
_WIDENED = (*ops.MATMULS, *ops.REDUCTIONS)


def block_bytes(kernel: m.Kernel, buffer: m.Buffer) -> int:
    return prod(buffer.shape) * FORMATS[kernel.dtype_of(buffer)].tile_bytes


def buffer_bytes(kernel: m.Kernel) -> int:
    return sum(block_bytes(kernel, buffer) * buffer.blocks for buffer in kernel.buffers)


def registers(full_sync: bool, wide: bool) -> int:
    """The tiles that DST holds."""
    return FEWEST_REGISTERS * (2 if full_sync else 1) * (1 if wide else 2)


def spare_registers(outlines: Sequence[Outline]) -> int:
    """Those that the longest expression leaves, if each of its operands takes one."""
    kernel, demands = outlines[0].kernel, [*map(_demands, outlines)]
    wide = kernel.fp32_dest_acc_en or any(is_wide for _, is_wide in demands)
    return registers(bool(kernel.dst_full_sync_en), wide) - max(demands)[0]


@remembered
def _demands(outline: Outline) -> tuple[int, bool]:
    """The most operands of any one expression, and whether some value needs wide registers."""
    events = outline.of("store", "accumulate", "assign")
    graphs = (event.value.graph(through_merges=False) for event in events)
    operands = max(map(_registers_for, graphs), default=0)
    return operands, any(value.wide or value.op in _WIDENED for value in outline.typed_values)


def _registers_for(parts: list[Value]) -> int:
    """A matmul keeps its own register, so a copy of a result beside it takes one more."""
    results = [arg for part in parts for arg in part.args if arg.args]
    has_copy = any(part.op in ops.MATMULS for part in parts) and len({*results}) < len(results)
    return 1 + has_copy + sum(part.op in ops.BINARY for part in parts)


def _needs_only_its_buffers(outlines: Sequence[Outline]) -> bool:
    """Whether it gives a compiler no cause to add a buffer, and has nothing else in L1."""
    kernel = outlines[0].kernel
    return not (
        kernel.nets
        or any(tensor.memory == "L1" for tensor in kernel.tensors)
        or any(e.value.type for each in outlines for e in each.of("assign", "accumulate"))
        or any(each.applying(*ops.BUFFER_FUNCTIONS, "typecast") for each in outlines)
    )


def _most_added_buffers(outlines: Sequence[Outline]) -> int:
    """One for each scaler, computed operand of a function that reads buffers, and carried value."""
    values = [value for each in outlines for value in each.typed_values]
    operands = (arg for value in values if value.op in ops.BUFFER_FUNCTIONS for arg in value.args)
    computed = sum(bool(operand.type) and operand.op != "block" for operand in operands)
    return computed + sum(
        value.op in ops.REDUCTIONS or value.op.endswith("merge") for value in values
    )


def is_over_memory_budget(outlines: Sequence[Outline]) -> bool:
    kernel = outlines[0].kernel
    sharded = (tensor for tensor in kernel.tensors if tensor.sharding and tensor.memory == "L1")
    size = buffer_bytes(kernel)
    size += sum(prod(m.tile_shape(tensor)) * FORMATS[tensor.dtype].tile_bytes for tensor in sharded)
    left = kernel.chip.l1_bytes - size
    return left < 0 or (left < _SPARE_BYTES and not _needs_only_its_buffers(outlines))


def may_need_more_buffers(outlines: Sequence[Outline], than: int) -> bool:
    count = len(outlines[0].kernel.buffers)
    return count + _most_added_buffers(outlines) > than or (
        count + _SPARE_BUFFERS > than and not _needs_only_its_buffers(outlines)
    )
