"""The tensors of one run: what each tile holds, and whether the accesses to it are ordered."""

from collections.abc import Sequence
from itertools import product

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.errors import Undefined, Unordered
from ttfuzz.reference.kernel.queues import Transfer
from ttfuzz.reference.kernel.terms import Term, derives_from, joined

TileIndex = tuple[int, ...]


class TensorState:
    def __init__(self, position: int, tensor: m.Tensor, bounded: bool) -> None:
        self.tensor = tensor
        self.written: dict[TileIndex, tuple[Term, int]] = {}
        # The smallest shape, in tiles, that holds every access.
        self.extent: m.Shape = (1,) * len(tensor.shape)
        self._position = position
        self._limit = m.tile_shape(tensor) if bounded else None
        self._writers: dict[TileIndex, tuple[object, Transfer]] = {}
        self._readers: dict[TileIndex, list[tuple[object, Transfer, Term]]] = {}

    @property
    def is_read(self) -> bool:
        return bool(self._readers)

    def tiles(
        self, starts: Sequence[int], stops: Sequence[int | None], shape: m.Shape
    ) -> list[TileIndex]:
        sizes = (1,) * (len(starts) - len(shape)) + shape
        ends = tuple(start + size for start, size in zip(starts, sizes, strict=True))
        for start, stop, end in zip(starts, stops, ends, strict=True):
            if (start + 1 if stop is None else stop) != end:
                raise Undefined("a slice of another shape than its block", f"`{self.tensor.name}`")
        limit = self._limit or ends
        if min(starts) < 0 or any(end > size for end, size in zip(ends, limit, strict=True)):
            raise Undefined("a slice outside its tensor", f"`{self.tensor.name}` at {starts}")
        self.extent = tuple(map(max, self.extent, ends))
        return list(product(*map(range, starts, ends)))

    def load(self, tiles: list[TileIndex], shape: m.Shape, by: object, copy: Transfer) -> Term:
        term = Term("input", (), shape, (self._position, tiles))
        if any(tile in self.written for tile in tiles):
            for tile in tiles:
                self._after_write(tile, by, "read")
            term = joined([self.written.get(t, (term, i)) for i, t in enumerate(tiles)], shape)
        for tile in tiles:
            self._readers.setdefault(tile, []).append((by, copy, term))
        return term

    def save(self, tiles: list[TileIndex], content: Term, by: object, copy: Transfer) -> None:
        for index, tile in enumerate(tiles):
            self._after_write(tile, by, "written")
            for reader, read, term in self._readers.get(tile, ()):
                if not ((reader is by and read.waited) or derives_from(content, term)):
                    raise self._unordered(tile, "written while another thread may read it")
            self.written[tile] = (content, index)
            self._writers[tile] = (by, copy)

    def _after_write(self, tile: TileIndex, by: object, access: str) -> None:
        if tile in self._writers:
            writer, write = self._writers[tile]
            if writer is not by or not (write.waited or write.block.released):
                raise self._unordered(tile, f"{access} after another thread or copy wrote it")

    def _unordered(self, tile: TileIndex, what: str) -> Unordered:
        return Unordered(f"a tensor tile that is {what}", f"`{self.tensor.name}` at {tile}")
