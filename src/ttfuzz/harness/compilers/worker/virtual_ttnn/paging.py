"""How a tensor is cut into pages, and how those are spread over the chip's memory."""

import math
from functools import cached_property
from types import SimpleNamespace
from typing import Any

import torch
import ttnn

from .formats import SHARING, TILE, dtype_name, held_as, is_block_float, rounded, tile_bytes
from .patching import NotModelled

Node = tuple[int, int]

# The sizes of the chip that is stood in for. See `memory.become`.
chip = SimpleNamespace()


def _up(number: int, step: int) -> int:
    return number + -number % step


class Paging:
    """A page is a tile, or in row-major layout a row of the tensor or of one shard."""

    def __init__(self, shape: Any, dtype: Any, layout: Any, tile: Any, memory_config: Any) -> None:
        self.shape = tuple(map(int, shape))
        self.dtype, self.layout, self.memory_config = dtype, layout, memory_config
        self.tile: tuple[int, int] = (TILE, TILE) if tile is None else tuple(tile.tile_shape)
        self.is_tiled: bool = layout == ttnn.TILE_LAYOUT
        self.memory = "DRAM" if memory_config.buffer_type == ttnn.BufferType.DRAM else "L1"
        self.held_as = held_as(dtype)
        if tile is not None and (tile.transpose_of_faces or tile.transpose_within_face):
            raise NotModelled("transposed tiles")
        if is_block_float(dtype) and not self.is_tiled:
            raise RuntimeError(f"a tensor of {dtype_name(dtype)} must have TILE_LAYOUT")
        self.sharding, self._shard, self.nodes = self._read_sharding()
        if self.is_tiled:
            *batch, rows, columns = (1, 1, *self.shape)[-max(2, len(self.shape)) :]
            self.page_shape = self.tile
            self.padded = (*batch, _up(rows, self.tile[0]), _up(columns, self.tile[1]))
        else:
            *batch, columns = self.shape or (1,)
            self.page_shape = (1, self._shard[-1] if self._shard else max(columns, 1))
            self.padded = (*batch, _up(columns, self.page_shape[1]))
        self.pages = math.prod(self.padded) // math.prod(self.page_shape)
        if self._shard:
            self._check_shards()

    def _read_sharding(self) -> tuple[str, tuple[int, ...], list[Node]]:
        config = self.memory_config
        if not config.is_sharded():
            return "interleaved", (), []
        if spec := config.shard_spec:
            kind, shard = config.memory_layout.name.partition("_")[0].lower(), spec.shape
        elif spec := config.nd_shard_spec:
            kind, shard = "nd", spec.shard_shape
        else:
            raise RuntimeError("a sharded memory configuration needs a shard spec")
        by_rows = spec.orientation == ttnn.ShardOrientation.ROW_MAJOR
        nodes = ttnn.corerange_to_cores(spec.grid, None, by_rows)
        return kind, tuple(shard), [(node.x, node.y) for node in nodes]

    def _check_shards(self) -> None:
        if any(size % page for size, page in zip(self._shard[::-1], self.page_shape[::-1])):  # noqa: B905
            raise RuntimeError(f"shards of shape {self._shard} are not made of whole tiles")
        if self.sharding != "nd" and self._shards > len(self.nodes):
            raise RuntimeError(
                f"a tensor of shape {self.shape} has {self._shards} shards of shape "
                f"{self._shard}, and only {len(self.nodes)} nodes to hold them"
            )

    @cached_property
    def _in_pages(self) -> tuple[list[int], list[int]]:
        """The shapes of the tensor and of one shard, of equal rank."""
        whole = [1, *self.padded][-max(2, len(self.padded)) :]
        if self.sharding != "nd":
            whole = [math.prod(whole[:-1]), whole[-1]]
        ones = [1] * len(whole)
        shard, page = ([*ones, *part][-len(whole) :] for part in (self._shard, self.page_shape))
        return (
            [size // step for size, step in zip(whole, page, strict=True)],
            [size // step for size, step in zip(shard, page, strict=True)],
        )

    @property
    def _shards(self) -> int:
        return math.prod(math.ceil(a / b) for a, b in zip(*self._in_pages, strict=True))

    @property
    def shard_pages(self) -> int:
        """The most that one node holds, or 0 if the tensor is not sharded."""
        if not self._shard:
            return 0
        return math.prod(self._in_pages[1]) * math.ceil(self._shards / len(self.nodes))

    @property
    def page_bytes(self) -> int:
        return tile_bytes(self.dtype, self.page_shape)

    @property
    def aligned_page_bytes(self) -> int:
        alignment = chip.dram_alignment if self.memory == "DRAM" else chip.l1_alignment
        return _up(self.page_bytes, alignment)

    def accessor_words(self) -> list[int]:
        """The compile-time arguments by which tt-metal describes a tensor to a kernel."""
        flags = 2 * (self.memory == "DRAM")
        if not self._shard:
            return [flags, self.aligned_page_bytes]
        whole, shard = self._in_pages
        places = [x << 8 | y for x, y in self.nodes]
        pairs = [
            low | high << 16 for low, high in zip(places[::2], [*places[1::2], 0], strict=False)
        ]
        return [flags | 1, self.aligned_page_bytes, len(whole), len(places), *whole, *shard, *pairs]

    @property
    def has_padding(self) -> bool:
        return math.prod(self.padded) != math.prod(self.shape)

    def padded_from(self, values: torch.Tensor, padding: torch.Tensor) -> torch.Tensor:
        """Values of the logical shape, amid the rest of a tensor of the padded one."""
        values = values.reshape((1,) * (len(self.padded) - values.dim()) + values.shape)
        wide = torch.float32 if values.is_floating_point() else torch.int64
        whole = padding.to(wide, copy=True)
        columns = values.shape[-1]
        if is_block_float(self.dtype):  # Padding must not raise the exponent of a real element.
            whole[..., columns : _up(columns, SHARING)] = 0
        whole[tuple(map(slice, values.shape))] = values.to(wide)
        return whole

    def cut(self, values: torch.Tensor, padding: float = 0) -> torch.Tensor:
        """Values of the logical shape as new pages, rounded to the format."""
        values = values.reshape((1,) * (len(self.padded) - values.dim()) + values.shape)
        if values.shape != self.padded:
            whole = torch.full(self.padded, padding, dtype=values.dtype)
            whole[tuple(map(slice, values.shape))] = values
            values = whole
        pages = torch.empty((self.pages, *self.page_shape), dtype=self.held_as)
        if self.pages:
            strips = self._strips(pages)
            strips.copy_(rounded(values, self.dtype).reshape(strips.shape))
        return pages

    def join(self, pages: torch.Tensor, with_padding: bool = False) -> torch.Tensor:
        """The inverse of `cut`, in memory of its own."""
        whole = torch.empty(self.padded, dtype=pages.dtype)
        if self.pages:
            strips = self._strips(pages)
            whole.view(strips.shape).copy_(strips)
        if with_padding:
            return whole
        sizes = (1, 1, *self.shape)[-len(self.padded) :]
        return whole[tuple(map(slice, sizes))].contiguous().reshape(self.shape)

    def _strips(self, pages: torch.Tensor) -> torch.Tensor:
        """A view of pages whose elements are in the order of the padded tensor's."""
        across = self.padded[-1] // self.page_shape[1]
        return pages.view(-1, across, *self.page_shape).transpose(1, 2)
