"""A tensor, on the host or on the device."""

import copy
import math
from collections.abc import Callable, Sequence
from operator import attrgetter
from typing import Any

import torch
import ttnn

from .formats import is_block_float, nearest_dtype
from .leftovers import leftovers, seeds
from .memory import Buffer
from .paging import Paging
from .patching import AttributeNotModelled, NotModelled, refuse_options
from .spreading import on_chip, on_each_chip


def _getter(path: str) -> Callable[[Any], Any]:
    """A method that gives an attribute."""
    get = attrgetter(path)
    return lambda tensor: get(tensor)


class Tensor:
    def __init__(
        self,
        shape: Any,
        dtype: Any = None,
        layout: Any = None,
        device: Any = None,
        memory_config: Any = None,
        tile: Any = None,
        **options: Any,
    ) -> None:
        """Zeros, which cost nothing until they are read."""
        refuse_options("a new tensor", options)
        dtype = ttnn.bfloat16 if dtype is None else dtype
        if layout is None:
            layout = ttnn.TILE_LAYOUT if is_block_float(dtype) else ttnn.ROW_MAJOR_LAYOUT
        memory_config = ttnn.DRAM_MEMORY_CONFIG if memory_config is None else memory_config
        self.paging = Paging(shape, dtype, layout, tile, memory_config)
        self.placed_on = device
        # On the host too, where a replicated tensor has one content for them all.
        self.chips: int = device.get_num_devices() if device else 1
        self.buffer = Buffer(self.paging, on_device=device is not None)
        self.buffer.holders[id(self)] = self

    @classmethod
    def of(
        cls,
        values: torch.Tensor,
        dtype: Any = None,
        pad_value: Any = 0,
        mesh_mapper: Any = None,
        **form: Any,
    ) -> Any:
        mapper = mesh_mapper.unwrap() if hasattr(mesh_mapper, "unwrap") else mesh_mapper
        parts = mapper.parts(values) if mapper else [values]
        dtype = nearest_dtype(values.dtype) if dtype is None else dtype
        tensor = Tensor(parts[0].shape, dtype, **form)
        tensor.chips = mapper.chips if mapper else tensor.chips
        tensor.write_each(parts, lambda part: tensor.write(part, pad_value or 0))
        return tensor

    def but(self, **changes: Any) -> "Tensor":
        """Zeros in a tensor like this one. A change to None is no change."""
        same = {"shape": self.shape, "dtype": self.dtype, "layout": self.layout, "tile": self.tile}
        same |= {"device": self.placed_on, "memory_config": self.memory_config()}
        made = Tensor(**same | {key: new for key, new in changes.items() if new is not None})
        made.chips = made.chips if made.placed_on else self.chips
        return made

    @property
    def pages(self) -> torch.Tensor | None:
        """Of shape (pages, rows, columns), or None for zeros."""
        self.require_allocated()
        return self.buffer.pages

    def require_allocated(self) -> None:
        if not self.buffer.is_allocated:
            raise RuntimeError("the tensor has been deallocated, or its device closed")

    def read(self, with_padding: bool = False) -> torch.Tensor:
        paging = self.paging
        if (pages := self.pages) is None:
            return torch.zeros(
                paging.padded if with_padding else paging.shape, dtype=paging.held_as
            )
        return paging.join(pages, with_padding)

    def write(self, values: torch.Tensor, padding: float = 0) -> None:
        self.require_allocated()
        values = values.detach().contiguous()
        # numpy stops at the first byte that is set, and is quicker to call than torch.
        is_blank = not (padding or values.reshape(-1).view(torch.uint8).numpy().any())
        self.buffer.pages = None if is_blank else self.paging.cut(values, padding)

    def _read_whole(self, with_padding: bool = False) -> torch.Tensor:
        if self.buffer.parts:
            raise RuntimeError("the tensor is spread over a mesh, so it needs a mesh_composer")
        return self.read(with_padding)

    def read_each(self, chips: int) -> list[torch.Tensor]:
        if not self.buffer.parts:
            return [self.read()] * chips
        if self.buffer.parts != chips:
            raise RuntimeError(f"the tensor is spread over {self.buffer.parts} chips, not {chips}")
        parts = []
        for chip in range(chips):
            with on_chip(chip, chips):
                parts.append(self.read())
        return parts

    def write_each(
        self, parts: Sequence[torch.Tensor], write: Callable[[torch.Tensor], None]
    ) -> None:
        if all(part is parts[0] for part in parts):
            write(parts[0])
            return
        for chip, part in enumerate(parts):
            with on_chip(chip, len(parts)):
                write(part)

    def write_result(
        self, values: torch.Tensor, in_whole_tiles: torch.Tensor | None = None
    ) -> None:
        """As an operation does, which promises nothing of the padding.

        That is taken from the same result in the padded shape, or else is leftovers.
        """
        paging = self.paging
        if not paging.has_padding:
            self.write(values)
            return
        if in_whole_tiles is None:
            # Finite, since a product with another tensor's zero padding is common and works.
            in_whole_tiles = leftovers(paging.padded, paging.held_as, next(seeds), nans=False)
        self.require_allocated()
        self.buffer.pages = paging.cut(paging.padded_from(values, in_whole_tiles))

    @on_each_chip
    def copy_into(self, other: "Tensor") -> "Tensor":
        mine, theirs = self.paging, other.paging
        if mine.shape != theirs.shape:
            raise RuntimeError(f"a tensor of shape {mine.shape} cannot fill one of {theirs.shape}")
        if (mine.dtype, mine.page_shape) == (theirs.dtype, theirs.page_shape):
            other.require_allocated()
            other.buffer.pages = self.pages
        elif mine.has_padding and mine.padded == theirs.padded:
            other.write_result(self.read(), self.read(with_padding=True))
        else:
            other.write(self.read())
        return other

    def view_as(self, shape: Any) -> "Tensor | None":
        """A tensor on the same buffer, if that shape has the same pages."""
        old = self.paging
        new = Paging(shape, old.dtype, old.layout, self.tile, old.memory_config)
        rows = {(1, 1, *paging.shape)[-2] for paging in (old, new)}
        are_rows_kept = len(rows) == 1 or not any(count % old.page_shape[0] for count in rows)
        if old.shape[-1:] != new.shape[-1:] or not are_rows_kept:
            return None
        view = copy.copy(self)
        view.paging = new
        self.buffer.holders[id(view)] = view
        return view

    @property
    def tiles(self) -> int:
        return self.paging.pages

    @property
    def memory(self) -> str:
        return self.paging.memory

    # From here on, the names are ttnn's.

    get_dtype = _getter("paging.dtype")
    get_layout = _getter("paging.layout")
    memory_config = _getter("paging.memory_config")
    buffer_num_pages = _getter("paging.pages")
    buffer_page_size = _getter("paging.page_bytes")
    buffer_aligned_page_size = _getter("paging.aligned_page_bytes")
    is_allocated = _getter("buffer.is_allocated")
    device = _getter("placed_on")

    @property
    def shape(self) -> Any:
        return ttnn.Shape(self.paging.shape)

    @property
    def padded_shape(self) -> Any:
        return ttnn.Shape(self.paging.padded)

    @property
    def spec(self) -> Any:
        config = self.memory_config()
        sharding = (config.memory_layout, config.shard_spec)
        return ttnn.TensorSpec(
            self.shape, self.dtype, self.layout, *sharding, config.buffer_type, self.tile
        )

    def get_tile(self) -> Any:
        return ttnn.Tile(self.paging.tile)

    dtype, layout, tile = property(get_dtype), property(get_layout), property(get_tile)

    def storage_type(self) -> Any:
        return ttnn.StorageType.DEVICE if self.placed_on else ttnn.StorageType.HOST

    def is_sharded(self) -> bool:
        return self.paging.sharding != "interleaved"

    def is_per_core_allocated(self) -> bool:
        return False

    def deallocate(self, force: bool = True) -> None:
        if self.placed_on and (force or len(self.buffer.holders) == 1):
            self.buffer.release()

    def buffer_address(self) -> int:
        self.require_allocated()
        return self.buffer.address

    def element_size(self) -> int:
        return int(ttnn.element_size(self.dtype))

    def volume(self) -> int:
        return math.prod(self.paging.padded)

    def logical_volume(self) -> int:
        return math.prod(self.paging.shape)

    def to_torch(self, mesh_composer: Any = None) -> torch.Tensor:
        if mesh_composer:
            values: torch.Tensor = mesh_composer.whole(self.read_each(mesh_composer.mesh_size))
        else:
            values = self._read_whole()
        return values.float() if is_block_float(self.dtype) else values

    def to_torch_with_padded_shape(self) -> torch.Tensor:
        values = self._read_whole(with_padding=True)
        return values.float() if is_block_float(self.dtype) else values

    def to_list(self) -> Any:
        return self.to_torch().tolist()

    def to_numpy(self) -> Any:
        return self.to_torch().numpy()

    def item(self) -> Any:
        return self.to_torch().item()

    def cpu(self, blocking: bool = True, cq_id: Any = None) -> "Tensor":
        form = (self.dtype, self.layout, None, self.memory_config(), self.tile)
        on_host = Tensor(self.shape, *form)
        on_host.chips = self.chips
        return self.copy_into(on_host)

    def to(self, target: Any, memory_config: Any = None, cq_id: Any = None) -> Any:
        if isinstance(target, ttnn.Layout):
            return ttnn.to_layout(self, target)
        return ttnn.to_device(self, target, memory_config)

    def __repr__(self) -> str:
        values = str(self.read()) if self.is_allocated() else "<deallocated>"
        return (
            f"ttnn.Tensor({values}, shape={self.shape}, dtype={self.dtype}, layout={self.layout})"
        )

    def __getattr__(self, name: str) -> Any:
        raise AttributeNotModelled(f"a tensor's {name}")


class _Constructor(type):
    def __instancecheck__(cls, thing: object) -> bool:
        return isinstance(thing, Tensor)

    def __getattr__(cls, name: str) -> Any:
        return getattr(Tensor, name)

    def __call__(cls, tensor: Any, data_type: Any = None, *rest: Any, **options: Any) -> Any:
        if rest or not isinstance(tensor, torch.Tensor):
            raise NotModelled("this form of ttnn.Tensor(...); ttnn.from_torch is")
        return Tensor.of(
            tensor, data_type, memory_config=options.pop("mem_config", None), **options
        )


# What programs see as ttnn.Tensor, whose constructor takes values where ours takes a shape.
PublicTensor = _Constructor("Tensor", (), {"__module__": "ttnn"})
