"""A tt-lang operation as immutable data, one class for each construct of the source."""

from collections import Counter
from dataclasses import dataclass, field
from typing import Literal, TypeAlias

from ttfuzz.reference.kernel.language.captured_call import BoundPipe, TensorArgument
from ttfuzz.reference.kernel.language.chips import CHIPS, Arch, Limits
from ttfuzz.reference.kernel.language.memo import Remembering, remembered

TILE = 32
FULL_TILE, ROW_MAJOR = (TILE, TILE), (1, 1)
# A block whose name starts so is acquired inside the statement that uses it, and has no name there.
INLINE = "_inline_"

Node: TypeAlias = tuple[int, int]
Shape: TypeAlias = tuple[int, ...]
Side: TypeAlias = Literal["wait", "reserve"]
Action: TypeAlias = Literal["pop", "push"]
Role: TypeAlias = Literal["if_src", "if_dst"]
Test: TypeAlias = Literal["is_src", "is_dst", "is_active"]
ThreadKind: TypeAlias = Literal["compute", "datamovement"]
# How an operation is written: as threads, as one body, or as one that calls other operations.
Form: TypeAlias = Literal["threads", "single-body", "composition"]
# Ways to write a kernel that leave its meaning alone. Each is used wherever it can be.
Idiom: TypeAlias = Literal[
    "auto-grid",
    "full-grid",
    "grid-function",
    "captured-tuple",
    "global-net",
    "multicast-to-line",
    "block-shape",
    "torch-dtype",
    "lambda-callback",
]
Tensor: TypeAlias = TensorArgument
Pipe: TypeAlias = BoundPipe
# A pipe's net, by its name, and its position there.
PipeId: TypeAlias = tuple[str, int]

RELEASE_OF: dict[Side, Action] = {"wait": "pop", "reserve": "push"}


@dataclass(frozen=True, slots=True)
class Const:
    value: int | float


@dataclass(frozen=True, slots=True)
class Name:
    id: str


@dataclass(frozen=True, slots=True)
class Op:
    """An operator, by its Python spelling, or a function of `ttl`, by its name."""

    name: str
    args: tuple["Expr", ...]
    dims: tuple[int, ...] = ()
    shape: Shape = ()
    dtype: str = ""
    # The block whose `.dtype` the source names, if that is how it gives `dtype`.
    dtype_of: str = ""
    # The keywords of `exp`, as they are written.
    options: tuple[tuple[str, bool | int | float], ...] = ()


@dataclass(frozen=True, slots=True)
class NetTest:
    net: str
    test: Test


Expr: TypeAlias = Const | Name | Op | NetTest
# Of a captured constant: an argument of the operation's factory, an item of a list that is one, a
# global, or a formula over the sizes of the tensors and of the grid.
Origin: TypeAlias = Literal["factory", "list", "global"] | Expr


@dataclass(frozen=True, slots=True)
class Slice:
    """Tiles of a tensor. A dimension without a stop is a single index."""

    tensor: str
    starts: tuple[Expr, ...]
    stops: tuple[Expr | None, ...]


@dataclass(frozen=True, slots=True)
class _Located(Remembering):
    # In its thread's file, or 0. Two kernels that differ only in their lines are one kernel.
    line: int = field(default=0, compare=False, repr=False, kw_only=True)


@dataclass(frozen=True, slots=True)
class Coordinates(_Located):
    x: str
    y: str
    of: Literal["node", "grid_size", "src", "dst"] = "node"
    # The pipe whose `src` or `dst` they are.
    pipe: str = ""


@dataclass(frozen=True, slots=True)
class Assign(_Located):
    name: str
    value: Expr


@dataclass(frozen=True, slots=True)
class Update(_Located):
    """`name += value` and its kin: accumulates into a reserved block, and rebinds all else."""

    name: str
    operator: str
    value: Expr


@dataclass(frozen=True, slots=True)
class Acquire(_Located):
    name: str
    buffer: str
    side: Side
    # Numbered only once the omitted releases have been placed.
    site: int = 0


@dataclass(frozen=True, slots=True)
class With(_Located):
    items: tuple[Acquire, ...]
    body: "Body"


@dataclass(frozen=True, slots=True)
class Release(_Located):
    """A push or pop of a whole block, or of so many of its tiles."""

    block: str
    action: Action
    tiles: int | None = None


@dataclass(frozen=True, slots=True)
class Store(_Located):
    block: str
    value: Expr


@dataclass(frozen=True, slots=True)
class RawWrite(_Located):
    block: str
    position: tuple[Expr, ...]
    value: Expr


@dataclass(frozen=True, slots=True)
class Copy(_Located):
    """A copy that is waited at once, bound to a handle, or neither. Names are blocks or pipes."""

    source: str | Slice
    destination: str | Slice
    waited: bool = True
    handle: str | None = None


@dataclass(frozen=True, slots=True)
class Await(_Located):
    handle: str


@dataclass(frozen=True, slots=True)
class If(_Located):
    condition: Expr
    then: "Body"
    otherwise: "Body" = ()


@dataclass(frozen=True, slots=True)
class For(_Located):
    index: str
    start: Expr
    stop: Expr
    step: Expr
    body: "Body"


@dataclass(frozen=True, slots=True)
class OnPipes(_Located):
    """A callback that runs for each pipe of a net that starts, or ends, at this node."""

    net: str
    role: Role
    pipe: str
    body: "Body"


@dataclass(frozen=True, slots=True)
class Print(_Located):
    """Prints text, numbers and the thread's own names, and then a buffer or tensor if any."""

    items: tuple[str | Const | Name, ...]
    declared: str = ""
    options: tuple[tuple[str, str | int], ...] = ()


@dataclass(frozen=True, slots=True)
class Signpost(_Located):
    """Marks its body for the profiler, and is no region: names and blocks outlive it."""

    label: str
    body: "Body"


@dataclass(frozen=True, slots=True)
class ImplicitRelease(_Located):
    """Never in source: releases what `Acquire.site` acquired, unless the program has done so."""

    site: int


Statement: TypeAlias = (
    Coordinates
    | Assign
    | Update
    | Acquire
    | With
    | Release
    | Store
    | RawWrite
    | Copy
    | Await
    | If
    | For
    | OnPipes
    | Print
    | Signpost
    | ImplicitRelease
)
Body: TypeAlias = tuple[Statement, ...]


@dataclass(frozen=True, slots=True)
class Buffer:
    name: str
    like: str
    shape: Shape
    blocks: int


@dataclass(frozen=True, slots=True)
class Net:
    name: str
    pipes: tuple[Pipe, ...]


@dataclass(frozen=True, slots=True)
class Thread(Remembering):
    name: str
    kind: ThreadKind
    body: Body
    file: str = field(default="", compare=False, repr=False)

    @remembered
    def __hash__(self) -> int:
        return hash((self.name, self.kind, self.body))


@dataclass(frozen=True, slots=True)
class Call:
    """How an earlier call of a kernel's operation differs from the kernel's own."""

    tensors: tuple[Tensor, ...] = ()
    # Every parameter that is passed the tensor of an earlier one, with that one.
    repeats: tuple[tuple[str, str], ...] = ()
    grid: tuple[int, int] | None = None
    options: tuple[str, ...] | None = None
    # Arguments of the factory, which then makes the operation anew.
    constants: tuple[tuple[str, int | float], ...] = ()


@dataclass(frozen=True, slots=True)
class Kernel(Remembering):
    """A whole operation, with the tensors and options that it is called with."""

    grid: tuple[int, int]
    tensors: tuple[Tensor, ...]
    buffers: tuple[Buffer, ...]
    threads: tuple[Thread, ...]
    nets: tuple[Net, ...] = ()
    constants: tuple[tuple[str, int | float], ...] = ()
    options: tuple[str, ...] = ()
    fp32_dest_acc_en: bool | None = None
    dst_full_sync_en: bool | None = None
    # Partial releases are calls of external C++ where the compiler has those, and IR otherwise.
    extern_releases: bool = False
    # Each pipe that threads use outside a callback: its name, its net and its position there.
    named_pipes: tuple[tuple[str, str, int], ...] = ()
    form: Form = "threads"
    # A constant that is not listed is a literal in the operation's body.
    origins: tuple[tuple[str, Origin], ...] = ()
    idioms: frozenset[Idiom] = frozenset()
    earlier_calls: tuple[Call, ...] = ()
    arch: Arch = "blackhole"
    # What is judged is how its cost grows with its `repetition`, and not what it computes.
    grown: bool = False

    @property
    def chip(self) -> Limits:
        return CHIPS[self.arch]

    @property
    def nodes(self) -> list[Node]:
        return [(x, y) for y in range(self.grid[1]) for x in range(self.grid[0])]

    @property
    def tile(self) -> tuple[int, int]:
        """All tensors of a kernel that has a meaning agree on it."""
        return self.tensors[0].tile if self.tensors else FULL_TILE

    def dtype_of(self, buffer: Buffer) -> str:
        return self._dtypes()[buffer.like]

    @remembered
    def nets_by_name(self) -> dict[str, Net]:
        return {net.name: net for net in self.nets}

    def pipe_at(self, pipe: PipeId) -> Pipe:
        return self.nets_by_name()[pipe[0]].pipes[pipe[1]]

    @remembered
    def _dtypes(self) -> dict[str, str]:
        return {tensor.name: tensor.dtype for tensor in reversed(self.tensors)}


def tile_shape(tensor: Tensor) -> Shape:
    *batch, rows, columns = tensor.shape if len(tensor.shape) > 1 else (1, *tensor.shape)
    return (*batch, -(-rows // tensor.tile[0]), -(-columns // tensor.tile[1]))


def receivers(pipe: Pipe) -> list[Node]:
    (left, top), (right, bottom) = pipe.first, pipe.last
    return [(x, y) for y in range(top, bottom + 1) for x in range(left, right + 1)]


def arrivals(net: Net) -> Counter[Node]:
    return Counter(node for pipe in net.pipes for node in receivers(pipe))


def passes(net: Net, test: Test, node: Node) -> bool:
    sends, receives = bool(pipes_at(net, "if_src", node)), bool(pipes_at(net, "if_dst", node))
    return {"is_src": sends, "is_dst": receives, "is_active": sends or receives}[test]


def pipes_at(net: Net, role: Role, node: Node) -> list[int]:
    """The positions in the net of the pipes for which this node runs the callback."""
    return [
        position
        for position, pipe in enumerate(net.pipes)
        if (pipe.source == node if role == "if_src" else node in receivers(pipe))
    ]
