"""The state of one run of a kernel under the reference's rules."""

from collections import defaultdict, deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from ttfuzz.reference.kernel.execution.printing import Printed
from ttfuzz.reference.kernel.execution.queues import Queue, Sent, Transfer
from ttfuzz.reference.kernel.execution.tensors import TensorState, TileIndex
from ttfuzz.reference.kernel.execution.terms import Term
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.errors import (
    OutsideTensor,
    Site,
    TooLarge,
    Undefined,
    Unordered,
)

# In one run, at most. A matmul of 8192x8192x8192 in blocks of 4x4 tiles takes about half of each.
MAX_STATEMENTS = 8_000_000
MAX_TILE_OPERATIONS = 50_000_000


class Element(float):
    """What a raw read gives."""

    error = 0.0


Peek = Callable[[Term, Sequence[int]], Element]


@dataclass(slots=True)
class Blocked:
    until: Callable[[], bool]
    on: str
    queue: Queue | None = None
    side: m.Side | None = None
    # The nodes at the other end of the pipe that it waits for.
    peers: Sequence[m.Node] = ()
    line: int = 0
    net: str = ""


@dataclass(frozen=True)
class Rules:
    # The part of the limits on work that the run may use.
    allowance: float = 1
    # A draft has tensors of any size, and may lack a buffer's producer or consumer.
    draft: bool = False
    # Blocks that are held together leave together, at the last release.
    merging: bool = False
    # A read from outside a tensor gives garbage, and a slice has the size of its block.
    lenient: bool = False
    # A send does not wait for its receivers, as on compilers from before pipes had a handshake.
    eager_sends: bool = False


@dataclass
class Run:
    kernel: m.Kernel
    tensors: dict[str, TensorState]
    queues: dict[tuple[m.Node, str], Queue]
    peek: Peek
    rules: Rules
    # Buffers with one end missing are served from outside, and that is logged for each node.
    open_ends: dict[str, m.Side] = field(default_factory=dict)
    served: dict[m.Node, list[str]] = field(default_factory=lambda: defaultdict(list))
    posted: dict[tuple[m.PipeId, m.Node], deque[Transfer]] = field(
        default_factory=lambda: defaultdict(deque)
    )
    # What an eager send has left for a receiver.
    unreceived: dict[tuple[m.PipeId, m.Node], deque[Sent]] = field(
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
    # Whether the receivers of one send offered different places.
    unequal_slots: bool = False
    # Whether a received block was given up while its node still expected another from that net.
    receive_overtaken: bool = False
    # The `id` of each copy on a pipe that some node came to, and the nets that carried a block.
    pipe_copies: set[int] = field(default_factory=set)
    working_nets: set[str] = field(default_factory=set)
    # Whether a block that a loop carries was let go with no release of its own.
    drops_carried_block: bool = False
    # The rules that were broken, and what left the result undefined.
    violations: list[str] = field(default_factory=list)
    violation_site: Site | None = None
    undefined: Undefined | None = None
    # The first mistake that a lenient run let pass.
    flaw: Undefined | None = None
    # The deadlock that it would have had without eager sends.
    excused: Undefined | None = None
    # What was read from outside a tensor, which does harm only if it reaches a result.
    strays: dict[Term, OutsideTensor] = field(default_factory=dict)
    stuck: dict[tuple[m.Node, str], Blocked] = field(default_factory=dict)
    # The branches and trip counts that each node took.
    paths: dict[m.Node, list[int]] = field(default_factory=lambda: defaultdict(list))
    # What each thread of each node printed, in order.
    printed: dict[tuple[m.Node, str], list[Printed]] = field(default_factory=dict)
    statements: int = 0
    tile_operations: int = 0

    @property
    def unordered(self) -> Unordered | None:
        return next((state.unordered for state in self.tensors.values() if state.unordered), None)

    @property
    def skips_a_loop(self) -> bool:
        return not all(range(*bounds) for bounds in self.loops)

    def check_work(self) -> None:
        if self.statements > (most := MAX_STATEMENTS * self.rules.allowance):
            raise TooLarge(f"more work than the limit of {most:,.0f} statements")
        if self.tile_operations > (most := MAX_TILE_OPERATIONS * self.rules.allowance):
            raise TooLarge(f"more work than the limit of {most:,.0f} operations on tiles")
