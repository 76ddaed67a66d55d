"""Tiles that remember how they were made, so that two runs can be told apart at an operation."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.compilers.dumps import Operation
from ttfuzz.harness.simulator.compute import fpu, sfpu
from ttfuzz.harness.simulator.numerics.formats import Format
from ttfuzz.harness.targets.kernel.explaining.ir import syntax
from ttfuzz.harness.targets.kernel.explaining.ir.rules import BrokenError, UnsureError

UNDEFINED = np.full((32, 32), np.nan, np.float32)
_DEEPEST_TEXT, _LONGEST_TEXT = 4, 120


def _bare(call: str) -> str:
    return call.removesuffix("_tile").replace("_binary", "").replace("binary_", "")


BINARY = {_bare(call): function for call, function in sfpu.BINARY.items()}
_FUNCTIONS = {_bare(call).replace("negative", "neg"): f for call, f in sfpu.UNARY.items()} | BINARY
TILE_BY_TILE = {*_FUNCTIONS, "fill", "mul_unary_const", "typecast"}
_ON_INTEGERS = ("add", "sub", "mul", "neg", "abs", "max", "min")
# The axes within a tile that each kind of broadcast and of reduction works along.
AXES = {"col": (1,), "row": (0,), "scalar": (0, 1)}


@dataclass(frozen=True, eq=False)
class Tile:
    # The function that made it, a tensor's tile or a number. "" for one that was only moved.
    name: str
    # Integers are int64, and all else float32.
    values: NDArray[Any]
    operands: tuple["Tile", ...] = ()
    op: Operation | None = None
    # What is wrong with it, which matters only if it reaches a tensor.
    flaw: BrokenError | None = None

    def moves(self) -> Iterator["Tile"]:
        """Itself, and back through each move to the tile that was computed."""
        tile = self
        while not tile.name:
            yield tile
            tile = tile.operands[0]
        yield tile

    @property
    def source(self) -> "Tile":
        return [*self.moves()][-1]

    def text(self, depth: int = _DEEPEST_TEXT) -> str:
        tile = self.source
        if not tile.operands:
            return tile.name
        inner = ", ".join(each.text(depth - 1) for each in tile.operands) if depth else "..."
        is_long = len(inner) > _LONGEST_TEXT
        return tile.text(depth - 1) if is_long else f"{tile.name}({inner})"


def garbage(flaw: BrokenError) -> Tile:
    return Tile("garbage", UNDEFINED, flaw=flaw)


def derived(name: str, op: Operation, function: Callable[..., Any], *operands: Tile) -> Tile:
    flaw = next((tile.flaw for tile in operands if tile.flaw), None)
    values = UNDEFINED if flaw else function(*(tile.values for tile in operands))
    return Tile(name, values, operands, op, flaw)


def moved(tile: Tile, op: Operation, rounding: Callable[[Any], Any] | None = None) -> Tile:
    is_float = tile.values.dtype == np.float32
    return derived("", op, rounding if rounding and is_float else np.asarray, tile)


def packed(tile: Tile, op: Operation, into: Format) -> Tile:
    if integer := into.integer:
        return derived("", op, lambda values: values.astype(integer).astype(np.int64), tile)
    return moved(tile, op, into.packing(from_32_bits=True, precise=False))


def elementwise(name: str, op: Operation, *operands: Tile) -> Tile:
    if name not in _ON_INTEGERS and any(t.values.dtype != np.float32 for t in operands):
        raise UnsureError(f"{name} of integers")
    return derived(name, op, _FUNCTIONS[name], *operands)


def applied(name: str, op: Operation, *operands: Tile) -> Tile:
    """An operation that works tile by tile, which is the same on a block and in DST."""
    form = syntax.tile_type(op.types[0])[1]
    if name in ("fill", "mul_unary_const"):
        value, dtype = syntax.constant(op), np.int64 if form.integer else np.float32
        filled = Tile(f"{value:g}", np.full((32, 32), value, dtype), op=op)
        return filled if name == "fill" else elementwise("mul", op, *operands, filled)
    if name != "typecast":
        return elementwise(name, op, *operands)
    if form.integer or operands[0].values.dtype != np.float32:
        raise UnsureError("a typecast of integers")
    return derived(name, op, form.converted or np.asarray, *operands)


def transposed(tile: Tile, op: Operation) -> Tile:
    return derived("transpose", op, fpu.transposed, tile)


def broadcast(tile: Tile, op: Operation, axes: tuple[int, ...]) -> Tile:
    first = tuple(slice(1 if axis in axes else None) for axis in (0, 1))
    name = f"broadcast{list(axes)}"
    return derived(name, op, lambda v: np.broadcast_to(v[first], v.shape).copy(), tile)


def summed(name: str, op: Operation, so_far: Tile | None, tile: Tile) -> Tile:
    return elementwise(name, op, so_far, tile) if so_far else tile


def product(op: Operation, so_far: Tile | None, left: Tile, right: Tile) -> Tile:
    right = transposed(right, op) if "transpose_rhs" in op.attributes else right
    return summed("add", op, so_far, derived("matmul", op, np.matmul, left, right))


def reduced(
    op: Operation, so_far: Tile | None, tile: Tile, scaler: Tile, axes: tuple[int, ...]
) -> Tile:
    """The result is in the first row or column. A scalar reduction applies its scaler twice."""
    is_max = op.attributes["reduce_type"].startswith("1")

    def pooled(values: NDArray[Any], factors: NDArray[Any]) -> NDArray[Any]:
        total = (np.max if is_max else np.sum)(values, axes, keepdims=True)
        result = np.zeros_like(values)
        result[: total.shape[0], : total.shape[1]] = total * factors[0, 0] ** len(axes)
        return result

    name = f"reduce_{'max' if is_max else 'sum'}{list(axes)}"
    return summed("max" if is_max else "add", op, so_far, derived(name, op, pooled, tile, scaler))


def parting(before: Tile, after: Tile) -> tuple[Tile, Tile] | None:
    """The smallest parts in which two tiles were made differently. None if they were not."""
    alike: dict[tuple[Tile, Tile], bool] = {}

    def are_alike(one: Tile, other: Tile) -> bool:
        pair = one.source, other.source
        if pair not in alike:
            alike[pair] = _same_step(*pair) and all(map(are_alike, *(t.operands for t in pair)))
        return alike[pair]

    if are_alike(before, after):
        return None
    while _same_step(before.source, after.source):
        pairs = zip(before.source.operands, after.source.operands, strict=True)
        unlike = [pair for pair in pairs if not are_alike(*pair)]
        # An operand that is merely another tile is the mistake of the operation that reads it.
        if len(unlike) > 1 or not any(tile.source.operands for tile in unlike[0]):
            break
        before, after = unlike[0]
    return before, after


def _same_step(one: Tile, other: Tile) -> bool:
    return (one.name, len(one.operands)) == (other.name, len(other.operands))


def makers(tile: Tile) -> list[Operation]:
    """The operation that computed it, then those that moved it and its operands."""
    fetched = [operand for operand in tile.source.operands if not operand.name]
    is_read = not tile.source.operands
    steps = [*tile.moves()] if is_read else [tile.source, *[*tile.moves()][-2:], *fetched]
    operations = list(dict.fromkeys(step.op for step in steps if step.op))
    # Copies are of interest only where nothing else is done.
    return [op for op in operations if op.name != "ttl.copy"] or operations
