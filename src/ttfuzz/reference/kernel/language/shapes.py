"""The shape and dtype of a block expression."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language import operations as ops
from ttfuzz.reference.kernel.language.errors import IllFormed, Undefined, Unsupported
from ttfuzz.reference.kernel.language.formats import DEFAULT_DTYPE


@dataclass(frozen=True, slots=True)
class BlockType:
    shape: m.Shape
    dtype: str

    @property
    def tiles(self) -> int:
        return prod(self.shape)


def function_of(op: m.Op, arguments: Sequence[BlockType | None]) -> str:
    """The function that an operation on blocks stands for. None marks a scalar argument."""
    if op.name == "*" and None in arguments:
        return "scale"
    return ops.FUNCTION_OF.get(op.name, op.name)


def result_type(op: m.Op, arguments: Sequence[BlockType | None]) -> BlockType | None:
    """None for a scalar result."""
    blocks = [argument for argument in arguments if argument]
    if op.name == "fill":
        if len(arguments) == 1:
            _require(min(op.shape, default=1) > 0, op, "shape-that-does-not-fit")
            _require(len(op.shape) >= 2, op)
            return BlockType(op.shape, op.dtype or DEFAULT_DTYPE)
        _require(bool(arguments[0]) and not arguments[1], op)
        return arguments[0]
    if not blocks or op.name == "raw_element_read":
        return None
    function, first = function_of(op, arguments), blocks[0]
    if function == "scale" or function in ops.UNARY:
        return first
    if len(blocks) != len(arguments):
        raise Unsupported(f"`{op.name}` between a block and a scalar")
    if function in ops.BINARY:
        _require(first.shape == blocks[1].shape, op, "operands-of-two-shapes")
        _require(first.dtype == blocks[1].dtype, op, "operands-of-two-dtypes")
        return first
    if function == "typecast":
        return BlockType(first.shape, op.dtype)
    if function in ops.VIEWS:
        return BlockType(_viewed(op, first.shape), first.dtype)
    rank = len(first.shape)
    dims = {dim % rank for dim in op.dims if -rank <= dim < rank}
    if function in (*ops.REDUCTIONS, "broadcast"):
        _require(0 < len(dims) == len(op.dims), op, "dims-out-of-range")
    if function == "broadcast" and len(blocks) == 2:
        # With an output block, an operand of full size is spread within each of its tiles.
        _require(first.shape in (blocks[1].shape, _collapsed(blocks[1].shape, dims)), op)
        return blocks[1]
    if function == "broadcast":
        _require(first.shape == _collapsed(op.shape, dims), op, "shape-that-does-not-fit")
        return BlockType(op.shape, first.dtype)
    if function not in (*ops.REDUCTIONS, *ops.MATMULS, "transpose"):
        raise Unsupported(f"`{op.name}` on a block")
    _require(all(len(block.shape) == 2 for block in blocks), op)
    if function in ops.REDUCTIONS:
        _require(all(scaler.tiles == 1 for scaler in blocks[1:]), op)
        _require(op.shape in ((), _collapsed(first.shape, dims)), op, "shape-that-does-not-fit")
        return BlockType(_collapsed(first.shape, dims), first.dtype)
    if function == "transpose":
        return BlockType(first.shape[::-1], first.dtype)
    depth, columns = blocks[1].shape[:: 1 if function == "matmul" else -1]
    _require(depth == first.shape[1], op, "matmul-of-unequal-depths")
    _require(first.dtype == blocks[1].dtype, op)
    return BlockType((first.shape[0], columns), first.dtype)


def _viewed(op: m.Op, shape: m.Shape) -> m.Shape:
    """The dims of `unsqueeze` are places in its result."""
    rank = len(shape) + len(op.dims) * (op.name == "unsqueeze")
    _require(all(-rank <= dim < rank for dim in op.dims), op)
    dims = {dim % rank for dim in op.dims}
    if op.name == "squeeze":
        _require(shape == _collapsed(shape, dims), op)
        if rank - len(dims) < 2:
            raise Unsupported("a `squeeze` that leaves fewer than two dimensions")
        return tuple(size for dim, size in enumerate(shape) if dim not in dims)
    if len(dims) < len(op.dims):
        raise Unsupported("an `unsqueeze` that names a dimension twice")
    sizes = iter(shape)
    return tuple(1 if dim in dims else next(sizes) for dim in range(rank))


def _collapsed(shape: m.Shape, dims: set[int]) -> m.Shape:
    return tuple(1 if dim in dims else size for dim, size in enumerate(shape))


def _require(fits: bool, op: m.Op, rule: str = "") -> None:
    """With no `rule`, some compiler may give a meaning to what does not fit."""
    if not fits:
        error = IllFormed if rule else Undefined
        raise error(rule or "operands of the wrong shape or dtype", f"`{op.name}`")
