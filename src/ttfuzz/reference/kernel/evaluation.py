"""Turns terms into numbers."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import product
from math import inf, prod

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ttfuzz.reference.kernel import arithmetic, inputs
from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.arithmetic import Estimate
from ttfuzz.reference.kernel.errors import Unsupported
from ttfuzz.reference.kernel.formats import DEFAULT_DTYPE, FORMATS
from ttfuzz.reference.kernel.operations import BINARY, REDUCTIONS
from ttfuzz.reference.kernel.tensors import TensorState, TileIndex
from ttfuzz.reference.kernel.terms import Term


@dataclass(frozen=True)
class ExpectedTensor:
    """Arrays of shape (tiles, 32, 32), the tiles in row-major order."""

    name: str
    tile_shape: m.Shape
    before: NDArray[np.float32]
    # The positions of the tiles that the kernel writes, and what they must hold, give or take.
    written: NDArray[np.int64]
    value: NDArray[np.float32]
    bound: NDArray[np.float32] | None


def _as_tiles(block: Tensor) -> Tensor:
    split = block.reshape(-1, m.TILE, block.shape[-1] // m.TILE, m.TILE)
    return split.transpose(1, 2).reshape(-1, m.TILE, m.TILE)


def _as_block(tiles: Tensor, shape: m.Shape) -> Tensor:
    joined = tiles.reshape(-1, shape[-1], m.TILE, m.TILE).transpose(1, 2)
    return joined.reshape(_elements(shape))


def _elements(shape: m.Shape) -> m.Shape:
    return (*shape[:-2], shape[-2] * m.TILE, shape[-1] * m.TILE)


class Evaluator:
    def __init__(self, bits: int, ones: Collection[tuple[int, TileIndex]] = ()) -> None:
        """A kernel that is owed more `bits` than usual gets inputs that show their loss."""
        self._bits, self._wide = bits, bits > FORMATS[DEFAULT_DTYPE].precision
        self._ones = ones
        self._known: dict[Term, Estimate] = {}

    def _inputs(self, position: int, tiles: Sequence[TileIndex]) -> NDArray[np.float32]:
        values = inputs.pattern(position, tiles, self._wide)
        if self._ones:
            values[[(position, tile) in self._ones for tile in tiles]] = 1
        return values

    def _compute(self, term: Term) -> Estimate:
        if term.function == "input":
            tiles = torch.from_numpy(self._inputs(*term.detail))
            return Estimate(_as_block(tiles, term.shape), self._bits)
        return _apply(term, [self._known[arg] for arg in term.args], self._bits)

    def estimate(self, term: Term) -> Estimate:
        # No recursion: an accumulation is a chain as long as its loop.
        pending = [term]
        while pending:
            missing = [arg for arg in pending[-1].args if arg not in self._known]
            if missing:
                pending += missing
            elif (ready := pending.pop()) not in self._known:
                self._known[ready] = self._compute(ready)
        return self._known[term]

    @torch.inference_mode()
    def element(self, term: Term, position: Sequence[int]) -> float:
        estimate = self.estimate(term)
        value = float(estimate.value[tuple(position)])
        if estimate.error is not None and estimate.error[tuple(position)] != 0:
            raise Unsupported("a raw read of an element that is not exact")
        return value

    @torch.inference_mode()
    def expected(self, position: int, state: TensorState) -> ExpectedTensor:
        shape = m.tile_shape(state.tensor)
        if state.is_read or not state.written:
            before = self._inputs(position, list(product(*map(range, shape))))
        else:
            before = np.full((prod(shape), m.TILE, m.TILE), inputs.SENTINEL, dtype=np.float32)
        if not state.written:
            nowhere = np.zeros(0, dtype=np.int64)
            return ExpectedTensor(state.tensor.name, shape, before, nowhere, before[:0], None)
        written = np.ravel_multi_index(tuple(np.array(list(state.written)).T), shape)
        result = _gather([(self.estimate(term), i) for term, i in state.written.values()])
        bound = None if result.error is None else result.error.numpy()
        return ExpectedTensor(
            state.tensor.name, shape, before, written, result.value.numpy(), bound
        )


def _gather(tiles: list[tuple[Estimate, int]]) -> Estimate:
    """The chosen tile of each block, stacked."""
    blocks = {id(block): block for block, _ in tiles}
    offsets, total = {}, 0
    for key, block in blocks.items():
        offsets[key], total = total, total + block.value.numel() // m.TILE**2
    chosen = [offsets[id(block)] + index for block, index in tiles]

    def stack(parts: list[Tensor]) -> Tensor:
        stacked = torch.cat([_as_tiles(part) for part in parts])
        return stacked if chosen == list(range(total)) else stacked[chosen]

    bits = tiles[0][0].bits
    value = stack([block.value for block in blocks.values()])
    if all(block.error is None for block in blocks.values()):
        return Estimate(value, bits)
    return Estimate(value, bits, stack([block.bound for block in blocks.values()]))


def _constant(value: float, shape: m.Shape, bits: int) -> Estimate:
    return arithmetic.rounded(torch.full(_elements(shape), value), bits, None)


def _spread(block: Tensor, dims: set[int]) -> Tensor:
    """Each tile's first row or column, all over that tile, or ready to expand if it is the only."""
    for dim in dims:
        size = block.shape[dim]
        firsts = torch.arange(size if size > m.TILE else 1) // m.TILE * m.TILE
        block = block.index_select(dim, firsts)
    return block


def _apply(term: Term, args: list[Estimate], bits: int) -> Estimate:
    function, shape = term.function, term.shape
    match function:
        case "garbage":
            return Estimate(torch.zeros(_elements(shape)), bits, torch.full(_elements(shape), inf))
        case "tiles":
            tiles = _gather(list(zip(args, term.detail, strict=True)))
            return tiles.rearranged(lambda part: _as_block(part, shape))
        case "poke":
            position, number = term.detail
            value, error = args[0].value.clone(), args[0].bound.clone()
            value[tuple(position)], error[tuple(position)] = number, 0
            return arithmetic.rounded(value, bits, None if args[0].error is None else error)
        case "fill":
            return _constant(term.detail, shape, bits)
        case "scale":
            return arithmetic.binary("mul", args[0], _constant(term.detail, shape, bits))
        case "typecast":
            return arithmetic.rounded(args[0].value, bits, args[0].error)
        case "transpose":
            return args[0].rearranged(torch.t)
        case "matmul":
            return arithmetic.matmul(*args)
        case "matmul_transposed":
            return arithmetic.matmul(args[0], args[1].rearranged(torch.t))
        case "broadcast":
            spread = {dim % len(shape) for dim in term.detail}
            return args[0].rearranged(lambda part: _spread(part, spread).expand(_elements(shape)))
    if function in REDUCTIONS:
        return arithmetic.reduce(function, args[0], sorted({dim % 2 for dim in term.detail}))
    if function in BINARY:
        return arithmetic.binary(function, *args)
    return arithmetic.unary(function, args[0])
