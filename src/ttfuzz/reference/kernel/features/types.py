"""The features that say what a kernel's tensors and buffers are like, and how near the limits."""

from collections.abc import Iterator, Sequence
from math import prod

from ttfuzz.reference.kernel.analysis.outline import Outline
from ttfuzz.reference.kernel.analysis.queries import is_same_dtype_cast
from ttfuzz.reference.kernel.features.vocabulary import Vocabulary, holding
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import tree
from ttfuzz.reference.kernel.language.formats import BLOCK_FLOATS, DEFAULT_DTYPE, FORMATS
from ttfuzz.reference.kernel.rules import capacity

# L1 counts as full if no more than this is left.
_SLACK_BYTES = 8192


def _find(kernel: m.Kernel, outlines: Sequence[Outline]) -> Iterator[str]:
    tensors, buffers = kernel.tensors, kernel.buffers
    copies = [
        (tiles, event.target)
        for outline in outlines
        for event in outline.of("load", "save")
        for tiles in tree.slices(event.statement)
    ]
    acquired = {block.buffer.name for outline in outlines for block in outline.blocks}
    in_use = [buffer.name in acquired for buffer in buffers]
    named = {tiles.tensor for tiles, _ in copies}.union(buffer.like for buffer in buffers)
    ranks, (height, width) = {len(buffer.shape) for buffer in buffers}, kernel.tile
    return holding(
        {
            **{kernel.dtype_of(b): kernel.dtype_of(b) != DEFAULT_DTYPE for b in buffers},
            "block-floats-in-compute": any(
                b.type.dtype in BLOCK_FLOATS for o in outlines if o.computes for b in o.blocks
            ),
            "same-dtype-cast": any(is_same_dtype_cast(v) for o in outlines for v in o.values),
            "batched-tensor": any(len(t.starts) > len(block.type.shape) for t, block in copies),
            "rank-4-tensor": any(len(tensor.shape) > 3 for tensor in tensors),
            "rank-3-block": 3 in ranks,
            "rank-4-block": max(ranks, default=0) > 3,
            "tiles-past-second-dimension": any(prod(buffer.shape[2:]) > 1 for buffer in buffers),
            "ragged-tensor": any(
                tensor.shape[-1] % width or prod(tensor.shape[-2:-1]) % height for tensor in tensors
            ),
            "small-tiles": kernel.tile not in (m.FULL_TILE, m.ROW_MAJOR),
            "l1-tensor": any(tensor.memory == "L1" for tensor in tensors),
            "sharded-tensor": any(tensor.sharding for tensor in tensors),
            "tensor-passed-twice": any(tensor.same_as is not None for tensor in tensors),
            "unused-tensor": any(tensor.name not in named for tensor in tensors),
            "unused-buffer": not all(in_use),
            "unused-buffer-before-used": in_use != sorted(in_use, reverse=True),
            "full-l1": 0 <= capacity.L1_BYTES - capacity.buffer_bytes(kernel) <= _SLACK_BYTES,
            "all-buffers": len(buffers) == capacity.MOST_BUFFERS,
            "all-blocks": any(buffer.blocks == capacity.MOST_BLOCKS for buffer in buffers),
            "all-registers": capacity.spare_registers(outlines) == 0,
            "all-nodes": kernel.grid == m.FULL_GRID,
        }
    )


VOCABULARY = Vocabulary(
    _find,
    constructs=frozenset(
        (FORMATS.keys() - {DEFAULT_DTYPE})
        | {"same-dtype-cast", "batched-tensor", "rank-4-tensor", "rank-3-block", "rank-4-block"}
        | {"tiles-past-second-dimension", "ragged-tensor", "l1-tensor", "sharded-tensor"}
        | {"tensor-passed-twice", "unused-tensor", "unused-buffer", "unused-buffer-before-used"}
        | {"full-l1", "all-buffers", "all-blocks", "all-registers", "all-nodes", "shared-tile"}
        | {"block-floats-in-compute", "small-tiles"}
    ),
    ungenerated=frozenset({"tiles-that-compute-lacks"}),
)
