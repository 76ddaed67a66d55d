"""The state of one run of a kernel under the reference's rules."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ttfuzz.reference.kernel import model as m
from ttfuzz.reference.kernel.errors import TooLarge, Undefined
from ttfuzz.reference.kernel.queues import Queue, Transfer
from ttfuzz.reference.kernel.tensors import TensorState, TileIndex
from ttfuzz.reference.kernel.terms import Term

# Statements and tile operations in one run; a 2048x2048 elementwise kernel takes a tenth of it.
MAX_WORK = 1_000_000

# A pipe is its net's name and its position there.
PipeId = tuple[str, int]
# The number in one element of a block.
Peek = Callable[[Term, Sequence[int]], float]


@dataclass(slots=True)
class Blocked:
    until: Callable[[], bool]
    on: str
    queue: Queue | None = None
    side: m.Side | None = None
    # The nodes at the other end of the pipe that it waits for.
    peers: Sequence[m.Node] = ()


@dataclass
class Run:
    kernel: m.Kernel
    tensors: dict[str, TensorState]
    queues: dict[tuple[m.Node, str], Queue]
    peek: Peek
    # Buffers with one end missing are served from outside, and that is logged for each node.
    open_ends: dict[str, m.Side] = field(default_factory=dict)
    served: dict[m.Node, list[str]] = field(default_factory=lambda: defaultdict(list))
    posted: dict[tuple[PipeId, m.Node], deque[Transfer]] = field(
        default_factory=lambda: defaultdict(deque)
    )
    # The input tiles that scale a reduction, each with its tensor's position.
    scalers: set[tuple[int, TileIndex]] = field(default_factory=set)
    writes_into_garbage: bool = False
    # Each loop's start, stop and step.
    loops: set[tuple[int, int, int]] = field(default_factory=set)
    least_division_operand: int = 0
    # The first page of each block that was acquired while an older one was held.
    pages_behind_held_blocks: set[int] = field(default_factory=set)
    remainder_reacquired: bool = False
    # What only running shows: features, broken rules, and what left the result undefined.
    features: set[str] = field(default_factory=set)
    violations: list[str] = field(default_factory=list)
    undefined: Undefined | None = None
    stuck: dict[tuple[m.Node, str], Blocked] = field(default_factory=dict)
    # The branches and trip counts that each node took.
    paths: dict[m.Node, list[int]] = field(default_factory=lambda: defaultdict(list))
    work: int = 0

    def spend(self, work: int) -> None:
        self.work += work
        if self.work > MAX_WORK:
            raise TooLarge(f"more work than the limit of {MAX_WORK:,} statements and tiles")

    def spoil(self, reason: str, detail: str = "") -> None:
        """Go on regardless: a broken rule further on makes the kernel illegal, not undefined."""
        self.undefined = self.undefined or Undefined(reason, detail)
