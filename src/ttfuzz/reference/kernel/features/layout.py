"""The features that say what a kernel's tensors and buffers are like, and how near the limits."""

from math import prod
from operator import gt

from ttfuzz.reference.kernel.features.scopes import COMPUTE, CONFIGURED, DECLARED, KERNEL, events
from ttfuzz.reference.kernel.features.table import RUN, Outlines, Scope, feature
from ttfuzz.reference.kernel.language import formats
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.chips import CHIP_FEATURES
from ttfuzz.reference.kernel.rules import capacity

# L1 counts as full if no more than this is left.
_SLACK_BYTES = 8192
BUFFER: Scope[m.Buffer] = Scope(lambda outlines: outlines[0].kernel.buffers)
TENSOR: Scope[m.Tensor] = Scope(lambda outlines: outlines[0].kernel.tensors, varies=True)
_DTYPES: Scope[str] = Scope(lambda each: {*map(each[0].kernel.dtype_of, each[0].kernel.buffers)})
_COMPUTED_ON = COMPUTE.each(lambda outline: {block.type.dtype for block in outline.blocks})


def _in_use(outlines: Outlines) -> list[list[bool]]:
    acquired = {block.buffer.name for outline in outlines for block in outline.blocks}
    return [[buffer.name in acquired for buffer in outlines[0].kernel.buffers]]


def _has_unused_tensor(outlines: Outlines) -> bool:
    kernel, copies = outlines[0].kernel, (e for each in outlines for e in each.of("load", "save"))
    unnamed = {t.name for t in kernel.tensors} - {buffer.like for buffer in kernel.buffers}
    return bool(unnamed and unnamed - {copy.slice.tensor for copy in copies})


def _has_tiles_that_compute_lacks(kernel: m.Kernel) -> bool:
    """Compilers promise every function only for sides of 16 and 32, and no small block floats."""
    return kernel.tile not in (m.FULL_TILE, m.ROW_MAJOR) and (
        not {*kernel.tile} <= {16, 32}
        or any(t.dtype in formats.BLOCK_FLOATS for t in kernel.tensors)
    )


_IN_USE = Scope(_in_use)

_CHIP: Scope[str] = Scope(lambda each: [CHIP_FEATURES[each[0].kernel.arch]], varies=True)
for _name in CHIP_FEATURES.values():
    feature(_name, _CHIP, ordinary=True)

_SHARES = {"float32": 20, "bfloat4_b": 2, "int32": 5}
for _dtype in (*formats.OTHER_DTYPES, *formats.RARE_DTYPES):
    feature(_dtype, _DTYPES, share=_SHARES.get(_dtype, 3))
# fmt: off
feature("mixed-dtypes", KERNEL, lambda outlines: len(_DTYPES.parts(outlines)) > 1,
        share=10, odds=0.4)
feature("block-floats-in-compute", _COMPUTED_ON, lambda dtype: dtype in formats.BLOCK_FLOATS,
        share=70, helpful="bfloat8_b")
feature("integers-in-compute", _COMPUTED_ON, lambda dtype: formats.FORMATS[dtype].limits,
        declinable=True, share=80, helpful="int32")
feature("small-tiles", DECLARED, lambda kernel: kernel.tile not in (m.FULL_TILE, m.ROW_MAJOR),
        share=2, words=("layout", "tiles are smaller than 32x32"))
feature("tiles-that-compute-lacks", DECLARED, _has_tiles_that_compute_lacks,
        declinable=True, ungenerated=True)
feature("row-major", DECLARED, lambda kernel: kernel.tile == m.ROW_MAJOR,
        declinable=True, share=1, words=("layout", "the tensors are row-major"))
feature("sharded-tensor", TENSOR, lambda tensor: tensor.sharding,
        share=5, words=("layout", "a tensor is sharded"))
feature("tensor-passed-twice", TENSOR, lambda tensor: tensor.same_as is not None,
        share=3, words=("layout", "one tensor is passed twice"))
feature("rank-4-block", BUFFER, lambda buffer: len(buffer.shape) > 3,
        share=4, words=("layout", "a block has four dimensions"))
feature("rank-3-block", BUFFER, lambda buffer: len(buffer.shape) == 3,
        share=4, words=("layout", "a block has three dimensions"))
feature("rank-1-block", BUFFER, lambda buffer: len(buffer.shape) == 1,
        declinable=True, words=("layout", "a block has one dimension"))
feature("tiles-past-second-dimension", BUFFER, lambda buffer: prod(buffer.shape[2:]) > 1,
        share=70, helpful="rank-3-block multi-tile")
feature("rank-4-tensor", TENSOR, lambda tensor: len(tensor.shape) > 3, share=3)
# The specification lays it in the first row of a row of tiles.
feature("rank-1-tensor", TENSOR, lambda tensor: len(tensor.shape) == 1,
        declinable=True, words=("layout", "a tensor has one dimension"))
feature("ragged-tensor", TENSOR,
        lambda t: t.shape[-1] % t.tile[1] or prod(t.shape[-2:-1]) % t.tile[0], share=8,
        words=("layout", "a tensor is no whole number of tiles"))
feature("unused-buffer", _IN_USE, lambda used: not all(used),
        share=5, words=("layout", "a buffer is never used"))
feature("unused-buffer-before-used", _IN_USE, lambda used: used != sorted(used, reverse=True),
        share=50, needs="unused-buffer")
feature("unused-tensor", KERNEL, _has_unused_tensor,
        share=3, words=("layout", "a tensor is never used"))
feature("batched-tensor", events("load", "save"),
        lambda copy: len(copy.slice.starts) > len(copy.target.type.shape), share=8, odds=0.6,
        words=("layout", "a tensor has more than two dimensions"))
feature("l1-tensor", TENSOR, lambda tensor: tensor.memory == "L1",
        share=15, odds=0.6, words=("layout", "a tensor is in L1"))
feature("several-tensors", DECLARED, lambda kernel: len(kernel.tensors) > 2, ordinary=True)
feature("several-buffers", DECLARED, lambda kernel: len(kernel.buffers) > 2, ordinary=True)
feature("single-block-buffer", BUFFER, lambda buffer: buffer.blocks == 1, ordinary=True)
feature("deep-buffer", BUFFER, lambda buffer: buffer.blocks > 4, share=30)

# Sizes past the usual, where a mask, a cap or a fixed table would first show, and the limits.
feature("full-l1", DECLARED,
        lambda kernel: 0 <= kernel.chip.l1_bytes - capacity.buffer_bytes(kernel) <= _SLACK_BYTES,
        share=5, words=("size", "the buffers nearly fill L1"))
feature("over-memory-budget", CONFIGURED, capacity.is_over_memory_budget,
        declinable=True, needs="full-l1")
feature("all-registers", CONFIGURED, lambda outlines: capacity.spare_registers(outlines) == 0,
        share=4, words=("size", "an expression needs all of DST"))
# Compilers say that they do not spill. A register for each operand is always enough.
feature("expression-exceeds-registers", CONFIGURED, lambda each: capacity.spare_registers(each) < 0,
        declinable=True, helpful="all-registers")
feature("all-nodes", DECLARED, lambda kernel: kernel.grid == kernel.chip.grid,
        share=1, words=("size", "the grid is the whole chip"))
feature("grid-exceeds-chip", DECLARED, lambda kernel: any(map(gt, kernel.grid, kernel.chip.grid)),
        declinable=True)
feature("wide-grid", DECLARED, lambda kernel: max(kernel.grid) > 4, share=7)
feature("many-buffers", DECLARED, lambda kernel: len(kernel.buffers) > 16,
        share=3, words=("size", "there are more than 16 buffers"))
feature("all-buffers", DECLARED, lambda kernel: len(kernel.buffers) == capacity.MOST_BUFFERS,
        share=4)
feature("too-many-buffers", CONFIGURED,
        lambda each: capacity.may_need_more_buffers(each, than=each[0].kernel.chip.buffers),
        declinable=True, needs="all-buffers")
feature("all-blocks", BUFFER, lambda buffer: buffer.blocks == capacity.MOST_BLOCKS, share=3)
feature("too-many-blocks", BUFFER, lambda buffer: buffer.blocks > capacity.MOST_BLOCKS,
        declinable=True, needs="all-blocks")
feature("long-loop", RUN, lambda run: any(len(range(*bounds)) > 5 for bounds in run.loops),
        share=14, odds=0.7, words=("size", "a loop is long"))
feature("large-block", BUFFER, lambda buffer: prod(buffer.shape) > 16 or max(buffer.shape) > 5,
        share=6, words=("size", "a block is large"))
feature("multi-tile", BUFFER, lambda buffer: prod(buffer.shape) > 1,
        share=45, words=("size", "a block has several tiles"))
feature("multi-node", DECLARED, lambda kernel: kernel.grid != (1, 1),
        share=55, words=("size", "the grid has several nodes"))
# fmt: on
