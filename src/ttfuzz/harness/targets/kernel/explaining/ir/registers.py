"""Operations on single tiles, which work in the DST registers once those are assigned."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from math import prod
from typing import Any, NamedTuple

import numpy as np

from ttfuzz.harness.compilers.dumps import Operation
from ttfuzz.harness.simulator.compute import defects
from ttfuzz.harness.simulator.numerics.formats import round_bf16, truncate_bf16, truncate_tf32
from ttfuzz.harness.targets.kernel.explaining.ir import syntax, tiles
from ttfuzz.harness.targets.kernel.explaining.ir.blocks import Block
from ttfuzz.harness.targets.kernel.explaining.ir.queues import Page
from ttfuzz.harness.targets.kernel.explaining.ir.rules import BrokenError, UnsureError
from ttfuzz.harness.targets.kernel.explaining.ir.tiles import Tile
from ttfuzz.oracles.chips import Arch

_BROADCASTS = {1: "col", 2: "row", 3: "scalar"}
# The matrix unit does these if both operands come from buffers.
_ON_BUFFERS = ("add", "sub", "mul")


@dataclass(frozen=True)
class Settings:
    """What a compute thread's attributes say."""

    wide: bool
    full_sync: bool
    to_dest: tuple[int, ...]

    @classmethod
    def of(cls, thread: Operation) -> "Settings":
        said = thread.attributes
        return cls(
            said.get("fp32_dest_acc_en") == "true",
            said.get("dst_full_sync_en") == "true",
            tuple(syntax.numbers(said.get("ttl.unpack_to_dest_fp32", ""))),
        )

    @property
    def capacity(self) -> int:
        return (8 if self.wide else 16) // (1 if self.full_sync else 2)


class Slot(NamedTuple):
    number: int


@dataclass(frozen=True)
class Element:
    """A tile of a block. In a `ttl.compute` that reduces, it has an index for each step."""

    block: Block
    indices: tuple[tuple[int, ...], ...]
    # In a `ttl.compute`, the map that gave those indices.
    indexing: tuple[str, ...] = ()


@dataclass
class Section:
    """From one clearing of DST to the next. Its stores take effect at its end, as packs do."""

    # None until the thread has been configured: nothing is rounded then, and DST has no end.
    settings: Settings | None
    # Whether this is one step of a `ttl.compute`, whose matmul and reduction are whole.
    is_step: bool
    uses_matrix_unit: bool
    arch: Arch
    slots: dict[int, Tile] = field(default_factory=dict)
    _stores: list[tuple[Operation, Page, Tile | Slot]] = field(default_factory=list)

    def stores(self) -> Iterator[tuple[Operation, Page, Tile]]:
        return ((op, page, self._fetch(tile, op)) for op, page, tile in self._stores)

    def execute(self, op: Operation, operands: list[Any]) -> list[Any]:
        *given, slot = operands
        if self._stores and slot >= 0 and op.name not in ("ttl.tile_store", "ttl.dst_index"):
            raise UnsureError("work in DST after a store from it")
        match op.name.removeprefix("ttl.").removeprefix("tile_"), given:
            case "store", [tile, view, *index]:
                source = Slot(slot) if slot >= 0 else self._fetch(tile, op)
                self._stores.append((op, _at(view, tuple(index), op), source))
                return []
            case "dst_index", _:
                return [Slot(slot)]
            case "copy_tile", [Element() as source, *index]:
                tile = self._load(_at(source.block, tuple(index), op), op)
                return [None, self._put(tile, slot, op)]
            case "matmul_block", [np.ndarray() as left, right, *addend]:
                self._multiply_blocks(op, left, right, addend, slot)
                return [Slot(slot)]
            case name, [*inputs] if name in tiles.BINARY:
                return [self._binary(name, op, inputs, slot)]
            case name, _:
                return [self._put(self._compute(name, op, given, slot), slot, op)]

    def check_room(self, count: int, op: Operation) -> None:
        """For so many steps side by side."""
        needed = count * (max(self.slots, default=-1) + 1)
        if self.settings and needed > self.settings.capacity:
            text = f"needs {needed} slots of DST at once, and there are {self.settings.capacity}"
            raise BrokenError(text, op)

    def _compute(self, name: str, op: Operation, given: list[Any], slot: int) -> Tile:
        so_far = None if self.is_step else self.slots.get(slot)
        match name, given:
            case "fill", []:
                return tiles.applied(name, op)
            case "copy_dst", [tile]:
                return tiles.moved(self._fetch(tile, op), op)
            case "transpose", [tile, _]:
                return tiles.transposed(self._to_rearrange(tile, op), op)
            case "bcast", [tile, _]:
                kind = _BROADCASTS[syntax.attribute(op, "bcast_type")]
                return tiles.broadcast(self._to_rearrange(tile, op, kind), op, tiles.AXES[kind])
            case "reduce", [data, scaler, _]:
                # A reduction of rows leaves a column.
                axes = tiles.AXES[syntax.enumerator(op.attributes["reduce_dim"])]
                axes = axes if len(axes) == 2 else (1 - axes[0],)
                factor = self._load(scaler.block.flat[0], op, True)
                for (tile,) in self._steps(op, data):
                    so_far = tiles.reduced(op, so_far, tile, factor, axes)
            case "matmul_block", [left, right, *addend]:
                so_far = self._fetch(addend[0], op) if addend else so_far
                for pair in self._steps(op, left, right):
                    so_far = tiles.product(op, so_far, *pair)
            case _, [tile]:
                # These work in place, whichever slot their operand is in.
                return tiles.applied(name, op, self._fetch(Slot(slot) if slot >= 0 else tile, op))
            case _:
                raise UnsureError(op.name)
        assert so_far
        return so_far

    def _to_rearrange(self, value: Tile | Slot | Element, op: Operation, kind: str = "") -> Tile:
        """The settings bring the chip's defects, so the pass that chose them is at fault."""
        if self.settings and isinstance(value, Element):
            queue, problem = _at(value.block, value.indices[0], op).queue, None
            if queue.format.name == "float32" and queue.index in self.settings.to_dest:
                problem = defects.rearranged_in_dst(op.name, queue.index)
            elif kind == "row" and self.settings.wide:
                problem = defects.row_broadcast(self.arch, queue.index, queue.format)
            if problem:
                raise BrokenError(problem[1], op)
        return self._fetch(value, op)

    def _binary(self, name: str, op: Operation, inputs: list[Any], slot: int) -> Tile | Slot:
        left, right = inputs
        on_buffers = (
            name in _ON_BUFFERS
            and isinstance(left, Element)
            and isinstance(right, Element)
            and (slot >= 0 or (self.uses_matrix_unit and left.indexing == right.indexing))
        )
        result = tiles.elementwise(name, op, *(self._fetch(t, op, on_buffers) for t in inputs))
        if on_buffers and name == "mul":
            # The matrix unit adds a product to whatever its slot holds.
            result = tiles.summed("add", op, self.slots.get(slot), result)
        if name in ("max", "min") and isinstance(left, Slot):
            self._put(result, left.number, op)
            return Slot(slot)
        return self._put(result, slot, op)

    def _multiply_blocks(
        self, op: Operation, left: Block, right: Block, addend: list[Block], first: int
    ) -> None:
        right = right if "transpose_rhs" in op.attributes else right.T
        for slot, (row, column) in enumerate(np.ndindex(len(left), len(right)), first):
            total = self.slots.get(slot)
            if addend:
                total = self._load(_at(addend[0], (row, column), op), op)
            for pair in zip(left[row], right[column], strict=True):
                total = tiles.product(op, total, *(self._load(page, op, True) for page in pair))
            assert total
            self._put(total, slot, op)

    def _steps(self, op: Operation, *operands: Element) -> Iterator[list[Tile]]:
        for indices in zip(*(operand.indices for operand in operands), strict=True):
            pages = (_at(each.block, at, op) for each, at in zip(operands, indices, strict=True))
            yield [self._load(page, op, True) for page in pages]

    def _fetch(self, value: Tile | Slot | Element, op: Operation, to_matrix: bool = False) -> Tile:
        if isinstance(value, Element):
            return self._load(_at(value.block, value.indices[0], op), op, to_matrix)
        if isinstance(value, Slot):
            text = f"reads slot {value.number} of DST, which nothing has written"
            return self.slots.get(value.number) or tiles.garbage(BrokenError(text, op))
        return value

    def _load(self, page: Page, op: Operation, to_matrix: bool = False) -> Tile:
        settings, queue = self.settings, page.queue
        if not settings or queue.format.name != "float32":
            return tiles.moved(page.read(op), op)
        if queue.index not in settings.to_dest:
            return tiles.moved(page.read(op), op, truncate_tf32 if settings.wide else truncate_bf16)
        if to_matrix or not settings.wide:
            but = "the matrix unit reads it" if to_matrix else "DST is only 16 bits wide"
            text = f"has the float32 of buffer {queue.index} unpacked straight into DST, but {but}"
            raise BrokenError(text, op)
        return tiles.moved(page.read(op), op)

    def _put(self, tile: Tile, slot: int, op: Operation) -> Tile | Slot:
        if self.settings and not self.settings.wide and tile.values.dtype == np.float32:
            tile = replace(tile, values=round_bf16(tile.values))
        if slot < 0:
            return tile
        self.slots[slot] = tile
        self.check_room(1, op)
        return Slot(slot)


def _at(block: Block, index: tuple[int, ...], op: Operation) -> Page:
    if not all(0 <= n < size for n, size in zip(index, block.shape, strict=True)):
        text = f"names tile {list(index)} of a block of {'x'.join(map(str, block.shape))} tiles"
        raise BrokenError(text, op)
    if not isinstance(page := block[index], Page):
        raise UnsureError("a tile that is in no buffer")
    return page


def steps(op: Operation, blocks: list[Block]) -> Iterator[tuple[tuple[int, ...], list[Element]]]:
    """Each point of a `ttl.compute` at which no reduction has begun, and its body's arguments."""
    maps, sizes = syntax.affine_maps(op, "indexing_maps"), _sizes(op, blocks)
    reduces = ["reduction" in kind for kind in op.attributes["iterator_types"].split(",")]
    outer, inner = (
        tuple(size if flag is wanted else 1 for size, flag in zip(sizes, reduces, strict=True))
        for wanted in (False, True)
    )

    def index(results: list[str], point: Any) -> tuple[int, ...]:
        return tuple(int(point[int(r[1:])] if r[0] == "d" else r) for r in results)

    for start in np.ndindex(outer):
        points = [np.add(start, step) for step in np.ndindex(inner)]
        arguments = [
            Element(block, tuple(index(results, point) for point in points), tuple(results))
            for block, results in zip(blocks, maps, strict=True)
        ]
        yield start, arguments


def side_by_side(op: Operation, blocks: list[Block]) -> int:
    """How many steps of a `ttl.compute` its attributes promise room for in DST."""
    if "reduction" in op.attributes["iterator_types"]:
        if op.named("ttl.tile_reduce") and "ttl.full_linearization_strides" in op.attributes:
            raise BrokenError("marks a reduction as a subblock, whose steps share no slot", op)
        return 1
    if "ttl.full_linearization_strides" in op.attributes:
        return prod(_sizes(op, blocks))
    return syntax.numbers(op.attributes.get("ttl.unroll_factor", "1"))[0]


def _sizes(op: Operation, blocks: list[Block]) -> list[int]:
    sizes = [1] * len(op.attributes["iterator_types"].split(","))
    for block, results in zip(blocks, syntax.affine_maps(op, "indexing_maps"), strict=True):
        for size, result in zip(block.shape, results, strict=True):
            if result[0] == "d":
                sizes[int(result[1:])] = max(size, sizes[int(result[1:])])
    return sizes
