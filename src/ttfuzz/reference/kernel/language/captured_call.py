"""One call of an operation in a user's script, as captured while the script ran."""

from dataclasses import dataclass
from typing import Literal, TypeAlias

from ttfuzz.reference.kernel.language.chips import Arch


@dataclass(frozen=True)
class Sharding:
    """Where a tensor's pages lie, which changes nothing of what a kernel means."""

    kind: Literal["height", "width", "block", "nd"]
    shape: tuple[int, ...]
    # The first and the last node of each rectangle.
    nodes: tuple[tuple[tuple[int, int], tuple[int, int]], ...]
    by_rows: bool = True


@dataclass(frozen=True)
class TensorArgument:
    name: str
    shape: tuple[int, ...]
    dtype: str
    memory: Literal["DRAM", "L1"] = "DRAM"
    # What slices and blocks count. A row-major tensor is counted in elements, so this is (1, 1).
    tile: tuple[int, int] = (32, 32)
    sharding: Sharding | None = None
    # The first position at which this very tensor is passed, if that is an earlier one.
    same_as: int | None = None


@dataclass(frozen=True)
class BoundTensor:
    """The operation's tensor argument at this position."""

    position: int


@dataclass(frozen=True)
class BoundBuffer:
    index: int
    shape: tuple[int, ...]
    block_count: int
    dtype: str
    # The name of the tensor that it was made like, where that is known.
    like: str = ""


@dataclass(frozen=True)
class BoundPipe:
    """A pipe to the rectangle from `first` to `last`, both included."""

    source: tuple[int, int]
    first: tuple[int, int]
    last: tuple[int, int]
    multicast: bool


@dataclass(frozen=True)
class BoundNet:
    # The same for every name of one net.
    identity: int
    pipes: tuple[BoundPipe, ...]


@dataclass(frozen=True)
class BoundNetPipe:
    """A pipe that a thread names itself, and does not get from a callback."""

    net: BoundNet
    place: int


@dataclass(frozen=True)
class BoundDtype:
    dtype: str


_Bound: TypeAlias = BoundTensor | BoundBuffer | BoundNet | BoundNetPipe | BoundDtype
Binding: TypeAlias = bool | int | float | str | _Bound


@dataclass(frozen=True)
class ThreadSource:
    # A single body stands for all threads. Its text has the operations that it calls written out.
    kind: Literal["compute", "datamovement", "single-body", "composition"]
    file: str
    # The function's text as it stands in the file, decorators included, and its first line.
    text: str
    first_line: int
    # The closure variables and globals that the function names, where they are one of the above.
    bindings: dict[str, Binding]
    # If the text is not as in the file: the line of each statement, in the order of `ast.walk`.
    lines: tuple[int, ...] = ()


@dataclass(frozen=True)
class OperationCall:
    name: str
    grid: tuple[int, int]
    tensors: tuple[TensorArgument, ...]
    threads: tuple[ThreadSource, ...]
    options: str = ""
    fp32_dest_acc_en: bool | None = None
    dst_full_sync_en: bool | None = None
    # Every buffer that the operation makes, whether or not a thread names it.
    buffers: tuple[BoundBuffer, ...] = ()
    arch: Arch = "blackhole"

    @property
    def reads_elements(self) -> bool:
        """If so, what it does can depend on its data."""
        return any("raw_element_read" in thread.text for thread in self.threads)
