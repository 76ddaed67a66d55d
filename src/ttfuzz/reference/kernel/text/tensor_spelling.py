"""A tensor argument in the stored form: a call of `ttnn.from_torch`, written and read back."""

import ast
from typing import Any

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.captured_call import Sharding

_KINDS: dict[str, Any] = {f"{kind.upper()}_SHARDED": kind for kind in ("height", "width", "block")}


def tensor_source(tensor: m.Tensor) -> str:
    layout = "ROW_MAJOR" if tensor.tile == m.ROW_MAJOR else "TILE"
    parts = [f"torch.zeros{tensor.shape}", f"dtype=ttnn.{tensor.dtype}"]
    parts.append(f"layout=ttnn.{layout}_LAYOUT")
    if tensor.tile not in (m.FULL_TILE, m.ROW_MAJOR):
        parts.append(f"tile=ttnn.Tile({tensor.tile})")
    if tensor.sharding:
        parts.append(f"memory_config={_sharded_source(tensor.sharding, tensor.memory)}")
    elif tensor.memory == "L1":
        parts.append("memory_config=ttnn.L1_MEMORY_CONFIG")
    return f"ttnn.from_torch({', '.join(parts)})"


def _sharded_source(sharding: Sharding, memory: str) -> str:
    ranges = (f"ttnn.CoreRange(ttnn.CoreCoord{a}, ttnn.CoreCoord{b})" for a, b in sharding.nodes)
    nodes, shape = f"ttnn.CoreRangeSet([{', '.join(ranges)}])", list(sharding.shape)
    order = f"ttnn.ShardOrientation.{'ROW' if sharding.by_rows else 'COL'}_MAJOR"
    if sharding.kind == "nd":
        spec = f"ttnn.NdShardSpec(ttnn.Shape({shape}), {nodes}, {order})"
        return f"ttnn.MemoryConfig(ttnn.BufferType.{memory}, {spec})"
    return (
        f"ttnn.MemoryConfig(ttnn.TensorMemoryLayout.{sharding.kind.upper()}_SHARDED, "
        f"ttnn.BufferType.{memory}, ttnn.ShardSpec({nodes}, {shape}, {order}))"
    )


def read_tensor(name: str, node: ast.expr) -> m.Tensor:
    """Raises ValueError for anything that `tensor_source` does not write."""
    match node:
        case ast.Call(ast.Attribute(_, "from_torch"), [ast.Call(_, sizes, [])], keywords):
            given = {keyword.arg: keyword.value for keyword in keywords}
            shape, dtype = tuple(map(ast.literal_eval, sizes)), _last_name(given.get("dtype"))
            if dtype and shape:
                in_l1, sharding = _placement(given.get("memory_config"))
                return m.Tensor(
                    name, shape, dtype, "L1" if in_l1 else "DRAM", _tile(given), sharding
                )
    raise ValueError(name)


def _last_name(node: ast.expr | None) -> str:
    return node.attr if isinstance(node, ast.Attribute) else ""


def _tile(given: dict[str | None, ast.expr]) -> tuple[int, int]:
    match given.get("tile"):
        case None:
            is_row_major = _last_name(given.get("layout")) == "ROW_MAJOR_LAYOUT"
            return m.ROW_MAJOR if is_row_major else m.FULL_TILE
        case ast.Call(
            _, [ast.Tuple([ast.Constant(int(rows)), ast.Constant(int(columns))])], []
        ) if rows and columns:
            return rows, columns
    raise ValueError("tile")


def _placement(node: ast.expr | None) -> tuple[bool, Sharding | None]:
    match node:
        case ast.Call(
            _, [ast.Attribute(_, layout), memory, ast.Call(_, [nodes, shape, order])]
        ) if layout in _KINDS:
            kind = _KINDS[layout]
        case ast.Call(_, [memory, ast.Call(_, [ast.Call(_, [shape]), nodes, order])]):
            kind = "nd"
        case ast.Call():
            raise ValueError("memory_config")
        case _:
            return _last_name(node) == "L1_MEMORY_CONFIG", None
    match nodes, shape:
        case ast.Call(_, [ast.List(ranges)]), ast.List(sizes):
            rectangles, by_rows = tuple(map(_corners, ranges)), _last_name(order) == "ROW_MAJOR"
            sharding = Sharding(kind, tuple(map(ast.literal_eval, sizes)), rectangles, by_rows)
            return _last_name(memory) == "L1", sharding
    raise ValueError("memory_config")


def _corners(node: ast.expr) -> tuple[m.Node, m.Node]:
    match node:
        case ast.Call(_, [ast.Call(_, [_, _] as first), ast.Call(_, [_, _] as last)]):
            left, top, right, bottom = map(ast.literal_eval, (*first, *last))
            return (left, top), (right, bottom)
    raise ValueError("memory_config")
