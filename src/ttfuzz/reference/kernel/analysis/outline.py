"""A thread as a compiler sees it: events in source order, over a typed graph of values.

Code that never runs is here too, since a compiler has to translate it.
"""

from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

from ttfuzz.reference.kernel.language import model as m
from ttfuzz.reference.kernel.language.formats import FORMATS
from ttfuzz.reference.kernel.language.memo import Remembering, known_of
from ttfuzz.reference.kernel.language.shapes import BlockType

Kind: TypeAlias = Literal["int", "float", "tiles", "handle", "pipe", "conflict"]


@dataclass(eq=False, slots=True)
class Region:
    kind: Literal["for", "then", "else", "if_src", "if_dst"]
    statement: m.Statement
    # The event that opens it, which both arms of an `if` share.
    opening: "Event"

    @property
    def trips(self) -> int | None:
        """For a loop whose bounds are made of constants alone."""
        bounds = [value.number for value in self.opening.values if value.number is not None]
        return len(range(*bounds)) if len(bounds) == 3 and bounds[2] else None


Path: TypeAlias = tuple[Region, ...]


@dataclass(eq=False, slots=True)
class Block:
    """One acquisition in the source."""

    buffer: m.Buffer
    side: m.Side
    type: BlockType
    path: Path
    at: int
    in_with: bool
    # Its stores, copies and releases, and where it is given up on every path.
    events: list["Event"] = field(default_factory=list)
    end: int = 0

    @property
    def releases(self) -> list["Event"]:
        """Those that the source spells out."""
        return [event for event in self.events if isinstance(event.statement, m.Release)]

    @property
    def omits_release(self) -> bool:
        return not (self.in_with or self.releases)


@dataclass(eq=False, slots=True)
class Value:
    kind: Kind
    op: str
    path: Path
    at: int
    args: tuple["Value", ...] = ()
    type: BlockType | None = None
    block: Block | None = None
    expr: m.Expr | None = None
    # What it is, for an index that is made of small constants alone.
    number: int | None = None
    # Which of the two it is, for a coordinate.
    axis: int = 0
    _ops: frozenset[str] | None = None

    @property
    def wide(self) -> bool:
        return self.type is not None and FORMATS[self.type.dtype].wide

    @property
    def tiles(self) -> int:
        return self.type.tiles if self.type else 0

    @property
    def home(self) -> "m.Buffer | Value":
        """Its buffer. A computed value stands for the hidden one that it may be put in."""
        return self.block.buffer if self.block else self

    @property
    def ops(self) -> frozenset[str]:
        """Those of its graph. Ask only once the outline is complete."""
        self._ops = self._ops or frozenset([value.op for value in self.graph()])
        return self._ops

    def graph(self, through_merges: bool = True) -> list["Value"]:
        """This value and all that it is computed from, each once."""
        found = [self]
        if self.args:
            seen = {self}
            for value in found:
                if through_merges or not value.op.endswith("merge"):
                    for arg in value.args:
                        if arg not in seen:
                            seen.add(arg)
                            found.append(arg)
        return found

    def blocks(self, through_merges: bool = True) -> list[Block]:
        return [v.block for v in self.graph(through_merges) if v.op == "block" and v.block]


_CopyKind: TypeAlias = Literal["load", "save", "send", "receive", "await"]
_WriteKind: TypeAlias = Literal["store", "accumulate", "assign", "raw-write"]
EventKind: TypeAlias = Literal["acquire", "release", "if", "for", "pipes", _CopyKind, _WriteKind]


@dataclass(eq=False, slots=True)
class Event:
    kind: EventKind
    statement: m.Statement
    path: Path
    at: int
    values: tuple[Value, ...] = ()
    block: Block | None = None

    @property
    def value(self) -> Value:
        return self.values[0]

    @property
    def target(self) -> Block:
        """The block, for a kind of event that always has one."""
        assert self.block
        return self.block

    @property
    def copy(self) -> m.Copy:
        assert isinstance(self.statement, m.Copy)
        return self.statement

    @property
    def slice(self) -> m.Slice:
        """For a load or a save."""
        end = self.copy.source if self.kind == "load" else self.copy.destination
        assert isinstance(end, m.Slice)
        return end

    @property
    def released_tiles(self) -> int:
        """0 for all but a partial release."""
        return (self.statement.tiles or 0) if isinstance(self.statement, m.Release) else 0

    @property
    def is_omitted(self) -> bool:
        """Whether it is a release that the compiler has to add."""
        return isinstance(self.statement, m.ImplicitRelease)

    def regions_since_acquisition(self) -> list[str]:
        """The kinds of region around this event that are not around its block's acquisition."""
        return [region.kind for region in self.path[len(self.target.path) :]]


@dataclass(eq=False, slots=True)
class Shown:
    """A print. It is no event, since nothing that a kernel computes may depend on it."""

    statement: m.Print
    path: Path
    # The event that follows it.
    at: int
    # Of its names.
    values: tuple[Value, ...]
    subject: Literal["text", "block", "pages", "buffer", "tensor", "registers"]


@dataclass(eq=False)
class Outline(Remembering):
    kernel: m.Kernel
    # Without its signposts.
    thread: m.Thread
    # The thread's body with its omitted releases in place.
    body: m.Body
    events: list[Event] = field(default_factory=list)
    blocks: list[Block] = field(default_factory=list)
    prints: list[Shown] = field(default_factory=list)
    coordinates: list[m.Coordinates] = field(default_factory=list)
    # Every value that something reads, those of them that are tiles, and all by their `op`.
    values: list[Value] = field(default_factory=list)
    typed_values: list[Value] = field(default_factory=list)
    by_op: dict[str, list[Value]] = field(default_factory=dict)
    # Values read outside the region that made them.
    escaped: list[Value] = field(default_factory=list)
    # Whether a name that may stand for several acquisitions is written, copied or released.
    names_several_blocks: bool = False
    # The `Acquire.site` of each block that a name carries from one trip of a loop to the next.
    carried_sites: set[int] = field(default_factory=set)

    by_kinds: dict[tuple[EventKind, ...], list[Event]] = field(default_factory=dict)
    # The outline whose parts it shares.
    _owner: "Outline | None" = None

    def in_kernel(self, kernel: m.Kernel) -> "Outline":
        """For a kernel that differs from its own in nothing that an outline shows."""
        other = replace(self, kernel=kernel, _owner=self._owner or self)
        other._known = known_of(self)
        return other

    @property
    def computes(self) -> bool:
        return self.thread.kind == "compute"

    @property
    def writes(self) -> list[Event]:
        return self.of("store", "accumulate")

    def of(self, *kinds: EventKind) -> list[Event]:
        """In source order."""
        if kinds not in self.by_kinds and len(kinds) > 1:
            self.by_kinds[kinds] = [event for event in self.events if event.kind in kinds]
        return self.by_kinds.get(kinds, [])

    def applying(self, *ops: str) -> list[Value]:
        if len(ops) == 1:
            return self.by_op.get(ops[0], [])
        return [value for op in filter(self.by_op.__contains__, ops) for value in self.by_op[op]]

    def __del__(self) -> None:
        # Blocks and events name each other. Collecting such cycles took a sixth of generation.
        for block in () if self._owner else self.blocks:
            block.events.clear()


def within(inner: Path, outer: Path) -> bool:
    return inner[: len(outer)] == outer


def exclusive(first: Path, second: Path) -> bool:
    """Whether the two lie in opposite arms of one `if`."""
    for one, other in zip(first, second, strict=False):
        if one is not other:
            return one.opening is other.opening
    return False


def covers_every_way(paths: list[Path], depth: int) -> bool:
    """Whether one of these places is sure to be passed, from the region at that depth on."""
    if any(len(path) <= depth for path in paths):
        return True
    arms: dict[Region, list[Path]] = {}
    for path in paths:
        arms.setdefault(path[depth], []).append(path)
    covered = [arm.opening for arm, inside in arms.items() if covers_every_way(inside, depth + 1)]
    return len(set(covered)) < len(covered)
