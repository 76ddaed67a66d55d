"""A kernel under construction.

The three threads are written together, as one sequential story: a block is fed just before compute
waits for it, and drained just after compute pushes it. Each thread keeps its own part of the story
and the control flow around it. The story's order is one schedule that ends, so the kernel cannot
deadlock; and since the draft knows the indices on every node that reaches a statement, it can
choose conditions that split them and addresses that do not collide.
"""

from collections import Counter
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any

from ttfuzz.generators.choices import Choices
from ttfuzz.generators.kernel.build.policy import Odds, Policy
from ttfuzz.generators.kernel.syntax import NODE
from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.operations import SCALAR_OPERATORS
from ttfuzz.reference.kernel.language.shapes import BlockType

COMPUTE, READER, WRITER = THREADS = range(3)

# The indices in scope on one node, in one iteration.
Point = dict[str, int]
Build = Callable[[], object]


@dataclass(eq=False)
class BufferDraft:
    name: str
    type: BlockType
    producer: int
    consumer: int
    # Blocks in use now, and the most at any time.
    outstanding: int = 0
    needed: int = 1
    taken: int = 0
    # Set aside for one use, such as a pipe.
    private: bool = False
    # Has the usual two blocks, whatever the policy.
    usual: bool = False
    # Whether the blocks that are held together are released by the program or by the compiler.
    explicit: bool | None = None
    tensor: "TensorDraft | None" = None

    def thread(self, side: m.Side) -> int:
        return self.producer if side == "reserve" else self.consumer

    def take(self) -> None:
        self.outstanding += 1
        self.taken += 1
        self.needed = max(self.needed, self.outstanding)


@dataclass(eq=False)
class TensorDraft:
    name: str
    dtype: str
    in_l1: bool
    batched: bool
    # The tiles in use.
    rows: int = 1
    columns: int = 1
    # For an output: the next free column, or the name of the index that counts them.
    free_column: int = 0
    counter: str = ""


def evaluate(expr: m.Expr, point: Mapping[str, int]) -> Any:
    if isinstance(expr, m.Op):
        apply, first = SCALAR_OPERATORS[expr.name], evaluate(expr.args[0], point)
        return apply(first, evaluate(expr.args[1], point)) if len(expr.args) > 1 else apply(first)
    if isinstance(expr, m.Name):
        # A captured constant is named after its value.
        return point[expr.id] if expr.id in point else int(expr.id[1:].replace("_", "-"))
    assert isinstance(expr, m.Const)
    return expr.value


class Draft:
    def __init__(self, choices: Choices, policy: Policy) -> None:
        self.choices, self.chance = choices, choices.chance
        self.policy = policy
        self.buffers: list[BufferDraft] = []
        self.inputs: list[TensorDraft] = []
        self.outputs: list[TensorDraft] = []
        self.nets: list[m.Net] = []
        self.named_pipes: list[tuple[str, str, int]] = []
        self.constants: dict[str, int] = {}
        self.bodies: list[list[m.Statement]] = [[] for _ in THREADS]
        # Statements that open each thread.
        self.openings: list[list[m.Statement]] = [[NODE] for _ in THREADS]
        columns, rows = policy.grid
        self.nodes = [(x, y) for y in range(rows) for x in range(columns)]
        self.points: list[Point] = [{"x": x, "y": y} for x, y in self.nodes]
        # Indices in scope: all of them, the loops' own, and those that differ between nodes.
        self.indices = ["x", "y"]
        self.loop_indices: list[str] = []
        self.node_dependent = {"x", "y"}
        # The kinds of region around this place, and whether every node takes the same way to it.
        self.regions: list[str] = []
        self.uniform = True
        self._names: Counter[str] = Counter()

    def name(self, stem: str) -> str:
        self._names[stem] += 1
        return f"{stem}{self._names[stem] - 1}"

    def may(self, feature: str, odds: float | None = None) -> bool:
        is_on = feature in self.policy.switches
        return is_on and self.chance(odds or self.policy.table.entries[feature].odds)

    def values(self, index: m.Expr) -> list[int]:
        """At each point that comes here, or 0 if none does."""
        return [evaluate(index, point) for point in self.points] or [0]

    def avoids(self, feature: str) -> bool:
        """Whether to keep clear of what would most likely bring it here."""
        return feature in self.policy.risky and not self.chance(Odds.left_to_chance)

    def emit(self, thread: int, *statements: m.Statement) -> None:
        self.bodies[thread] += statements

    def collect(self, build: Build) -> list[m.Body]:
        """What `build` adds to each thread, which is not added to this one."""
        outer, self.bodies = self.bodies, [[] for _ in THREADS]
        build()
        inner, self.bodies = self.bodies, outer
        return [tuple(body) for body in inner]

    def enclose(self, build: Build, region: Callable[[m.Body], m.Statement]) -> None:
        """What `build` adds to compute goes into a region that the other threads do not have."""
        own, *others = self.collect(build)
        self.emit(COMPUTE, region(own))
        for thread, statements in zip((READER, WRITER), others, strict=True):
            self.emit(thread, *statements)

    def buffer(self, block_type: BlockType, producer: int, consumer: int) -> BufferDraft:
        stem = "src" if producer != COMPUTE else "park" if consumer == COMPUTE else "dst"
        if "single-body" in self.policy:
            producer, consumer = min(producer, READER), min(consumer, READER)
        self.buffers.append(BufferDraft(self.name(stem), block_type, producer, consumer))
        return self.buffers[-1]

    def private_buffer(self, block_type: BlockType, *ends: int, needed: int = 1) -> BufferDraft:
        buffer = self.buffer(block_type, *ends)
        buffer.private, buffer.needed = True, needed
        return buffer

    def tensor(self, dtype: str, output: bool) -> TensorDraft:
        tensors = self.outputs if output else self.inputs
        name = self.name("out" if output else "inp")
        flags = self.may("l1-tensor"), self.may("batched-tensor")
        tensors.append(TensorDraft(name, dtype, *flags))
        return tensors[-1]

    def number(self, dtype: str, usual: tuple[float, ...]) -> m.Const:
        """In a wide format, often one that a detour through a narrow one would change."""
        if FORMATS[dtype].limits:
            return m.Const(self.choices.integer(0, 3))
        fine = FORMATS[dtype].wide and self.chance(Odds.fine_constant)
        return m.Const(self.choices.pick((257 / 256, -259 / 512) if fine else usual))

    def mover(self, usual: int) -> int:
        """Either data-movement thread can read and write."""
        return READER + WRITER - usual if self.chance(Odds.other_mover) else usual
