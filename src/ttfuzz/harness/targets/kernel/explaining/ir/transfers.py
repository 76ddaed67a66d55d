"""Copies between a thread's buffers, the tensors and the pipes."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from ttfuzz.harness.compilers.dumps import Operation
from ttfuzz.harness.targets.kernel.explaining.ir import syntax, tiles
from ttfuzz.harness.targets.kernel.explaining.ir.queues import Page, Queue
from ttfuzz.harness.targets.kernel.explaining.ir.rules import BrokenError, UnsureError
from ttfuzz.harness.targets.kernel.explaining.ir.tiles import Tile
from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.values import tile_index
from ttfuzz.reference.kernel.language.model import Net
from ttfuzz.reference.kernel.numerics.expectation import ExpectedTensor


class Blocked(NamedTuple):
    op: Operation
    until: Callable[[], bool]
    # For a wait: its buffer, and the pages that it is to get.
    queue: Queue | None = None
    pages: range = range(0)


@dataclass(eq=False)
class Tensor:
    expected: ExpectedTensor
    written: dict[int, Tile] = field(default_factory=dict)

    def read(self, place: int) -> Tile:
        values = self.expected.before[place]
        name = f"{self.expected.name}{list(tile_index(place, self.expected.tile_shape))}"
        as_held = values if values.dtype == np.float32 else values.astype(np.int64)
        return self.written.get(place) or Tile(name, as_held)

    def contents(self) -> NDArray[Any]:
        contents = self.expected.before.copy()
        # Wrong IR may leave a NaN where an integer belongs.
        with np.errstate(invalid="ignore"):
            for place, tile in self.written.items():
                contents[place] = tile.values
        return contents


class Slice(NamedTuple):
    tensor: Tensor
    # The shape that the IR gives the whole tensor.
    shape: tuple[int, ...]
    places: list[int]

    def part(self, op: Operation, start: list[int]) -> "Slice":
        sizes = ((1,) * len(start) + syntax.shape(op.types[0]))[-len(start) :]
        strides = np.cumprod((1, *self.shape[:0:-1]))[::-1]
        places = [int(np.add(start, step) @ strides) for step in np.ndindex(sizes)]
        return self._replace(places=places)

    def checked(self, op: Operation, pages: int) -> list[int]:
        if len(self.places) != pages:
            raise UnsureError("a copy between blocks of different sizes")
        if not 0 <= min(self.places) <= max(self.places) < len(self.tensor.expected.before):
            raise BrokenError(f"copies a tile from outside `{self.tensor.expected.name}`", op)
        return self.places


class Pipe(NamedTuple):
    net: int
    source: Node
    receivers: tuple[Node, ...]

    @classmethod
    def of(cls, op: Operation) -> "Pipe":
        x, y, x0, y0, x1, y1, net = syntax.numbers(op.types[0])
        return cls(net, (x, y), tuple(product(range(x0, x1 + 1), range(y0, y1 + 1))))

    def is_of(self, net: Net) -> bool:
        ends = self.source, self.receivers[0], self.receivers[-1]
        return any((pipe.source, pipe.first, pipe.last) == ends for pipe in net.pipes)

    def ends(self, question: Operation) -> tuple[Node, ...]:
        """The nodes for which `ttl.if_src`, `ttl.is_dst` or their like holds."""
        ends = {"src": (self.source,), "dst": self.receivers}
        return ends.get(question.name[-3:], (self.source, *self.receivers))


@dataclass(eq=False)
class Transfer:
    op: Operation
    pages: list[Page]
    # A wait for one read, or for one write, is a barrier for all of them.
    kind: str

    def has_arrived(self) -> bool:
        return all(page.position not in page.queue.incoming for page in self.pages)


class Network:
    """A transfer is a rendezvous: the sender waits until each receiver has named its pages."""

    def __init__(self) -> None:
        self._posted: dict[tuple[Pipe, Node], deque[Transfer]] = defaultdict(deque)

    def receive(self, pipe: Pipe, node: Node, op: Operation, pages: list[Page]) -> Transfer:
        transfer = Transfer(op, pages, "receive")
        pages[0].queue.incoming.update(page.position for page in pages)
        self._posted[pipe, node].append(transfer)
        return transfer

    def send(self, pipe: Pipe, op: Operation, pages: list[Page]) -> Iterator[Blocked]:
        posts = [self._posted[pipe, node] for node in pipe.receivers]
        yield Blocked(op, lambda: all(posts))
        for transfer in [posted.popleft() for posted in posts]:
            for source, target in zip(pages, transfer.pages, strict=True):
                target.queue.contents[target.position] = tiles.moved(source.read(op), op)
                target.queue.incoming.discard(target.position)
