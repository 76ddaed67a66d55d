"""What a backend saw when it ran a compiled kernel. Plain data, free of the reference."""

from dataclasses import dataclass, field
from typing import Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

# A tensor as float32 of shape (tiles, 32, 32), its tiles in row-major order.
Tiles: TypeAlias = NDArray[np.float32]
Node: TypeAlias = tuple[int, int]


@dataclass(frozen=True)
class Place:
    """A 1-based line of the C++ emitted for one thread."""

    thread: str
    line: int


@dataclass(frozen=True)
class Fault:
    """The broken contract that ended a run, or the reason that it could not be run."""

    kind: Literal["protocol", "race", "hang", "crash", "unsupported"]
    # A stable slug, such as "pop-without-wait".
    rule: str
    message: str
    places: tuple[Place, ...] = ()
    node: Node | None = None
    buffer: int | None = None


@dataclass(frozen=True)
class BufferEvent:
    """One call on one buffer, with the buffer's pages after it."""

    node: Node
    buffer: int
    stream: str
    action: str
    place: Place
    # A letter a page: "." free, "r" reserved, "w" written, "f" full, "h" held by a wait.
    pages: str


@dataclass(frozen=True)
class Observation:
    # Every tensor after the run; empty after a fault.
    tensors: tuple[Tiles, ...] = field(default=(), repr=False)
    fault: Fault | None = None
    # Pages pushed and never popped, by node and buffer index. None where a backend cannot tell.
    leftovers: dict[tuple[Node, int], int] | None = None
    # Broken contracts that cannot change a result.
    warnings: tuple[str, ...] = ()
    # Recorded only on request.
    timeline: tuple[BufferEvent, ...] = field(default=(), repr=False)
