"""What a backend saw when it ran a compiled kernel. Plain data, free of the reference."""

from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

import numpy as np
from numpy.typing import NDArray

from ttfuzz.oracles.chips import Node
from ttfuzz.oracles.costs import Costs

# A tensor as float32 of shape (tiles, 32, 32), its tiles in row-major order.
Tiles: TypeAlias = NDArray[np.float32]
# A tensor of any format, of shape (pages, rows, columns), its padding included.
# - int32, uint32, uint16 and uint8 have the numpy type of that name.
# - Every float format may be float32, which holds values that the format can represent.
# - bfloat16, bfloat8_b and bfloat4_b may instead be uint16: the high halves of those float32 words.
# A backend returns each tensor in the form that it was given.
Contents: TypeAlias = NDArray[Any]
# The last line of a stream that printed more than its backend keeps.
CUT_SHORT = "(more was printed)"


@dataclass(frozen=True)
class Place:
    """A 1-based line of the C++ emitted for one thread."""

    thread: str
    line: int


@dataclass(frozen=True)
class Fault:
    """The first contract that a run broke, or the reason that it could not be run."""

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
    # Every tensor after the run; empty after a fault that ended it.
    tensors: tuple[Contents, ...] = field(default=(), repr=False)
    fault: Fault | None = None
    # Pages pushed and never popped, by node and buffer index. None where a backend cannot tell.
    leftovers: dict[tuple[Node, int], int] | None = None
    # Broken contracts that cannot change a result.
    warnings: tuple[str, ...] = ()
    # Recorded only on request.
    timeline: tuple[BufferEvent, ...] = field(default=(), repr=False)
    # What the kernel printed, in lines that each start with their node and stream.
    printed: str = ""
    # Of a kernel that signals: whether this was proved to hold under every timing of its signals,
    # or was seen under a sample of them.
    timing: Literal["proved", "sampled"] | None = None
    # Counted only on request.
    costs: Costs = field(default_factory=dict, repr=False, compare=False)
