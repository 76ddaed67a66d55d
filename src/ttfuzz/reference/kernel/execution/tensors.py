"""The tensors of one run: what each tile holds, and whether the accesses to it are ordered."""

from collections.abc import Sequence
from itertools import product
from operator import add, gt

from ttfuzz.reference.kernel.execution.ordering import Clock, ClocksNeeded
from ttfuzz.reference.kernel.execution.queues import Transfer
from ttfuzz.reference.kernel.execution.terms import Term, are_alike, joined
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.errors import OutsideTensor, Site, Undefined, Unordered

TileIndex = tuple[int, ...]


def tiles_of(first: TileIndex, shape: m.Shape) -> list[TileIndex]:
    sizes = (1,) * (len(first) - len(shape)) + shape
    return list(product(*map(range, first, map(add, first, sizes))))


class TensorState:
    def __init__(self, position: int, tensor: m.Tensor, bounded: bool, is_output: bool) -> None:
        self.position, self.tensor = position, tensor
        # For each tile, a block and which tile of that it is.
        self.written: dict[TileIndex, tuple[Term, int]] = {}
        self.unordered: Unordered | None = None
        # Whether two threads use one tile, and one of them writes it.
        self.is_shared = False
        self._limit = m.tile_shape(tensor) if bounded else None
        self.is_output = is_output
        # The blocks that have been read and written, by their first tile and their shape.
        self._inputs: dict[tuple[TileIndex, m.Shape], Term] = {}
        self._saved: set[tuple[TileIndex, m.Shape]] = set()
        self._writers: dict[TileIndex, list[Transfer]] = {}
        self._readers: dict[TileIndex, list[Transfer]] = {}
        self._alike: set[tuple[Term, Term]] = set()

    @property
    def is_read(self) -> bool:
        return bool(self._inputs)

    @property
    def extent(self) -> m.Shape:
        """The smallest shape, in tiles, that holds every access."""
        lasts = [tiles_of(*block)[-1] for block in (*self._inputs, *self._saved)]
        first = (0,) * len(m.tile_shape(self.tensor))
        return tuple(max(indices) + 1 for indices in zip(first, *lasts, strict=True))

    def origin(self, tile: TileIndex) -> Site:
        """The store that made what a tile holds, or else the copy that wrote it."""
        write = self._writers[tile][-1]
        return write.block.origin or write.site

    def check_sizes(self, first: TileIndex, stops: Sequence[int | None], shape: m.Shape) -> None:
        sizes = (1,) * (len(first) - len(shape)) + shape
        for start, stop, size in zip(first, stops, sizes, strict=True):
            if (1 if stop is None else stop - start) != size:
                raise Undefined("a slice of another shape than its block", f"`{self.tensor.name}`")

    def _check_bounds(self, first: TileIndex, shape: m.Shape) -> None:
        ends = map(add, first, (1,) * (len(first) - len(shape)) + shape)
        if min(first) < 0 or (self._limit and any(map(gt, ends, self._limit))):
            where = f"`{self.tensor.name}` at {list(first)}"
            raise OutsideTensor("a slice outside its tensor", where)

    def load(self, first: TileIndex, shape: m.Shape, copy: Transfer, clock: Clock | None) -> Term:
        term = self._inputs.get((first, shape))
        if term is None:
            self._check_bounds(first, shape)
            term = Term("input", (), shape, self.tensor.dtype, (self.position, first))
            self._inputs[first, shape] = term
        if not self.is_output:
            return term
        tiles = tiles_of(first, shape)
        for tile in tiles:
            for write in self._writers.get(tile, ()):
                if not self._precedes(write, copy, clock):
                    self._note(tile, "read after another thread or copy wrote it", copy)
            # A read that is over stands for the earlier ones of its thread.
            reads = self._readers.setdefault(tile, [])
            if reads and reads[-1].ended and reads[-1].site[:2] == copy.site[:2]:
                reads.pop()
            reads.append(copy)
        return joined([self.written.get(t, (term, i)) for i, t in enumerate(tiles)], shape)

    def save(self, first: TileIndex, content: Term, copy: Transfer, clock: Clock | None) -> None:
        shape = content.shape
        self._check_bounds(first, shape)
        self._saved.add((first, shape))
        for index, tile in enumerate([first] if shape == (1, 1) else tiles_of(first, shape)):
            for read in self._readers.pop(tile, ()):
                if not self._precedes(read, copy, clock):
                    self._note(tile, "written while another thread may read it", copy)
            writes = self._writers.get(tile, [])
            if writes:
                old, old_index = self.written[tile]
                if old_index == index and are_alike(old, content, self._alike):
                    # Equal writes need no order. Those that may still land after this one stay.
                    self.is_shared = True
                    writes = [w for w in writes if not (w.ended and w.site[:2] == copy.site[:2])]
                else:
                    if not all(self._precedes(write, copy, clock) for write in writes):
                        self._note(tile, "written after another thread or copy wrote it", copy)
                    writes = []
            self.written[tile] = (content, index)
            self._writers[tile] = [*writes, copy]

    def _precedes(self, earlier: Transfer, later: Transfer, clock: Clock | None) -> bool:
        thread = earlier.site.node, earlier.site.thread
        if thread == later.site[:2]:
            return earlier.ended is not None
        self.is_shared = True
        if clock is None:
            raise ClocksNeeded
        return earlier.ended is not None and clock.get(thread, 0) >= earlier.ended

    def _note(self, tile: TileIndex, what: str, copy: Transfer) -> None:
        if not self.unordered:
            where = f"`{self.tensor.name}` at {tile}"
            self.unordered = Unordered(f"a tensor tile that is {what}", where)
            self.unordered.site = copy.site
