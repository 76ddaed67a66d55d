"""Other ways to declare and lay out the same tensors and buffers. None changes a result."""

from dataclasses import replace
from math import prod

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build.policy import Odds, Policy
from ttfuzz.generators.kernel.rewriting import declaring, each_tensor, redirected, resized, retiled
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.captured_call import Sharding
from ttfuzz.reference.kernel.language.formats import BLOCK_FLOATS
from ttfuzz.reference.kernel.language.operations import BUFFER_FUNCTIONS

_TILES = {"small-tiles": ((16, 32), (32, 16), (16, 16)), "row-major": (m.ROW_MAJOR,)}
_NEED_FULL_TILES = (*(f"op:{f}" for f in (*BUFFER_FUNCTIONS, "fill")), "raw-read", "raw-write")
_PADDINGS = (0, 1, 1, 15, 16, 17, 31)
# Shards take L1 from the buffers.
_MOST_SHARDED_TILES = 64


def adjust(policy: Policy, choices: Choices) -> Policy:
    if "row-major" in policy and choices.chance(Odds.use):
        # Every release refuses it at its first line.
        policy = policy.without("row-major")
    if policy.switches.isdisjoint(_TILES):
        return policy
    return policy.without(*_NEED_FULL_TILES, "ragged-tensor", "sharded-tensor")


def rewrite(kernel: m.Kernel, choices: Choices, policy: Policy) -> m.Kernel:
    if choices.chance(Odds.shuffled_declarations):
        tensors, buffers = choices.shuffled(kernel.tensors), choices.shuffled(kernel.buffers)
        kernel = replace(kernel, tensors=tuple(tensors), buffers=tuple(buffers))
    if "unused-buffer" in policy and kernel.buffers:
        kernel = _with_unused_buffer(kernel, choices, "unused-buffer-before-used" in policy)
    if "unused-tensor" in policy:
        kernel = _with_unused_tensor(kernel, choices)
    tiles = [tile for switch, each in _TILES.items() if switch in policy for tile in each]
    if tiles and not any(tensor.dtype in BLOCK_FLOATS for tensor in kernel.tensors):
        kernel = retiled(kernel, choices.pick(tiles))
    if "ragged-tensor" in policy:
        kernel = each_tensor(kernel, lambda tensor: _ragged(tensor, choices))
    if "sharded-tensor" in policy:
        kernel = each_tensor(kernel, lambda tensor: _sharded(tensor, choices))
    return _with_tensor_twice(kernel, choices) if "tensor-passed-twice" in policy else kernel


def _with_unused_buffer(kernel: m.Kernel, choices: Choices, anywhere: bool) -> m.Kernel:
    buffers = list(kernel.buffers)
    spare = replace(choices.pick(buffers), name="spare", blocks=choices.integer(1, 3))
    buffers.insert(choices.integer(0 if anywhere else len(buffers), len(buffers)), spare)
    return replace(kernel, buffers=tuple(buffers))


def _with_unused_tensor(kernel: m.Kernel, choices: Choices) -> m.Kernel:
    tensors = list(kernel.tensors)
    memory = choices.pick(tensors).memory
    idle = m.Tensor("idle", (m.TILE, m.TILE * choices.integer(1, 3)), "bfloat16", memory)
    tensors.insert(choices.integer(0, len(tensors)), idle)
    return replace(kernel, tensors=tuple(tensors))


def _ragged(tensor: m.Tensor, choices: Choices) -> m.Tensor:
    *batch, rows, columns = tensor.shape
    shape = (*batch, rows - choices.pick(_PADDINGS), columns - choices.pick(_PADDINGS))
    return replace(tensor, shape=shape)


def _sharded(tensor: m.Tensor, choices: Choices) -> m.Tensor:
    tiles = m.tile_shape(tensor)
    if prod(tiles) > _MOST_SHARDED_TILES or not choices.chance(Odds.sharded_tensor):
        return tensor
    across, down = choices.integer(1, 3), choices.integer(1, 3)
    left, top = choices.integer(0, 2), choices.integer(0, 2)
    nodes = (((left, top), (left + across - 1, top + down - 1)),)
    by_rows = not choices.chance(Odds.use)

    def cut(rows: int, columns: int) -> m.Shape:
        return -(-prod(tiles[:-1]) // rows) * m.TILE, -(-tiles[-1] // columns) * m.TILE

    part = tuple(choices.integer(1, size) for size in tiles)
    shardings = (
        Sharding("height", cut(across * down, 1), nodes, by_rows),
        Sharding("width", cut(1, across * down), nodes, by_rows),
        Sharding("block", cut(down, across) if by_rows else cut(across, down), nodes, by_rows),
        Sharding("nd", resized(tensor, part).shape, nodes, by_rows),
    )
    return replace(tensor, memory="L1", sharding=choices.pick(shardings))


def _with_tensor_twice(kernel: m.Kernel, choices: Choices) -> m.Kernel:
    """Some of its copies name the second parameter."""
    position = choices.integer(0, len(kernel.tensors) - 1)
    first = kernel.tensors[position]
    again = replace(first, name=f"{first.name}_again", same_as=position)
    kernel = redirected(kernel, first.name, again.name, lambda _: choices.chance(Odds.use))
    return declaring(kernel, again)
